//! Landing an iteration: merge the accepted attempts, pass the gates, tick, commit, and write the ledger.

use std::collections::HashSet;

use agentloop_protocol::{ChangeKind, CheckResult, Cycle, ItemStatus, ItemView, Merge, Outcome, Role, text};
use serde::{Deserialize, Serialize};

use super::attempt::Settled;
use super::withheld::Withheld;
use super::{Goal, Phase};
use crate::gates::{Gates, describe};
use crate::items::{Boxes, number};
use crate::judge::{self, Ruling, critic, exhibit, sensitive};
use crate::parse::{self, ReportStatus};
use crate::prompt::Prompt;
use crate::work::{Handover, RULES, Turn};
use crate::{Context, Desk, Flow};

const BOXES: Boxes = Boxes { parse: parse::goal, tick: parse::tick_goal };

/// The fixers that this iteration has had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Repairs {
    tried: Vec<Gate>,
    /// The merged tree as the last fixer left it.
    tree: Option<String>,
}

/// What a fixer is to mend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Breakage {
    repairs: Repairs,
    /// The tree that broke the gate.
    tree: String,
    why: String,
    handover: Handover,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Gate {
    Syntax,
    Verify,
}

/// The check's result if no gate is newly broken; else the gate, and its words.
type Passage = Result<Option<CheckResult>, (Gate, String)>;

impl Goal {
    pub(super) async fn integrate(&mut self, cx: &dyn Context, mut repairs: Repairs) -> Flow<()> {
        let all =
            || self.attempts.iter().filter_map(|attempt| Some((attempt.index, attempt.settled()?.clone()))).collect();
        let mut attempts: Vec<(usize, Settled)> = all();
        let mut tree = cx.head().tree;
        for (_, attempt) in &mut attempts {
            tree = merge(cx, &tree, attempt).await?.unwrap_or(tree);
        }
        if let Some(fixed) = &repairs.tree {
            tree.clone_from(fixed);
            reject_undone(cx, &tree, &mut attempts).await?;
        }
        let accepted =
            || attempts.iter().map(|(_, attempt)| attempt).filter(|attempt| attempt.outcome == Outcome::Accepted);
        if accepted().next().is_none() {
            return self.land(cx, attempts, None).await;
        }
        let check = match self.pass(cx, &tree, accepted().any(|attempt| attempt.work.expects_red())).await? {
            Ok(check) => check,
            Err((gate, why)) if !repairs.tried.contains(&gate) => {
                repairs.tried.push(gate);
                self.phase = Phase::Fix(Breakage { repairs, tree, why, handover: Handover::default() });
                return Ok(());
            }
            Err(_) => {
                attempts = all();
                self.sift(cx, &mut attempts).await?
            }
        };
        self.land(cx, attempts, check).await
    }

