// The page of a spout or a bolt.
import { html, nothing } from "./lib/lit-html.js";
import { boltChart, charts, executeChart, failureChart, latencyChart, loadChart, spoutChart } from "./chart.js";
import { bottleneck, errors, load, loadColumns, metrics, nameOf } from "./figures.js";
import { address, count, figure, millis, percent, plural, throughput } from "./format.js";
import { alarming, badge, empty, link, logLink, meter, numbers, section, table, tiles, words } from "./parts.js";
import "./tap.js";

function tasks(t, c) {
  if (!c.tasks?.length) return empty("No task is assigned", "The topology is waiting for a slot.");
  const state = (task) => (task.silent ? badge("not reporting", "warn") : task.stuck_ms ? badge("stuck for " + millis(task.stuck_ms), "bad") : nothing);
  return table("tasks", c.tasks, [
    words("Task", (task) => String(task.id), (task) => html`${task.id} ${state(task)}`),
    words("Log", address, (task) => logLink(t.id, t.workers.find((w) => address(w) === address(task)), address(task))),
    numbers("Share", (task) => throughput(task, c.spout) / (throughput(c, c.spout) || 1), (n) => meter(n), "Its part of the component's tuples"),
    ...loadColumns(() => c.spout),
    numbers("Total", (task) => (c.spout ? task.total.emitted : task.total.executed), count, "Since its worker started"),
  ]);
}

function streams(t, c) {
  const edges = (t.insight.edges ?? []).filter((e) => e.from === c.id || e.to === c.id);
  if (!edges.length) return empty("No streams", "It reads none, and nothing subscribes to it.");
  const end = (title, key) => words(title, key, (e) => (key(e) === c.id ? c.id : link(key(e), "component", t.id, key(e))));
  return table("streams", edges, [
    end("From", (e) => e.from), end("To", (e) => e.to), words("Stream", (e) => e.stream), words("Grouping", (e) => e.grouping),
    numbers("Tuples/s", (e) => e.rate, figure),
  ]);
}

function operators(c) {
  if (!c.operators?.length) return nothing;
  return section("Operators", table("operators", c.operators, [
    words("Operator", (o) => o.name), numbers("Records/s", (o) => o.rate, figure), numbers("Total", (o) => o.total, count, "Since its workers started"),
  ]));
}

export const component = {
  trail: (id, name) => [[nameOf(id), "topology", id], [name]],
  load,
  view(t, id, name) {
    const c = t.insight.components.find((other) => other.id === name);
    if (!c) return empty("The topology has no such component", link("Go to " + t.name, "topology", id));
    return html`
      <header class="title"><h1>${c.id}</h1>${badge(c.spout ? "spout" : "bolt")}<span class="quiet">${plural(c.task_count, "task")}</span></header>
      ${t.insight.bottleneck?.component === c.id ? bottleneck(t) : nothing}
      ${tiles([
        [c.spout ? "Emitted/s" : "Executed/s", figure(throughput(c, c.spout))],
        ["Failed/s", alarming(c.rate.failed, figure(c.rate.failed))],
        c.spout ? ["Latency, p99", millis(c.p99_ms)] : ["Execute", millis(c.execute_ms)],
        ["Busy", percent(c.busy)],
        c.spout ? ["Pending", count(c.pending)] : ["Queued", count(c.queued)],
        ["Skew", c.skew ? c.skew.toFixed(1) + "×" : "–"],
      ])}
      ${charts(t.history, c.spout ? [spoutChart, latencyChart, loadChart, failureChart] : [boltChart, executeChart, loadChart, failureChart])}
      ${operators(c)}
      ${section("Tasks", tasks(t, c))}
      <div class="pair">${errors(t)}${section("Streams", streams(t, c))}</div>
      ${metrics([c])}
      ${t.admin ? html`<gale-tap topology=${id} component=${c.id} ?spout=${c.spout}></gale-tap>` : nothing}`;
  },
};
