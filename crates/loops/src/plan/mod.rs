//! The plan loop: one item at a time, a fresh worker and a fresh critic for each try.
//!
//! | Phase | Goes to |
//! |---|---|
//! | Baseline | Next |
//! | Next | Work, on the next open item or on a red check; Review, when polishing; a wait; an end |
//! | Work | Check; Next if the worker asked or gave up |
//! | Check | Judge; Next if the worker turned a green check red |
//! | Judge | Next; Judge once more if the verdict is unreadable; Confirm on a PASS with items still open |
//! | Confirm | Next |
//! | Review | Work on an IMPROVE; Next, for the end, on SHIP |

mod next;
mod prompts;
mod settle;

use agentloop_protocol::{CheckResult, ItemStatus, Role, RunView, limits};
use serde::{Deserialize, Serialize};

use crate::gates::{Gates, describe, is_red, pause_if_void};
use crate::items::{Item, Items, number};
use crate::judge::{self, NO_VERDICT, Ruling};
use crate::parse::{PlanItem, ReportStatus, Verdict};
use crate::work::{Handover, Turn, Work};
use crate::{Brief, Context, Desk, Flow, Place, State, Step};

/// Where the first item of a research loop puts its sources.
const SOURCES: &str = "SOURCES.md";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    phase: Phase,
    items: Items,
    cycles: u32,
    gates: Gates,
    handover: Handover,
    /// The tries at making the gates green once no item is open.
    repair: Item,
    /// Improvements that were tried and dropped.
    dropped: Vec<String>,
    /// Polishing is over.
    shipped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Phase {
    Baseline,
    Next,
    Work(Job),
    Check(Try),
    Judge { attempt: Try, again: bool },
    Confirm(Try, Ruling),
    Review { again: bool },
}

