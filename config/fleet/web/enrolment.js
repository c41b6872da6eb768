// The tokens with which devices join.

import { get, getSummary, path, send } from "./api.js";
import { ask, classField, field, labelsField, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { count, now, number, parseLabels, relative } from "./format.js";
import { badge, button, chips, empty, heading, paged, pager, select, table, time } from "./parts.js";
import { watch } from "./watch.js";

/** @type {[string, string][]} */
const LIFETIMES = [
  ["3600", "An hour"],
  ["86400", "A day"],
  ["604800", "A week"],
  ["2592000", "30 days"],
  ["31536000", "A year"],
];

/** @param {Api.Token & {token: string}} made */
function showCommand({ token, uses, expires }) {
  const command = `weir enrol ${token} --data-dir /var/lib/weir/data`;
  const text = h("pre", { class: "command" }, command);
  const copy = button(
    "Copy",
    async () => {
      getSelection()?.selectAllChildren(text);
      copy.textContent = await navigator.clipboard.writeText(command).then(
        () => "Copied",
        () => "Press Ctrl+C",
      );
    },
    { class: "primary", "aria-live": "polite" },
  );
  openDialog(
    "Run this on the device",
    text,
    h(
      "p",
      { class: "muted" },
      `It enrols ${count(uses, "device")}, and ends ${relative(expires)}. It is shown only now. Run it as the user that runs the agent, then start the agent with the same data directory.`,
    ),
    h("div", { class: "row end" }, copy),
  );
}

/** @param {string[]} classes @param {() => void} done */
function newToken(classes, done) {
  const fields = [
    classField(classes.length === 1 ? classes[0] : "", classes),
    h(
      "div",
      { class: "pair" },
      field("Number of devices", h("input", { name: "uses", type: "number", min: 1, value: 1, required: true })),
      field("Valid for", select(LIFETIMES, "86400", { name: "lifetime" })),
    ),
    labelsField("Labels", "One name=value on each line. Every device that uses the token gets them."),
  ];
  ask({ title: "New enrolment token", action: "Make the token" }, fields, async (values) => {
    const [uses, lifetime, labels] = [
      Number(values("uses")),
      Number(values("lifetime")),
      parseLabels(values("labels")),
    ];
    showCommand(await send("POST", path`/tokens`, { class: values("class"), labels, uses, lifetime }));
    done();
  });
}

/** @param {Api.Token} token @param {() => void} done */
function withdraw(token, done) {
  const effect = h(
    "p",
    {},
    `No more devices can join ${token.class} with the token ${token.id}. Those that have joined stay.`,
  );
  ask({ title: "Withdraw this token?", action: "Withdraw", isDangerous: true }, effect, () =>
    send("DELETE", path`/tokens/${token.id}`).then(done),
  );
}

/** @param {Api.Token} token */
function tokenState({ used, uses, expires }) {
  if (used >= uses) return badge("plain", "Used up");
  return expires < now() ? badge("plain", "Expired") : badge("good", "Valid");
}

/** @param {Visit} visit */
export function showEnrolment(visit) {
  /** @returns {Promise<[Api.Summary, Api.Page<Api.Token>]>} */
  const load = () => Promise.all([getSummary(), get(path`/tokens`, paged(visit.query))]);
  watch(visit, 5, load, ([{ classes }, { total, items }], { refresh, change }) => [
    heading(
      "Enrolment",
      "A token lets devices join a class, with one command on each.",
      button(
        "New token",
        () =>
          newToken(
            classes.map(({ name }) => name),
            refresh,
          ),
        { class: "primary" },
      ),
    ),
    h(
      "section",
      { class: "card" },
      total === 0
        ? empty("enrolment", "No tokens", "Make one, and paste its command on the device.")
        : table(items, [
            ["Class", (it) => h("div", { class: "identity" }, h("strong", {}, it.class), chips(it.labels))],
            ["Token", (it) => h("code", {}, it.id), "extra"],
            ["State", tokenState],
            ["Used", (it) => `${number(it.used)} of ${number(it.uses)}`, "number"],
            ["Ends", (it) => time(it.expires), "extra number muted"],
            ["", (it) => button("Withdraw", () => withdraw(it, refresh), { class: "link" }), "number"],
          ]),
      pager(visit.query, total, change),
    ),
  ]);
}
