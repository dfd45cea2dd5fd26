// Keeps what the page shows current: the daemon pushes hints, and each view reads its data again.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Change } from "../protocol";
import { get, type Problem, type Reads, request } from "./api";

const EVERYTHING: Change = { transcript: false };
const RETRY_MS = { least: 250, most: 3000 };
const listeners = new Set<(change: Change) => void>();

export function announce(change = EVERYTHING) {
  for (const listener of listeners) listener(change);
}

async function listen(tell: (change: Change) => void) {
  const reader = (await request("stream")).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) tell(JSON.parse(line.slice(5)));
  }
}

/** A browser allows six connections to a host, so one tab holds the stream and passes it on to the others. */
export function connect() {
  const tabs = new BroadcastChannel("changes");
  tabs.onmessage = (message) => announce(message.data);
  const tell = (change: Change) => {
    announce(change);
    tabs.postMessage(change);
  };
  navigator.locks.request("stream", async () => {
    for (let wait = RETRY_MS.least; ; wait = Math.min(2 * wait, RETRY_MS.most)) {
      await listen((change) => {
        wait = RETRY_MS.least;
        tell(change);
      }).catch(() => {});
      // The reads that this starts fail as the stream did, which is how every tab learns that it is cut off.
      tell(EVERYTHING);
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  });
}

export function useChanges(listener: (change: Change) => void) {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (change: Change) => latest.current(change);
    listeners.add(call);
    return () => void listeners.delete(call);
  }, []);
}

/** Runs `work` one at a time. Calls that come meanwhile become one more run. */
export function serially(work: () => Promise<void>) {
  let [busy, again] = [false, false];
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      busy = false;
    }
  };
}

export type Loaded<T> = { data?: T; problem?: Problem };

/** A route's answer, read again at each change that `matters` and each new `version`. The last one stays meanwhile. */
export function useLive<R extends keyof Reads>(
  route: R,
  query: Reads[R][0],
  matters = (_: Change) => true,
  version = "",
) {
  const [loaded, setLoaded] = useState<Loaded<Reads[R][1]>>({});
  const asked = useRef({ route, query });
  asked.current = { route, query };
  const read = useMemo(
    () =>
      serially(() =>
        get(asked.current.route, asked.current.query).then(
          (data) => setLoaded({ data }),
          (problem) => setLoaded(({ data }) => ({ data: problem.status ? undefined : data, problem })),
        ),
      ),
    [],
  );
  const key = JSON.stringify([route, query, version]);
  useLayoutEffect(() => void (key && read()), [key, read]);
  useChanges((change) => !change.transcript && (loaded.problem || matters(change)) && read());
  return loaded;
}

/** The state of something that the user sets off. A busy button is `aria-disabled`: `disabled` would drop the focus. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; problem?: Problem }>({});
  async function run(work: () => Promise<unknown>) {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await work();
      setState({});
      announce();
    } catch (problem) {
      setState({ problem: problem as Problem });
    }
  }
  const dismiss = () => state.problem && setState({});
  return { ...state, run, dismiss };
}

/** `value`, once it has stood still for `ms`. */
export function useSettled<T>(value: T, ms: number) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}
