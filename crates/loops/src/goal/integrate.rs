//! Landing an iteration: merge the accepted attempts, pass the gates, tick, commit, and write the ledger.

use agentloop_protocol::{ChangeKind, CheckResult, Cycle, ItemStatus, ItemView, Merge, Outcome, text};
use serde::{Deserialize, Serialize};

use super::attempt::Settled;
use super::fixer::{Repairs, reject_undone};
use super::withheld::Withheld;
use super::{Goal, Phase};
use crate::gates::{Gates, describe};
use crate::items::{Boxes, number};
use crate::judge::Ruling;
use crate::parse::{self, ReportStatus};
use crate::work::Handover;
use crate::{Context, Desk, Flow};

const BOXES: Boxes = Boxes { parse: parse::goal, tick: parse::tick_goal };

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Gate {
    Syntax,
    Verify,
}

/// The check's result if no gate is newly broken; else the gate, and its words.
type Passage = Result<Option<CheckResult>, (Gate, String)>;

impl Goal {
    pub(super) async fn integrate(&mut self, cx: &dyn Context, mut repairs: Repairs) -> Flow<()> {
        let (mut attempts, merged) = self.merged(cx).await?;
        let tree = repairs.work.as_ref().map_or(&merged, |work| &work.tree).clone();
        if tree != merged {
            reject_undone(cx, &tree, &mut attempts).await?;
        }
        let accepted = attempts.iter().filter(|(_, attempt)| attempt.outcome == Outcome::Accepted);
        let expect_red: Vec<bool> = accepted.map(|(_, attempt)| attempt.work.expects_red()).collect();
        if expect_red.is_empty() {
            self.enter_fixers(cx, &repairs, Ruling::against("It took all of the work out."), None);
            return self.land(cx, attempts, None).await;
        }
        match self.pass(cx, &tree, !expect_red.contains(&false)).await? {
            Ok(check) if tree != merged => self.phase = Phase::Review { repairs, check, again: false },
            Ok(check) => {
                self.enter_fixers(cx, &repairs, Ruling::against("It changed nothing."), None);
                self.land(cx, attempts, check).await?;
            }
            // A fixer would undo the failing tests that one item asks for, and they must not excuse the other items.
            Err((Gate::Verify, _)) if expect_red.contains(&true) => self.land_what_passes(cx, &repairs, None).await?,
            Err((gate, why)) if repairs.tried.iter().all(|(tried, _)| *tried != gate) => {
                repairs.tried.push((gate, why));
                self.phase = Phase::Fix(repairs, Handover::default());
            }
            Err(_) => self.land_what_passes(cx, &repairs, None).await?,
        }
        Ok(())
    }

    /// Each attempt as it was settled, with its item's index.
    fn outcomes(&self) -> Vec<(usize, Settled)> {
        self.attempts.iter().filter_map(|attempt| Some((attempt.index, attempt.settled()?.clone()))).collect()
    }

    /// The attempts, and the tree that the accepted ones make together.
    pub(super) async fn merged(&self, cx: &dyn Context) -> Flow<(Vec<(usize, Settled)>, String)> {
        let (mut attempts, mut tree) = (self.outcomes(), cx.head().tree);
        for (_, attempt) in &mut attempts {
            tree = merge(cx, &tree, attempt).await?.unwrap_or(tree);
        }
        Ok((attempts, tree))
    }

    /// Puts `tree` on the main desk and before the gates. One that was red already stops nothing.
    async fn pass(&self, cx: &dyn Context, tree: &str, expect_red: bool) -> Flow<Passage> {
        let base = cx.head().tree;
        cx.restore(Desk::Main, tree).await?;
        let errors = new_syntax_errors(cx, &base, tree).await?;
        if !errors.is_empty() {
            let errors: String = errors.iter().map(|(path, error)| format!("{path}: {error}\n")).collect();
            return Ok(Err((Gate::Syntax, format!("Files do not parse:\n{}", text::ends(&errors, 6_000)))));
        }
        Ok(match self.gates.verify(cx, tree).await? {
            Some(check) if !check.passed && !self.gates.is_red() && !expect_red => {
                Err((Gate::Verify, format!("The check {}", describe(&check))))
            }
            check => Ok(check),
        })
    }

