import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { EngineStatus, RunBrief, StateView } from "../protocol";
import { capital, clock } from "../ui/format";
import { Icon, type IconName, type Tone } from "../ui/Icon";
import { Mark, STATUSES } from "../ui/status";
import { Inline } from "../ui/Text";
import { followTheme, THEMES } from "../ui/themes";
import { needCount } from "./NeedsYou";
import { useNotifySwitch } from "./notify";
import { activeRuns } from "./Overview";
import { runUrl } from "./router";

const chosenTheme = () => THEMES.find((theme) => theme === localStorage.getItem("theme"));
const showTheme = followTheme(chosenTheme);

function Preferences() {
  const [theme, setTheme] = useState<string>(chosenTheme() ?? "");
  const notify = useNotifySwitch();
  function choose(name: string) {
    localStorage.setItem("theme", name);
    setTheme(name);
    showTheme();
  }
  return (
    <div class="preferences">
      <select aria-label="Theme" value={theme} onChange={(event) => choose(event.currentTarget.value)}>
        <option value="">System theme</option>
        {THEMES.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <button
        type="button"
        class="button"
        aria-label="Notifications"
        aria-pressed={notify.on}
        disabled={notify.blocked}
        title={
          notify.blocked ? "The browser blocks notifications from this page" : "Notify me when a run ends or needs me"
        }
        onClick={notify.toggle}
      >
        <Icon name="bell" />
      </button>
    </div>
  );
}

type LinkProps = { href: string; icon?: IconName; title?: string; children: ComponentChildren };

function Link({ href, icon, title, children }: LinkProps) {
  return (
    <a href={href} title={title} aria-current={location.pathname === href ? "page" : undefined}>
      {icon && <Icon name={icon} />}
      {children}
    </a>
  );
}

function Group({ title, runs }: { title: string; runs: RunBrief[] }) {
  if (!runs.length) return null;
  return (
    <div class="group">
      <h2>{title}</h2>
      {runs.map((run) => (
        <Link key={run.id} href={runUrl(run.id)} title={`${capital(run.status)}: ${run.title}`}>
          <Mark look={STATUSES[run.status]} />
          <span class="clip grow">
            <Inline text={run.title} />
          </span>
          {run.itemsTotal && <small>{`${run.itemsDone}/${run.itemsTotal}`}</small>}
        </Link>
      ))}
    </div>
  );
}

export const readyFirst = (engines: EngineStatus[]) => engines.toSorted((a, b) => Number(b.ready) - Number(a.ready));

export function engineState(engine: EngineStatus): [Tone, string] {
  if (!engine.ready) return ["gray", "not ready"];
  if (engine.limitedUntil) return ["yellow", `limited until ${clock(engine.limitedUntil)}`];
  return engine.openNetwork ? ["yellow", "network open"] : ["green", engine.billing ?? "ready"];
}

function Light({ name, state: [tone, text], title }: { name: string; state: [Tone, string]; title?: string }) {
  return (
    <li title={title}>
      <span class="dot" data-tone={tone} />
      {name}
      <small class="end clip">{text}</small>
    </li>
  );
}

export function Rail({ state, online }: { state: StateView; online: boolean }) {
  const { status } = state;
  return (
    <nav id="rail" class="rail" aria-label="Main">
      <a class="button new" href="/new" aria-label="New run" aria-keyshortcuts="n">
        <Icon name="plus" />
        New run
        <kbd class="end">N</kbd>
      </a>
      <div class="places">
        <div class="group">
          {needCount(state) > 0 && (
            <a href="/">
              <Icon name="inbox" tone="yellow" />
              <strong class="grow">Waiting on you</strong>
              <span class="badge">{needCount(state)}</span>
            </a>
          )}
          <Link href="/" icon="home">
            Overview
          </Link>
          <Link href="/runs" icon="history">
            Runs
          </Link>
          <Link href="/queue" icon="queue">
            Queue{status.queued > 0 && <small class="end">{status.queued}</small>}
          </Link>
          <Link href="/messages" icon="message">
            Messages
          </Link>
          <Link href="/events" icon="pulse">
            Event log
          </Link>
          <Link href="/connector" icon="plug">
            Connector
          </Link>
        </div>
        <Group title="Active" runs={activeRuns(state)} />
        <Group title="Recent" runs={status.recent.slice(0, 5)} />
      </div>
      <ul class="lights" aria-label="Status">
        <Light
          name="Daemon"
          state={online ? ["green", state.version] : ["red", "offline"]}
          title={`Up since ${clock(state.startedAt)}`}
        />
        {status.sandbox === "off" && (
          <Light name="Sandbox" state={["yellow", "off"]} title="Agents' code runs unconfined" />
        )}
        {readyFirst(status.engines).map((engine) => (
          <Light
            key={engine.name}
            name={engine.name}
            state={engineState(engine)}
            title={[engine.version, engine.billing, engine.problem, engine.remedy].filter(Boolean).join("\n")}
          />
        ))}
      </ul>
      <Preferences />
    </nav>
  );
}
