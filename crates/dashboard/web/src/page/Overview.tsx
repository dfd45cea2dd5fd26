import type { StateView } from "../protocol";
import { count } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Callout, Empty, Section } from "../ui/parts";
import { Inline } from "../ui/Text";
import { NeedsYou, needCount } from "./NeedsYou";
import { RunRows } from "./rows";
import { View } from "./View";

export const activeRuns = (state: StateView) => state.status.live.filter((run) => run.status !== "queued");

const NewRun = () => (
  <a class="button primary" href="/new">
    <Icon name="plus" />
    Start a run
  </a>
);

function NoEngine({ state: { status } }: { state: StateView }) {
  if (status.engines.some((engine) => engine.ready)) return null;
  return (
    <Callout tone="yellow" icon="warning">
      <strong>No engine is ready, so nothing can run yet.</strong>
      {status.engines.map(({ name, problem, remedy }) => (
        <p key={name} class="muted">
          <Inline text={`${name}: ${problem ?? ""} ${remedy ?? ""}`} />
        </p>
      ))}
    </Callout>
  );
}

export function Overview({ state }: { state: StateView }) {
  const { recent, queued } = state.status;
  const active = activeRuns(state);
  const queue = queued > 0 && (
    <a class="link end" href="/queue">
      {queued} queued
    </a>
  );
  const all = (
    <a class="link end" href="/runs">
      All runs
    </a>
  );
  if (!active.length && !recent.length && !queued && !needCount(state)) {
    return (
      <View title="Overview">
        <NoEngine state={state} />
        <Empty icon="logo" title="No runs yet">
          <p>Give agents a plan and walk away. You come back to a branch where every step was checked and judged.</p>
          <div class="tools">
            <NewRun />
            <a class="button" href="/connector">
              Connect Claude or ChatGPT
            </a>
          </div>
          <small>
            Or, in a project with a PLAN.md: <code>agentloop run</code>
          </small>
        </Empty>
      </View>
    );
  }
  return (
    <View title="Overview">
      <NeedsYou state={state} />
      <NoEngine state={state} />
      <Section title="Active" aside={queue}>
        {active.length ? (
          <RunRows runs={active} />
        ) : (
          <p class="card quiet">
            Nothing is running.
            <NewRun />
          </p>
        )}
      </Section>
      {recent.length > 0 && (
        <Section title="Recent" aside={all}>
          <RunRows runs={recent} />
        </Section>
      )}
    </View>
  );
}

export function Queue({ state }: { state: StateView }) {
  const front = state.status.live.filter((run) => run.status === "queued");
  const slots = `${count(state.maxConcurrent, "run")} can work at once`;
  return (
    <View title="Queue">
      {front.length ? (
        <Section title="Next to start" aside={<small>{slots}</small>}>
          <RunRows runs={front} />
          {state.status.queued > front.length && (
            <a class="link wide" href="/runs?status=queued">
              All {state.status.queued} queued runs
            </a>
          )}
        </Section>
      ) : (
        <Empty icon="queue" title="The queue is empty">
          <p>{slots}. Any more wait here, and start the moment a slot is free.</p>
          <NewRun />
        </Empty>
      )}
    </View>
  );
}
