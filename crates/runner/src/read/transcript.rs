//! Transcripts: as entries for the page, and as readable text.

use agentloop_protocol::{
    Caller, Code, Entry, EntryKind, Error, ReadRun, ReadTranscript, Result, SessionView, TextPage, TranscriptPage, text,
};
use agentloop_state::transcript::{self, At};

use super::page_bytes;
use crate::Runner;
use crate::runner::Shared;

const ENTRIES_BYTES: usize = 256 << 10;
/// Chat pays for every line, and the start and end of a command's output say the most.
const CHAT_OUTPUT_BYTES: usize = 1_200;

impl Runner {
    pub async fn transcript(&self, id: &str, request: ReadTranscript) -> Result<TranscriptPage> {
        let at = request.from.map_or(At::Before(request.before.unwrap_or(u64::MAX)), At::From);
        transcript::read(&self.0.home.transcript(&self.0.find(id)?, request.session), at, ENTRIES_BYTES)
    }
}

/// A cursor is a session's number and an offset in its transcript, or `last` for the end of the last session.
pub(super) fn page(shared: &Shared, caller: Caller, request: &ReadRun) -> Result<TextPage> {
    let mut sessions = shared.store.read(|db| db.sessions(&request.id))?;
    sessions.retain(|session| {
        request.cycle.is_none_or(|cycle| cycle == session.cycle) && request.role.is_none_or(|role| role == session.role)
    });
    let Some(last) = sessions.last() else {
        if request.cycle.is_none() && request.role.is_none() {
            return Ok(TextPage { text: "No session has started.\n".into(), cursor: None });
        }
        return Err(Error::new(
            Code::NotFound,
            "The run has no session of that cycle and role.",
            "Leave `cycle` or `role` out.",
        ));
    };
    let path = |session: &SessionView| shared.home.transcript(&request.id, session.number);
    let room = page_bytes(caller);
    let (first, mut offset) = match request.cursor.as_deref().filter(|cursor| !cursor.is_empty()) {
        None => (0, 0),
        Some("last") => (last.number, transcript::read(&path(last), At::Before(u64::MAX), room / 2)?.start),
        Some(cursor) => cursor
            .split_once(':')
            .and_then(|(session, at)| Some((session.parse().ok()?, at.parse().ok()?)))
            .ok_or_else(Error::bad_cursor)?,
    };
    let mut out = String::new();
    for session in sessions.iter().filter(|session| session.number >= first) {
        loop {
            let page = transcript::read(&path(session), At::From(offset), room.saturating_sub(out.len()) / 2)?;
            let mut piece = if offset == 0 { heading(session) } else { String::new() };
            page.entries.iter().for_each(|entry| render(shared, &mut piece, entry, caller));
            if !out.is_empty() && out.len() + piece.len() > room {
                return Ok(TextPage { text: out, cursor: Some(format!("{}:{offset}", session.number)) });
            }
            out += &piece;
            if page.end >= page.size || page.end == offset {
                break;
            }
            offset = page.end;
        }
        offset = 0;
    }
    Ok(TextPage { text: out, cursor: None })
}

fn heading(session: &SessionView) -> String {
    let item = session.item.map(|item| format!(", item {item}")).unwrap_or_default();
    format!("\n## Session {}: {} ({}), cycle {}{item}\n\n", session.number, session.role, session.engine, session.cycle)
}

/// Every line has a mark in front, so that no agent's text can pass for a heading.
fn render(shared: &Shared, out: &mut String, entry: &Entry, caller: Caller) {
    let (mark, most) = match entry.kind {
        // The dashboard shows prompts. Here they would bury what the agent did.
        EntryKind::Prompt => return,
        EntryKind::Message => ("> ", usize::MAX),
        EntryKind::Command => ("$ ", usize::MAX),
        EntryKind::Output => ("  ", if caller == Caller::Chat { CHAT_OUTPUT_BYTES } else { usize::MAX }),
        EntryKind::Edit => ("edit: ", usize::MAX),
        EntryKind::Tool => ("tool: ", usize::MAX),
        EntryKind::Notice => ("! ", usize::MAX),
    };
    // Redacted before a cut, which could otherwise leave half of a token or of a path.
    let whole = if entry.text.len() > most { shared.redactor.apply(&entry.text) } else { entry.text.as_str().into() };
    for line in text::ends(&whole, most).lines() {
        out.extend([mark, line, "\n"]);
    }
}
