//! Holding one session: its gates, its memory files, its transcript and its cost.

use std::path::Path;
use std::time::{Duration, SystemTime};

use agentloop_host::git::memory;
use agentloop_loops::{Ask, Context, Flow, Halt, MEMORY, Place, Reply};
use agentloop_protocol::{
    Doing, Entry, EntryKind, EventKind, Kind, Result, Role, SessionEnd, SessionJob, SessionOutcome, SessionView,
};
use agentloop_state::transcript::Writer;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;

use super::Shift;
use super::checks::Access;
use crate::{clock, lock, now};

/// The name on any commit that an agent manages to make.
pub(super) const AGENT_NAME: &str = "agentloop agent";
pub(super) const NOTES_BYTES: usize = 32 << 10;
/// Permission denials in one session that the user hears of.
const DENIALS: u32 = 3;
/// Reads of an engine's output that may wait to be written.
const BATCHES: usize = 4;
/// How far the times of files may be behind the clock.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

impl Shift {
    pub(super) async fn hold_session(&self, ask: Ask) -> Flow<Reply> {
        let (shared, brief) = (&self.shared, &self.spec.brief);
        let agent = self.spec.crew.agent(ask.role);
        let budgets = self.run.record(|record| record.budgets.clone());
        let cost = lock(&self.tally).spent();
        if let Some(reason) = budgets.spent(cost) {
            return Err(Halt::Budget(reason));
        }
        shared.engines.admit(shared, &agent.engine, budgets.quota_reserve)?;
        let engine = shared.engines.ready(shared, &agent.engine).await?;

        let mut desk = self.desk(ask.desk).await?;
        let before = self.provision(&mut desk).await?;
        let edits = matches!(ask.role, Role::Worker | Role::Fixer);
        if edits && !desk.unfetched.is_empty() {
            self.retry_fetch(&mut desk).await?;
        }
        // In place nothing can be dropped afterwards, so a judge may not write at all.
        let read_only = !edits && brief.place != Place::Worktree;
        let temp = self.temp()?;
        let mut site = self.site(&desk, temp.path(), if read_only { Access::Read } else { Access::Write })?;
        self.write_memory(&desk.dir)?;
        let variables = [
            ("AGENTLOOP_RUN", self.run.id.clone()),
            ("AGENTLOOP_ROLE", ask.role.to_string()),
            ("GIT_COMMITTER_NAME", AGENT_NAME.into()),
        ];
        let item = ask.item.map(|item| ("AGENTLOOP_ITEM", item.to_string()));
        site.env.extend(variables.into_iter().chain(item).map(|(name, value)| (name.to_owned(), value)));
        let sharers = ask.sharers;
        let job = SessionJob {
            site,
            engine: agent.engine.clone(),
            model: agent.model.clone(),
            effort: agent.effort.clone(),
            role: ask.role,
            prompt: ask.prompt,
            read_only,
            web_search: brief.research,
            max_cost_usd: budgets.max_cost_usd.map(|cap| lock(&self.tally).grant(cap, sharers)),
            timeout_ms: match ask.role {
                Role::Supervisor => self.spec.crew.supervisor_timeout_ms,
                _ => clock::minutes(shared.config.task_timeout_min),
            },
            idle_ms: clock::minutes(shared.config.idle_timeout_min),
        };

        let session = self.begin_session(&job, ask.cycle, ask.item);
        let mut transcript =
            Writer::create(&shared.home.transcript(&self.run.id, session.number), shared.redactor.cutter())?;
        transcript.push(EntryKind::Prompt, &job.prompt);
        transcript.flush();
        desk.tree = None;
        let started = SystemTime::now() - FILE_CLOCK_LAG;
        let (record, entries) = mpsc::channel(BATCHES);
        let (meter, mut tokens) = watch::channel(None);
        // Should the daemon die, what was used so far still counts toward the cap.
        let metering = async {
            while job.max_cost_usd.is_some() && tokens.changed().await.is_ok() {
                self.save_session(SessionView { tokens: *tokens.borrow(), ..session.clone() }, None);
            }
        };
        let held = shared.executor.session(&*engine, &job, &self.abort, record, meter);
        let (outcome, transcript, ()) = tokio::join!(held, self.transcribe(transcript, entries), metering);
        lock(&self.tally).release(job.max_cost_usd);
        let mut transcript = transcript?;
        if let Ok(SessionOutcome { end: SessionEnd::CutShort(why) | SessionEnd::Transient(why), .. }) = &outcome {
            transcript
                .push(EntryKind::Notice, if self.abort.is_cancelled() { "The session was stopped." } else { why });
            transcript.flush();
        }
        self.end_session(session, outcome.as_ref().ok());
        let outcome = outcome?;

        if !edits {
            self.put_back(&mut desk, &before).await?;
        } else if let Some(notes) = self.carried_notes().and_then(|file| memory::read(&desk.dir, file, NOTES_BYTES)) {
            lock(&self.pending).position.notes = String::from_utf8_lossy(&notes).into_owned();
        }
        let ignored = if edits { self.copy_ignored(&mut desk, started).await? } else { Vec::new() };
        if self.abort.is_cancelled() {
            return Err(Halt::Aborted);
        }
        if outcome.denials >= DENIALS {
            self.note(format!("A {} was denied permission again and again; its transcript shows for what.", ask.role));
        }
        shared.engines.observe(shared, &agent.engine, &outcome)?;
        let cut_short = match outcome.end {
            SessionEnd::Finished => Ok(None),
            SessionEnd::CutShort(why) => Ok(Some(why)),
            SessionEnd::OverBudget if sharers > 1 => {
                Err(Halt::Retry("A worker used up its share of `maxCostUsd`.".into()))
            }
            SessionEnd::OverBudget => Err(Halt::Budget("A session reached what was left of `maxCostUsd`.".into())),
            SessionEnd::Transient(cause) => Err(Halt::Retry(cause)),
            SessionEnd::Limited { .. } => Err(Halt::Retry("The engine hit its usage limit.".into())),
            SessionEnd::Blocked(error) => Err(Halt::Pause(error)),
        }?;
        Ok(Reply { message: outcome.message, cut_short, ignored })
    }

