//! Between cycles: what the next one is spent on, or how the run ends.

use agentloop_protocol::{ItemStatus, Merge, Role, Status, text};

use super::{Job, Phase, Plan};
use crate::items::add_answer;
use crate::parse::Verdict;
use crate::work::Turn;
use crate::{Context, Desk, Flow, Place, Step, judge};

impl Plan {
    pub(super) async fn next(&mut self, cx: &dyn Context) -> Flow<Step> {
        self.items.take_answers(cx)?;
        let spent = self.cycles >= cx.max_cycles();
        let out_of_cycles = format!("It has spent its {}.", text::count(self.cycles as usize, "cycle"));
        let blocked = self.items.count(ItemStatus::Blocked);
        // An item that has failed a try goes on before one whose answer has just come: its edits are on the desk.
        let mut open = self.items.open().min_by_key(|index| self.items.0[*index].view.status != ItemStatus::Active);
        match self.items.0.first().filter(|_| cx.brief().research).map(|sources| sources.view.status) {
            Some(ItemStatus::Blocked) => {
                return Ok(Step::end(Status::Stuck, format!("It has no sources to write from. {}", self.obstacle())));
            }
            Some(ItemStatus::Asking) => open = None,
            _ => {}
        }

        if open.is_some() || self.items.count(ItemStatus::Asking) > 0 {
            return match open {
                _ if spent && self.items.progressed() => Ok(Step::end(Status::Incomplete, out_of_cycles)),
                _ if spent => Ok(Step::end(Status::Maxed, out_of_cycles)),
                Some(index) => self.begin(cx, index).await,
                None => Ok(Step::Wait),
            };
        }
        if !self.items.progressed() {
            return Ok(Step::end(Status::Stuck, format!("Every item is blocked. {}", self.obstacle())));
        }
        if let Some(objection) = self.gates.settle(cx).await? {
            // With only a count to go by, more tries at the holdout are guesses.
            let guessing = !self.gates.is_red() && self.repair.failures >= cx.brief().tries;
            if spent || guessing {
                let budget = if spent { &out_of_cycles } else { "The tries at it are spent." };
                return Ok(Step::end(Status::Incomplete, format!("{objection} {budget}")));
            }
            if self.repair.view.status == ItemStatus::Asking && !add_answer(cx, &mut self.repair.dialogue, None)? {
                return Ok(Step::Wait);
            }
            self.repair.view.status = ItemStatus::Open;
            self.phase = Phase::Work(Job::Repair);
        } else if blocked > 0 {
            let reason = format!("{} blocked. {}", text::count(blocked, "item"), self.obstacle());
            return Ok(Step::end(Status::Partial, reason));
        } else if cx.brief().polish && !spent && !self.shipped {
            self.phase = Phase::Review { again: false };
        } else {
            return Ok(Step::success(Status::Passed));
        }
        Ok(Step::Continue)
    }

    async fn begin(&mut self, cx: &dyn Context, index: usize) -> Flow<Step> {
        let item = &mut self.items.0[index];
        item.view.status = ItemStatus::Active;
        if let Some(shelved) = item.view.checkpoint.take().filter(|_| cx.brief().place == Place::Worktree) {
            item.dialogue += &match cx.apply(&cx.head().tree, &shelved).await? {
                Merge::Clean(tree) => {
                    cx.restore(Desk::Main, &tree).await?;
                    "The edits of the worker that asked are back in the workspace.\n".to_owned()
                }
                Merge::Conflict(_) => {
                    format!("The edits of the worker that asked no longer apply: `git show {shelved}`.\n")
                }
            };
        }
        self.phase = Phase::Work(Job::Item(index));
        Ok(Step::Continue)
    }

    /// Why the first blocked item is blocked.
    fn obstacle(&self) -> String {
        let blocked = self.items.0.iter().map(|item| &item.view).find(|item| item.status == ItemStatus::Blocked);
        let why = |item: &agentloop_protocol::ItemView| text::line(item.verdict.as_deref().unwrap_or_default(), 200);
        blocked.map(|item| format!("\"{}\": {}", item.title, why(item))).unwrap_or_default()
    }

    /// Polishing: asks a critic for one improvement. The plan has passed, so no answer can undo that.
    pub(super) async fn review(&mut self, cx: &dyn Context, again: bool) -> Flow<()> {
        let turn = Turn::main(Role::Critic, self.cycles + 1, None);
        self.phase = match judge::opinion(cx, turn, self.review_prompt(cx), again).await?.verdict {
            Some(Verdict::Improve(idea)) => Phase::Work(Job::Polish(text::head(&idea, 4_000).into_owned())),
            None if !again => Phase::Review { again: true },
            _ => {
                self.shipped = true;
                Phase::Next
            }
        };
        Ok(())
    }
}
