//! Pausing, resuming, stopping and cancelling.

use std::sync::Arc;
use std::time::Duration;

use agentloop_host::holdout::Scenarios;
use agentloop_loops::Place;
use agentloop_protocol::{
    Action, ControlRun, Error, EventKind, LandingStatus, Millis, Result, RunView, Status, limits,
};

use crate::launch::{check_cost_cap, check_free};
use crate::record::Outside;
use crate::run::{Draft, Run};
use crate::runner::Shared;
use crate::shift::pause_if_asked;
use crate::spec::Spec;
use crate::tally::Tally;
use crate::{Runner, driver, lock};

/// How long an answer waits for an end that needs no step to finish first.
const END_WAIT: Duration = Duration::from_secs(10);

impl Runner {
    pub async fn control(&self, request: ControlRun) -> Result<RunView> {
        self.whole(|shared| async move {
            let run = shared.run(&shared.find(&request.id)?)?;
            if request.action == Action::Resume {
                resume(&shared, &run, &request).await?;
            } else if request
                != (ControlRun { id: request.id.clone(), action: request.action, ..ControlRun::default() })
            {
                return Err(Error::invalid(
                    format!("`{}` takes no budgets.", request.action),
                    "Give them with `resume`.",
                ));
            } else {
                interrupt(&shared, &run, request.action).await?;
            }
            shared.view(&run.id)
        })
        .await
    }
}

async fn interrupt(shared: &Arc<Shared>, run: &Run, action: Action) -> Result<()> {
    let mut at_work = false;
    let asked = run.update(shared, |draft| {
        let status = draft.view.status;
        at_work = status == Status::Running;
        if status == Status::Cancelled && action == Action::Cancel {
            return Ok(());
        } else if !status.is_live() {
            return Err(Error::conflict(
                format!("The run has already ended: {status}."),
                format!("There is nothing to {action}."),
            ));
        }
        // A pause does not take back a stop, nor a stop a cancel.
        draft.record.request = match (draft.record.request, action) {
            (Some(Action::Cancel), _) | (Some(Action::Stop), Action::Pause) => return Ok(()),
            _ => Some(action),
        };
        if !at_work {
            pause_if_asked(draft);
        } else if action != Action::Cancel {
            draft.events.push((EventKind::Progress, format!("It will {action} after the current step.")));
            draft.view.reason = Some(format!("It will {action} after the current step."));
        }
        Ok(())
    });
    asked.await?;
    if action == Action::Cancel {
        lock(&run.abort).cancel();
    }
    run.wake.notify_one();
    if action == Action::Cancel || (action == Action::Stop && !at_work) {
        let _ = tokio::time::timeout(END_WAIT, run.view.subscribe().wait_for(|view| !view.status.is_live())).await;
    }
    Ok(())
}

async fn resume(shared: &Arc<Shared>, run: &Arc<Run>, request: &ControlRun) -> Result<()> {
    let _admitting = shared.admitting.lock().await;
    let spec = shared.spec(&run.id)?;
    if !run.status().is_live() {
        check_free(shared, &spec)?;
    }
    let cost = Tally::of(&shared.store.read(|db| db.sessions(&run.id))?).spent();
    let mut was = Status::Running;
    let resumed = run.update(shared, |draft| {
        was = draft.view.status;
        if was.is_success() {
            return Err(Error::conflict(format!("The run is finished: {was}."), "Land it, or launch a new one."));
        } else if draft.record.request == Some(Action::Cancel) || draft.record.ending.is_some() {
            if was == Status::Paused {
                // The tidying up failed, and is tried again.
                return Ok(());
            }
            return Err(Error::conflict("The run is ending.", "Resume it once it has ended."));
        }
        draft.record.budgets.renew(request)?;
        check_cost_cap(shared, &spec.crew, &draft.record.budgets)?;
        if !was.is_live() {
            reopen(draft, &spec, request)?;
        }
        if let Some(spent) = draft.record.budgets.spent(cost) {
            return Err(Error::invalid(spent, "Resume it with a new value for that budget."));
        }
        let record = &mut draft.record;
        (record.request, record.strikes) = (None, 0);
        if was == Status::Running {
            record.budgets.since.get_or_insert_with(crate::now);
            draft.view.reason = None;
            return Ok(());
        }
        record.outside = if record.outside == Outside::Found { Outside::Accepted } else { record.outside };
        if std::mem::take(&mut record.position.holdout_changed)
            && let Some(Ok(fingerprint)) =
                spec.holdout.as_ref().map(|folder| Scenarios::open(folder, &[])?.fingerprint())
        {
            record.position.holdout = Some(fingerprint);
        }
        draft.set(Status::Queued);
        draft.events.push((EventKind::Progress, "Resumed.".into()));
        Ok(())
    });
    resumed.await?;
    if matches!(was, Status::Waiting | Status::Paused) {
        for agent in [&spec.crew.worker, &spec.crew.critic] {
            if let Some(until) = shared.engines.forgive(shared, &agent.engine) {
                end_waits(shared, until).await?;
            }
        }
    }
    if was.is_live() {
        run.wake.notify_one();
    } else {
        driver::start(shared, run.clone());
    }
    Ok(())
}

/// Lets go the runs that wait for a limit which was to end at `until`.
async fn end_waits(shared: &Arc<Shared>, until: Millis) -> Result<()> {
    let waits = |view: &RunView| view.status == Status::Waiting && view.until == Some(until);
    for run in shared.live().into_iter().filter(|run| waits(&run.view.borrow())) {
        let queued = run.update(shared, |draft| {
            if waits(&draft.view) {
                draft.set(Status::Queued);
            }
            Ok(())
        });
        queued.await?;
        run.wake.notify_one();
    }
    Ok(())
}

fn reopen(draft: &mut Draft, spec: &Spec, request: &ControlRun) -> Result<()> {
    let Draft { view, record, .. } = draft;
    if view.landing.take().is_some_and(|landing| landing.status == LandingStatus::Checking) {
        return Err(Error::conflict("The run is being landed.", "Resume it once that is over."));
    }
    record.retried = record.state.keeps_edits() && record.position.tree != record.position.head.tree;
    record.state.reopen();
    record.state.show(&spec.brief, view);
    // Whatever the user has done to its branch since it ended was theirs to do. But their own work, in their own
    // folder, goes into a checkpoint only once they have been told.
    let commits_in_place = spec.brief.place == Place::InPlace { checkpoints: true };
    record.outside = if commits_in_place { Outside::None } else { Outside::Accepted };
    let budgets = &mut record.budgets;
    // `maxMinutes` counts afresh, and a `stopAt` that has passed has done its job.
    budgets.since = None;
    budgets.stop_at = budgets.stop_at.filter(|time| *time > crate::now());
    if let Some(allowance) = record.state.allowance(&spec.brief)
        && budgets.max_cycles.is_some_and(|most| most <= view.cycles)
    {
        if request.max_cycles.or(request.max_iterations).is_some() || view.cycles >= limits::CYCLES {
            let cause = format!("The run has already spent {} cycles, and the budget is their total.", view.cycles);
            return Err(Error::invalid(
                cause,
                format!("Give a greater one, up to {}, or launch a new run.", limits::CYCLES),
            ));
        }
        budgets.max_cycles = Some((view.cycles + allowance).min(limits::CYCLES));
    }
    Ok(())
}
