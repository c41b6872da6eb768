// Who did what, newest first.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { date } from "./format.js";
import { PAGE_SIZE, badge, button, empty, heading, table } from "./parts.js";
import { watch } from "./watch.js";

/** @type {Record<string, Tone>} */
const TONES = {
  "login.refused": "bad",
  "rollout.halt": "bad",
  "device.revoke": "warn",
  "rollout.rollback": "warn",
  "rollout.done": "good",
};

/** @param {Visit} visit */
export function showAudit(visit) {
  const { query } = visit;
  // One more than is shown tells whether there are older ones.
  /** @returns {Promise<{items: Api.AuditEntry[]}>} */
  const load = () => get(path`/audit`, { ...Object.fromEntries(query), limit: PAGE_SIZE + 1 });
  watch(visit, 5, load, ({ items }, { change }) => [
    heading("Audit log", "Every log-in and every change, newest first."),
    h(
      "section",
      { class: "card" },
      items.length === 0
        ? empty("audit", "No entries", "Nothing was recorded before this point.")
        : table(items.slice(0, PAGE_SIZE), [
            ["Time", (it) => date(it.at), "tight muted"],
            ["Who", (it) => it.actor, "tight"],
            ["Action", (it) => badge(TONES[it.action] ?? "plain", it.action)],
            ["Subject", (it) => it.subject, "tight"],
            ["Detail", (it) => it.detail, "wide muted"],
          ]),
      h(
        "footer",
        {},
        button("Newest", () => change({ before: "" }), { disabled: !query.has("before") }),
        button("Older", () => change({ before: items[PAGE_SIZE - 1].id }), { disabled: items.length <= PAGE_SIZE }),
      ),
    ),
  ]);
}
