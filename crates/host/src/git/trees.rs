//! Reading and making trees and commits. Nothing here touches a checkout.

use std::collections::HashSet;

use agentloop_protocol::{Doing, Merge, Result};

use super::command::{Call, fields, lossy, terminated};
use super::diff::{leaves_its_folder, lineage, raw_changes};
use super::repo::Repo;

const FILE_BYTES: u64 = 4 << 20;

/// A regular file in a tree.
pub(super) struct Blob {
    pub mode: String,
    id: String,
    size: u64,
}

impl Repo {
    pub async fn tree_of(&self, commit: &str) -> Result<String> {
        let tree = self.resolve(&format!("{commit}^{{tree}}")).await?;
        tree.ok_or("the repository does not have it").doing(format_args!("read the commit {commit}"))
    }

    pub async fn empty_tree(&self) -> Result<String> {
        self.call().args(["mktree"]).line().await
    }

    /// Whether `tree` has anything under `prefix`, which ends in `/`.
    pub async fn has_folder(&self, tree: &str, prefix: &str) -> Result<bool> {
        Ok(self.resolve(&format!("{tree}:{prefix}")).await?.is_some())
    }

    /// The files of `tree` under `prefix`, which is empty or ends in `/`, named from there.
    pub async fn files(&self, tree: &str, prefix: &str) -> Result<Vec<String>> {
        let list = ["ls-tree", "-r", "-z", "--name-only", "--end-of-options", &format!("{tree}:{prefix}")];
        Ok(fields(&self.call().args(list).bytes().await?).map(lossy).collect())
    }

    pub(super) async fn blob(&self, tree: &str, path: &str) -> Result<Option<Blob>> {
        if path.is_empty() || leaves_its_folder(path) {
            return Ok(None);
        }
        let listed = self.call().args(["ls-tree", "-z", "--long", "--end-of-options", tree, path]).bytes().await?;
        Ok(fields(&listed).map(lossy).find_map(|entry| {
            let (facts, name) = entry.split_once('\t')?;
            let [mode, _, id, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else { return None };
            let blob = Blob { mode: mode.into(), id: id.into(), size: size.parse().ok()? };
            (name == path && mode.starts_with("100")).then_some(blob)
        }))
    }

    /// A regular file of at most 4 MiB, as git stores it.
    pub async fn read_file(&self, tree: &str, path: &str) -> Result<Option<Vec<u8>>> {
        match self.blob(tree, path).await? {
            Some(blob) if blob.size <= FILE_BYTES => {
                self.call().args(["cat-file", "blob", &blob.id]).bytes().await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// `tree` with these files or folders as they are in `source`, or removed if they are not there.
    pub async fn overlay(&self, tree: &str, source: &str, paths: &[String]) -> Result<String> {
        let paths: HashSet<_> = paths.iter().map(|path| path.trim_end_matches('/')).collect();
        let listed = self.compare(&["--raw", "-z"], tree, source).bytes().await?;
        let entries = raw_changes(&mut fields(&listed).peekable())
            .into_iter()
            .filter(|change| lineage(&lossy(change.path)).any(|path| paths.contains(path)))
            .map(|change| index_entry(change.new_mode, change.new_id, change.path));
        self.edit(tree, entries.collect()).await
    }

    async fn edit(&self, tree: &str, entries: Vec<Vec<u8>>) -> Result<String> {
        if entries.is_empty() {
            return self.tree_of(tree).await;
        }
        let scratch = self.scratch()?;
        let call = || self.call().index(&scratch.path().join("index"));
        call().args(["read-tree", "--end-of-options", tree]).run().await?;
        call().args(["update-index", "-z", "--index-info"]).input(terminated(entries)).run().await?;
        call().args(["write-tree"]).line().await
    }

    /// A folder that agents cannot write, on the repository's own file system.
    pub(super) fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::TempDir::with_prefix_in("agentloop-", &self.place.common_dir).doing("write to the git directory")
    }

    /// A commit by `agentloop`, on no branch yet.
    pub async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        commit_tree(self.call(), tree, parents, message).line().await
    }

    /// Merges what `ours` and `theirs` each changed since the commit `base`, into a tree.
    pub async fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Merge> {
        // Before 2.40 git cannot be told the base, so both sides are remade as its children.
        let child = async |side: &str| self.commit(&format!("{side}^{{tree}}"), &[base], "Merge").await;
        let (ours, theirs) = tokio::try_join!(child(ours), child(theirs))?;
        self.merge_commits(&ours, &theirs).await
    }

    /// Whether `tree` has none of the change between the commits `from` and `to`, as after `git revert`.
    pub async fn lacks_change(&self, tree: &str, from: &str, to: &str) -> Result<bool> {
        let (without, tree) = tokio::try_join!(self.merge(to, tree, from), self.tree_of(tree))?;
        Ok(without == Merge::Clean(tree))
    }

    pub(super) async fn merge_commits(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let merge =
            ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "--end-of-options", ours, theirs];
        let merged = self.call().args(merge).output().await?;
        let mut listed = fields(&merged.stdout).map(lossy);
        let tree = listed.next().ok_or_else(|| merged.error())?;
        Ok(if merged.answer()? { Merge::Clean(tree) } else { Merge::Conflict(listed.collect()) })
    }
}

pub(super) fn commit_tree(call: Call, tree: &str, parents: &[&str], message: &str) -> Call {
    call.args(["commit-tree", "--no-gpg-sign"])
        .args(parents.iter().flat_map(|parent| ["-p", parent]))
        .args(["--end-of-options", tree])
        .input(format!("{}\n", message.replace('\0', " ").trim_end()))
}

/// A line for `update-index --index-info`. A mode of zero removes the path.
pub(super) fn index_entry(mode: &str, id: &str, path: &[u8]) -> Vec<u8> {
    [format!("{mode} {id}\t").as_bytes(), path].concat()
}
