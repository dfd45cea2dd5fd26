//! Reading a run as text, a page at a time.

mod report;
mod transcript;

use agentloop_protocol::{Caller, Code, Doing, Error, Part, ReadRun, Result, TextPage, limits};

pub(crate) use self::report::{cycle_word, worklog};
use crate::Runner;
use crate::runner::Shared;

fn page_bytes(caller: Caller) -> usize {
    if caller == Caller::Chat { limits::PAGE_BYTES } else { 4 << 20 }
}

fn offset(cursor: Option<&str>) -> Result<usize> {
    cursor.filter(|cursor| !cursor.is_empty()).map_or(Ok(0), |cursor| cursor.parse().map_err(|_| Error::bad_cursor()))
}

/// The page of `text` at `cursor`. It ends at a line where it can.
pub(crate) fn page(text: &str, cursor: Option<&str>, caller: Caller) -> Result<TextPage> {
    let start = offset(cursor)?;
    let rest = text.get(start..).ok_or_else(Error::bad_cursor)?;
    if rest.len() <= page_bytes(caller) {
        return Ok(TextPage { text: rest.into(), cursor: None });
    }
    let most = &rest[..rest.floor_char_boundary(page_bytes(caller))];
    let length = most.rfind('\n').map_or(most.len(), |newline| newline + 1);
    Ok(TextPage { text: most[..length].into(), cursor: Some((start + length).to_string()) })
}

impl Runner {
    pub async fn read_run(&self, caller: Caller, mut request: ReadRun) -> Result<TextPage> {
        let shared = &self.0;
        request.id = shared.find(&request.id)?;
        let cycles = || shared.store.read(|db| db.cycles(&request.id));
        let text = match request.part {
            Part::Diff => return diff(shared, caller, &request).await,
            Part::Transcript => return transcript::page(shared, caller, &request),
            Part::Report => report::report(&shared.view(&request.id)?, &cycles()?),
            Part::Worklog => {
                let mut cycles = cycles()?;
                cycles.retain(|cycle| request.cycle.is_none_or(|number| number == cycle.number));
                worklog(&shared.view(&request.id)?, &cycles)
            }
        };
        // Redacted before it is paged, since a cursor may point into the middle of a token.
        let text = if caller == Caller::Chat { shared.redactor.apply(&text) } else { text.as_str().into() };
        page(&text, request.cursor.as_deref(), caller)
    }

    /// The latest names and output of the held-out scenarios. Never for chat.
    pub fn holdout_log(&self, id: &str) -> Result<TextPage> {
        let path = self.0.home.holdout_log(&self.0.find(id)?);
        let log =
            if path.exists() { std::fs::read_to_string(path).doing("read the holdout log")? } else { String::new() };
        Ok(TextPage { text: log[log.ceil_char_boundary(log.len().saturating_sub(1 << 20))..].into(), cursor: None })
    }
}

async fn diff(shared: &Shared, caller: Caller, request: &ReadRun) -> Result<TextPage> {
    let none = |cause: String| Error::new(Code::NotFound, cause, "The report and the transcript show what was done.");
    let spec = shared.spec(&request.id)?;
    let git = spec.repo(shared)?.zip(spec.git);
    let (repo, git) = git.ok_or_else(|| none("The run worked outside git, so it has no diff.".into()))?;
    repo.check_present()?;
    let position = shared.run(&request.id)?.record(|record| record.position.clone());
    let (from, to) = match request.cycle {
        // Until there is a checkpoint, the work in hand is all that there is to see.
        None if position.head.commit == position.start => (position.start, position.tree),
        None => (position.start, position.head.commit),
        Some(number) => {
            let mut cycles = shared.store.read(|db| db.cycles(&request.id))?;
            cycles.retain(|cycle| cycle.number == number);
            if cycles.is_empty() {
                return Err(none(format!("The run has no finished cycle {number}.")));
            }
            let commit = cycles
                .iter()
                .find_map(|cycle| cycle.checkpoint.as_ref())
                .or(cycles.iter().find_map(|cycle| cycle.kept.as_ref()));
            let commit = commit.ok_or_else(|| {
                none(format!("Cycle {number} made no commit; a failed try's edits go on to the next."))
            })?;
            (format!("{commit}^"), commit.clone())
        }
    };
    let path = request
        .path
        .as_deref()
        .map(|path| path.trim_start_matches("./"))
        .filter(|path| !path.is_empty() && *path != ".");
    if path.is_some_and(|path| path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|part| part == "..")) {
        return Err(Error::new(
            Code::Forbidden,
            "`path` is not inside the project.",
            "Give it from the project's folder.",
        ));
    }
    // A diff shows paths from the repository's root, so those are taken too.
    let path = path.map(|path| if path.starts_with(&git.prefix) { path.into() } else { git.stored(path) });
    // A live run's diff changes with each checkpoint, and a place in the old one means nothing in the new.
    let version = format!("@{}", to.get(..8).unwrap_or_default());
    let cursor = request.cursor.as_deref().map(|cursor| cursor.trim_end_matches(&version));
    if cursor.is_some_and(|cursor| cursor.contains('@')) {
        return Err(Error::conflict(
            "The diff has changed since that `cursor`.",
            "Start again without it, or name a `cycle`.",
        ));
    }
    let at = offset(cursor)? as u64;
    let (text, next) = repo.diff(&from, &to, path.as_deref(), at, page_bytes(caller)).await?;
    Ok(TextPage { text, cursor: next.map(|next| format!("{next}{version}")) })
}
