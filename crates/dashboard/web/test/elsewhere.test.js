import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { button, hasStatus, sees, suite } from "./browser.js";
import { chat } from "./chat.js";
import { until } from "./daemon.js";

const test = suite();
const plan = "- [ ] Add apples\n- [ ] Add pears";

test("the widget follows a run under the ext-apps host, and falls silent at its end", async ({ daemon, page }) => {
  await page.clock.install();
  const project = daemon.project("notes", `[ $AGENTLOOP_ROLE = worker ] && hold go && append notes.txt fruit`);
  const { card, calls } = await chat(page, daemon, "start_loop", { project, plan });
  await sees(card.locator("[data-status=active]"), "Add apples");
  await until("the frame to fit", async () => (await page.locator("iframe").boundingBox()).height > 150);

  await page.evaluate(() => window.bridge.setHostContext({ theme: "dark" }));
  await card.locator("html[style*='color-scheme: dark']").waitFor();

  daemon.release("go");
  await hasStatus(card, "Passed");
  await sees(card, "2 of 2 done");
  const made = calls.length;
  assert.ok(made > 0 && calls.every((call) => call.name === "get_run"));
  await page.clock.runFor(120_000);
  await page.evaluate(() => window.bridge.teardownResource({}));
  assert.equal(calls.length, made);
});

test("the widget shows a dry run", async ({ daemon, page }) => {
  const { card } = await chat(page, daemon, "start_loop", { project: daemon.project("notes", ""), plan, dryRun: true });
  await sees(card, "Dry run");
  await sees(card.locator(".items"), "Add pears");
});

test("the widget shows a refusal", async ({ daemon, page }) => {
  const { card } = await chat(page, daemon, "start_loop", { project: "nowhere", plan });
  await sees(card.locator(".callout"), "nowhere");
});

test("the widget counts all of a plan that takes several results", async ({ daemon, page }) => {
  const long = Array.from({ length: 500 }, (_, i) => `- [ ] Item ${i} ${"of a long plan ".repeat(6)}\n`).join("");
  const { card, result } = await chat(page, daemon, "start_loop", {
    project: daemon.project("notes", "hold never"),
    plan: long,
  });
  assert.ok(result.cursor);
  await sees(card, "0 of 500 done");
});

test("a replay opens from disk with no daemon, plays back, and holds no path or token", async ({ daemon, page }) => {
  const project = daemon.project(
    "notes",
    `[ $AGENTLOOP_ROLE = worker ] && run "pwd; cat $here/../home/state/*-token" && append notes.txt "fruit $AGENTLOOP_ITEM"`,
  );
  const { id } = await daemon.run("plan", { project, plan });
  daemon.cli("export", id);
  await daemon.stop();
  const file = readdirSync(daemon.dir).find((name) => name.endsWith(".html"));
  for (const secret of [daemon.dir, daemon.token, daemon.key]) assert.ok(!daemon.read(file).includes(secret), secret);

  await page.goto(`file://${daemon.dir}/${file}`);
  await hasStatus(page, "Passed");
  await page.getByRole("slider").press("Home");
  await sees(page, "0 of 2 done");
  assert.equal(await page.locator(".cycle").count(), 0);
  await page.getByRole("slider").press("ArrowRight");
  await sees(page.locator("[data-status=active]"), "Add apples");
  await button(page, "Play").click();
  await sees(page.locator(".entry.command"), "pwd");
  await sees(page, "1 of 2 done");
  await page.getByRole("slider").press("End");
  await button(page, "Diff").click();
  await sees(page.locator(".line.added"), "fruit 2");
});

test("a replay of a huge session and a huge diff stays small, and says what it leaves out", async ({
  daemon,
  page,
  open,
}) => {
  const feed = daemon.feed("talk");
  const project = daemon.project("talk", "relay talk; seq 1000000 >numbers");
  const { id } = await daemon.api("dispatch", { project, prompt: "Talk" });
  await feed.say(Array.from({ length: 4000 }, () => "word ".repeat(1000)));
  feed.end();
  await open(`/runs/${id}`);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Replay").click()]);
  await download.saveAs(`${daemon.dir}/replay.html`);
  const html = daemon.read("replay.html");
  assert.ok(html.length < 14 << 20, `${html.length}`);
  assert.ok(html.includes("The start of this session is left out"));
  await page.goto(`file://${daemon.dir}/replay.html`);
  await button(page, "Diff").click();
  await sees(page, "The rest of this diff is left out");
});

test("a replay's scrubber never covers what has the focus", async ({ daemon, page }) => {
  const project = daemon.project("notes", `[ $AGENTLOOP_ROLE = worker ] && append notes.txt "fruit $AGENTLOOP_ITEM"`);
  const { id } = await daemon.run("plan", { project, plan });
  await page.goto(`file://${daemon.write("replay.html", await (await daemon.fetch(`export?id=${id}`)).text())}`);
  const chip = page.locator(".items button").last();
  const { y, height } = await chip.boundingBox();
  await page.setViewportSize({ width: 1360, height: Math.ceil(y + height) + 10 });
  await chip.focus();
  assert.ok((await chip.boundingBox()).y + height <= (await page.locator(".scrubber").boundingBox()).y);
});
