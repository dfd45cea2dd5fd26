// How soon the page shows an event, and how smooth it stays with a long history and a long transcript.
// Point AGENTLOOP_BIN at a release build. The history is made of real runs, which takes a few minutes.
import { cpus } from "node:os";
import { button, launch, newPage, sees, signIn } from "./browser.js";
import { Daemon, until } from "./daemon.js";

const RUNS = Number(process.env.BENCH_RUNS ?? 10_000);
const LINES = 100_000;
const SAMPLES = 40;

function report(what, times, goal) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => `${sorted[Math.ceil(share * sorted.length) - 1].toFixed(0)} ms`.padStart(7);
  const spread = times.length > 1 ? `median ${at(0.5)}   95% ${at(0.95)}   worst ${at(1)}` : `once   ${at(1)}`;
  console.log(`${what.padEnd(50)}${spread}${goal ? `   (goal: ${goal})` : ""}`);
}

async function timed(work) {
  const start = performance.now();
  await work();
  return [performance.now() - start];
}

/** From just before `cause` to the first frame that has `text` in the view. */
async function latencies(cause, settled) {
  const times = [];
  for (let i = 0; i < SAMPLES; i++) {
    const text = `sample ${crypto.randomUUID().slice(0, 8)}`;
    await page.evaluate((text) => {
      window.shown = new Promise((resolve) => {
        const main = document.querySelector("main");
        const observer = new MutationObserver(() => {
          if (!main.textContent.includes(text)) return;
          observer.disconnect();
          requestAnimationFrame(() => resolve(Date.now()));
        });
        observer.observe(main, { subtree: true, childList: true, characterData: true });
      });
    }, text);
    await settled?.();
    const start = Date.now();
    await cause(text);
    times.push((await page.evaluate(() => window.shown)) - start);
  }
  return times;
}

/** The time between frames, over 300 of them, while `selector` scrolls by `pixels` a frame. */
const frames = (selector, pixels) =>
  page.locator(selector).evaluate(async (element, pixels) => {
    const times = [];
    for (let last = await new Promise(requestAnimationFrame); times.length < 300; ) {
      const before = element.scrollTop;
      element.scrollTop += pixels;
      if (element.scrollTop === before) pixels = -pixels;
      const now = await new Promise(requestAnimationFrame);
      times.push(now - last);
      last = now;
    }
    return times;
  }, pixels);

const daemon = await new Daemon({ maxConcurrent: 4 }).start();
const browser = await launch();
const { page } = await newPage(browser);
const idle = () => until("an empty queue", async () => (await daemon.api("status")).live.length === 0, 600_000);
try {
  console.log(`${cpus().length} × ${cpus()[0].model}, Chromium ${browser.version()}, ${RUNS} past runs`);
  for (let made = 0; made < RUNS; ) {
    for (const end = Math.min(made + 500, RUNS); made < end; made++)
      await daemon.api("dispatch", { prompt: `Chore ${made}` });
    await idle();
  }
  const open = (path, text) => timed(() => signIn(page, daemon, path).then(() => sees(page.locator("main"), text)));
  await open("/queue", "empty");

  report("Open the overview", await open("/", `Chore ${RUNS - 1}`));
  report(
    "A launch shows in the overview",
    await latencies((prompt) => daemon.api("dispatch", { prompt }), idle),
    "100 ms",
  );
  await open("/messages", "Messages");
  report(
    "A message shows in the messages",
    await latencies((text) => daemon.api("messages", { text }), idle),
    "100 ms",
  );
  report("Open the list of runs", await open("/runs", "Chore"));
  report("Frames while it scrolls", await frames("html", 40), "17 ms");
  report(
    "Turn its page",
    await timed(() =>
      button(page, "Older")
        .click()
        .then(() => sees(page, `Chore ${RUNS - 30}`)),
    ),
  );
  const oldest = () => page.getByText("Chore 0", { exact: true }).waitFor();
  report("Search for the oldest run", await timed(() => page.getByLabel("Search").fill("Chore 0").then(oldest)));

  const feed = daemon.feed("talk");
  const { id } = await daemon.api("dispatch", { project: daemon.project("talk", "relay talk"), prompt: "Talk" });
  const lines = (count, label) =>
    Array.from({ length: count }, (_, i) => `${label} ${i}: the agent says \`something\` of ordinary length.`);
  await feed.say(lines(LINES, "Line"));
  report(`Open a transcript of ${LINES} lines`, await open(`/runs/${id}`, `Line ${LINES - 1}:`));
  report("A new line shows in it", await latencies((text) => feed.say([text])), "100 ms");
  const stream = setInterval(() => feed.say(lines(10, "More")), 10);
  report("Frames while 1,000 lines a second arrive", await frames("[role=log]", 0), "17 ms");
  clearInterval(stream);
  await page.getByRole("log").hover();
  report("Frames while it scrolls back", await frames("[role=log]", -120), "17 ms");
  console.log(`Elements in the page: ${await page.locator("*").count()}`);
  feed.end();
} finally {
  await browser.close();
  await daemon.close();
}
