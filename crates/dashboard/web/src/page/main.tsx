import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { StateView } from "../protocol";
import { Icon } from "../ui/Icon";
import { Empty } from "../ui/parts";
import { adoptToken } from "./api";
import { Connector } from "./Connector";
import { Trouble } from "./forms";
import { onKey } from "./keys";
import { Launcher } from "./Launcher";
import { EventList, Messages, Runs } from "./lists";
import { announce, connect, useLive } from "./live";
import { needCount } from "./NeedsYou";
import { useNotifications } from "./notify";
import { Overview, Queue } from "./Overview";
import { Rail } from "./Rail";
import { RunPage } from "./RunPage";
import { usePath } from "./router";
import { titleOf } from "./rows";
import { View } from "./View";

const runAt = (path: string) => /^\/runs\/([^/]+)/.exec(path)?.[1];

function Route({ path, state }: { path: string; state: StateView }) {
  const id = runAt(path);
  if (id) return <RunPage key={id} id={id} state={state} />;
  switch (path) {
    case "/runs":
      return <Runs />;
    case "/queue":
      return <Queue state={state} />;
    case "/messages":
      return <Messages state={state} />;
    case "/events":
      return (
        <View title="Event log">
          <EventList state={state} />
        </View>
      );
    case "/connector":
      return <Connector />;
    case "/new":
      return <Launcher state={state} />;
    default:
      return <Overview state={state} />;
  }
}

/** A tab can outlast the daemon that served it, and the next version's views may differ. */
function useUpgrade(version?: string) {
  const served = useRef(version);
  served.current ??= version;
  useEffect(() => {
    if (version && version !== served.current) location.reload();
  }, [version]);
}

function App() {
  const path = usePath();
  const { data: state, problem } = useLive("state", {});
  const [menu, setMenu] = useState(false);
  const needs = state ? needCount(state) : 0;
  const title = state && titleOf(state, runAt(path));
  useNotifications(state);
  useUpgrade(state?.version);
  useEffect(() => {
    document.title = `${needs ? `(${needs}) ` : ""}${title ? `${title} · ` : ""}agentloop`;
  }, [needs, title]);
  useEffect(() => {
    const close = () => setMenu(false);
    const onEscape = (event: KeyboardEvent) => event.key === "Escape" && close();
    addEventListener("popstate", close);
    addEventListener("keydown", onEscape);
    return () => {
      removeEventListener("popstate", close);
      removeEventListener("keydown", onEscape);
    };
  }, []);

  if (!state) {
    return (
      <main class="alone">
        {problem?.status === 401 ? (
          <Empty icon="logo" title="This browser is not signed in">
            <p>
              Run <code>agentloop open</code> in a terminal. It opens this page with a link that carries the token.
            </p>
          </Empty>
        ) : (
          <Trouble problem={problem} />
        )}
      </main>
    );
  }
  return (
    <div class="app" data-menu={menu}>
      <button type="button" class="button skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to content
      </button>
      <div class="side">
        <header>
          <a class="brand" href="/">
            <Icon name="logo" tone="accent" />
            agentloop
          </a>
          <button
            type="button"
            class="button menu"
            aria-label="Menu"
            aria-controls="rail"
            aria-expanded={menu}
            onClick={() => setMenu(!menu)}
          >
            {needs > 0 && <span class="badge">{needs}</span>}
            <Icon name={menu ? "close" : "menu"} />
          </button>
        </header>
        <Rail state={state} online={!problem} />
      </div>
      <main tabIndex={-1}>
        {problem && (
          <p class="offline" role="alert">
            <Icon name="spinner" />
            The daemon does not answer. This page catches up as soon as it is back.
          </p>
        )}
        <Route path={path} state={state} />
      </main>
    </div>
  );
}

adoptToken();
addEventListener("hashchange", () => adoptToken() && announce());
addEventListener("keydown", onKey);
render(<App />, document.body.appendChild(document.createElement("div")));
connect();
