//! Taking in what was changed from outside, once the user has seen it.

use agentloop_host::git::Repo;
use agentloop_loops::{Checkpoint, Context, Desk, Flow, Place};
use agentloop_protocol::{ItemStatus, Kind, Merge};

use super::Shift;
use crate::spec::refs_of;
use crate::{lock, now};

impl Shift {
    /// Takes the branch and the files as they are. The main desk holds `tree`, and the run left it as `stored`.
    pub(super) async fn adopt(&self, stored: &str, tree: &str) -> Flow<()> {
        let Some((repo, git)) = self.git() else { return Ok(()) };
        let (old, in_worktree) = (self.head(), self.spec.brief.place == Place::Worktree);
        if let Some(branch) = &git.branch {
            if !in_worktree {
                self.guard_checkout(branch).await?;
            }
            match repo.branch_tip(branch).await? {
                None => repo.set_refs(&[(format!("refs/heads/{branch}"), old.commit.clone())]).await?,
                Some(tip) if tip == old.commit => {}
                Some(tip) => self.follow(repo, branch, tip, stored, tree).await?,
            }
            lock(&self.pending).position.moving_from = None;
            if let Some(workspace) = self.desk(Desk::Main).await?.workspace.as_ref().filter(|_| in_worktree) {
                workspace.attach(branch).await?;
                workspace.sync_index(&self.head().commit, None).await?;
            }
        }
        let head = self.head();
        if in_worktree
            && tree != stored
            && tree != head.tree
            && repo.merge(&old.commit, &head.commit, stored).await? != Merge::Clean(tree.into())
        {
            self.keep_users_edits(tree).await?;
        }
        let mut state = self.run.record(|record| record.state.clone());
        if head != old {
            state.doubt(&self.lost_checkpoints(repo, &old.tree).await?);
        } else if tree != stored {
            state.doubt(&[]);
        }
        self.commit(state, |_| {}).await
    }

    /// Makes `tip` the head, and brings the desk's uncommitted edits along.
    async fn follow(&self, repo: &Repo, branch: &str, tip: String, stored: &str, tree: &str) -> Flow<()> {
        // This also keeps the old checkpoints reachable, should the branch have been reset.
        let name = format!("before-outside-change-{}", now() / 1_000);
        self.keep(tree, &name, "before a change from outside").await?;
        let head = Checkpoint { tree: repo.tree_of(&tip).await?, commit: tip };
        let attached = match &self.desk(Desk::Main).await?.workspace {
            Some(workspace) => workspace.checked_out().await?.as_deref() == Some(branch),
            None => false,
        };
        let merged = match repo.merge(&self.head().commit, &head.commit, tree).await? {
            Merge::Clean(merged) => merged,
            // The user committed here and then went on editing.
            Merge::Conflict(_) if self.spec.brief.place != Place::Worktree || (attached && tree != stored) => {
                tree.into()
            }
            Merge::Conflict(_) => {
                let refs = refs_of(&self.run.id);
                self.note(format!("Its unfinished edits conflict with the branch, and were set aside: {refs}{name}."));
                head.tree.clone()
            }
        };
        self.restore(Desk::Main, &merged).await?;
        lock(&self.pending).position.head = head;
        Ok(())
    }

    /// They stay whatever comes of the next step, which may undo what is protected or out of scope.
    async fn keep_users_edits(&self, tree: &str) -> Flow<()> {
        let name = format!("outside-{}", now() / 1_000);
        self.keep(tree, &name, "uncommitted changes from outside").await?;
        let fate = match self.spec.kind {
            Kind::Goal => "A goal's workers start from commits, so uncommitted edits were set aside",
            _ => "Uncommitted edits from outside count as the next worker's, and may be undone. They are kept",
        };
        self.note(format!("{fate}: {}{name}.", refs_of(&self.run.id)));
        Ok(())
    }

    /// The checkpoints of done items of whose change the tree `old` had something, and the head has nothing.
    async fn lost_checkpoints(&self, repo: &Repo, old: &str) -> Flow<Vec<String>> {
        let (mut old, mut new) = (old.to_owned(), self.head().tree);
        let (mut lost, mut superseded) = (Vec::new(), Vec::new());
        let done = self.run.view.borrow().items.clone().into_iter().filter(|item| item.status == ItemStatus::Done);
        let mut checkpoints: Vec<String> = done.filter_map(|item| item.checkpoint).collect();
        checkpoints.dedup();
        for checkpoint in checkpoints {
            // Ticks on neighbouring lines conflict, so the plan is left out.
            let parent = format!("{checkpoint}^");
            let Ok(work) = self.overlay(&checkpoint, &parent, self.spec.brief.file.as_slice()).await else { continue };
            let work = repo.commit(&work, &[&parent], "work").await?;
            match (self.put_in(repo, &mut old, &work).await?, self.put_in(repo, &mut new, &work).await?) {
                (false, true) => lost.extend(superseded.drain(..).chain([checkpoint])),
                // A later item undid it, so it goes with that one.
                (true, true) if !repo.is_ancestor(&checkpoint, &self.head().commit).await? => {
                    superseded.push(checkpoint)
                }
                _ => {}
            }
        }
        if !lost.is_empty() {
            self.note("Items whose work is no longer on the branch are open again.".into());
        }
        Ok(lost)
    }

    /// Says whether `tree` lacked a commit's change. It then goes in, since the next may make sense only on top of it.
    async fn put_in(&self, repo: &Repo, tree: &mut String, commit: &str) -> Flow<bool> {
        let lacks = repo.lacks_change(tree, &format!("{commit}^"), commit).await?;
        if lacks && let Merge::Clean(with) = self.apply(tree, commit).await? {
            *tree = with;
        }
        Ok(lacks)
    }
}
