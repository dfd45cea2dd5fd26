//! Sessions and what they did, in the same words for every engine.

use macro_rules_attribute::apply;

use crate::Millis;

#[apply(words)]
pub enum Role {
    #[default]
    Worker,
    Critic,
    Supervisor,
    Fixer,
}

#[apply(record)]
pub struct SessionView {
    /// Its place in the run, from 1.
    pub number: u32,
    pub role: Role,
    pub cycle: u32,
    pub item: Option<u32>,
    pub engine: String,
    pub started_at: Millis,
    /// Missing while it runs.
    pub ended_at: Option<Millis>,
    pub prompt_bytes: u64,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
}

/// One line of a transcript.
#[apply(record)]
pub struct Entry {
    pub kind: EntryKind,
    pub text: String,
}

impl Entry {
    pub fn new(kind: EntryKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

#[apply(words)]
pub enum EntryKind {
    Prompt,
    #[default]
    Message,
    Command,
    /// What a command or a tool answered.
    Output,
    /// The path of a changed file.
    Edit,
    /// Any other tool call.
    Tool,
    /// From the engine or the daemon: a retry, a denial, a cut.
    Notice,
}

#[apply(record)]
pub struct TranscriptPage {
    pub entries: Vec<Entry>,
    /// The offset of the first entry: pass it as `before` for the previous page.
    pub start: u64,
    /// The offset after the last entry: pass it as `from` for the next page.
    pub end: u64,
    /// The offset at which the transcript ends so far.
    pub size: u64,
}