    /// Writes on another thread, so that the engine's output is read meanwhile.
    async fn transcribe(&self, mut transcript: Writer, mut entries: mpsc::Receiver<Vec<Entry>>) -> Result<Writer> {
        let mut batches = Vec::new();
        while entries.recv_many(&mut batches, BATCHES).await > 0 {
            let batches = std::mem::take(&mut batches);
            let write = move || {
                batches.iter().flatten().for_each(|entry| transcript.push(entry.kind, &entry.text));
                transcript.flush();
                transcript
            };
            transcript = spawn_blocking(write).await.doing("write a transcript")?;
            self.shared.tell(Some(&self.run.id), true);
        }
        Ok(transcript)
    }

    /// These writes are not waited for: the step's own transaction comes after them.
    fn begin_session(&self, job: &SessionJob, cycle: u32, item: Option<u32>) -> SessionView {
        let number = {
            let mut tally = lock(&self.tally);
            tally.sessions += 1;
            tally.sessions
        };
        let (role, engine, prompt_bytes) = (job.role, job.engine.clone(), job.prompt.len() as u64);
        let session = SessionView {
            number,
            role,
            cycle,
            item,
            engine,
            started_at: now(),
            prompt_bytes,
            ..SessionView::default()
        };
        let on = item.map(|item| format!(" on item {item}")).unwrap_or_default();
        let activity = format!("{} {cycle}: {role}{on}", crate::read::cycle_word(self.spec.kind));
        self.show(&activity);
        self.save_session(session.clone(), Some(format!("{activity} ({}).", job.engine)));
        session
    }

    fn end_session(&self, mut session: SessionView, outcome: Option<&SessionOutcome>) {
        session.ended_at = Some(now());
        (session.cost_usd, session.tokens) =
            outcome.map(|outcome| (outcome.cost_usd, outcome.tokens)).unwrap_or_default();
        lock(&self.tally).add(&session);
        self.save_session(session, None);
    }

    fn save_session(&self, session: SessionView, event: Option<String>) {
        let (shared, run) = (self.shared.clone(), self.run.id.clone());
        let id = run.clone();
        let saved = shared.store.write(move |db| {
            event
                .iter()
                .try_for_each(|event| db.add_event(session.started_at, Some(&id), EventKind::Progress, event))?;
            db.save_session(&id, &session)
        });
        tokio::spawn(async move {
            if saved.await.is_ok() {
                shared.changed(Some(&run));
            }
        });
    }

    /// The notes file, if it is one that the daemon carries because the project does not track it.
    pub(super) fn carried_notes(&self) -> Option<&str> {
        self.spec.brief.state_file.as_deref().filter(|file| file.starts_with(MEMORY))
    }

    /// Every session finds the memory as it was frozen, whatever the last one did to it.
    fn write_memory(&self, dir: &Path) -> Result<()> {
        let brief = &self.spec.brief;
        let notes = self.carried_notes().map(|_| self.notes()).unwrap_or_default();
        let worklog = if self.spec.kind == Kind::Metric { self.worklog()? } else { String::new() };
        let files: &[(&str, &str)] = match self.spec.kind {
            Kind::Task => &[],
            Kind::Plan => &[("PLAN.md", &brief.text), ("GUIDELINES.md", &brief.guidelines), ("STATE.md", &notes)],
            Kind::Goal => {
                &[("GOAL.md", &brief.text), ("GUIDELINES.md", &brief.guidelines), ("CONTEXT.md", &brief.background)]
            }
            Kind::Metric => &[("GUIDELINES.md", &brief.guidelines), ("worklog.md", &worklog)],
        };
        files.iter().filter(|(_, text)| !text.is_empty()).try_for_each(|(name, text)| memory::write(dir, name, text))
    }

    pub(super) fn show(&self, activity: &str) {
        if self.run.status().is_live() {
            self.run.show(&self.shared, |view| view.activity = Some(activity.into()));
        }
    }
}
