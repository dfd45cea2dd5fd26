//! Views of runs and of the whole daemon. None takes longer as history grows.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agentloop_host::machine;
use agentloop_protocol::{
    Error, Event, GetRun, GetStatus, LandingStatus, ListEvents, ListMessages, ListRuns, Message, Millis, NeedsYou,
    Page, Result, RunBrief, RunDetail, RunView, StateView, Status, StatusView, limits, text,
};
use jiff::Timestamp;

use crate::budgets::within;
use crate::engines::Engines;
use crate::runner::Shared;
use crate::{Runner, lock, now};

const LIVE: usize = 20;
const RECENT: u32 = 8;
const MESSAGES: u32 = 10;
/// A caller that gives `since` will not ask for these again.
const MESSAGES_SINCE: u32 = 50;
/// Past this, chat's result would cut messages that a further call can give whole.
const MESSAGE_BYTES: usize = 8_000;
const QUESTIONS: u32 = 20;
const UNLANDED: u32 = 10;
/// Long enough for a weekend. Nothing says when the user has merged a branch by hand.
const LATELY: Millis = 3 * 86_400_000;
const PROJECTS: usize = 100;
/// Nothing says when a folder appears under a root or a limit passes, so a status is not reused for longer than this.
const FRESH: Duration = Duration::from_millis(500);

/// The last status, with its `since`, the version of the world that it shows, and when it was made.
#[derive(Default)]
pub(crate) struct StatusCache(Mutex<Option<Cached>>);

struct Cached {
    since: Option<String>,
    version: u64,
    made: Instant,
    view: Arc<StatusView>,
}

impl Runner {
    /// The same `Arc` comes back while nothing changes.
    pub async fn status(&self, GetStatus { since }: GetStatus) -> Result<Arc<StatusView>> {
        let shared = &self.0;
        if let Some(cached) = lock(&shared.status.0).as_ref()
            && (cached.version, &cached.since) == (shared.version(), &since)
            && cached.made.elapsed() < FRESH
        {
            return Ok(cached.view.clone());
        }
        if shared.engines.statuses().1 {
            let _ = tokio::time::timeout(Duration::from_secs(3), tokio::spawn(Engines::refresh(shared.clone()))).await;
        }
        let version = shared.version();
        let view = Arc::new(status(shared, since.as_deref())?);
        *lock(&shared.status.0) = Some(Cached { since, version, made: Instant::now(), view: view.clone() });
        Ok(view)
    }

    pub async fn state(&self) -> Result<StateView> {
        let shared = &self.0;
        let status = StatusView::clone(&*self.status(GetStatus::default()).await?);
        let first_ready = status.engines.iter().find(|engine| engine.ready).map(|engine| engine.name.clone());
        Ok(StateView {
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: shared.started_at,
            max_concurrent: shared.config.max_concurrent as u32,
            default_engine: shared.config.default_engine.clone().or(first_ready),
            events: self.events(ListEvents::default())?.rows,
            status,
        })
    }

    /// With a wait, it returns when the run has ended or needs the user, and no landing is being checked.
    pub async fn get_run(&self, request: GetRun) -> Result<RunView> {
        let longest = f64::from(limits::WAIT_SECONDS);
        let wanted = request.wait_seconds.map(|seconds| seconds.min(longest));
        let seconds = within("waitSeconds", wanted, 0.0..=longest)?.unwrap_or(0.0);
        let id = self.0.find(&request.id)?;
        if let Some(run) = self.0.held(&id).filter(|_| seconds > 0.0) {
            let landing =
                |view: &RunView| view.landing.as_ref().is_some_and(|landing| landing.status == LandingStatus::Checking);
            let mut changes = run.view.subscribe();
            let settled = changes.wait_for(|view| view.needs_user() || !(view.status.is_live() || landing(view)));
            let _ = tokio::time::timeout(Duration::from_secs_f64(seconds), settled).await;
        }
        self.0.view(&id)
    }

    pub fn detail(&self, id: &str) -> Result<RunDetail> {
        let id = self.0.find(id)?;
        let run = self.0.view(&id)?;
        self.0.store.read(|db| {
            let mut messages = db.messages(&ListMessages { run: Some(id.clone()), ..ListMessages::default() })?.rows;
            messages.reverse();
            Ok(RunDetail { run, timeline: db.cycles(&id)?, sessions: db.sessions(&id)?, messages })
        })
    }

    pub fn runs(&self, mut request: ListRuns) -> Result<Page<RunBrief>> {
        let mut page = self.0.store.read(|db| {
            if let Some(given) = request.folder.clone() {
                let real = machine::canonical(Path::new(&given)).unwrap_or_else(|_| given.into());
                let mut folders = real.ancestors().map(|folder| folder.to_string_lossy().into_owned());
                request.folder =
                    folders.find(|folder| db.has_folder(folder).unwrap_or(false)).or(request.folder.take());
            }
            db.runs(&request)
        })?;
        for brief in page.rows.iter_mut().filter(|brief| brief.status.is_live()) {
            self.0.held(&brief.id).iter().for_each(|run| *brief = run.view.borrow().brief());
        }
        Ok(page)
    }

