// What the pages of a topology and of a component share.
import { html, nothing } from "./lib/lit-html.js";
import { read } from "./api.js";
import { address, ago, count, figure, millis, percent, throughput } from "./format.js";
import { alarming, badge, empty, link, logLink, meter, notice, numbers, section, table, words } from "./parts.js";

const maxPoints = 1200;

/** Asks only for the history that is new. */
export async function load(previous, id, component = "") {
  const known = previous?.history ?? [];
  const t = await read(["topologies", id], { component, after: known.at(-1)?.[0] ?? 0 });
  return { ...t, history: known.concat(t.history).slice(-maxPoints), errors: t.errors ?? [], workers: t.workers ?? [] };
}

export const nameOf = (id) => id.replace(/-\d+-\d+$/, "");

export function bottleneck(t) {
  const found = t.insight.bottleneck;
  if (!found) return nothing;
  return notice("warn", html`<strong id="bottleneck">Bottleneck: ${link(found.component, "component", t.id, found.component)}</strong> ${found.reason}`);
}

/** The columns of components, and of tasks. */
export const loadColumns = (isSpout) => [
  numbers("Tuples/s", (r) => throughput(r, isSpout(r)), figure, "Emitted by a spout, or executed by a bolt"),
  numbers("Failed/s", (r) => r.rate.failed, (n) => alarming(n, figure(n))),
  numbers("Busy", (r) => r.busy, (n, r) => meter(n, percent(n), n >= 0.9 && !isSpout(r) ? "warn" : ""), "The share of time in its own code"),
  numbers("Waiting", (r) => r.blocked, (n) => meter(n, percent(n), "calm"), "The share of time that it waits for credit from downstream"),
  numbers("Execute", (r) => r.execute_ms, millis, "The mean time of a call"),
  numbers("Queued", (r) => r.queued),
  numbers("Restarts", (r) => r.restarts, (n) => alarming(n, count(n)), "After a panic"),
];

const firstLine = (e) => e.text.split("\n", 1)[0];

/** Errors that differ only in their numbers are shown once, in an order that stays put while they are read. */
export function errors(t) {
  const latestFirst = t.errors.toSorted((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const groups = Map.groupBy(latestFirst, (e) => e.component + "\n" + firstLine(e).replace(/\d+/g, ""));
  const shown = [...groups.keys()].sort().map((key) => groups.get(key));
  const show = ([e, ...others], i) => html`
    <details class="error" ?open=${i === 0}>
      <summary>
        ${badge(e.component, "bad")} <span class="line">${firstLine(e)}</span>
        <span class="quiet">${others.length ? `×${others.length + 1} · ` : ""}${ago(e.time)}</span>
      </summary>
      <pre tabindex="0">${e.text}</pre>
      <p>${logLink(t.id, t.workers.find((w) => address(w) === address(e)), "The log of " + address(e))}</p>
    </details>`;
  return section("Errors", shown.length ? shown.map(show) : empty("No errors", "Panics, reported errors and stuck calls show here, with their stacks."));
}

export function metrics(components) {
  const rows = components.flatMap((c) => Object.entries(c.metrics ?? {}).map(([name, value]) => ({ id: c.id, name, value })));
  if (!rows.length) return nothing;
  return section("Metrics", table("metrics", rows, [words("Component", (m) => m.id), words("Metric", (m) => m.name), numbers("Value", (m) => m.value)]));
}
