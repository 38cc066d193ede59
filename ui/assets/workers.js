// How a worker shows, on any page.
import { html, nothing } from "./lib/lit-html.js";
import { address, duration, plural } from "./format.js";
import { badge, link } from "./parts.js";
import { numbers, wide, words } from "./table.js";

const namedAtOnce = 5;

/** A worker has no log to read while its supervisor is down, or if it runs without a cluster. */
export const hasLog = (worker) => Boolean(worker?.supervisor && worker.logviewer);

/** Is only text if there is no log to read. */
export const logLink = (topologyID, worker, text = "Log") =>
  hasLog(worker) ? link(text, "log", worker.supervisor, topologyID, worker.port) : html`<span class="quiet">${text}</span>`;

const taskCount = (w) => Object.values(w.tasks).reduce((sum, n) => sum + n, 0);

function tasks(w) {
  const names = Object.entries(w.tasks).map(([id, n]) => (n > 1 ? `${id} ×${n}` : id));
  if (names.length <= namedAtOnce) return names.join(", ");
  return html`<details><summary>${plural(taskCount(w), "task")} of ${plural(names.length, "component")}</summary>${names.join(", ")}</details>`;
}

const name = (w) => html`${w.supervisor ? link(address(w), "supervisor", w.supervisor) : address(w)} ${w.silent ? badge("not reporting", "bad") : nothing}`;

export const workerColumns = [
  wide(words("Worker", address, name)),
  wide(words("Tasks", (w) => String(taskCount(w)), tasks)),
  numbers("Uptime", (w) => (w.silent ? null : w.uptime), duration),
];
