// How a roll-out is doing, in the words and colours that all views share.

import { h } from "./dom.js";
import { number } from "./format.js";
import { badge } from "./parts.js";

/** @type {Record<Api.Rollout["state"], [Tone, string]>} */
export const STATES = {
  running: ["busy", "Running"],
  paused: ["warn", "Paused"],
  halted: ["bad", "Halted"],
  done: ["good", "Done"],
  "rolled-back": ["plain", "Rolled back"],
  superseded: ["plain", "Superseded"],
};

/** In the order of a progress bar. @type {Record<Api.Stage, {title: string, tone: Tone, meaning: string}>} */
export const STAGES = {
  healthy: { title: "Healthy", tone: "good", meaning: "Passed its probation" },
  probation: { title: "On probation", tone: "busy", meaning: "Runs the flow, and has yet to prove it" },
  applying: { title: "Applying", tone: "busy", meaning: "Is being sent the flow" },
  failed: { title: "Failed", tone: "bad", meaning: "Refused the flow, or went back" },
  silent: { title: "Silent", tone: "warn", meaning: "Went offline after it was sent the flow" },
  unfit: { title: "Unfit", tone: "warn", meaning: "The flow does not validate for it" },
  replaced: { title: "Replaced", tone: "plain", meaning: "Has gone on to a later roll-out" },
  offline: { title: "Offline", tone: "plain", meaning: "Gets the flow when it returns" },
  waiting: { title: "Waiting", tone: "plain", meaning: "Has not been sent the flow" },
};

/** @param {Api.Counts} counts */
export const stagesIn = (counts) =>
  /** @type {Api.Stage[]} */ (Object.keys(STAGES)).filter((stage) => counts[stage] > 0);

/** @param {Api.Rollout} rollout */
export const stateBadge = ({ state }) => badge(...STATES[state]);

/** @param {Api.Counts} counts */
export function progressBar(counts) {
  const stages = stagesIn(counts);
  const label = stages.map((stage) => `${STAGES[stage].title}: ${number(counts[stage])}`).join(", ") || "No devices";
  const part = (/** @type {Api.Stage} */ stage) =>
    h("i", { class: `${STAGES[stage].tone} ${stage}`, style: { flexGrow: String(counts[stage]) } });
  return h("span", { class: "bar progress", role: "img", "aria-label": label, title: label }, stages.map(part));
}
