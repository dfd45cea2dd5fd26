//! Launching a run. Everything is checked before anything is made, so a refusal leaves nothing behind.

mod bounds;
mod brief;
mod crew;
mod files;
mod ground;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentloop_host::holdout::Scenarios;
use agentloop_host::setup;
use agentloop_loops::{Place, State};
use agentloop_protocol::{
    Caller, Code, Confined, Doing, DryRun, Error, EventKind, Kind, Launch, Launched, Result, RunView, Status, limits,
};
use agentloop_state::NewRun;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(crate) use self::crew::check_cost_cap;
pub(crate) use self::files::instructions;
use self::ground::Ground;
use crate::budgets::Budgets;
use crate::projects::name_of;
use crate::record::{Position, Record};
use crate::run::Run;
use crate::runner::Shared;
use crate::spec::Spec;
use crate::{Runner, driver, now, shift};

/// For this long, the same arguments give the same run even if it has ended.
const REPEAT_MS: i64 = 60_000;

/// A launch while it is being looked over.
struct Review<'a> {
    shared: &'a Shared,
    caller: Caller,
    kind: Kind,
    launch: &'a Launch,
    /// Each would refuse the launch. A dry run lists them all.
    problems: Vec<Error>,
    notes: Vec<String>,
}

/// A run that is ready to store, if there are no problems.
struct Proposal {
    spec: Spec,
    record: Record,
    view: RunView,
    /// The project is still to be made.
    new: bool,
    problems: Vec<Error>,
}

impl Runner {
    pub async fn launch(&self, caller: Caller, kind: Kind, arguments: Value) -> Result<Launched> {
        let launch = Launch::parse(kind, caller, arguments)?;
        if launch.dry_run == Some(true) {
            return Ok(Launched::DryRun(Box::new(dry_run(&self.0, propose(&self.0, caller, kind, &launch).await?))));
        }
        let view = self.whole(|shared| async move { admit(&shared, caller, kind, &launch).await }).await?;
        Ok(Launched::Run(Box::new(view)))
    }
}

async fn admit(shared: &Arc<Shared>, caller: Caller, kind: Kind, launch: &Launch) -> Result<RunView> {
    let arguments = serde_json::to_vec(&(kind, Launch { dry_run: None, ..launch.clone() })).doing("read the launch")?;
    let digest: String = Sha256::digest(arguments)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let request_id = launch.request_id.clone().filter(|id| !id.is_empty());
    let _admitting = shared.admitting.lock().await;
    if let Some(view) = repeated(shared, request_id.as_deref(), &digest)?
        && (request_id.is_some() || view.status.is_live() || !is_replanned(shared, caller, launch, &view).await?)
    {
        return Ok(view);
    }
    if shared.slots.queued() >= limits::QUEUED_RUNS {
        let cause = format!("The queue is at its limit of {} runs.", limits::QUEUED_RUNS);
        return Err(Error::new(Code::Limit, cause, "Wait for some to finish, or cancel some."));
    }
    let Proposal { mut spec, mut record, mut view, new, problems } = propose(shared, caller, kind, launch).await?;
    if let Some(problem) = problems.into_iter().next() {
        return Err(problem);
    }
    if new {
        ground::create(shared, &mut spec).await?;
        record.position = Position { notes: record.position.notes, holdout: record.position.holdout, ..start(&spec) };
    }
    if let Some(holdout) = &spec.holdout {
        shared.hide_holdout(holdout).await?;
    }
    let folder = view.project.as_ref().map(|_| spec.folder.to_string_lossy().into_owned());
    folder.iter().for_each(|folder| shared.redactor.project(folder.as_ref()));
    spec.git.iter().for_each(|git| shared.redactor.project(&git.repo.root));
    view.created_at = now();
    let json =
        (serde_json::to_string(&spec).doing("store the run")?, serde_json::to_string(&record).doing("store the run")?);
    let new = NewRun { view: view.clone(), folder, request_id, digest, spec: json.0, state: json.1 };
    let stored = shared.store.write(move |db| {
        let order = db.add_run(&new)?;
        db.add_event(now(), Some(&new.view.id), EventKind::Launched, &format!("Launched: {}", new.view.title))?;
        Ok(order)
    });
    let occupies = (spec.brief.place != Place::Worktree).then_some(spec.folder);
    let run = shared.hold(Run::new(stored.await?, occupies, view.clone(), record));
    shared.changed(Some(&run.id));
    driver::start(shared, run);
    Ok(view)
}

