// Folds and lays out a graph, off the main thread.
/** @import { Vertex } from "./fold.js" */
import { Graph, layout } from "../vendor/dagre.esm.js";
import { fold } from "./fold.js";

/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {names: string[], width: number, height: number}} Box The point is its centre. */
/** @typedef {{width: number, height: number, boxes: Box[], edges: {from: number, to: number, path: string}[]}} Layout */

const size = { width: 216, height: 58, tall: 90 };

/** Leaves a box on its right, passes each rank on the way level, and enters the next box on its left.
 * @param {Box} from @param {Point[]} points @param {Box} to */
function curve(from, points, to) {
  // Dagre gives both ends, and between them a point in each gap and each rank by turns.
  const stops = [...points.slice(1, -1).filter((_, index) => index % 2), to];
  let [x, y] = [from.x + size.width / 2, from.y];
  let path = `M${x} ${y}`;
  for (const stop of stops) {
    const left = stop.x - size.width / 2;
    path += `C${(x + left) / 2} ${y} ${(x + left) / 2} ${stop.y} ${left - 5} ${stop.y}`;
    [x, y] = [left + size.width, stop.y];
    if (stop !== to) path += `H${x}`;
  }
  return `${path}m-4 -4l4 4l-4 4`;
}

/** @param {(Vertex & {nests: boolean})[]} vertices @returns {Layout} */
function arrange(vertices) {
  const { groups, edges } = fold(vertices);
  const nesting = new Set(vertices.filter((vertex) => vertex.nests).map((vertex) => vertex.name));
  /** @type {Box[]} */
  const boxes = groups.map((names) => ({ names, x: 0, y: 0, width: size.width, height: names.length > 1 || nesting.has(names[0]) ? size.tall : size.height }));
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 26, edgesep: 14, ranksep: 72, marginx: 28, marginy: 28 });
  boxes.forEach((box, index) => graph.setNode(String(index), box));
  for (const [from, to] of edges) graph.setEdge(String(from), String(to), {});
  layout(graph);
  const { width, height } = graph.graph();
  return { width, height, boxes, edges: edges.map(([from, to]) => ({ from, to, path: curve(boxes[from], graph.edge(String(from), String(to)).points, boxes[to]) })) };
}

addEventListener("message", (event) => postMessage(arrange(event.data)));
