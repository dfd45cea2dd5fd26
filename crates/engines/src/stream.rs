//! What the readers share: lenient parsing, and the outcome as it builds up.

use std::borrow::Cow;
use std::fmt;

use agentloop_protocol::{Entry, EntryKind, Error, SessionEnd, SessionOutcome, text};
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::Output;
use crate::cli::gist;
use crate::reach::broken_sandbox;

/// A JSON string, or the text of a list of content blocks. Half a surrogate pair, which JavaScript leaves where it
/// cuts output, is replaced and does not spoil the event.
#[derive(Default)]
pub struct Text(pub String);

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visit;

        #[derive(serde::Deserialize)]
        struct Block {
            text: Option<Text>,
        }

        impl<'de> Visitor<'de> for Visit {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text")
            }

            fn visit_none<E>(self) -> Result<Text, E> {
                Ok(Text::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
                deserializer.deserialize_bytes(self)
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(lossy(bytes).into_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Text, A::Error> {
                let mut texts = Vec::new();
                while let Some(Block { text }) = blocks.next_element()? {
                    texts.extend(text.map(|text| text.0));
                }
                Ok(Text(texts.join("\n")))
            }
        }

        deserializer.deserialize_option(Visit)
    }
}

/// `from_utf8` is several times faster than its lossy twin on valid text.
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// A part of an event whose shape varies, read only when it is needed.
pub type Raw<'a> = Option<&'a RawValue>;

/// A shape that we do not know reads as empty, and the rest of its event still counts.
pub fn read<'a, T: Deserialize<'a> + Default>(raw: Raw<'a>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// The event on a line. Anything else is shown in the transcript and has no effect.
pub fn event<'a, T: Deserialize<'a>>(line: &'a [u8], out: &mut Output) -> Option<T> {
    let line = line.trim_ascii();
    let event = line.starts_with(b"{").then(|| serde_json::from_slice(line).ok()).flatten();
    if event.is_none() && !line.is_empty() {
        let start = lossy(&line[..line.len().min(1000)]);
        out.add(EntryKind::Notice, format!("Unreadable output ({} bytes): {}", line.len(), text::line(&start, 300)));
    }
    event
}

impl Output {
    pub(crate) fn add(&mut self, kind: EntryKind, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.entries.push(Entry { kind, text });
        }
    }
}

/// How sandboxes begin their one line when they cannot start a command.
const SANDBOX_FAULTS: &[&str] = &["bwrap: ", "sandbox-exec: ", "windows sandbox", "Sandbox is required but failed"];

/// Commands that fail in the sandbox itself before the session is given up.
const SANDBOX_PATIENCE: u32 = 3;

#[derive(Default)]
pub struct Tally {
    pub engine: String,
    pub outcome: SessionOutcome,
    pub end: Option<SessionEnd>,
    sandbox_fault: String,
    sandbox_faults: u32,
    sandbox_ran: bool,
}

impl Tally {
    pub fn new(engine: &str) -> Self {
        Self { engine: engine.into(), ..Self::default() }
    }

    pub fn say(&mut self, message: String, out: &mut Output) {
        if !message.trim().is_empty() {
            self.outcome.message.clone_from(&message);
            out.add(EntryKind::Message, message);
        }
    }

    /// Notes how a command ended.
    ///
    /// No engine has an event for a broken sandbox, so this is the one place where a command's output counts: only
    /// if the sandbox's own line is all the output of every command, none of which started a sandbox itself.
    pub fn ran(&mut self, command: &str, failed: bool, output: &str) {
        let output = output.trim();
        let from_sandbox = failed
            && SANDBOX_FAULTS.iter().any(|start| output.starts_with(start))
            && !output.contains('\n')
            && !["bwrap", "sandbox"].iter().any(|name| command.contains(name));
        if from_sandbox {
            self.sandbox_faults = self.sandbox_faults.saturating_add(1);
            self.sandbox_fault = text::line(output, 300);
        } else {
            self.sandbox_ran = true;
        }
    }

