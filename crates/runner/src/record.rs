//! All that changes as a run goes on. Recovery reads this and replays nothing.

use agentloop_loops::{Checkpoint, State};
use agentloop_protocol::{Action, Status};
use serde::{Deserialize, Serialize};

use crate::budgets::Budgets;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub state: State,
    pub position: Position,
    pub budgets: Budgets,
    /// A pause, stop or cancel that has yet to take effect.
    pub request: Option<Action>,
    /// How often in a row the present step has been interrupted or retried.
    pub strikes: u32,
    /// The present step has been started before.
    pub retried: bool,
    /// The workspace may hold what a step did after `position` was stored.
    pub unsettled: bool,
    pub outside: Outside,
    /// The run has ended; only the tidying up is left.
    pub ending: Option<Ending>,
    pub landed: Option<Landed>,
}

/// A run's last landing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Landed {
    /// Where the run's branch was.
    pub tip: String,
    /// What it became on the user's branch.
    pub commit: String,
}

/// Where a run's work stands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    /// What the run's diff starts from.
    pub start: String,
    pub head: Checkpoint,
    /// The snapshot of the main desk.
    pub tree: String,
    /// The tree whose dependencies the main desk has.
    pub fetched: String,
    /// The manifests whose last fetch failed.
    pub unfetched: Vec<String>,
    /// Where the branch may still be: it moves after the transaction.
    pub moving_from: Option<String>,
    /// The main desk exists.
    pub placed: bool,
    /// `STATE.md`, if the project does not track it.
    pub notes: String,
    /// The fingerprint of the holdout folder that a pass must be earned on.
    pub holdout: Option<String>,
    /// The user has been told that the folder differs from that, so a resume accepts it as it stands.
    pub holdout_changed: bool,
}

/// Changes to the branch or the workspace that the run did not make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Outside {
    #[default]
    None,
    /// The run is paused for them.
    Found,
    /// The user has resumed it: they become part of the run.
    Accepted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: Status,
    pub reason: Option<String>,
}

impl Ending {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()) }
    }
}

impl Record {
    pub fn new(state: State, position: Position, budgets: Budgets) -> Self {
        let outside = Outside::None;
        Self {
            state,
            position,
            budgets,
            request: None,
            strikes: 0,
            retried: false,
            unsettled: false,
            outside,
            ending: None,
            landed: None,
        }
    }

    /// The end that the user or a budget asks for.
    pub fn called_off(&self, cost_usd: Option<f64>) -> Option<Ending> {
        match self.request {
            Some(Action::Cancel) => Some(Ending::new(Status::Cancelled, "Cancelled on request.")),
            Some(Action::Stop) => Some(Ending::new(Status::Incomplete, "Stopped on request.")),
            _ => self.budgets.spent(cost_usd).map(|reason| Ending::new(Status::Incomplete, reason)),
        }
    }
}
