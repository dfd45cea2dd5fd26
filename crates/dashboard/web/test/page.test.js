import assert from "node:assert/strict";
import { button, hasStatus, sees, suite } from "./browser.js";
import { until } from "./daemon.js";

const test = suite();
const rows = (page, count) => until(`${count} rows`, async () => (await page.locator(".row").count()) === count);

test("every tab catches up after the daemon dies, and more tabs than connections stay live", async ({
  daemon,
  page,
  open,
}) => {
  await open();
  await sees(page, "No runs yet");
  const tabs = [];
  while (tabs.length < 6) {
    tabs.push(await page.context().newPage());
    await tabs.at(-1).goto(daemon.url);
    await sees(tabs.at(-1), "No runs yet");
  }
  await daemon.stop("SIGKILL");
  await sees(tabs[5].getByRole("alert"), "does not answer");
  await daemon.start();
  await daemon.run("task", { prompt: "After the crash" });
  for (const tab of [page, ...tabs]) await sees(tab.locator(".row"), "After the crash");
  assert.equal(await tabs[5].getByRole("alert").count(), 0);

  // The first tab held the stream.
  await page.close();
  await daemon.run("task", { prompt: "After the handover" });
  await sees(tabs[5].locator(".row"), "After the handover");
});

test("runs are paged and filtered, messages are filtered, and the keyboard gets around", async ({
  daemon,
  page,
  open,
}) => {
  const { id } = await daemon.api("dispatch", { project: daemon.project("slow", "hold never"), prompt: "The odd one" });
  await daemon.api("control", { id, action: "cancel" });
  for (let i = 0; i < 52; i++) await daemon.run("task", { prompt: `Chore ${i}` });
  await open("/runs");
  await rows(page, 50);
  await button(page, "Older").click();
  await rows(page, 3);
  await page.getByRole("combobox", { name: "Status" }).selectOption("cancelled");
  await rows(page, 1);
  await page.reload();
  await rows(page, 1);

  await page.getByRole("link", { name: "Overview" }).click();
  await page.keyboard.press("/");
  await page.locator("[type=search]:focus").pressSequentially("chore 51");
  await rows(page, 1);
  for (const key of ["Tab", "Tab", "Tab", "j", "k", "Enter"]) await page.keyboard.press(key);
  await sees(page.locator("h1"), "Chore 51");
  await page.keyboard.press("n");
  await sees(page.locator("h1"), "New run");

  await daemon.api("messages", { text: "A note" });
  await daemon.api("messages", { text: "The figures", kind: "results" });
  await page.getByRole("link", { name: "Messages" }).click();
  await sees(page, "A note");
  await button(page, "Results").click();
  await page.getByText("A note").waitFor({ state: "detached" });
  await sees(page, "The figures");
});

test(
  "a queued run shows in the queue until its slot is free",
  async ({ daemon, page, open }) => {
    await daemon.run(
      "task",
      { project: daemon.project("slow", "hold slot"), prompt: "First" },
      (run) => run.status === "running",
    );
    await daemon.api("dispatch", { prompt: "Second" });
    await open("/queue");
    await sees(page.locator(".row"), "Second");
    daemon.release("slot");
    await sees(page, "The queue is empty");
  },
  { maxConcurrent: 1 },
);

test("the browser notifies of a question and an end, once asked to", async ({ daemon, page, open }) => {
  await page.context().grantPermissions(["notifications"]);
  await page.addInitScript(() => {
    window.shown = [];
    window.Notification = class extends Notification {
      constructor(title, options) {
        super(title, options);
        window.shown.push(title);
      }
    };
  });
  const shown = () => page.evaluate(() => window.shown);
  await open();
  await daemon.run("task", { prompt: "Unannounced" });
  await sees(page.locator(".row"), "Done");
  await button(page, "Notifications").click();
  await page.locator("[aria-label=Notifications][aria-pressed=true]").waitFor();

  const project = daemon.project("asks", `[ $AGENTLOOP_ROLE = worker ] && result question 'Which one?'`);
  const { id } = await daemon.api("loop", { project, title: "Asks", plan: "- [ ] a" });
  await until("the question", async () => (await shown()).length > 0);
  await page.getByRole("link", { name: "Asks" }).first().click();
  await hasStatus(page, "Waiting");
  await daemon.api("control", { id, action: "cancel" });
  await until("the end", async () => (await shown()).length > 1);
  assert.deepEqual(await shown(), ["Asks", "Asks"]);
});

test("the connector runs a tunnel, hides its URLs, pairs a client and revokes it", async ({ daemon, page, open }) => {
  // This stand-in gives the bridge's own address as the public one.
  daemon.write("bin/ngrok", `#!/bin/sh\necho '{"msg":"started tunnel","url":"${daemon.bridge}"}'\nexec sleep 600\n`);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await open("/connector");
  await page.getByLabel("Provider").selectOption("ngrok");
  await button(page, "Start tunnel").click();
  await sees(page, "Up · ngrok");
  await sees(page.locator("button:focus"), "Stop tunnel");

  const local = page.getByRole("listitem", { name: "Local URL" });
  await button(local, "Copy").click();
  await button(local, "Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), `${daemon.bridge}/mcp?key=${daemon.key}`);
  assert.ok(!(await page.content()).includes(daemon.key) && !(await page.content()).includes(daemon.bridge));
  await button(page.getByRole("listitem", { name: "Connector URL" }), "Show").click();
  await sees(page, `${daemon.bridge}/mcp`);

  await button(page, "Get a code").click();
  await signInClient(daemon, "A chat", await page.locator("output").textContent());
  await button(page.locator(".setting", { hasText: "A chat" }), "Revoke").click();
  await sees(page, "None yet");
  assert.deepEqual((await daemon.api("connector")).clients, []);
  await button(page, "Stop tunnel").click();
  await button(page, "Start tunnel").waitFor();
});

async function signInClient({ bridge }, client_name, pairing_code) {
  const send = (path, body, headers) => fetch(bridge + path, { method: "POST", body, headers, redirect: "manual" });
  const redirect_uri = "http://127.0.0.1/callback";
  const registration = JSON.stringify({ client_name, redirect_uris: [redirect_uri] });
  const { client_id } = await (await send("/register", registration, { "content-type": "application/json" })).json();
  const code_verifier = "v".repeat(43);
  const code_challenge = Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(code_verifier))).toString(
    "base64url",
  );
  const client = { client_id, redirect_uri };
  const ask = { ...client, response_type: "code", code_challenge, code_challenge_method: "S256", pairing_code };
  const code = new URL((await send("/authorize", new URLSearchParams(ask))).headers.get("location")).searchParams.get(
    "code",
  );
  const granted = await send(
    "/token",
    new URLSearchParams({ ...client, grant_type: "authorization_code", code, code_verifier }),
  );
  assert.equal(granted.status, 200);
}
