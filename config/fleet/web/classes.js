// The classes, each of which has one flow.

import { address } from "./address.js";
import { getSummary, isOperator } from "./api.js";
import { ask, classField } from "./dialog.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { badge, button, empty, heading, link, muted, table } from "./parts.js";
import { watch } from "./watch.js";

function newFlow() {
  ask({ title: "New flow", action: "Open the editor" }, classField(""), (values) =>
    location.assign(address("flows", values("class"))),
  );
}

/** @param {number | null} version */
const versionName = (version) => (version === null ? muted("none") : `v${version}`);

/** @param {Visit} visit */
export function showClasses(visit) {
  watch(visit, 5, getSummary, ({ classes }) => [
    heading(
      "Flows",
      "Each class of devices runs one flow.",
      isOperator() && button("New flow", newFlow, { class: "primary" }),
    ),
    h(
      "section",
      { class: "card" },
      classes.length === 0
        ? empty("flows", "No flows yet", "A flow says what devices collect, and where they send it.")
        : table(classes, [
            ["Class", (it) => h("div", { class: "identity" }, link(address("flows", it.name), it.name))],
            ["Current", (it) => versionName(it.version)],
            ["Newest", (it) => versionName(it.latestVersion), "extra"],
            [
              "Roll-out",
              (it) =>
                it.rollout === null ? muted("–") : link(address("rollouts", it.rollout), badge("busy", "Unfinished")),
            ],
            ["Behind", (it) => number(it.counts.behind), "extra number"],
            [
              "Devices",
              (it) => link(address("devices", undefined, { class: it.name }), number(it.counts.devices)),
              "number",
            ],
          ]),
    ),
  ]);
}
