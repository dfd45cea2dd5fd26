import assert from "node:assert/strict";
import { button, sees, suite } from "./browser.js";
import { night, views } from "./night.js";

const test = suite();

/** Runs in the page. In each theme, the texts whose contrast with what lies behind them is under WCAG AA. */
function faintTexts() {
  const parts = (color) => color.match(/[\d.]+/g).map(Number);
  const linear = (c) => (c / 255 <= 0.04045 ? c / 255 / 12.92 : ((c / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  function behind(element) {
    const color = parts(getComputedStyle(element).backgroundColor);
    return color[3] === 0 ? behind(element.parentElement) : color;
  }
  const written = [...document.body.querySelectorAll(":not(script, option, :disabled, title)")].filter(
    (element) =>
      element.checkVisibility() && [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim()),
  );
  const picker = document.querySelector("[aria-label=Theme]");
  const faint = [...picker.options].flatMap(({ value }) => {
    picker.value = value;
    picker.dispatchEvent(new Event("change"));
    return written.flatMap((element) => {
      const style = getComputedStyle(element);
      const ratio =
        luminance(parts(element instanceof SVGElement ? style.fill : style.color)) / luminance(behind(element));
      return Math.max(ratio, 1 / ratio) >= 4.5 ? [] : [`${value}: "${element.textContent.slice(0, 30)}"`];
    });
  });
  return { faint, checked: written.length };
}

test("every view reads in every theme, and fits 375 px", async ({ daemon, page, open }) => {
  for (const [name, path, drawn] of views(await night(daemon))) {
    await page.setViewportSize({ width: 1360, height: 900 });
    await open(path);
    await page.locator(drawn).first().waitFor();
    const { faint, checked } = await page.evaluate(faintTexts);
    assert.ok(checked > 20);
    assert.deepEqual(faint, [], name);

    await page.setViewportSize({ width: 375, height: 700 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, name);
  }
  await button(page, "Menu").click();
  await page.getByRole("link", { name: "Event log" }).click();
  await sees(page.locator("h1"), "Event log");
});

test("the theme follows the system until one of fifteen is chosen, which is remembered", async ({ page, open }) => {
  const background = (color) =>
    page.waitForFunction((color) => getComputedStyle(document.documentElement).backgroundColor === color, color);
  await open();
  await background("rgb(255, 255, 255)");
  await page.emulateMedia({ colorScheme: "dark" });
  await background("rgb(19, 20, 24)");
  await page.getByLabel("Theme").selectOption("Solarized Light");
  assert.equal(await page.getByLabel("Theme").locator("option").count(), 1 + 15);
  await page.reload();
  await background("rgb(253, 246, 227)");
});
