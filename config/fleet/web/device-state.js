// How a device is doing, in the words and colours that all views share.

import { address } from "./address.js";
import { h } from "./dom.js";
import { bytes } from "./format.js";
import { badge, chips, muted, time } from "./parts.js";

/** @type {{state: Api.State, title: string, tone: Tone, meaning: string}[]} */
export const TROUBLES = [
  { state: "offline", title: "Offline", tone: "plain", meaning: "Not connected now" },
  { state: "behind", title: "Behind", tone: "busy", meaning: "Awaits its new flow" },
  { state: "filling", title: "Filling up", tone: "warn", meaning: "Store past 80%" },
  { state: "faulty", title: "Faulty", tone: "warn", meaning: "Retrying after errors" },
  { state: "failed", title: "Failed", tone: "bad", meaning: "Rejected its new flow" },
];

/** @param {Api.Device} device */
export function stateBadges(device) {
  const holds = { ...device, offline: !device.online };
  const title = (/** @type {(typeof TROUBLES)[number]} */ it) =>
    it.state === "filling" && device.condition === "full" ? "Full" : it.title;
  const badges = TROUBLES.filter((it) => holds[it.state]).map((it) => badge(it.tone, title(it)));
  if (device.condition === "stopped") badges.push(badge("warn", "Stopped"));
  if (device.release === "probation" && !device.failed) badges.push(badge("busy", "On probation"));
  const shown = badges.length ? badges : badge("good", "Healthy");
  return h("span", { class: "chips" }, device.revoked ? badge("plain", "Revoked") : shown);
}

/** @param {Api.Device} device */
export const labelLinks = ({ labels }) => chips(labels, (label) => address("devices", undefined, { label }));

/** @param {Api.Device} device */
export const versionOf = ({ version, wantedVersion, behind }) => [
  version === null ? muted("none") : `v${version}`,
  behind && muted(` → v${wantedVersion}`),
];

/** @param {Api.Device} device */
export const lastSeen = ({ online, lastSeen }) => (online ? "now" : lastSeen === null ? "never" : time(lastSeen));

/** @param {Api.Device} device */
export function storeMeter({ storeBytes, quotaBytes, filling }) {
  if (!quotaBytes) return muted(storeBytes ? bytes(storeBytes) : "–");
  const percent = `${Math.min(Math.round((100 * storeBytes) / quotaBytes), 100)}%`;
  return h(
    "span",
    { class: "meter", title: `${bytes(storeBytes)} of ${bytes(quotaBytes)}` },
    h("span", { class: "bar" }, h("i", { class: filling ? "warn" : "accent", style: { width: percent } })),
    percent,
  );
}
