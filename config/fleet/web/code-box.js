// A text area with line numbers, and with findings at their lines.

import { h, patch } from "./dom.js";
import { SEVERITY_TONES } from "./findings.js";

const PLACEHOLDER = "Write or paste a flow: weir's YAML, or one from NiFi or MiNiFi.";

/** @param {string} text @param {boolean} isReadOnly @param {() => void} changed */
export function codeBox(text, isReadOnly, changed) {
  const [numbers, marks] = [
    h("pre", { class: "numbers", "aria-hidden": "true" }),
    h("div", { class: "marks", "aria-hidden": "true" }),
  ];
  const area = h("textarea", {
    "aria-label": "Flow text",
    wrap: "off",
    spellcheck: "false",
    autocapitalize: "none",
    readonly: isReadOnly,
    placeholder: PLACEHOLDER,
  });
  const element = h("div", { class: "code" }, numbers, h("div", { class: "sheet" }, marks, area));
  const lines = () => area.value.split("\n");

  /** The area is as tall as its text, so that numbers and marks scroll with it. */
  function fit() {
    const { length } = lines();
    if (area.rows === length + 1 && numbers.firstChild) return;
    area.rows = length + 1;
    numbers.textContent = Array.from({ length }, (_, index) => index + 1).join("\n");
  }

  area.value = text;
  fit();
  area.addEventListener("input", () => {
    fit();
    changed();
  });
  area.addEventListener("scroll", () => (marks.style.textIndent = `${-area.scrollLeft}px`));
  area.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || isReadOnly) return;
    const before = area.value.slice(0, area.selectionStart);
    const indent = /^ */.exec(before.slice(before.lastIndexOf("\n") + 1))?.[0];
    // No newer call keeps the history for undo.
    if (document.execCommand("insertText", false, `\n${indent}`)) event.preventDefault();
  });

  return {
    element,
    text: () => area.value,
    /** @param {string} text */
    replace(text) {
      area.value = text;
      area.dispatchEvent(new Event("input"));
    },
    /** Of several findings at one line, the first is shown. @param {Api.Finding[]} findings */
    mark(findings) {
      const all = lines();
      const firsts = new Map(findings.toReversed().map((finding) => [finding.line, finding]));
      patch(
        marks,
        [...firsts].map(
          ([line, { severity, message }]) =>
            line !== null &&
            h(
              "div",
              { class: SEVERITY_TONES[severity], style: { top: `${line - 1}lh` } },
              h("span", {}, all[line - 1]),
              h("em", {}, message),
            ),
        ),
      );
    },
    /** @param {number} line */
    goTo(line) {
      const start = lines()
        .slice(0, line - 1)
        .reduce((sum, { length }) => sum + length + 1, 0);
      area.setSelectionRange(start, start + (lines()[line - 1]?.length ?? 0));
      area.focus({ preventScroll: true });
      element.scrollTop = (line - 5) * parseFloat(getComputedStyle(area).lineHeight);
      element.scrollIntoView({ block: "nearest" });
    },
  };
}
