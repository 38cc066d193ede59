// Charts of a history, drawn by uPlot. A series names its place in the server's points.
import { html, nothing } from "./lib/lit-html.js";
import { now } from "./api.js";
import { clock, figure, millis, percent, unknown } from "./format.js";
import { redraw, section } from "./parts.js";

const latency = (ms) => (ms ? millis(ms) : "0");
// The server gives a time as 0 where there was nothing to measure.
const isTime = (kind) => kind.show === latency;
const series = (label, place, colour) => ({ label, place, colour });

const emitted = series("Emitted", 1, "--calm");
const trackedChart = { title: "Throughput, per second", show: figure, series: [emitted, series("Acked", 2, "--accent")] };
const untrackedChart = { ...trackedChart, series: [emitted] };

export const spoutChart = (withAcks) => (withAcks ? trackedChart : untrackedChart);
export const boltChart = { title: "Throughput, per second", show: figure, series: [series("Executed", 1, "--accent")] };
export const failureChart = { title: "Failures, per second", show: figure, series: [series("Failed", 3, "--bad")] };
export const latencyChart = { title: "Complete latency", show: latency, series: [series("p50", 4, "--accent"), series("p99", 5, "--warn")] };
export const executeChart = { title: "Time in Execute", show: latency, series: [series("Mean", 6, "--accent")] };
export const loadChart = { title: "Share of time", show: percent, top: 1, series: [series("Busy", 7, "--accent"), series("Waiting", 8, "--calm")] };
export const waitChart = { title: "Share of time", show: percent, top: 1, series: [series("Waiting", 8, "--calm")] };

// A longer silence than this many seconds is drawn as a gap.
const longestStep = 10;
const height = 150;

const timeOfDay = (seconds, withSeconds) => clock(seconds * 1000).slice(0, withSeconds ? 8 : 5);

/** Returns the indexes of the values with a gap on both sides, which no line would show. */
function lonePoints(plot, series) {
  const values = plot.data[series];
  return [...values.keys()].filter((i) => values[i] != null && values[i - 1] == null && values[i + 1] == null);
}

/** Puts a point without values into each silence, and into one that lasts until now. */
function withGaps(points) {
  const present = Math.floor(now() / 1000);
  return points.flatMap((p, i) => {
    const next = points[i + 1]?.[0] ?? present;
    return next - p[0] > longestStep ? [p, [next - 1]] : [p];
  });
}

customElements.define("gale-chart", class extends HTMLElement {
  #plot;
  /** The times, and then each series. A gap is a null. */
  columns;
  #resizing = new ResizeObserver(() => this.#plot.setSize({ width: this.clientWidth, height }));

  connectedCallback() {
    const { show, top, series } = this.kind;
    const colour = (name) => () => getComputedStyle(this).getPropertyValue(name);
    const axis = { stroke: colour("--quiet"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: colour("--line"), width: 1 } };
    // Unless the pointer picks a point, the legend has the latest.
    const legend = (text) => (plot, value, i, picked) => {
      const shown = picked == null ? plot.data[i]?.at(-1) : value;
      return shown == null ? unknown : text(shown);
    };
    this.#plot = new uPlot({
      width: this.clientWidth, height,
      cursor: { y: false, drag: { x: false }, sync: { key: "page" } },
      scales: { y: { range: (_, __, most) => [0, top ?? (most * 1.15 || 1)] } },
      axes: [
        { ...axis, size: 24, space: 76, values: (_, ticks, __, ___, step) => ticks.map((tick) => timeOfDay(tick, step < 60)) },
        { ...axis, size: 54, values: (_, ticks) => ticks.map(show) },
      ],
      series: [
        { label: "At", value: legend((at) => timeOfDay(at, true)) },
        ...series.map((s) => ({ label: s.label, stroke: colour(s.colour), width: 2, points: { show: false, size: 4, filter: lonePoints }, value: legend(show) })),
      ],
    }, this.columns, this);
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    this.#plot.destroy();
  }

  set points(points) {
    const broken = withGaps(points);
    const valueAt = (p, place) => (isTime(this.kind) ? p[place] || null : p[place] ?? null);
    this.columns = [0, ...this.kind.series.map((s) => s.place)].map((place) => broken.map((p) => valueAt(p, place)));
    this.#plot?.setData(this.columns);
  }
});

let minutes = 15;

function choose(event) {
  minutes = Number(event.target.value);
  redraw();
}

export function charts(history, kinds) {
  const points = history.filter((p) => p[0] >= now() / 1000 - 60 * minutes);
  const isEmpty = (kind) => isTime(kind) && !points.some((p) => p[kind.series[0].place]);
  // A plot reads its kind only once. Each template makes an element of its own, so one is made afresh when acks begin.
  const plot = (kind) => kind === untrackedChart
    ? html`<gale-chart .kind=${untrackedChart} .points=${points}></gale-chart>`
    : html`<gale-chart .kind=${kind} .points=${points}></gale-chart>`;
  const chart = (kind) => isEmpty(kind) ? nothing : html`<figure><figcaption>${kind.title}</figcaption>${plot(kind)}</figure>`;
  const span = html`
    <select aria-label="Span of the charts" @change=${choose}>
      ${[5, 15, 60].map((n) => html`<option value=${n} ?selected=${n === minutes}>Last ${n} minutes</option>`)}
    </select>`;
  return section("History", points.length > 1 ? html`<div class="charts">${kinds.map(chart)}</div>` : html`<p class="empty quiet">The charts start once the tasks have reported for a few seconds.</p>`, span);
}
