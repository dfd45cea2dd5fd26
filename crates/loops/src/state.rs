//! The one face that every kind shows to the driver.

use agentloop_protocol::{Kind, RunView, Status};
use serde::{Deserialize, Serialize};

use crate::goal::Goal;
use crate::metric::Metric;
use crate::plan::Plan;
use crate::task::Task;
use crate::{Brief, Context, Desk, Flow};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Task(Box<Task>),
    Plan(Box<Plan>),
    Metric(Box<Metric>),
    Goal(Box<Goal>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Continue,
    /// Nothing is left to do until a question is answered.
    Wait,
    Finish(End),
}

#[derive(Clone, Debug, PartialEq)]
pub struct End {
    pub status: Status,
    /// Missing for a success.
    pub reason: Option<String>,
}

impl Step {
    pub(crate) fn success(status: Status) -> Self {
        Self::Finish(End { status, reason: None })
    }

    pub(crate) fn end(status: Status, reason: impl Into<String>) -> Self {
        Self::Finish(End { status, reason: Some(reason.into()) })
    }
}

impl State {
    pub fn new(kind: Kind, brief: &Brief) -> Self {
        match kind {
            Kind::Task => Self::Task(Box::default()),
            Kind::Plan => Self::Plan(Box::new(Plan::new(brief))),
            Kind::Metric => Self::Metric(Box::default()),
            Kind::Goal => Self::Goal(Box::new(Goal::new(brief))),
        }
    }

    pub async fn step(&mut self, cx: &dyn Context) -> Flow<Step> {
        match self {
            Self::Task(task) => task.step(cx).await,
            Self::Plan(plan) => plan.step(cx).await,
            Self::Metric(metric) => metric.step(cx).await,
            Self::Goal(goal) => goal.step(cx).await,
        }
    }

    /// Before a run's worktrees go: keeps what its parallel workers have in hand. `desks` has the tree of each.
    pub async fn shelve(&mut self, cx: &dyn Context, desks: &[(Desk, String)]) -> Flow<()> {
        match self {
            Self::Goal(goal) => goal.shelve(cx, desks).await,
            Self::Task(_) | Self::Plan(_) | Self::Metric(_) => Ok(()),
        }
    }

    /// The last word of a run that ends, by itself or by a stop or a budget.
    pub async fn close(&self, cx: &dyn Context) -> Flow<()> {
        match self {
            Self::Metric(metric) => metric.close(cx).await,
            Self::Task(_) | Self::Plan(_) | Self::Goal(_) => Ok(()),
        }
    }

    /// Whether the next step is a worker's or a fixer's on the main desk, whose edits stay if it is interrupted.
    pub fn keeps_edits(&self) -> bool {
        match self {
            Self::Task(task) => task.is_working(),
            Self::Plan(plan) => plan.is_working(),
            Self::Metric(metric) => metric.is_working(),
            Self::Goal(goal) => goal.is_fixing(),
        }
    }

    /// Whether the next step holds no session and may end the run, so that it goes ahead of a stop or a spent budget.
    pub fn is_deciding(&self) -> bool {
        match self {
            Self::Task(task) => task.is_deciding(),
            Self::Plan(plan) => plan.is_deciding(),
            Self::Metric(metric) => metric.is_deciding(),
            Self::Goal(goal) => goal.is_deciding(),
        }
    }

    /// Gives a run that ended unfinished a fresh start on what it gave up.
    pub fn reopen(&mut self) {
        match self {
            Self::Task(_) => {}
            Self::Plan(plan) => plan.reopen(),
            Self::Metric(metric) => metric.reopen(),
            Self::Goal(goal) => goal.reopen(),
        }
    }

    /// The branch or the desk was changed from outside: what is known of the checks, and any try under way, is void.
    /// The items that were closed with one of the `lost` checkpoints open again.
    pub fn doubt(&mut self, lost: &[String]) {
        match self {
            Self::Task(task) => task.doubt(),
            Self::Plan(plan) => plan.doubt(lost),
            Self::Metric(metric) => metric.doubt(),
            Self::Goal(goal) => goal.doubt(lost),
        }
    }

    /// The cycles or iterations that it gets from here if nobody says otherwise.
    pub fn allowance(&self, brief: &Brief) -> Option<u32> {
        match self {
            Self::Task(_) => None,
            Self::Plan(plan) => Some(plan.allowance(brief)),
            Self::Metric(_) => Some(50),
            Self::Goal(_) => Some(10),
        }
    }

    /// Writes its progress into `view`, whose status is already set.
    pub fn show(&self, brief: &Brief, view: &mut RunView) {
        match self {
            Self::Task(task) => task.show(view),
            Self::Plan(plan) => plan.show(brief, view),
            Self::Metric(metric) => metric.show(brief, view),
            Self::Goal(goal) => goal.show(brief, view),
        }
    }
}
