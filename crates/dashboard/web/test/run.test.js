import assert from "node:assert/strict";
import { button, hasStatus, sees, suite } from "./browser.js";
import { until } from "./daemon.js";

const test = suite();
const WRITES = `[ $AGENTLOOP_ROLE = worker ] && hold "item$AGENTLOOP_ITEM" && append notes.txt "item $AGENTLOOP_ITEM" && result done Wrote`;

test("a loop goes from the form to the user's branch", async ({ daemon, page, open }) => {
  daemon.project(
    "notes",
    `case $AGENTLOOP_ROLE-$AGENTLOOP_ITEM in
      worker-1) say 'Reading the notes'; hold first; run 'echo from a command'; hold second; append notes.txt apples; result done 'Added apples' ;;
      worker-2) told 'Use pears' || result question 'Which fruit comes next?'; append notes.txt pears; result done 'Added pears' ;;
    esac`,
    { "notes.txt": "fruit\n" },
  );
  await open();
  await page.getByRole("link", { name: "Start a run" }).click();
  assert.equal(new URL(page.url()).hash, "");
  assert.ok(await page.getByRole("radio", { name: /^claude/ }).isChecked());
  assert.ok(await page.getByRole("radio", { name: /^codex.*(not|no) /i }).isDisabled());
  await page.getByLabel("Project", { exact: true }).fill("notes");
  await page.getByLabel("Plan", { exact: true }).fill("- [ ] Add apples\n- [ ] Add another fruit");
  await page.getByLabel("Check", { exact: true }).fill("test -s notes.txt");
  await sees(page.getByRole("region", { name: "Preview" }), "Add another fruit");
  await button(page, "Start plan loop").click();

  await sees(page.locator("[data-status=active]"), "try 1 of 3");
  await button(page, "Watch live").click();
  await sees(page.locator(".entry.message"), "Reading the notes");
  daemon.release("first");
  await sees(page.locator(".entry.command"), "echo from a command");
  await sees(page.locator(".entry.output"), "from a command");
  daemon.release("second");
  await hasStatus(page, "Waiting");

  await page.getByRole("link", { name: "Waiting on you" }).click();
  const waiting = page.getByRole("region", { name: "Waiting on you" });
  await sees(waiting, "Which fruit comes next?");
  await until("the count in the title", async () => (await page.title()).startsWith("(1)"));
  await waiting.getByLabel("Your answer").fill("Use pears");
  await button(waiting, "Answer").click();
  await waiting.waitFor({ state: "detached" });

  await page.locator(".row", { hasText: "2 of 2 done" }).click();
  await hasStatus(page, "Passed");
  assert.equal(await page.locator(".cycle", { hasText: "Check passed" }).count(), 2);
  await button(page, "Diff").click();
  await sees(page.locator(".line.added"), "pears");
  assert.deepEqual(await page.locator(".line.added").allTextContents(), ["apples", "pears"]);
  await page.locator(".items button").first().click();
  await until("one item's diff", async () => `${await page.locator(".line.added").allTextContents()}` === "apples");

  await button(page, "Report").click();
  await sees(page.locator(".document [data-marker='2.']"), /^Add another fruit/);

  await button(page, "Land").click();
  await button(page.getByRole("dialog"), "Land").click();
  await sees(page.locator(".callout"), "Landed on");
  assert.equal(daemon.read("projects/notes/notes.txt"), "fruit\napples\npears\n");
});

