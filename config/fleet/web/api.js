// The REST API, and who is logged in.

import { setServerTime } from "./format.js";

const PATIENCE_MS = 60_000;

export class Refusal extends Error {
  /** @param {number} status 0 without an answer. @param {string} message @param {Api.Finding[]} findings */
  constructor(status, message, findings = []) {
    super(message);
    this.status = status;
    this.findings = findings;
  }
}

/** @type {Api.Session | undefined} */
let session;

/** Sends `ended` when the server no longer knows the session. */
export const sessionEvents = new EventTarget();

export const isOperator = () => session?.role === "operator";

/**
 * A tag for paths of the API, which escapes what is put in.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const path = (parts, ...values) => `/api/v1${String.raw(parts, ...values.map(encodeURIComponent))}`;

/**
 * @template T
 * @param {"GET" | "POST" | "PATCH" | "DELETE"} method @param {string} url @param {unknown} [body]
 * @returns {Promise<T>}
 */
export async function send(method, url, body) {
  const response = await fetch(url, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRF-Token": session?.csrfToken ?? "" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Refusal(0, "the server does not answer");
  });
  if (response.ok) return response.status === 204 ? /** @type {T} */ (undefined) : response.json();
  if (response.status === 401 && session) {
    session = undefined;
    sessionEvents.dispatchEvent(new Event("ended"));
  }
  // A proxy's refusal is not JSON.
  const { error, findings } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, error ?? `the server answered with status ${response.status}`, findings);
}

/**
 * @template T
 * @param {string} url @param {URLSearchParams | Record<string, string | number>} query
 * @returns {Promise<T>}
 */
export function get(url, query = {}) {
  const pairs = query instanceof URLSearchParams ? [...query] : Object.entries(query);
  const search = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]));
  return send("GET", search.size ? `${url}?${search}` : url);
}

export async function getSummary() {
  /** @type {Api.Summary} */
  const summary = await get(path`/summary`);
  setServerTime(summary.now);
  return summary;
}

/**
 * Logs in, or without credentials takes up the session that the browser has.
 * @param {{user: string, password: string}} [credentials]
 */
export async function openSession(credentials) {
  /** @type {Api.Session} */
  const opened = await send(credentials ? "POST" : "GET", path`/session`, credentials);
  session = opened;
  await getSummary();
  return opened;
}

export const closeSession = () => send("DELETE", path`/session`);
