import type { ComponentChildren } from "preact";
import type { RunDetail, RunView } from "../protocol";
import { Chart } from "./Chart";
import { capital, clock, compact, cycleName, money, short } from "./format";
import { Gates, Workers } from "./Goal";
import { Items, tally, tallyText } from "./Items";
import { Callout, Elapsed, Section } from "./parts";
import { CheckTag, HoldoutTag, Progress, STATUSES, Tag } from "./status";
import { Inline, Text } from "./Text";
import { cycleShowing } from "./Timeline";

export function Confinement({ run }: { run: RunView }) {
  if (run.confinement === "full") return null;
  return (
    <Tag tone="yellow" icon="warning">
      {run.confinement === "off" ? "Sandbox off" : "Network open"}
    </Tag>
  );
}

/** The last of several lines is the remedy, which a check's long output must not push out of sight. */
function Refusal({ reason }: { reason: string }) {
  const lines = reason.trimEnd().split("\n");
  const remedy = lines.length > 1 && lines.pop();
  return (
    <Callout tone="red" icon="merge">
      <Text text={`Not landed. ${lines.join("\n")}`} lines={6} />
      {remedy && (
        <p class="muted">
          <Inline text={remedy} />
        </p>
      )}
    </Callout>
  );
}

/** Why the run stands where it does, and how its landing went. */
export function Standing({ run }: { run: RunView }) {
  const [icon, tone] = STATUSES[run.status];
  const { landing, holdout } = run;
  const until = run.until && `It goes on at ${clock(run.until)}.`;
  return (
    <>
      {(run.reason || until) && (
        <Callout tone={tone} icon={icon}>
          <Text text={[run.reason, until].filter(Boolean).join(" ")} lines={6} />
          {run.remedy && (
            <p class="muted">
              <Inline text={run.remedy} />
            </p>
          )}
        </Callout>
      )}
      {holdout && (holdout.failed > 0 || holdout.void) && (
        <Callout tone="red" icon="shield">
          {holdout.void ?? `${holdout.failed} of ${holdout.total} held-out scenarios failed`}
          {!holdout.void && (run.check?.passed ? ", although the check is green." : ".")}
        </Callout>
      )}
      {landing?.status === "checking" && (
        <Callout tone="accent" icon="spinner">
          <code>{landing.into}</code> has moved, so the checks are running on the merged tree.
        </Callout>
      )}
      {landing?.status === "landed" && (
        <Callout tone="purple" icon="merge">
          Landed on <code>{landing.into}</code>
          {landing.commit && ` as ${short(landing.commit)}`}.
        </Callout>
      )}
      {landing?.status === "refused" && <Refusal reason={landing.reason ?? ""} />}
    </>
  );
}

/** The few facts that stay in sight on a narrow screen, where the rest go below. */
export function Glance({ run }: { run: RunView }) {
  return (
    <p class="glance">
      <small>
        {run.project && `${run.project} · `}
        <Elapsed from={run.createdAt} to={run.endedAt} />
        {run.costUsd !== undefined && ` · ${money(run.costUsd)}`}
      </small>
      <Confinement run={run} />
    </p>
  );
}

/** `at` fixes the time, for a replay. */
export function Facts({ run, at }: { run: RunView; at?: number }) {
  const cycles = run.kind !== "task" && `${run.cycles}${run.maxCycles ? ` of ${run.maxCycles}` : ""}`;
  const facts: [string, ComponentChildren][] = [
    [
      "Run",
      <span key="id" class="mono">
        {run.id}
      </span>,
    ],
    ["Project", run.project],
    ["Branch", run.branch && <span class="mono">{run.branch}</span>],
    ["Engine", [run.engine, run.model].filter(Boolean).join(" · ")],
    ["Check", run.verify ? <span class="mono">{run.verify}</span> : "None"],
    [`${cycleName(run.kind)}s`, cycles],
    ["Launched", clock(run.createdAt)],
    ["Duration", <Elapsed key="elapsed" from={run.createdAt} to={at ?? run.endedAt} />],
    ["Cost", run.costUsd !== undefined && money(run.costUsd)],
    ["Tokens", run.tokens !== undefined && compact(run.tokens)],
  ];
  return (
    <aside class="facts" aria-label="Details">
      <dl>
        {facts.map(
          ([name, value]) =>
            value && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
      <div class="tags">
        {run.check && <CheckTag check={run.check} />}
        {run.holdout && <HoldoutTag holdout={run.holdout} />}
        <Confinement run={run} />
      </div>
      {run.notes.map((note) => (
        <p key={note} class="note">
          <Inline text={note} />
        </p>
      ))}
    </aside>
  );
}

/** A loop's summary only repeats its items or its figures. */
export const Summary = ({ run, lines }: { run: RunView; lines: number }) =>
  run.kind === "task" && run.summary && run.summary !== run.reason ? <Text text={run.summary} lines={lines} /> : null;

export function Tally({ run }: { run: RunView }) {
  const counts = tally(run.items);
  return (
    <small class="tally">
      {tallyText(counts)}
      <Progress {...counts} />
    </small>
  );
}

/** What a run of this kind has achieved: its chart, its gates and workers, its items. */
export function Work({ detail, at, onDiff }: { detail: RunDetail; at?: number; onDiff: (cycle: number) => void }) {
  const { run } = detail;
  function opener(commit?: string) {
    const cycle = cycleShowing(detail.timeline, commit);
    return cycle ? () => onDiff(cycle) : undefined;
  }
  return (
    <>
      <Summary run={run} lines={8} />
      {run.loopStatus && (
        <Section title={run.loopStatus.metric} aside={<small>{capital(run.loopStatus.direction)} is better</small>}>
          <Chart status={run.loopStatus} cycles={detail.timeline} />
        </Section>
      )}
      {run.kind === "goal" && <Gates run={run} />}
      {run.items.length > 0 && (
        <Section title="Items" aside={<Tally run={run} />}>
          <Items items={run.items} maxTries={run.maxTries} opener={opener} />
        </Section>
      )}
      {run.kind === "goal" && <Workers run={run} sessions={detail.sessions} at={at} />}
    </>
  );
}
