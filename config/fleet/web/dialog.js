// Dialogs and forms.

import { Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { findingList } from "./findings.js";
import { sentence } from "./format.js";
import { button, iconButton, notice } from "./parts.js";

/** @typedef {(name: string) => string} Values What was entered in each field. */

/** @param {string} title @param {Child[]} content */
export function openDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title });
  dialog.onclose = () => dialog.remove();
  // The button comes last, so that the first field gets the focus.
  dialog.append(
    h("h2", {}, title),
    h("div", { class: "stack" }, content),
    iconButton("close", "Close", () => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export const field = (label, control, hint) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** @param {string} label @param {string} hint @param {string[]} pairs */
export const labelsField = (label, hint, pairs = []) =>
  field(
    label,
    h("textarea", { name: "labels", rows: 2, spellcheck: "false", placeholder: "site=north" }, pairs.join("\n")),
    hint,
  );

/** @param {string} value @param {string[]} known */
export const classField = (value, known = []) => [
  field(
    "Class",
    h("input", {
      name: "class",
      value,
      required: true,
      list: "classes",
      autocomplete: "off",
      maxlength: 64,
      pattern: "[A-Za-z0-9][\\w.\\-]*",
    }),
    "Devices of one class run the same flow. Use letters, digits, dots and dashes.",
  ),
  h(
    "datalist",
    { id: "classes" },
    known.map((value) => h("option", { value })),
  ),
];

/**
 * A form that runs `submit` once at a time, and shows why it failed.
 * @param {Child} fields @param {Child} buttons @param {(values: Values) => unknown} submit
 */
export function form(fields, buttons, submit) {
  const problem = h("div", { class: "stack" });
  const element = h("form", { class: "stack", onsubmit }, fields, problem, h("div", { class: "row end" }, buttons));
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    patch(problem);
    const entered = new FormData(element);
    try {
      await submit((name) => String(entered.get(name) ?? ""));
    } catch (error) {
      patch(problem, notice("bad", sentence(error)), error instanceof Refusal && findingList(error.findings));
    }
    element.ariaBusy = null;
  }
  return element;
}

/**
 * A form in a dialog, which closes once `submit` has succeeded.
 * @param {{title: string, action: string, isDangerous?: boolean}} words
 * @param {Child} fields
 * @param {(values: Values) => unknown} submit
 */
export function ask({ title, action, isDangerous }, fields, submit) {
  const buttons = [
    button("Cancel", () => dialog.close()),
    h("button", { class: isDangerous ? "danger" : "primary" }, action),
  ];
  const dialog = openDialog(
    title,
    form(fields, buttons, async (values) => {
      await submit(values);
      dialog.close();
    }),
  );
}

/** For an action that needs no question. @param {() => Promise<unknown>} action */
export const attempt = (action) =>
  action().catch((error) => openDialog("That did not work", notice("bad", sentence(error))));
