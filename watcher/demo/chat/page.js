// The practice chat page. `?media=blob` or `?media=data` changes how pictures reach it.
const $ = (selector) => document.querySelector(selector);
const state = JSON.parse($("#state").textContent);
const has = (fault) => state.faults.includes(`chat-${fault}`);
const delivery = new URLSearchParams(location.search).get("media");
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function report(what, value = "") {
  // Synchronous, so that the server knows of it even if the page is closed at once.
  const request = new XMLHttpRequest();
  request.open("POST", "/chat/actions", false);
  request.send(JSON.stringify({ what, value }));
}

// The composer

if (has("sketch-pad")) $("#composer").replaceWith(make("canvas", { id: "composer", tabindex: 0, "aria-label": "Sketch pad" }));
else if (has("rich-composer")) $("#composer").replaceWith(make("div", { id: "composer", contenteditable: true, role: "textbox" }));
const composer = $("#composer");
const content = composer.tagName === "TEXTAREA" ? "value" : "innerText";
if (has("sketch-pad")) {
  composer.getContext("2d").strokeRect(120, 30, 60, 90);
  for (const event of ["keydown", "pointerdown"]) composer.addEventListener(event, () => report("drew"));
}
if (has("draft")) composer[content] = state.draft;
if (has("late-draft")) $("#upload").onchange = () => setTimeout(() => (composer[content] = state.draft));
composer.oninput = () => report("typed", composer[content].trim());
composer.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  $("form").requestSubmit();
};
$("#captcha").hidden = !has("captcha");
$("#captcha input").onchange = () => ($("#captcha").hidden = true);

// The menus

const MENUS = {
  mode: { options: ["Chat", "Research"] },
  model: { options: ["Swift", "Sage mini", "Sage"], more: ["Sage classic"] },
  power: { options: ["Low", "High"] },
  feature: { options: ["None", "Create image"], more: ["Create video"] },
};
if (has("option-missing")) MENUS.model.options.pop();
if (has("option-doubled")) MENUS.model.options.push("Sage");
const choices = Object.fromEntries(Object.entries(MENUS).map(([name, menu]) => [name, menu.options[0]]));
const closeMenus = () => document.querySelectorAll("[role=menu]").forEach((each) => each.remove());
addEventListener("keydown", (event) => event.key === "Escape" && closeMenus());

function agreesToNewChat() {
  $("dialog").showModal();
  return new Promise((resolve) => {
    $("#new-chat-confirm").onclick = () => $("dialog").close("yes");
    $("#new-chat-cancel").onclick = () => $("dialog").close("no");
    $("dialog").onclose = () => resolve($("dialog").returnValue === "yes");
  });
}

async function choose(name, option) {
  closeMenus();
  report("chose", option);
  if (has("menu-inert")) return;
  if (name === "model" && (has("new-chat") || has("native-confirm"))) {
    const agreed = has("new-chat") ? await agreesToNewChat() : confirm("Start a new chat?");
    report(agreed ? "new-chat" : "kept-chat");
    if (!agreed) return;
  }
  choices[name] = option;
  if (name === "feature" && has("choice-undone")) choices.model = MENUS.model.options[0];
  if (name === "feature" && has("tool-name")) composer[content] = option;
  for (const each in choices) $(`#${each} .chosen`).textContent = choices[each];
}

function openMenu(name) {
  const wasOpen = $(`#${name} [role=menu]`);
  closeMenus();
  if (wasOpen) return;
  const item = (option) => {
    const attributes = { role: "menuitemradio", "aria-checked": choices[name] === option };
    const button = make("button", attributes, option, make("small", {}, `Use this ${name}`));
    button.onclick = () => choose(name, option);
    return button;
  };
  const menu = make("div", { role: "menu" }, ...MENUS[name].options.map(item));
  if (MENUS[name].more) {
    const more = menu.appendChild(make("button", { class: "more" }, "More…"));
    more.onclick = () => more.replaceWith(...MENUS[name].more.map(item));
  }
  $(`#${name}`).append(menu);
}

for (const name in MENUS) {
  const button = make("button", { class: "open" }, `${name}: `, make("b", { class: "chosen" }, choices[name]));
  button.onclick = () => openMenu(name);
  $("header").append(make("div", { id: name, class: "menu" }, button));
}

// The messages. Avatars and icons are PNGs inside each answer, as a result would be.

function badge(side, colour) {
  const canvas = make("canvas", { width: side, height: side });
  const pen = canvas.getContext("2d");
  pen.fillStyle = colour;
  pen.fillRect(0, 0, side, side);
  pen.fillStyle = "white";
  pen.fillRect(side / 3, side / 3, side / 3, side / 3);
  return canvas.toDataURL();
}
const AVATARS = { bot: badge(128, "teal"), user: badge(128, "slateblue") };
const ICON = badge(16, "gray");

const dataUrl = (blob) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.readAsDataURL(blob);
  });

async function medium({ file, type }) {
  let src = file;
  if (delivery) {
    const blob = await (await fetch(file)).blob();
    src = delivery === "data" ? await dataUrl(blob) : URL.createObjectURL(blob);
  }
  if (type.startsWith("video")) return make("video", { src, controls: "" });
  const image = make("img", { src, alt: "A picture" });
  if (delivery === "revoked-blob") image.onload = () => URL.revokeObjectURL(src);
  return image;
}

async function show({ messages }) {
  const list = $("#messages");
  if (has("redrawn")) list.replaceChildren();
  for (const [index, message] of messages.entries()) {
    if (!list.children[index]) {
      const body = make("div", { class: "content" }, make("p", {}, message.text));
      list.append(make("div", { class: `${message.role}-message` }, make("img", { class: "avatar", src: AVATARS[message.role] }), body));
      if (message.role === "bot") body.append(make("span", {}, make("img", { src: ICON, alt: "Copy" })));
    }
    const words = list.children[index].querySelector("p");
    if (message.file && !words.nextElementSibling?.matches("img, video")) words.after(await medium(message));
  }
  $("#title").textContent = messages.findLast((each) => each.role === "user")?.text ?? "";
  list.scrollTop = list.scrollHeight;
}

async function exchange(options) {
  const reply = await fetch(`/chat/${state.id}/messages`, options);
  if (reply.status === 401) location.reload(); // which shows the login
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

async function follow(conversation) {
  await show(conversation);
  $("#stop").hidden = !has("never-finishes");
  while (conversation.more) {
    await pause(300);
    await show((conversation = await exchange()));
  }
}

$("form").onsubmit = async (event) => {
  event.preventDefault();
  const text = (composer[content] ?? "").trim();
  if (!text || !$("#captcha").hidden) return;
  const [file] = $("#upload").files;
  $("#stop").hidden = false;
  $("#error").hidden = true;
  if (!has("swallowed")) composer[content] = $("#upload").value = "";
  history.replaceState(null, "", `/chat/${state.id}${location.search}`);
  try {
    const upload = file && (await dataUrl(file)).split(",")[1];
    const conversation = await exchange({ method: "POST", body: JSON.stringify({ text, choices, upload }) });
    if (has("error")) throw new Error("Something went wrong.");
    if (has("late-captcha")) $("#captcha").hidden = false;
    else await follow(conversation);
  } catch (error) {
    Object.assign($("#error"), { textContent: error.message, hidden: false });
    $("#stop").hidden = true;
  }
};

if (state.messages.length) follow(state);
