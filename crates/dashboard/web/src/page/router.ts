import { useLayoutEffect, useState } from "preact/hooks";
import { queryOf } from "./api";

export function go(url: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  if (how === "pushState") {
    scrollTo(0, 0);
    document.querySelector("main")?.focus({ preventScroll: true });
  }
}

/** Filters and tabs live in the URL, so that a reload or a link keeps them. */
export const params = (): Record<string, string | undefined> =>
  Object.fromEntries(new URLSearchParams(location.search));
export const setParams = (values: object) => go(location.pathname + queryOf(values), "replaceState");
export const runUrl = (id: string) => `/runs/${encodeURIComponent(id)}`;

function onClick(event: MouseEvent) {
  const href = (event.target as Element).closest("a")?.getAttribute("href");
  if (!href?.startsWith("/") || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}

export function usePath() {
  const [, setUrl] = useState(location.href);
  useLayoutEffect(() => {
    const update = () => setUrl(location.href);
    addEventListener("popstate", update);
    addEventListener("click", onClick);
    return () => {
      removeEventListener("popstate", update);
      removeEventListener("click", onClick);
    };
  }, []);
  return location.pathname;
}
