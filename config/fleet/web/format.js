// Numbers, sizes, times and labels, for people.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
/** @type {[string, number][]} */
const SPANS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];

/** Ages follow the server's clock, since the browser's may be wrong. */
let skew = 0;

/** @param {number} seconds */
export function setServerTime(seconds) {
  skew = seconds - Date.now() / 1000;
}

export const now = () => Date.now() / 1000 + skew;

/** @param {number} value */
export const number = (value) => WHOLE.format(value);

/** @param {number} value */
export const short = (value) => SHORT.format(value);

/** @param {number} value */
export const rate = (value) => `${short(Math.round(value * 100) / 100)}/s`;

/** @param {number} value @param {string} noun */
export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), SIZES.length - 1);
  const scaled = value / 1024 ** power;
  return `${number(Number(scaled.toFixed(scaled < 10 ? 1 : 0)))} ${SIZES[power]}`;
}

/** @param {number} seconds */
export function span(seconds) {
  const [unit, length] = SPANS.find(([, length]) => seconds >= length) ?? ["second", 1];
  return count(Math.round(seconds / length), unit);
}

/** @param {number} time */
export function relative(time) {
  const age = now() - time;
  if (Math.abs(age) < 5) return "just now";
  return age > 0 ? `${span(age)} ago` : `in ${span(-age)}`;
}

/** @param {number} time */
export const date = (time) => DATE.format(time * 1000);

/** The server's messages start in lower case. @param {unknown} message An error or a text. */
export function sentence(message) {
  const text = message instanceof Error ? message.message : String(message);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** Reads `name=value` pairs, one on each line. @param {string} text @returns {Api.Labels} */
export function parseLabels(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const at = line.indexOf("=");
      if (at < 1) throw new Error(`write the label “${line.trim()}” as name=value`);
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }),
  );
}

/** @param {Api.Labels} labels */
export const labelPairs = (labels) => Object.entries(labels).map(([name, value]) => `${name}=${value}`);
