//! Bringing a run's work onto one of the user's branches.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use agentloop_protocol::{ChangeKind, Code, Doing, Error, Merge, Result, text};

use super::command::{fields, lossy};
use super::diff::{lineage, raw_changes};
use super::repo::Repo;
use super::trees::commit_tree;
use super::{disk, refs};

/// A landing that is worked out but has changed nothing yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    pub into: String,
    /// The tip of `into` that this builds on.
    pub onto: String,
    /// The run's commit.
    pub from: String,
    pub commit: String,
    pub tree: String,
    /// The tree differs from the run's own, so it has never been checked.
    pub moved: bool,
}

impl Repo {
    /// Fast-forwards if it can. A squash is authored by the user. `since` is the ancestor of `from` after which its
    /// work starts, where a squash, a revert or a rewrite of `into` hides that from git.
    pub async fn prepare_landing(
        &self,
        into: &str,
        from: &str,
        since: Option<&str>,
        squash: bool,
        message: &str,
    ) -> Result<Prepared> {
        let onto = self.branch_tip(into).await?.ok_or_else(|| {
            let remedy = "Create it again, or merge the run's branch by hand.";
            Error::new(Code::NotFound, format!("The branch `{into}` does not exist."), remedy)
        })?;
        let (forward, old_tree, own_tree) =
            tokio::try_join!(self.is_ancestor(&onto, from), self.tree_of(&onto), self.tree_of(from))?;
        let merge = match since {
            // A user who has merged `into` back has settled what stays, but that takes out nothing that `into` dropped.
            Some(since) if !forward || self.has_dropped(&onto, since).await? => self.merge(since, &onto, from).await?,
            _ if forward => Merge::Clean(own_tree.clone()),
            _ => self.merge_commits(&onto, from).await?,
        };
        let tree = match merge {
            Merge::Clean(tree) => tree,
            Merge::Conflict(paths) => {
                let cause = format!("The run's work conflicts with `{into}` in {}.", text::list(&paths, 10));
                return Err(Error::conflict(
                    cause,
                    "Nothing was changed. Merge the run's branch by hand, or launch a new run to redo its diff.",
                ));
            }
        };
        if tree == old_tree {
            let cause = format!("There is nothing to land: `{into}` has all of the run's work already.");
            return Err(Error::conflict(cause, "Read the run's diff to see what it did."));
        }
        let commit = match (squash, forward && tree == own_tree) {
            (true, _) => self.commit_as_user(&tree, &onto, message).await?,
            (false, true) => from.into(),
            (false, false) => self.commit(&tree, &[&onto, from], message).await?,
        };
        Ok(Prepared { into: into.into(), onto, from: from.into(), commit, moved: tree != own_tree, tree })
    }

    async fn commit_as_user(&self, tree: &str, parent: &str, message: &str) -> Result<String> {
        let made = commit_tree(self.call().by_user(), tree, &[parent], message).output().await?;
        if made.stderr.contains("identity unknown") {
            let remedy = "Set `user.name` and `user.email` with `git config`, or land without squashing.";
            return Err(Error::unavailable("A squash is authored by you, and git does not know who you are.", remedy));
        }
        Ok(lossy(made.success()?.trim_ascii_end()))
    }

    /// Moves the branch, and its files wherever it is checked out. If anything is in the way, nothing changes.
    pub async fn land(&self, prepared: &Prepared) -> Result<()> {
        let (repo, prepared) = (self.clone(), prepared.clone());
        // A task of its own, so that a caller who gives up cannot part the files from the branch.
        tokio::spawn(async move { repo.land_whole(&prepared).await }).await.doing("land")?
    }

    async fn land_whole(&self, Prepared { into, onto, commit, .. }: &Prepared) -> Result<()> {
        if self.branch_tip(into).await?.as_ref() != Some(onto) {
            return Err(refs::moved(into));
        }
        let mut holders = Vec::new();
        for checkout in self.checkouts().into_iter().filter(|checkout| checkout.place.root.is_dir()) {
            let holds = checkout.branch().await?.as_ref() == Some(into);
            if let Some(operation) = checkout.operation_on(into, holds) {
                let cause = format!("A {operation} is in progress on `{into}`.");
                return Err(Error::conflict(cause, "Nothing was changed. Finish or abort it, then land again."));
            }
            if holds {
                match checkout.refuse_overlap(onto, commit).await {
                    Err(_) if checkout.has_switched(onto, commit).await? => continue,
                    free => free?,
                }
                checkout.try_filters(onto, commit).await?;
                holders.push(checkout);
            }
        }
        let mut switched = Vec::new();
        let landed = async {
            for checkout in &holders {
                checkout.switch_files(onto, commit).await?;
                switched.push(checkout);
            }
            holders.first().unwrap_or(self).move_branch(into, commit, onto).await
        };
        let landed = landed.await;
        if landed.is_err() {
            for checkout in switched {
                checkout.switch_files(commit, onto).await?;
            }
        }
        landed
    }

