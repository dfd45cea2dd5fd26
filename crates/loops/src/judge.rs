//! Putting work before a critic.

use agentloop_protocol::{ChangeKind, CheckResult, FileChange, Role, text};
use serde::{Deserialize, Serialize};

use crate::gates::describe;
use crate::parse::{self, Verdict};
use crate::prompt::Prompt;
use crate::work::{Turn, Work};
use crate::{Context, Flow, Place};

const DIFF_BYTES: usize = 100_000;
const VERDICT_BYTES: usize = 6_000;
const SUMMARY_BYTES: usize = 800;
pub(crate) const NO_VERDICT: &str = "Two critics in a row gave no readable verdict.";

/// The start that all of a run's critics share, whatever they are asked.
pub(crate) fn critic<'a>(cx: &'a dyn Context, title: &str, file: &str) -> Prompt<'a> {
    Prompt::new(cx, &[include_str!("../prompts/critic.md")]).standing(title, &cx.brief().text, file)
}

/// Adds all that a critic needs to judge `work` without exploring: its diff from the tree `base` and the check's result.
pub(crate) async fn exhibit<'a>(
    cx: &'a dyn Context,
    prompt: Prompt<'a>,
    base: &str,
    work: &Work,
    check: Option<&CheckResult>,
) -> Flow<Prompt<'a>> {
    let changes = cx.changes(base, &work.tree).await?;
    let mut remarks = work.remarks.clone();
    let sensitive = sensitive(&changes);
    if !sensitive.is_empty() {
        remarks.push(format!("Look closely at these tests and build files: {}.", text::list(&sensitive, 40)));
    }
    if work.expects_red() {
        remarks.push(
            "The worker says that the check should fail. Accept that only if the item asks for failing tests.".into(),
        );
    }
    let (diff, more) =
        if changes.is_empty() { Default::default() } else { cx.diff(base, &work.tree, DIFF_BYTES).await? };
    if cx.brief().place == Place::Folder {
        remarks.push("This folder is not in git, so there is no diff: read the files.".into());
    } else if changes.is_empty() {
        remarks.push("No file has changed.".into());
    } else if more {
        let paths: Vec<_> = changes.iter().map(|change| &change.path).collect();
        remarks.push(format!("The diff is cut: read the rest in the files. It covers {}.", text::list(&paths, 100)));
    }
    Ok(prompt
        .evidence("What the worker says", &work.words)
        .evidence("What the daemon saw", &remarks.join("\n"))
        .evidence("The check's result", &check.map(|check| format!("It {}", describe(check))).unwrap_or_default())
        .evidence("The diff", &diff))
}

/// What a critic said.
pub(crate) struct Opinion {
    /// `None` if it gave none, or two that disagree.
    pub verdict: Option<Verdict>,
    /// The rest of its message, shortened.
    pub summary: String,
}

/// Asks a fresh critic.
pub(crate) async fn opinion(cx: &dyn Context, turn: Turn, prompt: Prompt<'_>, again: bool) -> Flow<Opinion> {
    let reminder =
        if again { "The last critic's verdict could not be read. End with exactly one VERDICT line." } else { "" };
    let prompt = prompt.section("A reminder", reminder).finish()?;
    let reply = cx.session(Turn { role: Role::Critic, ..turn }.ask(prompt)).await?;
    reply.cut_short.iter().for_each(|why| cx.note(format!("A critic was cut short, and gave no verdict. {why}")));
    // What a session said before it was cut short was not its last word.
    let verdict = parse::verdict(&reply.message).filter(|_| reply.cut_short.is_none());
    let rest: Vec<&str> = reply.message.lines().filter(|line| !line.to_lowercase().contains("verdict")).collect();
    Ok(Opinion { verdict, summary: text::ends(rest.join("\n").trim(), SUMMARY_BYTES).into_owned() })
}

/// A verdict on work: accepted or not, its word, and the critic's reasons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ruling {
    pub accepted: bool,
    pub word: Option<String>,
    pub detail: String,
}

impl Ruling {
    /// `None` for the verdicts of polishing, which say nothing on whether work is acceptable.
    pub fn of(Opinion { verdict, summary }: Opinion) -> Option<Self> {
        let (accepted, word, detail) = match verdict? {
            Verdict::Pass => (true, "PASS", summary),
            Verdict::Continue(detail) => (true, "CONTINUE", detail),
            Verdict::Fail(fixes) => (false, "FAIL", fixes),
            Verdict::Improve(_) | Verdict::Ship => return None,
        };
        Some(Self { accepted, word: Some(word.into()), detail: text::head(&detail, VERDICT_BYTES).into_owned() })
    }

    /// A rejection by the daemon itself.
    pub fn against(why: impl Into<String>) -> Self {
        Self { accepted: false, word: None, detail: why.into() }
    }

    /// In one short line, as an item keeps it.
    pub fn summary(&self) -> String {
        let parts = [self.word.clone().unwrap_or_default(), text::line(&self.detail, 200)];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" - ")
    }
}

/// The changes by which a check can be made to pass without the work being done.
fn sensitive(changes: &[FileChange]) -> Vec<String> {
    let sensitive = |change: &&FileChange| {
        let path = change.path.to_lowercase();
        is_build_file(&path) || (change.kind != ChangeKind::Added && is_test(&path))
    };
    changes.iter().filter(sensitive).map(|change| format!("{} ({})", change.path, change.kind)).collect()
}

fn is_test(path: &str) -> bool {
    const WORDS: &[&str] =
        &["test", "tests", "spec", "specs", "testdata", "fixtures", "snapshots", "snap", "e2e", "check"];
    const ENDINGS: &[&str] = &["test.java", "test.kt", "tests.cs", "tests.swift", "test.php"];
    path.split(['/', '.', '_', '-']).any(|word| WORDS.contains(&word)) || ENDINGS.iter().any(|end| path.ends_with(end))
}

fn is_build_file(path: &str) -> bool {
    const STARTS: &[&str] = &[
        "makefile",
        "gnumakefile",
        "justfile",
        "rakefile",
        "gemfile",
        "cmakelists.txt",
        "cargo.toml",
        "build.rs",
        "package.json",
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "tox.ini",
        "noxfile.py",
        "pytest.ini",
        "conftest.py",
        "sitecustomize.py",
        "go.mod",
        "pom.xml",
        "build.gradle",
        "tsconfig",
        ".mocharc",
        ".eslintrc",
        ".npmrc",
        ".gitignore",
        ".gitattributes",
    ];
    let name = path.rsplit('/').next().unwrap_or(path);
    STARTS.iter().any(|start| name.starts_with(start))
        || name.contains(".config.")
        || name.ends_with(".mk")
        || path.split('/').any(|folder| [".github", ".ci", ".cargo"].contains(&folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn existing_tests_and_any_build_file_are_pointed_out() {
        for (path, kind, expected) in [
            ("tests/api.rs", ChangeKind::Modified, true),
            ("src/app.test.ts", ChangeKind::Deleted, true),
            ("pkg/test_app.py", ChangeKind::Added, false),
            ("pkg/conftest.py", ChangeKind::Added, true),
            ("Makefile", ChangeKind::Modified, true),
            ("vitest.config.ts", ChangeKind::Modified, true),
            ("src/latest.rs", ChangeKind::Modified, false),
        ] {
            let change = FileChange { path: path.into(), kind, ..FileChange::default() };
            assert_eq!(!sensitive(&[change]).is_empty(), expected, "{path}");
        }
    }
}
