// Keeping a part of the page up to date, with its loading and error states.

import { amend } from "./address.js";
import { Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { sentence } from "./format.js";
import { button, empty, link, notice } from "./parts.js";

export const loading = () =>
  h("div", { class: "loading", role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/** @param {string} message */
export const notFound = (message) => empty("search", "Not found", message, link("#/", "Go to the devices"));

/** @param {unknown} error @param {() => unknown} retry */
export const failure = (error, retry) =>
  error instanceof Refusal && error.status === 404
    ? notFound(sentence(error))
    : empty("alert", "This could not be loaded", sentence(error), button("Try again", retry));

/**
 * Shows what `load` brings, anew every few `seconds` while the tab is visible. After a failure the last answer stays,
 * under a warning.
 * @template T
 * @param {Visit} visit @param {number} seconds @param {() => Promise<T>} load
 * @param {(data: T, handle: Watch) => Child} render
 * @returns {Watch}
 */
export function watch({ root, query, signal }, seconds, load, render) {
  /** @type {T | undefined} */
  let data;
  /** @type {unknown} */
  let error;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let latest = 0;
  const handle = { refresh, redraw, change };

  function redraw() {
    if (data === undefined) return patch(root, error ? failure(error, refresh) : loading());
    patch(
      root,
      Boolean(error) && notice("warn", `${sentence(error)} What you see may be out of date.`),
      render(data, handle),
    );
  }

  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const [outcome] = await Promise.allSettled([load()]);
    if (turn !== latest || signal.aborted) return;
    [data, error] = outcome.status === "fulfilled" ? [outcome.value, undefined] : [data, outcome.reason];
    timer = setTimeout(() => document.hidden || refresh(), seconds * 1000);
    redraw();
  }

  /**
   * Changes the filters in the address, and goes to the first page unless told otherwise.
   * @param {Record<string, string | number>} changes
   */
  function change(changes) {
    amend(query, { offset: 0, ...changes });
    refresh();
  }

  signal.addEventListener("abort", () => clearTimeout(timer));
  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  redraw();
  refresh();
  return handle;
}
