// A real weir-fleet, on loopback and with a data directory of its own.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

const ROOT = resolve(import.meta.dirname, "../../../..");
const BINARY = process.env.WEIR_FLEET ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/weir-fleet");

/**
 * Fails on a refusal.
 * @param {string} url @param {import("node:https").RequestOptions} options @param {object | string} [body]
 * @returns {Promise<any>} The JSON of the answer, if it has any.
 */
export async function call(url, options, body) {
  /** @type {import("node:http").IncomingMessage} */
  const response = await new Promise((resolve, reject) =>
    request(url, { method: "POST", ...options }, resolve)
      .on("error", reject)
      .end(typeof body === "object" ? JSON.stringify(body) : body),
  );
  const answer = await text(response);
  if (Number(response.statusCode) >= 400) throw new Error(`${url}: ${response.statusCode} ${answer}`);
  return answer ? JSON.parse(answer) : undefined;
}

/** @typedef {Awaited<ReturnType<typeof startServer>>} Server */

export async function startServer() {
  const directory = mkdtempSync(join(tmpdir(), "weir-page-"));
  const child = spawn(BINARY, ["serve", "--data-dir", directory, "--listen", "127.0.0.1:0"], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  process.once("exit", () => child.kill());
  const closed = once(child, "close");
  let log = "";
  await new Promise((resolve, reject) => {
    createInterface(child.stderr).on(
      "line",
      (line) => (log += `${line}\n`).includes("listening on") && resolve(undefined),
    );
    closed.then(() => reject(new Error(`the server ended:\n${log}`)), reject);
  });
  const read = (/** @type {string} */ name) => readFileSync(join(directory, name), "utf8");
  /** @type {{server: string, authority: string, key: string}} */
  const { server: url, authority: ca, key } = JSON.parse(read("profile.json"));
  return {
    url,
    ca,
    password: read("admin.password").trim(),
    /** @param {string} method @param {string} path @param {object} [body] */
    api: (method, path, body) =>
      call(`${url}/api/v1${path}`, { method, ca, agent: false, headers: { authorization: `Bearer ${key}` } }, body),
    async stop() {
      child.kill("SIGKILL");
      await closed;
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
