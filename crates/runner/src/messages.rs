//! Sending a message: a note, a question, an answer, or steering for a run.

use std::sync::Arc;

use agentloop_protocol::{
    Caller, Code, Error, EventKind, Kind, Message, MessageKind, Result, SendMessage, Sender, Status, limits, text,
};
use agentloop_state::NewMessage;

use crate::runner::Shared;
use crate::{Runner, notify, now};

const UNHEARD: &str = "A task has one worker, which hears no message once it has started. \
                       To have yours read, cancel the task and resume it: its edits stay.";

impl Runner {
    pub async fn send_message(&self, caller: Caller, request: SendMessage) -> Result<Message> {
        let shared = &self.0;
        let SendMessage { text, kind, run, reply_to } = request;
        if text.trim().is_empty() {
            return Err(Error::invalid("`text` is empty.", "Say something."));
        } else if text.len() > limits::MESSAGE_CHARS && text.chars().count() > limits::MESSAGE_CHARS {
            return Err(Error::new(
                Code::Limit,
                format!("`text` is over the limit of {} characters.", limits::MESSAGE_CHARS),
                "Shorten it.",
            ));
        }
        let mut run = run.filter(|run| !run.is_empty()).map(|run| shared.find(&run)).transpose()?;
        let question =
            reply_to.filter(|id| !id.is_empty()).map(|id| shared.store.read(|db| db.message(&id))).transpose()?;
        if let Some(question) = question.as_ref().filter(|question| question.run.is_some()) {
            if run.is_some() && run != question.run {
                return Err(Error::invalid(
                    format!("The message {} belongs to another run.", question.id),
                    "Leave `run` out.",
                ));
            }
            run.clone_from(&question.run);
        }
        let from = if caller == Caller::Chat { Sender::Chat } else { Sender::User };
        let (kind, reply_to) = (kind.unwrap_or_default(), question.map(|question| question.id));
        // Redacted before it is cut, which could leave half of a secret.
        let asked = (from == Sender::Chat && kind == MessageKind::Question)
            .then(|| format!("Chat asks: {}", text::head(&shared.redactor.apply(&text), 900)));
        let message = NewMessage { at: now(), from, kind, text, run: run.clone(), item: None, reply_to };
        let Some(run) = run else { return self.whole(|shared| post(shared, message, asked)).await };
        self.whole(|shared| async move {
            let run = shared.run(&run)?;
            let sent = run.update(&shared, |draft| {
                let (status, answers) = (draft.view.status, message.reply_to.is_some());
                if status.is_success() && !answers && kind == MessageKind::Info {
                    return Err(Error::conflict(
                        format!("The run is finished ({status}), so no agent would read this."),
                        "Launch a new run.",
                    ));
                }
                if answers && status == Status::Waiting && draft.view.until.is_none() {
                    draft.set(Status::Queued);
                }
                let verb = if answers { "Answered" } else { "Told" };
                draft.events.push(match asked {
                    Some(asked) => (EventKind::NeedsUser, asked),
                    None => (
                        EventKind::Progress,
                        format!("{verb}: {}", text::line(&shared.redactor.apply(&message.text), 200)),
                    ),
                });
                if draft.view.kind == Kind::Task && status == Status::Running && !answers {
                    draft.note(UNHEARD.into());
                }
                draft.messages.push(message);
                Ok(())
            });
            let sent = sent.await?.pop().unwrap_or_default();
            run.wake.notify_one();
            Ok(sent)
        })
        .await
    }
}

/// Stores a message that is about no run. `asked` is what to tell the user, if it is a question for them.
async fn post(shared: Arc<Shared>, message: NewMessage, asked: Option<String>) -> Result<Message> {
    let event = asked.clone();
    let stored = shared.store.write(move |db| {
        if let Some(event) = event {
            db.add_event(message.at, None, EventKind::NeedsUser, &event)?;
        }
        db.add_message(message)
    });
    let stored = stored.await?;
    asked.inspect(|asked| notify::ask(&shared, asked));
    shared.changed(None);
    Ok(stored)
}
