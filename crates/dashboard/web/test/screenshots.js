// Photographs every view, empty and full, light and dark, wide and narrow, into the folder that it is given.
// docs/dashboard.png is plan-dark-wide.png.
import { join } from "node:path";
import { button, launch, newPage, signIn } from "./browser.js";
import { chat } from "./chat.js";
import { Daemon } from "./daemon.js";
import { night, views } from "./night.js";

const folder = process.argv[2];
if (!folder) throw new Error("Name a folder: npm run screenshots -- FOLDER");
const SIZES = { wide: { width: 1360, height: 1056 }, narrow: { width: 375, height: 812 } };

async function everyWay(work) {
  for (const colorScheme of ["light", "dark"]) {
    for (const [size, viewport] of Object.entries(SIZES)) {
      const { page } = await newPage(browser, {
        colorScheme,
        viewport,
        reducedMotion: "reduce",
        deviceScaleFactor: 2,
      });
      const save = (name) => page.screenshot({ path: join(folder, `${name}-${colorScheme}-${size}.png`) });
      const visit = async (name, path, drawn) => {
        await signIn(page, daemon, path);
        await page.locator(drawn).first().waitFor();
        await save(name);
      };
      await work({ page, save, visit, colorScheme });
      await page.context().close();
    }
  }
}

const browser = await launch();
const daemon = await new Daemon({ maxConcurrent: 3, mcpBridge: { publicUrl: "https://agents.example" } }).start();
try {
  await everyWay(async ({ visit }) => {
    await visit("empty-overview", "/", ".empty");
    for (const name of ["runs", "messages", "events"]) await visit(`empty-${name}`, `/${name}`, ".empty");
    await visit("empty-run", "/runs/missing", ".empty");
  });
  const runs = await night(daemon);
  const replay = daemon.write("replay.html", await (await daemon.fetch(`export?id=${runs.partial.id}`)).text());
  await everyWay(async ({ page, save, visit, colorScheme }) => {
    for (const view of views(runs)) await visit(...view);
    await page.getByLabel("Project", { exact: true }).fill("gateway");
    await page
      .getByLabel("Plan", { exact: true })
      .fill("# Rate limits\n- [x] Count requests\n- [ ] Refuse past the limit\n- [ ] Send Retry-After");
    await page.locator(".items").waitFor();
    await save("launcher-filled");
    await page.goto(`file://${replay}`);
    await save("replay");
    await (await chat(page, daemon, "get_run", { id: runs.plan.id }, colorScheme)).card.locator(".items").waitFor();
    await save("widget");
  });
  const project = daemon.project("archive", "hold never");
  for (const year of [2021, 2022, 2023, 2024]) await daemon.api("dispatch", { project, prompt: `Index ${year}` });
  await everyWay(async ({ page, save, visit }) => {
    await visit("queue-full", "/queue", ".row");
    if (await button(page, "Menu").isVisible())
      await button(page, "Menu")
        .click()
        .then(() => save("menu"));
    await visit("launcher-metric", "/new?kind=metric", ".engines");
    await signIn(page, daemon, `/runs/${runs.partial.id}`);
    await button(page, "Resume").click();
    await save("resume");
  });
} finally {
  await browser.close();
  await daemon.close();
}