/// What a cycle is spent on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Job {
    Item(usize),
    Repair,
    Polish(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Try {
    job: Job,
    work: Work,
    check: Option<CheckResult>,
}

impl Plan {
    pub(crate) fn new(brief: &Brief) -> Self {
        let mut items = Items::new(brief);
        if brief.research && !brief.items.first().is_some_and(gathers_sources) {
            items.0.insert(0, Item::new(&format!("Gather sources into {SOURCES}"), None));
        }
        Self {
            phase: Phase::Baseline,
            items,
            cycles: 0,
            gates: Gates::default(),
            handover: Handover::default(),
            repair: Item::new("Make the checks pass", None),
            dropped: Vec::new(),
            shipped: false,
        }
    }

    pub(crate) async fn step(&mut self, cx: &dyn Context) -> Flow<Step> {
        if self.gates.is_stale() && !matches!(self.phase, Phase::Baseline) {
            self.gates.refresh(cx).await?;
            if matches!(self.phase, Phase::Work(Job::Repair)) {
                // The user may have mended it.
                self.phase = Phase::Next;
            }
            cx.save(State::Plan(Box::new(self.clone()))).await?;
        }
        match std::mem::replace(&mut self.phase, Phase::Next) {
            Phase::Baseline => self.gates = Gates::baseline(cx).await?,
            Phase::Next => return self.next(cx).await,
            Phase::Work(job) => self.work(cx, job).await?,
            Phase::Check(attempt) => self.check(cx, attempt).await?,
            Phase::Judge { attempt, again } => self.judge(cx, attempt, again).await?,
            Phase::Confirm(attempt, ruling) => self.confirm(cx, attempt, ruling).await?,
            Phase::Review { again } => self.review(cx, again).await?,
        }
        Ok(Step::Continue)
    }

    fn turn(&self, job: &Job) -> Turn {
        let item = if let Job::Item(index) = job { Some(number(*index)) } else { None };
        Turn::main(Role::Worker, self.cycles + 1, item)
    }

    async fn work(&mut self, cx: &dyn Context, job: Job) -> Flow<()> {
        let prompt = self.worker_prompt(cx, &job);
        let Some(work) = self.turn(&job).work(cx, prompt, &mut self.handover).await? else {
            self.phase = Phase::Work(job);
            return Ok(());
        };
        let attempt = Try { job, work, check: None };
        match (attempt.work.status(), &attempt.job) {
            (Some(ReportStatus::Question), Job::Item(index)) => self.shelve(cx, *index, &attempt).await,
            (Some(ReportStatus::Question), Job::Repair) => {
                cx.ask(None, &attempt.work.words);
                self.repair.await_answer(&attempt.work.words, None);
                Ok(())
            }
            (Some(ReportStatus::Question | ReportStatus::Failed), _) => {
                let ruling = Ruling::against(format!("The worker gave up: {}", attempt.work.words));
                self.reject(cx, attempt, ruling).await
            }
            (_, Job::Polish(_)) if attempt.work.diffstat.files == 0 => {
                let ruling = Ruling::against(format!("The worker changed nothing. It said: {}", attempt.work.words));
                self.reject(cx, attempt, ruling).await
            }
            _ if lacks_sources(cx, &attempt).await? => {
                self.reject(cx, attempt, Ruling::against(format!("{SOURCES} is missing or empty."))).await
            }
            (Some(ReportStatus::Done) | None, _) => {
                self.phase = Phase::Check(attempt);
                Ok(())
            }
        }
    }

    async fn check(&mut self, cx: &dyn Context, mut attempt: Try) -> Flow<()> {
        attempt.check = self.gates.verify(cx, &attempt.work.tree).await?;
        let red = is_red(attempt.check.as_ref());
        let ruling = match &attempt.check {
            Some(check) if !needs_critic(&attempt.job, self.gates.is_red(), red, attempt.work.expects_red()) => {
                Some(Ruling::against(format!("The check {}", describe(check))))
            }
            // An improvement must not cost the plan its pass, so it is proved before it may stay.
            _ if matches!(attempt.job, Job::Polish(_)) => {
                let mut gates = Gates::with(attempt.check.clone());
                gates.prove(cx).await?;
                pause_if_void(gates.holdout.as_ref())?;
                gates.objection().map(|_| Ruling::against(gates.for_agents()))
            }
            // With the check green already only the holdout is to be mended, and it decides before a critic is paid for.
            _ if attempt.job == Job::Repair && !self.gates.is_red() => {
                let holdout = cx.holdout(Desk::Main).await?.filter(|holdout| holdout.failed > 0);
                holdout.map(|holdout| Ruling::against(format!("{holdout}.")))
            }
            _ => None,
        };
        match ruling {
            Some(ruling) => self.reject(cx, attempt, ruling).await?,
            None => self.phase = Phase::Judge { attempt, again: false },
        }
        Ok(())
    }

    async fn judge(&mut self, cx: &dyn Context, attempt: Try, again: bool) -> Flow<()> {
        let prompt = self.critic_prompt(cx, &attempt).await?;
        let mut opinion = judge::opinion(cx, self.turn(&attempt.job), prompt, again).await?;
        let claims_more = opinion.verdict == Some(Verdict::Pass) && self.items.open().count() > 1;
        // Of an improvement, SHIP says that it may stay. IMPROVE may mean either, so it counts as no verdict.
        if let (Job::Polish(_), Some(Verdict::Ship)) = (&attempt.job, &opinion.verdict) {
            opinion.verdict = Some(Verdict::Pass);
        }
        match Ruling::of(opinion) {
            None if !again => self.phase = Phase::Judge { attempt, again: true },
            None => self.reject(cx, attempt, Ruling::against(NO_VERDICT)).await?,
            Some(ruling) if !ruling.accepted => self.reject(cx, attempt, ruling).await?,
            Some(ruling) if claims_more => self.phase = Phase::Confirm(attempt, ruling),
            Some(ruling) => self.accept(cx, attempt, ruling, &[]).await?,
        }
        Ok(())
    }

    /// A PASS says that the whole plan is done. It closes other items only if a second critic says so of them.
    async fn confirm(&mut self, cx: &dyn Context, attempt: Try, ruling: Ruling) -> Flow<()> {
        let mut others: Vec<usize> = self.items.open().filter(|index| attempt.job != Job::Item(*index)).collect();
        let prompt = self.confirm_prompt(cx, &attempt, &others).await?;
        if judge::opinion(cx, self.turn(&attempt.job), prompt, false).await?.verdict != Some(Verdict::Pass) {
            others.clear();
        }
        self.accept(cx, attempt, ruling, &others).await
    }

    pub(crate) fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Work(_)) && !self.gates.is_stale()
    }

    pub(crate) fn doubt(&mut self, lost: &[String]) {
        self.gates.doubt();
        self.items.reopen_lost(lost);
        if let Phase::Check(attempt) | Phase::Judge { attempt, .. } | Phase::Confirm(attempt, _) = &self.phase {
            self.phase = Phase::Work(attempt.job.clone());
        }
        // Later items may build on those that were lost.
        if matches!(self.phase, Phase::Review { .. }) || !lost.is_empty() {
            self.phase = Phase::Next;
        }
    }

    pub(crate) fn is_deciding(&self) -> bool {
        matches!(self.phase, Phase::Next)
    }

    pub(crate) fn reopen(&mut self) {
        self.items.unblock();
        self.repair.failures = 0;
        self.gates.doubt();
    }

    pub(crate) fn allowance(&self, brief: &Brief) -> u32 {
        let unfinished = self.items.0.len() - self.items.count(ItemStatus::Done);
        (unfinished.max(1) as u32 * brief.tries).min(limits::CYCLES)
    }

    pub(crate) fn show(&self, brief: &Brief, view: &mut RunView) {
        view.cycles = self.cycles;
        view.max_tries = Some(brief.tries);
        self.items.show(view);
        self.gates.show(view);
    }
}

