// State and time: what each component holds, how far event time has got, and what waits at either end of a topology.
import { html, nothing } from "./lib/lit-html.js";
import { componentLink } from "./figures.js";
import { count, duration, percent, plural, size, unknown, visible } from "./format.js";
import "./lookup.js";
import { badge, datum, meter, notice, section, tiles } from "./parts.js";
import { numbers, table, wide, words } from "./table.js";

const hottestInARow = 3;

const keys = ({ state }) => (state?.keys == null ? unknown : (state.keys_estimated ? "about " : "") + count(state.keys));

export function lag(watermark) {
  if (!watermark) return unknown;
  if (watermark.idle) return "idle";
  return watermark.time ? duration((watermark.lag_ms ?? 0) / 1000) : "none yet";
}

function backlog({ backlog: b }) {
  if (b?.records != null) return plural(b.records, "record");
  return size(b?.bytes);
}

const isSink = (c) => c.undelivered != null;

const hotKeysOf = (t, c) => (Object.hasOwn(t.values.hot_keys ?? {}, c.id) && t.values.hot_keys[c.id]) || [];

function hottest(t, c) {
  const shown = hotKeysOf(t, c).slice(0, hottestInARow);
  return shown.length ? shown.map((hot) => html`<span class="hot">${datum(hot.key, 40)} <span class="quiet" title="Its share of a sample of the tuples">~${percent(hot.share)}</span></span> `) : unknown;
}

function eventTime(t) {
  const w = t.insight.watermark;
  if (!w) return nothing;
  const holder = html`${componentLink(t, w.component)}, task ${w.task}${w.holder ? html`, ${visible(w.holder)}` : nothing}`;
  if (w.idle) return html`<p id="watermark"><strong>Event time stands still,</strong> since every source is idle or has ended.</p>`;
  if (!w.time) return html`<p id="watermark"><strong>Event time has not begun.</strong> It waits for ${holder}.</p>`;
  const time = new Date(w.time).toISOString().replace("T", " ").replace(/\.\d+Z$/, " UTC");
  return html`<p id="watermark"><strong>Event time is ${lag(w)} behind the clock,</strong> at ${time}. The source furthest behind is ${holder}.</p>`;
}

const valueWarnings = (t) => (t.values.warnings ?? []).map((text) => notice("warn", "Some keys and tuples cannot be shown: " + text));

/** The section of a topology's page. It has only the columns that some component has a figure for. */
export function stateAndTime(t) {
  const rows = t.insight.components.filter((c) => c.state || c.watermark || c.backlog || isSink(c) || hotKeysOf(t, c).length);
  if (!rows.length) return nothing;
  const any = (member) => rows.some((c) => c[member] != null);
  return section("State and time", html`${eventTime(t)}${valueWarnings(t)}${table("state", rows, [
    words("Component", (c) => c.id, (c) => componentLink(t, c.id)),
    any("state") && numbers("Keys", (c) => c.state?.keys, (_, c) => keys(c)),
    any("state") && numbers("Size", (c) => c.state?.bytes, size),
    any("watermark") && numbers("Watermark lag", (c) => c.watermark?.lag_ms, (_, c) => lag(c.watermark), "How far its event time is behind the clock"),
    any("backlog") && numbers("Backlog", (c) => c.backlog?.records ?? c.backlog?.bytes, (_, c) => backlog(c), "What a source has yet to read"),
    any("undelivered") && numbers("Undelivered", (c) => c.undelivered, (n) => (n == null ? unknown : plural(n, "row")), "What a sink has yet to write"),
    rows.some((c) => hotKeysOf(t, c).length) && wide(words("Hottest keys", (c) => String(hotKeysOf(t, c)[0]?.share ?? 0), (c) => hottest(t, c))),
  ])}`);
}

/** The same for a component's page. */
export function ownState(t, c) {
  const figures = [
    c.state?.keys != null && ["Keys", keys(c)],
    c.state && ["Size", size(c.state.bytes)],
    c.watermark && ["Watermark lag", lag(c.watermark)],
    c.backlog && ["Backlog", backlog(c)],
    isSink(c) && ["Undelivered", plural(c.undelivered, "row")],
  ];
  const hot = hotKeysOf(t, c);
  if (!figures.some(Boolean) && !hot.length) return nothing;
  return section("State and time", html`${tiles(figures)}${valueWarnings(t)}${hot.length ? table("hot keys", hot, [
    words("Hottest keys", (h) => h.key, (h) => datum(h.key)),
    numbers("Share of tuples", (h) => h.share, (share) => meter(share), "From a sample"),
    numbers("Task", (h) => h.task, String),
  ]) : nothing}`);
}

/** Gives an admin a form that reads the state of one of components. */
export function lookup(t, components) {
  const keyedFirst = (a, b) => Math.sign(b.state.keys ?? 0) - Math.sign(a.state.keys ?? 0) || a.spout - b.spout;
  const ids = components.filter((c) => c.state).toSorted(keyedFirst).map((c) => c.id);
  return t.admin && ids.length ? html`<gale-lookup .topology=${t.id} .components=${ids}></gale-lookup>` : nothing;
}

/** Shows the tuples that keep failing, and so hold up every checkpoint. */
export function blockers(t, all = t.insight.blockers ?? []) {
  const withheld = t.admin ? "Its values are not at hand." : "Only an admin sees its values.";
  const entry = (b) => {
    const tuple = t.values.blockers?.find((other) => other.component === b.component && other.task === b.task)?.tuple;
    return html`
      <div class="entry">
        <p>${componentLink(t, b.component)}, task ${b.task}, has failed ${plural(b.failures, "time")} on a tuple from ${b.source}, on the stream ${b.stream}.
          ${b.rolls_back ? badge("rolls the topology back", "bad") : nothing}</p>
        <div class="field"><span class="quiet">Error</span> <span class="alarming">${datum(b.error ?? "", 300)}</span></div>
        <div class="field"><span class="quiet">Tuple</span> ${tuple ? datum(tuple, 300) : withheld}</div>
      </div>`;
  };
  return all.length ? section("Blocking tuples", all.map(entry)) : nothing;
}
