// The frame: it finds the page for the address, asks for its figures every second, and draws it.
import { html, nothing, render } from "./lib/lit-html.js";
import { cluster } from "./cluster.js";
import { component } from "./component.js";
import { duration } from "./format.js";
import { listen, settleGroups } from "./keyboard.js";
import { log } from "./log.js";
import { empty, href, link, notice } from "./parts.js";
import { supervisor } from "./supervisor.js";
import { topology } from "./topology.js";

const pollMillis = 1000;
// Figures that are older than this are not live, whether or not a request has failed yet.
const liveSeconds = 4;

// A page has trail(...path), which gives [text, ...address] for each step; load(previous, ...path); and view(data, ...path).
// Its data may have an age, in seconds, and a path, which the page then takes for its own.
const pages = new Map(Object.entries({ "": cluster, supervisor, topology, component, log }));

let visit;

function locate() {
  try {
    const [name = "", ...path] = location.hash.split("/").slice(1).map(decodeURIComponent);
    const page = pages.get(name);
    return page?.trail.length === path.length ? { name, page, path, opened: Date.now() } : {};
  } catch {
    return {}; // a bad escape
  }
}

async function refresh(own) {
  try {
    own.data = await own.page.load(own.data, ...own.path);
    own.asOf = Date.now() - 1000 * (own.data.age ?? 0);
    own.error = null;
  } catch (error) {
    own.error = error;
    return;
  }
  if (own.data.path && own === visit) {
    own.path = own.data.path;
    history.replaceState(null, "", new URL(href(own.name, ...own.path), location.href));
  }
}

async function open() {
  const own = locate();
  visit = own;
  render(nothing, document.body); // so that nothing carries over from the page before
  draw();
  document.querySelector("main").focus({ preventScroll: true });
  while (own.page && own === visit) {
    if (!document.hidden || !own.data) {
      await refresh(own);
      draw();
    }
    await new Promise((resume) => {
      own.wake = resume;
      setTimeout(resume, pollMillis);
    });
  }
}

const secondsSince = (time) => (Date.now() - time) / 1000;
const isGone = ({ page, error }) => error?.isMissing && (page === topology || page === component);
const isStale = (v) => v.data && !isGone(v) && (v.error || secondsSince(v.asOf) > liveSeconds);

function pulse(v) {
  if (!v.page || isGone(v)) return nothing;
  if (isStale(v) || v.error) return html`<span class="pulse bad">Not live</span>`;
  return v.data ? html`<span class="pulse good">Live</span>` : html`<span class="pulse calm">Loading</span>`;
}

function body(v) {
  const home = link("Go to the cluster", "");
  const reason = v.error?.message ?? "The answer is overdue.";
  if (!v.page) return empty("There is no such page", home);
  if (isGone(v)) return empty("This topology is not running", html`It has been killed, or replaced. Its logs stay on the supervisors' pages. ${home}`);
  if (!v.data && (v.error || secondsSince(v.opened) > liveSeconds)) return empty("This page cannot be read", html`${reason}<br>It keeps trying.`);
  if (!v.data) return html`<p class="empty quiet">Loading…</p>`;
  const warning = notice("bad", html`<strong>What you see is <span aria-live="off">${duration(secondsSince(v.asOf))}</span> old.</strong> ${reason}`);
  return html`
    <div id="staleness" role="alert">${isStale(v) ? warning : nothing}</div>
    <div class=${isStale(v) ? "stale" : ""}>${v.page.view(v.data, ...v.path)}</div>`;
}

function draw() {
  // A program that serves its own topology has no cluster.
  const start = visit.data?.alone ? [] : [["Cluster", ""]];
  const trail = [...start, ...(visit.page?.trail(...visit.path) ?? [])];
  document.title = [trail.at(-1)?.[0], "Gale"].filter(Boolean).join(" · ");
  render(html`
    <nav aria-label="Trail">
      <a class="brand" href="#/" aria-label="Gale"><img src="assets/icon.svg" alt="" width="24" height="24"><span>Gale</span></a>
      <ol>${trail.map(([text, ...to]) => html`<li>${to.length ? link(text, ...to) : text}</li>`)}</ol>
      ${pulse(visit)}
      <button id="theme" @click=${switchTheme}>${isDark() ? "Light" : "Dark"}</button>
    </nav>
    <main tabindex="-1">${body(visit)}</main>
    <footer>
      <kbd>/</kbd> filter <kbd>l</kbd> logs <kbd>u</kbd> up a level <kbd>t</kbd> light or dark <kbd>↑ ↓ ← →</kbd> within a table or the graph
    </footer>`, document.body);
  queueMicrotask(settleGroups); // after the elements that draw themselves
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (localStorage.theme ? localStorage.theme === "dark" : prefersDark.matches);

function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

function switchTheme() {
  localStorage.theme = isDark() ? "light" : "dark";
  applyTheme();
  draw();
}

listen(new Map([
  ["/", () => document.querySelector("input[type=search]")?.focus()],
  ["l", () => document.querySelector('main a[href^="#/log/"]')?.click()],
  ["u", () => document.querySelector("nav li:nth-last-child(2) a")?.click()],
  ["t", switchTheme],
]));
addEventListener("hashchange", open);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", () => {
  draw();
  visit.wake?.();
});
// While a request hangs, nothing else would draw the page, and it would go on saying that it is live.
setInterval(() => {
  if (!document.hidden && secondsSince(visit.asOf ?? visit.opened) > liveSeconds) draw();
}, pollMillis / 2);
prefersDark.addEventListener("change", applyTheme);
applyTheme();
open();
