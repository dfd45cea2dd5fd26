// What each tab of a run shows.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { ReadRun, RunDetail, SessionView, TextPage } from "../protocol";
import { Diff } from "../ui/Diff";
import { Document } from "../ui/Document";
import { capital, compact, cycleName, money } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Elapsed, Empty } from "../ui/parts";
import { isLive } from "../ui/status";
import { Inline, Text } from "../ui/Text";
import { place, Timeline, workerOf } from "../ui/Timeline";
import { get } from "./api";
import { ReadTrouble, Trouble } from "./forms";
import { LiveTranscript } from "./LiveTranscript";
import { useAction, useLive } from "./live";
import { params, setParams } from "./router";

type Props = { detail: RunDetail };

export const showDiff = (cycle: number) => setParams({ tab: "diff", cycle });
const showSession = (session?: SessionView) => setParams({ tab: "transcript", session: session?.number });

export function TimelineTab({ detail: { run, timeline, sessions } }: Props) {
  const working = isLive(run.status) ? sessions.filter((session) => session.endedAt === undefined) : [];
  if (!timeline.length && !working.length) {
    return (
      <Empty icon="history" title={isLive(run.status) ? "Nothing has finished yet" : "Nothing was judged"}>
        <p>Each try appears here with its check, its verdict and its cost.</p>
      </Empty>
    );
  }
  return (
    <Timeline
      run={run}
      cycles={timeline}
      onDiff={showDiff}
      onTranscript={(cycle) => showSession(workerOf(sessions, cycle))}
    >
      {working.map((session) => (
        <li key={`session ${session.number}`}>
          <Icon name="spinner" tone="accent" />
          <article class="card cycle">
            <header>
              <h3>
                <Inline text={run.items[(session.item ?? 0) - 1]?.title ?? run.title} />
              </h3>
              <small>{place(run.kind, session.cycle, session.item)}</small>
              <small class="end">
                <Elapsed from={session.startedAt} />
              </small>
            </header>
            <footer>
              <span class="tag" data-tone="accent">
                {capital(session.role)} at work
              </span>
              <button type="button" class="link end" onClick={() => showSession(session)}>
                Watch live
              </button>
            </footer>
          </article>
        </li>
      ))}
    </Timeline>
  );
}

export function TranscriptTab({ detail: { run, sessions } }: Props) {
  const chosen = sessions.find((session) => `${session.number}` === params().session);
  const session = chosen ?? sessions.at(-1);
  if (!session) {
    return (
      <Empty icon="terminal" title="No session has started">
        <p>An agent's messages, commands and edits stream here as it works.</p>
      </Empty>
    );
  }
  const name = ({ role, cycle, item }: SessionView) =>
    `${capital(role)} · ${place(run.kind, cycle, item).toLowerCase()}`;
  const spent = [
    session.engine,
    session.tokens && `${compact(session.tokens)} tokens`,
    session.costUsd && money(session.costUsd),
  ];
  return (
    <>
      <div class="tools">
        <select
          aria-label="Session"
          value={chosen?.number ?? ""}
          onChange={(event) => setParams({ tab: "transcript", session: event.currentTarget.value })}
        >
          <option value="">Latest: {name(sessions.at(-1) ?? session)}</option>
          {sessions.map((session) => (
            <option key={session.number} value={session.number}>
              {name(session)}
            </option>
          ))}
        </select>
        <small class="end">{spent.filter(Boolean).join(" · ")}</small>
      </div>
      <LiveTranscript key={session.number} run={run.id} session={session} />
    </>
  );
}

/** A part of a run, a page at a time. It is costly to read, so it is read again only for a new `version`. */
function Paged(props: { request: ReadRun; version: string; children: (text: string) => ComponentChildren }) {
  const { request, version, children } = props;
  const { data: first, problem } = useLive("read", request, () => false, version);
  const [longer, setLonger] = useState<TextPage & { first?: TextPage }>();
  const more = useAction();
  const page = longer && longer.first === first ? longer : first;
  if (!page) return <Trouble problem={problem} />;
  async function readOn({ text, cursor }: TextPage) {
    const next = await get("read", { ...request, cursor });
    setLonger({ ...next, first, text: text + next.text });
  }
  return (
    <>
      {children(page.text)}
      <Trouble problem={more.problem} />
      {page.cursor && (
        <button type="button" class="button" aria-disabled={more.busy} onClick={() => more.run(() => readOn(page))}>
          Load more
        </button>
      )}
    </>
  );
}

export function DiffTab({ detail: { run, timeline } }: Props) {
  const cycle = Number(params().cycle) || undefined;
  const changed = timeline.filter((entry) => entry.number > 0 && (entry.checkpoint || entry.kept));
  const numbers = [...new Set(changed.map((entry) => entry.number))];
  const name = (number: number) => {
    const entries = changed.filter((entry) => entry.number === number);
    const aside = entries.some((entry) => entry.checkpoint) ? "" : " (set aside)";
    return `${cycleName(run.kind)} ${number}${aside}: ${entries
      .map((entry) => entry.title)
      .join("; ")
      .slice(0, 80)}`;
  };
  return (
    <>
      <div class="tools">
        <select
          aria-label="Changes"
          value={cycle ?? ""}
          onChange={(event) => setParams({ tab: "diff", cycle: event.currentTarget.value })}
        >
          <option value="">The whole run</option>
          {numbers.map((number) => (
            <option key={number} value={number}>
              {name(number)}
            </option>
          ))}
        </select>
      </div>
      <Paged
        key={cycle ?? 0}
        version={cycle ? "" : `${timeline.length} ${run.endedAt}`}
        request={{ id: run.id, part: "diff", cycle }}
      >
        {(text) => <Diff text={text} />}
      </Paged>
    </>
  );
}

export function DocumentTab({ detail: { run, timeline }, part }: Props & { part: "report" | "worklog" }) {
  return (
    <Paged version={`${timeline.length} ${run.status} ${run.landing?.status}`} request={{ id: run.id, part }}>
      {(text) => <Document text={text} />}
    </Paged>
  );
}

export function HoldoutTab({ detail: { run } }: Props) {
  const { data, problem } = useLive("holdout", { id: run.id }, (change) => (change.run ?? run.id) === run.id);
  return (
    <>
      <p class="muted">Agents and chats see only the counts. This log never leaves this machine.</p>
      <ReadTrouble problem={problem} />
      {data && (
        <div class="card document">
          <Text text={data.text} lines={2000} mono />
        </div>
      )}
    </>
  );
}
