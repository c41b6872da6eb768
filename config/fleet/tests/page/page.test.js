// An operator's day, in one browser: from log-in to a finished roll-out. Each step builds on those before it.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openBrowser } from "./browser.js";
import { BUNDLE, Device } from "./device.js";
import { FLOW } from "./plant.js";
import { startServer } from "./server.js";

const MARKUP = `"><img class=planted src=/x onerror=alert(1)><b class=planted>`;
const VIEWER = { role: "viewer", password: "a viewer's password" };

test("the page", { timeout: 900_000 }, async (context) => {
  const server = await startServer();
  /** @type {Device[]} */
  const devices = [];
  async function stopFleet() {
    for (const device of devices) device.stop();
    await server.stop();
  }
  context.after(stopFleet);
  const { page, press, follow, see, logIn, complaints, close } = await openBrowser(server);
  context.after(close);
  const editor = page.getByLabel("Flow text");
  const rows = page.locator("tbody tr");

  let hasFailed = false;
  /**
   * @param {string} name
   * @param {() => Promise<unknown>} body
   * @param {RegExp} [provoked] The requests that are meant to fail.
   */
  async function step(name, body, provoked) {
    if (hasFailed) return;
    await context.test(name, async () => {
      hasFailed = true;
      await body().catch((error) => assert.fail(`${error.stack}\n${complaints.join("\n")}`));
      assert.deepEqual(
        complaints.splice(0).filter((it) => !(it.startsWith("Failed to load") && provoked?.test(it))),
        [],
      );
      assert.equal(await page.locator(".planted").count(), 0);
      hasFailed = false;
    });
  }

  /** @param {number} count */
  const rowsBecome = (count) => page.locator(`tbody > tr:nth-child(${count}):last-child`).waitFor();

  /** @param {(device: Device) => boolean} condition */
  async function deviceThat(condition) {
    for (;;) {
      const found = devices.find(condition);
      if (found) return found;
      await sleep(50, undefined, { signal: context.signal });
    }
  }
  const onProbation = () => deviceThat(({ release }) => release?.state === "probation");

  /** @param {number} version */
  async function saveAndRollOut(version) {
    await press("Save as a new version");
    await page.getByLabel("What changed?").fill(MARKUP);
    await press("Save");
    await press(`Roll out version ${version}`);
    await page.getByLabel("Waves").fill("30, 100");
    await press("Start the roll-out");
    await see("Wave 1 is under way");
  }

  await step(
    "lets in only the right password",
    async () => {
      await page.goto("/");
      await logIn("admin", "not the password");
      await page.getByRole("alert").waitFor();
      await logIn("admin", server.password);
      await see("No devices yet");
    },
    /401.*\/session$/,
  );

  await step("gives the command with which devices enrol", async () => {
    await follow("Add devices");
    await press("New token");
    await page.getByLabel("Class").fill("pumps");
    await page.getByLabel("Number of devices").fill("3");
    await page.getByLabel("Labels").fill("site");
    await press("Make the token");
    await see("as name=value");
    await page.getByLabel("Labels").fill(`site=${MARKUP}`);
    await press("Make the token");
    await press("Copy");
    await see("Copied");
    const [program, verb, token] = (await page.evaluate(() => navigator.clipboard.readText())).split(" ");
    assert.deepEqual([program, verb], ["weir", "enrol"]);
    await page.keyboard.press("Escape");
    for (const name of [MARKUP, "pump-2", "pump-3"]) devices.push(await Device.enrol(server, token, name));
    devices[0].plight = { name: MARKUP, fault: `refused: ${MARKUP}` };
    devices[1].plight = { fill: 0.9 };
    for (const device of devices) {
      device.passesAtOnce = false;
      device.run();
    }
    await see("Used up");
  });

  await step("filters and searches the fleet", async () => {
    await follow("Devices");
    await see(`site=${MARKUP}`);
    await press("Filling up 1 Store past 80%");
    await rowsBecome(1);
    assert.match(await rows.innerText(), /pump-2[^]*90%/);
    await page.reload();
    await rowsBecome(1);
    await page.keyboard.type("/pump-3");
    await press("Clear the filters");
    await rowsBecome(3);
    await press("Faulty 1 Retrying after errors");
    await rowsBecome(1);
  });

  await step("shows a device's flow live, with its words as text", async () => {
    await follow(devices[0].id);
    await see(`refused: ${MARKUP}`);
    const node = page.locator(".processor", { hasText: MARKUP });
    await node.click();
    devices[0].report({ rate: 777 });
    await node.getByText("out 777/s").waitFor();
    assert.ok(await node.evaluate((it) => it === document.activeElement), "an update keeps the focus");
    assert.equal(await page.locator(".queue").count(), 5);
  });

  await step("taps a processor, and fetches a debug bundle", async () => {
    await press("Tap its output");
    assert.equal(await page.locator(".sample pre").textContent(), MARKUP);
    await press("Close");
    await press("Debug bundle");
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("dialog").getByText("Download").click(),
    ]);
    assert.equal(await text(await download.createReadStream()), BUNDLE);
    await press("Close");
  });

  await step(
    "puts an error at its line, and does not save it",
    async () => {
      await follow("Flows");
      await follow("pumps");
      await editor.fill(FLOW.replace("topic_filter", "topic_fitler"));
      await press("Line 7");
      assert.match(
        await page.evaluate(() => {
          const { value, selectionStart, selectionEnd } = /** @type {HTMLTextAreaElement} */ (document.activeElement);
          return value.slice(selectionStart, selectionEnd);
        }),
        /^ *topic_fitler: plant\/#$/,
      );
      await editor.fill("processors: [");
      await press("Save as a new version");
      await press("Save");
      await see("The flow has errors");
      await press("Cancel");
      await editor.fill(FLOW);
      await see(/^Valid$/);
      await see("Checked for 3 devices");
    },
    /422.*\/flows$/,
  );

  await step("rolls a flow out in waves, with a pause", async () => {
    await saveAndRollOut(1);
    const first = await onProbation();
    await press("Pause");
    await see("No more devices get this version");
    first.endProbation();
    await see("1 of 1 healthy");
    assert.equal(devices.filter(({ flow }) => flow).length, 1);
    await press("Resume");
    await see("Wave 2 is under way");
    (await onProbation()).endProbation();
    (await onProbation()).endProbation();
    await see("Finished.");
    assert.deepEqual(
      devices.map(({ flow }) => flow),
      [FLOW, FLOW, FLOW],
    );
    assert.equal(await page.getByRole("button", { name: "Roll back" }).count(), 0, "there is nothing to go back to");
  });

  await step("keeps a draft, and shows its difference from the current version", async () => {
    await follow("See the flow");
    await editor.fill(FLOW.replace("5 sec", "9 sec"));
    await follow("Devices");
    await rowsBecome(3);
    await page.goBack();
    await press("Changes from v1");
    assert.deepEqual(await page.locator(".removed, .added").allTextContents(), [
      "15-    max_bin_age: 5 sec",
      "15+    max_bin_age: 9 sec",
    ]);
  });

  await step("halts on a failure, and rolls back", async () => {
    await saveAndRollOut(2);
    (await onProbation()).endProbation();
    (await onProbation()).endProbation(`crashed: ${MARKUP}`);
    await see("Halted in wave 2");
    await rows.getByText(`crashed: ${MARKUP}`).waitFor();
    await press("Roll back");
    await press("Roll back");
    await see("Rolled back.");
    await deviceThat(() => devices.every(({ flow, release }) => flow === FLOW || release?.state === "reverted"));
  });

  await step("relabels a device and revokes it", async () => {
    await follow("pump-3");
    await press("Edit");
    await page.getByLabel("Labels").fill("owner = works");
    await press("Save");
    await see("owner=works");
    assert.deepEqual((await server.api("GET", "/devices/pump-3")).labels, { owner: "works" });
    devices[2].stop();
    await press("Revoke");
    await press("Revoke");
    await see(/^Revoked$/);
  });

  await step("has it all in the audit log", async () => {
    await follow("Audit log");
    for (const entry of ["login.refused", "device.tap", "rollout.pause", "rollout.rollback", `crashed: ${MARKUP}`])
      await see(entry);
  });

  await step("shows long lists a page at a time", async () => {
    const { token } = await server.api("POST", "/tokens", { class: "spares", uses: 50 });
    await Promise.all(Array.from({ length: 50 }, (_, index) => Device.enrol(server, token, `spare-${index}`)));
    await see("spare-");
    await press("Older");
    await see("login.refused");
    await follow("Devices");
    await see("1–50 of 53");
    await press("Next");
    await rowsBecome(3);
    await page.getByLabel("Search").fill("spare-4");
    await rowsBecome(11);
  });

  await step("fits a phone, and can be dark", async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    for (const view of [
      "devices",
      `devices/${devices[0].id}`,
      "flows/pumps",
      "rollouts",
      "rollouts/2",
      "enrolment",
      "audit",
    ]) {
      await page.goto("about:blank");
      await page.goto(`/#/${view}`);
      await page.locator(".heading").waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
    }
    await page.setViewportSize({ width: 1280, height: 800 });
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await press("Switch between light and dark");
    assert.notEqual(await background(), light);
  });

  await step(
    "offers a viewer nothing that would be refused",
    async () => {
      await server.api("PUT", "/users/guest", VIEWER);
      await Promise.all([page.waitForEvent("load"), press("Log out")]);
      await logIn("guest", VIEWER.password);
      await see("Audit log");
      await server.api("POST", "/rollouts", { class: "pumps", version: 2, again: true });
      const harmless = ":not(.tile, .processor, .tabs *, footer *)";
      for (const [view, sign] of [
        ["devices", "pump-2"],
        [`devices/${devices[0].id}`, "Commands"],
        ["flows", "Newest"],
        ["flows/pumps", "Versions"],
        ["rollouts/3", "is under way"],
        ["enrolment", "Not found"],
      ]) {
        await page.goto(`/#/${view}`);
        await see(sign);
        const controls = page.locator(
          `main :is(button, .button, [download], textarea:read-write)${harmless}, nav [href*=enrolment]`,
        );
        assert.deepEqual(await controls.allTextContents(), [], view);
      }
    },
    /status of 401/,
  );

  await step(
    "returns to its place after the session has ended",
    async () => {
      await page.goto("/#/devices/pump-2");
      await see("Recent faults");
      await server.api("PUT", "/users/guest", VIEWER);
      await see("Your session has ended");
      await logIn("guest", VIEWER.password);
      await see("Recent faults");
    },
    /status of 401/,
  );

  await step(
    "says so when the server is gone",
    async () => {
      await stopFleet();
      await see("may be out of date");
      await see("Recent faults");
      await follow("Roll-outs");
      await see("This could not be loaded");
    },
    /ERR_/,
  );
});
