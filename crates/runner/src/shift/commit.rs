//! Storing a step, and ending a run. The order never varies: pin the snapshot, store the state, move the branch.

use agentloop_host::machine;
use agentloop_loops::{Context, Desk, Flow, Place, State};
use agentloop_protocol::{
    Confined, Cycle, EventKind, Kind, MessageKind, Outcome, Result, SandboxMode, Sender, Status, text,
};
use agentloop_state::NewMessage;

use super::{Pending, Shift, into_error};
use crate::record::{Ending, Outside};
use crate::run::Draft;
use crate::runner::Shared;
use crate::spec::{Spec, refs_of};
use crate::{lock, now};

impl Shift {
    /// Stores a step that is over, and moves the branch.
    pub(super) async fn commit(&self, state: State, also: impl FnOnce(&mut Draft) + Send) -> Flow<()> {
        self.store(Some(state), also).await?;
        self.move_branch().await
    }

    /// With a `state`, the next step begins afresh. Without one, only the desk's snapshot is new.
    pub(super) async fn store(&self, state: Option<State>, also: impl FnOnce(&mut Draft) + Send) -> Flow<()> {
        let from = self.run.record(|record| record.position.head.commit.clone());
        let head = self.head();
        if let Some((repo, git)) = self.git().filter(|_| state.is_some() || head.commit != from) {
            if head.commit != from {
                self.guard_branch().await?;
                repo.set_refs(&[(format!("{}head", refs_of(&self.run.id)), head.commit.clone())]).await?;
                lock(&self.pending).position.moving_from = git.branch.as_ref().map(|_| from);
            }
            self.record_desk().await?;
        }
        let Pending { position, cycles, questions, notes, .. } = {
            let mut pending = lock(&self.pending);
            let position = pending.position.clone();
            std::mem::replace(&mut *pending, Pending { position, ..Pending::default() })
        };
        let (cost_usd, tokens) = lock(&self.tally).totals();
        let logged = !cycles.is_empty();
        let update = self.run.update(&self.shared, |draft| {
            let record = &mut draft.record;
            if let Some(state) = state {
                state.show(&self.spec.brief, &mut draft.view);
                record.state = state;
                (record.strikes, record.retried, record.unsettled, record.outside) = (0, false, false, Outside::None);
            }
            let view = &mut draft.view;
            (view.cost_usd, view.tokens, view.confinement) = (cost_usd, tokens, confinement(&self.shared, &self.spec));
            record.position = position;
            draft.events.extend(cycles.iter().map(|cycle| event(self.spec.kind, cycle)));
            draft.cycles = cycles;
            for (item, text) in questions {
                draft.events.push((EventKind::NeedsUser, format!("A worker asks: {text}")));
                let (from, kind, run) = (Sender::Agent, MessageKind::Question, Some(self.run.id.clone()));
                draft.messages.push(NewMessage { at: now(), from, kind, text, run, item, reply_to: None });
            }
            notes.into_iter().for_each(|note| draft.note(note));
            also(draft);
            Ok(())
        });
        update.await?;
        if logged {
            self.write_worklog();
        }
        Ok(())
    }

    /// Puts the main desk's snapshot in the position, pinned.
    pub(super) async fn record_desk(&self) -> Flow<()> {
        let Some(mut desk) = self.opened(Desk::Main).await else { return Ok(()) };
        let tree = desk.snapshot().await?;
        // The head has a ref of its own by the time that a position is stored.
        if tree != self.head().tree {
            self.pin(&mut desk).await?;
        }
        let position = &mut lock(&self.pending).position;
        (position.tree, position.fetched, position.placed) = (tree, desk.fetched.clone(), true);
        position.unfetched.clone_from(&desk.unfetched);
        Ok(())
    }

    /// Brings the branch to the stored head, if it is not there yet.
    pub(super) async fn move_branch(&self) -> Flow<()> {
        let Some(from) = lock(&self.pending).position.moving_from.clone() else { return Ok(()) };
        let Some((repo, branch)) = self.git().and_then(|(repo, git)| Some((repo, git.branch.as_ref()?))) else {
            return Ok(());
        };
        let to = self.head().commit;
        if let Err(error) = repo.move_branch(branch, &to, &from).await {
            match repo.branch_tip(branch).await? {
                Some(tip) if tip == from => return Err(error.into()),
                // It moved before a crash.
                Some(tip) if tip == to => {}
                // It was changed from outside, which the next step reports.
                _ => return Ok(()),
            }
        }
        if let Some(desk) = self.opened(Desk::Main).await {
            desk.sync_index(&self.head()).await?;
        }
        lock(&self.pending).position.moving_from = None;
        Ok(())
    }

