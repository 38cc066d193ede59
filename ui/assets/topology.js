// The page of a topology.
import { html, nothing } from "./lib/lit-html.js";
import { actions } from "./actions.js";
import { url } from "./api.js";
import { charts, failureChart, latencyChart, spoutChart } from "./chart.js";
import { checkpoints } from "./checkpoints.js";
import { bottleneck, errors, load, loadColumns, metrics, nameOf } from "./figures.js";
import { filter, matches } from "./filter.js";
import { address, count, duration, figure, millis, plural } from "./format.js";
import { graph } from "./graph.js";
import { alarming, badge, empty, link, logLink, notice, numbers, section, status, table, tiles, words, workerColumns } from "./parts.js";

const components = (t) => table("components", t.insight.components, [
  words("Component", (c) => c.id, (c) => html`${link(c.id, "component", t.id, c.id)} ${c.spout ? badge("spout") : nothing}`),
  numbers("Tasks", (c) => c.task_count),
  ...loadColumns((c) => c.spout),
  numbers("Skew", (c) => c.skew, (n) => (n ? html`<span class=${n >= 1.5 ? "uneven" : ""}>${n.toFixed(1)}×</span>` : "–"), "The rate of the task with most tuples, over the mean"),
]);

function failures(t) {
  const isTracked = !t.insight.guarantee;
  if (!t.insight.failures?.length) return empty(isTracked ? "No tree has failed" : "No spout has been told of a failure", "Timeouts, lost workers and each component's failures are counted apart.");
  return table("failures", t.insight.failures, [
    words("Cause", (f) => f.cause, (f) => (f.component ? html`failed by ${link(f.component, "component", t.id, f.component)}` : f.cause)),
    numbers(isTracked ? "Trees/s" : "Tuples/s", (f) => f.rate, (n) => alarming(n, figure(n))),
    numbers("Total", (f) => f.total),
  ]);
}

function workers(t) {
  if (!t.workers.length) return empty("No worker is assigned", "The topology starts once a supervisor has a free slot.");
  const profile = (w, kind) => url(["api", "gale", "topologies", t.id, "profile"], { worker: address(w), kind, seconds: 10 });
  const profiles = (w) => html`
    · <a href=${profile(w, "goroutine")} target="_blank">Goroutines</a>
    · <a href=${profile(w, "cpu")} download="${t.name}-cpu.pprof" title="Ten seconds, for go tool pprof">CPU</a>
    · <a href=${profile(w, "heap")} download="${t.name}-heap.pprof" title="For go tool pprof">Heap</a>`;
  return table("workers", t.workers, [
    ...workerColumns,
    numbers("Uptime", (w) => w.uptime, duration),
    words("Look inside", () => "", (w) => html`<span class="together">${logLink(t.id, w)} ${t.admin && w.logviewer ? profiles(w) : nothing}</span>`),
  ]);
}

function configuration(t) {
  const rows = Object.entries(t.config ?? {}).filter(([key]) => matches(key));
  return table("configuration", rows, [words("Key", ([key]) => key), words("Value", ([, v]) => JSON.stringify(v), ([, v]) => html`<code>${JSON.stringify(v)}</code>`)]);
}

export const topology = {
  trail: (id) => [[nameOf(id), "topology", id]],
  load,
  view: (t) => html`
    <header class="title">
      <h1>${t.name}</h1>${status(t.status)}
      <span class="quiet">${plural(t.workers.length, "worker")} · up ${duration(t.uptime)}${t.owner ? " · " + t.owner : ""}</span>
      ${t.actions ? actions(t) : nothing}
    </header>
    ${bottleneck(t)}
    ${[t.note, ...(t.insight.warnings ?? [])].filter(Boolean).map((warning) => notice("warn", warning))}
    ${tiles([
      ["Emitted/s", figure(t.insight.rate.emitted)],
      ["Acked/s", figure(t.insight.rate.acked)],
      ["Failed/s", alarming(t.insight.rate.failed, figure(t.insight.rate.failed))],
      ["Latency, p50", millis(t.insight.p50_ms)],
      ["Latency, p99", millis(t.insight.p99_ms)],
      ["Pending", count(t.insight.pending)],
    ])}
    ${checkpoints(t.insight)}
    ${section("Graph", graph(t))}
    ${charts(t.history, [spoutChart, latencyChart, failureChart])}
    ${section("Components", components(t))}
    <div class="pair">${errors(t)}${section("Failures by cause", failures(t))}</div>
    ${metrics(t.insight.components)}
    ${section("Workers", workers(t))}
    ${section("Configuration", configuration(t), filter("Filter keys"))}`,
};
