//! A run's workspaces: finding, snapshotting, restoring and clearing them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use agentloop_host::git::{Repo, Workspace, memory};
use agentloop_host::machine;
use agentloop_loops::{Checkpoint, Context, Desk, Flow, MEMORY, Place};
use agentloop_protocol::Result;
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard};

use super::Shift;
use super::proof::FRESH;
use crate::home::desk_name;
use crate::lock;
use crate::spec::refs_of;

/// Each desk has a lock of its own, and no holder of one takes another.
pub(super) type Seat = Arc<tokio::sync::Mutex<Option<OpenDesk>>>;
pub(super) type DeskGuard = OwnedMappedMutexGuard<Option<OpenDesk>, OpenDesk>;

pub(super) struct OpenDesk {
    pub desk: Desk,
    /// Missing outside git.
    pub workspace: Option<Workspace>,
    /// What agents may write.
    pub root: PathBuf,
    /// The project, in `root`.
    pub dir: PathBuf,
    /// Missing if a job has run since the last snapshot.
    pub tree: Option<String>,
    /// The tree whose dependencies it has.
    pub fetched: String,
    /// The manifests whose last fetch failed.
    pub unfetched: Vec<String>,
    /// Paths that snapshots show as they are in this tree of this repository.
    left_out: Option<(Repo, String, Vec<String>)>,
    /// The commit that a slot's HEAD names.
    at: Option<String>,
    /// The last commit of its chain of snapshots; `None` until the ref has been read.
    chain: Option<Option<String>>,
    /// Trees that are known to be reachable.
    pinned: HashSet<String>,
}

impl OpenDesk {
    pub async fn snapshot(&mut self) -> Result<String> {
        let tree = match (&self.tree, &self.workspace) {
            (Some(tree), _) => tree.clone(),
            (None, Some(workspace)) => match &self.left_out {
                Some((repo, base, paths)) => repo.overlay(&workspace.snapshot().await?, base, paths).await?,
                None => workspace.snapshot().await?,
            },
            (None, None) => String::new(),
        };
        Ok(self.tree.insert(tree).clone())
    }

    pub async fn sync_index(&self, head: &Checkpoint) -> Result<()> {
        match &self.workspace {
            Some(workspace) => workspace.sync_index(&head.commit, Some(&head.tree)).await,
            None => Ok(()),
        }
    }
}

impl Shift {
    pub(super) fn seat(&self, desk: Desk) -> Seat {
        lock(&self.desks).entry(desk).or_default().clone()
    }

    /// What agents may write, and the project in it.
    pub(super) fn folders(&self, desk: Desk) -> (PathBuf, PathBuf) {
        match &self.spec.git {
            Some(git) if self.spec.brief.place == Place::Worktree => {
                let root = self.shared.home.worktree(&self.run.id, desk);
                (root.clone(), root.join(&git.prefix).components().collect())
            }
            _ => (self.spec.folder.clone(), self.spec.folder.clone()),
        }
    }

    pub(super) fn describe_desk(&self, desk: Desk, workspace: Option<Workspace>) -> OpenDesk {
        let (root, dir) = self.folders(desk);
        let position = &lock(&self.pending).position;
        let (fetched, pinned) = match desk {
            Desk::Main => (position.fetched.clone(), HashSet::from([position.tree.clone()])),
            Desk::Slot(_) => (self.spec.git.iter().map(|git| git.base.tree.clone()).collect(), HashSet::new()),
        };
        let unfetched = if desk == Desk::Main { position.unfetched.clone() } else { Vec::new() };
        let left_out = self.git().filter(|(_, git)| !git.left_out.is_empty());
        let left_out = left_out.map(|(repo, git)| (repo.clone(), git.base.tree.clone(), git.left_out.clone()));
        OpenDesk { desk, workspace, root, dir, tree: None, fetched, unfetched, left_out, at: None, chain: None, pinned }
    }

    /// The desk, if this shift has opened it.
    pub(super) async fn opened(&self, desk: Desk) -> Option<DeskGuard> {
        OwnedMutexGuard::try_map(self.seat(desk).lock_owned().await, Option::as_mut).ok()
    }

    /// The desk, made and set up if need be.
    pub(super) async fn desk(&self, desk: Desk) -> Flow<DeskGuard> {
        let mut seat = self.seat(desk).lock_owned().await;
        let open = match seat.take() {
            Some(open) => open,
            None => self.prepare(desk).await?,
        };
        Ok(OwnedMutexGuard::map(seat, |seat| seat.insert(open)))
    }

    /// Opens the desks that earlier shifts left, and makes none. One whose setup did not finish holds nobody's work.
    pub(super) async fn find_desks(&self) -> Flow<()> {
        self.discard(FRESH).await?;
        for desk in std::iter::once(Desk::Main).chain(self.spec.slots()) {
            let mut seat = self.seat(desk).lock_owned().await;
            if seat.is_none() && !self.is_unready(desk) {
                *seat = self.reopen(desk).await?;
            }
        }
        Ok(())
    }

