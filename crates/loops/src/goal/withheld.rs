//! Ticks that a newly failing scenario held back. An item whose work is on the branch gives a later worker nothing to
//! change, so without this it would be parked although it is done.

use agentloop_protocol::{ItemStatus, ItemView, Merge, Outcome};
use serde::{Deserialize, Serialize};

use super::Goal;
use super::attempt::Attempt;
use crate::{Context, Flow};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Withheld {
    pub index: usize,
    /// The positions of the scenarios that newly failed.
    pub scenarios: Vec<u32>,
    /// The commit that holds its change alone.
    pub kept: String,
    /// What it would have been closed with.
    pub evidence: ItemView,
}

impl Goal {
    fn is_mended(&self, held: &Withheld) -> bool {
        held.scenarios.iter().all(|scenario| !self.failing.contains(scenario))
    }

    /// Takes out those whose scenarios pass again, and whose change is in `tree` as their critic saw it.
    pub(super) async fn release(&mut self, cx: &dyn Context, tree: &str) -> Flow<Vec<Withheld>> {
        let mut released = Vec::new();
        for held in std::mem::take(&mut self.withheld) {
            let asks = |attempt: &Attempt| {
                attempt.index == held.index && attempt.settled().is_some_and(|it| it.outcome == Outcome::Asked)
            };
            let asking = self.items.0[held.index].view.status == ItemStatus::Asking || self.attempts.iter().any(asks);
            let whole =
                self.is_mended(&held) && !asking && cx.apply(tree, &held.kept).await? == Merge::Clean(tree.into());
            if whole { &mut released } else { &mut self.withheld }.push(held);
        }
        Ok(released)
    }

    /// The commit of an item's withheld work, if only a critic can say whether later edits have left it whole.
    pub(super) fn work_to_rejudge(&self, index: usize) -> Option<&str> {
        self.withheld.iter().find(|held| held.index == index && self.is_mended(held)).map(|held| held.kept.as_str())
    }
}
