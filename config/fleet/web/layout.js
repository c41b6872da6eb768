// Lays a directed graph out in rows, from top to bottom, after Sugiyama: turn cycles, rank, order, then place.

/** @typedef {{width: number, height: number}} Size */
/**
 * @typedef {Size & {x: number, y: number, rank: number, above: Box[], below: Box[]}} Box `x` and `y` are its centre.
 */
/** @typedef {[from: number, to: number]} Edge Indexes of two different nodes. */

const GAP = { across: 24, down: 26 };
const SWEEPS = 8;

/**
 * The edges that close a cycle, and the nodes in an order that all other edges follow.
 * @param {number} size @param {Edge[]} edges
 */
function search(size, edges) {
  /** @type {Set<Edge>} */
  const backward = new Set();
  /** @type {Set<number>[]} */
  const [entered, finished] = [new Set(), new Set()];
  /** @param {number} node */
  function visit(node) {
    if (entered.has(node)) return;
    entered.add(node);
    for (const edge of edges.filter(([from]) => from === node)) {
      if (entered.has(edge[1]) && !finished.has(edge[1])) backward.add(edge);
      else visit(edge[1]);
    }
    finished.add(node);
  }
  const [nodes, targets] = [[...Array(size).keys()], new Set(edges.map(([, to]) => to))];
  [...nodes.filter((node) => !targets.has(node)), ...nodes].forEach(visit);
  return { backward, order: [...finished].reverse() };
}

/**
 * Moves each box of a row as near to the mean of its neighbours as it can get without overlap.
 * @param {Box[]} row @param {(box: Box) => Box[]} neighboursOf
 */
function align(row, neighboursOf) {
  for (const box of row) {
    const neighbours = neighboursOf(box);
    if (neighbours.length) box.x = neighbours.reduce((sum, { x }) => sum + x, 0) / neighbours.length;
  }
  row.sort((a, b) => a.x - b.x);
  // Boxes that collide move as one run, to the mean of where each would have the run start.
  /** @type {{boxes: Box[], left: number, width: number}[]} */
  const runs = [];
  for (const box of row) {
    let run = { boxes: [box], left: box.x - box.width / 2, width: box.width + GAP.across };
    for (let last = runs.at(-1); last && last.left + last.width > run.left; last = runs.at(-1)) {
      const boxes = [...last.boxes, ...run.boxes];
      const left = (last.left * last.boxes.length + (run.left - last.width) * run.boxes.length) / boxes.length;
      run = { boxes, left, width: last.width + run.width };
      runs.pop();
    }
    runs.push(run);
  }
  for (let { boxes, left } of runs) {
    for (const box of boxes) {
      box.x = left + box.width / 2;
      left += box.width + GAP.across;
    }
  }
}

/**
 * Each route lists the boxes that its edge passes, from the top, with an invisible one in every row between its ends.
 * @param {Size[]} sizes @param {Edge[]} edges
 */
export function layOut(sizes, edges) {
  const { backward, order } = search(sizes.length, edges);
  /** @type {Box[][]} */
  const rows = [];
  /** @param {Size} size @param {number} rank @returns {Box} */
  const newBox = (size, rank) => ({ ...size, x: 0, y: 0, rank, above: [], below: [] });
  const boxes = sizes.map((size) => newBox(size, 0));
  const downward = edges.map((edge) => (backward.has(edge) ? [edge[1], edge[0]] : edge));
  for (const node of order) {
    for (const [from, to] of downward)
      if (from === node) boxes[to].rank = Math.max(boxes[to].rank, boxes[node].rank + 1);
  }
  for (const box of boxes) (rows[box.rank] ??= []).push(box);

  const routes = downward.map(([from, to], index) => {
    const stops = [boxes[from]];
    for (let rank = boxes[from].rank + 1; rank < boxes[to].rank; rank++) {
      const passage = newBox({ width: 0, height: Math.max(...rows[rank].map(({ height }) => height)) }, rank);
      stops.push(passage);
      rows[rank].push(passage);
    }
    stops.push(boxes[to]);
    stops.slice(1).forEach((stop, before) => {
      stop.above.push(stops[before]);
      stops[before].below.push(stop);
    });
    return { stops, isBackward: backward.has(edges[index]) };
  });

  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) align(row, (box) => box.above);
    for (const row of rows.toReversed()) align(row, (box) => box.below);
  }
  for (const row of rows) align(row, (box) => box.above);

  const left = Math.min(...rows.map(([first]) => first.x - first.width / 2));
  let [width, top] = [0, 0];
  for (const row of rows) {
    const height = Math.max(...row.map((box) => box.height));
    for (const box of row) {
      [box.x, box.y] = [box.x - left, top + height / 2];
      width = Math.max(width, box.x + box.width / 2);
    }
    top += height + GAP.down;
  }
  return { boxes, routes, width, height: Math.max(top - GAP.down, 0) };
}
