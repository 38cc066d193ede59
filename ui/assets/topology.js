// The page of a topology.
import { html, nothing } from "./lib/lit-html.js";
import { actions } from "./actions.js";
import { charts, failureChart, latencyChart, spoutChart } from "./chart.js";
import { checkpoints } from "./checkpoints.js";
import { errors } from "./errors.js";
import { bottleneck, componentLink, hasAcks, load, loadColumns, metrics, nameOf, skew, troubleBadge, troubleOf } from "./figures.js";
import { filter, matches } from "./filter.js";
import { count, duration, figure, millis, plural } from "./format.js";
import { graph } from "./graph.js";
import { alarming, badge, datum, empty, finished, link, section, status, tiles } from "./parts.js";
import { problems, worstFirst } from "./problems.js";
import { profiles, profiling } from "./profile.js";
import { resources } from "./resources.js";
import { scaling } from "./scaling.js";
import { blockers, lag, lookup, stateAndTime } from "./state.js";
import { numbers, table, wide, words } from "./table.js";
import { hasLog, logLink, workerColumns } from "./workers.js";

// A longer list is folded, so the components in trouble go to its top.
const shortList = 6;

function components(t) {
  const all = t.insight.components;
  const shown = all.filter((c) => matches("components", c.id));
  if (!shown.length) return empty("No component matches", "The filter looks at their names.");
  const rank = (c) => (all.length > shortList && troubleOf(t, c) ? 0 : 1);
  return table("components", shown.toSorted((a, b) => rank(a) - rank(b)), [
    words("Component", (c) => c.id, (c) => html`${componentLink(t, c.id)} ${c.spout ? badge("spout") : nothing} ${troubleBadge(t, c)}`),
    numbers("Tasks", (c) => c.task_count),
    ...loadColumns((c) => c.spout),
    numbers("Skew", (c) => c.skew, (_, c) => skew(c), "The rate of the task with most tuples, over the mean"),
  ]);
}

function failures(t) {
  if (!t.insight.failures?.length) return nothing;
  return section("Failures by cause", table("failures", t.insight.failures, [
    words("Cause", (f) => f.cause, (f) => (f.component ? html`failed by ${componentLink(t, f.component)}` : f.cause)),
    numbers(t.insight.guarantee ? "Tuples/s" : "Trees/s", (f) => (t.insight.isSilent ? null : f.rate), (n) => alarming(n, figure(n))),
    numbers("Total", (f) => f.total),
  ]));
}

function workers(t) {
  if (!t.workers.length) return empty("No worker is assigned", "The topology starts once a supervisor has room for it.");
  const inside = (w) => (hasLog(w) ? html`<span class="links">${logLink(t.id, w)} ${t.admin ? profiles(t, w) : nothing}</span>` : "Its supervisor is down");
  return html`${profiling()}${table("workers", t.workers, [...workerColumns, !t.alone && wide(words("Look inside", () => "", inside))])}`;
}

function configuration(t) {
  const rows = Object.entries(t.config ?? {}).filter(([key]) => matches("keys", key)).map(([key, value]) => ({ key, text: JSON.stringify(value) }));
  if (!rows.length) return empty("No key to show", "These are the keys that the topology was given.");
  return table("configuration", rows, [words("Key", (row) => row.key), wide(words("Value", (row) => row.text, (row) => datum(row.text)))]);
}

function goTo(title) {
  const target = document.querySelector(`section[aria-label="${title}"]`);
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

/** Takes [title, body] for each section, of which some are nothing. */
function jumps(t, sections) {
  const logged = t.workers.find(hasLog);
  const jump = ([title]) => html`<button @click=${() => goTo(title)}>${title}${title === "Errors" && t.errors.length ? ` (${t.errors.length})` : ""}</button>`;
  return html`
    <div class="jumps group" aria-label="Parts of the page">
      ${logged ? logLink(t.id, logged, "Logs") : nothing}${sections.filter(([title, body]) => title && body !== nothing).map(jump)}
    </div>`;
}

function headline(t) {
  const { insight } = t;
  const spoutTasks = insight.components.filter((c) => c.spout).reduce((sum, c) => sum + c.task_count, 0);
  const lacking = insight.silent_tasks > 0 && !insight.isSilent && `from ${spoutTasks - insight.silent_tasks} of ${spoutTasks} tasks`;
  const withAcks = hasAcks(t, insight);
  const sinks = insight.components.filter((c) => c.undelivered != null);
  return tiles([
    ["Emitted/s", figure(insight.rate.emitted), lacking],
    withAcks && ["Acked/s", figure(insight.rate.acked), lacking],
    ["Failed/s", alarming(insight.rate.failed, figure(insight.rate.failed)), lacking],
    withAcks && ["Latency, p50", millis(insight.p50_ms)],
    withAcks && ["Latency, p99", millis(insight.p99_ms)],
    withAcks && ["Pending", count(insight.pending), lacking],
    insight.watermark && ["Watermark lag", lag(insight.watermark)],
    sinks.length && ["Undelivered rows", count(sinks.reduce((sum, c) => sum + c.undelivered, 0))],
  ]);
}

const placeOf = (t, { component }) => (t.insight.components.some((c) => c.id === component) ? link("Open the component", "component", t.id, component) : nothing);

function view(t) {
  const sections = [
    ["Scaling", scaling(t)],
    ["Graph", graph(t)],
    ["Components", section("Components", components(t), filter("components"))],
    ["Checkpoints", checkpoints(t)],
    ["State and time", stateAndTime(t)],
    ["", lookup(t, t.insight.components)],
    ["History", charts(t.history, [spoutChart(hasAcks(t, t.insight)), latencyChart, failureChart])],
    ["Errors", errors(t)],
    ["", failures(t)],
    ["Workers", section("Workers", workers(t))],
    ["Resources", resources(t)],
    ["Metrics", metrics(t.insight.components)],
    ["Configuration", section("Configuration", configuration(t), filter("keys"))],
  ];
  return html`
    <header class="title">
      <h1>${t.name}</h1>${status(t.status)}${finished(t)}
      <span class="quiet">${plural(t.workers.length, "worker")} · up ${duration(t.uptime)}${t.owner ? " · " + t.owner : ""}</span>
      ${t.actions ? actions(t) : nothing}
    </header>
    ${problems(worstFirst([...t.insight.problems, ...(t.cluster_problems ?? [])]), (problem) => placeOf(t, problem))}
    ${blockers(t)}
    ${bottleneck(t)}
    ${jumps(t, sections)}
    ${headline(t)}
    ${sections.map(([, body]) => body)}`;
}

export const topology = { trail: (id) => [[nameOf(id), "topology", id]], load, view };
