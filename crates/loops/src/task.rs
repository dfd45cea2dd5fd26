//! A task: one worker, then the checks.
//!
//! Baseline → Work → Conclude → end. A question leads to Asking, and its answer back to Work.

use agentloop_protocol::{Cycle, Outcome, Role, RunView, Status, text};
use serde::{Deserialize, Serialize};

use crate::gates::Gates;
use crate::items::{add_answer, add_question};
use crate::parse::ReportStatus;
use crate::prompt::Prompt;
use crate::work::{Handover, RULES, Turn, Work};
use crate::{Context, Flow, Place, Step};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    phase: Phase,
    /// More than one only if it was resumed.
    cycles: u32,
    gates: Gates,
    handover: Handover,
    dialogue: String,
    summary: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Phase {
    #[default]
    Baseline,
    Work,
    Asking,
    Conclude(Work),
}

impl Task {
    pub(crate) async fn step(&mut self, cx: &dyn Context) -> Flow<Step> {
        match self.phase.clone() {
            Phase::Baseline => {
                self.gates = Gates::baseline(cx).await?;
                self.phase = Phase::Work;
            }
            Phase::Work => self.work(cx).await?,
            Phase::Asking if add_answer(cx, &mut self.dialogue, None)? => self.phase = Phase::Work,
            Phase::Asking => return Ok(Step::Wait),
            Phase::Conclude(work) => return self.conclude(cx, work).await,
        }
        Ok(Step::Continue)
    }

    async fn work(&mut self, cx: &dyn Context) -> Flow<()> {
        let prompt = Prompt::new(cx, &[include_str!("../prompts/task.md"), RULES])
            .section("Your task", &cx.brief().text)
            .section("Questions and answers", &self.dialogue)
            .evidence(
                "What an earlier worker said; its edits are still here",
                self.summary.as_deref().unwrap_or_default(),
            )
            .evidence("The checks at present", &self.gates.for_agents());
        match Turn::main(Role::Worker, self.cycles + 1, None).work(cx, prompt, &mut self.handover).await? {
            None => {}
            Some(work) if work.status() == Some(ReportStatus::Question) => {
                cx.ask(None, &work.words);
                add_question(&mut self.dialogue, &work.words);
                self.phase = Phase::Asking;
            }
            Some(work) => self.phase = Phase::Conclude(work),
        }
        Ok(())
    }

    async fn conclude(&mut self, cx: &dyn Context, work: Work) -> Flow<Step> {
        let brief = cx.brief();
        let was_red = self.gates.is_red();
        self.gates = Gates::with(self.gates.verify(cx, &work.tree).await?);
        let objection = self.gates.settle_desk(cx).await?;
        let step = match (work.status(), objection) {
            (None, _) => Step::end(
                Status::Incomplete,
                ["The worker ended with no LOOP_RESULT.", &work.remarks.join(" ")].join(" ").trim(),
            ),
            (Some(ReportStatus::Failed | ReportStatus::Question), _) => {
                Step::end(Status::Failed, format!("The worker gave up: {}", text::head(&work.words, 500)))
            }
            (Some(ReportStatus::Done), Some(why)) if was_red || work.expects_red() => {
                Step::end(Status::Incomplete, why)
            }
            (Some(ReportStatus::Done), Some(why)) => Step::end(Status::Failed, why),
            (Some(ReportStatus::Done), None) => Step::success(Status::Done),
        };
        let done = step == Step::success(Status::Done);
        // Its own branch takes unfinished work too, marked as such. The user's branch takes only finished work.
        let checkpoint = if work.diffstat.files > 0 && (done || brief.place == Place::Worktree) {
            let mark = if done { "" } else { "unfinished: " };
            cx.checkpoint(&work.tree, &format!("{mark}{}\n\n{}", brief.title, work.words)).await?
        } else {
            None
        };
        self.cycles += 1;
        cx.record(Cycle {
            number: self.cycles,
            title: brief.title.clone(),
            outcome: if done { Outcome::Accepted } else { Outcome::Rejected },
            worker: Some(work.words.clone()),
            check: self.gates.check.clone(),
            holdout: self.gates.holdout.clone(),
            detail: (!work.remarks.is_empty()).then(|| work.remarks.join("\n")),
            diffstat: (brief.place != Place::Folder).then_some(work.diffstat),
            checkpoint,
            ..Cycle::default()
        });
        self.summary = Some(work.words);
        self.phase = Phase::Work;
        Ok(step)
    }

    pub(crate) fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Work)
    }

    pub(crate) fn doubt(&mut self) {
        self.gates.doubt();
        if matches!(self.phase, Phase::Conclude(_)) {
            self.phase = Phase::Work;
        }
    }

    pub(crate) fn is_deciding(&self) -> bool {
        matches!(self.phase, Phase::Conclude(_))
    }

    pub(crate) fn show(&self, view: &mut RunView) {
        view.cycles = self.cycles;
        view.summary.clone_from(&self.summary);
        self.gates.show(view);
    }
}
