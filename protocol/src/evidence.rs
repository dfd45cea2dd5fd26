//! What the daemon saw for itself in each cycle.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;

use crate::Millis;

/// One try at an item, one iteration of a metric loop, or one attempt in a goal loop.
#[apply(record)]
pub struct Cycle {
    /// The cycle or iteration, from 1; 0 is a metric's baseline. A goal loop's parallel attempts share one.
    pub number: u32,
    pub item: Option<u32>,
    pub title: String,
    /// Which try at the item this was.
    pub attempt: Option<u32>,
    pub outcome: Outcome,
    /// The worker's own words.
    pub worker: Option<String>,
    pub check: Option<CheckResult>,
    pub holdout: Option<HoldoutResult>,
    /// Such as `PASS` or `FAIL`.
    pub verdict: Option<String>,
    /// The critic's words, or the daemon's reason.
    pub detail: Option<String>,
    pub diffstat: Option<Diffstat>,
    /// The commit on the run's branch.
    pub checkpoint: Option<String>,
    /// The commit that holds work which did not go on the branch.
    pub kept: Option<String>,
    pub value: Option<f64>,
    /// Other metrics that the evaluation printed.
    pub metrics: Option<BTreeMap<String, f64>>,
    // The runner fills in the rest, from the sessions of this cycle and item.
    pub at: Millis,
    pub duration_ms: Option<i64>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

#[apply(words)]
pub enum Outcome {
    /// The work went on the branch.
    #[default]
    Accepted,
    /// A failed try, or a discarded change.
    Rejected,
    /// The failed try that blocked its item.
    Blocked,
    Asked,
    Unchanged,
    Conflict,
    Baseline,
}

#[apply(record)]
pub struct CheckResult {
    pub passed: bool,
    /// Missing if a signal or the timeout ended it.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub duration_ms: i64,
    /// Standard output and error, bounded.
    pub output: Option<String>,
}

/// Counts alone: names and output stay in the local log.
#[apply(record)]
pub struct HoldoutResult {
    pub total: u32,
    pub failed: u32,
    /// Why this result cannot count as a pass, whatever the counts.
    pub void: Option<String>,
    /// The positions of the scenarios that failed, to tell a new failure from an old one.
    #[serde(skip)]
    pub failing: Vec<u32>,
}

impl HoldoutResult {
    pub fn passed(&self) -> bool {
        self.failed == 0 && self.void.is_none()
    }
}

impl std::fmt::Display for HoldoutResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.void {
            Some(why) => f.write_str(why),
            None if self.failed == 0 => write!(f, "{0} of {0} held-out scenarios passed", self.total),
            None => write!(f, "{} of {} held-out scenarios failed", self.failed, self.total),
        }
    }
}

#[apply(record)]
pub struct Diffstat {
    pub files: u32,
    pub added: u64,
    pub removed: u64,
}

impl Diffstat {
    pub fn of(changes: &[FileChange]) -> Self {
        Self {
            files: changes.len() as u32,
            added: changes.iter().map(|change| change.added).sum(),
            removed: changes.iter().map(|change| change.removed).sum(),
        }
    }
}

impl std::fmt::Display for Diffstat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}, +{} -{}", crate::text::count(self.files as usize, "file"), self.added, self.removed)
    }
}

/// One path that differs between two trees. A rename is a deletion and an addition.
#[apply(record)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    /// Lines; 0 for a binary file.
    pub added: u64,
    pub removed: u64,
}

#[apply(words)]
pub enum ChangeKind {
    Added,
    #[default]
    Modified,
    Deleted,
}

/// What merging two trees gave.
#[derive(Clone, Debug, PartialEq)]
pub enum Merge {
    Clean(String),
    /// The paths that conflict.
    Conflict(Vec<String>),
}
