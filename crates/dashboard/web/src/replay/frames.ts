// A replay holds a run as it ended. These functions work out how it stood at each earlier moment.
import type { Cycle, ItemView, Replay, RunDetail, SessionView } from "../protocol";

/** A session is shown in at most this many steps. */
const STEPS = 8;

export type Moment = { at: number } & ({ session: number; entries: number } | { cycle: number } | { edge: true });

/** In order: the start, each session's steps, each cycle's outcome, the end. `session` and `cycle` are indexes. */
export function moments({ detail: { run, sessions, timeline }, transcripts }: Replay): Moment[] {
  const endOf = (session: SessionView) => session.endedAt ?? session.startedAt;
  const steps = sessions.flatMap((view, session) => {
    const total = transcripts[session]?.length ?? 0;
    const length = Math.max(1, Math.min(STEPS, total));
    return Array.from({ length }, (_, i) => ({
      // Entries carry no time of their own, so they are spread over their session.
      at: view.startedAt + ((endOf(view) - view.startedAt) * i) / length,
      session,
      entries: Math.ceil((total * (i + 1)) / length),
    }));
  });
  const outcomes = timeline.map(({ at }, cycle) => ({ at, cycle }));
  const between = [...outcomes, ...steps].sort((a, b) => a.at - b.at);
  const end = run.endedAt ?? between.at(-1)?.at ?? run.createdAt;
  return [{ at: run.createdAt, edge: true }, ...between, { at: end, edge: true }];
}

function itemAt(item: ItemView, number: number, seen: Cycle[], working: SessionView[]): ItemView {
  const closed = item.checkpoint ? seen.some((cycle) => cycle.checkpoint === item.checkpoint) : item.tries === 0;
  const last = seen.findLast((cycle) => cycle.item === number);
  if (item.status === "done" && (closed || last?.outcome === "accepted")) return item;
  const tries = seen.filter((cycle) => cycle.item === number && cycle.outcome !== "asked").length;
  if (working.some((session) => session.item === number)) return { title: item.title, tries, status: "active" };
  const status = last?.outcome === "blocked" ? "blocked" : last?.outcome === "asked" ? "asking" : "open";
  return { title: item.title, tries, status };
}

function sum(values: (number | undefined)[]) {
  const known = values.filter((value) => value !== undefined);
  return known.length ? known.reduce((a, b) => a + b) : undefined;
}

/** The run once the moments in `past` have happened. */
export function detailAt(detail: RunDetail, past: Moment[]): RunDetail {
  const { run } = detail;
  const at = past.at(-1)?.at ?? run.createdAt;
  const timeline = detail.timeline.slice(0, past.filter((moment) => "cycle" in moment).length);
  const begun = new Set(past.flatMap((moment) => ("session" in moment ? [moment.session] : [])));
  const sessions = detail.sessions
    .filter((_, i) => begun.has(i))
    .map((session) => ((session.endedAt ?? at) > at ? { ...session, endedAt: undefined } : session));
  const ended = sessions.filter((session) => session.endedAt !== undefined);
  const working = sessions.filter((session) => session.endedAt === undefined);
  const accepted = timeline.filter((cycle) => cycle.outcome === "accepted" || cycle.outcome === "baseline");
  return {
    timeline,
    sessions,
    messages: detail.messages.filter((message) => message.at <= at),
    run: {
      ...run,
      ...{ reason: undefined, until: undefined, summary: undefined, landing: undefined },
      status: past.length > 1 ? "running" : "queued",
      items: run.items.map((item, i) => itemAt(item, i + 1, timeline, working)),
      cycles: Math.max(sessions.at(-1)?.cycle ?? 0, timeline.at(-1)?.number ?? 0),
      costUsd: sum(ended.map((session) => session.costUsd)),
      tokens: sum(ended.map((session) => session.tokens)),
      check: accepted.findLast((cycle) => cycle.check)?.check,
      holdout: timeline.findLast((cycle) => cycle.holdout)?.holdout,
      loopStatus: run.loopStatus && { ...run.loopStatus, best: accepted.at(-1)?.value },
    },
  };
}
