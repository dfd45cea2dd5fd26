//! The few files that make a folder a linked worktree, as gitrepository-layout(5) gives them.
//!
//! `git worktree add` starts three more processes, fails while another add is half done, and picks the admin folder's
//! name itself, so that after a crash only a prune of all the user's worktrees would clear what it left.

use std::fs;
use std::io;
use std::path::Path;

use agentloop_protocol::{Doing, Result};
use sha2::{Digest, Sha256};

use super::disk;
use super::repo::Repo;

impl Repo {
    /// The worktree at `dir`, whether or not it exists.
    pub(super) fn worktree_at(&self, dir: &Path) -> Self {
        let digest = Sha256::digest(dir.as_os_str().as_encoded_bytes());
        let id: String = digest[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        self.sibling(dir.into(), self.place.common_dir.join("worktrees").join(format!("agentloop-{id}")))
    }

    /// Makes this worktree's empty folder and its admin folder. HEAD is `branch`, or else detached at `commit`.
    pub(super) async fn register(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        let head = match branch {
            _ if self.uses_reftable() => "ref: refs/heads/.invalid".into(),
            Some(branch) => format!("ref: refs/heads/{branch}"),
            None => commit.into(),
        };
        self.write_admin_folder(&head).doing("add a worktree")?;
        match branch {
            _ if !self.uses_reftable() => Ok(()),
            Some(branch) => self.attach(branch).await,
            None => self.detach(commit).await,
        }
    }

    fn write_admin_folder(&self, head: &str) -> io::Result<()> {
        let (root, admin) = (&self.place.root, &self.place.git_dir);
        fs::create_dir_all(root)?;
        point(root, admin)?;
        // Filled elsewhere and moved in whole, so that no other git sees half of it.
        let draft = self.draft();
        fs::create_dir(&draft)?;
        if self.uses_reftable() {
            fs::create_dir(draft.join("reftable"))?;
        }
        fs::write(draft.join("HEAD"), format!("{head}\n"))?;
        fs::write(draft.join("commondir"), "../..\n")?;
        fs::write(draft.join("gitdir"), path_line("", &root.join(".git")))?;
        fs::create_dir_all(self.place.common_dir.join("worktrees"))?;
        fs::rename(draft, admin)
    }

    fn draft(&self) -> std::path::PathBuf {
        self.place.common_dir.join(self.place.git_dir.file_name().unwrap_or_default())
    }

    /// A power cut can leave the admin folder's files empty.
    pub(super) fn is_registered(&self) -> bool {
        let written = |name| self.place.git_dir.join(name).metadata().is_ok_and(|it| it.len() > 0);
        self.place.root.is_dir() && ["HEAD", "commondir", "gitdir"].into_iter().all(written)
    }

    /// Removes this worktree's folder and admin folder, in whatever state they are.
    pub(super) fn unregister(&self) -> io::Result<()> {
        disk::remove(&self.draft())?;
        if self.place.git_dir.exists() {
            fs::rename(&self.place.git_dir, self.draft())?;
            disk::remove(&self.draft())?;
        }
        disk::remove(&self.place.root)
    }

    pub(super) async fn attach(&self, branch: &str) -> Result<()> {
        self.call().args(["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).run().await
    }

    pub(super) async fn detach(&self, commit: &str) -> Result<()> {
        self.call().args(["update-ref", "-m", "agentloop", "--no-deref", "--", "HEAD", commit]).run().await
    }
}

/// Makes the `.git` in `root` name `git_dir`, whatever an agent has put there.
pub(super) fn point(root: &Path, git_dir: &Path) -> io::Result<()> {
    let (file, line) = (root.join(".git"), path_line("gitdir: ", git_dir));
    let plausible = file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == line.len() as u64);
    if plausible && fs::read(&file).is_ok_and(|old| old == line) {
        return Ok(());
    }
    disk::remove(&file)?;
    fs::write(file, line)
}

fn path_line(label: &str, path: &Path) -> Vec<u8> {
    let path = path.as_os_str().as_encoded_bytes().iter();
    let path = path.map(|&byte| if cfg!(windows) && byte == b'\\' { b'/' } else { byte });
    label.bytes().chain(path).chain(*b"\n").collect()
}
