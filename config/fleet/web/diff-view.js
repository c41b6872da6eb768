// Changed lines, with a little of what surrounds them.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { empty } from "./parts.js";

const CONTEXT = 3;
const MOST_ROWS = 5000;
const CLASSES = { "+": "added", "-": "removed", " ": "same" };

/** @param {string} old @param {string} fresh */
export function diffView(old, fresh) {
  const lines = diff(old, fresh);
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line.sign === sign).length);
  if (added + removed === 0) return empty("check", "No changes", "The two texts are the same.");
  /** @type {HTMLElement[]} */
  const rows = [];
  /** @param {string} text */
  const gap = (text) => rows.push(h("tr", { class: "gap" }, h("td", { colspan: 4 }, text)));
  let skipped = 0;
  for (const [index, { sign, text, before, after }] of lines.entries()) {
    if (rows.length >= MOST_ROWS) {
      gap(`${count(lines.length - index, "more line")} not shown`);
      break;
    }
    const isShown = lines.slice(Math.max(index - CONTEXT, 0), index + CONTEXT + 1).some((line) => line.sign !== " ");
    if (!isShown) skipped++;
    if (skipped && (isShown || index === lines.length - 1)) gap(count(skipped, "unchanged line"));
    if (!isShown) continue;
    skipped = 0;
    rows.push(
      h(
        "tr",
        { class: CLASSES[sign] },
        [before, after, sign, text].map((cell) => h("td", {}, cell)),
      ),
    );
  }
  return h(
    "div",
    { class: "diff", tabindex: 0 },
    h("table", {}, h("caption", {}, `${count(added, "line")} added, ${removed} removed`), h("tbody", {}, rows)),
  );
}
