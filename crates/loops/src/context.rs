//! All that a kind of run can do. The runner provides it; nothing else in this crate touches the world.

use agentloop_protocol::{
    CheckOutcome, CheckResult, Code, Cycle, Error, FileChange, HoldoutResult, Merge, Millis, Role,
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Brief, State};

pub type Flow<T> = Result<T, Halt>;

/// Why a step did not finish. Its changes to the state are dropped and it runs again, so none of these spends a try.
#[derive(Clone, Debug, PartialEq)]
pub enum Halt {
    /// Worth another go, after a while.
    Retry(String),
    /// An engine may not be used for now.
    Limit { reason: String, until: Millis },
    /// Only the user can mend it.
    Pause(Error),
    /// The money or the time is spent.
    Budget(String),
    /// The run is cancelled, or the daemon is stopping.
    Aborted,
}

impl Halt {
    /// Of several that come together, the heaviest says what becomes of the run.
    pub(crate) fn weight(&self) -> u8 {
        match self {
            Self::Retry(_) => 0,
            Self::Limit { .. } => 1,
            Self::Pause(_) => 2,
            Self::Budget(_) => 3,
            Self::Aborted => 4,
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        if error.code == Code::Internal { Self::Retry(error.cause) } else { Self::Pause(error) }
    }
}

/// A workspace: the run's own, or that of one of its parallel workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Desk {
    Main,
    Slot(usize),
}

/// A commit and its tree. In a folder outside git, both are empty, as is every other tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub commit: String,
    pub tree: String,
}

/// A session to hold.
pub struct Ask {
    pub desk: Desk,
    pub role: Role,
    pub cycle: u32,
    pub item: Option<u32>,
    pub prompt: String,
    /// How many sessions, this one included, run side by side and share what is left of the money.
    pub sharers: usize,
}

pub struct Reply {
    pub message: String,
    /// Why the session ended before the agent had finished.
    pub cut_short: Option<String>,
    /// Text files that a worker wrote and that no snapshot holds.
    pub ignored: Vec<String>,
}

/// The gates' results. The scenarios run only if the check is not red.
pub struct Proof {
    pub check: Option<CheckResult>,
    pub holdout: Option<HoldoutResult>,
}

/// Paths are relative to the project, with `/`; those elsewhere in its repository start with `../`.
///
/// What `checkpoint`, `record`, `ask` and `note` do is stored with the step's new state, or not at all.
#[async_trait]
pub trait Context: Send + Sync {
    fn brief(&self) -> &Brief;
    fn max_cycles(&self) -> u32;
    fn has_cost_cap(&self) -> bool;
    /// The last checkpoint.
    fn head(&self) -> Checkpoint;
    /// Whether this step has been started before.
    fn interrupted(&self) -> bool;
    /// What the user has said to this run, latest first.
    fn steering(&self) -> Flow<Vec<String>>;
    /// The answer to the last question about `item`.
    fn answer(&self, item: Option<u32>) -> Flow<Option<String>>;
    /// `STATE.md`, as the last worker left it.
    fn notes(&self) -> String;

    /// What a critic or a supervisor changes is dropped.
    async fn session(&self, ask: Ask) -> Flow<Reply>;
    /// Runs a command on a desk's files, and drops what it changes in those that snapshots hold.
    async fn check(&self, desk: Desk, command: &str) -> Flow<CheckOutcome>;
    /// Like `check`, but never while another run evaluates.
    async fn evaluate(&self, desk: Desk, command: &str) -> Flow<CheckOutcome>;
    /// Runs the held-out scenarios, if the run has any, on a copy of a desk.
    async fn holdout(&self, desk: Desk) -> Flow<Option<HoldoutResult>>;
    /// Runs the gates on the main desk's tree in a new worktree, as anyone who checks out the branch would. `None` if
    /// that could tell nothing new, because no agent has run, or the run has no gates or no worktree.
    async fn prove(&self) -> Flow<Option<Proof>>;
    /// Those of `paths` that do not parse in `tree`, each with the parser's words.
    async fn syntax_errors(&self, tree: &str, paths: &[String]) -> Flow<Vec<(String, String)>>;
    /// Fetches dependencies if a manifest has changed since they were last fetched.
    async fn fetch(&self, desk: Desk) -> Flow<Option<CheckResult>>;

    /// The desk's files, as a tree.
    async fn snapshot(&self, desk: Desk) -> Flow<String>;
    /// Makes the desk's files equal `tree`; what they were stays reachable. In place it does nothing.
    async fn restore(&self, desk: Desk, tree: &str) -> Flow<()>;
    /// Removes a desk that holds nobody's work, so that its next use finds it new.
    async fn renew(&self, desk: Desk) -> Flow<()>;
    async fn changes(&self, from: &str, to: &str) -> Flow<Vec<FileChange>>;
    /// At most `bytes` of the diff, and whether there is more.
    async fn diff(&self, from: &str, to: &str, bytes: usize) -> Flow<(String, bool)>;
    /// `tree`, with `paths` as they are in `source`.
    async fn overlay(&self, tree: &str, source: &str, paths: &[String]) -> Flow<String>;
    async fn read_file(&self, tree: &str, path: &str) -> Flow<Option<Vec<u8>>>;
    /// Replaces a file on the main desk.
    async fn write_file(&self, path: &str, content: &[u8]) -> Flow<()>;
    /// Commits `tree` on top of the head, off the branch, under a ref that ends in `name`.
    async fn keep(&self, tree: &str, name: &str, message: &str) -> Flow<Option<String>>;
    /// `tree`, with the change that a kept commit made.
    async fn apply(&self, tree: &str, kept: &str) -> Flow<Merge>;
    /// Makes `tree` the head. Gives the commit if the run has checkpoints on a branch.
    async fn checkpoint(&self, tree: &str, message: &str) -> Flow<Option<String>>;
    /// The last commits, one a line.
    async fn log(&self) -> Flow<String>;

    fn record(&self, cycle: Cycle);
    fn ask(&self, item: Option<u32>, question: &str);
    /// Tells the user something, once.
    fn note(&self, text: String);
    /// Stores `state` in the middle of a step, so that a crash does not repeat what led to it.
    async fn save(&self, state: State) -> Flow<()>;
}
