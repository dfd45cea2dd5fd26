//! One worker's turn, as every kind holds it: the session, the undoing of what it may not touch, and its report.

use agentloop_protocol::{Diffstat, FileChange, Role, text};
use serde::{Deserialize, Serialize};

use crate::brief::globs;
use crate::gates::{bounded, describe};
use crate::parse::{self, Report, ReportStatus};
use crate::prompt::Prompt;
use crate::{Ask, Context, Desk, Flow, Place};

/// The part of every worker's and fixer's prompt that says how it works and how it answers.
pub(crate) const RULES: &str = include_str!("../prompts/working.md");
const WORDS_BYTES: usize = 4_000;
/// Fresh workers that one try may get because its worker stopped for a dependency.
const FETCHES: u32 = 3;

/// A turn to hold.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub desk: Desk,
    pub role: Role,
    pub cycle: u32,
    pub item: Option<u32>,
    pub sharers: usize,
}

/// What carries over when a worker stops for a dependency and a fresh one takes its place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handover {
    fetches: u32,
    note: String,
}

/// What a worker left.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Work {
    pub tree: String,
    pub report: Option<Report>,
    /// Its summary, or its final message if it gave none.
    pub words: String,
    /// Since the last checkpoint.
    pub diffstat: Diffstat,
    /// What the daemon did or saw that a judge should know.
    pub remarks: Vec<String>,
}

impl Work {
    pub fn status(&self) -> Option<ReportStatus> {
        self.report.as_ref().map(|report| report.status)
    }

    pub fn expects_red(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.expect_red)
    }
}

impl Turn {
    pub fn main(role: Role, cycle: u32, item: Option<u32>) -> Self {
        Self { desk: Desk::Main, role, cycle, item, sharers: 1 }
    }

    pub fn ask(self, prompt: String) -> Ask {
        let Self { desk, role, cycle, item, sharers } = self;
        Ask { desk, role, cycle, item, prompt, sharers }
    }

    /// `None`: the worker stopped for a dependency, which has been fetched. Hold the turn again with `handover`.
    pub async fn work(self, cx: &dyn Context, prompt: Prompt<'_>, handover: &mut Handover) -> Flow<Option<Work>> {
        let interrupted = if cx.interrupted() { include_str!("../prompts/interrupted.md") } else { "" };
        let prompt = prompt.section("An earlier session was interrupted", interrupted);
        let prompt =
            prompt.evidence("The last worker stopped for a dependency; its edits are still here", &handover.note);
        let reply = cx.session(self.ask(prompt.finish()?)).await?;

        let report = parse::report(&reply.message).filter(|_| reply.cut_short.is_none());
        let words = report.as_ref().map(|report| &report.summary).filter(|summary| !summary.trim().is_empty());
        let words = text::ends(words.unwrap_or(&reply.message).trim(), WORDS_BYTES).into_owned();
        let mut remarks = Vec::from_iter(reply.cut_short.map(|why| format!("The worker was cut short. {why}")));
        remarks.extend(undo_forbidden(cx, self.desk).await?);
        if !reply.ignored.is_empty() {
            let paths = text::list(&reply.ignored, 10);
            remarks
                .push(format!("The branch will lack these, which git ignores (fine for a build's output): {paths}."));
        }

        if let Some(fetch) = cx.fetch(self.desk).await? {
            let result = match fetch.passed {
                true => "The daemon has fetched the dependencies.".to_owned(),
                false => format!("Fetching the dependencies {}", describe(&bounded(fetch))),
            };
            let stopped = report.as_ref().is_some_and(|report| report.status == ReportStatus::Failed);
            if stopped && handover.fetches < FETCHES {
                *handover = Handover { fetches: handover.fetches + 1, note: format!("It said: {words}\n{result}") };
                return Ok(None);
            }
            remarks.push(result);
            // The fetch may have rewritten a lock file that is protected.
            undo_forbidden(cx, self.desk).await?;
        }
        *handover = Handover::default();
        let tree = cx.snapshot(self.desk).await?;
        let diffstat = Diffstat::of(&cx.changes(&cx.head().tree, &tree).await?);
        let report = report.map(|report| Report { summary: String::new(), ..report });
        Ok(Some(Work { tree, report, words, diffstat, remarks }))
    }
}

/// Undoes changes to protected files and, in a metric loop, to those out of scope. Says what it undid.
async fn undo_forbidden(cx: &dyn Context, desk: Desk) -> Flow<Option<String>> {
    let brief = cx.brief();
    if brief.place != Place::Worktree || (brief.protect.is_empty() && brief.metric.is_none()) {
        return Ok(None);
    }
    let protected = globs("protect", &brief.protect)?;
    let scope = brief.metric.as_ref().map(|metric| globs("filesInScope", &metric.scope)).transpose()?;
    let out_of_scope =
        |path: &str| scope.as_ref().is_some_and(|scope| path.starts_with("../") || !scope.is_match(path));
    let base = cx.head().tree;
    let mut undone = Vec::new();
    // Undoing a change to `.gitignore` can bring more files to light, so look until none is left.
    for _ in 0..4 {
        let tree = cx.snapshot(desk).await?;
        let changed = cx.changes(&base, &tree).await?.into_iter().map(|FileChange { path, .. }| path);
        let paths: Vec<String> = changed.filter(|path| protected.is_match(path) || out_of_scope(path)).collect();
        if paths.is_empty() {
            break;
        }
        cx.restore(desk, &cx.overlay(&tree, &base, &paths).await?).await?;
        undone.extend(paths);
    }
    let undone = (!undone.is_empty()).then(|| text::list(&undone, 20));
    Ok(undone.map(|paths| format!("The worker changed files that it may not change. The daemon undid that: {paths}.")))
}
