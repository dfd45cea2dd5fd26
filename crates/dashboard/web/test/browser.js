import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { Daemon, PATIENCE_MS } from "./daemon.js";

export function launch() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const onPath = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "Chromium is missing: put it on PATH, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A page in a profile of its own. `faults` collects its exceptions, policy violations and requests to elsewhere. */
export async function newPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 900 }, locale: "en-US", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => /^https?:\/\/(?!127\.0\.0\.1:)/.test(request.url()) && faults.push(request.url()));
  return { page: await context.newPage(), faults };
}

export const signIn = (page, daemon, path = "/") => page.goto(`${daemon.url}${path}#token=${daemon.token}`);
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const hasStatus = (scope, status) => scope.locator(".status", { hasText: status }).waitFor();

/** Another origin on this machine, which serves `html`. */
export async function serve(html) {
  const server = createServer((_, response) =>
    response.setHeader("content-type", "text/html; charset=utf-8").end(html),
  );
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Gives a function that declares a test with a daemon and a page of its own. A fault in the page fails it. */
export function suite() {
  const browser = launch();
  after(async () => (await browser).close());
  return (name, body, config) =>
    test(name, { timeout: 10 * PATIENCE_MS }, async (t) => {
      const daemon = await new Daemon(config).start();
      t.after(() => daemon.close());
      const { page, faults } = await newPage(await browser);
      t.after(() => page.context().close());
      await body({ daemon, page, faults, open: (path) => signIn(page, daemon, path) });
      assert.deepEqual(faults, []);
    });
}
