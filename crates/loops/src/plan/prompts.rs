//! What the plan loop tells its workers and critics.

use agentloop_protocol::{ItemStatus, text};

use super::{Job, Plan, Try};
use crate::items::number;
use crate::judge::{critic, exhibit};
use crate::prompt::Prompt;
use crate::work::RULES;
use crate::{Context, Flow, MEMORY};

const BACKGROUND_BYTES: usize = 16_000;

impl Plan {
    pub(super) fn worker_prompt<'a>(&self, cx: &'a dyn Context, job: &Job) -> Prompt<'a> {
        let brief = cx.brief();
        let research = if brief.research { include_str!("../../prompts/research.md") } else { "" };
        let file = brief.file.clone().unwrap_or_else(|| format!("{MEMORY}/PLAN.md"));
        let background = format!("The whole plan is in {file}.\n\n{}", text::head(&brief.background, BACKGROUND_BYTES));
        let item = match job {
            Job::Item(index) => Some(&self.items.0[*index]),
            Job::Repair => Some(&self.repair),
            Job::Polish(_) => None,
        };
        Prompt::new(cx, &[include_str!("../../prompts/worker.md"), RULES, research])
            .section("About the plan", &background)
            .notes()
            .section("Progress", &self.progress())
            .section("Your item", &self.assignment(cx, job))
            .section("Questions and answers", item.map_or("", |item| &item.dialogue))
            .evidence("The checks at the last checkpoint", &self.gates.for_agents())
            .evidence("Why the last try failed: fix this", item.map_or("", |item| &item.feedback))
    }

    pub(super) async fn critic_prompt<'a>(&self, cx: &'a dyn Context, attempt: &Try) -> Flow<Prompt<'a>> {
        let (question, dialogue) = match attempt.job {
            Job::Item(index) if self.items.open().count() > 1 => {
                (include_str!("../../prompts/verdict-item.md"), self.items.0[index].dialogue.as_str())
            }
            Job::Item(index) => (include_str!("../../prompts/verdict-last.md"), self.items.0[index].dialogue.as_str()),
            Job::Repair => (include_str!("../../prompts/verdict-change.md"), self.repair.dialogue.as_str()),
            Job::Polish(_) => (include_str!("../../prompts/verdict-change.md"), ""),
        };
        let prompt = critic(cx, "The plan", "PLAN.md")
            .section("Progress", &self.progress())
            .section("The item to judge", &self.assignment(cx, &attempt.job))
            .section("Questions and answers", dialogue);
        let prompt = exhibit(cx, prompt, &cx.head().tree, &attempt.work, attempt.check.as_ref()).await?;
        Ok(prompt.section("Your verdict", question))
    }

    pub(super) async fn confirm_prompt<'a>(
        &self,
        cx: &'a dyn Context,
        attempt: &Try,
        others: &[usize],
    ) -> Flow<Prompt<'a>> {
        let titles = others.iter().map(|index| format!("{}. {}\n", number(*index), self.items.0[*index].view.title));
        let prompt = critic(cx, "The plan", "PLAN.md").section("The items to judge", &titles.collect::<String>());
        let prompt = exhibit(cx, prompt, &cx.head().tree, &attempt.work, attempt.check.as_ref()).await?;
        Ok(prompt.section("Your verdict", include_str!("../../prompts/verdict-others.md")))
    }

    pub(super) fn review_prompt<'a>(&self, cx: &'a dyn Context) -> Prompt<'a> {
        critic(cx, "The plan", "PLAN.md")
            .evidence("Improvements that were tried and dropped", &self.dropped.join("\n"))
            .section("Your verdict", include_str!("../../prompts/verdict-polish.md"))
    }

    fn assignment(&self, cx: &dyn Context, job: &Job) -> String {
        match job {
            Job::Item(index) => {
                let item = &self.items.0[*index];
                let detail = item.detail(cx.brief()).unwrap_or(include_str!("../../prompts/sources.md"));
                format!("Item {}: {}\n\n{detail}", number(*index), item.view.title)
            }
            Job::Repair => include_str!("../../prompts/repair.md").into(),
            Job::Polish(idea) => format!("The plan has passed. Make this one improvement, and nothing else:\n\n{idea}"),
        }
    }

    fn progress(&self) -> String {
        let lines = [
            ("Done", ItemStatus::Done),
            ("Still to do, by later workers", ItemStatus::Open),
            ("Blocked: skip these", ItemStatus::Blocked),
            ("Waiting for the user: skip these", ItemStatus::Asking),
        ];
        let numbers = lines.map(|(label, status)| (label, self.items.numbers(status)));
        numbers
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(label, items)| format!("{label}: items {items}.\n"))
            .collect()
    }
}
