// Generated from protocol/ by `UPDATE_TYPES=1 cargo test -p agentloop-dashboard`.

export type Action = "pause" | "resume" | "stop" | "cancel";

export type ApiError = { code: Code, cause: string, remedy: string, };

export type Change = { run?: string,
/**
 * Only that run's transcript grew.
 */
transcript: boolean, };

export type ChangeConnector = { action: ConnectorAction,
/**
 * With `startTunnel`; by default the configured one, or the first that is installed.
 */
provider?: TunnelProvider,
/**
 * With `revoke`.
 */
client?: string, };

export type CheckResult = { passed: boolean,
/**
 * Missing if a signal or the timeout ended it.
 */
exitCode?: number, timedOut: boolean, durationMs: number,
/**
 * Standard output and error, bounded.
 */
output?: string, };

export type ClientView = { id: string, name: string, redirectHost: string, grantedAt: number, };

export type Code = "invalid" | "notFound" | "forbidden" | "conflict" | "limit" | "unavailable" | "internal";

export type Confined = "full" | "network" | "off";

export type ConnectorAction = "reveal" | "startTunnel" | "stopTunnel" | "pair" | "revoke" | "rotateKey";

export type ConnectorView = {
/**
 * The MCP endpoint on loopback, without a key.
 */
localUrl: string,
/**
 * The public MCP endpoint, without a key.
 */
publicUrl?: string,
/**
 * Whether the public URL survives a restart.
 */
lasting?: boolean, oauth: boolean, tunnel: TunnelStatus, provider?: TunnelProvider,
/**
 * What is wrong with the tunnel, and the remedy.
 */
problem?: string, clients: Array<ClientView>,
/**
 * Only in the answer to `reveal` and `rotateKey`.
 */
key?: string,
/**
 * Only in the answer to `pair`.
 */
pairingCode?: string, pairingExpiresAt?: number, };

export type ControlRun = {
/**
 * The run's id.
 */
id: string, action: Action,
/**
 * With resume: the new total.
 */
maxCycles?: number,
/**
 * With resume: the new total.
 */
maxIterations?: number,
/**
 * With resume: the new total.
 */
maxCostUsd?: number,
/**
 * With resume: more time, from now.
 */
maxMinutes?: number,
/**
 * With resume: local HH:MM, or RFC 3339.
 */
stopAt?: string,
/**
 * With resume: percent of quota to leave unused.
 */
quotaReserve?: number, };

export type Cycle = {
/**
 * The cycle or iteration, from 1; 0 is a metric's baseline. A goal loop's parallel attempts share one.
 */
number: number, item?: number, title: string,
/**
 * Which try at the item this was.
 */
attempt?: number, outcome: Outcome,
/**
 * The worker's own words.
 */
worker?: string, check?: CheckResult, holdout?: HoldoutResult,
/**
 * Such as `PASS` or `FAIL`.
 */
verdict?: string,
/**
 * The critic's words, or the daemon's reason.
 */
detail?: string, diffstat?: Diffstat,
/**
 * The commit on the run's branch.
 */
checkpoint?: string,
/**
 * The commit that holds work which did not go on the branch.
 */
kept?: string, value?: number,
/**
 * Other metrics that the evaluation printed.
 */
metrics?: { [key in string]: number }, at: number, durationMs?: number, costUsd?: number, tokens?: number, };

export type Diffstat = { files: number, added: number, removed: number, };

export type Direction = "higher" | "lower";

export type DryRun = { dryRun: boolean, kind: Kind, title: string, project?: string, engine?: string,
/**
 * Ticked ones too.
 */
items: Array<ItemView>,
/**
 * Why the launch would be refused. Empty if it would start.
 */
problems: Array<string>, notes: Array<string>, verify?: string, suggestedVerify?: string, setup?: string, maxCycles?: number, };

export type EngineStatus = { name: string, ready: boolean, version?: string,
/**
 * Who pays: a subscription, or an API key.
 */
billing?: string,
/**
 * Why it is not ready.
 */
problem?: string, remedy?: string,
/**
 * Set if its commands share its network access.
 */
openNetwork?: boolean,
/**
 * When its usage limit resets.
 */
limitedUntil?: number, };

export type Entry = { kind: EntryKind, text: string, };

export type EntryKind = "prompt" | "message" | "command" | "output" | "edit" | "tool" | "notice";

