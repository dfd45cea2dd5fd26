import { render } from "preact";
import type { Launched, RunView } from "../protocol";
import { Callout } from "../ui/parts";
import { isLive } from "../ui/status";
import { Text } from "../ui/Text";
import { followTheme, type Theme } from "../ui/themes";
import { DryRunCard, RunCard } from "./Card";
import { callTool, connect, type ToolResult } from "./host";

/** Each call crosses the user's tunnel, which may be metered: the wait grows while nothing changes. */
const POLL_MS = { least: 2000, most: 30_000 };

const root = document.body.appendChild(document.createElement("main"));
let theme: Theme | undefined;
const showTheme = followTheme(() => theme);
let timer: number | undefined;
let closed = false;

/** A result holds one page of a long plan's items. */
async function complete(page: RunView & { cursor?: string }): Promise<RunView> {
  if (!page.cursor) return page;
  const rest = await read({ id: page.id, cursor: page.cursor });
  return { ...page, items: [...page.items, ...rest.items] };
}

async function read(request: { id: string; cursor?: string }) {
  const { isError, structuredContent } = await callTool("get_run", request);
  if (isError || !structuredContent) throw new Error("get_run was refused");
  return complete(structuredContent as RunView);
}

function watch(run: RunView, wait: number, stale = false) {
  render(<RunCard run={run} stale={stale} />, root);
  clearTimeout(timer);
  // Hosts keep old cards alive, so one that has nothing left to learn must fall silent.
  if (closed || (!isLive(run.status) && run.landing?.status !== "checking")) return;
  const longer = Math.min(1.5 * wait, POLL_MS.most);
  timer = setTimeout(() => {
    if (document.hidden) return document.addEventListener("visibilitychange", () => watch(run, 0), { once: true });
    read({ id: run.id }).then(
      (next) =>
        watch(next, JSON.stringify(next) === JSON.stringify(run) ? Math.max(longer, POLL_MS.least) : POLL_MS.least),
      () => watch(run, Math.max(longer, POLL_MS.least), true),
    );
  }, wait);
}

async function onResult({ isError, structuredContent, content }: ToolResult) {
  const launched = isError ? undefined : (structuredContent as Launched | undefined);
  if (!launched) {
    const text = content?.map((part) => part.text ?? "").join("\n") ?? "";
    render(
      <Callout tone={isError ? "red" : "gray"} icon="info">
        <Text text={text} />
      </Callout>,
      root,
    );
  } else if ("id" in launched) {
    watch(await complete(launched).catch(() => launched), POLL_MS.least);
  } else {
    render(<DryRunCard dry={launched} />, root);
  }
}

render(<p class="muted">Waiting for agentloop…</p>, root);
connect({
  onResult,
  onContext(context) {
    if (context.theme) theme = context.theme === "dark" ? "Dark" : "Light";
    showTheme();
  },
  onTeardown() {
    closed = true;
    clearTimeout(timer);
  },
});