/// The run that an earlier copy of this launch started.
fn repeated(shared: &Shared, request_id: Option<&str>, digest: &str) -> Result<Option<RunView>> {
    let earlier = shared
        .store
        .read(|db| request_id.map_or_else(|| db.last_run_with_digest(digest), |id| db.run_with_request(id)))?;
    let mut view = earlier.map(|id| shared.view(&id)).transpose()?;
    // A model may well pick the same `requestId` in another conversation.
    if let Some(view) = view.as_mut().filter(|_| request_id.is_some())
        && shared.store.read(|db| db.last_run_with_digest(digest))?.is_none()
    {
        let note = "Nothing new was started: this earlier run had the same `requestId`, with other arguments.";
        view.notes.insert(0, note.into());
    }
    Ok(view.filter(|view| {
        let fresh = now() - view.created_at < REPEAT_MS && !matches!(view.status, Status::Cancelled | Status::Failed);
        request_id.is_some() || view.status.is_live() || fresh
    }))
}

/// Whether the same arguments now lead to other items than those of an earlier run, because their file was rewritten.
async fn is_replanned(shared: &Shared, caller: Caller, launch: &Launch, earlier: &RunView) -> Result<bool> {
    let items = |spec: Spec| spec.brief.items.into_iter().map(|item| item.title).collect::<Vec<_>>();
    let old = items(shared.spec(&earlier.id)?);
    Ok(!old.is_empty() && propose(shared, caller, earlier.kind, launch).await.is_ok_and(|new| items(new.spec) != old))
}

async fn propose(shared: &Shared, caller: Caller, kind: Kind, launch: &Launch) -> Result<Proposal> {
    let mut review = Review { shared, caller, kind, launch, problems: Vec::new(), notes: Vec::new() };
    let id = new_id();
    let mut budgets = Budgets::of(launch)?;
    review.check_sizes()?;
    let ground = review.ground(&id).await?;
    let (brief, notes, verify_from_line) = review.brief(&ground).await?;
    let git = review.git(&ground, &id, &brief.title).await;
    let holdout = review.holdout(&ground, &[&brief.text, &brief.background, &brief.guidelines]).await;
    let crew = review.crew(&budgets).await?;
    let Ground { folder, named, new, .. } = ground;
    let (holdout, fingerprint) = holdout.unzip();
    let spec = Spec { kind, brief, folder, git, crew, holdout, verify_from_line };
    review.check_sandbox(&spec).await;
    if let Err(problem) = check_free(shared, &spec) {
        review.problems.push(problem);
    }

    let state = State::new(kind, &spec.brief);
    budgets.max_cycles = budgets.max_cycles.or(state.allowance(&spec.brief));
    let mut view = RunView {
        id,
        kind,
        title: spec.brief.title.clone(),
        project: named.then(|| name_of(&spec.folder)),
        branch: spec.git.as_ref().and_then(|git| git.branch.clone()),
        max_cycles: budgets.max_cycles,
        engine: spec.crew.worker.engine.clone(),
        model: spec.crew.worker.model.clone(),
        verify: spec.brief.verify.clone(),
        notes: review.notes,
        confinement: shift::confinement(shared, &spec),
        ..RunView::default()
    };
    state.show(&spec.brief, &mut view);
    let record = Record::new(state, Position { notes, holdout: fingerprint, ..start(&spec) }, budgets);
    Ok(Proposal { spec, record, view, new, problems: review.problems })
}

fn start(spec: &Spec) -> Position {
    let head = spec.git.as_ref().map(|git| git.base.clone()).unwrap_or_default();
    Position {
        start: head.commit.clone(),
        tree: head.tree.clone(),
        fetched: head.tree.clone(),
        head,
        ..Position::default()
    }
}

