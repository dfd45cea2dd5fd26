//! The loop engine behind every front end.
#![allow(unused, clippy::todo)]
use agentloop_protocol::*;
use serde_json::Value;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::sync::broadcast;

/// What the binary hands the runner.
pub struct Settings {
    /// Holds `state/` and `work/`.
    pub home: PathBuf,
    /// Validated, with absolute paths.
    pub config: Config,
    pub env: Env,
    /// This program, for the keeper and the scripted engine.
    pub exe: PathBuf,
    /// Registers the engine `scripted`: this program, run with these arguments.
    pub scripted: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Mcp,
    Dashboard,
}

#[derive(Clone)]
pub struct Runner;

impl Runner {
    /// Takes the instance lock and opens the store. Nothing runs before `start`.
    pub async fn open(settings: Settings) -> Result<Self> {
        todo!()
    }
    /// Records the ports in `state/daemon.json` and resumes live runs.
    pub async fn start(&self, ports: Ports) -> Result<()> {
        todo!()
    }
    /// Ends every job, leaving runs to resume at the next start.
    pub async fn shutdown(&self) {
        todo!()
    }
    /// `arguments` are raw: the runner does all validation.
    pub async fn launch(&self, caller: Caller, kind: Kind, arguments: Value) -> Result<Launched> {
        todo!()
    }
    pub async fn status(&self, request: GetStatus) -> Result<Arc<StatusView>> {
        todo!()
    }
    pub async fn state(&self) -> Result<StateView> {
        todo!()
    }
    /// Every `id` may be a unique prefix. All items are returned: `cursor` is the bridge's business.
    pub async fn get_run(&self, request: GetRun) -> Result<RunView> {
        todo!()
    }
    pub fn detail(&self, id: &str) -> Result<RunDetail> {
        todo!()
    }
    /// Pages of `limits::PAGE_BYTES` for chat and larger ones locally. Locally, the worklog ends with the holdout log.
    pub async fn read_run(&self, caller: Caller, request: ReadRun) -> Result<TextPage> {
        todo!()
    }
    pub async fn transcript(&self, id: &str, request: ReadTranscript) -> Result<TranscriptPage> {
        todo!()
    }
    /// Local only: names and output of held-out scenarios.
    pub fn holdout_log(&self, id: &str) -> Result<TextPage> {
        todo!()
    }
    pub async fn control(&self, request: ControlRun) -> Result<RunView> {
        todo!()
    }
    /// See `RunView::landing`. While that is `checking`, `get_run` with a wait returns when it no longer is.
    pub async fn land(&self, request: LandRun) -> Result<RunView> {
        todo!()
    }
    pub async fn read_project(&self, request: ReadProject) -> Result<TextPage> {
        todo!()
    }
    pub async fn send_message(&self, caller: Caller, request: SendMessage) -> Result<Message> {
        todo!()
    }
    pub fn runs(&self, request: ListRuns) -> Result<Page<RunBrief>> {
        todo!()
    }
    pub fn messages(&self, request: ListMessages) -> Result<Page<Message>> {
        todo!()
    }
    pub fn events(&self, request: ListEvents) -> Result<Page<Event>> {
        todo!()
    }
    pub async fn prune(&self, request: Prune) -> Result<Pruned> {
        todo!()
    }
    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        todo!()
    }
    /// Compares in constant time.
    pub fn token_matches(&self, token: Token, given: &str) -> bool {
        todo!()
    }
    pub fn token(&self, token: Token) -> String {
        todo!()
    }
    pub fn rotate_token(&self, token: Token) -> Result<String> {
        todo!()
    }
    /// Replaces tokens and this machine's paths.
    pub fn redact<'a>(&self, text: &'a str) -> std::borrow::Cow<'a, str> {
        todo!()
    }
    /// Redacts every string in `value`.
    pub fn redact_json(&self, value: &mut Value) {
        todo!()
    }
    /// A small durable value of a front end's, such as the bridge's grants.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        todo!()
    }
    pub async fn set_setting(&self, key: &str, value: String) -> Result<()> {
        todo!()
    }
    pub fn config(&self) -> &Config {
        todo!()
    }
    pub fn env(&self) -> &Env {
        todo!()
    }
    /// Starts a helper program, such as a tunnel, under the keeper, so that it cannot outlive the daemon.
    pub async fn keep(&self, spawn: Spawn) -> Result<Kept> {
        todo!()
    }
}

pub struct Kept {
    pub stdin: Option<tokio::process::ChildStdin>,
    pub stdout: Option<tokio::process::ChildStdout>,
    pub stderr: Option<tokio::process::ChildStderr>,
}
impl Kept {
    /// The exit code, once the whole tree is gone.
    pub async fn wait(&mut self) -> Result<Option<i32>> {
        todo!()
    }
    /// Asks the keeper to end the tree. Dropping does the same.
    pub fn stop(&mut self) {
        todo!()
    }
}

/// The one way to make an HTTP client: TLS set up, and no proxy for loopback.
pub fn http_client() -> reqwest::ClientBuilder {
    todo!()
}
/// 256 random bits, URL-safe.
pub fn random_token() -> String {
    todo!()
}
pub fn now() -> Millis {
    todo!()
}
