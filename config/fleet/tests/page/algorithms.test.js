// Properties of the diff and of the graph's layout, on seeded random inputs.

import assert from "node:assert/strict";
import { test } from "node:test";
import { diff } from "../../web/diff.js";
import { layOut } from "../../web/layout.js";

let seed = 1;
/** @param {number} limit */
const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;

/** The length of a longest common subsequence, the slow and plain way. @param {string[]} a @param {string[]} b */
function common(a, b) {
  let row = Array(b.length + 1).fill(0);
  for (const line of a) {
    const next = [0];
    b.forEach((other, at) => next.push(line === other ? row[at] + 1 : Math.max(row[at + 1], next[at])));
    row = next;
  }
  return row[b.length];
}

/** @param {string[]} a @param {string[]} b @returns {number} The lines that are kept. */
function checkDiff(a, b) {
  const lines = diff(a.join("\r\n"), b.join("\n"));
  assert.deepEqual(
    lines.filter((it) => it.sign !== "+").map((it) => [it.before, it.text]),
    a.map((text, at) => [at + 1, text]),
  );
  assert.deepEqual(
    lines.filter((it) => it.sign !== "-").map((it) => [it.after, it.text]),
    b.map((text, at) => [at + 1, text]),
  );
  return lines.filter((it) => it.sign === " ").length;
}

test("a diff holds both texts, and keeps as many lines as can be kept", () => {
  const someLines = () => Array.from({ length: below(12) }, () => "abcd"[below(4)]);
  for (let round = 0; round < 2000; round++) {
    const [a, b] = [someLines(), someLines()];
    assert.equal(checkDiff(a, b), common(a, b));
  }
});

test("a diff of long texts is exact for a small change, and still right for a huge one", () => {
  const long = Array.from({ length: 20_000 }, (_, at) => `line ${at}`);
  assert.equal(checkDiff(long, long.with(7, "other").with(19_000, "other")), 19_998);
  assert.equal(checkDiff(long, long.toReversed()), 0);
});

test("in any graph, boxes lie apart and within the picture, and routes go down row by row", () => {
  for (let round = 0; round < 300; round++) {
    const sizes = Array.from({ length: 1 + below(20) }, () => ({ width: 50 + below(200), height: 20 + below(60) }));
    /** @type {[number, number][]} */
    const pairs = Array.from({ length: below(30) }, () => [below(sizes.length), below(sizes.length)]);
    const edges = pairs.filter(([from, to]) => from !== to);
    const { boxes, routes, width, height } = layOut(sizes, edges);
    for (const [at, a] of boxes.entries()) {
      assert.ok(
        Math.abs(2 * a.x - width) + a.width < width + 0.01 && Math.abs(2 * a.y - height) + a.height < height + 0.01,
      );
      for (const b of boxes.slice(0, at))
        assert.ok(2 * Math.abs(a.x - b.x) > a.width + b.width || 2 * Math.abs(a.y - b.y) > a.height + b.height);
    }
    routes.forEach(({ stops, isBackward }, at) => {
      const ends = [stops[0], stops[stops.length - 1]].map((box) => boxes.indexOf(box));
      assert.deepEqual(isBackward ? ends.reverse() : ends, edges[at]);
      assert.ok(stops.every(({ rank }, step) => rank === stops[0].rank + step));
    });
  }
});
