//! Where a run works: a worktree of the daemon's, or the user's own folder.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use agentloop_protocol::{Doing, Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::beneath::Dir;
use super::browse::is_binary;
use super::command::{fields, terminated};
use super::excludes::Excludes;
use super::files::{Files, unwedged};
use super::memory::start_of;
use super::repo::Repo;
use super::submodules::{self, Submodule, Watched};
use super::{disk, include, worktree};

// The files in a workspace's private folder.
const INDEX: &str = "index";
const BASE: &str = "base";
const BORROWED: &str = "borrowed";
const SUBMODULE_INDEXES: &str = "submodules";
/// Written last and removed first, so it stands only beside a whole worktree.
const MANIFEST: &str = "worktree.json";

// Past these, ignored files are taken for a build's output.
const LEFT_OUT_BYTES: usize = 256 << 10;
const LEFT_OUT_FILES: usize = 100;

#[derive(Serialize, Deserialize)]
struct Manifest {
    commit: String,
    detached: bool,
    submodules: Vec<Submodule>,
}

/// Snapshots go through an index in a private folder, so nothing that an agent does to `.git` changes them.
pub struct Workspace {
    checkout: Repo,
    root: PathBuf,
    private: PathBuf,
    mode: Mode,
    contents: Mutex<Contents>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    OnBranch,
    Detached,
    InPlace,
}

struct Contents {
    files: Files,
    submodules: Vec<Watched>,
}

impl Workspace {
    /// A new worktree with the files of `commit`, in place of whatever is at `dir` and `private`.
    ///
    /// `branch` is created at `commit` if it is missing. `excludes` are gitignore patterns that snapshots leave out.
    pub async fn create(
        repo: &Repo,
        dir: &Path,
        private: &Path,
        branch: Option<&str>,
        commit: &str,
        excludes: &[&str],
    ) -> Result<Self> {
        let (discarded, repo) = tokio::join!(Self::discard(repo, dir, private), repo.with_filters_here());
        let repo = &discarded.and(repo)?;
        fs::create_dir_all(private).doing("create a workspace")?;
        let checkout = repo.worktree_at(dir);
        checkout.register(branch, commit).await?;
        let mut files = Files::new(checkout.clone(), private.join(INDEX), commit);
        // Not `try_join`: a failure must not leave the other commands at work behind the caller's back.
        let (branched, filled, links) =
            tokio::join!(ensure_branch(repo, branch, commit), files.check_out(commit), submodules::list(repo, commit));
        branched.and(filled)?;
        disk::copy_index(files.index(), &checkout.place.git_dir.join("index")).doing("write a worktree's index")?;
        let submodules = submodules::initialise(&checkout, &repo.place.root, links?).await?;
        let borrowed = include::copy(repo, dir).await?;
        if !borrowed.is_empty() {
            // Synced, because without this list the user's secrets could reach a checkpoint.
            let mut file = fs::File::create(private.join(BORROWED)).doing("create a workspace")?;
            file.write_all(&terminated(borrowed)).and_then(|()| file.sync_all()).doing("create a workspace")?;
        }
        let manifest = Manifest { commit: commit.into(), detached: branch.is_none(), submodules };
        let json = serde_json::to_vec(&manifest).doing("describe a workspace")?;
        fs::write(private.join(MANIFEST), json).doing("create a workspace")?;
        Self::assemble(files, private, manifest, excludes)
    }

