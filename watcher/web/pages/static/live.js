// Keeps each element with `data-live` and an id up to date, and what was typed into one form while
// another is sent. Everything else works without this.
"use strict";

const TIMEOUT = 10000;
const READING_SECONDS = 5;
const TROUBLE_TITLES = { lost: "No answer", "logged-out": "Log in again" };
const regions = () => [...document.querySelectorAll("[data-live][id]")];
const controls = (region) => [...region.querySelectorAll("a[href], button, summary, [tabindex]")];
const identity = (control) =>
  control.id || [control.tagName, control.getAttribute("href"), control.getAttribute("formaction") ?? control.form?.getAttribute("action")].join();

function isInUse(region) {
  const selection = getSelection();
  const fields = [...region.querySelectorAll("textarea, select, input:not([type=hidden])")];
  const touched = (field) => field === document.activeElement || field.value !== (field.defaultValue ?? field.value);
  if ([...region.querySelectorAll("video")].some((video) => !video.paused)) return true;
  // The values in an open question must not change under the hand that is about to accept them.
  if (region.querySelector(".holds[open]")) return true;
  return fields.some(touched) || (!selection.isCollapsed && selection.containsNode(region, true));
}

function renew(region, fresh, isLive = true) {
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const twins = () => controls(region).filter((control) => identity(control) === focused);
  const place = twins().indexOf(document.activeElement);
  const opened = [...region.querySelectorAll("details[id][open]")].map((each) => each.id);
  if (isLive) region.dataset.live = fresh.dataset.live ?? "";
  region.replaceChildren(...fresh.childNodes);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (!focused) return;
  const target = twins()[place] ?? twins()[0] ?? region;
  if (target === region) region.tabIndex = -1;
  target.focus({ preventScroll: true });
}

// Links are relative to the address that their page came from.
function rebase(page, address) {
  for (const name of ["href", "action", "formaction"]) {
    for (const each of page.querySelectorAll(`main [${name}]`)) each.setAttribute(name, new URL(each.getAttribute(name), address));
  }
}

async function refresh() {
  try {
    const source = document.querySelector("main").dataset.source;
    const address = new URL(source ?? location.search, location.origin + location.pathname);
    const headers = { accept: "text/html", "x-watcher-refresh": "1" };
    const reply = await fetch(address, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT) });
    // No live page redirects, so a redirect is an SSO proxy that leads to its login.
    if (reply.type === "opaqueredirect" || [401, 403].includes(reply.status)) return showTrouble("logged-out");
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok || !fresh.querySelector("[data-live]")) throw new Error(reply.statusText);
    if (source) rebase(fresh, address);
    const held = regions().filter(isInUse);
    for (const region of regions()) {
      const next = fresh.getElementById(region.id);
      if (!next) region.remove();
      else if (!held.includes(region) && next.innerHTML !== region.innerHTML) renew(region, next);
    }
    // Another tab may have changed the label filter, and the page must say which one it shows.
    const [filter, freshFilter] = [document, fresh].map((page) => page.getElementById("filter"));
    if (filter && freshFilter && filter.innerHTML !== freshFilter.innerHTML) renew(filter, freshFilter, false);
    document.title = fresh.title;
    if (!held.length) {
      for (const time of document.querySelectorAll(".as-of")) time.textContent = fresh.querySelector(".as-of").textContent;
    }
    showTrouble(null);
  } catch {
    showTrouble("lost");
  }
}

// A page left open must not go on saying that all is well when it can no longer be refreshed.
function showTrouble(trouble) {
  for (const id of Object.keys(TROUBLE_TITLES)) document.getElementById(id).hidden = id !== trouble;
  document.body.classList.toggle("lost", trouble !== null);
  if (trouble) document.title = `${TROUBLE_TITLES[trouble]} · watcher`;
}

// A refresh can bring a new failure just before a click, or while the reader is further down.
// Forms go on sending the earlier `news_count`, which the watcher refuses, until the new failure
// has been on the screen for long enough to be read.
function sendOnlyNewsThatWasSeen() {
  const briefing = () => document.querySelector("[data-news]");
  let seen = briefing().dataset.news;
  let latest = seen;
  let secondsInView = 0;
  setInterval(() => {
    if (latest !== briefing().dataset.news) [latest, secondsInView] = [briefing().dataset.news, 0];
    const isInView = !document.hidden && briefing().querySelector(".facts").getBoundingClientRect().top >= 0;
    secondsInView = isInView ? secondsInView + 1 : 0;
    if (secondsInView > READING_SECONDS) seen = latest;
    document.getElementById("news").hidden = seen === latest;
  }, 1000);
  document.addEventListener("submit", (event) => {
    const field = event.target.elements.news_count;
    if (field) field.value = seen;
  });
}

function carryDrafts() {
  const fields = [...document.querySelectorAll("form[method=post] :is(textarea, select, input:not([type=hidden]))")];
  const key = (field) => `${new URL(field.form.action).pathname} ${field.name}`;
  const drafts = JSON.parse(sessionStorage.getItem("drafts")) ?? {};
  const store = () => sessionStorage.setItem("drafts", JSON.stringify(drafts));
  for (const field of fields) {
    field.value = drafts[key(field)] ?? field.value;
    delete drafts[key(field)];
  }
  store();
  document.addEventListener("submit", (event) => {
    for (const field of fields) drafts[key(field)] = (field.form !== event.target && field.value) || undefined;
    store();
  });
}

// A confirmation is shown once: neither a renewal nor a reload brings it back.
if (document.getElementById("done")) {
  const here = new URL(location.href);
  here.searchParams.delete("done");
  history.replaceState(null, "", here);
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

if (document.querySelector("[data-news]")) sendOnlyNewsThatWasSeen();
carryDrafts();
