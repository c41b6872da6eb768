// What an operator does to one device.

import { address } from "./address.js";
import { get, isOperator, path, send } from "./api.js";
import { ask, attempt, classField, labelsField, openDialog } from "./dialog.js";
import { h, patch } from "./dom.js";
import { bytes, labelPairs, parseLabels, sentence } from "./format.js";
import { badge, button, card, empty, facts, muted, notice, time } from "./parts.js";
import { loading } from "./watch.js";

const TAP = { count: 10, seconds: 5 };
const POLL_MS = 500;
/** @type {Record<string, string>} */
const COMMAND_NAMES = {
  tap: "Tap",
  debug: "Debug bundle",
  status: "Status",
  start: "Start",
  stop: "Stop",
  restart: "Restart",
};
/** @type {Record<Api.Command["state"], Tone>} */
const COMMAND_TONES = { pending: "busy", done: "good", failed: "bad", expired: "plain" };

/** @param {Api.Device} device @param {Api.Command} command */
const commandPath = (device, command) => path`/devices/${device.id}/commands/${command.id}`;

/** @param {Api.Device} device @param {Api.Command} command @param {string} [classes] */
const download = (device, command, classes) =>
  h(
    "a",
    { class: classes, href: `${commandPath(device, command)}/result`, download: `${device.id}-debug.tar.gz` },
    "Download",
  );

/** @param {Api.Device} device @param {Api.Command} command */
async function samplesOf(device, command) {
  /** @type {Api.Sample[]} */
  const samples = command.hasResult ? await get(`${commandPath(device, command)}/result`) : [];
  if (!samples.length) return empty("search", "Nothing passed", "No item came by while the tap was open.");
  return samples.map(({ processor, relationship, attributes, size, content }) =>
    h(
      "article",
      { class: "sample" },
      h("div", { class: "spread" }, h("strong", {}, `${processor} → ${relationship}`), muted(bytes(size))),
      h("pre", {}, content),
      h("details", {}, h("summary", {}, "Attributes"), facts(Object.entries(attributes))),
    ),
  );
}

/**
 * Sends a command, and shows its outcome in a dialog.
 * @param {Api.Device} device
 * @param {string} title
 * @param {object} request
 * @param {(done: Api.Command) => Promise<Child> | Child} show
 */
async function command(device, title, request, show) {
  const waiting = device.online
    ? "Waiting for the device."
    : "The device is offline. It is asked if it returns within an hour.";
  const body = h(
    "div",
    { class: "stack" },
    muted(`${waiting} If you close this, the answer appears under Commands.`),
    loading(),
  );
  const dialog = openDialog(title, body);
  try {
    /** @type {Api.Command} */
    let sent = await send("POST", path`/devices/${device.id}/commands`, request);
    while (sent.state === "pending") {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!dialog.open) return;
      sent = await get(commandPath(device, sent));
    }
    patch(
      body,
      sent.state === "done" ? await show(sent) : notice("bad", sent.detail ?? "The device did not carry it out."),
    );
  } catch (error) {
    patch(body, notice("bad", sentence(error)));
  }
}

/** @param {Api.Device} device @param {Api.Processor} [processor] */
export const tap = (device, processor) =>
  command(
    device,
    `Tap of ${processor?.name ?? device.id}`,
    { kind: "tap", processor: processor?.name, ...TAP },
    (done) => samplesOf(device, done),
  );

/** @param {Api.Device} device */
export const requestBundle = (device) =>
  command(device, "Debug bundle", { kind: "debug" }, (done) =>
    done.hasResult
      ? [
          notice("good", `The bundle of ${device.id} has arrived.`),
          h("div", { class: "row end" }, download(device, done, "button primary")),
        ]
      : notice("bad", "The device sent no bundle."),
  );

/** @param {Api.Device} device @param {Api.Command[]} commands */
export function commandList(device, commands) {
  /** @param {Api.Command} command */
  function outcome(command) {
    const isReadable = command.hasResult && isOperator();
    if (isReadable && command.kind === "debug") return download(device, command);
    const show = async () => openDialog(`Tap of ${device.id}`, await samplesOf(device, command));
    if (isReadable && command.kind === "tap") return button("Show", () => attempt(show), { class: "link" });
    return badge(COMMAND_TONES[command.state], command.state);
  }
  const item = (/** @type {Api.Command} */ it) =>
    h(
      "li",
      {},
      h("div", { class: "spread" }, h("strong", {}, COMMAND_NAMES[it.kind] ?? it.kind), outcome(it)),
      h("small", {}, `${it.author}, `, time(it.created)),
      it.detail && h("code", {}, it.detail),
    );
  return card("Commands", false, h("ul", { class: "list" }, commands.map(item)));
}

/** @param {Api.Device} device @param {() => void} done */
export function editDevice(device, done) {
  const fields = [
    classField(device.class),
    labelsField("Labels", "One name=value on each line.", labelPairs(device.labels)),
  ];
  ask({ title: `Edit ${device.id}`, action: "Save" }, fields, async (values) => {
    const removed = Object.fromEntries(Object.keys(device.labels).map((name) => [name, null]));
    await send("PATCH", path`/devices/${device.id}`, {
      class: values("class"),
      labels: { ...removed, ...parseLabels(values("labels")) },
    });
    done();
  });
}

/** @param {Api.Device} device @param {() => void} done */
export function revoke(device, done) {
  const warning = h(
    "p",
    {},
    "The server will refuse this device for good. To manage it again, someone must enrol it anew on the device itself.",
  );
  ask({ title: `Revoke ${device.id}?`, action: "Revoke", isDangerous: true }, warning, () =>
    send("POST", path`/devices/${device.id}/revoke`).then(done),
  );
}

/** @param {Api.Device} device */
export function forget(device) {
  const effect = h("p", {}, "Its reports, parameters and commands are deleted, and its name becomes free.");
  ask({ title: `Forget ${device.id}?`, action: "Forget", isDangerous: true }, effect, async () => {
    await send("DELETE", path`/devices/${device.id}`);
    location.assign(address("devices"));
  });
}
