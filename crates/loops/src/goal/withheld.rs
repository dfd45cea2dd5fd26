//! Ticks that a newly failing scenario held back. An item whose work is on the branch gives a later worker nothing to
//! change, so without this it would be parked although it is done.

use std::collections::HashSet;

use agentloop_protocol::{ItemStatus, ItemView, Outcome};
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
    /// Takes out those whose scenarios pass again. Gives the ones whose files are in `tree` as their critic saw them.
    pub(super) async fn release(&mut self, cx: &dyn Context, tree: &str) -> Flow<Vec<Withheld>> {
        let mended = |held: &mut Withheld| held.scenarios.iter().all(|scenario| !self.failing.contains(scenario));
        let mut released = Vec::new();
        for held in self.withheld.extract_if(.., mended).collect::<Vec<_>>() {
            let own = cx.changes(&format!("{}^", held.kept), &held.kept).await?;
            let since: HashSet<String> = cx.changes(&held.kept, tree).await?.into_iter().map(|it| it.path).collect();
            let asks = |attempt: &Attempt| {
                attempt.index == held.index && attempt.settled().is_some_and(|it| it.outcome == Outcome::Asked)
            };
            let asking = self.items.0[held.index].view.status == ItemStatus::Asking || self.attempts.iter().any(asks);
            if !asking && own.iter().all(|change| !since.contains(&change.path)) {
                released.push(held);
            }
        }
        Ok(released)
    }
}
