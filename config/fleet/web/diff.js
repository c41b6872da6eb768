// The difference between two texts, by lines (Myers, 1986).

/** @typedef {{sign: " " | "+" | "-", text: string, before?: number, after?: number}} Line Numbers count from 1. */

/** Time and memory grow with the square of this. Texts that differ more count as wholly replaced. */
const MOST_EDITS = 2000;

/**
 * The sign of each line in a shortest way from `a` to `b`.
 * @param {string[]} a @param {string[]} b @returns {Line["sign"][]}
 */
function signs(a, b) {
  /** For each number of edits, how far in `a` it gets on each diagonal that it can reach. @type {Int32Array[]} */
  const reach = [];
  /** @param {number} edits @param {number} index */
  const comesByAdding = (edits, index) =>
    index === 0 || (index < edits && reach[edits - 1][index - 1] < reach[edits - 1][index]);
  /** @param {number} edits @param {number} index */
  function startOf(edits, index) {
    if (edits === 0) return 0;
    return comesByAdding(edits, index) ? reach[edits - 1][index] : reach[edits - 1][index - 1] + 1;
  }
  /** @param {number} edits @param {number} index */
  function retrace(edits, index) {
    /** @type {Line["sign"][]} */
    const found = [];
    for (; edits >= 0; edits--) {
      for (let x = reach[edits][index]; x > startOf(edits, index); x--) found.push(" ");
      if (edits === 0) break;
      const isAdded = comesByAdding(edits, index);
      found.push(isAdded ? "+" : "-");
      if (!isAdded) index--;
    }
    return found.reverse();
  }

  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    reach.push(new Int32Array(edits + 1));
    for (let index = 0; index <= edits; index++) {
      const diagonal = 2 * index - edits;
      let x = startOf(edits, index);
      while (x < a.length && a[x] === b[x - diagonal]) x++;
      reach[edits][index] = x;
      if (x === a.length && x - diagonal === b.length) return retrace(edits, index);
    }
  }
  return [...Array(a.length).fill("-"), ...Array(b.length).fill("+")];
}

/** @param {string} text */
const linesOf = (text) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []);

/** @param {string} old @param {string} fresh @returns {Line[]} */
export function diff(old, fresh) {
  const [a, b] = [linesOf(old), linesOf(fresh)];
  let [x, y] = [0, 0];
  return signs(a, b).map((sign) => ({
    sign,
    text: sign === "+" ? b[y] : a[x],
    before: sign === "+" ? undefined : ++x,
    after: sign === "-" ? undefined : ++y,
  }));
}
