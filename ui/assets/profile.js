// Taking a worker's profile. One of the CPU takes a while, so the page says how far it has got.
import { html, nothing } from "./lib/lit-html.js";
import { get, url } from "./api.js";
import { address, size } from "./format.js";
import { notice, redraw } from "./parts.js";

const cpuSeconds = 10;
const timeoutMillis = 60_000;
const titles = { cpu: "CPU", heap: "Heap" };

/** The profile that is being taken, or the last one. There is one at a time. */
let job;
addEventListener("hashchange", () => (job = null));

const route = (t) => ["topologies", t.id, "profile"];

function save(blob, name) {
  const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), timeoutMillis);
}

async function take(t, worker, kind) {
  if (job?.isRunning) return;
  const own = { kind, worker: address(worker), file: `${t.name}-${worker.port}-${kind}.pprof`, began: performance.now(), isRunning: true };
  job = own;
  redraw();
  try {
    const response = await get(route(t), { worker: own.worker, kind, seconds: cpuSeconds }, AbortSignal.timeout(timeoutMillis));
    const blob = await response.blob();
    own.bytes = blob.size;
    save(blob, own.file);
  } catch (error) {
    own.error = error.message;
  }
  own.isRunning = false;
  redraw();
}

/** The ways to look inside a worker. */
export function profiles(t, worker) {
  const goroutines = url(["api", "gale", ...route(t)], { worker: address(worker), kind: "goroutine" });
  const button = (kind) => html`<button class="plain ${kind}" aria-disabled=${Boolean(job?.isRunning)} @click=${() => take(t, worker, kind)}>${titles[kind]}</button>`;
  return html`<a href=${goroutines} target="_blank">Goroutines</a> ${button("cpu")} ${button("heap")}`;
}

function progress() {
  const what = `${titles[job.kind]} profile of ${job.worker}`;
  if (job.error) return notice("bad", `${what}: ${job.error}`);
  if (!job.isRunning) return notice("good", html`${what}: saved, ${size(job.bytes)}. Open it with <code>go tool pprof ${job.file}</code>`);
  const left = Math.ceil(cpuSeconds - (performance.now() - job.began) / 1000);
  return notice("", `${what}: ${job.kind === "cpu" && left > 0 ? `recording, ${left} s to go` : "fetching"}…`);
}

export const profiling = () => html`<div role="status">${job ? progress() : nothing}</div>`;
