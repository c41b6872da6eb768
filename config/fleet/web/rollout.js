// One roll-out: its waves, its devices, and the means to steer it.

import { address } from "./address.js";
import { get, isOperator, path, send } from "./api.js";
import { ask, attempt } from "./dialog.js";
import { h } from "./dom.js";
import { count, number, sentence, span } from "./format.js";
import { icon } from "./icons.js";
import {
  badge,
  button,
  card,
  chips,
  empty,
  filter,
  heading,
  link,
  muted,
  notice,
  paged,
  pager,
  table,
  time,
} from "./parts.js";
import { STAGES, progressBar, stagesIn, stateBadge } from "./rollout-state.js";
import { watch } from "./watch.js";

/** @param {Api.Rollout} rollout */
function situation({ state, reason, wave, counts }) {
  switch (state) {
    case "running":
      return notice("busy", h("strong", {}, `Wave ${wave + 1} is under way. `), reason && sentence(reason));
    case "paused":
      return notice("warn", h("strong", {}, "Paused. "), "No more devices get this version until it is resumed.");
    case "halted":
      return notice("bad", h("strong", {}, `Halted in wave ${wave + 1}. `), reason && sentence(reason));
    case "done":
      return notice(
        "good",
        h("strong", {}, "Finished. "),
        counts.offline > 0 && `${count(counts.offline, "offline device")} will get this version on return.`,
      );
    case "rolled-back":
      return notice("plain", h("strong", {}, "Rolled back. "), "Devices are sent the version that they had before.");
    case "superseded":
      return notice("plain", h("strong", {}, "Superseded. "), "A later roll-out has taken its place.");
  }
}

/** @param {Api.Rollout} rollout */
function waveList({ waves, wave: current, state }) {
  const items = waves.map(({ percent, counts }, index) => {
    const isPassed = index < current || state === "done";
    const tone = isPassed
      ? "good"
      : index > current
        ? "plain"
        : state === "halted"
          ? "bad"
          : state === "running"
            ? "busy"
            : "warn";
    // Devices count in the last wave until an earlier one picks them, so the size of a later wave is not known.
    const outcome =
      index > current
        ? "Not begun"
        : counts.total
          ? `${number(counts.healthy)} of ${number(counts.total)} healthy`
          : "No devices";
    return h(
      "li",
      { "aria-current": index === current && !isPassed && "step" },
      h("span", { class: `step ${tone}` }, isPassed ? icon("check") : index + 1),
      h(
        "div",
        {},
        h("div", { class: "spread" }, h("strong", {}, `Wave ${index + 1}`), muted(`to ${percent}%`)),
        progressBar(counts),
        h("small", {}, outcome),
      ),
    );
  });
  return h("ol", { class: "waves" }, items);
}

/** @param {Api.Counts} counts */
const legend = (counts) =>
  h(
    "ul",
    { class: "legend" },
    stagesIn(counts).map((stage) =>
      h(
        "li",
        { title: STAGES[stage].meaning },
        h("i", { class: `${STAGES[stage].tone} ${stage}` }),
        h("strong", {}, number(counts[stage])),
        muted(STAGES[stage].title.toLowerCase()),
      ),
    ),
  );

/** @param {Api.RolloutDevice[]} devices */
const deviceTable = (devices) =>
  table(devices, [
    ["Device", (it) => link(address("devices", it.id), it.id), "tight"],
    ["Stage", (it) => badge(STAGES[it.stage].tone, STAGES[it.stage].title)],
    ["Wave", (it) => (it.stage === "waiting" ? muted("–") : it.wave + 1), "extra"],
    ["Detail", (it) => it.reason ?? muted(STAGES[it.stage].meaning), "wide"],
  ]);

/** @param {Api.Rollout} rollout @param {() => void} done */
function controls({ id, state, canRollBack }, done) {
  const steer = (/** @type {string} */ action) => send("POST", path`/rollouts/${id}/${action}`).then(done);
  const resumeAnyway = () =>
    ask(
      { title: "Resume despite the halt?", action: "Resume", isDangerous: true },
      h("p", {}, "The failures so far are accepted, and more devices get this version."),
      () => steer("resume"),
    );
  const rollBack = () =>
    ask(
      { title: "Roll back?", action: "Roll back", isDangerous: true },
      h("p", {}, "Every device returns to the version before, at once and without waves."),
      () => steer("rollback"),
    );
  // One place for all three, so that the focus stays on it.
  const toggle =
    state === "running"
      ? button("Pause", () => attempt(() => steer("pause")))
      : state === "paused"
        ? button("Resume", () => attempt(() => steer("resume")), { class: "primary" })
        : state === "halted" && button("Resume", resumeAnyway);
  return [toggle, canRollBack && button("Roll back", rollBack, { class: "caution" })];
}

/** @param {Visit} visit */
export function showRollout(visit) {
  const [{ query }, url] = [visit, path`/rollouts/${visit.name}`];
  /** @type {[string, string][]} */
  const stages = Object.entries(STAGES).map(([stage, { title }]) => [stage, title]);
  /** @returns {Promise<[Api.Rollout, Api.Page<Api.RolloutDevice>]>} */
  const load = () => Promise.all([get(url), get(`${url}/devices`, paged(query))]);
  watch(visit, 2, load, ([rollout, devices], { refresh, change }) => {
    const { counts, version } = rollout;
    return [
      heading(
        [`${rollout.class} v${version}`, stateBadge(rollout)],
        [
          h("span", {}, `Roll-out ${rollout.id}, started by ${rollout.author} `, time(rollout.created)),
          link(address("flows", rollout.class, { version: String(version) }), "See the flow"),
          chips(rollout.labels),
        ],
        isOperator() && controls(rollout, refresh),
      ),
      situation(rollout),
      card(
        "Progress",
        muted(`Probation of ${span(rollout.probation)}, ${count(rollout.maxFailures, "failure")} allowed`),
        h("div", { class: "overall" }, progressBar(counts), legend(counts)),
        waveList(rollout),
      ),
      card(
        "Devices",
        filter("Stage", [["", "Any stage, worst first"], ...stages], query.get("stage"), (stage) => change({ stage })),
        devices.total
          ? deviceTable(devices.items)
          : empty(
              "devices",
              "No devices",
              counts.total ? "None is at this stage." : "Those that join later get this version.",
            ),
        pager(query, devices.total, change),
      ),
    ];
  });
}
