//! A shift: a run's time at work, from getting a slot until it must wait or ends. It is the `Context` of the run's kind.

mod adopt;
mod checks;
mod commit;
mod context;
mod desk;
mod downtime;
mod holdout;
mod ignored;
mod outside;
mod proof;
mod session;
mod setup;
mod syntax;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use agentloop_host::git::Repo;
use agentloop_host::machine;
use agentloop_loops::{Desk, End, Flow, Halt, State, Step};
use agentloop_protocol::{Action, Cycle, Error, EventKind, FileChange, Millis, Result, Status};
use tokio_util::sync::CancellationToken;

pub(crate) use self::commit::confinement;
use self::desk::Seat;
pub(crate) use self::proof::FRESH;
use crate::record::{Ending, Outside, Position};
use crate::run::{Draft, Run};
use crate::runner::Shared;
use crate::spec::{GitSpec, Spec};
use crate::tally::Tally;
use crate::{clock, lock, now};

/// Interruptions and retries of one step in a row that pause its run.
const STRIKES: u32 = 10;
/// Seconds before each retry.
const BACKOFF: [Millis; 9] = [1, 2, 4, 8, 20, 45, 120, 300, 600];

pub(crate) struct Shift {
    shared: Arc<Shared>,
    run: Arc<Run>,
    spec: Spec,
    repo: Option<Repo>,
    abort: CancellationToken,
    /// The present step has been started before.
    was_retried: AtomicBool,
    pending: Mutex<Pending>,
    tally: Mutex<Tally>,
    desks: Mutex<BTreeMap<Desk, Seat>>,
    /// The last two trees that were compared, which a step tends to ask about several times.
    compared: Mutex<Option<(String, String, Vec<FileChange>)>>,
}

/// What the present step has done that is stored with its end, or not at all.
#[derive(Default)]
struct Pending {
    position: Position,
    cycles: Vec<Cycle>,
    questions: Vec<(Option<u32>, String)>,
    notes: Vec<String>,
    /// It found changes from outside.
    outside: bool,
}

impl Shift {
    pub fn new(shared: &Arc<Shared>, run: &Arc<Run>) -> Result<Self> {
        let spec = shared.spec(&run.id)?;
        let repo = spec.repo(shared)?;
        let abort = shared.stopping.child_token();
        *lock(&run.abort) = abort.clone();
        Ok(Self {
            pending: Mutex::new(Pending {
                position: run.record(|record| record.position.clone()),
                ..Pending::default()
            }),
            tally: Mutex::new(Tally::load(shared, &run.id)?),
            was_retried: AtomicBool::new(run.record(|record| record.retried)),
            desks: Mutex::default(),
            compared: Mutex::default(),
            shared: shared.clone(),
            run: run.clone(),
            spec,
            repo,
            abort,
        })
    }

    fn git(&self) -> Option<(&Repo, &GitSpec)> {
        self.repo.as_ref().zip(self.spec.git.as_ref())
    }

    /// Steps the run for as long as it can go on. Says whether it is still live.
    pub async fn work(&self) -> Result<bool> {
        let _awake = self.shared.vigil.join(&self.shared.env);
        let mut started = false;
        self.run
            .update(&self.shared, |draft| {
                // A cancel that came before this shift did has ended no job of it.
                let cancelled = draft.record.request == Some(Action::Cancel);
                started = matches!(draft.view.status, Status::Queued | Status::Running) && !cancelled;
                if started {
                    draft.set(Status::Running);
                    draft.record.budgets.since.get_or_insert_with(now);
                }
                Ok(())
            })
            .await?;
        if !started {
            return Ok(true);
        }
        let steps = self.steps();
        tokio::pin!(steps);
        let flow = tokio::select! {
            flow = &mut steps => flow,
            () = self.deadline() => {
                self.abort.cancel();
                steps.await
            }
        };
        match flow {
            Ok(Some((state, ending))) => self.finish(Some(state), ending).await.map(|()| false),
            Ok(None) => Ok(true),
            Err(_) if self.shared.stopping.is_cancelled() => Ok(true),
            Err(halt) => self.halt(halt).await,
        }
    }

    /// Gives the run's last state and its end, if it has come to one.
    async fn steps(&self) -> Flow<Option<(State, Ending)>> {
        self.check_fitness()?;
        self.reconcile().await?;
        tokio::select! {
            biased;
            never = self.show_life() => match never {},
            flow = self.take_steps() => flow,
        }
    }

    async fn take_steps(&self) -> Flow<Option<(State, Ending)>> {
        loop {
            let cost = lock(&self.tally).spent();
            let (mut state, called_off, request) =
                self.run.record(|record| (record.state.clone(), record.called_off(cost), record.request));
            if self.abort.is_cancelled() || request == Some(Action::Cancel) {
                return Err(Halt::Aborted);
            }
            if !state.is_deciding() {
                if let Some(ending) = called_off {
                    return Ok(Some((state, ending)));
                }
                if request == Some(Action::Pause) {
                    let paused = self.run.update(&self.shared, |draft| {
                        pause_if_asked(draft);
                        Ok(())
                    });
                    paused.await?;
                    if self.run.status() == Status::Paused {
                        return Ok(None);
                    }
                }
                self.check_fitness()?;
                self.guard_branch().await?;
            }
            let step = state.step(self).await?;
            self.was_retried.store(false, Ordering::Relaxed);
            match step {
                Step::Continue => self.commit(state, |_| {}).await?,
                Step::Wait => {
                    self.commit(state, wait_for_answers).await?;
                    return Ok(None);
                }
                Step::Finish(End { status, reason }) => {
                    self.guard_branch().await?;
                    return Ok(Some((state, Ending { status, reason })));
                }
            }
        }
    }

