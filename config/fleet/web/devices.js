// The fleet at a glance. The server filters and pages, so the work here does not grow with the fleet.

import { address } from "./address.js";
import { get, getSummary, isOperator, path } from "./api.js";
import { TROUBLES, labelLinks, lastSeen, stateBadges, storeMeter, versionOf } from "./device-state.js";
import { h, valueOf } from "./dom.js";
import { count, number } from "./format.js";
import { icon } from "./icons.js";
import { button, empty, filter, heading, link, muted, notice, paged, pager, table } from "./parts.js";
import { STATES } from "./rollout-state.js";
import { watch } from "./watch.js";

const MOST_NOTICES = 3;
/** @type {[string, string][]} */
const STATE_CHOICES = [
  ["", "Any state"],
  ["online", "Online"],
];
for (const { state, title } of TROUBLES) STATE_CHOICES.push([state, title]);
STATE_CHOICES.push(["revoked", "Revoked"]);

const addDevices = () => isOperator() && h("a", { class: "button primary", href: address("enrolment") }, "Add devices");

/** @param {Api.Device[]} devices */
const deviceTable = (devices) =>
  table(devices, [
    ["Device", (it) => h("div", { class: "identity" }, link(address("devices", it.id), it.id), labelLinks(it))],
    [
      "State",
      (it) => [
        stateBadges(it),
        it.problem !== null && h("div", { class: "clipped muted", title: it.problem }, it.problem),
      ],
    ],
    ["Class", (it) => it.class, "extra tight"],
    ["Flow", versionOf, "tight"],
    ["Store", storeMeter, "extra"],
    ["Queued", (it) => number(it.queued), "extra number"],
    ["Seen", lastSeen, "extra number muted"],
  ]);

/** @param {Api.Rollout} rollout */
const rolloutNotice = (rollout) =>
  notice(
    STATES[rollout.state][0],
    "The roll-out of ",
    link(address("rollouts", rollout.id), `${rollout.class} v${rollout.version}`),
    ` is ${rollout.state}, in wave ${rollout.wave + 1} of ${rollout.waves.length}: `,
    `${number(rollout.counts.healthy)} of ${count(rollout.counts.total, "device")} healthy.`,
  );

/** @param {URLSearchParams} query */
async function load(query) {
  /** @type {[Api.Summary, Api.Page<Api.Device>]} */
  const [summary, devices] = await Promise.all([getSummary(), get(path`/devices`, paged(query))]);
  const open = summary.classes.flatMap(({ rollout }) => rollout ?? []).sort((a, b) => b - a);
  /** @type {Api.Rollout[]} */
  const rollouts = await Promise.all(open.slice(0, MOST_NOTICES).map((id) => get(path`/rollouts/${id}`)));
  return { ...summary, devices, rollouts };
}

/** @param {Visit} visit */
export function showDevices(visit) {
  const { root, query, signal } = visit;
  const searchBox = () => root.querySelector("input");
  const { change } = watch(visit, 3, () => load(query), render);

  /** @param {Awaited<ReturnType<typeof load>>} fleet @returns {Child} */
  function render({ counts, classes, devices, rollouts }) {
    const size = `${count(counts.devices, "device")} in ${count(classes.length, "class", "classes")}`;
    return [
      heading("Devices", counts.devices > 0 && size, counts.devices > 0 && addDevices()),
      counts.devices === 0
        ? h(
            "div",
            { class: "card" },
            empty(
              "devices",
              "No devices yet",
              "A device joins with one command, which an operator makes under Enrolment.",
              addDevices(),
            ),
          )
        : [
            tiles(classes.find((it) => it.name === query.get("class"))?.counts ?? counts),
            h("div", { class: "stack" }, rollouts.map(rolloutNotice)),
            h(
              "section",
              { class: "card" },
              toolbar(classes, devices.total),
              devices.total ? deviceTable(devices.items) : noMatch(),
              pager(query, devices.total, change),
            ),
          ],
    ];
  }

  /** @param {Api.Tally} counts */
  function tiles(counts) {
    /** @param {(typeof TROUBLES)[number]} kind */
    function tile({ state, title, tone, meaning }) {
      const isChosen = query.get("state") === state;
      return button(
        [h("span", {}, title), h("strong", {}, number(counts[state])), h("small", {}, meaning)],
        () => change({ state: isChosen ? "" : state }),
        { class: `tile ${counts[state] ? tone : "zero"}`, "aria-pressed": String(isChosen) },
      );
    }
    const online = tile({
      state: "online",
      title: "Online",
      tone: "good",
      meaning: `of ${count(counts.devices, "device")}`,
    });
    return h("div", { class: "tiles" }, online, TROUBLES.map(tile));
  }

  /** @param {Api.Class[]} classes @param {number} total */
  function toolbar(classes, total) {
    const label = query.get("label");
    return h(
      "header",
      { class: "toolbar" },
      h(
        "label",
        { class: "search" },
        icon("search"),
        h("input", {
          type: "search",
          placeholder: "Search names and labels",
          "aria-label": "Search",
          "aria-keyshortcuts": "/",
          value: query.get("search"),
          oninput: (event) => change({ search: valueOf(event).trim() }),
        }),
        h("kbd", { class: "extra" }, "/"),
      ),
      filter(
        "Class",
        [["", "All classes"], ...classes.map(({ name }) => /** @type {[string, string]} */ ([name, name]))],
        query.get("class"),
        (name) => change({ class: name }),
      ),
      filter("State", STATE_CHOICES, query.get("state"), (state) => change({ state })),
      label !== null &&
        button([h("span", { class: "clipped" }, label), icon("close")], () => change({ label: "" }), {
          title: "Remove this filter",
        }),
      h("span", { class: "push", role: "status" }, muted(count(total, "device"))),
    );
  }

  function noMatch() {
    function clear() {
      const box = searchBox();
      if (box) box.value = "";
      change({ search: "", class: "", state: "", label: "" });
    }
    return empty(
      "search",
      "No device matches",
      "Try another search, or fewer filters.",
      button("Clear the filters", clear),
    );
  }

  /** @param {KeyboardEvent} event */
  function focusSearch(event) {
    if (event.key !== "/" || event.target === searchBox()) return;
    event.preventDefault();
    searchBox()?.select();
  }
  addEventListener("keydown", focusSearch, { signal });
}