    pub fn messages(&self, mut request: ListMessages) -> Result<Page<Message>> {
        request.run = request.run.map(|run| self.0.find(&run)).transpose()?;
        self.0.store.read(|db| db.messages(&request))
    }

    pub fn events(&self, mut request: ListEvents) -> Result<Page<Event>> {
        request.run = request.run.map(|run| self.0.find(&run)).transpose()?;
        self.0.store.read(|db| db.events(&request))
    }
}

fn status(shared: &Shared, since: Option<&str>) -> Result<StatusView> {
    let (after, time) = read_since(since)?;
    let (mut live, mut paused, mut queue, mut queued) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for run in shared.live() {
        let view = run.view.borrow();
        queued += u32::from(view.status == Status::Queued);
        let list = match view.status {
            Status::Paused => &mut paused,
            Status::Queued => &mut queue,
            _ => &mut live,
        };
        list.extend((list.len() < LIVE).then(|| view.brief()));
    }
    live.extend(queue.into_iter().take(LIVE / 2));
    let most = if after.is_some() || time > 0 { MESSAGES_SINCE } else { MESSAGES };
    let (mut questions, recent, mut messages) = shared.store.read(|db| {
        Ok((
            db.open_questions(QUESTIONS)?,
            db.recent_ends(RECENT, now() - LATELY)?,
            db.messages_after(after, most + u32::from(after.is_some()))?,
        ))
    })?;
    // The store learns of an end a moment before the run's own view does.
    for list in [&mut live, &mut paused] {
        list.retain(|run| recent.iter().all(|ended| ended.id != run.id));
    }
    questions.reverse();
    let more_messages = after.is_some() && keep_first(&mut messages, most as usize);
    let now = messages.last().map_or(after.unwrap_or("m0"), |message| &message.id).to_owned();
    messages.retain(|message| message.at > time);
    let mut projects = shared.project_names();
    projects.truncate(PROJECTS);
    let (engines, sandbox) = (shared.engines.statuses().0, shared.config.sandbox);
    Ok(StatusView {
        needs_you: NeedsYou { questions, paused, unlanded: unlanded(shared)? },
        live,
        queued,
        recent,
        messages,
        more_messages: more_messages.then_some(true),
        engines,
        projects,
        sandbox,
        now,
    })
}

/// Keeps as many as fit, and at least one. Says whether there were more.
fn keep_first(messages: &mut Vec<Message>, most: usize) -> bool {
    let mut bytes = 0;
    let fit = messages.iter().take(most).take_while(|message| {
        bytes += message.text.len();
        bytes <= MESSAGE_BYTES
    });
    let fit = fit.count().max(1);
    messages.drain(fit.min(messages.len())..).count() > 0
}

fn unlanded(shared: &Shared) -> Result<Vec<RunBrief>> {
    let refused = |id: &String| {
        let view = shared.view(id).ok()?;
        let landing = view.landing.as_ref().filter(|landing| landing.status == LandingStatus::Refused)?;
        // Redacted before it is cut, which could leave half of a secret.
        let reason = &*shared.redactor.apply(landing.reason.as_deref().unwrap_or_default());
        // The last of several lines is the remedy.
        let (cause, remedy) = reason.rsplit_once('\n').map_or((reason, None), |(cause, last)| (cause, Some(last)));
        Some(RunBrief {
            reason: Some(format!("Not landed on {}. {}", landing.into, text::ends(cause.trim(), 400))),
            remedy: remedy.map(|remedy| text::line(remedy, 300)),
            ..view.brief()
        })
    };
    let ids = shared.store.read(|db| db.unlanded_since(now() - LATELY, UNLANDED))?;
    Ok(ids.iter().filter_map(refused).collect())
}

/// The message after which to start, or the time.
fn read_since(since: Option<&str>) -> Result<(Option<&str>, Millis)> {
    let Some(since) = since.map(str::trim).filter(|since| !since.is_empty()) else { return Ok((None, 0)) };
    if since.strip_prefix('m').is_some_and(|number| number.parse::<u64>().is_ok()) {
        return Ok((Some(since), 0));
    }
    let time = since.parse::<Timestamp>().map(Timestamp::as_millisecond).ok().or(since.parse().ok());
    let cause = format!("`since` is not a mark or a time: `{}`.", text::line(since, 60));
    time.map(|time| (None, time))
        .ok_or_else(|| Error::invalid(cause, "Give the `now` of an earlier status, or an RFC 3339 time."))
}
