//! Finding a repository, and what state its checkouts are in.

use std::fs;
use std::path::{Path, PathBuf};

use agentloop_protocol::{Code, Doing, Error, Result};
use serde::{Deserialize, Serialize};

use super::command::{Call, Git, fields, lossy, terminated};
use super::disk::native;

/// Stored with a run, so that git never has to look for the repository in a folder that agents can write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepoPlace {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

/// One checkout of a repository.
#[derive(Clone)]
pub struct Repo {
    pub(super) git: Git,
    pub(super) place: RepoPlace,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// Missing before the first commit.
    pub commit: Option<String>,
    pub tree: Option<String>,
    /// Missing if HEAD is detached.
    pub branch: Option<String>,
}

impl Git {
    /// The repository that holds `dir`, if any.
    pub async fn discover(&self, dir: &Path) -> Result<Option<Repo>> {
        if !dir.is_dir() {
            return Err(Error::new(Code::NotFound, "The project's folder does not exist.", "Check its path."));
        }
        let query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
        let found = self.command(dir).args(query).output().await?;
        if found.code != Some(0) {
            return match &found.stderr {
                said if said.contains("not a git repository (or any") => Ok(None),
                said if said.contains("dubious ownership") => Err(Error::new(
                    Code::Forbidden,
                    "git does not trust this repository, because another user owns it.",
                    "Take ownership of it, or add it with `git config --global --add safe.directory`.",
                )),
                said if said.contains("must be run in a work tree") || said.contains("bare repository") => Err(
                    Error::invalid("This is a bare repository or a git directory.", "Use a checkout of it instead."),
                ),
                _ => Err(found.error()),
            };
        }
        match found.stdout.split(|&byte| byte == b'\n').map(native).collect::<Vec<_>>()[..] {
            [ref root, ref git_dir, ref common_dir, _] => Ok(Some(self.repo(RepoPlace {
                root: root.clone(),
                git_dir: git_dir.clone(),
                common_dir: common_dir.clone(),
            }))),
            _ => Err(Error::invalid("The repository's path has a line break in it.", "Rename that folder.")),
        }
    }

    /// Makes `dir` a repository with an empty first commit. One that has commits already is left as it is.
    pub async fn init(&self, dir: &Path) -> Result<Repo> {
        fs::create_dir_all(dir).doing("create the project's folder")?;
        self.command(dir).args(["init", "--quiet"]).run().await?;
        let repo = self.discover(dir).await?.ok_or("git does not find it").doing("create a repository")?;
        if repo.resolve("HEAD").await?.is_none() {
            let commit = repo.commit(&repo.empty_tree().await?, &[], "Start the project").await?;
            repo.call().args(["update-ref", "HEAD", &commit, ""]).run().await?;
        }
        Ok(repo)
    }

    pub fn repo(&self, place: RepoPlace) -> Repo {
        Repo { git: self.clone(), place }
    }
}

impl Repo {
    pub fn place(&self) -> &RepoPlace {
        &self.place
    }

    /// Refuses a checkout that is no longer where it was.
    pub fn check_present(&self) -> Result<()> {
        if self.place.root.is_dir() && self.place.git_dir.is_dir() {
            return Ok(());
        }
        let cause = "The project's repository has been moved or removed.";
        Err(Error::new(Code::NotFound, cause, "Put it back where it was, then try again."))
    }

    /// This checkout, or the main one if this is a linked worktree that is gone.
    pub fn or_main(self) -> Self {
        self.main_checkout().filter(|_| self.check_present().is_err()).unwrap_or(self)
    }

    /// A bare repository has none.
    fn main_checkout(&self) -> Option<Self> {
        let common = &self.place.common_dir;
        Some(self.sibling(common.parent().filter(|_| common.ends_with(".git"))?.into(), common.clone()))
    }

    pub(super) fn call(&self) -> Call {
        self.git.command(&self.place.root).at(&self.place.git_dir, &self.place.root)
    }

    /// Another checkout of this repository.
    pub(super) fn sibling(&self, root: PathBuf, git_dir: PathBuf) -> Self {
        self.git.repo(RepoPlace { root, git_dir, common_dir: self.place.common_dir.clone() })
    }

    pub async fn head(&self) -> Result<Head> {
        // Before the first commit this prints nothing.
        let ids = self.call().args(["rev-parse", "--revs-only", "HEAD", "HEAD^{tree}"]).line().await?;
        let (commit, tree) = ids.split_once('\n').map(|(commit, tree)| (commit.into(), tree.into())).unzip();
        Ok(Head { commit, tree, branch: self.branch().await? })
    }

    /// Changed, staged and untracked paths.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        // To look inside a submodule, git would obey whatever its `.git` names, which an agent may have written.
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"];
        let listed = self.call().args(status).bytes().await?;
        let mut paths: Vec<_> = fields(&listed).filter_map(|entry| entry.get(3..)).map(lossy).collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Those of `paths` that are untracked and ignored.
    pub(super) async fn ignored(&self, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // This command refuses literal pathspecs; `./` keeps a leading colon from meaning anything.
        let call = self.call().env("GIT_LITERAL_PATHSPECS", "0").args(["check-ignore", "-z", "--stdin"]);
        let listed = call.input(terminated(paths.iter().map(|path| format!("./{path}")))).output().await?;
        listed.answer()?;
        Ok(fields(&listed.stdout).filter_map(|path| path.get(2..)).map(lossy).collect())
    }

    /// Where `dir` lies in this checkout: empty for its root, else ending in `/`.
    pub(super) fn prefix_of(&self, dir: &Path) -> Result<String> {
        let real = |path: &Path| fs::canonicalize(path).doing("find the project's folder");
        let (dir, root) = (real(dir)?, real(&self.place.root)?);
        let inside = dir.strip_prefix(root).doing("find the project in its repository")?;
        Ok(inside.iter().map(|name| format!("{}/", name.display())).collect())
    }

    /// The root of every checkout, the main one too.
    pub async fn worktrees(&self) -> Result<Vec<PathBuf>> {
        Ok(self.checkouts().into_iter().map(|checkout| checkout.place.root).collect())
    }

    /// Whether any checkout but the worktree at `dir` is on `branch`, or is rebasing it.
    pub async fn is_checked_out_beside(&self, branch: &str, dir: &Path) -> Result<bool> {
        let own = self.worktree_at(dir).place.git_dir;
        for checkout in self.checkouts().into_iter().filter(|checkout| checkout.place.git_dir != own) {
            if checkout.branch().await?.as_deref() == Some(branch) || checkout.operation_on(branch, false).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Read from the git directory, because `git worktree list` does not say which admin folder is whose.
    pub(super) fn checkouts(&self) -> Vec<Repo> {
        let common = &self.place.common_dir;
        let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().filter_map(|admin| {
            let pointer = admin.path().join(native(fs::read(admin.path().join("gitdir")).ok()?.trim_ascii_end()));
            Some(self.sibling(pointer.parent()?.into(), admin.path()))
        });
        let others =
            self.main_checkout().into_iter().chain(linked).filter(|other| other.place.git_dir != self.place.git_dir);
        std::iter::once(self.clone()).chain(others).collect()
    }
}