    /// Ends the run. By the time that shows, its branch is in place and its worktrees are gone.
    pub async fn finish(&self, state: Option<State>, ending: Ending) -> Result<()> {
        let state = state.unwrap_or_else(|| self.run.record(|record| record.state.clone()));
        let end = |draft: &mut Draft| {
            end(draft, &ending);
            draft.view.landable = self.spec.can_land(&draft.record.position.head);
        };
        if self.repo.is_none() {
            self.clear_desks().await;
            return self.commit(state, end).await.map_err(into_error);
        }
        match self.wind_up(state, &ending).await {
            Ok(()) => self.clear_desks().await,
            // A cancel must work even if the repository is gone. Whatever could not be saved stays where it is.
            Err(halt) if ending.status == Status::Cancelled => {
                self.rewind();
                self.note(format!("Its workspace was left in agentloop's home. {}", into_error(halt).cause));
            }
            Err(halt) => return Err(into_error(halt)),
        }
        let notes = std::mem::take(&mut lock(&self.pending).notes);
        let update = self.run.update(&self.shared, |draft| {
            notes.into_iter().for_each(|note| draft.note(note));
            (draft.record.position.moving_from, draft.record.position.placed) = (None, false);
            end(draft);
            Ok(())
        });
        update.await?;
        self.write_worklog();
        Ok(())
    }

    /// Makes all of the run's work reachable, and stores that it has ended.
    async fn wind_up(&self, mut state: State, ending: &Ending) -> Flow<()> {
        self.find_desks().await?;
        self.move_branch().await?;
        if self.run.record(|record| record.ending.is_some()) {
            return Ok(());
        }
        if self.run.record(|record| record.unsettled && record.outside != Outside::Found) {
            self.settle().await?;
        }
        if self.spec.brief.place == Place::Worktree {
            let desks = self.pin_desks().await?;
            state.shelve(self, &desks).await?;
            for (desk, tree) in desks {
                if desk == Desk::Main && tree != self.head().tree {
                    let name = format!("unfinished-{}", now() / 1_000);
                    self.keep(&tree, &name, &format!("unfinished: {}", self.spec.brief.title)).await?;
                    self.note(format!("Work that no checkpoint holds is kept as {}{name}.", refs_of(&self.run.id)));
                }
            }
        }
        if self.spec.kind == Kind::Metric && self.guard_branch().await.is_ok() {
            state.close(self).await?;
        }
        self.commit(state, |draft| draft.record.ending = Some(ending.clone())).await
    }

    /// Keeps a metric loop's `worklog.md` and `state.json`. They are copies: the store has all that they say.
    fn write_worklog(&self) {
        let write = || -> Result<()> {
            let folder = self.shared.home.records(&self.run.id);
            let status = serde_json::to_vec_pretty(&self.run.view.borrow().loop_status).unwrap_or_default();
            agentloop_protocol::Doing::doing(machine::private_dir(&folder), "create the run's folder")?;
            agentloop_state::write_atomically(&folder.join("worklog.md"), self.worklog()?.as_bytes())?;
            agentloop_state::write_atomically(&folder.join("state.json"), &status)
        };
        if self.spec.kind == Kind::Metric
            && let Err(error) = write()
        {
            tracing::warn!("{error}");
        }
    }

    pub(super) fn worklog(&self) -> Result<String> {
        let cycles = self.shared.store.read(|db| db.cycles(&self.run.id))?;
        Ok(crate::read::worklog(&self.run.view.borrow(), &cycles))
    }
}

fn end(draft: &mut Draft, Ending { status, reason }: &Ending) {
    draft.set(*status);
    draft.view.reason.clone_from(reason);
    (draft.record.ending, draft.record.request) = (None, None);
    let words = reason.as_ref().or(draft.view.summary.as_ref());
    draft.events.push((
        EventKind::Ended,
        format!("Ended {status}. {}", words.map_or("", String::as_str)).trim_end().to_owned(),
    ));
}

fn event(kind: Kind, cycle: &Cycle) -> (EventKind, String) {
    let mut line = format!(
        "{} {}, {}: {}.",
        crate::read::cycle_word(kind),
        cycle.number,
        cycle.outcome,
        cycle.title.strip_prefix(&format!("{}: ", cycle.outcome)).unwrap_or(&cycle.title).trim_end_matches('.')
    );
    let said = [cycle.verdict.clone(), cycle.detail.as_deref().map(|detail| text::line(detail, 200))];
    let said = said.into_iter().flatten().collect::<Vec<_>>().join(" - ");
    line.extend((!said.is_empty()).then(|| format!(" {said}")));
    let kind = match cycle.outcome {
        Outcome::Blocked => EventKind::Warning,
        _ if cycle.checkpoint.is_some() => EventKind::Checkpoint,
        _ => EventKind::Progress,
    };
    (kind, line)
}

pub(crate) fn confinement(shared: &Shared, spec: &Spec) -> Confined {
    let open = |engine: &str| shared.engines.needs_our_sandbox(engine);
    if shared.config.sandbox == SandboxMode::Off {
        Confined::Off
    } else if shared.project_config(&spec.folder).network
        || open(&spec.crew.worker.engine)
        || open(&spec.crew.critic.engine)
    {
        Confined::Network
    } else {
        Confined::Full
    }
}
