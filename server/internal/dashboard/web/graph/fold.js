// Turns any number of resources into a graph that is small enough to read.

/** @typedef {{name: string, type: string, needs: string[]}} Vertex */
/** @typedef {{groups: string[][], edges: [number, number][]}} Folded Each group is drawn as one node. Edges join their indexes. */

const mostNodes = 80;
/** Fewer look-alikes than this are easier to read apart. */
const leastFolded = 7;

/** The length of the longest chain of dependencies that leads to each vertex.
 * @param {Vertex[]} vertices @param {Map<string, string[]>} dependents */
function depths(vertices, dependents) {
  const depth = new Map(vertices.map((vertex) => [vertex.name, 0]));
  const waiting = new Map(vertices.map((vertex) => [vertex.name, vertex.needs.length]));
  const ready = vertices.filter((vertex) => !vertex.needs.length).map((vertex) => vertex.name);
  for (const name of ready) {
    for (const next of dependents.get(name) ?? []) {
      depth.set(next, Math.max(depth.get(next) ?? 0, (depth.get(name) ?? 0) + 1));
      waiting.set(next, (waiting.get(next) ?? 0) - 1);
      if (waiting.get(next) === 0) ready.push(next);
    }
  }
  return depth;
}

/** Folds no harder than it must. No way of folding here can make a cycle. @param {Vertex[]} vertices */
function group(vertices) {
  const dependents = new Map(vertices.map((vertex) => [vertex.name, /** @type {string[]} */ ([])]));
  for (const { name, needs } of vertices) for (const need of needs) dependents.get(need)?.push(name);
  const depth = depths(vertices, dependents);
  /** @param {(vertex: Vertex) => unknown} keyOf @param {number} least */
  const by = (keyOf, least) =>
    [...Map.groupBy(vertices, (vertex) => JSON.stringify(keyOf(vertex))).values()]
      .flatMap((alike) => (alike.length >= least ? [alike.map((vertex) => vertex.name)] : alike.map((vertex) => [vertex.name])));

  let groups = by(({ name, type, needs }) => [type, needs, dependents.get(name)], leastFolded);
  for (const least of [leastFolded, 2]) {
    if (groups.length > mostNodes) groups = by(({ name, type }) => [type, depth.get(name)], least);
  }
  if (groups.length <= mostNodes) return groups;
  const stages = 8;
  const band = Math.ceil(new Set(depth.values()).size / stages);
  return by(({ name }) => Math.floor((depth.get(name) ?? 0) / band), 1);
}

/** Leaves out the edges that a longer path implies. @param {Set<number>[]} successors @returns {[number, number][]} */
function essentialEdges(successors) {
  /** @type {Set<number>[]} */
  const beyond = [];
  /** All that lies two or more edges after a node. @param {number} node @returns {Set<number>} */
  const reach = (node) => (beyond[node] ??= new Set([...successors[node]].flatMap((next) => [...successors[next], ...reach(next)])));
  return successors.flatMap((nexts, from) => [...nexts].filter((to) => !reach(from).has(to)).map((to) => /** @type {[number, number]} */ ([from, to])));
}

/** @param {Vertex[]} vertices @returns {Folded} */
export function fold(vertices) {
  const groups = group(vertices);
  const nodeOf = new Map(groups.flatMap((names, index) => names.map((name) => [name, index])));
  const successors = groups.map(() => /** @type {Set<number>} */ (new Set()));
  for (const { name, needs } of vertices) {
    for (const need of needs) {
      const [from = 0, to = 0] = [nodeOf.get(need), nodeOf.get(name)];
      if (from !== to) successors[from].add(to);
    }
  }
  return { groups, edges: essentialEdges(successors) };
}
