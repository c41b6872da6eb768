// One device: its flow as it runs, its faults and its release.

import { address } from "./address.js";
import { get, isOperator, path } from "./api.js";
import { commandList, editDevice, forget, requestBundle, revoke, tap } from "./device-actions.js";
import { labelLinks, lastSeen, stateBadges, storeMeter, versionOf } from "./device-state.js";
import { h } from "./dom.js";
import { bytes, count, now, number, relative, span } from "./format.js";
import { graph, isConnection, processorState, queueTable } from "./graph.js";
import { badge, button, card, empty, facts, heading, link, muted, notice, time } from "./parts.js";
import { watch } from "./watch.js";

/** A watched device reports every two seconds. Figures older than this are not called live. */
const FRESH_SECONDS = 15;
const AGENTS = { weir: "weir", "minifi-java": "MiNiFi Java", "minifi-cpp": "MiNiFi C++" };
/** @type {Record<NonNullable<Api.Device["release"]>, [Tone, string]>} */
const RELEASES = {
  fetching: ["busy", "Fetching assets"],
  probation: ["busy", "On probation"],
  good: ["good", "Passed probation"],
  reverted: ["bad", "Reverted"],
  refused: ["bad", "Refused"],
};

/** @param {Api.Device} device @param {Api.Health | null} health */
function figures(device, health) {
  /** @param {string} title @param {Child} value @param {Child} detail */
  const figure = (title, value, detail) =>
    h("div", { class: "tile" }, h("span", {}, title), h("strong", {}, value), h("small", {}, detail));
  return h(
    "div",
    { class: "tiles" },
    figure("Delivered", health ? number(health.delivered) : "–", health && `of ${number(health.accepted)} accepted`),
    figure("Queued", number(device.queued), "items waiting"),
    figure("Dead letters", number(device.deadLetters), health && `${number(health.dropped)} dropped`),
    figure(
      "Store",
      storeMeter(device),
      device.quotaBytes > 0 && `${bytes(device.storeBytes)} of ${bytes(device.quotaBytes)}`,
    ),
  );
}

/** @param {Api.Device} device @param {Api.Health | null} health */
const details = (device, health) =>
  card(
    "Details",
    false,
    facts([
      [
        "Flow",
        link(
          address("flows", device.class, device.version ? { version: String(device.version) } : undefined),
          versionOf(device),
        ),
      ],
      ["Last release", device.release ? badge(...RELEASES[device.release]) : muted("none yet")],
      ["Agent", device.agent ? `${AGENTS[device.agent]} ${device.agentVersion}` : muted("unknown")],
      ["Address", device.address ?? muted("unknown")],
      ["Seen", lastSeen(device)],
      ["Uptime", health && device.online ? span(health.uptime) : muted("unknown")],
      ["Enrolled", time(device.enrolled)],
      ["Certificate", device.certificateExpires ? ["ends ", time(device.certificateExpires)] : muted("unknown")],
    ]),
  );

/** @param {Api.Fault[]} faults @param {number} reported */
function faultList(faults, reported) {
  const item = (/** @type {Api.Fault} */ fault) =>
    h(
      "li",
      {},
      h(
        "div",
        { class: "spread" },
        h("strong", { class: "clipped" }, fault.component),
        h("small", {}, `${count(fault.count, "time")}, last `, time(reported - fault.age)),
      ),
      h("code", {}, fault.message),
    );
  return card(
    "Recent faults",
    false,
    h("ul", { class: "list" }, faults.length ? faults.toReversed().map(item) : h("li", {}, muted("None reported."))),
  );
}

/** @param {Api.Processor} processor @param {Child} action */
function processorCard(processor, action) {
  const trouble = processor.fault ?? processor.held;
  return card(
    "Processor",
    action,
    facts([
      ["Name", processor.name],
      ["Type", processor.type],
      ["State", [badge(...processorState(processor)), trouble && h("div", {}, h("code", {}, trouble))]],
      ["Taken", count(processor.taken, "item")],
      ["Sent", count(processor.sent, "item")],
      ["Restarts", number(processor.restarts ?? 0)],
    ]),
  );
}

/** @param {Visit} visit */
export function showDevice(visit) {
  const url = path`/devices/${visit.name}`;
  /** @type {string | undefined} */
  let chosen;
  /** @returns {Promise<[Api.Device, Api.Live, Api.Page<Api.Command>]>} */
  const load = () => Promise.all([get(url), get(`${url}/live`), get(`${url}/commands`, { limit: 5 })]);

  /** @param {string} id */
  function choose(id) {
    chosen = id === chosen ? undefined : id;
    redraw();
    visit.root.querySelector('[aria-label="Processor"]')?.scrollIntoView({ block: "nearest" });
  }

  const { redraw } = watch(visit, 2, load, ([device, { at, health }, commands], { refresh }) => {
    const mayChange = isOperator() && !device.revoked;
    const mayTap = mayChange && device.online && device.agent === "weir";
    const isLive = device.online && at !== null && now() - at < FRESH_SECONDS;
    const processor = health?.processors.find(({ id }) => id === chosen);
    const otherQueues = health?.queues.filter((queue) => !isConnection(queue) && queue.items > 0) ?? [];
    return [
      heading(
        [device.id, stateBadges(device)],
        [link(address("devices", undefined, { class: device.class }), device.class), labelLinks(device)],
        mayTap && button("Tap", () => tap(device)),
        mayChange && device.agent !== null && button("Debug bundle", () => requestBundle(device).then(refresh)),
        mayChange && button("Edit", () => editDevice(device, refresh)),
        mayChange && button("Revoke", () => revoke(device, refresh), { class: "caution" }),
        isOperator() && device.revoked && button("Forget", () => forget(device), { class: "caution" }),
      ),
      device.problem !== null && notice("bad", h("strong", {}, "It does not run its new flow: "), device.problem),
      figures(device, health),
      h(
        "div",
        { class: "columns" },
        h(
          "div",
          { class: "stack" },
          card(
            "Flow",
            isLive ? badge("good", "Live") : at !== null && muted(`As reported ${relative(at)}`),
            health?.processors.length
              ? graph(health, { isLive, hasRates: device.agent === "weir" }, chosen, choose)
              : empty(
                  "flows",
                  health ? "It runs no flow" : "No report yet",
                  health
                    ? "It gets one with the first roll-out to its class."
                    : "The flow appears once the device has called.",
                ),
          ),
          otherQueues.length > 0 && card("Other queues", false, queueTable(otherQueues)),
        ),
        h(
          "div",
          { class: "stack" },
          processor && processorCard(processor, mayTap && button("Tap its output", () => tap(device, processor))),
          details(device, health),
          faultList(health?.faults ?? [], at ?? 0),
          commands.total > 0 && commandList(device, commands.items),
        ),
      ),
    ];
  });
}