/// Two live runs never share a workspace or a branch.
pub(crate) fn check_free(shared: &Shared, spec: &Spec) -> Result<()> {
    let in_place = spec.brief.place != Place::Worktree;
    let branch = spec.git.as_ref().and_then(|git| git.branch.as_ref());
    let overlaps = |theirs: &Path| theirs.starts_with(&spec.folder) || spec.folder.starts_with(theirs);
    for run in shared.live() {
        let same_branch = branch.is_some() && run.view.borrow().branch.as_ref() == branch;
        let same_repo = || {
            shared
                .spec(&run.id)
                .ok()
                .and_then(|theirs| theirs.git)
                .zip(spec.git.as_ref())
                .is_some_and(|(a, b)| a.repo.common_dir == b.repo.common_dir)
        };
        if (in_place && run.occupies.as_deref().is_some_and(overlaps)) || (same_branch && same_repo()) {
            let cause = format!("The run {} is live in the same folder, or on the same branch.", run.id);
            return Err(Error::conflict(cause, "Wait for it, cancel it, or give this run a branch of its own."));
        }
    }
    Ok(())
}

impl Review<'_> {
    /// Notes a problem that does not keep the rest of the launch from being looked over.
    fn soft<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }

    /// The holdout's folder and fingerprint. `texts` are what agents will read.
    async fn holdout(&mut self, ground: &Ground, texts: &[&str]) -> Option<(PathBuf, String)> {
        let configured = self.shared.project_config(&ground.folder).holdout.clone();
        let given = self.launch.holdout.as_ref().map(PathBuf::from).or(configured)?;
        self.require_worktree(ground, "A holdout");
        let mut repository = vec![ground.folder.clone()];
        if let Some(repo) = &ground.repo {
            repository.extend(
                self.soft(repo.worktrees().await).into_iter().flatten().chain([repo.place().common_dir.clone()]),
            );
        }
        let opened =
            Scenarios::open(&given, &repository).and_then(|set| Ok((set.folder().to_owned(), set.fingerprint()?)));
        // The reason names the folder or a scenario, which chat may not learn.
        let secret = Error::invalid(
            "The project's holdout cannot be used.",
            "On the machine, `agentloop run --dry-run` says why.",
        );
        let (folder, fingerprint) =
            self.soft(opened.map_err(|error| if self.caller == Caller::Chat { secret } else { error }))?;
        let (path, name) = (folder.to_string_lossy(), name_of(&folder));
        let mentions = [path.to_string(), format!("../{name}"), format!("{name}/")];
        if texts.iter().any(|text| mentions.iter().any(|mention| text.contains(mention))) {
            self.notes.push(
                "The plan, goal or context names the holdout folder. Agents read those texts, so take it out.".into(),
            );
        }
        Some((folder, fingerprint))
    }
}

fn dry_run(shared: &Shared, Proposal { spec, mut view, problems, .. }: Proposal) -> DryRun {
    view.notes.extend(match view.confinement {
        Confined::Full => None,
        Confined::Network => Some("This engine's commands can reach the network.".into()),
        Confined::Off => Some("The sandbox is off: agents can do all that you can.".into()),
    });
    let top = spec.top();
    DryRun {
        dry_run: true,
        kind: view.kind,
        title: view.title,
        project: view.project,
        engine: Some(view.engine).filter(|engine| !engine.is_empty()),
        items: view.items,
        problems: problems.iter().map(Error::to_string).collect(),
        notes: view.notes,
        suggested_verify: view.verify.is_none().then(|| setup::suggest_verify(top, &spec.folder)).flatten(),
        verify: view.verify,
        setup: shared.setup_command(&spec.folder, top, &spec.folder, spec.brief.place),
        max_cycles: view.max_cycles,
    }
}

/// Fifty random bits, in letters and digits that are hard to mistake for each other.
fn new_id() -> String {
    rand::random::<[u8; 10]>()
        .iter()
        .map(|byte| char::from(b"0123456789abcdefghjkmnpqrstvwxyz"[usize::from(byte % 32)]))
        .collect()
}
