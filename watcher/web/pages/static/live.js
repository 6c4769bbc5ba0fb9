// Keeps each element with `data-live` and an id up to date. Everything else works without this.
"use strict";

const TIMEOUT = 10000;
const regions = () => [...document.querySelectorAll("[data-live][id]")];
const controls = (region) => [...region.querySelectorAll("a[href], button, summary, [tabindex]")];
const identity = (control) =>
  control.id || [control.tagName, control.getAttribute("href"), control.form?.getAttribute("action")].join();

function isInUse(region) {
  const selection = getSelection();
  const fields = [...region.querySelectorAll("textarea, select, input:not([type=hidden])")];
  const touched = (field) => field === document.activeElement || field.value !== (field.defaultValue ?? field.value);
  return fields.some(touched) || (!selection.isCollapsed && selection.containsNode(region, true));
}

function renew(region, fresh) {
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const twins = () => controls(region).filter((control) => identity(control) === focused);
  const place = twins().indexOf(document.activeElement);
  const opened = [...region.querySelectorAll("details[id][open]")].map((each) => each.id);
  region.dataset.live = fresh.dataset.live ?? "";
  region.replaceChildren(...fresh.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (!focused) return;
  const target = twins()[place] ?? twins()[0] ?? region;
  if (target === region) region.tabIndex = -1;
  target.focus({ preventScroll: true });
}

async function refresh() {
  try {
    const address = location.origin + location.pathname + location.search;
    const reply = await fetch(address, { headers: { accept: "text/html" }, signal: AbortSignal.timeout(TIMEOUT) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok || !fresh.querySelector("[data-live]")) throw new Error(reply.statusText);
    const held = regions().filter(isInUse);
    for (const region of regions()) {
      const next = fresh.getElementById(region.id);
      if (next && !held.includes(region) && next.innerHTML !== region.innerHTML) renew(region, next);
    }
    document.title = fresh.title;
    if (!held.length) {
      for (const time of document.querySelectorAll(".as-of")) time.textContent = fresh.querySelector(".as-of").textContent;
    }
    setLost(false);
  } catch {
    setLost(true);
  }
}

// A page left open must not go on saying that all is well when the watcher has died.
function setLost(lost) {
  document.getElementById("lost").hidden = !lost;
  document.body.classList.toggle("lost", lost);
  if (lost) document.title = "No answer · watcher";
}

if (regions().length) {
  const wanted = document.querySelector("#live input");
  const seconds = () => Math.min(...regions().map((region) => Number(region.dataset.live) || 10));
  const next = () => setTimeout(async () => {
    if (wanted.checked) await refresh();
    next();
  }, seconds() * 1000);
  document.getElementById("live").hidden = false;
  document.addEventListener("visibilitychange", () => !document.hidden && wanted.checked && refresh());
  next();
}
