import { useEffect, useRef, useState } from "preact/hooks";
import type { StateView } from "../protocol";
import { get } from "./api";
import { go, runUrl } from "./router";
import { titleOf } from "./rows";

const allowed = () => "Notification" in window && Notification.permission === "granted";
const wanted = () => allowed() && localStorage.getItem("notify") === "on";

export function useNotifySwitch() {
  const [on, setOn] = useState(wanted);
  async function toggle() {
    if (!on) await Notification.requestPermission();
    localStorage.setItem("notify", on ? "off" : "on");
    setOn(wanted());
  }
  return { on, toggle, blocked: !("Notification" in window) || Notification.permission === "denied" };
}

async function notify(after: number, until: number, state: StateView) {
  // The state holds only the newest events, and a burst may be longer.
  for (let last = after; last < until; ) {
    const { rows } = await get("events", { after: last });
    for (const { id, kind, run, text } of rows) {
      if (id > until || (kind !== "ended" && kind !== "needsUser")) continue;
      // The tag makes one notification of what several tabs show.
      const shown = new Notification(titleOf(state, run) ?? "agentloop", { body: text, tag: `event-${id}` });
      shown.onclick = () => {
        focus();
        go(run ? runUrl(run) : "/");
      };
    }
    last = rows.at(-1)?.id ?? until;
  }
}

/** Tells the user, through the browser, of each run that ends or needs them from now on. */
export function useNotifications(state?: StateView) {
  const seen = useRef<number | undefined>(undefined);
  useEffect(() => {
    if (!state) return;
    const [after, newest] = [seen.current, state.events[0]?.id ?? 0];
    seen.current = newest;
    if (after !== undefined && wanted()) notify(after, newest, state).catch(console.warn);
  }, [state]);
}