export type Event = { id: number, at: number, run?: string, kind: EventKind, text: string, };

export type EventKind = "launched" | "progress" | "checkpoint" | "warning" | "waiting" | "needsUser" | "ended" | "landed";

export type HoldoutResult = { total: number, failed: number,
/**
 * Why this result cannot count as a pass, whatever the counts.
 */
void?: string, };

export type ItemStatus = "open" | "active" | "asking" | "done" | "blocked";

export type ItemView = { title: string, status: ItemStatus,
/**
 * Tries that were judged, the successful one included.
 */
tries: number,
/**
 * The commit that closed it or, if it is blocked or asking, that holds its work aside.
 */
checkpoint?: string,
/**
 * The verdict that closed it, or why it is blocked.
 */
verdict?: string,
/**
 * Whether `verify` passed on its checkpoint.
 */
checkPassed?: boolean, diffstat?: Diffstat, };

export type Kind = "task" | "plan" | "metric" | "goal";

export type LandRun = {
/**
 * The run's id.
 */
id: string,
/**
 * One commit, authored by the user.
 */
squash?: boolean, };

export type Landing = { status: LandingStatus,
/**
 * The branch that receives the work.
 */
into: string, commit?: string,
/**
 * Why it was refused, and what to do.
 */
reason?: string, };

export type LandingStatus = "checking" | "landed" | "refused";

export type Launch = {
/**
 * What to do, with all the context: the agent has not seen this chat.
 */
prompt?: string,
/**
 * A short name for the run.
 */
title?: string,
/**
 * A project's name, or its path.
 */
project?: string,
/**
 * Markdown: one `- [ ]` line an item, with its detail indented below.
 */
plan?: string,
/**
 * A plan in the project. Default PLAN.md.
 */
planFile?: string,
/**
 * The rules that the critic judges by.
 */
guidelines?: string,
/**
 * 1-500. Default: open items times taskRetries.
 */
maxCycles?: number,
/**
 * Failed tries that block an item, 1-10. Default 3.
 */
taskRetries?: number,
/**
 * Spend leftover cycles on improvements.
 */
polish?: boolean,
/**
 * Write a sourced document with web search. Needs createProject.
 */
research?: boolean,
/**
 * Lets another vendor's engine judge. Default: engine.
 */
criticEngine?: string,
/**
 * The critic's model.
 */
criticModel?: string,
/**
 * With inPlace, false makes no commits.
 */
autoCheckpoint?: boolean,
/**
 * What to achieve.
 */
goal?: string,
/**
 * Builds what it measures, and prints `METRIC name=number`.
 */
evalCommand?: string,
/**
 * The name that evalCommand prints.
 */
metric?: string,
/**
 * Which way is better.
 */
direction?: Direction,
/**
 * Globs that workers may change. Leave the evaluator out.
 */
filesInScope?: Array<string>,
/**
 * Stop on reaching this value.
 */
threshold?: number,
/**
 * 1-500.
 */
maxIterations?: number,
/**
 * A new branch's name.
 */
branch?: string,
/**
 * A goal in the project. Default GOAL.md.
 */
goalFile?: string,
/**
 * Background for the supervisor and workers.
 */
context?: string,
/**
 * Parallel workers, 1-16. Default 4.
 */
maxWorkers?: number,
/**
 * The workers' model. Default: model.
 */
workerModel?: string,
/**
 * Failed iterations in a row that end it. Default 3.
 */
maxConsecutiveFailures?: number,
/**
 * Default 300.
 */
supervisorTimeoutSec?: number,
/**
 * One that agentloop_status shows as ready. Usually left out.
 */
engine?: string,
/**
 * Leave out unless the user names one.
 */
model?: string,
/**
 * Such as low, medium or high.
 */
effort?: string,
/**
 * Test command; must exit 0 to pass.
 */
verify?: string,
/**
 * Globs that agents may not change.
 */
protect?: Array<string>,
/**
 * Edit the folder itself, with no undo.
 */
inPlace?: boolean,
/**
 * Make `project` as a new repository.
 */
createProject?: boolean,
/**
 * Stop at this cost.
 */
maxCostUsd?: number,
/**
 * Stop after this long.
 */
maxMinutes?: number,
/**
 * Stop at this time: local HH:MM, or RFC 3339.
 */
stopAt?: string,
/**
 * Percent of the subscription's quota to leave unused.
 */
quotaReserve?: number,
/**
 * Check only; spends nothing.
 */
dryRun?: boolean,
/**
 * Any unique text. A repeated call with it gives the same run.
 */
requestId?: string,
/**
 * A folder of held-out scenarios. Never taken from chat.
 */
holdout?: string, };

