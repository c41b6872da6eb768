// A device that reports whatever a test wants. It speaks docs/fleet-protocol.md, but runs no flow and checks no
// signature.

import { generateKeyPairSync, sign } from "node:crypto";
import { Agent } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { MANIFEST, health } from "./plant.js";
import { call } from "./server.js";

export const BUNDLE = "the debug bundle";

export class Device {
  /** @type {import("./plant.js").Plight} */
  plight = {};
  /** The text of the last release. */
  flow = "";
  /** Without this a probation lasts until the test ends it. */
  passesAtOnce = true;
  /** @type {{sequence: number, state: string, reason?: string, running?: number} | undefined} */
  release;
  /** @type {number | undefined} */
  #good;
  #held = new AbortController();
  #isOnline = false;

  /** @param {string} id @param {string} url @param {Agent} agent */
  constructor(id, url, agent) {
    this.id = id;
    this.url = url;
    this.agent = agent;
  }

  /** @param {import("./server.js").Server} server @param {string} token @param {string} name */
  static async enrol({ url, ca }, token, name) {
    const [keys, secret] = [generateKeyPairSync("ed25519"), token.split(".")[3]];
    const publicKey = keys.publicKey.export({ type: "spki", format: "der" }).subarray(-32).toString("base64");
    const proof = sign(null, Buffer.from(`weir enrol 1\0${secret}`), keys.privateKey).toString("base64");
    const grant = await call(`${url}/c2/enrol`, { ca }, { secret, name, publicKey, proof });
    const key = keys.privateKey.export({ type: "pkcs8", format: "pem" });
    const secureContext = createSecureContext({ ca, cert: grant.certificate, key });
    return new Device(grant.device, url, new Agent({ secureContext, keepAlive: true }));
  }

  /** Resolves once the device has stopped. */
  async run() {
    this.#isOnline = true;
    while (this.#isOnline) {
      const { signal } = (this.#held = new AbortController());
      const heartbeat = {
        agentInfo: { identifier: this.id, agentManifestHash: "1", agentManifest: MANIFEST },
        weir: { release: this.release, health: health(this.plight) },
      };
      try {
        const reply = await call(`${this.url}/c2/heartbeat`, { agent: this.agent, signal }, heartbeat);
        if (reply?.weir.release) this.#accept(JSON.parse(reply.weir.release.payload));
        for (const order of reply?.weir.orders ?? []) await this.#obey(JSON.parse(order.payload).operation);
      } catch (error) {
        if (signal.aborted) continue;
        // On a busy machine, a handshake can outlast the server's patience.
        if (Object(error).code !== "ECONNRESET") throw error;
        await sleep(1000);
      }
    }
  }

  stop() {
    this.#isOnline = false;
    this.#held.abort();
    this.agent.destroy();
  }

  /** @param {import("./plant.js").Plight} changes */
  report(changes) {
    Object.assign(this.plight, changes);
    this.#held.abort();
  }

  /** @param {string} [failure] Why it goes back to the last good flow, if it does. */
  endProbation(failure) {
    const sequence = Number(this.release?.sequence);
    if (!failure) this.#good = sequence;
    this.release = failure
      ? { sequence, state: "reverted", reason: failure, running: this.#good }
      : { sequence, state: "good" };
    this.#held.abort();
  }

  /** @param {{sequence: number, flow: string, probation?: number}} release */
  #accept({ sequence, flow, probation }) {
    this.flow = flow;
    this.release = { sequence, state: "probation" };
    if (this.passesAtOnce || probation === 0) this.endProbation();
  }

  /** @param {{identifier: string, operand: string, args: Record<string, string>}} operation */
  async #obey({ identifier, operand, args }) {
    const { agent, url } = this;
    const content = this.plight.name ?? '{"sensor":"inlet","celsius":21.4}';
    const sample = {
      processor: args.processor ?? "sensors",
      relationship: "Message",
      attributes: { "mqtt.topic": content },
      size: content.length,
      content,
    };
    if (operand === "debug") {
      const form = `--cut\r\nContent-Disposition: form-data; name="file"\r\n\r\n${BUNDLE}\r\n--cut--\r\n`;
      await call(url + args.target, { agent, headers: { "content-type": "multipart/form-data; boundary=cut" } }, form);
    }
    const samples = operand === "tap" ? [sample] : undefined;
    await call(
      `${url}/c2/acknowledge`,
      { agent },
      { operationId: identifier, operationState: { state: "FULLY_APPLIED" }, samples },
    );
  }
}
