//! An iteration's parallel part. Each attempt goes Planned → Working → Judging → Settled on a desk of its own, and
//! every move is stored, so that a crash repeats only the sessions that were under way.

use agentloop_protocol::{ItemView, Merge, Outcome, Role};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use super::fixer::Repairs;
use super::{Goal, Phase};
use crate::gates;
use crate::items::number;
use crate::judge::{self, NO_VERDICT, Ruling, critic, exhibit};
use crate::parse::ReportStatus;
use crate::prompt::Prompt;
use crate::work::{Handover, RULES, Turn, Work};
use crate::{Context, Desk, Flow, Halt, State};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub index: usize,
    task: String,
    stage: Stage,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    Planned,
    Working(Handover),
    Judging { work: Work, kept: Option<String>, again: bool },
    Settled(Settled),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Settled {
    pub work: Work,
    /// The commit that holds its change.
    pub kept: Option<String>,
    /// `Accepted` so far: the gates are still to come.
    pub outcome: Outcome,
    pub ruling: Ruling,
}

impl Settled {
    /// What closes its item, but for the checkpoint and the check.
    pub fn evidence(&self) -> ItemView {
        ItemView {
            verdict: Some(self.ruling.summary()),
            diffstat: Some(self.work.diffstat.clone()),
            ..ItemView::default()
        }
    }
}

impl Attempt {
    pub fn new(index: usize, task: String) -> Self {
        Self { index, task, stage: Stage::Planned }
    }

    pub fn settled(&self) -> Option<&Settled> {
        if let Stage::Settled(settled) = &self.stage { Some(settled) } else { None }
    }
}

impl Goal {
    pub(super) async fn work(&mut self, cx: &dyn Context) -> Flow<()> {
        let start = &self.clone();
        let advance = |slot, attempt, sharers| async move { (slot, start.advance(cx, slot, attempt, sharers).await) };
        let mut waiting: Vec<usize> =
            (0..self.attempts.len()).filter(|slot| self.attempts[*slot].settled().is_none()).collect();
        let mut running = FuturesUnordered::new();
        // One attempt's trouble does not waste the sessions of the others: they finish first.
        let mut halts = Vec::new();
        loop {
            let due = self.take_due(cx, &mut waiting, running.is_empty());
            running.extend(due.iter().map(|slot| advance(*slot, self.attempts[*slot].clone(), due.len())));
            let Some((slot, stage)) = running.next().await else { break };
            let saved = match stage {
                Ok(stage) => {
                    let attempt = &mut self.attempts[slot];
                    attempt.stage = stage;
                    // At once, since another attempt may have hours to wait.
                    if let Some(asked) = attempt.settled().filter(|settled| settled.outcome == Outcome::Asked) {
                        cx.ask(Some(number(attempt.index)), &asked.work.words);
                    }
                    cx.save(State::Goal(Box::new(self.clone()))).await
                }
                Err(halt) => Err(halt),
            };
            if saved.is_ok() && self.attempts[slot].settled().is_none() {
                waiting.push(slot);
            }
            halts.extend(saved.err());
        }
        self.phase = Phase::Integrate(Repairs::default());
        halts.into_iter().max_by_key(Halt::weight).map_or(Ok(()), Err)
    }

    /// Takes the slots that move on now. Under a cost cap they go in waves that share what is left: the workers, and
    /// then the critics. After an interruption, which a share that was too small may have caused, they go one by one.
    fn take_due(&self, cx: &dyn Context, waiting: &mut Vec<usize>, idle: bool) -> Vec<usize> {
        if !cx.has_cost_cap() {
            return std::mem::take(waiting);
        }
        let wave = |slot: &usize| match self.attempts[*slot].stage {
            Stage::Planned => 0,
            Stage::Working(_) => 1,
            Stage::Judging { .. } | Stage::Settled(_) => 2,
        };
        let first = waiting.iter().map(wave).min().filter(|_| idle);
        let most = if cx.interrupted() { 1 } else { usize::MAX };
        waiting.extract_if(.., |slot| Some(wave(slot)) == first).take(most).collect()
    }

    /// The desks are about to go, so the edits of workers that were broken off are kept for their successors.
    pub(crate) async fn shelve(&mut self, cx: &dyn Context, desks: &[(Desk, String)]) -> Flow<()> {
        for (slot, attempt) in self.attempts.iter_mut().enumerate() {
            let tree = desks.iter().find(|(desk, _)| *desk == Desk::Slot(slot)).map(|(_, tree)| tree);
            let Stage::Working(_) = attempt.stage else { continue };
            attempt.stage = Stage::Planned;
            let Some(tree) = tree.filter(|tree| **tree != cx.head().tree) else { continue };
            let (item, number) = (&mut self.items.0[attempt.index], number(attempt.index));
            let name = format!("unfinished-item-{number}-{}", &tree[..8]);
            item.view.checkpoint = cx.keep(tree, &name, &format!("unfinished: {}", item.view.title)).await?;
            cx.note(format!("The unfinished work on item {number} is kept under the run's refs, as {name}."));
        }
        Ok(())
    }

