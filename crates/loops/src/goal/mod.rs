//! The goal loop: a supervisor plans, workers work side by side, and the daemon lands what passes its gates.
//!
//! | Phase | Goes to |
//! |---|---|
//! | Baseline | Next |
//! | Next | Supervise; a wait; an end |
//! | Supervise | Work; Supervise once more, and then a pause, if the answer is unusable |
//! | Work | Integrate, when every attempt is accepted or lost |
//! | Integrate | Fix, once for each gate that the merge broke; Review, if a fixer mended them; Next |
//! | Fix | Integrate |
//! | Review | Next; Review once more if the verdict is unreadable |

mod attempt;
mod fixer;
mod integrate;
mod supervise;
mod withheld;

use agentloop_protocol::{CheckResult, ItemStatus, Outcome, RunView, Status, text};
use serde::{Deserialize, Serialize};

use self::attempt::Attempt;
use self::fixer::Repairs;
use self::withheld::Withheld;
use crate::gates::{Gates, on_checkpoint};
use crate::items::{Item, Items};
use crate::work::Handover;
use crate::{Brief, Context, Desk, Flow, State, Step};

/// Iterations in a row with no commit, after which the loop is stuck.
const IDLE_ITERATIONS: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Goal {
    phase: Phase,
    items: Items,
    iteration: u32,
    attempts: Vec<Attempt>,
    gates: Gates,
    /// The positions of the scenarios that failed on the last checkpoint.
    failing: Vec<u32>,
    withheld: Vec<Withheld>,
    /// Iterations in a row with no commit.
    idle: u32,
    /// Iterations in a row in which every worker failed.
    failed: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Phase {
    Baseline,
    Next,
    Supervise { again: bool },
    Work,
    Integrate(Repairs),
    Fix(Repairs, Handover),
    Review { repairs: Repairs, check: Option<CheckResult>, again: bool },
}

impl Goal {
    pub(crate) fn new(brief: &Brief) -> Self {
        Self {
            phase: Phase::Baseline,
            items: Items::new(brief),
            iteration: 0,
            attempts: Vec::new(),
            gates: Gates::default(),
            failing: Vec::new(),
            withheld: Vec::new(),
            idle: 0,
            failed: 0,
        }
    }

    pub(crate) async fn step(&mut self, cx: &dyn Context) -> Flow<Step> {
        if self.gates.is_stale() && !matches!(self.phase, Phase::Baseline) {
            self.gates.refresh(cx).await?;
            on_checkpoint(cx, self.survey_holdout(cx)).await?;
            cx.save(State::Goal(Box::new(self.clone()))).await?;
        }
        match self.phase.clone() {
            Phase::Baseline => {
                self.gates = Gates::baseline(cx).await?;
                self.survey_holdout(cx).await?;
                self.phase = Phase::Next;
            }
            Phase::Next => return self.next(cx).await,
            Phase::Supervise { again } => self.supervise(cx, again).await?,
            Phase::Work => self.work(cx).await?,
            Phase::Integrate(repairs) => self.integrate(cx, repairs).await?,
            Phase::Fix(repairs, handover) => self.fix(cx, repairs, handover).await?,
            Phase::Review { repairs, check, again } => self.review(cx, repairs, check, again).await?,
        }
        Ok(Step::Continue)
    }

    async fn survey_holdout(&mut self, cx: &dyn Context) -> Flow<()> {
        self.gates.holdout = cx.holdout(Desk::Main).await?;
        self.failing = self.gates.holdout.iter().flat_map(|holdout| holdout.failing.clone()).collect();
        Ok(())
    }

    async fn next(&mut self, cx: &dyn Context) -> Flow<Step> {
        self.items.take_answers(cx)?;
        let unsettled = self.items.open().next().is_some() || self.items.count(ItemStatus::Asking) > 0;
        // Failures that only parked the last items take nothing from what has landed.
        if self.failed >= cx.brief().max_failures && (unsettled || !self.items.progressed()) {
            let iterations = text::count(self.failed as usize, "iteration");
            return Ok(Step::end(Status::Failed, format!("Every worker failed, for {iterations} in a row.")));
        }
        let is_settled =
            |item: &Item| item.view.status != ItemStatus::Asking && (item.source.is_none() || !item.is_open());
        if self.items.0.iter().all(is_settled)
            && let Some(end) = self.conclude(cx).await?
        {
            return Ok(end);
        }
        let objection = self.gates.objection().map(|objection| format!(" {objection}")).unwrap_or_default();
        Ok(if self.idle >= IDLE_ITERATIONS {
            Step::end(Status::Stuck, format!("Nothing has landed for {IDLE_ITERATIONS} iterations.{objection}"))
        } else if self.iteration >= cx.max_cycles() {
            let status = if self.items.progressed() { Status::Incomplete } else { Status::Maxed };
            Step::end(
                status,
                format!("It has spent its {}.{objection}", text::count(self.iteration as usize, "iteration")),
            )
        } else if self.items.open().next().is_none() {
            Step::Wait
        } else {
            self.phase = Phase::Supervise { again: false };
            Step::Continue
        })
    }

    /// With none of the goal's own items left: the run's end, or none while the gates are still to be made green.
    async fn conclude(&mut self, cx: &dyn Context) -> Flow<Option<Step>> {
        if !self.items.progressed() {
            return Ok(Some(Step::end(Status::Stuck, "Every item is parked.")));
        }
        let repair = self.items.0.pop_if(|item| item.source.is_none() && item.view.status != ItemStatus::Done);
        // A worker that found nothing to mend may be right: the check can be flaky.
        if repair.is_some() && self.idle + self.failed > 0 {
            self.gates.doubt();
        }
        let Some(objection) = self.gates.settle(cx).await? else {
            return Ok(Some(match self.items.count(ItemStatus::Blocked) {
                0 => Step::success(Status::Passed),
                parked => Step::end(Status::Partial, format!("{} parked.", text::count(parked, "item"))),
            }));
        };
        let repair = repair.unwrap_or_else(|| Item::new("Make the checks pass", None));
        let end = (!repair.is_open()).then(|| Step::end(Status::Stuck, objection));
        self.items.0.push(repair);
        Ok(end)
    }

    /// An item with its detail, as agents read it.
    fn describe(&self, brief: &Brief, index: usize) -> String {
        let item = &self.items.0[index];
        let detail = item.detail(brief).unwrap_or(include_str!("../../prompts/repair.md"));
        format!("Item {}: {}\n{detail}\n{}", crate::items::number(index), item.view.title, item.dialogue)
    }

    pub(crate) fn is_fixing(&self) -> bool {
        matches!(self.phase, Phase::Fix(..)) && !self.gates.is_stale()
    }

    pub(crate) fn doubt(&mut self, lost: &[String]) {
        self.items.reopen_lost(lost);
        if !matches!(self.phase, Phase::Baseline) {
            for attempt in self.attempts.drain(..) {
                let item = &mut self.items.0[attempt.index];
                match attempt.settled().filter(|settled| settled.outcome == Outcome::Asked) {
                    Some(asked) => item.await_answer(&asked.work.words, asked.kept.clone()),
                    None => item.view.status = ItemStatus::Open,
                }
            }
            self.phase = Phase::Next;
        }
        self.gates.doubt();
    }

    pub(crate) fn is_deciding(&self) -> bool {
        matches!(self.phase, Phase::Next | Phase::Integrate(_))
    }

    pub(crate) fn reopen(&mut self) {
        self.items.unblock();
        self.gates.doubt();
        (self.idle, self.failed) = (0, 0);
    }

    pub(crate) fn show(&self, brief: &Brief, view: &mut RunView) {
        view.cycles = self.iteration;
        view.max_tries = Some(brief.tries);
        self.items.show(view);
        self.gates.show(view);
    }
}
