//! Views of the whole daemon. Their size does not grow with history.

use macro_rules_attribute::apply;

use crate::{Event, Message, Millis, Question, RunBrief, SandboxMode};

/// What happened while the user was away.
#[apply(record)]
pub struct StatusView {
    pub needs_you: NeedsYou,
    /// Running and waiting runs, then the front of the queue.
    pub live: Vec<RunBrief>,
    /// The length of the whole queue.
    pub queued: u32,
    /// The latest ends, then earlier ones of the last three days that left work unfinished.
    pub recent: Vec<RunBrief>,
    /// Oldest first.
    pub messages: Vec<Message>,
    /// There are later ones: ask again, with `now` as `since`.
    pub more_messages: Option<bool>,
    pub engines: Vec<EngineStatus>,
    /// Names of the projects under the roots.
    pub projects: Vec<String>,
    pub sandbox: SandboxMode,
    /// Pass this as `since` to get only later messages.
    pub now: String,
}

#[apply(record)]
pub struct NeedsYou {
    pub questions: Vec<Question>,
    pub paused: Vec<RunBrief>,
    /// Runs whose landing was refused lately. Their `reason` and `remedy` are the landing's.
    pub unlanded: Vec<RunBrief>,
}

/// `GET /api/state`.
#[apply(record)]
pub struct StateView {
    pub version: String,
    pub started_at: Millis,
    pub max_concurrent: u32,
    pub default_engine: Option<String>,
    pub status: StatusView,
    /// Newest first.
    pub events: Vec<Event>,
}

#[apply(record)]
pub struct EngineStatus {
    pub name: String,
    pub ready: bool,
    pub version: Option<String>,
    /// Who pays: a subscription, or an API key.
    pub billing: Option<String>,
    /// Why it is not ready.
    pub problem: Option<String>,
    pub remedy: Option<String>,
    /// Set if its commands share its network access.
    pub open_network: Option<bool>,
    /// When its usage limit resets.
    pub limited_until: Option<Millis>,
}

/// `state/daemon.json`: where the running daemon listens.
#[apply(record)]
pub struct Ports {
    pub pid: u32,
    pub dashboard_port: u16,
    pub mcp_port: u16,
}
