import { go } from "./router";

function step(by: number) {
  const rows = [...document.querySelectorAll<HTMLElement>("main a.row")];
  rows[Math.max(0, rows.indexOf(document.activeElement as HTMLElement) + by)]?.focus();
}

const KEYS: Record<string, () => void> = {
  n: () => go("/new"),
  j: () => step(1),
  k: () => step(-1),
  "/": () => {
    if (location.pathname !== "/runs") go("/runs");
    requestAnimationFrame(() => document.querySelector<HTMLElement>("[type=search]")?.focus());
  },
};

export function onKey(event: KeyboardEvent) {
  const target = event.target as Element;
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) target.closest("form")?.requestSubmit();
  const action = KEYS[event.key];
  if (!action || event.metaKey || event.ctrlKey || event.altKey) return;
  if (target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  action();
}
