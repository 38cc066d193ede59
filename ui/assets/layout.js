// Where a graph's boxes and lines go. dagre places them.
import { Graph, layout } from "./lib/dagre.js";

export const padding = 12;
export const lineHeight = 16;
const [narrowestBox, widestBox] = [168, 232];
const figuresHeight = 60;
const maxLines = 4;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = "600 13px system-ui, sans-serif";
const widthOf = (text) => ruler.measureText(text).width;

/** Breaks a name into lines, after a separator where it can. One that is too long loses its middle, as names mostly differ at an end. */
function wrap(name, width) {
  const pieces = name.split(/(?<=[-_./: ])/).flatMap((word) => (widthOf(word) > width ? [...word] : [word]));
  const lines = [""];
  for (const piece of pieces) {
    if (widthOf(lines.at(-1) + piece) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines.length > maxLines ? [lines[0], "…", ...lines.slice(2 - maxLines)] : lines;
}

function placeTowards(rankdir, names, edges) {
  const longest = Math.max(...names.map(widthOf)) + 2 * padding + 1;
  const width = Math.min(widestBox, Math.max(narrowestBox, longest));
  const boxes = names.map((name) => {
    const text = wrap(name, width - 2 * padding);
    return { text, width, height: figuresHeight + lineHeight * text.length };
  });
  const lines = edges.map(() => ({ width: 76, height: 32, labelpos: "c" }));
  const graph = new Graph({ multigraph: true }).setGraph({ rankdir, ranksep: 30, nodesep: 16, marginx: 8, marginy: 8 });
  // dagre keeps its nodes in plain objects, where a user's name such as "constructor" would not be safe.
  const key = (name) => "n" + names.indexOf(name);
  names.forEach((name, i) => graph.setNode(key(name), boxes[i]));
  edges.forEach(([from, to], i) => graph.setEdge(key(from), key(to), lines[i], "e" + i));
  layout(graph);
  return { boxes, lines, width: graph.graph().width, height: graph.graph().height };
}

/** Places names, and edges given as [from, to]. The graph runs rightwards if that fits the room, and else in the narrower way. */
export function place(names, edges, room) {
  const rightwards = placeTowards("LR", names, edges);
  if (rightwards.width <= room) return rightwards;
  const downwards = placeTowards("TB", names, edges);
  return downwards.width < rightwards.width ? downwards : rightwards;
}
