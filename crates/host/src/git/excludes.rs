//! What a workspace's snapshots leave out beyond the project's own ignore rules, such as a build's output.

use std::collections::BTreeSet;

use agentloop_protocol::{Doing, Result};
use globset::{GlobBuilder, GlobSetBuilder};

use super::command::{Call, fields, lossy};
use super::diff::lineage;
use super::{memory, placeholders};

/// Patterns as in a `.gitignore`. One for a folder does not hold where the project tracks files in that folder.
#[derive(Default)]
pub(super) struct Excludes(pub Vec<String>);

impl Excludes {
    /// Options for `ls-files`.
    pub fn everywhere(&self) -> Vec<String> {
        options(self.0.iter().map(String::as_str))
    }

    /// Options for `ls-files` inside the [`Excludes::tracked_folders`].
    pub fn in_tracked_folders(&self) -> Vec<String> {
        options(self.0.iter().map(String::as_str).filter(|pattern| !pattern.ends_with('/')))
    }

    /// The folders that a pattern names although `git`'s index has files in them, such as `fixtures/node_modules`.
    pub async fn tracked_folders(&self, git: Call, scope: impl Iterator<Item = &str>) -> Result<Vec<String>> {
        let folders: Vec<_> = self.0.iter().filter_map(|pattern| pattern.strip_suffix('/')).collect();
        if folders.is_empty() {
            return Ok(Vec::new());
        }
        let excludes = folders.iter().map(|folder| format!("--exclude={folder}/"));
        let listed = git.args(["ls-files", "-z", "--cached", "--ignored"]).args(excludes).args(scope).bytes().await?;
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let mut globs = GlobSetBuilder::new();
        for folder in folders {
            let glob = GlobBuilder::new(&format!("**/{folder}")).literal_separator(true).build();
            globs.add(glob.doing("read an ignore pattern")?);
        }
        let globs = globs.build().doing("read an ignore pattern")?;
        let outermost = |path: String| lineage(&path).find(|above| globs.is_match(above)).map(String::from);
        Ok(fields(&listed).map(lossy).filter_map(outermost).collect::<BTreeSet<_>>().into_iter().collect())
    }
}

fn options<'a>(patterns: impl Iterator<Item = &'a str>) -> Vec<String> {
    patterns.chain([memory::FOLDER, placeholders::NOTES]).map(|pattern| format!("--exclude={pattern}")).collect()
}
