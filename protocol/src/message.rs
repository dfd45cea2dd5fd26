//! Messages between people, chats and runs, and the event log.

use macro_rules_attribute::apply;

use crate::Millis;

#[apply(record)]
pub struct Message {
    pub id: String,
    pub at: Millis,
    pub from: Sender,
    pub kind: MessageKind,
    pub text: String,
    pub run: Option<String>,
    pub reply_to: Option<String>,
}

#[apply(words)]
pub enum Sender {
    #[default]
    Chat,
    /// The CLI or the dashboard.
    User,
    Agent,
}

#[apply(words)]
pub enum MessageKind {
    #[default]
    Info,
    Question,
    Results,
}

/// A question that has no answer yet. Its id is its message's.
#[apply(record)]
pub struct Question {
    pub id: String,
    pub text: String,
    /// Missing if a chat asked it.
    pub run: Option<String>,
    pub item: Option<u32>,
}

#[apply(record)]
pub struct Event {
    pub id: i64,
    pub at: Millis,
    pub run: Option<String>,
    pub kind: EventKind,
    pub text: String,
}

#[apply(words)]
pub enum EventKind {
    Launched,
    #[default]
    Progress,
    Checkpoint,
    Warning,
    Waiting,
    /// A question or a pause.
    NeedsUser,
    Ended,
    Landed,
}

/// A hint that something is worth reading again.
#[apply(record)]
pub struct Change {
    pub run: Option<String>,
    /// Only that run's transcript grew.
    pub transcript: bool,
}
