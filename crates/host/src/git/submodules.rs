//! Submodules in a worktree.
//!
//! A checkpoint can hold only a submodule's commit, never edits to its files. So a snapshot moves such edits into a
//! patch beside the submodule: checks run without them, the critic sees the patch in the diff, and nothing is lost.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use agentloop_protocol::{Doing, Error, Result};
use serde::{Deserialize, Serialize};

use super::command::{fields, lossy};
use super::diff::GITLINK;
use super::files::Files;
use super::repo::{Repo, RepoPlace};
use super::{disk, worktree};

/// In the name of each patch, which no ignore rule may drop.
pub(super) const PATCH_MARK: &str = ".unapplied-";
const CLONE_TIME: Duration = Duration::from_secs(600);

/// A submodule as it was checked out, before any agent could change what its `.git` says.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Submodule {
    /// From the worktree's root.
    path: String,
    /// The submodule of the worktree itself that is or holds this one.
    outermost: String,
    /// Missing if it could not be had, so that its folder is empty.
    git_dir: Option<PathBuf>,
    tree: String,
}

/// The `(path, commit)` of each submodule in a commit.
pub(super) async fn list(repo: &Repo, commit: &str) -> Result<Vec<(String, String)>> {
    let listed = repo.call().args(["ls-tree", "-r", "-d", "-z", "--end-of-options", commit]).bytes().await?;
    let links = fields(&listed).filter(|entry| entry.starts_with(GITLINK.as_bytes())).map(lossy).filter_map(|entry| {
        let (facts, path) = entry.split_once('\t')?;
        Some((path.into(), facts.rsplit(' ').next()?.into()))
    });
    Ok(links.collect())
}

/// Checks out `links` and their own submodules. `source` is the root of the user's checkout.
pub(super) async fn initialise(top: &Repo, source: &Path, links: Vec<(String, String)>) -> Result<Vec<Submodule>> {
    let mut all = Vec::new();
    let mut pending = vec![(top.clone(), None::<Submodule>, links)];
    while let Some((parent, above, links)) = pending.pop() {
        for (name, commit) in links {
            let path = above.as_ref().map_or(name.clone(), |above| format!("{}/{name}", above.path));
            let outermost = above.as_ref().map_or(&path, |above| &above.outermost).clone();
            let theirs = source.join(above.as_ref().map_or("", |above| &above.path));
            let Some(repo) = clone(&parent, &theirs, &name, above.is_some()).await? else {
                all.push(Submodule { path, outermost, git_dir: None, tree: top.empty_tree().await? });
                continue;
            };
            let (git_dir, tree) = (Some(repo.place.git_dir.clone()), repo.tree_of(&commit).await?);
            all.push(Submodule { path, outermost, git_dir, tree });
            let links = list(&repo, &commit).await?;
            pending.push((repo, all.last().cloned(), links));
        }
    }
    Ok(all)
}

/// The settings in a `.gitmodules`.
async fn settings(repo: &Repo, root: &Path) -> Result<BTreeMap<String, String>> {
    let listed =
        repo.call().args(["config", "-z", "--list", "--file"]).args([root.join(".gitmodules")]).output().await?;
    let pair = |entry: String| entry.split_once('\n').map(|(key, value)| (key.into(), value.into()));
    Ok(fields(&listed.stdout).map(lossy).filter_map(pair).collect())
}

