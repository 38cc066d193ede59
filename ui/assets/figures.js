// What the pages of a topology and of a component share.
import { html, nothing } from "./lib/lit-html.js";
import { read } from "./api.js";
import { figure, millis, percent, throughput, unknown } from "./format.js";
import { alarming, badge, link, meter, notice, section } from "./parts.js";
import { numbers, table, words } from "./table.js";
import { valuesOf } from "./values.js";

const maxPoints = 1200;

// Tasks that are not reporting have no figures. The server's zeros for them would read as an idle topology.
const notKnown = {
  isSilent: true, rate: {}, total: {}, busy: null, blocked: null, in_source: null, execute_ms: null, p50_ms: null, p99_ms: null,
  queued: null, pending: null, restarts: null, metrics: {}, watermark: undefined, backlog: undefined,
};
const unless = (isSilent, figures) => (isSilent ? { ...figures, ...notKnown } : figures);

function withoutGuesses(insight) {
  const components = (insight.components ?? []).map((c) => ({
    ...unless(c.silent_tasks >= c.task_count, c),
    tasks: c.tasks?.map((task) => unless(task.silent, task)),
  }));
  const silent = new Set(components.filter((c) => c.isSilent).map((c) => c.id));
  const edges = (insight.edges ?? []).map((e) => (silent.has(e.to) ? { ...e, rate: null } : e));
  return { ...unless(components.every((c) => !c.spout || c.isSilent), insight), components, edges };
}

/** Asks only for the history that is new. */
export async function load(previous, id, component = "") {
  const known = previous?.history ?? [];
  const t = await read(["topologies", id], { component, after: known.at(-1)?.[0] ?? 0 });
  const history = known.concat(t.history).slice(-maxPoints);
  return { ...t, insight: withoutGuesses(t.insight), history, errors: t.errors ?? [], workers: t.workers ?? [], values: valuesOf(t) };
}

export const nameOf = (id) => id.replace(/-\d+-\d+$/, "");
export const componentLink = (t, id) => link(id, "component", t.id, id);

/** Returns the worst that can be said of a component in a word or two, with its tone, or nothing. */
export function troubleOf(t, c) {
  if (c.silent_tasks) return { text: "not reporting", tone: "bad" };
  if (c.stuck_ms) return { text: "stuck", tone: "bad" };
  if (t.insight.blockers?.some((b) => b.component === c.id)) return { text: "blocked", tone: "bad" };
  if (!c.spout && c.rate.failed > 0) return { text: "failing", tone: "bad" };
  if (t.insight.bottleneck?.component === c.id) return { text: "bottleneck", tone: "warn" };
  return undefined;
}

export function troubleBadge(t, c) {
  const trouble = troubleOf(t, c);
  return trouble ? badge(trouble.text, trouble.tone) : nothing;
}

export function bottleneck(t) {
  const found = t.insight.bottleneck;
  if (!found) return nothing;
  return notice("warn", html`<strong id="bottleneck">Bottleneck: ${componentLink(t, found.component)}.</strong> ${found.reason}`);
}

/** A spout has no such figure: its calls do not tell reading its source from waiting for it. */
const busyOf = (figures, spout) => (spout ? null : figures.busy);

export const skew = (c) => (c.skew && c.task_count > 1 ? html`<span class=${c.skewed ? "uneven" : ""}>${c.skew.toFixed(1)}×</span>` : unknown);

/** The columns of components, and of tasks. */
export const loadColumns = (isSpout) => [
  numbers("Tuples/s", (r) => throughput(r, isSpout(r)), figure, "Emitted by a spout, or executed by a bolt"),
  numbers("Failed/s", (r) => r.rate.failed, (n) => alarming(n, figure(n))),
  numbers("Busy", (r) => busyOf(r, isSpout(r)), (n) => meter(n, percent(n), n >= 0.9 ? "warn" : ""), "The share of time that a bolt works"),
  numbers("Waiting", (r) => r.blocked, (n) => meter(n, percent(n), "calm"), "The share of time that it waits for the components after it"),
  numbers("Execute", (r) => r.execute_ms, millis, "The mean time of a call, without its waiting"),
  numbers("Queued", (r) => (isSpout(r) ? null : r.queued)),
  numbers("Restarts", (r) => r.restarts, (n) => alarming(n), "After a panic"),
];

export function metrics(components) {
  const rows = components.flatMap((c) => Object.entries(c.metrics ?? {}).map(([name, value]) => ({ id: c.id, name, value })));
  if (!rows.length) return nothing;
  return section("Metrics", table("metrics", rows, [
    words("Metric", (m) => m.name), components.length > 1 && words("Component", (m) => m.id), numbers("Value", (m) => m.value),
  ]));
}

/** Says whether acks mean anything for a topology's or a spout's figures. Checkpointed spouts that send no message ids get none. */
export const hasAcks = (t, figures) => !t.insight.guarantee || figures.total.acked > 0;
