// All roll-outs, newest first.

import { address } from "./address.js";
import { get, path } from "./api.js";
import { h } from "./dom.js";
import { chips, empty, heading, link, paged, pager, table, time } from "./parts.js";
import { progressBar, stateBadge } from "./rollout-state.js";
import { watch } from "./watch.js";

/** @param {Visit} visit */
export function showRollouts(visit) {
  /** @returns {Promise<Api.Page<Api.Rollout>>} */
  const load = () => get(path`/rollouts`, paged(visit.query));
  watch(visit, 5, load, ({ total, items }, { change }) => [
    heading("Roll-outs", "A new version reaches its devices in waves, and halts if it fails."),
    h(
      "section",
      { class: "card" },
      total === 0
        ? empty(
            "rollouts",
            "No roll-outs yet",
            "A roll-out starts from a saved version of a flow.",
            link(address("flows"), "Go to the flows"),
          )
        : table(items, [
            [
              "Roll-out",
              (it) =>
                h(
                  "div",
                  { class: "identity" },
                  link(address("rollouts", it.id), `${it.class} v${it.version}`),
                  chips(it.labels),
                ),
            ],
            ["State", stateBadge],
            ["Progress", (it) => progressBar(it.counts), "wide"],
            ["By", (it) => it.author, "extra"],
            ["Started", (it) => time(it.created), "extra number muted"],
          ]),
      pager(visit.query, total, change),
    ),
  ]);
}
