import { useState } from "preact/hooks";
import type { ItemStatus, ItemView } from "../protocol";
import { count, short } from "./format";
import { type Look, Mark } from "./status";
import { Inline } from "./Text";

const LOOKS: Record<ItemStatus, Look> = {
  open: ["ring", "gray"],
  active: ["spinner", "accent"],
  asking: ["question", "yellow"],
  done: ["passed", "green"],
  blocked: ["barred", "red"],
};

export function tally(items: ItemView[]) {
  const having = (status: ItemStatus) => items.filter((item) => item.status === status).length;
  return { total: items.length, done: having("done"), blocked: having("blocked") };
}

export const tallyText = ({ total, done, blocked }: ReturnType<typeof tally>) =>
  `${done} of ${total} done${blocked ? `, ${blocked} blocked` : ""}`;

function chip(item: ItemView, maxTries?: number) {
  const spent = count(item.tries, "try", "tries");
  switch (item.status) {
    case "done":
      return item.checkpoint ? short(item.checkpoint) : "done";
    case "active":
      return `try ${item.tries + 1}${maxTries ? ` of ${maxTries}` : ""}`;
    case "blocked":
      return `blocked · ${spent}`;
    case "asking":
      return "asking";
    case "open":
      return item.tries ? `${spent} spent` : undefined;
  }
}

type Props = {
  items: ItemView[];
  maxTries?: number;
  most?: number;
  opener?: (commit?: string) => (() => void) | undefined;
};

/** A long plan shows the `most` items around the one at work, until it is opened. */
export function Items({ items, maxTries, most = 12, opener }: Props) {
  const [all, setAll] = useState(false);
  const size = all || items.length <= most + 1 ? items.length : most;
  const active = items.findIndex((item) => item.status === "active");
  const focus = active < 0 ? items.findIndex((item) => item.status !== "done") : active;
  const first = Math.max(0, Math.min(focus - 2, items.length - size));
  return (
    <div class="card">
      <ol class="items">
        {items.slice(first, first + size).map((item, i) => {
          const number = first + i + 1;
          const label = chip(item, maxTries);
          const open = opener?.(item.checkpoint);
          const look = { class: "tag", "data-tone": LOOKS[item.status][1] };
          return (
            <li key={number} data-status={item.status} title={item.verdict}>
              <Mark look={LOOKS[item.status]} />
              <span class="number">{number}</span>
              <span class="grow">
                <Inline text={item.title} />
              </span>
              {item.status === "done" && item.tries > 1 && <small>{item.tries} tries</small>}
              {item.status === "done" && item.checkPassed === false && <small data-tone="red">check failed</small>}
              {open ? (
                <button type="button" {...look} title="Show its diff" onClick={open}>
                  {label}
                </button>
              ) : (
                label && <span {...look}>{label}</span>
              )}
            </li>
          );
        })}
      </ol>
      {size < items.length && (
        <button type="button" class="link wide" onClick={() => setAll(true)}>
          Show all {items.length} items
        </button>
      )}
    </div>
  );
}
