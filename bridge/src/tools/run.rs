//! A run or a dry run as a result: what to do next, and as many items as fit.

use agentloop_protocol::{DryRun, Error, Kind, LandingStatus, Result, RunView, Status};
use serde_json::{Value, json};

use super::UNTRUSTED;
use super::answer::{Answer, ROOM, clip, shrink};

/// The index of the item that a cursor of [`answer`] points to.
pub fn first_item(cursor: Option<String>) -> Result<usize> {
    cursor.map_or(Ok(0), |cursor| cursor.parse().map_err(|_| Error::bad_cursor()))
}

pub fn answer(view: &RunView, mut facts: Value, first: usize) -> Answer {
    facts["next"] = next(view).into();
    facts["untrusted"] = UNTRUSTED.into();
    let brief = view.brief();
    with_items(facts, first, |facts, end| {
        facts["firstItem"] = json!(first.saturating_add(1));
        facts["itemsDone"] = json!(brief.items_done.unwrap_or_default());
        facts["itemsBlocked"] = json!(brief.items_blocked.unwrap_or_default());
        if end < view.items.len() {
            facts["cursor"] = end.to_string().into();
        }
    })
}

pub fn dry_run(dry: &DryRun, mut facts: Value) -> Answer {
    facts["next"] = match dry.problems.is_empty() {
        true => "Nothing was started. If the user agrees, repeat the call without dryRun.",
        false => "Nothing was started, and a launch would be refused. Fix the problems first.",
    }
    .into();
    with_items(facts, 0, |facts, end| facts["itemsLeftOut"] = json!(dry.items.len() - end))
}

fn next(view: &RunView) -> &'static str {
    match view.landing.as_ref().map(|landing| landing.status) {
        _ if view.status == Status::Paused => "Tell the user why it is paused. control_run resumes it.",
        _ if view.needs_user() => "Put the questions to the user, and send each answer with send_message and replyTo.",
        _ if view.status.is_live() => "It goes on without this chat. Tell the user, and do not poll.",
        Some(LandingStatus::Checking) => "The merge is being checked. get_run with waitSeconds gives the outcome.",
        Some(LandingStatus::Refused) => "Nothing was merged. Tell the user the landing's reason.",
        Some(LandingStatus::Landed) => "The work is merged locally. Nothing was pushed.",
        None if view.landable => "read_run gives the report and the diff. Call land_run only if the user asks.",
        None => "read_run gives the report.",
    }
}

/// Whether a message to this run will be read.
pub fn after_message(view: &RunView) -> &'static str {
    match view.status {
        Status::Done | Status::Passed => "The run is finished, so no agent will read this.",
        status if status == Status::Paused || !status.is_live() => {
            "No agent reads this until control_run resumes the run."
        }
        _ if !view.questions.is_empty() => "The run still has open questions. Answer each with replyTo.",
        Status::Running if view.kind == Kind::Task => "A task's worker hears no message once it has started.",
        _ => "The run's later agents get it.",
    }
}

/// Fits the items from `first` on. If some are missing, `mark` is given the index after the last one shown.
fn with_items(mut facts: Value, first: usize, mark: impl Fn(&mut Value, usize)) -> Answer {
    if first == 0 {
        let whole = Answer::new(facts.clone());
        if whole.size() <= ROOM {
            return whole;
        }
    }
    let mut items = facts["items"].take();
    clip(&mut items, 600, usize::MAX);
    let items = items.as_array().map_or(&[][..], Vec::as_slice);
    let rest = shrink(facts, ROOM / 2);
    let first = first.min(items.len());
    let page = |end: usize| {
        let mut facts = rest.clone();
        facts["items"] = items[first..end].into();
        if end - first < items.len() {
            facts["itemsTotal"] = json!(items.len());
            mark(&mut facts, end);
        }
        Answer::new(facts)
    };
    // The first item always goes in, so that every cursor moves on.
    let least = items.len().min(first + 1);
    let longer: Vec<usize> = (least + 1..=items.len()).collect();
    page(least + longer.partition_point(|end| page(*end).size() <= ROOM))
}

#[cfg(test)]
mod tests {
    use agentloop_protocol::ItemView;

    use super::*;

    #[test]
    fn every_item_of_the_largest_run_is_reached_by_cursor() {
        let item =
            |n: usize| ItemView { title: format!("Item {n}"), verdict: Some("\"".repeat(n * 2)), ..Default::default() };
        let summary = Some("s".repeat(100_000));
        let view = RunView { items: (0..500).map(item).collect(), summary, ..Default::default() };
        let (mut titles, mut cursor) = (Vec::new(), None);
        loop {
            let answer = answer(&view, json!(view), first_item(cursor).unwrap());
            assert!(answer.size() <= ROOM);
            assert_eq!(answer.facts["firstItem"], titles.len() + 1);
            cursor = answer.facts["cursor"].as_str().map(Into::into);
            let page: RunView = serde_json::from_value(answer.facts).unwrap();
            titles.extend(page.items.into_iter().map(|item| item.title));
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!(titles, view.items.iter().map(|item| item.title.clone()).collect::<Vec<_>>());
        assert_eq!(answer(&view, json!(view), usize::MAX).facts["items"], json!([]));
    }
}
