//! What a run was asked to do, frozen at launch.

use agentloop_protocol::{Direction, Error, Result};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::parse::PlanItem;

/// Where memory files lie that the project does not track. It never reaches a checkpoint.
pub const MEMORY: &str = ".agentloop";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub title: String,
    /// The prompt, the plan or the goal.
    pub text: String,
    /// The file that holds `text`, if the project tracks it as it stands.
    pub file: Option<String>,
    pub items: Vec<PlanItem>,
    /// What `text` says outside its items, or a goal's `context`.
    pub background: String,
    pub guidelines: String,
    /// The project's `AGENTS.md` and `CLAUDE.md`.
    pub instructions: String,
    /// Where workers keep their notes.
    pub state_file: Option<String>,
    pub verify: Option<String>,
    /// Globs, among them the plan and the guidelines.
    pub protect: Vec<String>,
    pub place: Place,
    /// Failed tries that block an item.
    pub tries: u32,
    pub polish: bool,
    pub research: bool,
    pub metric: Option<MetricBrief>,
    pub max_workers: usize,
    pub max_failures: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MetricBrief {
    pub name: String,
    pub command: String,
    pub direction: Direction,
    pub scope: Vec<String>,
    pub threshold: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Place {
    #[default]
    Worktree,
    /// The user's own checkout. Nothing is ever reverted there.
    InPlace { checkpoints: bool },
    /// A folder outside git: no snapshots either.
    Folder,
}

/// Matches as `.gitignore` does: a pattern with no `/` applies at any depth, and a folder covers what it holds.
pub fn globs(argument: &str, patterns: &[String]) -> Result<GlobSet> {
    let refuse = |cause: String| {
        Error::invalid(cause, "Use patterns relative to the project, such as `tests/`, `src/**/*.rs` or `./Makefile`.")
    };
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let given = pattern.trim().trim_end_matches('/');
        let path = given.trim_start_matches("./").trim_start_matches('/');
        if path.is_empty() || path.starts_with('!') || path.split('/').any(|part| part == "..") {
            return Err(refuse(format!(
                "`{argument}` has a pattern that names nothing inside the project: `{pattern}`."
            )));
        }
        let path = if path == "." { "**" } else { path };
        let anywhere = if given.contains('/') { "" } else { "**/" };
        for glob in [format!("{anywhere}{path}"), format!("{anywhere}{path}/**")] {
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(
                glob.map_err(|error| {
                    refuse(format!("`{argument}` has a bad pattern, `{pattern}`: {}.", error.kind()))
                })?,
            );
        }
    }
    set.build().map_err(|error| refuse(format!("`{argument}` cannot be used: {error}.")))
}

/// The pattern that matches this one file.
pub fn exactly(path: &str) -> String {
    format!("./{}", globset::escape(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_gitignore_does() {
        for (pattern, path, matches) in [
            ("tests", "tests/a/b.py", true),
            ("tests/", "pkg/tests/b.py", true),
            ("*.rs", "src/a.rs", true),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/**", "src/a/b.rs", true),
            ("./Makefile", "sub/Makefile", false),
            ("/Makefile", "Makefile", true),
            ("/Makefile", "sub/Makefile", false),
            (".", "a/b", true),
            (&exactly("docs/[draft] plan.md"), "docs/[draft] plan.md", true),
        ] {
            assert_eq!(globs("protect", &[pattern.into()]).unwrap().is_match(path), matches, "{pattern} on {path}");
        }
        for pattern in ["", "../x", "/", "a[", "!a"] {
            assert!(globs("protect", &[pattern.into()]).is_err(), "{pattern}");
        }
    }
}
