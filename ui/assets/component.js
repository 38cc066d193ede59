// The page of a spout or a bolt.
import { html, nothing } from "./lib/lit-html.js";
import { boltChart, charts, executeChart, failureChart, latencyChart, loadChart, spoutChart, waitChart } from "./chart.js";
import { errors } from "./errors.js";
import { bottleneck, componentLink, hasAcks, load, loadColumns, metrics, nameOf, skew, troubleBadge } from "./figures.js";
import { address, count, figure, millis, percent, plural, throughput } from "./format.js";
import { alarming, badge, empty, link, meter, section, tiles } from "./parts.js";
import { problems } from "./problems.js";
import { blockers, lookup, ownState } from "./state.js";
import { numbers, table, wide, words } from "./table.js";
import "./tap.js";
import { logLink } from "./workers.js";

function tasks(t, c) {
  if (!c.tasks?.length) return empty("No task is assigned", "The topology is waiting for a slot.");
  const state = (task) => (task.silent ? badge("not reporting", "bad") : task.stuck_ms ? badge("stuck for " + millis(task.stuck_ms), "bad") : nothing);
  return table("tasks", c.tasks, [
    words("Task", (task) => String(task.id), (task) => html`<span class="together">Task ${task.id}</span> ${state(task)}`),
    !t.alone && wide(words("Worker's log", address, (task) => logLink(t.id, t.workers.find((w) => address(w) === address(task)), address(task)))),
    numbers("Share", (task) => throughput(task, c.spout) / throughput(c, c.spout), (n) => meter(n), "Its part of the component's tuples"),
    ...loadColumns(() => c.spout),
    numbers("Total", (task) => (c.spout ? task.total.emitted : task.total.executed), count, "Since its worker started"),
  ]);
}

function streams(t, c) {
  const edges = t.insight.edges.filter((e) => e.from === c.id || e.to === c.id);
  if (!edges.length) return empty("No streams", "It reads none, and nothing subscribes to it.");
  const peer = (e) => (e.to === c.id ? html`from ${componentLink(t, e.from)}` : html`to ${componentLink(t, e.to)}`);
  return table("streams", edges, [
    words("Component", (e) => (e.to === c.id ? "from " + e.from : "to " + e.to), peer),
    words("Stream", (e) => e.stream),
    words("Grouping", (e) => e.grouping),
    numbers("Tuples/s", (e) => e.rate, figure),
  ]);
}

function operators(c) {
  if (!c.operators?.length) return nothing;
  return section("Operators", table("operators", c.operators, [
    words("Operator", (o) => o.name),
    numbers("Records out/s", (o) => (c.isSilent ? null : o.rate), figure),
    numbers("Total", (o) => (c.isSilent ? null : o.total), count, "Since its workers started"),
  ]));
}

function headline(c) {
  const lacking = c.silent_tasks > 0 && !c.isSilent && `from ${c.task_count - c.silent_tasks} of ${c.task_count} tasks`;
  return tiles([
    [c.spout ? "Emitted/s" : "Executed/s", figure(throughput(c, c.spout)), lacking],
    ["Failed/s", alarming(c.rate.failed, figure(c.rate.failed)), lacking],
    c.spout ? ["Latency, p99", millis(c.p99_ms)] : ["Execute", millis(c.execute_ms)],
    c.spout ? ["In its source", percent(c.in_source), "reading or waiting"] : ["Busy", percent(c.busy)],
    c.spout ? ["Pending", count(c.pending), lacking] : ["Queued", count(c.queued), lacking],
    ["Skew", skew(c)],
  ]);
}

export const component = {
  trail: (id, name) => [[nameOf(id), "topology", id], [name]],
  load,
  view(t, id, name) {
    const c = t.insight.components.find((other) => other.id === name);
    if (!c) return empty("The topology has no such component", link("Go to " + t.name, "topology", id));
    return html`
      <header class="title">
        <h1>${c.id}</h1>${badge(c.spout ? "spout" : "bolt")}${troubleBadge(t, c)}<span class="quiet">${plural(c.task_count, "task")}</span>
      </header>
      ${problems(t.insight.problems.filter((p) => !p.component || p.component === c.id))}
      ${blockers(t, (t.insight.blockers ?? []).filter((b) => b.component === c.id))}
      ${t.insight.bottleneck?.component === c.id ? bottleneck(t) : nothing}
      ${headline(c)}
      ${charts(t.history, c.spout ? [spoutChart(hasAcks(t, c)), latencyChart, waitChart, failureChart] : [boltChart, executeChart, loadChart, failureChart])}
      ${section("Tasks", tasks(t, c))}
      <div class="pair">${operators(c)}${section("Streams", streams(t, c))}</div>
      ${ownState(t, c)}
      ${lookup(t, [c])}
      ${errors(t)}
      ${metrics([c])}
      ${t.admin ? html`<gale-tap topology=${id} component=${c.id} ?spout=${c.spout}></gale-tap>` : nothing}`;
  },
};
