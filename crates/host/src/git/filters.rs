//! The user's clean and smudge filters, which git runs outside any sandbox.
//!
//! git starts a filter among the files that it works on, where `./clean.sh` or `python -m x` would be an agent's code.
//! An agent cannot define a filter, but its `.gitattributes` can call any that is defined.

use std::collections::BTreeSet;

use agentloop_protocol::Result;

use super::command::{fields, lossy};
use super::repo::Repo;

const CHECKOUT: &str = "AGENTLOOP_CHECKOUT";

impl Repo {
    /// The `(key, command)` of each filter but that of LFS, which runs nothing from the files.
    pub(super) async fn filter_commands(&self) -> Result<Vec<(String, String)>> {
        let query = ["config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$"];
        let listed = self.call().args(query).output().await?;
        listed.answer()?;
        let pair = |entry: String| entry.split_once('\n').map(|(key, command)| (key.to_owned(), command.to_owned()));
        Ok(fields(&listed.stdout).map(lossy).filter_map(pair).filter(|(key, _)| name_in(key) != "lfs").collect())
    }

    /// This repository, with its filters started in this checkout whichever worktree they serve.
    pub(super) async fn with_filters_here(&self) -> Result<Self> {
        let start = format!("cd \"${CHECKOUT}\" || exit; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; ");
        let commands = self.filter_commands().await?.into_iter();
        let moved = commands.map(|(key, old)| (key, if old.is_empty() { old } else { format!("{start}{old}") }));
        let git = self.git.with_settings(moved.collect()).with_variable(CHECKOUT, &self.place.root.to_string_lossy());
        Ok(git.repo(self.place.clone()))
    }

    /// This repository with its filters off, for a checkout that agents write. A `required` one then fails.
    pub(super) async fn without_filters(&self) -> Result<Self> {
        let off = self.filter_commands().await?.into_iter().map(|(key, _)| (key, String::new()));
        Ok(self.git.with_settings(off.collect()).repo(self.place.clone()))
    }

    /// The names of the filters that tracked files go through, that of LFS aside.
    pub async fn filters_in_use(&self) -> Result<Vec<String>> {
        let commands = self.filter_commands().await?;
        let defined: BTreeSet<_> = commands.iter().map(|(key, _)| name_in(key)).collect();
        if defined.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.call().args(["ls-files", "-z"]).bytes().await?;
        let listed = self.call().args(["check-attr", "-z", "--stdin", "filter"]).input(files).bytes().await?;
        // Each answer is a path, the attribute's name and its value.
        let called: BTreeSet<_> = listed.split(|&byte| byte == 0).skip(2).step_by(3).collect();
        Ok(defined.into_iter().filter(|name| called.contains(name.as_bytes())).map(Into::into).collect())
    }
}

/// The name in `filter.<name>.<command>`.
fn name_in(key: &str) -> &str {
    key.strip_prefix("filter.").and_then(|rest| rest.rsplit_once('.')).map_or("", |(name, _)| name)
}
