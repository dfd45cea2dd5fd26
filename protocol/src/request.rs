//! Requests other than launches.

use macro_rules_attribute::apply;

use crate::{Kind, MessageKind, Role, Status};

#[apply(request)]
pub struct GetStatus {
    /// Only messages after this: the `now` of an earlier call, or an RFC 3339 time.
    pub since: Option<String>,
}

#[apply(request)]
pub struct GetRun {
    /// The run's id.
    pub id: String,
    /// Wait up to this long (45 at most) for the run to end or need the user.
    pub wait_seconds: Option<f64>,
    /// Continues a long list of items.
    pub cursor: Option<String>,
}

#[apply(request)]
pub struct ReadRun {
    /// The run's id.
    pub id: String,
    pub part: Part,
    /// One cycle's diff or transcript.
    pub cycle: Option<u32>,
    /// Whose transcript.
    pub role: Option<Role>,
    /// Limits a diff to a file or folder.
    pub path: Option<String>,
    /// From the previous page; or `last`, for the end of a transcript.
    pub cursor: Option<String>,
}

#[apply(words)]
pub enum Part {
    #[default]
    Report,
    Diff,
    Transcript,
    Worklog,
}

#[apply(request)]
pub struct ControlRun {
    /// The run's id.
    pub id: String,
    pub action: Action,
    /// With resume: the new total.
    pub max_cycles: Option<i64>,
    /// With resume: the new total.
    pub max_iterations: Option<i64>,
    /// With resume: the new total.
    pub max_cost_usd: Option<f64>,
    /// With resume: more time, from now.
    pub max_minutes: Option<f64>,
    /// With resume: local HH:MM, or RFC 3339.
    pub stop_at: Option<String>,
    /// With resume: percent of quota to leave unused.
    pub quota_reserve: Option<f64>,
}

#[apply(words)]
pub enum Action {
    #[default]
    Pause,
    Resume,
    Stop,
    Cancel,
}

#[apply(request)]
pub struct LandRun {
    /// The run's id.
    pub id: String,
    /// One commit, authored by the user.
    pub squash: Option<bool>,
}

#[apply(request)]
pub struct ReadProject {
    /// Leave out to list the projects.
    pub project: Option<String>,
    /// A file to read, or a folder to list or search.
    pub path: Option<String>,
    /// Text to find.
    pub search: Option<String>,
    /// From the previous page.
    pub cursor: Option<String>,
}

#[apply(request)]
pub struct SendMessage {
    pub text: String,
    pub kind: Option<MessageKind>,
    /// A live run to steer.
    pub run: Option<String>,
    /// The id of the question that this answers.
    pub reply_to: Option<String>,
}

/// Runs, newest first.
#[apply(request)]
pub struct ListRuns {
    pub status: Option<Status>,
    pub kind: Option<Kind>,
    /// Text in the title or the project's name.
    pub search: Option<String>,
    /// Runs of the project that holds this absolute path.
    pub folder: Option<String>,
    /// Only runs that have ended.
    pub ended: Option<bool>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

/// Messages, newest first.
#[apply(request)]
pub struct ListMessages {
    pub kind: Option<MessageKind>,
    pub run: Option<String>,
    pub cursor: Option<String>,
}

/// Events, newest first.
#[apply(request)]
pub struct ListEvents {
    pub run: Option<String>,
    /// Only events with a greater id, oldest first.
    pub after: Option<i64>,
    pub cursor: Option<String>,
}

#[apply(request)]
pub struct ReadTranscript {
    /// A session's number in its run.
    pub session: u32,
    /// Entries from this offset on. With neither this nor `before`, the last page.
    pub from: Option<u64>,
    /// The page that ends at this offset.
    pub before: Option<u64>,
}

#[apply(request)]
pub struct Prune {
    /// Default 30.
    pub older_than_days: Option<f64>,
    /// Also delete runs' branches and refs whose work is on no other branch.
    pub unmerged: Option<bool>,
    pub dry_run: Option<bool>,
}

#[apply(record)]
pub struct Pruned {
    pub runs: Vec<String>,
    /// Old enough, but kept because their work exists nowhere else.
    pub kept: Vec<String>,
}

#[apply(record)]
pub struct TextPage {
    pub text: String,
    /// Present if there is more.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
pub struct Page<T> {
    pub rows: Vec<T>,
    /// Present if there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub cursor: Option<String>,
}
