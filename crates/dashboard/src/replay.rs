//! A run as one HTML file that plays it back.

use agentloop_protocol::{
    Caller, Doing, Entry, EntryKind, Part, ReadRun, ReadTranscript, Result, RunDetail, SessionView, text,
};
use agentloop_runner::Runner;

const TEMPLATE: &str = include_str!("../web/dist/replay.html");
const SLOT: &str = "REPLAY_JSON";

/// Shared evenly by a run's sessions, and by its diffs, so that the file stays small enough to send.
const TRANSCRIPT_BYTES: usize = 8 << 20;
const DIFF_BYTES: usize = 4 << 20;

#[derive(serde::Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Replay {
    detail: RunDetail,
    /// One for each of `detail.sessions`.
    transcripts: Vec<Vec<Entry>>,
    /// The whole run's first, then each cycle's that has one.
    diffs: Vec<ReplayDiff>,
}

#[derive(serde::Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReplayDiff {
    cycle: Option<u32>,
    text: String,
    /// Why `text` is not the whole diff.
    note: Option<String>,
}

pub async fn export(runner: &Runner, id: &str) -> Result<String> {
    let detail = runner.detail(id)?;
    let id = &detail.run.id;

    let mut transcripts = Vec::new();
    for session in &detail.sessions {
        transcripts.push(transcript(runner, id, session, TRANSCRIPT_BYTES / detail.sessions.len()).await?);
    }

    let changed = detail.timeline.iter().filter(|cycle| cycle.checkpoint.is_some() || cycle.kept.is_some());
    let mut cycles: Vec<u32> = changed.map(|cycle| cycle.number).collect();
    cycles.dedup();
    let mut diffs = vec![diff(runner, id, None, DIFF_BYTES / 2).await];
    for &cycle in &cycles {
        diffs.push(diff(runner, id, Some(cycle), DIFF_BYTES / 2 / cycles.len()).await);
    }

    let mut replay = serde_json::to_value(Replay { detail, transcripts, diffs }).doing("write the replay")?;
    runner.redact_json(&mut replay);
    Ok(embed(&replay))
}

/// Without a `<`, nothing in the JSON can end its script element or open a comment.
fn embed(replay: &serde_json::Value) -> String {
    TEMPLATE.replacen(SLOT, &replay.to_string().replace('<', "\\u003c"), 1)
}

/// The end of a session, where its result stands.
async fn transcript(runner: &Runner, id: &str, session: &SessionView, share: usize) -> Result<Vec<Entry>> {
    /// What an entry costs in JSON beyond its text.
    const WRAPPING: usize = 32;
    let (mut kept, mut used, mut before) = (Vec::new(), 0, None);
    'pages: loop {
        let page = runner.transcript(id, ReadTranscript { session: session.number, from: None, before }).await?;
        for entry in page.entries.into_iter().rev() {
            // Redacted before the cut, which could otherwise leave half of a token that no longer matches.
            let entry = Entry::new(entry.kind, text::ends(&runner.redact(&entry.text), share / 4));
            used += entry.text.len() + WRAPPING;
            if used > share {
                kept.push(Entry::new(EntryKind::Notice, "The start of this session is left out of the replay."));
                break 'pages;
            }
            kept.push(entry);
        }
        if page.start == 0 || before == Some(page.start) {
            break;
        }
        before = Some(page.start);
    }
    kept.reverse();
    Ok(kept)
}

/// A diff that cannot be read, as when the project has moved, leaves the rest of the replay worth having.
async fn diff(runner: &Runner, id: &str, cycle: Option<u32>, share: usize) -> ReplayDiff {
    let mut diff = ReplayDiff { cycle, text: String::new(), note: None };
    let mut request = ReadRun { id: id.into(), part: Part::Diff, cycle, ..ReadRun::default() };
    loop {
        match runner.read_run(Caller::Local, request.clone()).await {
            Ok(page) => {
                diff.text.push_str(&page.text);
                request.cursor = page.cursor;
            }
            Err(error) => return ReplayDiff { note: Some(error.cause), ..diff },
        }
        if diff.text.len() > share {
            let within = &diff.text[..diff.text.floor_char_boundary(share)];
            diff.text.truncate(within.rfind('\n').unwrap_or(0));
            return ReplayDiff { note: Some("The rest of this diff is left out of the replay.".into()), ..diff };
        }
        if request.cursor.is_none() {
            return diff;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn embedded_text_cannot_leave_its_element() {
        assert_eq!(TEMPLATE.matches(SLOT).count(), 1);
        let replay = serde_json::json!({ "title": "</script><!--<script>REPLAY_JSON" });
        let html = embed(&replay);
        let embedded = html[TEMPLATE.find(SLOT).unwrap()..].split('<').next().unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(embedded).unwrap(), replay);
    }
}