    /// Drops what fixers did, adds the attempts one at a time, and lands those that break no gate.
    pub(super) async fn land_what_passes(
        &mut self,
        cx: &dyn Context,
        repairs: &Repairs,
        on_fixers: Option<Ruling>,
    ) -> Flow<()> {
        self.enter_fixers(cx, repairs, on_fixers.unwrap_or_else(|| Ruling::against("The gates stayed red.")), None);
        let (mut attempts, mut tree, mut check) = (self.outcomes(), cx.head().tree, self.gates.check.clone());
        // Those that are meant to turn the check red come last.
        for expect_red in [false, true] {
            for (_, attempt) in attempts.iter_mut().filter(|(_, attempt)| attempt.work.expects_red() == expect_red) {
                let Some(merged) = merge(cx, &tree, attempt).await? else { continue };
                match self.pass(cx, &merged, expect_red).await? {
                    Ok(result) => (tree, check) = (merged, result),
                    Err((_, why)) => (attempt.outcome, attempt.ruling.detail) = (Outcome::Rejected, why),
                }
            }
        }
        cx.restore(Desk::Main, &tree).await?;
        self.land(cx, attempts, check).await
    }

    /// Commits the main desk, which holds the attempts that are still accepted.
    pub(super) async fn land(
        &mut self,
        cx: &dyn Context,
        mut attempts: Vec<(usize, Settled)>,
        check: Option<CheckResult>,
    ) -> Flow<()> {
        let landed: Vec<usize> =
            attempts.iter().filter(|(_, it)| it.outcome == Outcome::Accepted).map(|(index, _)| *index).collect();
        let (mut checkpoint, mut released) = (None, Vec::new());
        if landed.is_empty() {
            cx.restore(Desk::Main, &cx.head().tree).await?;
        } else {
            self.gates = Gates::with(check);
            self.gates.holdout = cx.holdout(Desk::Main).await?;
            let (superseded, withheld): (Vec<_>, _) =
                std::mem::take(&mut self.withheld).into_iter().partition(|held| landed.contains(&held.index));
            self.withheld = withheld;
            let (tree, mut newly) = (cx.snapshot(Desk::Main).await?, Vec::new());
            if let Some(holdout) = self.gates.holdout.as_ref().filter(|holdout| holdout.void.is_none()) {
                newly.extend(holdout.failing.iter().filter(|scenario| !self.failing.contains(scenario)));
                self.failing.clone_from(&holdout.failing);
            }
            let regressed = !newly.is_empty();
            if !regressed {
                released = self.release(cx, &tree).await?;
            }
            let mut ticked: Vec<usize> = released.iter().map(|held| held.index).collect();
            for (index, attempt) in attempts.iter_mut().filter(|(index, _)| landed.contains(index)) {
                let is_repair = self.items.0[*index].source.is_none();
                match self.gates.objection().filter(|_| regressed || is_repair) {
                    Some(_) => {
                        let holdout = self.gates.holdout.as_ref().filter(|_| regressed);
                        let why = holdout
                            .map_or_else(|| self.gates.for_agents(), |holdout| format!("{holdout}, some newly."));
                        let earlier = superseded.iter().find(|held| held.index == *index).map(|held| &held.kept);
                        if let Some(kept) = attempt.kept.as_ref().or(earlier).filter(|_| !is_repair).cloned() {
                            let (scenarios, evidence) = (newly.clone(), attempt.evidence());
                            self.withheld.push(Withheld { index: *index, scenarios, kept, evidence });
                        }
                        attempt.outcome = Outcome::Rejected;
                        attempt.ruling.detail = format!("The work was committed, but the item is not ticked. {why}");
                    }
                    None => ticked.push(*index),
                }
            }
            let titles: Vec<&str> = landed.iter().map(|index| self.items.0[*index].view.title.as_str()).collect();
            let message = format!("{}\n\n- {}", text::line(&titles.join("; "), 100), titles.join("\n- "));
            let tree = self.items.tick(cx, tree, &ticked, BOXES).await?;
            checkpoint = cx.checkpoint(&tree, &message).await?;
        }

        let all = |test: fn(&Settled) -> bool| attempts.iter().all(|(_, attempt)| test(attempt));
        let failed = all(|attempt| attempt.work.status() == Some(ReportStatus::Failed));
        self.failed = if failed { self.failed + 1 } else { 0 };
        // Iterations in which all failed, or all asked, have limits of their own.
        let asked = all(|attempt| attempt.outcome == Outcome::Asked);
        let idle = !failed && !asked;
        self.idle = if landed.is_empty() { self.idle + u32::from(idle) } else { 0 };
        for (index, attempt) in attempts {
            self.enter(cx, index, attempt, checkpoint.clone().filter(|_| landed.contains(&index)));
        }
        for Withheld { index, evidence, .. } in released {
            self.close(index, checkpoint.clone(), evidence);
        }
        self.iteration += u32::from(!asked);
        self.attempts.clear();
        self.phase = Phase::Next;
        Ok(())
    }

