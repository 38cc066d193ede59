// The frame: it finds the page for the address, asks for its figures every second, and draws it.
import { html, nothing, render } from "./lib/lit-html.js";
import { cluster, supervisor } from "./cluster.js";
import { component } from "./component.js";
import { duration } from "./format.js";
import { log } from "./log.js";
import { empty, link, notice } from "./parts.js";
import { topology } from "./topology.js";

const pollMillis = 1000;

// A page has trail(...path), which gives [text, ...address] for each step; load(previous, ...path); and view(data, ...path).
const pages = new Map(Object.entries({ "": cluster, supervisor, topology, component, log }));

let visit;

function locate() {
  try {
    const [name = "", ...path] = location.hash.split("/").slice(1).map(decodeURIComponent);
    const page = pages.get(name);
    return page?.trail.length === path.length ? { page, path } : {};
  } catch {
    return {}; // a bad escape
  }
}

async function open() {
  const own = (visit = locate());
  render(nothing, document.body); // so that nothing carries over from the page before
  draw();
  document.querySelector("main").focus({ preventScroll: true });
  while (own.page && own === visit) {
    if (!document.hidden || !own.data) {
      try {
        Object.assign(own, { data: await own.page.load(own.data, ...own.path), loaded: Date.now(), error: null });
      } catch (error) {
        own.error = error;
      }
      draw();
    }
    await new Promise((resume) => setTimeout(resume, pollMillis));
  }
}

function body({ page, path, data, error, loaded }) {
  const home = link("Go to the cluster", "");
  if (!page) return empty("There is no such page", home);
  if (error?.status === 404) return empty("This topology is not running", html`It has been killed, or replaced. Its logs stay on the supervisors' pages. ${home}`);
  if (!data) return error ? empty("The cluster cannot be read", html`${error.message}<br>This page keeps trying.`) : html`<p class="empty quiet">Loading…</p>`;
  return html`
    <div role="alert">${error ? notice("bad", html`<strong>These figures are ${duration((Date.now() - loaded) / 1000)} old.</strong> ${error.message}`) : nothing}</div>
    <div class=${error ? "stale" : ""}>${page.view(data, ...path)}</div>`;
}

function draw() {
  const trail = [["Cluster", ""], ...(visit.page?.trail(...visit.path) ?? [])];
  const down = visit.error && visit.error.status !== 404;
  document.title = trail.at(-1)[0] + " · Gale";
  render(html`
    <nav aria-label="Trail">
      <a class="brand" href="#/"><img src="assets/icon.svg" alt="" width="24" height="24">Gale</a>
      <ol>${trail.map(([text, ...to]) => html`<li>${to.length ? link(text, ...to) : text}</li>`)}</ol>
      <span class="pulse ${down ? "bad" : "good"}">${down ? "No connection" : "Live"}</span>
      <button id="theme" @click=${switchTheme}>${isDark() ? "Light" : "Dark"}</button>
    </nav>
    <main tabindex="-1">${body(visit)}</main>
    <footer><kbd>/</kbd> filter <kbd>u</kbd> up a level <kbd>t</kbd> light or dark <kbd>Esc</kbd> cancel</footer>`, document.body);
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

const shortcuts = new Map([
  ["/", () => document.querySelector("input[type=search]")?.focus()],
  ["u", () => document.querySelector("nav li:nth-last-child(2) a")?.click()],
  ["t", switchTheme],
]);

addEventListener("keydown", (event) => {
  if (shortcuts.has(event.key) && !(event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog"))) {
    event.preventDefault();
    shortcuts.get(event.key)();
  }
});
addEventListener("hashchange", open);
addEventListener("redraw", draw);
prefersDark.addEventListener("change", applyTheme);
applyTheme();
open();
