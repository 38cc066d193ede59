// The live graph. dagre places it once for each shape.
import { Graph, layout } from "./lib/dagre.js";
import { html, nothing, svg } from "./lib/lit-html.js";
import { figure, percent, plural, throughput } from "./format.js";
import { href } from "./parts.js";

const box = { width: 176, height: 76 };
// Below this scale text cannot be read, so a wider graph scrolls.
const smallestScale = 0.7;

let placed = {};

function place(components, edges) {
  const shape = JSON.stringify([components.map((c) => c.id), edges.map((e) => [e.from, e.to])]);
  if (placed.shape !== shape) {
    const index = new Map(components.map((c, i) => [c.id, "n" + i]));
    const g = new Graph({ multigraph: true }).setGraph({ rankdir: "LR", ranksep: 36, nodesep: 22, marginx: 8, marginy: 8 });
    const nodes = components.map(() => ({ ...box }));
    const lines = edges.map(() => ({ width: 84, height: 32, labelpos: "c" }));
    components.forEach((c, i) => g.setNode(index.get(c.id), nodes[i]));
    edges.forEach((e, i) => g.setEdge(index.get(e.from), index.get(e.to), lines[i], "e" + i));
    layout(g);
    placed = { shape, nodes, lines, ...g.graph() };
  }
  return placed;
}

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
    <text class="quiet" y="11">${clip(e.stream === "default" ? e.grouping : e.stream, 14)}</text>
  </g>`;

function node(t, c, { x, y }) {
  const isSlow = t.insight.bottleneck?.component === c.id;
  const trouble = c.stuck_ms ? "stuck" : !c.spout && c.rate.failed > 0 ? "failing" : "";
  const bar = box.width - 24;
  return svg`
    <a class="node ${isSlow ? "slow" : ""} ${trouble ? "troubled" : ""}" href=${href("component", t.id, c.id)}>
      <g transform="translate(${x - box.width / 2} ${y - box.height / 2})">
        <title>${c.id}: busy ${percent(c.busy)}, waiting for credit ${percent(c.blocked)}</title>
        <rect class="box" width=${box.width} height=${box.height} rx=${c.spout ? 20 : 8}></rect>
        <text class="name" x="12" y="22">${clip(c.id, 18)}</text>
        <text class="quiet" x="12" y="39">${trouble || (isSlow ? "bottleneck" : c.spout ? "spout" : "bolt")} · ${plural(c.task_count, "task")}</text>
        <text x="12" y="56">${figure(throughput(c, c.spout))}/s</text>
        <text class="quiet" x=${box.width - 12} y="56" text-anchor="end">${c.blocked > c.busy ? "waits " + percent(c.blocked) : "busy " + percent(c.busy)}</text>
        <rect class="track" x="12" y="63" width=${bar} height="4"></rect>
        <rect class="blocked" x="12" y="63" width=${bar * Math.min(1, c.busy + c.blocked)} height="4"></rect>
        <rect class="busy" x="12" y="63" width=${bar * c.busy} height="4"></rect>
      </g>
    </a>`;
}

export function graph(t) {
  const components = t.insight.components ?? [];
  const edges = (t.insight.edges ?? []).filter((e) => components.some((c) => c.id === e.from));
  if (!components.length) return nothing;
  const { nodes, lines, width, height } = place(components, edges);
  return html`
    <div class="scroll graph">
      <svg viewBox="0 0 ${width} ${height}" .style=${`max-width: ${width}px; min-width: ${width * smallestScale}px`}>
        <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"></path></marker>
        ${edges.map((e, i) => line(e, lines[i]))}
        ${edges.map((e, i) => label(e, lines[i]))}
        ${components.map((c, i) => node(t, c, nodes[i]))}
      </svg>
    </div>`;
}
