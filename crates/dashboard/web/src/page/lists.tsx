// The paged views: runs, messages and events.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Event, EventKind, Kind, MessageKind, Page, StateView, Status } from "../protocol";
import { capital, clock, fullTime, KINDS } from "../ui/format";
import { MessageRow } from "../ui/Messages";
import { Empty, Tabs } from "../ui/parts";
import { type Look, Mark, STATUSES } from "../ui/status";
import { Inline } from "../ui/Text";
import { ReadTrouble } from "./forms";
import { type Loaded, useLive, useSettled } from "./live";
import { params, setParams } from "./router";
import { RunLink, RunRows } from "./rows";
import { View } from "./View";

/** The cursors that led to the present page. A new filter starts again at the first. */
function usePages(filter: object) {
  const key = JSON.stringify(filter);
  const [trail, setTrail] = useState({ key, cursors: [] as string[] });
  const cursors = trail.key === key ? trail.cursors : [];
  function turn(cursors: string[]) {
    setTrail({ key, cursors });
    scrollTo(0, 0);
  }
  return { cursors, cursor: cursors.at(-1), turn };
}

function Paged<T>(props: {
  loaded: Loaded<Page<T>>;
  pages: ReturnType<typeof usePages>;
  empty: ComponentChildren;
  children: (rows: T[]) => ComponentChildren;
}) {
  const { data, problem } = props.loaded;
  const { cursors, turn } = props.pages;
  const next = data?.cursor;
  return (
    <>
      <ReadTrouble problem={problem} />
      {data && (data.rows.length ? props.children(data.rows) : props.empty)}
      {(next || cursors.length > 0) && (
        <nav class="pager" aria-label="Pages">
          <button type="button" class="button" disabled={!cursors.length} onClick={() => turn(cursors.slice(0, -1))}>
            Newer
          </button>
          <small>Page {cursors.length + 1}</small>
          <button
            type="button"
            class="button"
            disabled={!next}
            onClick={() => next && next !== cursors.at(-1) && turn([...cursors, next])}
          >
            Older
          </button>
        </nav>
      )}
    </>
  );
}

function Filter({ name, any, options }: { name: string; any: string; options: string[][] }) {
  return (
    <select
      aria-label={capital(name)}
      value={params()[name] ?? ""}
      onChange={(event) => setParams({ ...params(), [name]: event.currentTarget.value })}
    >
      <option value="">{any}</option>
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Runs() {
  const { status, kind, search } = params();
  const filter = { status: status as Status, kind: kind as Kind, search: useSettled(search, 120) };
  const pages = usePages(filter);
  const loaded = useLive("runs", { ...filter, cursor: pages.cursor, limit: 50 });
  const filtered = status || kind || search;
  const tools = (
    <>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search title or project"
        value={search ?? ""}
        onInput={(event) => setParams({ ...params(), search: event.currentTarget.value })}
      />
      <Filter name="status" any="Any status" options={Object.keys(STATUSES).map((name) => [name, capital(name)])} />
      <Filter name="kind" any="Any kind" options={Object.entries(KINDS)} />
    </>
  );
  const empty = (
    <Empty icon="history" title={filtered ? "No run matches" : "No runs yet"}>
      {!filtered && <p>Every run is listed here, with how it ended and what it cost.</p>}
      <a class="button" href={filtered ? "/runs" : "/new"}>
        {filtered ? "Clear the filters" : "Start a run"}
      </a>
    </Empty>
  );
  return (
    <View title="Runs" tools={tools}>
      <Paged loaded={loaded} pages={pages} empty={empty}>
        {(runs) => <RunRows runs={runs} />}
      </Paged>
    </View>
  );
}

const MESSAGE_KINDS: [MessageKind | "", string][] = [
  ["", "All"],
  ["question", "Questions"],
  ["results", "Results"],
  ["info", "Info"],
];

export function Messages({ state }: { state: StateView }) {
  const kind = params().kind as MessageKind | undefined;
  const pages = usePages({ kind });
  const loaded = useLive("messages", { kind, cursor: pages.cursor });
  const open = new Set(state.status.needsYou.questions.map((question) => question.id));
  const tools = (
    <Tabs
      look="segments"
      label="Kind"
      options={MESSAGE_KINDS}
      value={kind ?? ""}
      onChange={(kind) => setParams({ kind })}
    />
  );
  const empty = (
    <Empty icon="message" title={kind ? "No messages of this kind" : "No messages yet"}>
      <p>
        Agents' questions, your answers and notes from a chat collect here. To write to agents, open a live run and
        press Steer.
      </p>
    </Empty>
  );
  return (
    <View title="Messages" tools={tools}>
      <Paged loaded={loaded} pages={pages} empty={empty}>
        {(messages) => (
          <ul class="card list">
            {messages.map((message) => (
              <MessageRow key={message.id} message={message}>
                <RunLink state={state} id={message.run} />
                {open.has(message.id) && (
                  <a class="link answer" href="/">
                    Answer
                  </a>
                )}
              </MessageRow>
            ))}
          </ul>
        )}
      </Paged>
    </View>
  );
}

const EVENTS: Record<EventKind, Look> = {
  launched: ["play", "accent"],
  progress: ["right", "gray"],
  checkpoint: ["commit", "green"],
  warning: ["warning", "yellow"],
  waiting: ["clock", "yellow"],
  needsUser: ["question", "yellow"],
  ended: ["stop", "gray"],
  landed: ["merge", "purple"],
};

/** The whole log, or one run's part of it. */
export function EventList({ state, run }: { state: StateView; run?: string }) {
  const pages = usePages({ run });
  const loaded = useLive("events", { run, cursor: pages.cursor });
  const empty = (
    <Empty icon="pulse" title="Nothing has happened yet">
      <p>Start a run, and each launch, checkpoint, wait and end is recorded here.</p>
      <a class="button" href="/new">
        Start a run
      </a>
    </Empty>
  );
  const row = (event: Event) => (
    <li key={event.id} class="event">
      <small title={fullTime(event.at)}>{clock(event.at)}</small>
      <Mark look={EVENTS[event.kind]} />
      <span class={event.kind === "progress" ? "grow muted" : "grow"}>
        <Inline text={event.text} />
      </span>
      {!run && <RunLink state={state} id={event.run} />}
    </li>
  );
  return (
    <Paged loaded={loaded} pages={pages} empty={empty}>
      {(events) => <ul class="card list">{events.map(row)}</ul>}
    </Paged>
  );
}
