// The live graph. It starts at a size that can be read, with the component that needs attention in view.
import { html, nothing, render, svg } from "./lib/lit-html.js";
import { troubleOf } from "./figures.js";
import { filter, matches, wanted } from "./filter.js";
import { figure, percent, plural, throughput, visible } from "./format.js";
import { lineHeight, padding, place } from "./layout.js";
import { href, section } from "./parts.js";

const readableScale = 0.92;
const [leastScale, mostScale] = [0.05, 2];
const zoomStep = 1.3;

const clip = (text, length) => ([...text].length > length ? [...text].slice(0, length - 1).join("") + "…" : text);

/** Rounds off the corners of a line through points. */
function curve(points) {
  const at = ({ x, y }) => `${x},${y}`;
  const between = (a, b) => at({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });
  const bends = points.slice(1, -1).map((p, i) => `Q${at(p)} ${between(p, points[i + 2])}`);
  return `M${at(points[0])}L${between(points[0], points[1])}${bends.join("")}L${at(points.at(-1))}`;
}

const line = (e, { points }) => svg`<path class="edge ${e.rate ? "" : "idle"}" d=${curve(points)} marker-end="url(#arrow)"></path>`;

const label = (e, { x, y }) => svg`
  <g class="label" transform="translate(${x} ${y})">
    <title>${e.from} → ${e.to}: the stream ${e.stream}, by ${e.grouping} grouping</title>
    <rect x="-27" y="-16" width="54" height="31" rx="6"></rect>
    <text class="rate" y="-2">${figure(e.rate)}/s</text>
    <text class="quiet" y="12">${clip(e.stream === "default" ? e.grouping : e.stream, 12)}</text>
  </g>`;

function node(t, c, { x, y, width, height, text }) {
  const trouble = troubleOf(t, c);
  const bar = width - 2 * padding;
  const [busy, blocked] = [c.busy ?? 0, c.blocked ?? 0];
  const share = blocked > busy ? "waits " + percent(blocked) : c.spout ? "" : "busy " + percent(c.busy);
  return svg`
    <a class="node ${trouble?.tone ?? ""} ${matches("components", c.id) ? "" : "dimmed"}" href=${href("component", t.id, c.id)} aria-label=${c.id}>
      <g transform="translate(${x - width / 2} ${y - height / 2})">
        <title>${c.id}</title>
        <rect class="box" width=${width} height=${height} rx=${c.spout ? 20 : 8}></rect>
        ${text.map((part, i) => svg`<text class="name" x=${padding} y=${22 + lineHeight * i}>${part}</text>`)}
        <text class="kind" x=${padding} y=${height - 37}>${trouble?.text ?? (c.spout ? "spout" : "bolt")} · ${plural(c.task_count, "task")}</text>
        <text x=${padding} y=${height - 20}>${figure(throughput(c, c.spout))}/s</text>
        <text class="quiet" x=${width - padding} y=${height - 20} text-anchor="end">${share}</text>
        <rect class="track" x=${padding} y=${height - 13} width=${bar} height="4"></rect>
        <rect class="blocked" x=${padding} y=${height - 13} width=${bar * Math.min(1, busy + blocked)} height="4"></rect>
        <rect class="busy" x=${padding} y=${height - 13} width=${bar * busy} height="4"></rect>
      </g>
    </a>`;
}

