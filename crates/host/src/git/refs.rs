//! Branches, refs and history.

use std::fs;
use std::path::Path;

use agentloop_protocol::{Error, Result, text};

use super::command::{lossy, terminated};
use super::disk;
use super::repo::Repo;

impl Repo {
    pub(super) fn uses_reftable(&self) -> bool {
        self.place.common_dir.join("reftable").is_dir()
    }

    /// The id that a revision names, if it names one.
    pub(super) async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        let found =
            self.call().args(["rev-parse", "--quiet", "--verify", "--end-of-options", revision]).output().await?;
        Ok(found.answer()?.then(|| lossy(found.stdout.trim_ascii_end())))
    }

    /// Reads a loose ref without a spawn, and asks git about any other kind.
    pub(super) async fn ref_value(&self, dir: &Path, name: &str) -> Result<Option<String>> {
        let read = |file| fs::read_to_string(file).unwrap_or_default().trim_end().to_owned();
        let mut value = read(dir.join(name));
        if let Some(target) = value.strip_prefix("ref: ") {
            value = read(self.place.common_dir.join(target));
        }
        if matches!(value.len(), 40 | 64) && value.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Some(value));
        }
        self.resolve(name).await
    }

    /// The branch that HEAD names.
    pub(super) async fn branch(&self) -> Result<Option<String>> {
        let head = match fs::read_to_string(self.place.git_dir.join("HEAD")) {
            Ok(head) if !self.uses_reftable() => head,
            _ => {
                let named = self.call().args(["symbolic-ref", "--quiet", "HEAD"]).output().await?;
                named.answer()?;
                lossy(&named.stdout)
            }
        };
        Ok(head.trim_start_matches("ref: ").trim_end().strip_prefix("refs/heads/").map(Into::into))
    }

    pub async fn branch_tip(&self, branch: &str) -> Result<Option<String>> {
        // No branch has these in its name, and they would read as a path or as revision syntax.
        if branch.contains("..") || branch.contains("@{") || branch.contains(['~', '^', ':', '\\', '\0']) {
            return Ok(None);
        }
        self.ref_value(&self.place.common_dir, &format!("refs/heads/{branch}")).await
    }

    /// Refuses a name that is not valid, is taken, or cannot stand beside an existing branch.
    pub async fn check_branch_name(&self, name: &str) -> Result<()> {
        let (full, shown) = (format!("refs/heads/{name}"), text::line(name, 200));
        let plausible =
            !name.starts_with('-') && !["HEAD", "@"].contains(&name) && !name.contains('\0') && name.len() <= 200;
        if !plausible || !self.call().args(["check-ref-format", &full]).output().await?.answer()? {
            let remedy = "Use at most 200 letters, digits, `-`, `_` and `/`, starting with a letter.";
            return Err(Error::invalid(format!("`{shown}` is not a valid branch name."), remedy));
        }
        let family = format!("refs/heads/{}", name.split('/').next().unwrap_or(name));
        for (other, _) in self.refs(&family).await? {
            if Path::new(&other).starts_with(&full) || Path::new(&full).starts_with(&other) {
                let cause = match other.trim_start_matches("refs/heads/") {
                    other if other == name => format!("The branch `{shown}` exists already."),
                    other => format!("git cannot have a branch `{shown}` beside the branch `{other}`."),
                };
                return Err(Error::conflict(cause, "Choose another name, or rename that branch."));
            }
        }
        Ok(())
    }

    /// The same for a name of ours, `<folder>/<something new>`, which needs no git once the folder is there.
    pub async fn check_new_branch_in(&self, folder: &str, name: &str) -> Result<()> {
        let known = self.place.common_dir.join("refs/heads").join(folder).is_dir();
        if known { Ok(()) } else { self.check_branch_name(name).await }
    }

    /// Sets all of these `(full name, id)` pairs, or none.
    pub async fn set_refs(&self, refs: &[(String, String)]) -> Result<()> {
        self.update_refs(refs.iter().map(|(name, id)| format!("update {name}\0{id}\0"))).await
    }

    pub async fn delete_refs(&self, names: &[String]) -> Result<()> {
        self.update_refs(names.iter().map(|name| format!("delete {name}\0"))).await
    }

    async fn update_refs(&self, commands: impl Iterator<Item = String>) -> Result<()> {
        let input = terminated(commands);
        if input.is_empty() {
            return Ok(());
        }
        self.call().args(["update-ref", "-m", "agentloop", "--no-deref", "-z", "--stdin"]).input(input).run().await
    }

    /// Moves a branch only if it is still at `from`. An empty `from` means that it must not exist yet.
    pub async fn move_branch(&self, branch: &str, to: &str, from: &str) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let Err(error) = self.call().args(["update-ref", "-m", "agentloop", "--", &name, to, from]).run().await else {
            return Ok(());
        };
        if self.branch_tip(branch).await?.unwrap_or_default() == from { Err(error) } else { Err(moved(branch)) }
    }

    /// The `(full name, id)` of each ref that is `prefix` or lies under it.
    pub async fn refs(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let listed =
            self.call().args(["for-each-ref", "--format=%(refname) %(objectname)", "--", prefix]).line().await?;
        Ok(listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }

    /// Removes the locks that a crash left on a run's branch and on the refs under `ref_prefix`.
    pub fn clear_stale_locks(&self, branch: Option<&str>, ref_prefix: &str) {
        let common = &self.place.common_dir;
        if let Some(branch) = branch {
            let _ = fs::remove_file(common.join(format!("refs/heads/{branch}.lock")));
        }
        if ref_prefix.starts_with("refs/agentloop/") {
            disk::clear_locks(&common.join(ref_prefix));
        }
    }

    pub async fn is_ancestor(&self, a: &str, b: &str) -> Result<bool> {
        self.call().args(["merge-base", "--is-ancestor", "--end-of-options", a, b]).output().await?.answer()
    }

    /// Whether `old` has a commit that `new` lacks, even as a copy that a rebase made.
    pub async fn has_dropped(&self, new: &str, old: &str) -> Result<bool> {
        let list = ["rev-list", "--cherry-pick", "--right-only", "--no-merges", "--max-count=1", "--end-of-options"];
        Ok(!self.call().args(list).args([&format!("{new}...{old}"), "--"]).line().await?.is_empty())
    }

    /// The committer's name.
    pub async fn committer(&self, commit: &str) -> Result<String> {
        self.history(commit, 1, "%cn").await
    }

    /// One line a commit, newest first.
    pub async fn log(&self, commit: &str, most: usize) -> Result<String> {
        let log = self.history(commit, most, "%h %s").await?;
        Ok(log.lines().map(|line| text::line(line, 200)).collect::<Vec<_>>().join("\n"))
    }

    async fn history(&self, commit: &str, most: usize, format: &str) -> Result<String> {
        let (most, format) = (format!("--max-count={}", most.min(1 << 30)), format!("--format={format}"));
        self.call()
            .args(["rev-list", "--no-commit-header", &most, &format, "--end-of-options", commit, "--"])
            .line()
            .await
    }
}

pub(super) fn moved(branch: &str) -> Error {
    Error::conflict(
        format!("The branch `{branch}` has moved in the meantime."),
        "Look at what changed, then try again.",
    )
}