test("a run is steered, paused, resumed, stopped, reopened and cancelled", async ({ daemon, page, open }) => {
  const launch = { project: daemon.project("notes", WRITES), plan: "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d" };
  const { id } = await daemon.run("plan", launch, (run) => run.status === "running");
  const dialog = page.getByRole("dialog");
  const atWork = (item) =>
    page
      .locator(".cycle", { hasText: `item ${item}` })
      .getByText("Worker at work")
      .waitFor();
  const press = (name) => Promise.all([page.waitForResponse("**/api/control"), button(page, name).click()]);
  await open(`/runs/${id}`);
  await atWork(1);

  await button(page, "Steer").click();
  await dialog.getByLabel("Guidance").fill("Keep it short");
  await page.keyboard.press("Control+Enter");
  await dialog.waitFor({ state: "detached" });
  assert.equal((await daemon.api(`messages?run=${id}`)).rows[0].text, "Keep it short");

  await press("Pause");
  daemon.release("item1");
  await hasStatus(page, "Paused");
  await press("Resume");
  await atWork(2);
  await button(page, "Diff").click();
  await sees(page.locator(".line.added"), "item 1");
  await press("Stop");
  daemon.release("item2");

  await hasStatus(page, "Incomplete");

  await button(page, "Resume").click();
  await dialog.getByLabel("Guidance").fill("Try the other way");
  await dialog.getByLabel("Cycles").fill("many");
  await button(dialog, "Resume").click();
  await sees(dialog.getByRole("alert"), /\bCycles/);
  await dialog.getByLabel("Cycles").fill("20");
  await button(dialog, "Resume").click();
  await sees(page.locator(".line.added"), "item 2");
  await button(page, "Timeline").click();
  await atWork(3);
  await sees(page.locator(".facts"), "of 20");
  const told = (await daemon.api(`messages?run=${id}`)).rows.map((message) => message.text);
  assert.deepEqual(told, ["Try the other way", "Keep it short"]);

  await button(page, "Cancel").click();
  await button(dialog, "Cancel the run").click();
  await hasStatus(page, "Cancelled");
});

test("guidance given with Resume reaches the worker of a blocked item", async ({ daemon, page, open }) => {
  const agent = `[ $AGENTLOOP_ROLE = worker ] && if told 'Write it in notes.txt'; then append notes.txt fruit; else append wrong.txt fruit; fi`;
  const launch = { project: daemon.project("notes", agent), plan: "- [ ] a", verify: "test ! -e wrong.txt" };
  const { id, items } = await daemon.run("plan", launch);
  assert.equal(items[0].status, "blocked");
  await open(`/runs/${id}`);
  await button(page, "Resume").click();
  await page.getByLabel("Guidance").fill("Write it in notes.txt");
  await page.getByLabel("Cycles").fill("6");
  await page.keyboard.press("Control+Enter");
  await hasStatus(page, "Passed");
});

test("the launcher starts each other kind, and keeps what was typed when it is refused", async ({
  daemon,
  page,
  open,
}) => {
  daemon.project(
    "site",
    `case $AGENTLOOP_ROLE in
      supervisor) end '[{"item":1,"task":"Do it"}]' ;;
      critic) verdict 'VERDICT: PASS' ;;
      worker) echo 5 >size; result done Smaller ;;
    esac`,
    { size: "9\n" },
  );
  async function fill(kind, values) {
    await page.getByRole("link", { name: "New run" }).click();
    await button(page, kind).click();
    for (const [label, value] of Object.entries(values)) await page.getByLabel(label, { exact: true }).fill(value);
    await button(page, `Start ${kind.toLowerCase()}`).click();
  }
  await open();
  await fill("Task", { Project: "nowhere", Prompt: "Shrink it" });
  await sees(page.getByRole("alert"), "nowhere");
  await sees(page.getByRole("alert"), "set Create the project");
  await page.getByLabel("Project", { exact: true }).fill("site");
  await sees(page.getByRole("region", { name: "Preview" }), "Ready");
  assert.equal(await page.getByRole("alert").count(), 0);
  await fill("Task", { Project: "site" });
  await hasStatus(page, "Done");
  await sees(page.locator("h1"), "Shrink it");
  await sees(page.locator(".entry.message"), "Result · done · Smaller");

  const evaluation = { Evaluation: "echo METRIC size=$(cat size)", Metric: "size", "Files in scope": "size" };
  await fill("Metric loop", { Goal: "Smaller", ...evaluation, Threshold: "6" });
  await hasStatus(page, "Passed");
  await page.locator(".plot .kept").waitFor();
  await sees(page.locator(".figures"), "−44.4%");

  await fill("Goal loop", { Goal: "- [ ] It is small" });
  await hasStatus(page, "Passed");
  await sees(page.getByRole("region", { name: "Gates" }), "1 of 1 done");
  await sees(page.getByRole("region", { name: "Workers" }), "1. It is small");
});