    /// Whether another step is safe, and worth trying.
    fn check_fitness(&self) -> Flow<()> {
        if self.run.record(|record| record.strikes) >= STRIKES {
            return Err(Halt::Pause(worn_out("The daemon stopped during it each time.")));
        }
        if let Some(Err(error)) = self.repo.as_ref().map(Repo::check_present) {
            return Err(Halt::Pause(Error {
                remedy: "Put it back where it was and resume, or cancel the run.".into(),
                ..error
            }));
        }
        let least = self.shared.config.min_free_mb;
        for folder in
            [Some(&self.shared.home.root), self.spec.git.as_ref().map(|git| &git.repo.common_dir)].into_iter().flatten()
        {
            if let Some(free) = machine::free_bytes(folder).ok().map(|bytes| bytes >> 20).filter(|free| *free < least) {
                return Err(Halt::Pause(Error::unavailable(
                    format!("The disk is nearly full: {free} MB are free, and `minFreeMb` is {least}."),
                    "Free some space (`agentloop prune` clears old runs), then resume.",
                )));
            }
        }
        Ok(())
    }

    /// Returns when the run's time is up. A resume may move that while it works.
    async fn deadline(&self) {
        let mut changes = self.run.view.subscribe();
        loop {
            tokio::select! {
                () = clock::reach(self.run.record(|record| record.budgets.deadline())) => return,
                _ = changes.changed() => {}
            }
        }
    }

    /// Drops what the step decided, keeps what its worker wrote, and stores why the run is not going on.
    async fn halt(&self, halt: Halt) -> Result<bool> {
        let outside = self.rewind();
        // What differs from outside must still differ when the user comes to look.
        let settled = !outside && self.settle().await.unwrap_or(false);
        let cost = lock(&self.tally).spent();
        let ending = match &halt {
            Halt::Budget(reason) => Some(Ending::new(Status::Incomplete, reason)),
            _ => self.run.record(|record| record.called_off(cost)),
        };
        // The branch is left to the next shift, since moving it may be what failed.
        self.store(None, |draft| {
            let record = &mut draft.record;
            (record.retried, record.unsettled) = (true, !settled && (record.unsettled || !outside));
            record.outside = if outside { Outside::Found } else { record.outside };
            match halt {
                _ if ending.is_some() => {}
                Halt::Retry(cause) => {
                    record.strikes += 1;
                    match BACKOFF.get(record.strikes as usize - 1) {
                        Some(seconds) => draft
                            .wait(format!("{cause} It is tried again in {seconds} s."), Some(now() + seconds * 1_000)),
                        None => draft.pause(EventKind::NeedsUser, worn_out(&cause)),
                    }
                }
                Halt::Limit { reason, until } => draft.wait(reason, Some(until)),
                Halt::Pause(error) => draft.pause(EventKind::NeedsUser, error),
                Halt::Budget(_) | Halt::Aborted => draft.set(Status::Queued),
            }
            pause_if_asked(draft);
        })
        .await
        .map_err(into_error)?;
        match ending {
            Some(ending) => self.finish(None, ending).await.map(|()| false),
            None => Ok(true),
        }
    }

    /// Forgets what the present step has done, but for its notes. Says whether it had found changes from outside.
    fn rewind(&self) -> bool {
        let stored = self.run.record(|record| record.position.clone());
        let mut pending = lock(&self.pending);
        let Pending { position, notes, outside, .. } = std::mem::take(&mut *pending);
        let position = Position { notes: position.notes, holdout_changed: position.holdout_changed, ..stored };
        *pending = Pending { position, notes, ..Pending::default() };
        outside
    }
}

fn wait_for_answers(draft: &mut Draft) {
    // An answer may have come while the step ran: then the next one finds it.
    let asking = draft.view.items.iter().filter(|item| item.status == agentloop_protocol::ItemStatus::Asking).count();
    if draft.view.questions.len() < asking.max(1) {
        draft.set(Status::Queued);
    } else {
        draft.wait("It is waiting for an answer.".into(), None);
        draft.view.remedy = Some(
            "Answer with send_message and `replyTo`, with `agentloop say --reply-to`, or on the dashboard.".into(),
        );
    }
    pause_if_asked(draft);
}

pub(crate) fn pause_if_asked(draft: &mut Draft) {
    if draft.record.request.take_if(|request| *request == Action::Pause).is_some()
        && draft.view.status != Status::Paused
    {
        draft.pause(EventKind::Progress, Error::conflict("Paused on request.", "Resume it when you are ready."));
    }
}

fn worn_out(cause: &str) -> Error {
    let cause = format!("One step was interrupted or retried {STRIKES} times in a row. {cause}");
    Error::unavailable(cause, "Look at the last transcript and the daemon's log, then resume.")
}

fn into_error(halt: Halt) -> Error {
    match halt {
        Halt::Pause(error) => error,
        Halt::Retry(cause) | Halt::Budget(cause) | Halt::Limit { reason: cause, .. } => {
            Error::unavailable(cause, "Fix that, then try again.")
        }
        Halt::Aborted => Error::unavailable("The daemon is stopping.", "Try again once it is back."),
    }
}
