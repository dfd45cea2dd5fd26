//! `.worktreeinclude`: untracked files, such as `.env`, that a worktree borrows from the user's checkout.

use std::fs;
use std::io;
use std::path::Path;

use agentloop_protocol::Result;

use super::command::fields;
use super::disk::{self, native};
use super::repo::Repo;

const LIST: &str = ".worktreeinclude";

/// Copies what the user's own list matches, and gives the paths that it copied.
pub(super) async fn copy(repo: &Repo, worktree: &Path) -> Result<Vec<Vec<u8>>> {
    let (from, to) = (repo.place.root.clone(), worktree.to_owned());
    if !from.join(LIST).is_file() {
        return Ok(Vec::new());
    }
    let listed = repo.call().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from", LIST]).bytes().await?;
    let copy_all = move || {
        let mut copied = Vec::new();
        for path in fields(&listed) {
            let relative = native(path);
            // The commit comes first, and a link in it must not lead the copy elsewhere.
            let free =
                to.join(&relative).symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
            if free && !disk::crosses_link(&to, &relative) {
                copy_entry(&from.join(&relative), &to.join(&relative))?;
                copied.push(path.to_vec());
            }
        }
        Ok(copied)
    };
    disk::blocking("copy the files that `.worktreeinclude` lists", copy_all).await
}

/// git lists a folder only if it is a repository of its own.
fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match from.symlink_metadata()?.file_type() {
        kind if kind.is_dir() => fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_entry(&from.join(&name), &to.join(&name))
        }),
        #[cfg(unix)]
        kind if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(from)?, to),
        _ if from.is_file() => fs::copy(from, to).map(drop),
        _ => Ok(()),
    }
}