    /// Puts `tree` on the main desk and before the gates. One that was red already stops nothing.
    async fn pass(&self, cx: &dyn Context, tree: &str, expect_red: bool) -> Flow<Passage> {
        let base = cx.head().tree;
        cx.restore(Desk::Main, tree).await?;
        let changes = cx.changes(&base, tree).await?.into_iter();
        let paths: Vec<String> =
            changes.filter(|change| change.kind != ChangeKind::Deleted).map(|change| change.path).collect();
        let mut errors = cx.syntax_errors(tree, &paths).await?;
        let broken: Vec<String> = errors.iter().map(|(path, _)| path.clone()).collect();
        let old = cx.syntax_errors(&base, &broken).await?;
        errors.retain(|(path, _)| old.iter().all(|(known, _)| known != path));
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

    pub(super) async fn fix(&mut self, cx: &dyn Context, mut breakage: Breakage) -> Flow<()> {
        let turn = Turn::main(Role::Fixer, self.iteration + 1, None);
        let prompt = Prompt::new(cx, &[include_str!("../../prompts/fixer.md"), RULES])
            .standing("The goal", &cx.brief().text, "GOAL.md")
            .evidence("What is broken", &breakage.why);
        let Some(work) = turn.work(cx, prompt, &mut breakage.handover).await? else {
            self.phase = Phase::Fix(breakage);
            return Ok(());
        };
        let Breakage { mut repairs, tree, why, .. } = breakage;
        let mut fixed = !matches!(work.status(), Some(ReportStatus::Failed | ReportStatus::Question));
        // A fixer has no critic of its own, except where it could have weakened the check.
        if fixed && !sensitive(&cx.changes(&tree, &work.tree).await?).is_empty() {
            let prompt = critic(cx, "The goal", "GOAL.md").evidence("What the change was to mend", &why);
            let prompt = exhibit(cx, prompt, &tree, &work, None).await?;
            let prompt = prompt.section("Your verdict", include_str!("../../prompts/verdict-change.md"));
            fixed = Ruling::of(judge::verdict(cx, turn, prompt, false).await?).is_some_and(|ruling| ruling.accepted);
        }
        if fixed {
            repairs.tree = Some(work.tree);
        }
        self.phase = Phase::Integrate(repairs);
        Ok(())
    }

    /// Adds the attempts one at a time, and keeps those that break no gate. Leaves them on the main desk.
    async fn sift(&self, cx: &dyn Context, attempts: &mut [(usize, Settled)]) -> Flow<Option<CheckResult>> {
        let (mut tree, mut check, mut expect_red) = (cx.head().tree, None, false);
        for (_, attempt) in attempts {
            let Some(merged) = merge(cx, &tree, attempt).await? else { continue };
            let expected = expect_red || attempt.work.expects_red();
            match self.pass(cx, &merged, expected).await? {
                Ok(result) => (tree, check, expect_red) = (merged, result, expected),
                Err((_, why)) => (attempt.outcome, attempt.ruling.detail) = (Outcome::Rejected, why),
            }
        }
        cx.restore(Desk::Main, &tree).await?;
        Ok(check)
    }

    /// Commits the main desk, which holds the attempts that are still accepted.
    async fn land(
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
            self.gates.holdout = cx.holdout().await?;
            self.withheld.retain(|held| !landed.contains(&held.index));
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
                        if let Some(kept) = attempt.kept.clone().filter(|_| !is_repair) {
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

        self.iteration += 1;
        let all = |test: fn(&Settled) -> bool| attempts.iter().all(|(_, attempt)| test(attempt));
        let failed = all(|attempt| attempt.work.status() == Some(ReportStatus::Failed));
        self.failed = if failed { self.failed + 1 } else { 0 };
        // Iterations in which all failed, or all asked, have limits of their own.
        let idle = !failed && !all(|attempt| attempt.outcome == Outcome::Asked);
        self.idle = if landed.is_empty() { self.idle + u32::from(idle) } else { 0 };
        for (index, attempt) in attempts {
            self.enter(cx, index, attempt, checkpoint.clone().filter(|_| landed.contains(&index)));
        }
        for Withheld { index, evidence, .. } in released {
            self.close(index, checkpoint.clone(), evidence);
        }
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
            Outcome::Asked => item.ask(cx, index, &work.words, kept.clone()),
            Outcome::Accepted => {
                item.view.tries = tries;
                self.close(index, checkpoint.clone(), evidence);
            }
            _ if item.fail(&ruling.detail, cx.brief().tries) => {
                item.view.checkpoint.clone_from(&kept);
                outcome = Outcome::Blocked;
            }
            _ => {}
        }
        let gates = checkpoint.as_ref().map(|_| &self.gates);
        cx.record(Cycle {
            number: self.iteration,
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

/// The easiest way to mend a gate is to take out the work that broke it. That work's item is then not done.
async fn reject_undone(cx: &dyn Context, fixed: &str, attempts: &mut [(usize, Settled)]) -> Flow<()> {
    let base = cx.head().tree;
    let left: HashSet<String> = cx.changes(&base, fixed).await?.into_iter().map(|change| change.path).collect();
    for (_, attempt) in attempts.iter_mut().filter(|(_, attempt)| attempt.outcome == Outcome::Accepted) {
        if !cx.changes(&base, &attempt.work.tree).await?.iter().any(|change| left.contains(&change.path)) {
            attempt.outcome = Outcome::Rejected;
            attempt.ruling.detail = "Its change broke a check once merged, and the fixer took all of it out.".into();
        }
    }
    Ok(())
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