export type Launched = RunView | DryRun;

export type ListEvents = { run?: string,
/**
 * Only events with a greater id, oldest first.
 */
after?: number, cursor?: string, };

export type ListMessages = { kind?: MessageKind, run?: string, cursor?: string, };

export type ListRuns = { status?: Status, kind?: Kind,
/**
 * Text in the title or the project's name.
 */
search?: string,
/**
 * Runs of the project that holds this absolute path.
 */
folder?: string,
/**
 * Only runs that have ended.
 */
ended?: boolean, limit?: number, cursor?: string, };

export type LoopStatus = { iteration: number, metric: string, direction: Direction, best?: number, baseline?: number, threshold?: number,
/**
 * The standard deviation of one sample.
 */
noise?: number,
/**
 * The run's status.
 */
status: Status, };

export type Message = { id: string, at: number, from: Sender, kind: MessageKind, text: string, run?: string, replyTo?: string, };

export type MessageKind = "info" | "question" | "results";

export type NeedsYou = { questions: Array<Question>, paused: Array<RunBrief>,
/**
 * Runs whose landing was refused lately. Their `reason` and `remedy` are the landing's.
 */
unlanded: Array<RunBrief>, };

export type Outcome = "accepted" | "rejected" | "blocked" | "asked" | "unchanged" | "conflict" | "baseline";

export type Page<T> = { rows: Array<T>,
/**
 * Present if there is more.
 */
cursor?: string, };

export type Part = "report" | "diff" | "transcript" | "worklog";

export type Question = { id: string, text: string,
/**
 * Missing if a chat asked it.
 */
run?: string, item?: number, };

export type ReadRun = {
/**
 * The run's id.
 */
id: string, part: Part,
/**
 * One cycle's diff or transcript.
 */
cycle?: number,
/**
 * Whose transcript.
 */
role?: Role,
/**
 * Limits a diff to a file or folder.
 */
path?: string,
/**
 * From the previous page; or `last`, for the end of a transcript.
 */
cursor?: string, };

export type ReadTranscript = {
/**
 * A session's number in its run.
 */
session: number,
/**
 * Entries from this offset on. With neither this nor `before`, the last page.
 */
from?: number,
/**
 * The page that ends at this offset.
 */
before?: number, };

export type Replay = { detail: RunDetail,
/**
 * One for each of `detail.sessions`.
 */
transcripts: Array<Array<Entry>>,
/**
 * The whole run's first, then each cycle's that has one.
 */
diffs: Array<ReplayDiff>, };

export type ReplayDiff = { cycle: number | null, text: string,
/**
 * Why `text` is not the whole diff.
 */
note: string | null, };

export type Role = "worker" | "critic" | "supervisor" | "fixer";

export type RunBrief = { id: string, kind: Kind, title: string, project?: string, status: Status, reason?: string, remedy?: string, until?: number, activity?: string, itemsTotal?: number, itemsDone?: number, itemsBlocked?: number, loopStatus?: LoopStatus, costUsd?: number,
/**
 * Missing if there is nothing to land.
 */
landed?: boolean, createdAt: number, endedAt?: number, };

export type RunDetail = { run: RunView,
/**
 * Oldest first. In a goal loop, the ledger: one entry an attempt.
 */
timeline: Array<Cycle>, sessions: Array<SessionView>,
/**
 * Oldest first.
 */
messages: Array<Message>, };

export type RunView = { id: string, kind: Kind, title: string,
/**
 * The folder's name.
 */
project?: string, status: Status,
/**
 * Why it waits, is paused, or ended as it did.
 */
reason?: string,
/**
 * What the user can do about `reason`.
 */
remedy?: string,
/**
 * When a wait ends.
 */
until?: number,
/**
 * What it is doing now.
 */
activity?: string, summary?: string, branch?: string, items: Array<ItemView>,
/**
 * Cycles or iterations spent.
 */
cycles: number, maxCycles?: number,
/**
 * Tries that block an item.
 */
maxTries?: number,
/**
 * Open questions.
 */
questions: Array<Question>, loopStatus?: LoopStatus, costUsd?: number, tokens?: number, engine: string, model?: string, verify?: string,
/**
 * The latest result of `verify` on accepted work, without its output.
 */
check?: CheckResult, holdout?: HoldoutResult,
/**
 * Things that the user should know, such as uncommitted changes that the run leaves out.
 */
notes: Array<string>, confinement: Confined,
/**
 * Whether it has commits that `land_run` would take.
 */
landable: boolean, landing?: Landing, createdAt: number, endedAt?: number, };

