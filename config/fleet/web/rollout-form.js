// Starting a roll-out.

import { address } from "./address.js";
import { path, send } from "./api.js";
import { ask, field, labelsField } from "./dialog.js";
import { h } from "./dom.js";
import { count, parseLabels } from "./format.js";

/** @param {string} name @param {number} value */
const wholeNumber = (name, value) => h("input", { name, value, type: "number", min: 0, required: true });

/** @param {string} deviceClass @param {number} version @param {number} devices */
export function askForRollout(deviceClass, version, devices) {
  const fields = [
    h(
      "p",
      { class: "muted" },
      `${deviceClass} has ${count(devices, "device")}. Each wave must prove the flow before the next begins, and a device on which it fails goes back by itself.`,
    ),
    field(
      "Waves",
      h("input", { name: "waves", value: "1, 10, 100", required: true, pattern: "[0-9,% ]+" }),
      "Rising percentages of the devices, up to 100.",
    ),
    h(
      "div",
      { class: "pair" },
      field("Probation", wholeNumber("probation", 180), "Seconds that a device must run it well."),
      field("Failures to allow", wholeNumber("maxFailures", 0), "One more halts the roll-out."),
    ),
    labelsField("Only devices with these labels", "One name=value on each line, or nothing for all devices."),
    h(
      "label",
      { class: "row" },
      h("input", { type: "checkbox", name: "skipUnfit" }),
      "Leave out devices that cannot run it",
    ),
  ];
  ask({ title: `Roll out version ${version}`, action: "Start the roll-out" }, fields, async (values) => {
    /** @type {Api.Rollout} */
    const { id } = await send("POST", path`/rollouts`, {
      class: deviceClass,
      version,
      waves: values("waves").match(/\d+/g)?.map(Number) ?? [],
      probation: Number(values("probation")),
      maxFailures: Number(values("maxFailures")),
      labels: parseLabels(values("labels")),
      skipUnfit: values("skipUnfit") !== "",
      // Without it, a version that was rolled back could not be tried again.
      again: true,
    });
    location.assign(address("rollouts", id));
  });
}
