// Headless Chromium, with a record of all that it complains about.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { chromium } from "playwright-core";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const PATIENCE_MS = 180_000;

/** @param {import("./server.js").Server} server */
export async function openBrowser({ url }) {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  // The server is its own certificate authority.
  const page = await browser.newPage({
    baseURL: url,
    ignoreHTTPSErrors: true,
    viewport: { width: 1280, height: 800 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  page.setDefaultTimeout(PATIENCE_MS);
  /** The console also has every breach of the content security policy. @type {string[]} */
  const complaints = [];
  page.on("console", (message) => complaints.push(`${message.text()} ${message.location().url.replace(url, "")}`));
  page.on("pageerror", (error) => complaints.push(String(error.stack)));
  if (process.env.WEIR_PAGE_FROM_SOURCE) await serveFromSource(page);

  /** @param {string} name */
  const press = (name) => page.getByRole("button", { name, exact: true }).last().click();
  return {
    page,
    press,
    complaints,
    close: () => browser.close(),
    /** @param {string} name */
    follow: (name) => page.getByRole("link", { name, exact: true }).first().click(),
    /** Waits until it is shown. @param {string | RegExp} text */
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    /** With the keyboard alone. @param {string} user @param {string} password */
    async logIn(user, password) {
      await page.getByLabel("User").fill(user);
      await page.keyboard.press("Tab");
      await page.keyboard.insertText(password);
      await page.keyboard.press("Enter");
    },
  };
}

/**
 * Spares a build after each edit of the page. The policy is still the server's.
 * @param {import("playwright-core").Page} page
 */
async function serveFromSource(page) {
  const { "content-security-policy": policy } = (await page.request.get("/")).headers();
  await page.route(
    ({ pathname }) => !pathname.startsWith("/api/"),
    async (route) => {
      const url = new URL(route.request().url());
      const file = url.pathname === "/" ? "web/index.html" : url.pathname.slice(1);
      await route.fulfill({
        headers: { "content-security-policy": policy },
        path: resolve(import.meta.dirname, "../..", file),
      });
    },
  );
}
