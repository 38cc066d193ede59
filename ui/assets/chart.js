// Charts of a history, drawn by uPlot. A series names its place in the server's points.
import { html } from "./lib/lit-html.js";
import { figure, millis, percent } from "./format.js";
import { redraw, section } from "./parts.js";

const latency = (ms) => (ms ? millis(ms) : "0");
const series = (label, place, colour) => ({ label, place, colour });

export const spoutChart = { title: "Throughput, per second", show: figure, series: [series("Emitted", 1, "--calm"), series("Acked", 2, "--accent")] };
export const boltChart = { title: "Throughput, per second", show: figure, series: [series("Executed", 1, "--accent")] };
export const failureChart = { title: "Failures, per second", show: figure, series: [series("Failed", 3, "--bad")] };
export const latencyChart = { title: "Complete latency", show: latency, series: [series("p50", 4, "--accent"), series("p99", 5, "--warn")] };
export const executeChart = { title: "Time in Execute", show: latency, series: [series("Mean", 6, "--accent")] };
export const loadChart = { title: "Share of time", show: percent, top: 1, series: [series("Busy", 7, "--accent"), series("Waiting", 8, "--calm")] };

// A longer silence than this many seconds is drawn as a gap.
const longestStep = 60;
const height = 150;

const clock = (seconds, withSeconds) => new Date(seconds * 1000).toTimeString().slice(0, withSeconds ? 8 : 5);

customElements.define("gale-chart", class extends HTMLElement {
  #plot;
  #columns;
  #resizing = new ResizeObserver(() => this.#plot.setSize({ width: this.clientWidth, height }));

  connectedCallback() {
    const { show, top, series } = this.kind;
    const colour = (name) => () => getComputedStyle(this).getPropertyValue(name);
    const axis = { stroke: colour("--quiet"), font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: colour("--line"), width: 1 } };
    // Unless the pointer picks a point, the legend has the latest.
    const legend = (text) => (plot, value, i, picked) => {
      const shown = picked == null ? plot.data[i]?.at(-1) : value;
      return shown == null ? "–" : text(shown);
    };
    this.#plot = new uPlot({
      width: this.clientWidth, height,
      cursor: { y: false, drag: { x: false }, sync: { key: "page" } },
      scales: { y: { range: (_, __, most) => [0, top ?? (most * 1.15 || 1)] } },
      axes: [
        { ...axis, size: 24, space: 76, values: (_, ticks, __, ___, step) => ticks.map((tick) => clock(tick, step < 60)) },
        { ...axis, size: 54, values: (_, ticks) => ticks.map(show) },
      ],
      series: [
        { label: "At", value: legend((at) => clock(at, true)) },
        ...series.map((s) => ({ label: s.label, stroke: colour(s.colour), width: 2, points: { show: false }, value: legend(show) })),
      ],
    }, this.#columns, this);
    this.#resizing.observe(this);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    this.#plot.destroy();
  }

  set points(points) {
    const broken = points.flatMap((p, i) => (i > 0 && p[0] - points[i - 1][0] > longestStep ? [[p[0] - 1], p] : [p]));
    this.#columns = [0, ...this.kind.series.map((s) => s.place)].map((place) => broken.map((p) => p[place] ?? null));
    this.#plot?.setData(this.#columns);
  }
});

let minutes = 15;

function choose(event) {
  minutes = Number(event.target.value);
  redraw();
}

export function charts(history, kinds) {
  const points = history.filter((p) => p[0] >= history.at(-1)[0] - 60 * minutes);
  const chart = (kind) => html`<figure><figcaption>${kind.title}</figcaption><gale-chart .kind=${kind} .points=${points}></gale-chart></figure>`;
  const span = html`
    <select aria-label="Span of the charts" @change=${choose}>
      ${[5, 15, 60].map((n) => html`<option value=${n} ?selected=${n === minutes}>Last ${n} minutes</option>`)}
    </select>`;
  return section("History", points.length > 1 ? html`<div class="charts">${kinds.map(chart)}</div>` : html`<p class="empty quiet">The charts start in a few seconds.</p>`, span);
}
