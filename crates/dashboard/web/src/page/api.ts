import type * as P from "../protocol";

type OneRun = { id: string };

/** Each route's request and answer. */
export type Reads = {
  state: [object, P.StateView];
  runs: [P.ListRuns, P.Page<P.RunBrief>];
  messages: [P.ListMessages, P.Page<P.Message>];
  events: [P.ListEvents, P.Page<P.Event>];
  detail: [OneRun, P.RunDetail];
  read: [P.ReadRun, P.TextPage];
  holdout: [OneRun, P.TextPage];
  connector: [object, P.ConnectorView];
} & Record<`runs/${string}/transcript`, [P.ReadTranscript, P.TranscriptPage]>;

type Writes = {
  control: [P.ControlRun, P.RunView];
  land: [P.LandRun, P.RunView];
  messages: [P.SendMessage, P.Message];
  connector: [P.ChangeConnector, P.ConnectorView];
} & Record<"dispatch" | "loop" | "metric" | "goal", [P.Launch, P.Launched]>;

export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly remedy: string,
  ) {
    super(message);
  }
}

/** Moves the token from the link's fragment into this origin's storage, and out of the address bar. */
export function adoptToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export function queryOf(values: object) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export async function request(path: string, body?: object) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}`, "content-type": "application/json" };
  const sent = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`/api/${path}`, { headers, ...sent }).catch(() => {
    throw new Problem(0, "The daemon does not answer.", "Start it with `agentloop serve`.");
  });
  if (response.ok) return response;
  const { error }: { error: P.ApiError } = await response.json();
  throw new Problem(response.status, error.cause, error.remedy);
}

export async function get<R extends keyof Reads>(route: R, query: Reads[R][0]): Promise<Reads[R][1]> {
  return (await request(route + queryOf(query))).json();
}

export async function post<R extends keyof Writes>(route: R, body: Writes[R][0]): Promise<Writes[R][1]> {
  return (await request(route, body)).json();
}
