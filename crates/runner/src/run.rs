//! The one handle on a run, through which every change is stored and then shown.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentloop_protocol::{Cycle, Doing, Error, EventKind, ItemStatus, Message, Millis, Result, RunView, Status, text};
use agentloop_state::NewMessage;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use crate::record::Record;
use crate::runner::Shared;
use crate::{lock, notify, now};

pub(crate) struct Run {
    pub id: String,
    /// Its place in launch order.
    pub order: i64,
    /// The user's folder, if it works in place.
    pub occupies: Option<PathBuf>,
    pub view: watch::Sender<RunView>,
    record: Mutex<Record>,
    /// One update at a time.
    updating: tokio::sync::Mutex<()>,
    /// Tells its driver to look again.
    pub wake: Notify,
    /// Ends the jobs of its present shift.
    pub abort: Mutex<CancellationToken>,
}

/// One transaction's worth of change.
pub(crate) struct Draft {
    pub view: RunView,
    pub record: Record,
    pub events: Vec<(EventKind, String)>,
    pub cycles: Vec<Cycle>,
    pub messages: Vec<NewMessage>,
}

impl Draft {
    /// Sets the status, and forgets what explained the last one.
    pub fn set(&mut self, status: Status) {
        let view = &mut self.view;
        (view.status, view.reason, view.remedy, view.until, view.activity) = (status, None, None, None, None);
        view.ended_at = (!status.is_live()).then(now);
    }

    pub fn wait(&mut self, reason: String, until: Option<Millis>) {
        self.set(Status::Waiting);
        self.events.push((EventKind::Waiting, reason.clone()));
        (self.view.reason, self.view.until) = (Some(reason), until);
    }

    pub fn pause(&mut self, kind: EventKind, Error { cause, remedy, .. }: Error) {
        self.set(Status::Paused);
        self.events
            .push((kind, format!("{}{cause} {remedy}", if cause.starts_with("Paused") { "" } else { "Paused. " })));
        (self.view.reason, self.view.remedy) = (Some(cause), Some(remedy));
    }

    /// Tells the user something, once.
    pub fn note(&mut self, note: String) {
        if !self.view.notes.contains(&note) {
            self.events.push((EventKind::Warning, note.clone()));
            self.view.notes.push(note);
            if self.view.notes.len() > 12 {
                self.view.notes.remove(6);
            }
        }
    }

    /// Makes what follows from the status agree with it.
    fn align(&mut self) {
        let view = &mut self.view;
        view.max_cycles = self.record.budgets.max_cycles;
        view.landable &= !view.status.is_live();
        view.loop_status.iter_mut().for_each(|metric| metric.status = view.status);
        if !view.status.is_live() {
            let active = view.items.iter_mut().filter(|item| item.status == ItemStatus::Active);
            active.for_each(|item| item.status = ItemStatus::Open);
        }
    }
}

impl Run {
    pub fn new(order: i64, occupies: Option<PathBuf>, view: RunView, record: Record) -> Arc<Self> {
        Arc::new(Self {
            id: view.id.clone(),
            order,
            occupies,
            view: watch::Sender::new(view),
            record: Mutex::new(record),
            updating: tokio::sync::Mutex::default(),
            wake: Notify::new(),
            abort: Mutex::default(),
        })
    }

    pub fn status(&self) -> Status {
        self.view.borrow().status
    }

    pub fn record<T>(&self, read: impl FnOnce(&Record) -> T) -> T {
        read(&lock(&self.record))
    }

    /// Stores what `change` drafts, and only then shows it. Gives the messages that it added.
    pub async fn update(
        &self,
        shared: &Arc<Shared>,
        change: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<Vec<Message>> {
        let _updating = self.updating.lock().await;
        let mut draft = self.draft();
        change(&mut draft)?;
        draft.align();
        let Draft { mut view, record, events, cycles, messages } = draft;
        let state = serde_json::to_string(&record).doing("serialise the run")?;
        let notices = notify::notices(&events);
        let stored = shared.store.write(move |db| {
            let at = now();
            let messages = messages.into_iter().map(|message| db.add_message(message)).collect::<Result<Vec<_>>>()?;
            if !messages.is_empty() {
                view.questions = db.questions_of(&view.id)?;
            }
            for cycle in cycles {
                db.add_cycle(&view.id, Cycle { at, ..cycle })?;
            }
            for (kind, event) in events {
                db.add_event(at, Some(&view.id), kind, &text::head(&event, 1_000))?;
            }
            db.save_run(&view, &state)?;
            Ok((view, messages))
        });
        let (view, messages) = stored.await?;
        self.publish(shared, view, record, notices);
        Ok(messages)
    }

    /// Pauses the run in memory alone, for when nothing can be stored. After a restart it simply goes on.
    pub async fn pause_unstored(&self, shared: &Arc<Shared>, error: Error) {
        let _updating = self.updating.lock().await;
        let mut draft = self.draft();
        draft.pause(EventKind::NeedsUser, error);
        draft.record.unsettled = true;
        draft.align();
        self.publish(shared, draft.view, draft.record, notify::notices(&draft.events));
    }

    /// Shows what it is doing, which is not worth a sync to disk.
    pub fn show(&self, shared: &Shared, change: impl FnOnce(&mut RunView)) {
        self.view.send_modify(change);
        shared.changed(Some(&self.id));
    }

    fn draft(&self) -> Draft {
        let view = self.view.borrow().clone();
        Draft { view, record: self.record(Record::clone), events: Vec::new(), cycles: Vec::new(), messages: Vec::new() }
    }

    fn publish(&self, shared: &Arc<Shared>, mut view: RunView, record: Record, notices: Vec<String>) {
        *lock(&self.record) = record;
        notices.into_iter().for_each(|notice| notify::send(shared, &view, &notice));
        // The count comes first, so that whoever sees this view gets no older status afterwards.
        self.view.send_modify(|shown| {
            shared.outdate();
            if view.status == Status::Running {
                view.activity = shown.activity.take();
            }
            *shown = view;
        });
        shared.changed(Some(&self.id));
    }
}