    /// The worktree that [`Workspace::create`] finished making, if it is still there.
    pub async fn open(repo: &Repo, dir: &Path, private: &Path, excludes: &[&str]) -> Result<Option<Self>> {
        let checkout = repo.worktree_at(dir);
        let manifest = fs::read(private.join(MANIFEST)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let Some(manifest): Option<Manifest> = manifest.filter(|_| checkout.is_registered()) else { return Ok(None) };
        let checkout = repo.with_filters_here().await?.worktree_at(dir);
        disk::clear_locks(&checkout.place.git_dir);
        disk::remove(&private.join(SUBMODULE_INDEXES)).doing("open a workspace")?;
        let base = fs::read_to_string(private.join(BASE)).ok().filter(|base| base.len() == manifest.commit.len());
        let mut files = Files::new(checkout, private.join(INDEX), base.as_ref().unwrap_or(&manifest.commit));
        unwedged(dir, files.mend_index()).await?;
        Self::assemble(files, private, manifest, excludes).map(Some)
    }

    fn assemble(mut files: Files, private: &Path, manifest: Manifest, excludes: &[&str]) -> Result<Self> {
        files.borrowed = fields(&fs::read(private.join(BORROWED)).unwrap_or_default()).map(Vec::from).collect();
        let indexes = private.join(SUBMODULE_INDEXES);
        if !manifest.submodules.is_empty() {
            fs::create_dir_all(&indexes).doing("open a workspace")?;
        }
        let watch = |(n, submodule): (usize, _)| Watched::new(&files.repo, submodule, indexes.join(n.to_string()));
        let submodules = manifest.submodules.into_iter().enumerate().map(watch).collect();
        let mode = if manifest.detached { Mode::Detached } else { Mode::OnBranch };
        Ok(Self::new(files.root().into(), private, mode, Contents { files, submodules }, excludes))
    }

    fn new(root: PathBuf, private: &Path, mode: Mode, mut contents: Contents, excludes: &[&str]) -> Self {
        contents.files.excludes = Excludes(excludes.iter().map(|&pattern| pattern.into()).collect());
        Self { checkout: contents.files.repo.clone(), root, private: private.into(), mode, contents: contents.into() }
    }

    /// The user's own folder. Outside `dir`, a snapshot holds what HEAD does. Of git's filters, only LFS runs.
    pub async fn in_place(repo: &Repo, dir: &Path, private: &Path, excludes: &[&str]) -> Result<Self> {
        let index = private.join(INDEX);
        fs::create_dir_all(private).and_then(|()| disk::remove(&index)).doing("create a workspace")?;
        // The user's index knows which files are unchanged, and which a sparse checkout leaves out.
        let theirs = repo.place.git_dir.join("index");
        if theirs.exists() {
            disk::copy_index(&theirs, &index).doing("read the repository's index")?;
        }
        let mut files = Files::new(repo.without_filters().await?, index, "");
        (files.prefix, files.in_place) = (repo.prefix_of(dir)?, true);
        Ok(Self::new(dir.into(), private, Mode::InPlace, Contents { files, submodules: Vec::new() }, excludes))
    }

    /// Keeps these files, which setup made, out of snapshots from now on.
    pub fn leave_out<'a>(&mut self, paths: impl Iterator<Item = &'a str>) {
        self.contents.get_mut().files.made.extend(paths.map(Vec::from));
    }

    /// The `dir` that this was made with.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The files, as a tree.
    ///
    /// Leaves out untracked files that are ignored, excluded or borrowed, memory files and sandboxes' placeholders.
    /// A nested repository counts as plain files. In a worktree, edits inside a submodule are first moved to a file
    /// `<submodule>.unapplied-<id>.patch`; in place they stay where they are, and are not in the tree.
    pub async fn snapshot(&self) -> Result<String> {
        let Contents { files, submodules } = &mut *self.contents.lock().await;
        let work = async {
            if self.mode == Mode::InPlace {
                self.follow_head(files).await?;
            }
            let mut patches = Vec::new();
            for submodule in submodules {
                patches.extend(submodule.set_edits_aside().await?.map(String::into_bytes));
            }
            files.add(&patches).await?;
            files.snapshot().await
        };
        unwedged(&self.root, work).await
    }

    /// Small text files, written after `time`, that the last snapshot left out. Those nearest the root come first.
    pub async fn left_out_since(&self, time: SystemTime) -> Result<Vec<(String, Vec<u8>)>> {
        let (mut paths, root) = (self.contents.lock().await.files.left_out().await?, self.root.clone());
        let read = move || {
            let new_text = |path: String| {
                let file = Dir::open(&root).ok()?.into_file(Path::new(&path)).ok()?;
                let facts = file.metadata().ok()?;
                let wanted = facts.modified().ok()? > time && (1..=LEFT_OUT_BYTES as u64).contains(&facts.len());
                let bytes = wanted.then(|| start_of(file, LEFT_OUT_BYTES))?.ok()?;
                (!is_binary(&bytes)).then_some((path, bytes))
            };
            paths.sort_by_cached_key(|path| path.matches('/').count());
            Ok(paths.into_iter().filter_map(new_text).take(LEFT_OUT_FILES).collect())
        };
        disk::blocking("look at the workspace's ignored files", read).await
    }

