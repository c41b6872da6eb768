// A flow as a picture. Queues are nodes too, since several outputs can feed one.

import { h, svg } from "./dom.js";
import { bytes, count, number, rate, short } from "./format.js";
import { layOut } from "./layout.js";
import { badge, button, muted, table } from "./parts.js";

const PROCESSOR = { width: 224, height: 72 };
const QUEUE = { width: 168, height: 24 };
/** A larger flow is shown as tables. */
const MOST_EDGES = 400;
const MOST_PROCESSORS = 200;
/** Keeps an edge that leads back up apart from the one that came down. */
const BACKWARD_SHIFT = 40;
const ARROW = 6;

/** @param {Api.Processor} processor @returns {[Tone, string]} */
export function processorState({ fault, held, stopped }) {
  if (fault !== undefined) return ["bad", "Faulty"];
  if (held !== undefined) return ["warn", "Held"];
  return stopped ? ["plain", "Stopped"] : ["good", "Running"];
}

/** What goes in and what comes out. @param {Api.Processor} processor @param {boolean} hasRates */
const traffic = ({ taken, sent, takenRate, sentRate }, hasRates) =>
  hasRates ? [takenRate, sentRate].map(rate) : [taken, sent].map(short);

/** @param {Api.Queue[]} queues */
export const queueTable = (queues) =>
  table(queues, [
    ["Queue", (it) => it.name || it.id],
    ["Kind", (it) => muted(it.kind)],
    ["Items", (it) => number(it.items), "number"],
    ["Size", (it) => bytes(it.bytes), "number"],
  ]);

/** @param {import("./layout.js").Box} box */
const place = ({ x, y, width, height }) => ({
  left: `${x - width / 2}px`,
  top: `${y - height / 2}px`,
  width: `${width}px`,
  height: `${height}px`,
});

/**
 * @param {{stops: import("./layout.js").Box[], isBackward: boolean}} route
 * @param {boolean} isMoving
 * @param {boolean} hasArrow
 */
function wire({ stops, isBackward }, isMoving, hasArrow) {
  const [way, boxes] = isBackward ? [-1, stops.toReversed()] : [1, stops];
  const across = boxes.map(({ x, width }) => x + (isBackward && width ? BACKWARD_SHIFT : 0));
  const edgeOf = (/** @type {number} */ index, /** @type {number} */ side) =>
    boxes[index].y + (side * way * boxes[index].height) / 2;
  const curves = boxes.slice(1).map((_, index) => {
    const isLast = index === boxes.length - 2;
    const [start, end] = [edgeOf(index, 1), edgeOf(index + 1, -1) - (isLast && hasArrow ? way * ARROW : 0)];
    const [from, to, middle] = [across[index], across[index + 1], (start + end) / 2];
    return `${index ? "L" : "M"}${from} ${start}C${from} ${middle} ${to} ${middle} ${to} ${end}`;
  });
  const tip = `M${across.at(-1)} ${edgeOf(boxes.length - 1, -1)}l-4 ${-way * ARROW}h8z`;
  return svg(
    "g",
    { class: isMoving ? "wire moving" : "wire" },
    svg("path", { d: curves.join("") }),
    hasArrow && svg("path", { class: "tip", d: tip }),
  );
}

/** @param {Api.Queue} queue @param {import("./layout.js").Box} box */
function queueNode({ name, from, items, bytes: size }, box) {
  const label = [...new Set(from.map((outlet) => outlet.relationship))].join(", ") || name;
  return h(
    "div",
    {
      class: items ? "queue waiting" : "queue",
      style: place(box),
      title: `${name}: ${count(items, "item")}, ${bytes(size)}`,
    },
    h("span", { class: "clipped" }, label),
    h("strong", {}, short(items)),
  );
}

/**
 * @param {Api.Health} health
 * @param {{isLive: boolean, hasRates: boolean}} report A stock MiNiFi agent gives only totals.
 * @param {string | undefined} chosen The id of a processor. @param {(id: string) => void} choose
 */
export function graph({ processors, queues }, { isLive, hasRates }, chosen, choose) {
  const indexes = new Map(processors.map(({ id }, index) => [id, index]));
  const connections = queues.filter(isConnection);
  /** @type {import("./layout.js").Edge[]} */
  const edges = [];
  connections.forEach(({ from, to }, index) => {
    const [node, target] = [processors.length + index, indexes.get(to ?? "")];
    for (const source of new Set(from.map((it) => indexes.get(it.processor))))
      if (source !== undefined) edges.push([source, node]);
    if (target !== undefined) edges.push([node, target]);
  });
  if (Math.max(edges.length, connections.length) > MOST_EDGES || processors.length > MOST_PROCESSORS) {
    return [processorTable(processors, hasRates, choose), queueTable(connections)];
  }

  const { boxes, routes, width, height } = layOut(
    [...processors.map(() => PROCESSOR), ...connections.map(() => QUEUE)],
    edges,
  );
  const wires = edges.map(([from, to], index) => {
    const entersProcessor = to < processors.length;
    const flow = entersProcessor ? processors[to].takenRate : processors[from].sentRate;
    return wire(routes[index], isLive && flow > 0, entersProcessor);
  });
  const nodes = processors.map((processor, index) => {
    const { id, name, type } = processor;
    const [taken, sent] = traffic(processor, hasRates);
    const [tone, state] = processorState(processor);
    return button(
      [
        h("span", { class: "spread" }, h("strong", { class: "clipped" }, name), tone !== "good" && badge(tone, state)),
        h("span", { class: "clipped muted" }, type),
        h("span", { class: "spread" }, h("span", {}, muted("in "), taken), h("span", {}, muted("out "), sent)),
      ],
      () => choose(id),
      { class: `processor ${tone}`, style: place(boxes[index]), title: name, "aria-pressed": String(id === chosen) },
    );
  });
  return h(
    "div",
    { class: "canvas" },
    h(
      "div",
      { class: "graph", style: { width: `${width}px`, height: `${height}px` } },
      svg("svg", { width, height, "aria-hidden": "true" }, wires),
      nodes,
      connections.map((queue, index) => queueNode(queue, boxes[processors.length + index])),
    ),
  );
}

/** @param {Api.Queue} queue */
export const isConnection = (queue) => queue.from.length > 0 && queue.to !== undefined;

/** @param {Api.Processor[]} processors @param {boolean} hasRates @param {(id: string) => void} choose */
const processorTable = (processors, hasRates, choose) =>
  table(processors, [
    ["Processor", (it) => button(it.name, () => choose(it.id), { class: "link" })],
    ["State", (it) => badge(...processorState(it))],
    ["In", (it) => traffic(it, hasRates)[0], "number"],
    ["Out", (it) => traffic(it, hasRates)[1], "number"],
  ]);