/// An item that only cites the sources does not count.
fn gathers_sources(item: &PlanItem) -> bool {
    let title = item.title.to_lowercase();
    format!("{}{}", item.title, item.detail).contains(SOURCES)
        && ["gather", "collect", "compile", "find", "list"].iter().any(|verb| title.starts_with(verb))
}

/// Whether a research loop's first item has not written the sources, or a later one has removed them.
async fn lacks_sources(cx: &dyn Context, Try { job, work, .. }: &Try) -> Flow<bool> {
    if !cx.brief().research || cx.brief().place == Place::Folder {
        return Ok(false);
    }
    let changed = cx.changes(&cx.head().tree, &work.tree).await?.into_iter().map(|change| change.path);
    let mut paths: Vec<String> = changed.filter(|path| path.rsplit('/').next() == Some(SOURCES)).collect();
    paths.extend((*job == Job::Item(0)).then(|| SOURCES.into()));
    for path in &paths {
        if cx.read_file(&work.tree, path).await?.is_some_and(|bytes| !bytes.trim_ascii().is_empty()) {
            return Ok(false);
        }
    }
    Ok(!paths.is_empty())
}

/// Whether a try is worth a critic's session, or has failed on the check's evidence alone.
fn needs_critic(job: &Job, was_red: bool, is_red: bool, expected_red: bool) -> bool {
    !is_red || (matches!(job, Job::Item(_)) && (was_red || expected_red))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_red_check_goes_to_a_critic_only_if_an_item_may_leave_it_red() {
        for (job, was_red, is_red, expected_red, critic) in [
            (Job::Item(0), false, false, false, true),
            (Job::Item(0), false, true, false, false),
            (Job::Item(0), false, true, true, true),
            (Job::Item(0), true, true, false, true),
            (Job::Repair, true, true, true, false),
            (Job::Repair, true, false, false, true),
            (Job::Polish(String::new()), false, true, true, false),
        ] {
            assert_eq!(needs_critic(&job, was_red, is_red, expected_red), critic, "{job:?} {was_red} {is_red}");
        }
    }
}