    /// Without this, the next checkpoint would undo what the user has committed outside the project's folder.
    async fn follow_head(&self, files: &mut Files) -> Result<()> {
        let head = match self.checkout.ref_value(&self.checkout.place.git_dir, "HEAD").await? {
            Some(commit) => commit,
            None => self.checkout.empty_tree().await?,
        };
        if files.base != head {
            files.move_base(&head).await?;
        }
        Ok(())
    }

    /// Makes the files equal `tree`, leaving alone what `tree` ignores. Take a snapshot first.
    pub async fn restore(&self, tree: &str) -> Result<()> {
        if self.mode == Mode::InPlace {
            return Err(Error::invalid("Files are never reverted in place.", "Start the run without `inPlace`."));
        }
        let Contents { files, submodules } = &mut *self.contents.lock().await;
        let work = async {
            files.restore(tree).await?;
            for submodule in submodules {
                submodule.discard_edits().await?;
            }
            Ok(())
        };
        unwedged(&self.root, work).await
    }

    /// The last snapshot with new content, as git stores it, in one of its files. The file is written too.
    pub async fn rewrite(&self, path: &str, bytes: &[u8]) -> Result<String> {
        unwedged(&self.root, self.contents.lock().await.files.rewrite(path, bytes)).await
    }

    /// Makes `git status` right after the branch has moved to `commit`. A detached HEAD moves too.
    /// Giving the commit's `tree` may save a call.
    pub async fn sync_index(&self, commit: &str, tree: Option<&str>) -> Result<()> {
        let files = &mut self.contents.lock().await.files;
        let checkout = &self.checkout;
        if self.mode == Mode::Detached || self.mode == Mode::InPlace && checkout.branch().await?.is_none() {
            checkout.detach(commit).await?;
        }
        if self.mode == Mode::InPlace {
            let scope = if files.prefix.is_empty() { "." } else { &files.prefix };
            return checkout.call().args(["reset", "--quiet", "--no-refresh", commit, "--", scope]).run().await;
        }
        files.base = commit.into();
        fs::write(self.private.join(BASE), commit).doing("note a workspace's commit")?;
        self.publish_index(files)?;
        if tree.is_some_and(|tree| files.holds(tree)) {
            return Ok(());
        }
        let index = checkout.place.git_dir.join("index");
        unwedged(&self.root, Files::new(checkout.clone(), index, "").move_base(commit)).await
    }

    /// Stages the last snapshot, so that a command that asks git for the files gets those. The user's index is left alone.
    pub async fn stage(&self) -> Result<()> {
        if self.mode == Mode::InPlace {
            return Ok(());
        }
        self.publish_index(&self.contents.lock().await.files)
    }

    fn publish_index(&self, files: &Files) -> Result<()> {
        let git_dir = &self.checkout.place.git_dir;
        worktree::point(&self.root, git_dir).doing("repair a worktree")?;
        disk::copy_index(files.index(), &git_dir.join("index")).doing("write a worktree's index")
    }

    /// The branch that HEAD names.
    pub async fn checked_out(&self) -> Result<Option<String>> {
        self.checkout.branch().await
    }

    /// Points HEAD at `branch`, and leaves the files.
    pub async fn attach(&self, branch: &str) -> Result<()> {
        self.checkout.attach(branch).await
    }

    /// Removes the private folder and, unless in place, the worktree. Branches and refs stay.
    pub async fn remove(self) -> Result<()> {
        if self.mode == Mode::InPlace {
            return disk::blocking("remove a workspace", move || disk::remove(&self.private)).await;
        }
        Self::discard(&self.checkout, &self.root, &self.private).await
    }

    /// Removes whatever is left of a worktree, whether or not it can be opened.
    pub async fn discard(repo: &Repo, dir: &Path, private: &Path) -> Result<()> {
        if repo.place.common_dir.starts_with(dir) {
            return Err(Error::invalid("A worktree cannot replace the repository itself.", "Use a folder outside it."));
        }
        let (checkout, private) = (repo.worktree_at(dir), private.to_owned());
        let remove = move || {
            disk::remove(&private.join(MANIFEST))?;
            checkout.unregister()?;
            disk::remove(&private)
        };
        disk::blocking("remove a worktree", remove).await
    }
}

async fn ensure_branch(repo: &Repo, branch: Option<&str>, commit: &str) -> Result<()> {
    let Some(branch) = branch else { return Ok(()) };
    match repo.move_branch(branch, commit, "").await {
        Err(_) if repo.branch_tip(branch).await?.is_some() => Ok(()),
        created => created,
    }
}
