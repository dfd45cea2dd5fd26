import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Cycle, Kind, Outcome, RunView, SessionView } from "../protocol";
import { count, cycleName, duration, figure, money, short } from "./format";
import { Icon } from "./Icon";
import { CheckTag, HoldoutTag, Lines, type Look, Mark, Tag } from "./status";
import { Inline, Text } from "./Text";

const OUTCOMES: Record<Outcome, [Look, string]> = {
  accepted: [["passed", "green"], "Accepted"],
  rejected: [["failed", "red"], "Rejected"],
  blocked: [["barred", "red"], "Blocked"],
  asked: [["question", "yellow"], "Asked"],
  unchanged: [["ring", "gray"], "No change"],
  conflict: [["warning", "yellow"], "Conflict"],
  baseline: [["dashed", "gray"], "Baseline"],
};

/** In a metric loop a discard is routine, not a failure. */
export function outcomeOf(cycle: Cycle, kind: Kind): [Look, string] {
  if (kind === "metric" && cycle.outcome === "accepted") return [["passed", "green"], "Kept"];
  if (kind === "metric" && cycle.outcome === "rejected") return [["slashed", "gray"], "Discarded"];
  return OUTCOMES[cycle.outcome];
}

export function place(kind: Kind, cycle: number, item?: number, attempt?: number) {
  const parts = [`${cycleName(kind)} ${cycle}`, item && `item ${item}`, attempt && `try ${attempt}`];
  return parts.filter(Boolean).join(" · ");
}

/** The cycle whose diff is that of `commit`. A goal loop's iteration has one diff, however many attempts it set aside. */
export function cycleShowing(cycles: Cycle[], commit?: string) {
  const number = commit && cycles.find((cycle) => cycle.checkpoint === commit || cycle.kept === commit)?.number;
  const peers = cycles.filter((cycle) => cycle.number === number);
  const shown = peers.find((cycle) => cycle.checkpoint)?.checkpoint ?? peers.find((cycle) => cycle.kept)?.kept;
  return number && shown === commit ? number : undefined;
}

/** The worker that a cycle judged. A question spends no cycle, so several workers may share its number. */
export const workerOf = (sessions: SessionView[], { number, item, at }: Cycle) =>
  sessions.findLast(
    (session) =>
      session.role === "worker" && session.cycle === number && session.item === item && session.startedAt <= at,
  );

/** A failed check's reason ends with some of its output, which reads best apart and in a fixed width. */
function wordsOf({ detail, worker, check }: Cycle): [words?: string, excerpt?: string] {
  const [reason, ...rest] = detail?.split("\n") ?? [];
  const excerpt = rest.join("\n").trim();
  return excerpt && check?.output?.includes(excerpt) ? [reason, excerpt] : [detail || worker];
}

type Links = { cycles: Cycle[]; onDiff: (cycle: number) => void; onTranscript: (cycle: Cycle) => void };

function CycleCard({ cycle, cycles, run, onDiff, onTranscript }: Links & { cycle: Cycle; run: RunView }) {
  const [look, outcome] = outcomeOf(cycle, run.kind);
  const commit = cycle.checkpoint ?? cycle.kept;
  const diff = cycleShowing(cycles, commit);
  const baseline = cycle.outcome === "baseline";
  const spent = [cycle.durationMs && duration(cycle.durationMs), cycle.costUsd && money(cycle.costUsd)];
  const [words, excerpt] = wordsOf(cycle);
  return (
    <li>
      <Mark look={look} />
      <article class="card cycle">
        <header>
          <h3>
            <Inline text={cycle.title} />
          </h3>
          {!baseline && <small>{place(run.kind, cycle.number, cycle.item, cycle.attempt)}</small>}
          <small class="end">{spent.filter(Boolean).join(" · ")}</small>
        </header>
        {words && <Text text={words} lines={4} />}
        {excerpt && <Text text={excerpt} lines={4} mono />}
        <div class="folds">
          {cycle.detail && cycle.worker && (
            <details>
              <summary>The worker's account</summary>
              <Text text={cycle.worker} />
            </details>
          )}
          {cycle.check?.output && cycle.check.output.trim() !== excerpt && (
            <details>
              <summary>Check output{cycle.check.exitCode ? ` (exit ${cycle.check.exitCode})` : ""}</summary>
              <Text text={cycle.check.output} lines={30} mono />
            </details>
          )}
        </div>
        <footer>
          <Tag tone={look[1]}>{outcome}</Tag>
          {cycle.value !== undefined && <Tag>{`${run.loopStatus?.metric ?? ""} ${figure(cycle.value)}`}</Tag>}
          {Object.entries(cycle.metrics ?? {}).map(([name, value]) => (
            <Tag key={name}>{`${name} ${figure(value)}`}</Tag>
          ))}
          {cycle.check && <CheckTag check={cycle.check} />}
          {cycle.holdout && <HoldoutTag holdout={cycle.holdout} />}
          {cycle.verdict && <Tag>Critic: {cycle.verdict}</Tag>}
          <span class="end">
            {cycle.diffstat && cycle.diffstat.files > 0 && <Lines stat={cycle.diffstat} />}
            {commit && !diff && <small class="mono">{short(commit)}</small>}
            {commit && diff && (
              <button type="button" class="link" title="Show its diff" onClick={() => onDiff(diff)}>
                <Icon name="commit" />
                <span class="mono">{short(commit)}</span>
              </button>
            )}
            {!baseline && (
              <button type="button" class="link" onClick={() => onTranscript(cycle)}>
                Transcript
              </button>
            )}
          </span>
        </footer>
      </article>
    </li>
  );
}

const AT_ONCE = 40;

/** Newest first. `children` go on top, for the work that has no outcome yet. */
export function Timeline(props: Links & { run: RunView; children?: ComponentChildren }) {
  const { cycles, children, ...rest } = props;
  const [most, setMost] = useState(AT_ONCE);
  const hidden = Math.max(0, cycles.length - most);
  return (
    <>
      <ol class="timeline">
        {children}
        {cycles
          .slice(hidden)
          .map((cycle, i) => <CycleCard key={hidden + i} cycle={cycle} cycles={cycles} {...rest} />)
          .reverse()}
      </ol>
      {hidden > 0 && (
        <button type="button" class="link wide" onClick={() => setMost(most + AT_ONCE)}>
          Show earlier ({count(hidden, "entry", "entries")})
        </button>
      )}
    </>
  );
}
