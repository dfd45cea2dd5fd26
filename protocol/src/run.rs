//! A run, as every front end sees it. No view holds an absolute path.

use macro_rules_attribute::apply;

use crate::{CheckResult, Cycle, Diffstat, Direction, HoldoutResult, Message, Millis, Question, SessionView};

#[apply(words)]
pub enum Kind {
    #[default]
    Task,
    Plan,
    Metric,
    Goal,
}

#[apply(words)]
pub enum Status {
    #[default]
    Queued,
    Running,
    Waiting,
    Paused,
    Done,
    Passed,
    Partial,
    Incomplete,
    Maxed,
    Stuck,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting | Self::Paused)
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Done | Self::Passed)
    }
}

#[apply(record)]
pub struct RunView {
    pub id: String,
    pub kind: Kind,
    pub title: String,
    /// The folder's name.
    pub project: Option<String>,
    pub status: Status,
    /// Why it waits, is paused, or ended as it did.
    pub reason: Option<String>,
    /// What the user can do about `reason`.
    pub remedy: Option<String>,
    /// When a wait ends.
    pub until: Option<Millis>,
    /// What it is doing now.
    pub activity: Option<String>,
    pub summary: Option<String>,
    pub branch: Option<String>,
    pub items: Vec<ItemView>,
    /// Cycles or iterations spent.
    pub cycles: u32,
    pub max_cycles: Option<u32>,
    /// Tries that block an item.
    pub max_tries: Option<u32>,
    /// Open questions.
    pub questions: Vec<Question>,
    pub loop_status: Option<LoopStatus>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub engine: String,
    pub model: Option<String>,
    pub verify: Option<String>,
    /// The latest result of `verify` on accepted work, without its output.
    pub check: Option<CheckResult>,
    pub holdout: Option<HoldoutResult>,
    /// Things that the user should know, such as uncommitted changes that the run leaves out.
    pub notes: Vec<String>,
    pub confinement: Confined,
    /// Whether it has commits that `land_run` would take.
    pub landable: bool,
    pub landing: Option<Landing>,
    pub created_at: Millis,
    pub ended_at: Option<Millis>,
}

impl RunView {
    /// Whether a person must act for all of it to go on.
    pub fn needs_user(&self) -> bool {
        self.status == Status::Paused || (self.status.is_live() && !self.questions.is_empty())
    }

    pub fn brief(&self) -> RunBrief {
        let count = |status| self.items.iter().filter(|item| item.status == status).count() as u32;
        let counted = !self.items.is_empty();
        RunBrief {
            id: self.id.clone(),
            kind: self.kind,
            title: self.title.clone(),
            project: self.project.clone(),
            status: self.status,
            reason: self.reason.as_deref().map(|reason| crate::text::head(reason, 300).into_owned()),
            remedy: self.remedy.clone().filter(|_| self.status.is_live()),
            until: self.until,
            activity: self.activity.clone(),
            items_total: counted.then_some(self.items.len() as u32),
            items_done: counted.then(|| count(ItemStatus::Done)),
            items_blocked: counted.then(|| count(ItemStatus::Blocked)),
            loop_status: self.loop_status.clone(),
            cost_usd: self.cost_usd,
            landed: self
                .landing
                .as_ref()
                .map(|landing| landing.status == LandingStatus::Landed)
                .or(self.landable.then_some(false)),
            created_at: self.created_at,
            ended_at: self.ended_at,
        }
    }
}

/// A run in a list.
#[apply(record)]
pub struct RunBrief {
    pub id: String,
    pub kind: Kind,
    pub title: String,
    pub project: Option<String>,
    pub status: Status,
    pub reason: Option<String>,
    pub remedy: Option<String>,
    pub until: Option<Millis>,
    pub activity: Option<String>,
    pub items_total: Option<u32>,
    pub items_done: Option<u32>,
    pub items_blocked: Option<u32>,
    pub loop_status: Option<LoopStatus>,
    pub cost_usd: Option<f64>,
    /// Missing if there is nothing to land.
    pub landed: Option<bool>,
    pub created_at: Millis,
    pub ended_at: Option<Millis>,
}

/// A run with its history.
#[apply(record)]
pub struct RunDetail {
    pub run: RunView,
    /// Oldest first. In a goal loop, the ledger: one entry an attempt.
    pub timeline: Vec<Cycle>,
    pub sessions: Vec<SessionView>,
    /// Oldest first.
    pub messages: Vec<Message>,
}

/// How far agents' code is confined.
#[apply(words)]
pub enum Confined {
    #[default]
    Full,
    /// Files are confined, but commands can reach the network.
    Network,
    Off,
}

#[apply(record)]
pub struct ItemView {
    pub title: String,
    pub status: ItemStatus,
    /// Tries that were judged, the successful one included.
    pub tries: u32,
    /// The commit that closed it or, if it is blocked or asking, that holds its work aside.
    pub checkpoint: Option<String>,
    /// The verdict that closed it, or why it is blocked.
    pub verdict: Option<String>,
    /// Whether `verify` passed on its checkpoint.
    pub check_passed: Option<bool>,
    pub diffstat: Option<Diffstat>,
}

#[apply(words)]
pub enum ItemStatus {
    #[default]
    Open,
    Active,
    Asking,
    Done,
    Blocked,
}

/// Where a metric loop stands.
#[apply(record)]
pub struct LoopStatus {
    pub iteration: u32,
    pub metric: String,
    pub direction: Direction,
    pub best: Option<f64>,
    pub baseline: Option<f64>,
    pub threshold: Option<f64>,
    /// The standard deviation of one sample.
    pub noise: Option<f64>,
    /// The run's status.
    pub status: Status,
}

#[apply(record)]
pub struct Landing {
    pub status: LandingStatus,
    /// The branch that receives the work.
    pub into: String,
    pub commit: Option<String>,
    /// Why it was refused, and what to do.
    pub reason: Option<String>,
}

#[apply(words)]
pub enum LandingStatus {
    /// The checks are running on the merged tree.
    #[default]
    Checking,
    Landed,
    Refused,
}