customElements.define("gale-graph", class extends HTMLElement {
  #topology;
  #shape;
  #placed;
  #scale = 1;
  /** Why the view is where it is: the filter's text and the component that was brought into view. */
  #aim;
  /** Once the user has moved the view, only the filter moves it again. */
  #isSteered = false;

  set topology(t) {
    this.#topology = t;
    // Only once the page is drawn does the element have a width.
    queueMicrotask(() => this.#update());
  }

  get #window() {
    return this.querySelector(".window");
  }

  get #edges() {
    const { edges, components } = this.#topology.insight;
    return (edges ?? []).filter((e) => components.some((c) => c.id === e.from));
  }

  #update() {
    const names = this.#topology.insight.components.map((c) => visible(c.id));
    const ends = this.#edges.map((e) => [visible(e.from), visible(e.to)]);
    const shape = JSON.stringify([names, ends, this.clientWidth]);
    if (shape !== this.#shape) {
      this.#shape = shape;
      this.#placed = place(names, ends, this.clientWidth / readableScale);
      this.#scale = Math.min(1, Math.max(readableScale, (this.clientWidth - 2) / this.#placed.width));
      this.#aim = null;
    }
    this.#draw();
    this.#takeAim();
  }

  #takeAim() {
    const t = this.#topology;
    const text = wanted("components");
    const candidates = t.insight.components.filter((c) => matches("components", c.id));
    const target = candidates.find((c) => c.id === t.insight.bottleneck?.component) ?? candidates.find((c) => troubleOf(t, c)) ?? candidates[0];
    const isNews = text !== this.#aim?.text || (target?.id !== this.#aim.id && !this.#isSteered);
    if (!target || !isNews) return;
    this.#aim = { text, id: target.id };
    this.#centre(this.#placed.boxes[t.insight.components.indexOf(target)]);
  }

  #centre({ x, y }) {
    const view = this.#window;
    view.scrollTo(x * this.#scale - view.clientWidth / 2, y * this.#scale - view.clientHeight / 2);
  }

  #zoom(scale) {
    const view = this.#window;
    const middle = {
      x: Math.min(this.#placed.width / 2 + view.scrollLeft / this.#scale, (view.scrollLeft + view.clientWidth / 2) / this.#scale),
      y: (view.scrollTop + view.clientHeight / 2) / this.#scale,
    };
    this.#scale = Math.min(mostScale, Math.max(leastScale, scale));
    this.#isSteered = true;
    this.#draw();
    this.#centre(middle);
  }

  #fit() {
    const tallest = parseFloat(getComputedStyle(this.#window).maxHeight);
    this.#zoom(Math.min(1, (this.clientWidth - 2) / this.#placed.width, (tallest - 2) / this.#placed.height));
  }

  // A pinch on a touch pad also comes as a wheel with Ctrl.
  #wheel(event) {
    this.#isSteered = true;
    if (!event.ctrlKey) return;
    event.preventDefault();
    this.#zoom(this.#scale * Math.exp(-event.deltaY / 300));
  }

  #drag(event) {
    if (event.buttons !== 1) return;
    this.#isSteered = true;
    if (event.pointerType === "mouse") this.#window.scrollBy(-event.movementX, -event.movementY);
  }

  #draw() {
    const t = this.#topology;
    const { boxes, lines, width, height } = this.#placed;
    const edges = this.#edges;
    render(html`
      <div class="window group" @wheel=${(event) => this.#wheel(event)} @pointermove=${(event) => this.#drag(event)}>
        <svg viewBox="0 0 ${width} ${height}" width=${width * this.#scale} height=${height * this.#scale}>
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"></path></marker>
          ${edges.map((e, i) => line(e, lines[i]))}
          ${edges.map((e, i) => label(e, lines[i]))}
          ${t.insight.components.map((c, i) => node(t, c, boxes[i]))}
        </svg>
      </div>
      <div class="zoom buttons group">
        <button id="zoom-out" aria-label="Zoom out" @click=${() => this.#zoom(this.#scale / zoomStep)}>−</button>
        <button id="zoom-reset" title="Go to full size" @click=${() => this.#zoom(1)}>${percent(this.#scale)}</button>
        <button id="zoom-in" aria-label="Zoom in" @click=${() => this.#zoom(this.#scale * zoomStep)}>+</button>
        <button id="zoom-fit" @click=${() => this.#fit()}>Fit</button>
      </div>`, this);
  }
});

export function graph(t) {
  if (!t.insight.components.length) return nothing;
  return section("Graph", html`<gale-graph .topology=${t}></gale-graph>`, filter("components"));
}
