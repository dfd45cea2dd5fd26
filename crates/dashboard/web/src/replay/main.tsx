import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Cycle, Replay } from "../protocol";
import { Diff } from "../ui/Diff";
import { capital, cycleName, duration, KINDS } from "../ui/format";
import { Icon } from "../ui/Icon";
import { MessageRow } from "../ui/Messages";
import { Callout, Empty, Tabs } from "../ui/parts";
import { Facts, Standing, Work } from "../ui/Run";
import { StatusTag } from "../ui/status";
import { Inline } from "../ui/Text";
import { outcomeOf, place, Timeline, workerOf } from "../ui/Timeline";
import { Transcript } from "../ui/Transcript";
import { followTheme } from "../ui/themes";
import { detailAt, moments } from "./frames";

const STEP_MS = 450;
const replay: Replay = JSON.parse(document.getElementById("replay")?.textContent ?? "");
const all = moments(replay);
const END = all.length - 1;

function Scrubber({ position, onSeek }: { position: number; onSeek: (position: number) => void }) {
  const [playing, setPlaying] = useState(false);
  useEffect(() => {
    if (!playing) return;
    if (position === END) return setPlaying(false);
    const timer = setTimeout(() => onSeek(position + 1), STEP_MS);
    return () => clearTimeout(timer);
  }, [playing, position, onSeek]);
  function toggle() {
    if (!playing && position === END) onSeek(0);
    setPlaying(!playing);
  }
  const time = (position: number) => duration((all[position]?.at ?? 0) - replay.detail.run.createdAt);
  return (
    <footer class="scrubber">
      <button type="button" class="button primary" onClick={toggle}>
        <Icon name={playing ? "pause" : "play"} />
        {playing ? "Pause" : "Play"}
      </button>
      <div class="grow">
        <div class="marks">
          {all.map((moment, i) => {
            const cycle = "cycle" in moment && replay.detail.timeline[moment.cycle];
            if (!cycle) return null;
            const [[, tone]] = outcomeOf(cycle, replay.detail.run.kind);
            return <span key={i} data-tone={tone} style={{ left: `${(100 * i) / END}%` }} />;
          })}
        </div>
        <input
          type="range"
          aria-label="Position"
          aria-valuetext={time(position)}
          max={END}
          value={position}
          onInput={(event) => onSeek(event.currentTarget.valueAsNumber)}
        />
      </div>
      <small>
        <span>{time(position)}</span> <span>/ {time(END)}</span>
      </small>
    </footer>
  );
}

function Player() {
  const [position, setPosition] = useState(END);
  const [tab, setTab] = useState("transcript");
  const [diffCycle, setDiffCycle] = useState<number | null>(null);
  const past = all.slice(0, position + 1);
  const detail = position === END ? replay.detail : detailAt(replay.detail, past);
  const { run, timeline, messages } = detail;
  const at = past.at(-1)?.at;
  const step = past.findLast((moment) => "session" in moment);
  const session = step && detail.sessions.find(({ number }) => number === replay.detail.sessions[step.session]?.number);
  const diff = replay.diffs.find(({ cycle }) => cycle === diffCycle);
  const history = useRef<HTMLDivElement>(null);

  function show(tab: string) {
    setTab(tab);
    history.current?.scrollIntoView({ block: "nearest" });
  }
  function showDiff(cycle: number) {
    setDiffCycle(cycle);
    show("diff");
  }
  function showTranscript(cycle: Cycle) {
    const { sessions } = replay.detail;
    const worker = workerOf(sessions, cycle);
    const index = worker ? sessions.indexOf(worker) : -1;
    if (index >= 0) setPosition(all.findLastIndex((moment) => "session" in moment && moment.session === index));
    show("transcript");
  }
  const tabs: [string, string][] = [
    ["transcript", "Transcript"],
    ["diff", "Diff"],
  ];
  if (replay.detail.messages.length) tabs.push(["messages", "Messages"]);
  return (
    <>
      <main class="player">
        <header class="headline">
          <small class="brand">
            <Icon name="logo" tone="accent" />
            agentloop replay
          </small>
          <h1>
            <Inline text={run.title} />
          </h1>
          <p>
            <StatusTag status={run.status} />
            <span class="muted">{KINDS[run.kind]}</span>
          </p>
        </header>
        <Facts run={run} at={at} />
        <div class="stack">
          <Standing run={run} />
          <Work detail={detail} at={at} onDiff={showDiff} />
        </div>
        <div class="history" ref={history}>
          <Tabs label="Parts of the run" options={tabs} value={tab} onChange={setTab} />
          {tab === "transcript" &&
            (step && session ? (
              <>
                <small>{`${capital(session.role)} · ${place(run.kind, session.cycle, session.item).toLowerCase()}`}</small>
                <Transcript
                  key={step.session}
                  entries={replay.transcripts[step.session]?.slice(0, step.entries) ?? []}
                />
              </>
            ) : (
              <Empty icon="terminal" title="No session has started" />
            ))}
          {tab === "diff" && (
            <>
              <select
                aria-label="Changes"
                value={diffCycle ?? ""}
                onChange={({ currentTarget: { value } }) => setDiffCycle(value ? Number(value) : null)}
              >
                {replay.diffs.map(({ cycle }) => (
                  <option key={cycle} value={cycle ?? ""}>
                    {cycle === null ? "The whole run" : `${cycleName(run.kind)} ${cycle}`}
                  </option>
                ))}
              </select>
              <Diff text={diff?.text ?? ""} />
              {diff?.note && (
                <Callout tone="yellow" icon="info">
                  {diff.note}
                </Callout>
              )}
            </>
          )}
          {tab === "messages" && (
            <ul class="card list">
              {messages.map((message) => (
                <MessageRow key={message.id} message={message} />
              ))}
            </ul>
          )}
        </div>
        <div>
          <Timeline run={run} cycles={timeline} onDiff={showDiff} onTranscript={showTranscript} />
        </div>
      </main>
      <Scrubber position={position} onSeek={setPosition} />
    </>
  );
}

followTheme();
document.title = `${replay.detail.run.title} · agentloop replay`;
render(<Player />, document.body.appendChild(document.createElement("div")));
