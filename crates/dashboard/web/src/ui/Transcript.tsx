import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Entry, EntryKind } from "../protocol";
import { Icon, type IconName } from "./Icon";
import { Text } from "./Text";

const LOOKS: Record<EntryKind, { icon?: IconName; lines: number; mono?: boolean }> = {
  prompt: { icon: "inbox", lines: 1 },
  message: { icon: "message", lines: 40 },
  command: { icon: "terminal", lines: 6, mono: true },
  output: { lines: 8, mono: true },
  edit: { icon: "edit", lines: 6, mono: true },
  tool: { icon: "search", lines: 3, mono: true },
  notice: { icon: "warning", lines: 6 },
};

/** `Read {"path":"a.py"}` as `Read · a.py`, and a `LOOP_RESULT` likewise. JSON that is cut short stays as it is. */
function readable({ kind, text }: Entry) {
  if (kind !== "tool" && kind !== "message") return text;
  return text.replace(kind === "tool" ? /^(\S+) (\{.*\})$/s : /^(LOOP_RESULT) (\{.*\})$/m, (whole, name, json) => {
    try {
      const values = Object.values(JSON.parse(json));
      const words = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
      return [kind === "tool" ? name : "**Result**", ...words].join(" · ");
    } catch {
      return whole;
    }
  });
}

function Row({ entry }: { entry: Entry }) {
  // The same element again lets Preact skip the row, which is most rows at every update.
  return useMemo(() => {
    const { icon, lines, mono } = LOOKS[entry.kind];
    return (
      <li class={`entry ${entry.kind}`}>
        <span title={entry.kind}>{icon && <Icon name={icon} />}</span>
        <Text text={readable(entry)} lines={lines} mono={mono} />
      </li>
    );
  }, [entry]);
}

/** Only this many entries are in the document; scrolling slides the window by a step. */
const WINDOW = 150;
const STEP = 40;
const NEAR_PX = 500;

type Props = {
  entries: Entry[];
  /** The position of `entries[0]`, which falls as earlier ones are put in front. */
  first?: number;
  /** Each is given while there is more on that side than `entries` holds. */
  onEarlier?: () => void;
  onLater?: () => void;
  /** Told whether the view sticks to the end. */
  onFollow?: (following: boolean) => void;
  working?: boolean;
};

export function Transcript({ entries, first = 0, onEarlier, onLater, onFollow, working }: Props) {
  const box = useRef<HTMLDivElement>(null);
  /** The window's start, or nothing while it follows the end. */
  const [pinned, setPinned] = useState<number>();
  const last = first + entries.length;
  const start = Math.max(first, Math.min(pinned ?? last, last - WINDOW));

  // Read before the document changes, to hold the reader's place afterwards.
  const rows = box.current?.firstElementChild?.children;
  const anchor = pinned === undefined ? undefined : (rows?.[rows.length >> 1] as HTMLElement | undefined);
  const anchorTop = anchor?.offsetTop ?? 0;
  const scrolled = useRef(0);
  useLayoutEffect(() => {
    const view = box.current;
    if (!view) return;
    if (pinned === undefined) view.scrollTop = view.scrollHeight;
    else if (anchor?.isConnected && anchor.offsetTop !== anchorTop) view.scrollTop += anchor.offsetTop - anchorTop;
    scrolled.current = view.scrollTop;
    // A view at its very top gets no more scroll events, so entries that arrived since would stay out of reach.
    if (pinned !== undefined && view.scrollTop === 0 && start > first) pin(start - STEP);
  });

  function pin(at?: number) {
    if ((at === undefined) !== (pinned === undefined)) onFollow?.(at === undefined);
    setPinned(at === undefined ? at : Math.max(first, at));
  }

  function onScroll({ currentTarget: view }: { currentTarget: HTMLDivElement }) {
    const moved = view.scrollTop - scrolled.current;
    const below = view.scrollHeight - view.scrollTop - view.clientHeight;
    scrolled.current = view.scrollTop;
    if (moved < 0 && below > 4) {
      pin(view.scrollTop < NEAR_PX ? start - STEP : start);
      if (start - first < WINDOW) onEarlier?.();
    } else if (moved > 0 && below < NEAR_PX) {
      if (start + WINDOW < last) pin(start + STEP);
      else if (below <= 4 && !onLater) pin(undefined);
      if (last - start < 2 * WINDOW) onLater?.();
    }
  }

  return (
    <div class="card transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a scrolling region must be reachable by keyboard */}
      <div ref={box} role="log" aria-label="Transcript" aria-live="off" tabIndex={0} onScroll={onScroll}>
        <ol>
          {entries.slice(start - first, start - first + WINDOW).map((entry, i) => (
            <Row key={start + i} entry={entry} />
          ))}
        </ol>
        {working && start + WINDOW >= last && (
          <p class="entry muted">
            <Icon name="spinner" tone="accent" />
            Working
          </p>
        )}
      </div>
      {pinned !== undefined && (
        <button type="button" class="button latest" onClick={() => pin(undefined)}>
          <Icon name="down" />
          Latest
        </button>
      )}
    </div>
  );
}
