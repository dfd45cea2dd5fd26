//! Running the gates on a tree alone, in a worktree that no agent has touched.

use agentloop_loops::{Checkpoint, Context, Desk, Flow, Place, Proof};
use agentloop_protocol::{Result, text};

use super::{Shift, into_error};
use crate::lock;

/// No goal loop has this many workers.
pub(crate) const FRESH: Desk = Desk::Slot(99);

impl Shift {
    /// A pass must not rest on ignored files or empty folders, which agents can write and no branch holds.
    pub(super) async fn prove_main(&self) -> Flow<Option<Proof>> {
        let gated = self.spec.brief.verify.is_some() || self.spec.holdout.is_some();
        if !gated || self.spec.brief.place != Place::Worktree || lock(&self.tally).sessions == 0 {
            return Ok(None);
        }
        let tree = self.snapshot(Desk::Main).await?;
        self.prove_tree(&tree).await.map(Some)
    }

    /// Runs the gates on a tree that is about to land, and stores nothing. Gives what is red.
    pub async fn try_tree(&self, tree: &str) -> Result<Option<String>> {
        // The run is over, so the holdout counts as it now stands.
        lock(&self.pending).position.holdout = None;
        let proof = self.prove_tree(tree).await;
        self.clear_desks().await;
        let Proof { check, holdout } = proof.map_err(into_error)?;
        let output = check.filter(|check| !check.passed).map(|check| check.output.unwrap_or_default());
        let check = output.map(|output| format!("The check is red:\n{}", text::ends(output.trim(), 2_000)));
        Ok(check
            .or(holdout.filter(|holdout| !holdout.passed()).map(|holdout| format!("The holdout is red: {holdout}."))))
    }

    async fn prove_tree(&self, tree: &str) -> Flow<Proof> {
        // An earlier proof, or one that a crash cut short, has run agents' code there.
        self.discard(FRESH).await?;
        let proof = self.run_gates(tree).await;
        self.discard(FRESH).await?;
        proof
    }

    async fn run_gates(&self, tree: &str) -> Flow<Proof> {
        let (mut desk, head) = (self.desk(FRESH).await?, self.head());
        self.overwrite(&mut desk, tree).await?;
        // A check may read HEAD, as `git archive` does.
        if let Some(repo) = self.repo.as_ref().filter(|_| tree != head.tree) {
            let commit = repo.commit(tree, &[&head.commit], &self.spec.brief.title).await?;
            desk.sync_index(&Checkpoint { commit, tree: tree.into() }).await?;
        }
        drop(desk);
        let mut proof = Proof { check: None, holdout: None };
        if let Some(command) = &self.spec.brief.verify {
            proof.check = Some(self.check_on(FRESH, command).await?.result);
        }
        if proof.check.as_ref().is_none_or(|check| check.passed) {
            proof.holdout = self.holdout_on(FRESH).await?;
        }
        Ok(proof)
    }
}