    /// Makes the desk's last snapshot reachable, as the newest commit of a chain that holds all of them.
    pub(super) async fn pin(&self, desk: &mut OpenDesk) -> Flow<()> {
        let (Some(repo), Some(tree)) = (&self.repo, desk.tree.clone()) else { return Ok(()) };
        let stored = self.run.record(|record| record.position.head.tree == tree);
        if stored || desk.pinned.contains(&tree) {
            return Ok(());
        }
        let name = format!("{}snapshots-{}", refs_of(&self.run.id), desk_name(desk.desk));
        let last = match desk.chain.clone() {
            Some(last) => last,
            None => repo.refs(&name).await?.into_iter().find(|(found, _)| *found == name).map(|(_, commit)| commit),
        };
        let commit = repo.commit(&tree, &[&last.unwrap_or_else(|| self.head().commit)], "snapshot").await?;
        repo.set_refs(&[(name, commit.clone())]).await?;
        desk.chain = Some(Some(commit));
        desk.pinned.insert(tree);
        Ok(())
    }

    /// Snapshots and pins every open desk.
    pub(super) async fn pin_desks(&self) -> Flow<Vec<(Desk, String)>> {
        let mut trees = Vec::new();
        for name in self.desk_names() {
            if let Some(mut desk) = self.opened(name).await {
                trees.push((name, desk.snapshot().await?));
                self.pin(&mut desk).await?;
            }
        }
        Ok(trees)
    }

    fn desk_names(&self) -> Vec<Desk> {
        lock(&self.desks).keys().copied().collect()
    }

    /// Makes a worktree's files equal `tree`, after pinning what they were.
    pub(super) async fn put_back(&self, desk: &mut OpenDesk, tree: &str) -> Flow<()> {
        if self.spec.brief.place == Place::Worktree && desk.snapshot().await? != tree {
            self.pin(desk).await?;
        }
        self.overwrite(desk, tree).await
    }

    /// Like `put_back`, for files that are nobody's work, such as what a check left.
    pub(super) async fn overwrite(&self, desk: &mut OpenDesk, tree: &str) -> Flow<()> {
        if self.spec.brief.place != Place::Worktree {
            return Ok(());
        }
        if desk.snapshot().await? != tree
            && let Some(workspace) = &desk.workspace
        {
            desk.tree = None;
            workspace.restore(tree).await?;
            desk.tree = Some(tree.into());
        }
        let head = self.head();
        if desk.desk != Desk::Main && desk.at.as_ref() != Some(&head.commit) {
            desk.sync_index(&head).await?;
            desk.at = Some(head.commit);
        }
        Ok(())
    }

    /// After a step that did not finish: a worker's edits stay, and anything else goes back to the stored snapshot.
    /// `false` if this shift never opened the desk, so that it is still to do.
    pub(super) async fn settle(&self) -> Flow<bool> {
        let Some(mut desk) = self.opened(Desk::Main).await else { return Ok(!lock(&self.pending).position.placed) };
        if !self.run.record(|record| record.state.keeps_edits()) {
            let tree = lock(&self.pending).position.tree.clone();
            self.put_back(&mut desk, &tree).await?;
        }
        drop(desk);
        self.record_desk().await.map(|()| true)
    }

    /// Removes a worktree that holds nobody's work, in whatever state it is.
    pub(super) async fn discard(&self, desk: Desk) -> Result<()> {
        lock(&self.desks).remove(&desk);
        let (home, id) = (&self.shared.home, &self.run.id);
        let Some(repo) = self.repo.as_ref().filter(|_| home.private(id, desk).exists()) else { return Ok(()) };
        let _ = std::fs::remove_file(self.ready_file(desk));
        Workspace::discard(repo, &home.worktree(id, desk), &home.private(id, desk)).await
    }

    /// Removes the open desks, and those that were never ready. In place that is only the memory folder.
    pub(super) async fn clear_desks(&self) {
        let (home, id, mut cleared) = (&self.shared.home, &self.run.id, true);
        for name in self.desk_names() {
            let desk = self.seat(name).lock().await.take();
            if let Some(desk) = desk.as_ref().filter(|_| self.spec.brief.place != Place::Worktree)
                && memory::is_ours(&desk.dir)
            {
                let _ = machine::remove_tree(&desk.dir.join(MEMORY));
            }
            let removed = match desk.and_then(|desk| desk.workspace) {
                Some(workspace) => {
                    // What a crash leaves of it is then discarded like a worktree that was never finished.
                    let _ = std::fs::remove_file(self.ready_file(name));
                    workspace.remove().await
                }
                None if self.is_unready(name) => self.discard(name).await,
                _ => Ok(()),
            };
            if let Err(error) = removed {
                cleared = false;
                self.note(format!("A worktree could not be removed. {}", error.cause));
            }
        }
        if cleared && self.repo.is_some() {
            let _ = machine::remove_tree(&home.scenario_copy(id));
            let _ = std::fs::remove_dir(home.desks(id));
        }
    }
}
