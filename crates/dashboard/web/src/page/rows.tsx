import type { RunBrief, StateView } from "../protocol";
import { gain } from "../ui/Chart";
import { capital, clock, figure, KINDS, money } from "../ui/format";
import { tallyText } from "../ui/Items";
import { Ago } from "../ui/parts";
import { Mark, Progress, STATUSES, Tag } from "../ui/status";
import { Inline } from "../ui/Text";
import { runUrl } from "./router";

export function titleOf({ status }: StateView, id?: string) {
  return [...status.needsYou.paused, ...status.live, ...status.recent].find((run) => run.id === id)?.title;
}

export function RunLink({ state, id }: { state: StateView; id?: string }) {
  if (!id) return null;
  return (
    <a class="link clip" href={runUrl(id)}>
      <Inline text={titleOf(state, id) ?? `Run ${id}`} />
    </a>
  );
}

function Result({ run }: { run: RunBrief }) {
  const metric = run.loopStatus;
  if (metric?.best !== undefined) {
    return (
      <>
        <span class="clip">{`${metric.metric} ${figure(metric.best)}`}</span>
        <span data-tone="green">{gain(metric)}</span>
      </>
    );
  }
  if (!run.itemsTotal) return null;
  const counts = { total: run.itemsTotal, done: run.itemsDone ?? 0, blocked: run.itemsBlocked ?? 0 };
  return (
    <>
      {tallyText(counts)}
      <Progress {...counts} />
    </>
  );
}

function RunRow({ run }: { run: RunBrief }) {
  const look = STATUSES[run.status];
  const now = run.status === "running" ? run.activity : run.reason;
  const line = [run.project, KINDS[run.kind], now, run.until && `until ${clock(run.until)}`];
  return (
    <a class="row" href={runUrl(run.id)}>
      <Mark look={look} />
      <span class="what">
        <span>
          <strong class="clip">
            <Inline text={run.title} />
          </strong>
          {run.landed && (
            <Tag tone="purple" icon="merge">
              Landed
            </Tag>
          )}
          {run.landed === false && ["done", "passed", "partial"].includes(run.status) && (
            <Tag icon="merge">To land</Tag>
          )}
        </span>
        <small class="clip">{line.filter(Boolean).join(" · ").replaceAll("`", "")}</small>
      </span>
      <small class="result">
        <Result run={run} />
      </small>
      <span class="state">
        <Tag tone={look[1]}>{capital(run.status)}</Tag>
      </span>
      <small class="cost">{run.costUsd !== undefined && money(run.costUsd)}</small>
      <small class="when">
        <Ago at={run.endedAt ?? run.createdAt} />
      </small>
    </a>
  );
}

export function RunRows({ runs }: { runs: RunBrief[] }) {
  return (
    <ul class="card list">
      {runs.map((run) => (
        <li key={run.id}>
          <RunRow run={run} />
        </li>
      ))}
    </ul>
  );
}