    /// The merge, rebase or the like that is under way on `branch` in this checkout.
    pub fn operation_on(&self, branch: &str, checked_out: bool) -> Option<&'static str> {
        let dir = &self.place.git_dir;
        // A rebase detaches HEAD, and notes the branch that it will move.
        let rebasing = ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(|note| {
            fs::read_to_string(dir.join(note)).is_ok_and(|name| name.trim_end() == format!("refs/heads/{branch}"))
        });
        let marks = [
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("rebase-apply", "`git am`"),
        ];
        let marked = marks.into_iter().find(|(mark, _)| checked_out && dir.join(mark).exists());
        if rebasing { Some("rebase") } else { marked.map(|(_, operation)| operation) }
    }

    /// Left to itself, git would overwrite ignored files and bring back deleted ones.
    async fn refuse_overlap(&self, from: &str, to: &str) -> Result<()> {
        let (listed, dirty) = tokio::try_join!(self.compare(&["--raw", "-z"], from, to).bytes(), self.uncommitted())?;
        let changes = raw_changes(&mut fields(&listed).peekable());
        let root = &self.place.root;
        let deleted = changes.iter().filter(|change| change.kind == ChangeKind::Deleted);
        let deleted: HashSet<_> = deleted.map(|change| root.join(disk::native(change.path))).collect();
        let stays = |file: &Path| !deleted.contains(file);
        let in_the_way = |file: &Path| {
            let mut above = file.ancestors().take_while(|above| above != root);
            let mut found = above.any(|above| above.symlink_metadata().is_ok_and(|it| !it.is_dir()) && stays(above));
            disk::walk(file, &mut |inner, kind| found |= !kind.is_dir() && stays(inner));
            found
        };
        let dirty_folders: HashSet<_> = dirty.iter().flat_map(|path| lineage(path)).collect();
        let overlap = changes.iter().filter(|change| {
            let path = lossy(change.path);
            dirty_folders.contains(path.as_str())
                || lineage(&path).any(|above| dirty.binary_search_by(|path| path.as_str().cmp(above)).is_ok())
                || change.kind == ChangeKind::Added && in_the_way(&root.join(disk::native(change.path)))
        });
        let overlap: Vec<_> = overlap.map(|change| lossy(change.path)).collect();
        if overlap.is_empty() {
            return Ok(());
        }
        let cause = format!("Landing would overwrite uncommitted work in {}.", text::list(&overlap, 10));
        Err(Error::conflict(cause, "Nothing was changed. Commit, stash or move those files, then land again."))
    }

    /// Whether every changed file is staged as `to` has it, as after a crash before the branch had moved.
    async fn has_switched(&self, from: &str, to: &str) -> Result<bool> {
        let unlike = ["diff-index", "-z", "--name-only", "--ignore-submodules=dirty", "--end-of-options", to, "--"];
        let changed = self.compare(&["--name-only", "-z"], from, to);
        let (unlike, changed) = tokio::try_join!(self.call().args(unlike).bytes(), changed.bytes())?;
        Ok(fields(&unlike).collect::<HashSet<_>>().is_disjoint(&fields(&changed).collect()))
    }

    /// Writes the new files elsewhere first, since a filter that fails would leave the checkout half changed.
    async fn try_filters(&self, from: &str, to: &str) -> Result<()> {
        if self.filter_commands().await?.is_empty() {
            return Ok(());
        }
        let scratch = self.scratch()?;
        let call = || self.call().index(&scratch.path().join("index")).offline();
        let paths = self.compare(&["--name-only", "-z", "--diff-filter=d"], from, to).bytes().await?;
        call().args(["read-tree", "--end-of-options", to]).run().await?;
        let write = call().args(["checkout-index", "-z", "--stdin", "--prefix"]).args([scratch.path().join("files/")]);
        let remedy = "Nothing was changed. Mend git's filter, then land again.";
        write.input(paths).run().await.map_err(|error| Error::conflict(error.cause, remedy))
    }

    async fn switch_files(&self, from: &str, to: &str) -> Result<()> {
        let switch = async {
            // read-tree takes a file that was only touched for an edited one. Exit code 1 lists the edited ones.
            self.call().args(["update-index", "--ignore-submodules", "--refresh"]).output().await?.answer()?;
            self.call().offline().args(["read-tree", "-m", "-u", from, to]).run().await
        };
        switch.await.map_err(|error| Error::conflict(error.cause, "Sort that out in your checkout, then land again."))
    }
}
