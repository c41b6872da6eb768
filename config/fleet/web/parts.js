// The pieces that views are made of.

import { h, valueOf } from "./dom.js";
import { date, labelPairs, number, relative } from "./format.js";
import { icon } from "./icons.js";

export const PAGE_SIZE = 50;

/** @param {Child} text @param {() => unknown} onclick @param {Attributes} more */
export const button = (text, onclick, more = {}) => h("button", { type: "button", onclick, ...more }, text);

/** @param {import("./icons.js").IconName} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) =>
  button(icon(name), onclick, { class: "quiet", title: label, "aria-label": label });

/** @param {string} href @param {Child[]} text */
export const link = (href, ...text) => h("a", { href }, text);

/** @param {Child[]} text */
export const muted = (...text) => h("span", { class: "muted" }, text);

/** @param {Tone} tone @param {Child} text */
export const badge = (tone, text) => h("span", { class: `badge ${tone}` }, text);

/** @param {number} at */
export const time = (at) => h("time", { title: date(at) }, relative(at));

/** @param {Api.Labels} labels @param {(pair: string) => string} [addressOf] Makes them links. */
export function chips(labels, addressOf) {
  const chip = (/** @type {string} */ pair) =>
    h(addressOf ? "a" : "span", { class: "chip", title: pair, href: addressOf?.(pair) }, pair);
  return h("span", { class: "chips" }, labelPairs(labels).map(chip));
}

/** @param {Child} title @param {Child} subtitle @param {Child[]} actions */
export const heading = (title, subtitle, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, subtitle)),
    h("div", { class: "row" }, actions),
  );

/** @param {string} title @param {Child} aside @param {Child[]} content */
export const card = (title, aside, ...content) =>
  h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title), aside), content);

/** @param {Tone} tone @param {Child[]} content */
export const notice = (tone, ...content) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    icon(tone === "good" ? "check" : tone === "busy" ? "rollouts" : "alert"),
    h("div", {}, content),
  );

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {Child} advice
 * @param {Child} [action]
 */
export const empty = (picture, title, advice, action) =>
  h("div", { class: "empty" }, icon(picture), h("h2", {}, title), h("p", { class: "muted" }, advice), action);

/** @param {[string, Child][]} pairs */
export const facts = (pairs) =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

/**
 * @template T
 * @param {T[]} items
 * @param {[title: string, cell: (item: T) => Child, classes?: string][]} columns A phone omits the class `extra`.
 */
export function table(items, columns) {
  const row = (/** @type {T} */ item) =>
    h(
      "tr",
      {},
      columns.map(([, cell, classes]) => h("td", { class: classes }, cell(item))),
    );
  const titles = columns.map(([title, , classes]) => h("th", { scope: "col", class: classes }, title));
  return h(
    "div",
    { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, items.map(row))),
  );
}

/** @param {URLSearchParams} query @param {number} total @param {(changes: {offset: number}) => void} change */
export function pager(query, total, change) {
  const offset = Number(query.get("offset"));
  const end = Math.min(offset + PAGE_SIZE, total);
  return (
    (total > PAGE_SIZE || offset > 0) &&
    h(
      "footer",
      {},
      muted(`${number(Math.min(offset + 1, total))}–${number(end)} of ${number(total)}`),
      h(
        "div",
        { class: "row" },
        button("Previous", () => change({ offset: Math.max(offset - PAGE_SIZE, 0) }), { disabled: offset === 0 }),
        button("Next", () => change({ offset: end }), { disabled: end >= total }),
      ),
    )
  );
}

/** The query for the page of a list that `query` names. @param {URLSearchParams} query */
export const paged = (query) => new URLSearchParams([...query, ["limit", String(PAGE_SIZE)]]);

/** @param {[value: string, text: string][]} choices @param {string | null} chosen @param {Attributes} attributes */
export const select = (choices, chosen, attributes) =>
  h(
    "select",
    attributes,
    choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );

/**
 * @param {string} label
 * @param {[string, string][]} choices
 * @param {string | null} chosen
 * @param {(value: string) => void} choose
 */
export const filter = (label, choices, chosen, choose) =>
  select(choices, chosen, { "aria-label": label, onchange: (event) => choose(valueOf(event)) });
