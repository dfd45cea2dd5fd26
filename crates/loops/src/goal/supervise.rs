//! Asking the supervisor for an iteration's tasks.

use agentloop_protocol::{Error, ItemStatus, Role, text};

use super::attempt::Attempt;
use super::{Goal, Phase};
use crate::items::number;
use crate::parse::{self, Assignment};
use crate::prompt::Prompt;
use crate::work::Turn;
use crate::{Context, Flow, Halt, State};

/// Open items that the supervisor hears of at once.
const SHOWN: usize = 60;

impl Goal {
    pub(super) async fn supervise(&mut self, cx: &dyn Context, again: bool) -> Flow<()> {
        let brief = cx.brief();
        let open: Vec<usize> = self.items.open().collect();
        let shown = || open.iter().take(SHOWN).map(|index| (number(*index), &self.items.0[*index]));
        let titles: String =
            shown().map(|(number, item)| format!("{number}. {}\n{}", item.view.title, item.dialogue)).collect();
        let failures: String = shown()
            .filter(|(_, item)| item.failures > 0)
            .map(|(number, item)| {
                format!("Item {number}, attempt {}: {}\n", item.failures, text::ends(&item.feedback, 1_000))
            })
            .collect();
        let reminder = if again {
            " The last answer could not be used: end with the JSON array, and name open items."
        } else {
            ""
        };
        let prompt = Prompt::new(cx, &[include_str!("../../prompts/supervisor.md")])
            .standing("The goal", &brief.text, "GOAL.md")
            .standing("Context", &brief.background, "CONTEXT.md")
            .evidence("The latest commits", &cx.log().await?)
            .evidence("The checks at present", &self.gates.for_agents())
            .section("Open items", &titles)
            .evidence("Why earlier attempts did not land", &failures)
            .section("Your answer", &format!("Plan 1 to {} tasks.{reminder}", brief.max_workers));
        let reply = cx.session(Turn::main(Role::Supervisor, self.iteration + 1, None).ask(prompt.finish()?)).await?;

        let answer = parse::assignments(&reply.message).filter(|_| reply.cut_short.is_none());
        let tasks = usable(answer.unwrap_or_default(), &open, brief.max_workers);
        if tasks.is_empty() {
            self.phase = Phase::Supervise { again: !again };
            if again {
                cx.save(State::Goal(Box::new(self.clone()))).await?;
                let answer = reply.cut_short.unwrap_or_else(|| format!("It said: {}", text::ends(&reply.message, 500)));
                return Err(Halt::Pause(Error::conflict(
                    format!("supervisor_failed: twice, the supervisor named no task for an open item. {answer}"),
                    "Its answers are in the transcript. Steer the run if the goal is unclear, then resume.",
                )));
            }
            return Ok(());
        }
        for (index, _) in &tasks {
            self.items.0[*index].view.status = ItemStatus::Active;
        }
        self.attempts = tasks.into_iter().map(|(index, task)| Attempt::new(index, task)).collect();
        self.phase = Phase::Work;
        Ok(())
    }
}

/// At most one task for each open item, so that an item's tick has one change behind it.
fn usable(assignments: Vec<Assignment>, open: &[usize], most: usize) -> Vec<(usize, String)> {
    let mut tasks: Vec<(usize, String)> = Vec::new();
    for Assignment { item, task } in assignments {
        let Some(index) = item.checked_sub(1).filter(|index| open.contains(index)) else { continue };
        match tasks.iter_mut().find(|(known, _)| *known == index) {
            Some((_, known)) => *known += &format!("\n\n{task}"),
            None => tasks.push((index, task)),
        }
    }
    tasks.into_iter().take(most).map(|(index, task)| (index, text::head(&task, 8_000).into_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_bind_to_open_items_only() {
        let given = [(0, "zero"), (2, "a"), (1, "parked"), (9, "unknown"), (2, "b"), (3, "c"), (4, "too many")];
        let given = given.map(|(item, task)| Assignment { item, task: task.into() }).to_vec();
        assert_eq!(usable(given, &[1, 2, 3], 2), [(1, "a\n\nb".into()), (2, "c".into())]);
    }
}
