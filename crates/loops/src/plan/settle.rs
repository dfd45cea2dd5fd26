//! What becomes of a try: a checkpoint, a failure, a block or a question.

use agentloop_protocol::{Cycle, ItemView, Outcome, text};

use super::{Job, Plan, Try};
use crate::gates::{self, Gates};
use crate::items::{Boxes, Item, number};
use crate::judge::Ruling;
use crate::{Context, Desk, Flow, Place, parse};

const BOXES: Boxes = Boxes { parse: parse::plan, tick: parse::tick_plan };

impl Plan {
    /// Closes the try's own item and then `others`, with a checkpoint each.
    pub(super) async fn accept(
        &mut self,
        cx: &dyn Context,
        attempt: Try,
        ruling: Ruling,
        others: &[usize],
    ) -> Flow<()> {
        let mut cycle = self.cycle(cx, &attempt, Some(&ruling), Outcome::Accepted);
        let message = format!("{}\n\n{}", cycle.title, attempt.work.words);
        let evidence = ItemView {
            verdict: Some(ruling.summary()),
            check_passed: attempt.check.as_ref().map(|check| check.passed),
            ..ItemView::default()
        };
        cycle.checkpoint = match attempt.job {
            Job::Item(index) => {
                let evidence = ItemView { diffstat: cycle.diffstat.clone(), ..evidence.clone() };
                self.items.0[index].view.tries += 1;
                self.close_item(cx, index, attempt.work.tree, &message, evidence).await?
            }
            Job::Repair | Job::Polish(_) => cx.checkpoint(&attempt.work.tree, &message).await?,
        };
        for index in others {
            let message = format!("{}\n\nTwo critics found this already done.", self.items.0[*index].view.title);
            self.close_item(cx, *index, cx.head().tree, &message, evidence.clone()).await?;
        }
        if attempt.job == Job::Repair && self.gates.is_red() {
            // The holdout gets tries of its own.
            self.repair = Item::new(&cycle.title, None);
        }
        self.gates = Gates::with(attempt.check);
        self.gates.proved = matches!(attempt.job, Job::Polish(_));
        self.cycles += 1;
        cx.record(cycle);
        Ok(())
    }

    async fn close_item(
        &mut self,
        cx: &dyn Context,
        index: usize,
        tree: String,
        message: &str,
        evidence: ItemView,
    ) -> Flow<Option<String>> {
        let tree = self.items.tick(cx, tree, &[index], BOXES).await?;
        let checkpoint = cx.checkpoint(&tree, message).await?;
        let item = &mut self.items.0[index];
        item.close(ItemView { tries: item.view.tries, checkpoint: checkpoint.clone(), ..evidence });
        Ok(checkpoint)
    }

    /// A failed try. Its edits stay for the next worker, unless there will be none.
    pub(super) async fn reject(&mut self, cx: &dyn Context, attempt: Try, ruling: Ruling) -> Flow<()> {
        let mut cycle = self.cycle(cx, &attempt, Some(&ruling), Outcome::Rejected);
        let why = [&attempt.work.remarks[..], std::slice::from_ref(&ruling.detail)].concat();
        let why = why.into_iter().rev().collect::<Vec<_>>().join("\n");
        match &attempt.job {
            Job::Item(index) if self.items.0[*index].fail(&why, cx.brief().tries) => {
                let message = format!("blocked: {}\n\n{why}", cycle.title);
                cycle.outcome = Outcome::Blocked;
                let name = format!("blocked-{}-{}", number(*index), cycle.number);
                cycle.kept = self.set_aside(cx, &attempt, &name, &message).await?;
                self.items.0[*index].view.checkpoint.clone_from(&cycle.kept);
            }
            Job::Item(_) => {}
            Job::Repair => drop(self.repair.fail(&why, u32::MAX)),
            Job::Polish(idea) => {
                cycle.kept = self.set_aside(cx, &attempt, &format!("polish-{}", cycle.number), &cycle.title).await?;
                self.dropped.push(format!("{} ({})", text::line(idea, 200), text::line(&why, 200)));
                self.dropped.drain(..self.dropped.len().saturating_sub(5));
            }
        }
        self.cycles += 1;
        cx.record(cycle);
        Ok(())
    }

    /// A question spends neither a try nor a cycle.
    pub(super) async fn shelve(&mut self, cx: &dyn Context, index: usize, attempt: &Try) -> Flow<()> {
        let mut cycle = self.cycle(cx, attempt, None, Outcome::Asked);
        if attempt.work.diffstat.files > 0 {
            let name = format!("asking-{}-{}", number(index), cycle.number);
            cycle.kept = self.set_aside(cx, attempt, &name, &format!("asking: {}", cycle.title)).await?;
        }
        cx.ask(Some(number(index)), &attempt.work.words);
        self.items.0[index].await_answer(&attempt.work.words, cycle.kept.clone());
        cx.record(cycle);
        Ok(())
    }

    fn cycle(&self, cx: &dyn Context, attempt: &Try, ruling: Option<&Ruling>, outcome: Outcome) -> Cycle {
        let (title, item) = match &attempt.job {
            Job::Item(index) => (self.items.0[*index].view.title.clone(), Some(*index)),
            Job::Repair => (self.repair.view.title.clone(), None),
            Job::Polish(idea) => (format!("polish: {}", text::line(idea, 120)), None),
        };
        Cycle {
            number: self.cycles + 1,
            item: item.map(number),
            title,
            attempt: item.map(|index| self.items.0[index].view.tries + 1),
            outcome,
            worker: Some(attempt.work.words.clone()),
            check: attempt.check.clone(),
            verdict: ruling.and_then(|ruling| ruling.word.clone()),
            detail: ruling.map(|ruling| ruling.detail.clone()).filter(|detail| !detail.is_empty()),
            diffstat: (cx.brief().place != Place::Folder).then(|| attempt.work.diffstat.clone()),
            ..Cycle::default()
        }
    }

    /// Commits the try off the branch, and goes back to the last checkpoint. In place it is committed where it lies,
    /// so the next item starts from it and from its check.
    async fn set_aside(&mut self, cx: &dyn Context, attempt: &Try, name: &str, message: &str) -> Flow<Option<String>> {
        if cx.brief().place != Place::Worktree {
            let check =
                if attempt.check.is_some() { attempt.check.clone() } else { gates::verify(cx, Desk::Main).await? };
            self.gates = Gates::with(check);
            return cx.checkpoint(&attempt.work.tree, message).await;
        }
        let kept = cx.keep(&attempt.work.tree, name, message).await?;
        cx.restore(Desk::Main, &cx.head().tree).await?;
        Ok(kept)
    }
}