    async fn advance(&self, cx: &dyn Context, slot: usize, attempt: Attempt, sharers: usize) -> Flow<Stage> {
        let brief = cx.brief();
        let item = &self.items.0[attempt.index];
        let turn = Turn {
            desk: Desk::Slot(slot),
            role: Role::Worker,
            cycle: self.iteration + 1,
            item: Some(number(attempt.index)),
            sharers,
        };
        let settled = |work, kept, outcome, ruling| Stage::Settled(Settled { work, kept, outcome, ruling });
        Ok(match attempt.stage {
            Stage::Planned => {
                let mut tree = cx.head().tree;
                // Edits that were shelved, with a question or at the run's end, come back.
                if let Some(shelved) = &item.view.checkpoint
                    && let Merge::Clean(merged) = cx.apply(&tree, shelved).await?
                {
                    tree = merged;
                }
                cx.restore(turn.desk, &tree).await?;
                Stage::Working(Handover::default())
            }
            Stage::Working(mut handover) => {
                let shelved = item.view.checkpoint.as_ref().map(|commit| {
                    format!("`git show {commit}` has them. They are in this folder too, unless they no longer apply.")
                });
                let prompt = Prompt::new(cx, &[include_str!("../../prompts/goal-worker.md"), RULES])
                    .standing("The goal", &brief.text, "GOAL.md")
                    .standing("Context", &brief.background, "CONTEXT.md")
                    .section("Your item", &self.describe(brief, attempt.index))
                    .section("Your task, from the supervisor", &attempt.task)
                    .section("An earlier worker's unfinished edits", &shelved.unwrap_or_default())
                    .evidence("The checks at present", &self.gates.for_agents())
                    .evidence("Why the last attempt at this item did not land", &item.feedback);
                let Some(mut work) = turn.work(cx, prompt, &mut handover).await? else {
                    return Ok(Stage::Working(handover));
                };
                let name = match work.status() {
                    Some(ReportStatus::Question) => format!("asking-{}-{}", number(attempt.index), turn.cycle),
                    _ => format!("attempt-{}-{}", turn.cycle, number(attempt.index)),
                };
                let changed = work.diffstat.files > 0;
                let kept = if changed { cx.keep(&work.tree, &name, &item.view.title).await? } else { None };
                let earlier = self.work_to_rejudge(attempt.index);
                work.remarks.extend(earlier.map(|commit| {
                    format!("Earlier work on this item is merged (`git show {commit}`). Judge the files as they stand.")
                }));
                match work.status() {
                    Some(ReportStatus::Question) => settled(work, kept, Outcome::Asked, Ruling::against("")),
                    Some(ReportStatus::Failed) => {
                        let ruling = Ruling::against(format!("The worker gave up: {}", work.words));
                        settled(work, kept, Outcome::Rejected, ruling)
                    }
                    _ if changed || earlier.is_some() => Stage::Judging { work, kept, again: false },
                    _ => {
                        let ruling = Ruling::against(format!("The worker changed nothing. It said: {}", work.words));
                        settled(work, kept, Outcome::Unchanged, ruling)
                    }
                }
            }
            Stage::Judging { work, kept, again } => {
                cx.restore(turn.desk, &work.tree).await?;
                let prompt = critic(cx, "The goal", "GOAL.md")
                    .section("The item to judge", &self.describe(brief, attempt.index));
                // No gate will stop this change, so the critic needs to see what is red.
                let unguarded = self.gates.is_red() || work.expects_red();
                let check = if unguarded { gates::verify(cx, turn.desk).await? } else { None };
                let prompt = exhibit(cx, prompt, &cx.head().tree, &work, check.as_ref()).await?;
                let prompt = prompt.section("Your verdict", include_str!("../../prompts/verdict-goal.md"));
                match Ruling::of(judge::opinion(cx, turn, prompt, again).await?) {
                    None if !again => Stage::Judging { work, kept, again: true },
                    None => settled(work, kept, Outcome::Rejected, Ruling::against(NO_VERDICT)),
                    Some(ruling) if ruling.accepted => settled(work, kept, Outcome::Accepted, ruling),
                    Some(ruling) => settled(work, kept, Outcome::Rejected, ruling),
                }
            }
            stage @ Stage::Settled(_) => stage,
        })
    }
}