    fn close(&mut self, index: usize, checkpoint: Option<String>, evidence: ItemView) {
        let (item, check_passed) = (&mut self.items.0[index], self.gates.check.as_ref().map(|check| check.passed));
        item.close(ItemView { tries: item.view.tries, checkpoint, check_passed, ..evidence });
    }

    /// Enters an attempt in its item and in the ledger.
    fn enter(&mut self, cx: &dyn Context, index: usize, attempt: Settled, checkpoint: Option<String>) {
        let evidence = attempt.evidence();
        let Settled { work, kept, mut outcome, ruling } = attempt;
        let item = &mut self.items.0[index];
        let tries = item.view.tries + 1;
        item.view.status = ItemStatus::Open;
        item.view.checkpoint = None;
        match outcome {
            Outcome::Asked => item.await_answer(&work.words, kept.clone()),
            Outcome::Accepted => {
                item.view.tries = tries;
                self.close(index, checkpoint.clone(), evidence);
            }
            _ if item.fail(&ruling.detail, cx.brief().tries) => {
                item.view.checkpoint.clone_from(&kept);
                outcome = Outcome::Blocked;
            }
            // The next worker starts from the branch, where a critic's fixes have nothing to apply to.
            Outcome::Rejected if checkpoint.is_none() => {
                item.feedback
                    .extend(kept.iter().map(|kept| format!("\nIts change is not in this folder: `git show {kept}`.")));
            }
            _ => {}
        }
        let gates = checkpoint.as_ref().map(|_| &self.gates);
        cx.record(Cycle {
            number: self.iteration + 1,
            item: Some(number(index)),
            title: self.items.0[index].view.title.clone(),
            attempt: Some(tries),
            outcome,
            worker: Some(work.words),
            check: gates.and_then(|gates| gates.check.clone()),
            holdout: gates.and_then(|gates| gates.holdout.clone()),
            verdict: ruling.word,
            detail: Some(ruling.detail).filter(|detail| !detail.is_empty()),
            diffstat: Some(work.diffstat),
            checkpoint,
            kept,
            ..Cycle::default()
        });
    }
}

/// Files that do not parse in `tree`, but for those that did not in `base` either, there or before a move.
async fn new_syntax_errors(cx: &dyn Context, base: &str, tree: &str) -> Flow<Vec<(String, String)>> {
    let changes = cx.changes(base, tree).await?;
    let paths = |deleted| {
        changes.iter().filter(move |it| (it.kind == ChangeKind::Deleted) == deleted).map(|it| it.path.clone())
    };
    let mut new = Vec::new();
    for (path, error) in cx.syntax_errors(tree, &paths(false).collect::<Vec<_>>()).await? {
        let namesakes = paths(true).filter(|old| old.rsplit('/').next() == path.rsplit('/').next());
        if cx.syntax_errors(base, &namesakes.chain([path.clone()]).collect::<Vec<_>>()).await?.is_empty() {
            new.push((path, error));
        }
    }
    Ok(new)
}

/// `tree` with an accepted attempt's change. A conflict costs only that attempt.
async fn merge(cx: &dyn Context, tree: &str, attempt: &mut Settled) -> Flow<Option<String>> {
    let (Outcome::Accepted, Some(kept)) = (attempt.outcome, &attempt.kept) else { return Ok(None) };
    match cx.apply(tree, kept).await? {
        Merge::Clean(merged) => Ok(Some(merged)),
        Merge::Conflict(paths) => {
            let paths = text::list(&paths, 10);
            attempt.ruling.detail =
                format!("It conflicted with another task in {paths}. Its change: `git show {kept}`.");
            attempt.outcome = Outcome::Conflict;
            Ok(None)
        }
    }
}