/// `theirs` is where the user has, or would have, a checkout of `parent`.
async fn clone(parent: &Repo, theirs: &Path, path: &str, nested: bool) -> Result<Option<Repo>> {
    let declared = settings(parent, &parent.place.root).await?;
    let section = declared.iter().find_map(|(key, value)| key.strip_suffix(".path").filter(|_| value == path));
    let Some(section) = section else { return Ok(None) };
    let url = format!("{section}.url");
    // Settings on the command line stand in for `submodule init`, which would write the user's config.
    let call = || parent.call().disposable().config(&format!("{section}.active"), "true");
    let update = ["submodule", "--quiet", "update"];
    let local = theirs.join(path);
    let has_local = local.join(".git").exists();
    let call = if has_local {
        call().config(&url, local).config("protocol.file.allow", "always").args(update).args(["--checkout"])
    } else if nested || settings(parent, theirs).await?.get(&url) == declared.get(&url) {
        call().args(update)
    } else {
        // An agent may have written this address, and agents have no network.
        return Ok(None);
    };
    let cloned = tokio::time::timeout(CLONE_TIME, call.args(["--", path]).run()).await;
    let cloned = cloned.doing(format!("fetch the submodule {path}")).flatten();
    let dir = parent.place.root.join(path);
    match cloned {
        Ok(()) if dir.join(".git").exists() => parent.git.discover(&dir).await,
        Ok(()) => Ok(None),
        Err(error) if has_local => Err(Error::unavailable(
            error.cause,
            format!("Run `git submodule update` in your checkout, so that `{path}` has the commit that is needed."),
        )),
        Err(error) => {
            // The user works without it too.
            tracing::warn!("The submodule {path} stays empty. {}", error.cause);
            disk::remove(&dir).and_then(|()| fs::create_dir(&dir)).doing("empty a submodule's folder")?;
            Ok(None)
        }
    }
}

/// A submodule with its files.
pub(super) struct Watched {
    submodule: Submodule,
    top: PathBuf,
    files: Files,
}

impl Watched {
    pub fn new(top: &Repo, submodule: Submodule, index: PathBuf) -> Self {
        let root = top.place.root.join(&submodule.path);
        let repo = match &submodule.git_dir {
            Some(dir) => top.git.repo(RepoPlace { root, git_dir: dir.clone(), common_dir: dir.clone() }),
            None => top.sibling(root, top.place.git_dir.clone()),
        };
        Self { files: Files::new(repo, index, &submodule.tree), top: top.place.root.clone(), submodule }
    }

    /// An agent may have removed the folder, which the worktree's own snapshot shows, or put a link in its place.
    fn is_there(&self) -> bool {
        self.files.root().is_dir() && !disk::crosses_link(&self.top, Path::new(&self.submodule.path))
    }

    /// The files as a tree, if they are not as they were checked out.
    async fn edited(&mut self) -> Result<Option<String>> {
        if !self.is_there() {
            return Ok(None);
        }
        if !self.files.index().exists() {
            self.files.reset_index().await?;
        }
        Ok(Some(self.files.snapshot().await?).filter(|tree| *tree != self.submodule.tree))
    }

    /// Moves any edits into a patch, and gives its path.
    pub async fn set_edits_aside(&mut self) -> Result<Option<String>> {
        let Some(edited) = self.edited().await? else { return Ok(None) };
        let Submodule { path, outermost, tree, .. } = &self.submodule;
        let note = format!(
            "These edits to the submodule {path} are NOT applied: a commit of this repository cannot hold them.\n\
             agentloop moved them here. To use them, run `git apply` on this file inside the submodule.\n\n"
        );
        let patch = self.files.repo.compare(&["--patch", "--binary"], tree, &edited).bytes().await?;
        let name = format!("{outermost}{PATCH_MARK}{}.patch", &edited[..8]);
        let file = self.top.join(&name);
        let saved = disk::remove(&file).and_then(|()| fs::write(&file, [note.as_bytes(), &patch].concat()));
        saved.doing("save the edits to a submodule")?;
        self.put_back().await?;
        Ok(Some(name))
    }

    pub async fn discard_edits(&mut self) -> Result<()> {
        if self.edited().await?.is_some() { self.put_back().await } else { Ok(()) }
    }

    async fn put_back(&mut self) -> Result<()> {
        if let Some(git_dir) = &self.submodule.git_dir {
            worktree::point(self.files.root(), git_dir).doing("restore a submodule")?;
        }
        self.files.restore(&self.submodule.tree).await
    }
}
