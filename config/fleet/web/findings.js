// What validation says about a flow.

import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, button, muted } from "./parts.js";

/** @type {Record<Api.Finding["severity"], Tone>} */
export const SEVERITY_TONES = { error: "bad", warning: "warn", note: "plain" };

/** Messages put names between backticks. @param {string} message */
const withCode = (message) => message.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {Api.Finding[]} findings @param {(line: number) => void} [goTo] */
export function findingList(findings, goTo) {
  const item = (/** @type {Api.Finding} */ { severity, line, component, message, devices, device }) =>
    h(
      "li",
      {},
      badge(SEVERITY_TONES[severity], severity),
      line !== null && (goTo ? button(`Line ${line}`, () => goTo(line), { class: "link" }) : muted(`Line ${line}`)),
      h(
        "span",
        {},
        component && h("strong", {}, `${component}: `),
        withCode(message),
        devices > 0 &&
          muted(devices === 1 ? ` (on ${device})` : ` (on ${count(devices, "device")}, such as ${device})`),
      ),
    );
  return findings.length > 0 && h("ul", { class: "findings" }, findings.map(item));
}
