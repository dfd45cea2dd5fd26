//! Noticing what was changed from outside.

use std::time::SystemTime;

use agentloop_loops::{Checkpoint, Context, Desk, Flow, Halt, Place};
use agentloop_protocol::{Error, text};

use super::Shift;
use super::session::AGENT_NAME;
use crate::lock;
use crate::record::Outside;
use crate::spec::refs_of;

impl Shift {
    /// At the start of a shift: opens the main desk, and makes sure that it and the branch are as they were stored.
    pub(super) async fn reconcile(&self) -> Flow<()> {
        let Some((repo, git)) = self.git() else { return self.desk(Desk::Main).await.map(drop) };
        let began = SystemTime::now();
        let (retried, unsettled, outside) =
            self.run.record(|record| (record.retried, record.unsettled, record.outside));
        let placed = lock(&self.pending).position.placed;
        let own_branch = git.branch.as_deref().filter(|_| self.spec.brief.place == Place::Worktree);
        if retried {
            repo.clear_stale_locks(own_branch, &refs_of(&self.run.id));
        }
        if placed && outside != Outside::Accepted && self.reopen(Desk::Main).await?.is_none() {
            return Err(self.differs("Its worktree was removed."));
        }
        // Only a run that was reopened has been without the worktree that kept others off its branch.
        if !placed
            && outside == Outside::Accepted
            && let Some(branch) = own_branch
            && repo.is_checked_out_beside(branch, &self.folders(Desk::Main).0).await?
        {
            return Err(Halt::Pause(Error::conflict(
                format!("You have `{branch}` checked out, and the run would move it under your files."),
                "Switch that checkout to another branch, then resume.",
            )));
        }
        let tree = self.desk(Desk::Main).await?.snapshot().await?;
        self.move_branch().await?;
        if !placed && git.branch.is_none() && self.head() == git.base {
            // With no checkpoints the folder may start dirty, and that is not the run's work.
            let commit = repo.commit(&tree, &[&git.base.commit], "start").await?;
            let position = &mut lock(&self.pending).position;
            (position.start, position.fetched, position.head) =
                (commit.clone(), tree.clone(), Checkpoint { commit, tree: tree.clone() });
            position.tree = tree;
            return Ok(());
        }
        if unsettled && outside != Outside::Accepted {
            self.guard_branch().await?;
            if git.branch.is_some() {
                self.guard_downtime(began).await?;
            }
            return self.settle().await.map(drop);
        }
        let stored = lock(&self.pending).position.tree.clone();
        if outside == Outside::Accepted || (git.branch.is_none() && tree != stored) {
            return self.adopt(&stored, &tree).await;
        }
        self.guard_branch().await?;
        if tree != stored {
            let paths: Vec<String> =
                self.changes(&stored, &tree).await?.into_iter().map(|change| change.path).collect();
            return Err(
                self.differs(&format!("These files differ from its last snapshot: {}.", text::list(&paths, 10)))
            );
        }
        Ok(())
    }

    /// Makes sure that the branch is where the run left it, and still checked out.
    pub(super) async fn guard_branch(&self) -> Flow<()> {
        let Some((repo, branch)) = self.git().and_then(|(repo, git)| Some((repo, git.branch.as_ref()?))) else {
            return Ok(());
        };
        let (stored, accepted) =
            self.run.record(|record| (record.position.head.clone(), record.outside == Outside::Accepted));
        let expected = &stored.commit;
        self.guard_checkout(branch).await?;
        match repo.branch_tip(branch).await? {
            Some(tip) if tip == *expected || (accepted && tip == self.head().commit) => Ok(()),
            // With the sandbox off an agent can commit. Its edits stay, to be judged like any others.
            Some(tip) if repo.committer(&tip).await? == AGENT_NAME => {
                repo.set_refs(&[(format!("{}agent-{}", refs_of(&self.run.id), &tip[..12]), tip.clone())]).await?;
                repo.move_branch(branch, expected, &tip).await?;
                if let Some(desk) = self.opened(Desk::Main).await {
                    desk.sync_index(&stored).await?;
                }
                Ok(())
            }
            Some(tip) => {
                Err(self.differs(&format!("The branch `{branch}` is at {}, not at {}.", &tip[..12], &expected[..12])))
            }
            None => Err(self.differs(&format!("The branch `{branch}` was deleted."))),
        }
    }

    pub(super) async fn guard_checkout(&self, branch: &str) -> Flow<()> {
        let desk = self.opened(Desk::Main).await;
        let Some(workspace) = desk.as_ref().and_then(|desk| desk.workspace.as_ref()) else { return Ok(()) };
        let found = workspace.checked_out().await?;
        let in_place = self.repo.as_ref().filter(|_| self.spec.brief.place != Place::Worktree);
        let (what, remedy) = if let Some(operation) = in_place.and_then(|repo| repo.operation_on(branch, true)) {
            (format!("A {operation} is in progress on `{branch}`."), "Finish or abort it".to_owned())
        } else if found.as_deref() != Some(branch) {
            let found = found.map_or("no branch".into(), |found| format!("`{found}`"));
            (format!("Its workspace has {found} checked out, not `{branch}`."), format!("Check out `{branch}` again"))
        } else {
            return Ok(());
        };
        let mut halt = self.differs(&what);
        if let (Halt::Pause(error), Some(_)) = (&mut halt, in_place) {
            error.remedy = format!("{remedy} and resume, or cancel the run.");
        }
        Err(halt)
    }

    pub(super) fn differs(&self, what: &str) -> Halt {
        lock(&self.pending).outside = true;
        Halt::Pause(Error::conflict(
            format!("The run was changed from outside. {what}"),
            "Undo that, or leave it and resume: the run then takes the change as its own and checks its work again.",
        ))
    }
}