export type SandboxMode = "required" | "off";

export type SendMessage = { text: string, kind?: MessageKind,
/**
 * A live run to steer.
 */
run?: string,
/**
 * The id of the question that this answers.
 */
replyTo?: string, };

export type Sender = "chat" | "user" | "agent";

export type SessionView = {
/**
 * Its place in the run, from 1.
 */
number: number, role: Role, cycle: number, item?: number, engine: string, startedAt: number,
/**
 * Missing while it runs.
 */
endedAt?: number, promptBytes: number, costUsd?: number, tokens?: number, };

export type StateView = { version: string, startedAt: number, maxConcurrent: number, defaultEngine?: string, status: StatusView,
/**
 * Newest first.
 */
events: Array<Event>, };

export type Status = "queued" | "running" | "waiting" | "paused" | "done" | "passed" | "partial" | "incomplete" | "maxed" | "stuck" | "failed" | "cancelled";

export type StatusView = { needsYou: NeedsYou,
/**
 * Running and waiting runs, then the front of the queue.
 */
live: Array<RunBrief>,
/**
 * The length of the whole queue.
 */
queued: number,
/**
 * The latest ends, then earlier ones of the last three days that left work unfinished.
 */
recent: Array<RunBrief>,
/**
 * Oldest first.
 */
messages: Array<Message>,
/**
 * There are later ones: ask again, with `now` as `since`.
 */
moreMessages?: boolean, engines: Array<EngineStatus>,
/**
 * Names of the projects under the roots.
 */
projects: Array<string>, sandbox: SandboxMode,
/**
 * Pass this as `since` to get only later messages.
 */
now: string, };

export type TextPage = { text: string,
/**
 * Present if there is more.
 */
cursor?: string, };

export type TranscriptPage = { entries: Array<Entry>,
/**
 * The offset of the first entry: pass it as `before` for the previous page.
 */
start: number,
/**
 * The offset after the last entry: pass it as `from` for the next page.
 */
end: number,
/**
 * The offset at which the transcript ends so far.
 */
size: number, };

export type TunnelProvider = "cloudflared" | "ngrok" | "tailscale";

export type TunnelStatus = "off" | "starting" | "up" | "down";

export const ARGUMENTS: Record<Kind, (keyof Launch)[]> = {
  task: ["prompt", "title", "project", "inPlace", "createProject", "engine", "model", "effort", "verify", "protect", "maxCostUsd", "maxMinutes", "stopAt", "quotaReserve", "dryRun", "requestId", "holdout"],
  plan: ["project", "plan", "planFile", "title", "guidelines", "maxCycles", "taskRetries", "polish", "research", "criticEngine", "criticModel", "autoCheckpoint", "inPlace", "createProject", "engine", "model", "effort", "verify", "protect", "maxCostUsd", "maxMinutes", "stopAt", "quotaReserve", "dryRun", "requestId", "holdout"],
  metric: ["project", "goal", "evalCommand", "metric", "direction", "filesInScope", "threshold", "maxIterations", "branch", "engine", "model", "effort", "verify", "protect", "maxCostUsd", "maxMinutes", "stopAt", "quotaReserve", "dryRun", "requestId", "holdout"],
  goal: ["project", "goal", "goalFile", "context", "maxIterations", "maxWorkers", "workerModel", "maxConsecutiveFailures", "supervisorTimeoutSec", "createProject", "engine", "model", "effort", "verify", "protect", "maxCostUsd", "maxMinutes", "stopAt", "quotaReserve", "dryRun", "requestId", "holdout"],
};

export const REQUIRED: Record<Kind, (keyof Launch)[]> = {
  task: ["prompt"],
  plan: ["project"],
  metric: ["project", "goal", "evalCommand", "metric", "direction", "filesInScope"],
  goal: ["project"],
};
