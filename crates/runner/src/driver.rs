//! One task a live run: it waits for whatever the run waits for, and works a shift whenever it has a slot.
//!
//! | Status | Goes to |
//! |---|---|
//! | queued | running, with a slot |
//! | running | waiting, paused or an end, as its shift decides |
//! | waiting | queued, when its time comes or an answer does |
//! | paused | queued, on a resume |
//!
//! A stop, a cancel or a deadline ends a run from any of them.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use agentloop_protocol::{Error, EventKind, Millis, Result, Status};
use futures_util::FutureExt;

use crate::run::Run;
use crate::runner::Shared;
use crate::shift::Shift;
use crate::slots::Ticket;
use crate::{clock, notify, now};

/// The longest wait for which the machine is kept awake.
const AWAKE_WAIT_MS: Millis = 6 * 3_600_000;

/// Picks up every run that was live when the last daemon stopped.
pub(crate) async fn recover(shared: &Arc<Shared>) -> Result<()> {
    for id in shared.store.read(|db| db.live_runs())? {
        let run = match shared.run(&id) {
            Ok(run) => run,
            Err(error) => {
                fail_unreadable(shared, &id, error).await?;
                continue;
            }
        };
        if run.status() == Status::Running {
            let requeued = run.update(shared, |draft| {
                draft.set(Status::Queued);
                draft
                    .events
                    .push((EventKind::Progress, "The daemon restarted. The run goes on from its last step.".into()));
                draft.record.strikes += 1;
                (draft.record.retried, draft.record.unsettled) = (true, true);
                Ok(())
            });
            if let Err(error) = requeued.await {
                run.pause_unstored(shared, error).await;
            }
        }
        start(shared, run);
    }
    Ok(())
}

async fn fail_unreadable(shared: &Arc<Shared>, id: &str, error: Error) -> Result<()> {
    let mut stored = shared.store.read(|db| db.load_run(id))?;
    let view = &mut stored.view;
    (view.status, view.ended_at, view.until, view.activity) = (Status::Failed, Some(now()), None, None);
    (view.reason, view.remedy) = (Some(error.cause.clone()), Some(error.remedy));
    let event = format!("Ended failed. {}", error.cause);
    notify::send(shared, view, &event);
    let failed = shared.store.write(move |db| {
        db.add_event(now(), Some(&stored.view.id), EventKind::Ended, &event)?;
        db.save_run(&stored.view, &stored.state)
    });
    failed.await
}

/// The run joins the queue before this returns, so runs start in the order of these calls.
pub(crate) fn start(shared: &Arc<Shared>, run: Arc<Run>) {
    let ticket = (run.status() == Status::Queued).then(|| shared.slots.join(run.order));
    shared.tasks.spawn(drive(shared.clone(), run, ticket));
}

async fn drive(shared: Arc<Shared>, run: Arc<Run>, mut ticket: Option<Ticket>) {
    while !shared.stopping.is_cancelled() {
        match AssertUnwindSafe(turn(&shared, &run, &mut ticket)).catch_unwind().await {
            Ok(Ok(true)) => {}
            Ok(Ok(false)) => return,
            failure => {
                let bug = || Error::internal("go on with the run", "agentloop met a bug, which the daemon's log shows");
                ticket = None;
                run.pause_unstored(&shared, failure.ok().and_then(Result::err).unwrap_or_else(bug)).await;
                shared.stopping.run_until_cancelled(run.wake.notified()).await;
            }
        }
    }
}

/// Waits for one thing, or works one shift. Says whether the run is still live.
async fn turn(shared: &Arc<Shared>, run: &Arc<Run>, ticket: &mut Option<Ticket>) -> Result<bool> {
    let (status, until, cost) = {
        let view = run.view.borrow();
        (view.status, view.until, view.cost_usd)
    };
    let (ending, deadline) =
        run.record(|record| (record.ending.clone().or_else(|| record.called_off(cost)), record.budgets.deadline()));
    if let Some(ending) = ending {
        Shift::new(shared, run)?.finish(None, ending).await?;
        return Ok(false);
    }
    // Asleep, the machine would miss the end of the wait, and the rest of the night with it.
    let _awake = until.filter(|until| until - now() < AWAKE_WAIT_MS).map(|_| shared.vigil.join(&shared.env));
    let wants_slot = matches!(status, Status::Queued | Status::Running);
    *ticket = wants_slot.then(|| ticket.take().unwrap_or_else(|| shared.slots.join(run.order)));
    let slot = async {
        match &ticket {
            Some(ticket) => ticket.granted().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = slot => {
            let live = Shift::new(shared, run)?.work().await?;
            *ticket = None;
            return Ok(live);
        }
        () = clock::reach(until) => {
            run.update(shared, |draft| {
                if draft.view.status == Status::Waiting {
                    draft.set(Status::Queued);
                }
                Ok(())
            })
            .await?;
        }
        () = clock::reach(deadline) => {}
        () = run.wake.notified() => {}
        () = shared.stopping.cancelled() => {}
    }
    Ok(true)
}
