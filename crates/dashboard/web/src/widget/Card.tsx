import type { DryRun, RunView } from "../protocol";
import { MetricFigures } from "../ui/Chart";
import { count, cycleName, KINDS, money } from "../ui/format";
import { Items } from "../ui/Items";
import { Callout, Elapsed } from "../ui/parts";
import { Confinement, Standing, Summary, Tally } from "../ui/Run";
import { CheckTag, HoldoutTag, StatusTag, Tag } from "../ui/status";
import { Inline, Text } from "../ui/Text";

const ITEMS = 6;
const line = (...parts: unknown[]) => parts.filter(Boolean).join(" · ");

export function RunCard({ run, stale }: { run: RunView; stale?: boolean }) {
  const cycles = run.kind !== "task" && run.cycles > 0 && count(run.cycles, cycleName(run.kind).toLowerCase());
  return (
    <>
      <header>
        <div class="grow">
          <h1>
            <Inline text={run.title} />
          </h1>
          <small>{line(run.project, KINDS[run.kind], run.loopStatus?.metric, run.activity)}</small>
        </div>
        <StatusTag status={run.status} />
      </header>
      <Standing run={run} />
      {run.questions.map((question) => (
        <Callout key={question.id} tone="yellow" icon="question">
          <Text text={question.text} lines={6} />
          <p class="muted">Answer in this chat.</p>
        </Callout>
      ))}
      <Summary run={run} lines={4} />
      {run.loopStatus && <MetricFigures status={run.loopStatus} />}
      {run.items.length > 0 && <Items items={run.items} maxTries={run.maxTries} most={ITEMS} />}
      <footer>
        {run.items.length > 0 && <Tally run={run} />}
        {run.check && <CheckTag check={run.check} />}
        {run.holdout && <HoldoutTag holdout={run.holdout} />}
        <Confinement run={run} />
        {stale && <Tag icon="clock">Not updating</Tag>}
        <small class="end">
          {line(cycles, run.costUsd && money(run.costUsd), " ").trimStart()}
          <Elapsed from={run.createdAt} to={run.endedAt} />
        </small>
      </footer>
    </>
  );
}

export function DryRunCard({ dry }: { dry: DryRun }) {
  return (
    <>
      <header>
        <div class="grow">
          <h1>
            <Inline text={dry.title} />
          </h1>
          <small>{line(dry.project, KINDS[dry.kind], dry.engine, dry.verify && `check: ${dry.verify}`)}</small>
        </div>
        <Tag icon="dashed">Dry run</Tag>
      </header>
      {dry.problems.map((problem) => (
        <Callout key={problem} tone="red" icon="warning">
          <Inline text={problem} />
        </Callout>
      ))}
      {dry.items.length > 0 && <Items items={dry.items} most={ITEMS} />}
      {dry.notes.map((note) => (
        <p key={note} class="note">
          <Inline text={note} />
        </p>
      ))}
    </>
  );
}
