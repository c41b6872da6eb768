// Takes pictures of every view: node tests/page/screenshots.js DIRECTORY DEVICES

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openBrowser } from "./browser.js";
import { Device } from "./device.js";
import { FLOW } from "./plant.js";
import { startServer } from "./server.js";

const [directory, size] = [process.argv[2], Number(process.argv[3])];
if (!(size >= 3)) throw new Error("name a directory, and a number of devices from 3 up");
const SITES = ["harbour", "north", "quarry", "riverside"];
const FAULT = "cannot connect to example.com:443: connection timed out";

const server = await startServer();
const { page, press, see, logIn, complaints, close } = await openBrowser(server);
/** @type {Device[]} */
const devices = [];

/** @param {string} name @param {string} [view] */
async function shoot(name, view) {
  if (view) {
    devices[1].report({});
    await page.goto("about:blank");
    await page.goto(`/#/${view}`);
    await page.locator(".heading").waitFor();
  }
  if (name.includes("device-")) await see(/^Live$/);
  await page.screenshot({ path: join(directory, `${size}-${name}.png`), fullPage: name.includes("device-") });
}

/** @param {string} path @param {(answer: any) => boolean} condition */
async function until(path, condition) {
  while (!condition(await server.api("GET", path))) await sleep(500);
}

/** @param {string} text @param {string} comment */
async function rollOut(text, comment) {
  const { version } = await server.api("POST", "/classes/pumps/flows", { text, comment });
  await server.api("POST", "/rollouts", { class: "pumps", version, maxFailures: Math.floor(size / 200) });
}

async function enrolFleet() {
  const tokens = await Promise.all(
    SITES.map((site) => server.api("POST", "/tokens", { class: "pumps", labels: { site }, uses: size })),
  );
  /** @param {number} index */
  async function enrol(index) {
    const device = await Device.enrol(
      server,
      tokens[index % SITES.length].token,
      `pump-${String(index + 1).padStart(4, "0")}`,
    );
    const isCutOff = index % 97 === 1;
    device.plight = {
      fill: isCutOff ? 0.87 : ((index * 7) % 13) / 100 + 0.01,
      fault: isCutOff || index % 131 === 6 ? FAULT : undefined,
    };
    devices[index] = device;
    device.run();
  }
  const indexes = Array(size).keys();
  await Promise.all(
    Array.from({ length: 16 }, async () => {
      for (const index of indexes) await enrol(index);
    }),
  );
}

/** Leaves the second roll-out in its last wave, with devices at every stage. */
async function makeHistory() {
  await rollOut(FLOW, "Forward readings in bundles");
  await until("/rollouts/1", ({ counts, state }) => state === "done" && counts.healthy === size);
  const away = devices.filter((_, index) => index % 41 === 2);
  for (const device of away) device.stop();
  await until("/summary", ({ counts }) => counts.offline === away.length);
  for (const device of devices) device.passesAtOnce = false;
  await rollOut(FLOW.replace("5 sec", "30 sec"), "Send larger bundles, to save data");
  await until("/rollouts/2", ({ wave }) => {
    if (wave < 2) for (const device of devices) if (device.release?.state === "probation") device.endProbation();
    return wave === 2;
  });
  await until("/rollouts/2", ({ counts }) => counts.applying === 0);
  const onProbation = devices.filter(({ release }) => release?.state === "probation");
  for (const [index, device] of onProbation.entries()) {
    if (index % 2 === 0) continue;
    await sleep(30);
    device.endProbation(index % 600 === 5 ? "it stopped delivering, where the last flow did not" : undefined);
  }
}

try {
  await page.goto("/");
  await see("New server?");
  await shoot("login");
  await logIn("admin", server.password);
  await see("No devices yet");
  await shoot("empty");
  await enrolFleet();
  await makeHistory();
  for (const view of ["flows", "rollouts", "audit", "enrolment"]) await shoot(view, view);
  await press("New token");
  await press("Make the token");
  await see("Run this on the device");
  await shoot("token");
  const views = { fleet: "devices", "device-flow": "devices/pump-0002", rollout: "rollouts/2", editor: "flows/pumps" };
  for (const [name, view] of Object.entries(views)) await shoot(name, view);
  await press("Roll out version 2");
  await shoot("start");
  await press("Cancel");
  await page.getByLabel("Flow text").fill(FLOW.replace("topic_filter", "topic_fitler"));
  await see("1 error");
  await shoot("error");
  await press("Changes from v1");
  await shoot("diff");
  await press("Discard");
  await press("Discard");
  await page.emulateMedia({ colorScheme: "dark" });
  for (const [name, view] of Object.entries(views)) await shoot(`dark-${name}`, view);
  await page.emulateMedia({ colorScheme: "light" });
  await page.setViewportSize({ width: 390, height: 844 });
  for (const [name, view] of Object.entries(views)) await shoot(`phone-${name}`, view);
} finally {
  console.log(complaints.join("\n"));
  for (const device of devices) device.stop();
  await Promise.all([close(), server.stop()]);
}
