//! Mending a merge that broke a gate. A fixer's change counts once the gates pass and a critic has accepted it.

use std::collections::HashSet;

use agentloop_protocol::{CheckResult, Cycle, Diffstat, Outcome, Role, text};
use serde::{Deserialize, Serialize};

use super::attempt::Settled;
use super::integrate::Gate;
use super::{Goal, Phase};
use crate::judge::{self, NO_VERDICT, Ruling, critic, exhibit};
use crate::parse::ReportStatus;
use crate::prompt::Prompt;
use crate::work::{Handover, RULES, Turn, Work};
use crate::{Context, Flow};

/// The fixers that this iteration has had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Repairs {
    /// Each gate that was broken, with its words.
    pub tried: Vec<(Gate, String)>,
    /// What the fixers said.
    words: String,
    /// The merged tree as the last fixer that did not give up left it.
    pub work: Option<Work>,
}

impl Goal {
    pub(super) async fn fix(&mut self, cx: &dyn Context, mut repairs: Repairs, mut handover: Handover) -> Flow<()> {
        let prompt = Prompt::new(cx, &[include_str!("../../prompts/fixer.md"), RULES])
            .standing("The goal", &cx.brief().text, "GOAL.md")
            .evidence("What is broken", repairs.tried.last().map_or("", |(_, why)| why));
        let Some(work) = Turn::main(Role::Fixer, self.iteration + 1, None).work(cx, prompt, &mut handover).await?
        else {
            self.phase = Phase::Fix(repairs, handover);
            return Ok(());
        };
        repairs.words = format!("{}\n{}", repairs.words, work.words).trim().to_owned();
        if !matches!(work.status(), Some(ReportStatus::Failed | ReportStatus::Question)) {
            repairs.work = Some(Work { words: repairs.words.clone(), ..work });
        }
        self.phase = Phase::Integrate(repairs);
        Ok(())
    }

    /// The easiest way to mend a gate is to weaken it, or to take out part of the work that broke it.
    pub(super) async fn review(
        &mut self,
        cx: &dyn Context,
        repairs: Repairs,
        check: Option<CheckResult>,
        again: bool,
    ) -> Flow<()> {
        let (mut attempts, merged) = self.merged(cx).await?;
        let Some(work) = &repairs.work else { return self.land_what_passes(cx, &repairs, None).await };
        reject_undone(cx, &work.tree, &mut attempts).await?;
        let accepted = attempts.iter().filter(|(_, attempt)| attempt.outcome == Outcome::Accepted);
        let items: String = accepted.map(|(index, _)| self.describe(cx.brief(), *index)).collect();
        let broken: Vec<&str> = repairs.tried.iter().map(|(_, why)| why.as_str()).collect();
        let prompt = critic(cx, "The goal", "GOAL.md")
            .section("The items that were merged", &items)
            .evidence("What the change was to mend", &broken.join("\n"));
        let prompt = exhibit(cx, prompt, &merged, work, check.as_ref()).await?;
        let prompt = prompt.section("Your verdict", include_str!("../../prompts/verdict-fix.md"));
        let turn = Turn::main(Role::Critic, self.iteration + 1, None);
        let ruling = match Ruling::of(judge::opinion(cx, turn, prompt, again).await?) {
            None if !again => {
                self.phase = Phase::Review { repairs, check, again: true };
                return Ok(());
            }
            ruling => ruling.unwrap_or_else(|| Ruling::against(NO_VERDICT)),
        };
        if !ruling.accepted {
            return self.land_what_passes(cx, &repairs, Some(ruling)).await;
        }
        let diffstat = Diffstat::of(&cx.changes(&merged, &work.tree).await?);
        self.enter_fixers(cx, &repairs, ruling, Some(diffstat));
        self.land(cx, attempts, check).await
    }

    /// Enters the iteration's fixers, if it had any, in the ledger.
    pub(super) fn enter_fixers(&self, cx: &dyn Context, repairs: &Repairs, ruling: Ruling, diffstat: Option<Diffstat>) {
        let Some((_, why)) = repairs.tried.first() else { return };
        cx.record(Cycle {
            number: self.iteration + 1,
            title: format!("fixer: {}", text::line(why, 80)),
            outcome: if ruling.accepted { Outcome::Accepted } else { Outcome::Rejected },
            worker: Some(repairs.words.clone()),
            verdict: ruling.word,
            detail: Some(ruling.detail).filter(|detail| !detail.is_empty()),
            diffstat,
            ..Cycle::default()
        });
    }
}

/// An attempt whose files a fixer has all put back does not close its item.
pub(super) async fn reject_undone(cx: &dyn Context, fixed: &str, attempts: &mut [(usize, Settled)]) -> Flow<()> {
    let base = cx.head().tree;
    let left: HashSet<String> = cx.changes(&base, fixed).await?.into_iter().map(|change| change.path).collect();
    for (_, attempt) in attempts.iter_mut().filter(|(_, it)| it.outcome == Outcome::Accepted && it.kept.is_some()) {
        if !cx.changes(&base, &attempt.work.tree).await?.iter().any(|change| left.contains(&change.path)) {
            attempt.outcome = Outcome::Rejected;
            attempt.ruling.detail = "Its change broke a check once merged, and the fixer took all of it out.".into();
        }
    }
    Ok(())
}
