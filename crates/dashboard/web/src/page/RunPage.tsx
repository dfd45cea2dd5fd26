import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { RunDetail, StateView } from "../protocol";
import { KINDS } from "../ui/format";
import { Icon } from "../ui/Icon";
import { MessageRow } from "../ui/Messages";
import { Empty, Tabs } from "../ui/parts";
import { Facts, Glance, Standing, Work } from "../ui/Run";
import { StatusTag } from "../ui/status";
import { Inline } from "../ui/Text";
import { Controls } from "./Controls";
import { ReadTrouble, Trouble } from "./forms";
import { EventList } from "./lists";
import { useAction, useLive } from "./live";
import { Ask } from "./NeedsYou";
import { params, setParams } from "./router";
import { DiffTab, DocumentTab, HoldoutTab, showDiff, TimelineTab, TranscriptTab } from "./tabs";
import { View } from "./View";

function History({ detail, state }: { detail: RunDetail; state: StateView }) {
  const { run, messages } = detail;
  const conversation = (
    <ul class="card list">
      {messages.map((message) => (
        <MessageRow key={message.id} message={message} />
      ))}
    </ul>
  );
  const all: [string, unknown, ComponentChildren][] = [
    [run.kind === "goal" ? "Ledger" : "Timeline", run.kind !== "task", <TimelineTab key="timeline" detail={detail} />],
    ["Transcript", true, <TranscriptTab key="transcript" detail={detail} />],
    ["Diff", run.project, <DiffTab key="diff" detail={detail} />],
    ["Report", true, <DocumentTab key="report" detail={detail} part="report" />],
    ["Worklog", run.kind === "metric", <DocumentTab key="worklog" detail={detail} part="worklog" />],
    ["Holdout", run.holdout, <HoldoutTab key="holdout" detail={detail} />],
    ["Messages", messages.length, conversation],
    ["Events", true, <EventList key="events" state={state} run={run.id} />],
  ];
  const tabs = all
    .filter(([, offered]) => offered)
    .map(([label, , body]) => ({ name: label.toLowerCase(), label, body }));
  const tab = tabs.find(({ name }) => name === params().tab) ?? tabs[0];

  // A transcript or a diff needs the whole screen, and the link that opened it may be far above or below.
  const box = useRef<HTMLDivElement>(null);
  const { search } = location;
  useLayoutEffect(() => {
    if (/tab=(transcript|diff)/.test(search)) box.current?.scrollIntoView();
  }, [search]);
  return (
    <div class={search ? "history chosen" : "history"} ref={box}>
      <Tabs
        label="Parts of the run"
        options={tabs.map(({ name, label }) => [name, label])}
        value={tab?.name ?? ""}
        onChange={(tab) => setParams({ tab })}
      />
      {tab?.body}
    </div>
  );
}

export function RunPage({ id, state }: { id: string; state: StateView }) {
  const { data: detail, problem } = useLive("detail", { id }, (change) => change.run?.startsWith(id) ?? true);
  const action = useAction();
  const crumbs = (
    <nav class="crumbs" aria-label="Breadcrumb">
      <a href="/runs">Runs</a>
      <Icon name="right" />
      <span class="clip">
        <Inline text={detail?.run.title ?? id} />
      </span>
    </nav>
  );
  if (!detail) {
    return (
      <View title={crumbs}>
        {problem?.status === 404 ? (
          <Empty icon="search" title="There is no such run">
            <p>It may have been pruned, or the link may be cut short.</p>
            <a class="button" href="/runs">
              All runs
            </a>
          </Empty>
        ) : (
          <ReadTrouble problem={problem} />
        )}
      </View>
    );
  }
  const { run } = detail;
  return (
    <View title={crumbs} tools={<Controls run={run} action={action} />}>
      <div class="run">
        <header class="headline">
          <h1>
            <Inline text={run.title} />
          </h1>
          <p>
            <StatusTag status={run.status} />
            <span class="muted">
              <Inline text={[KINDS[run.kind], run.activity].filter(Boolean).join(" · ")} />
            </span>
          </p>
          <Glance run={run} />
        </header>
        <Facts run={run} />
        <div class="stack">
          <Trouble problem={action.problem} />
          <Standing run={run} />
          {run.questions.length > 0 && (
            <div class="card needs">
              {run.questions.map((question) => (
                <Ask key={question.id} question={question} />
              ))}
            </div>
          )}
          <Work detail={detail} onDiff={showDiff} />
          <History detail={detail} state={state} />
        </div>
      </div>
    </View>
  );
}