    pub fn finished(&self) -> bool {
        self.end.is_some() || (!self.sandbox_ran && self.sandbox_faults >= SANDBOX_PATIENCE)
    }

    pub fn finish(self, exit: Option<i32>, stderr: &str) -> SessionOutcome {
        let end = match self.end {
            _ if !self.sandbox_ran && self.sandbox_faults > 0 => {
                SessionEnd::Blocked(broken_sandbox(&self.engine, &self.sandbox_fault))
            }
            Some(end) => end,
            None => without_result(&self.engine, exit, stderr),
        };
        SessionOutcome { end, tokens: self.outcome.tokens.filter(|tokens| *tokens > 0), ..self.outcome }
    }
}

/// How the CLIs' argument and config parsers begin a refusal, in lower case.
const REFUSALS: &[&str] = &[
    "error: unknown option",
    "error: option ",
    "error: unexpected argument",
    "error: invalid value",
    "error: the argument",
    "error: unknown configuration",
    "error: unknown feature",
    "error loading config",
    "unknown argument",
];

fn without_result(engine: &str, exit: Option<i32>, stderr: &str) -> SessionEnd {
    let refusal = stderr.lines().find(|line| REFUSALS.iter().any(|start| line.to_lowercase().starts_with(start)));
    let reason = gist(refusal.unwrap_or(stderr));
    match exit {
        Some(1 | 2) if refusal.is_some() => SessionEnd::Blocked(Error::unavailable(
            format!("{engine} refused its arguments: {reason}."),
            format!("Update {engine}, and check `engineArgs.{engine}` in config.json."),
        )),
        Some(1) if reason.starts_with("bwrap: ") => SessionEnd::Blocked(broken_sandbox(engine, &reason)),
        Some(126 | 127) => SessionEnd::Blocked(Error::unavailable(
            format!("{engine} could not start: {reason}."),
            "Run `agentloop doctor`, and install what it finds missing.",
        )),
        Some(code) => SessionEnd::Transient(format!("{engine} exited with code {code} and no result: {reason}.")),
        None => SessionEnd::Transient(format!("{engine} was ended before it gave a result.")),
    }
}

/// An engine's own words about its trouble, as one sentence.
pub fn reported(engine: &str, message: &str) -> String {
    let message = if message.trim().is_empty() { "an error" } else { message };
    format!("{engine} reported: {}.", text::line(message, 500).trim_end_matches('.'))
}

pub fn blocked(engine: &str, message: &str, remedy: &str) -> SessionEnd {
    SessionEnd::Blocked(Error::unavailable(reported(engine, message), remedy))
}

pub const NO_CREDIT: &str = "Add credit to the account that the engine bills, then resume the run.";
pub const NO_MODEL: &str = "Choose a model that the account can use, with `model` or `models` in config.json.";

/// Classifies the prose of an engine's own error, for engines that give no code.
pub fn trouble(engine: &str, message: &str, log_in: &str) -> SessionEnd {
    let lower = message.to_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| lower.contains(mark));
    if has(&["usage limit", "resource_exhausted", "exhausted your", "daily quota"]) {
        SessionEnd::Limited { resets_at: None }
    } else if has(&["quota exceeded", "insufficient_quota", "credit balance", "out of credits", "payment required"]) {
        blocked(engine, message, NO_CREDIT)
    } else if has(&["unauthorized", "unauthenticated", "authentication", "api key", "api-key", "sign in again"])
        || has(&["403 forbidden", "refresh token", "token refresh failed", "missing environment variable"])
    {
        blocked(engine, message, log_in)
    } else if has(&["context window", "context length", "context_length", "prompt is too long"])
        || has(&["content_filter", "flagged", "usage polic"])
    {
        SessionEnd::CutShort(reported(engine, message))
    } else if has(&["model"]) && has(&["does not exist", "not found", "not_found", "not supported", "unsupported"]) {
        blocked(engine, message, NO_MODEL)
    } else {
        SessionEnd::Transient(reported(engine, message))
    }
}

pub fn sum(counts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}
