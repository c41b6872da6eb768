// Line icons on a grid of 20 by 20.

import { svg } from "./dom.js";

const PATHS = {
  devices: "M3 4h14v5H3zM3 11h14v5H3zM6 6.5h.01M6 13.5h.01",
  flows: "M7 2.5h6v4H7zM2.5 13.5h6v4h-6zM11.5 13.5h6v4h-6zM10 6.5V10M5.5 13.5V10h9v3.5",
  rollouts: "M4 16v-3M10 16V9M16 16V4",
  enrolment: "M9.5 10.5 17 3M14 6l2.5 2.5M10.5 13a3.75 3.75 0 1 1-7.5 0 3.75 3.75 0 0 1 7.5 0",
  audit: "M5 2.5h10v15H5zM8 7h4M8 10h4M8 13h2",
  search: "M14 9A5 5 0 1 1 4 9a5 5 0 0 1 10 0M13 13l4 4",
  alert: "M10 3 2.5 16.5h15zM10 8.5v3M10 14h.01",
  check: "M4.5 10.5 8.5 14.5 15.5 6",
  close: "M5 5l10 10M15 5 5 15",
  theme: "M16.5 11.5A7 7 0 1 1 8.5 3.5a5.7 5.7 0 0 0 8 8",
  leave: "M8 3.5H4v13h4M8.5 10H17M14 7l3 3-3 3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