test("a long transcript is read back to its start without a gap, and followed again", async ({
  daemon,
  page,
  open,
}) => {
  const feed = daemon.feed("talk");
  const { id } = await daemon.api("dispatch", { project: daemon.project("talk", "relay talk"), prompt: "Talk" });
  const total = 1200;
  await feed.say(Array.from({ length: total }, (_, i) => `line ${i} ${"·".repeat(150)}`));
  await open(`/runs/${id}`);
  await sees(page, `line ${total - 1} `);

  const seen = new Set();
  await until("the prompt", async () => {
    const shown = await page.getByRole("log").evaluate((log) => {
      log.scrollTop -= 4000;
      return [...log.querySelectorAll("li")].map((row) => /^line (\d+)/.exec(row.textContent)?.[1]);
    });
    assert.ok(shown.length <= 150);
    for (const number of shown) seen.add(number);
    return seen.has(undefined);
  });
  assert.equal(seen.size, total + 1);

  await feed.say(["the last word"]);
  await button(page, "Latest").click();
  await sees(page, "the last word");
  feed.end();
});

const focused = (page, name) => button(page, name).and(page.locator(":focus")).waitFor();

test("a button keeps the focus through its request, and is not sent twice", async ({ daemon, page, open }) => {
  const launch = { project: daemon.project("notes", WRITES), plan: "- [ ] a\n- [ ] b" };
  const { id } = await daemon.run("plan", launch, (run) => run.items[0]?.status === "active");
  const held = [];
  await page.route("**/api/control", (route) => held.push(route));
  await open(`/runs/${id}`);
  await button(page, "Pause").press("Enter");
  await page.getByRole("button", { name: "Pause", disabled: true }).waitFor();
  await page.keyboard.press("Enter");
  await (await until("the request", () => held[0])).continue();
  await page.getByRole("button", { name: "Stop", disabled: false }).waitFor();
  assert.equal(held.length, 1);
  daemon.release("item1");
  await focused(page, "Resume");

  await open("/connector");
  await button(page, "Replace the key").press("Enter");
  await button(page, "Replace").press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await focused(page, "Replace the key");
});

test("a refused dialog keeps the focus, and its buttons within a short screen", async ({ daemon, page, open }) => {
  const launch = { project: daemon.project("notes", WRITES), plan: "- [ ] a\n- [ ] b", maxCycles: 1 };
  daemon.release("item1");
  const { id } = await daemon.run("plan", launch);
  const dialog = page.getByRole("dialog");
  await page.setViewportSize({ width: 667, height: 375 });
  await open(`/runs/${id}`);
  await button(page, "Resume").click();
  await dialog.getByLabel("Cycles").fill("many");
  await button(dialog, "Resume").press("Enter");
  await dialog.getByRole("alert").waitFor();
  await focused(page, "Resume");
  const { y, height } = await dialog.boundingBox();
  assert.ok(y + height <= 375, `${y + height}`);
});

test("a refused landing shows its remedy, however much the check printed", async ({ daemon, page, open }) => {
  daemon.release("item1");
  const verify = "test ! -e moved || { seq 40; exit 1; }";
  const launch = { project: daemon.project("notes", WRITES), title: "Add `a`", plan: "- [ ] a", verify };
  const { id } = await daemon.run("plan", launch);
  await open();
  await sees(page.locator(".row"), "To land");
  daemon.write("projects/notes/moved", "");
  daemon.git("notes", "add", ".");
  daemon.git("notes", "commit", "-qm", "Move");
  await daemon.api("land", { id });
  await sees(page.locator(".need"), "land it again");
  await page.locator(".need").getByRole("link", { name: "Add a", exact: true }).click();
  await button(page.locator(".callout"), "Show more").waitFor();
  await sees(page.locator(".callout"), "land it again");
});
