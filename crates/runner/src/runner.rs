//! Opening, starting and stopping the runner, and what all of its parts share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use agentloop_engines::Registry;
use agentloop_host::git::Git;
use agentloop_host::keeper::{Keeper, Kept};
use agentloop_host::machine;
use agentloop_host::reach::Reach;
use agentloop_loops::Place;
use agentloop_protocol::{Change, Config, Doing, Env, Error, LandingStatus, Millis, Ports, Result, RunView, Spawn};
use agentloop_state::{Store, write_atomically};
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::engines::Engines;
use crate::executor::Executor;
use crate::home::Home;
use crate::projects::Projects;
use crate::record::Record;
use crate::redact::Redactor;
use crate::run::Run;
use crate::slots::Slots;
use crate::spec::Spec;
use crate::status::StatusCache;
use crate::tokens::Secret;
use crate::vigil::Vigil;
use crate::{driver, lock, now};

/// What the binary hands the runner.
pub struct Settings {
    /// Holds `state/` and `work/`.
    pub home: PathBuf,
    /// Validated, with absolute paths.
    pub config: Config,
    pub env: Env,
    /// This program, for the keeper and the scripted engine.
    pub exe: PathBuf,
    /// Registers the engine `scripted`: this program, run with these arguments.
    pub scripted: Option<Vec<String>>,
}

/// Wherever a method takes a run's id, a prefix that names one run will do.
#[derive(Clone)]
pub struct Runner(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub config: Config,
    pub env: Env,
    pub home: Home,
    pub store: Store,
    pub git: Result<Git>,
    pub reach: Reach,
    pub executor: Executor,
    pub engines: Engines,
    pub projects: Projects,
    pub slots: Arc<Slots>,
    pub redactor: Redactor,
    pub mcp_token: Secret,
    pub dashboard_token: Secret,
    pub started_at: Millis,
    pub ports: OnceLock<Ports>,
    /// Held while a run is admitted or reopened, so that two cannot take the same thing.
    pub admitting: tokio::sync::Mutex<()>,
    /// Held while a metric is measured.
    pub evaluating: tokio::sync::Mutex<()>,
    /// Set once our own sandbox has been shown to work.
    pub sandbox: tokio::sync::OnceCell<()>,
    pub status: StatusCache,
    pub vigil: Vigil,
    pub stopping: CancellationToken,
    pub tasks: TaskTracker,
    /// A live run's driver keeps its handle alive.
    runs: Mutex<HashMap<String, Weak<Run>>>,
    version: AtomicU64,
    changes: broadcast::Sender<Change>,
}

impl Runner {
    /// Takes the instance lock and opens the store. Nothing runs before `start`.
    pub async fn open(Settings { home, config, env, exe, scripted }: Settings) -> Result<Self> {
        let home = Home::open(&home)?;
        let store = Store::open(&home.state)?;
        let keeper = Keeper::succeeding(exe.clone(), home.state.join("jobs-lock")).await?;
        let shared = Shared {
            git: Git::new(&env),
            reach: Reach::new(&env, &home.root),
            executor: Executor { keeper, env: env.clone() },
            engines: Engines::new(Registry::new(&config, &env, scripted.map(|arguments| (exe, arguments))), &store)?,
            projects: Projects::new(&config, &store)?,
            slots: Slots::new(config.max_concurrent),
            redactor: Redactor::default(),
            mcp_token: Secret::load(&home.state, "mcp-token")?,
            dashboard_token: Secret::load(&home.state, "dashboard-token")?,
            started_at: now(),
            ports: OnceLock::new(),
            admitting: tokio::sync::Mutex::default(),
            evaluating: tokio::sync::Mutex::default(),
            sandbox: tokio::sync::OnceCell::new(),
            status: StatusCache::default(),
            vigil: Vigil::default(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            runs: Mutex::default(),
            version: AtomicU64::new(0),
            changes: broadcast::Sender::new(256),
            config,
            env,
            home,
            store,
        };
        shared.teach_redactor()?;
        Ok(Self(Arc::new(shared)))
    }

    /// Resumes live runs, and records the ports in `state/daemon.json`.
    pub async fn start(&self, ports: Ports) -> Result<()> {
        let shared = &self.0;
        let ports = shared.ports.get_or_init(|| ports);
        driver::recover(shared).await?;
        write_atomically(&shared.home.ports(), &serde_json::to_vec(ports).doing("record the ports")?)?;
        tokio::spawn(Engines::refresh(shared.clone()));
        Ok(())
    }

    /// Ends every job, and leaves the runs to go on at the next start.
    pub async fn shutdown(&self) {
        self.0.stopping.cancel();
        self.0.tasks.close();
        let _ = tokio::time::timeout(std::time::Duration::from_secs(10), self.0.tasks.wait()).await;
        self.0.home.tidy();
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.0.changes.subscribe()
    }

    /// A small durable value of a front end's, such as the bridge's grants.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.0.store.read(|db| db.setting(key))
    }

    pub async fn set_setting(&self, key: &str, value: String) -> Result<()> {
        let key = key.to_owned();
        self.0.store.write(move |db| db.set_setting(&key, &value)).await
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn env(&self) -> &Env {
        &self.0.env
    }

    /// Starts a helper program, such as a tunnel, so that it cannot outlive the daemon.
    pub async fn keep(&self, spawn: Spawn) -> Result<Kept> {
        self.0.executor.keeper.spawn(&spawn).await
    }

    /// Runs a change to its end, even if the caller hangs up half way.
    pub(crate) async fn whole<T, F>(&self, change: impl FnOnce(Arc<Shared>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.0.tasks.spawn(change(self.0.clone())).await.doing("finish the request")?
    }
}

impl Shared {
    fn teach_redactor(&self) -> Result<()> {
        let redactor = &self.redactor;
        [&self.mcp_token, &self.dashboard_token].iter().for_each(|token| redactor.secret(&token.value()));
        let is_secret = |name: &str| ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end));
        self.env
            .iter()
            .filter(|(name, value)| is_secret(name) && value.len() >= 12)
            .for_each(|(_, value)| redactor.secret(value));
        redactor.folder(&self.home.desks("").components().collect::<PathBuf>(), 2, ".");
        redactor.folder(&self.home.scratch("").components().collect::<PathBuf>(), 1, ".");
        redactor.folder(&self.home.root, 0, "<agentloop>");
        redactor.folder(&self.home.temp, 1, "<temp>");
        machine::user_home(&self.env).iter().for_each(|home| redactor.folder(home, 0, "~"));
        self.projects.holdouts().iter().for_each(|holdout| redactor.folder(holdout, 0, "<holdout>"));
        let configured = self.config.projects.iter().flat_map(|(folder, project)| {
            std::iter::once(folder).chain(&project.readable_paths).chain(&project.writable_paths)
        });
        let roots = self.config.project_roots.iter().chain(&self.config.roots_as_written);
        let named = configured.chain(roots).chain(self.config.engine_paths.values());
        named.for_each(|folder| redactor.project(folder));
        self.store.read(|db| db.folders())?.iter().for_each(|folder| redactor.project(folder.as_ref()));
        Ok(())
    }

    pub fn git(&self) -> Result<&Git> {
        self.git.as_ref().map_err(Clone::clone)
    }

    pub fn find(&self, prefix: &str) -> Result<String> {
        if self.held(prefix).is_some() { Ok(prefix.into()) } else { self.store.read(|db| db.find_run(prefix)) }
    }

    pub fn held(&self, id: &str) -> Option<Arc<Run>> {
        lock(&self.runs).get(id)?.upgrade()
    }

    /// Makes `run` the handle on its id, unless there is one.
    pub fn hold(&self, run: Arc<Run>) -> Arc<Run> {
        hold(&mut lock(&self.runs), run)
    }

    /// In launch order.
    pub fn live(&self) -> Vec<Arc<Run>> {
        let mut live: Vec<_> = lock(&self.runs).values().filter_map(Weak::upgrade).collect();
        live.retain(|run| run.status().is_live());
        live.sort_by_key(|run| run.order);
        live
    }

    pub fn run(&self, id: &str) -> Result<Arc<Run>> {
        // Locked throughout, or another handle could change the run and go between the read and the hold.
        let mut runs = lock(&self.runs);
        if let Some(run) = runs.get(id).and_then(Weak::upgrade) {
            return Ok(run);
        }
        let stored = self.store.read(|db| db.load_run(id))?;
        let record: Record = serde_json::from_str(&stored.state).map_err(unreadable)?;
        let spec = self.spec(id)?;
        let occupies = (spec.brief.place != Place::Worktree).then_some(spec.folder);
        Ok(hold(&mut runs, Run::new(stored.seq, occupies, at_rest(stored.view), record)))
    }

    pub fn view(&self, id: &str) -> Result<RunView> {
        match self.held(id) {
            Some(run) => Ok(run.view.borrow().clone()),
            None => Ok(at_rest(self.store.read(|db| db.load_run(id))?.view)),
        }
    }

    pub fn spec(&self, id: &str) -> Result<Spec> {
        serde_json::from_str(&self.store.read(|db| db.spec(id))?).map_err(unreadable)
    }

    /// Counts changes, so that a view of the whole can be reused while there are none.
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::SeqCst)
    }

    pub fn outdate(&self) {
        self.version.fetch_add(1, Ordering::SeqCst);
    }

    pub fn changed(&self, run: Option<&str>) {
        self.outdate();
        self.tell(run, false);
    }

    pub fn tell(&self, run: Option<&str>, transcript: bool) {
        if self.changes.receiver_count() > 0 {
            let _ = self.changes.send(Change { run: run.map(str::to_owned), transcript });
        }
    }
}

fn hold(runs: &mut HashMap<String, Weak<Run>>, run: Arc<Run>) -> Arc<Run> {
    runs.retain(|_, run| run.strong_count() > 0);
    let run = runs.get(&run.id).and_then(Weak::upgrade).unwrap_or(run);
    runs.insert(run.id.clone(), Arc::downgrade(&run));
    run
}

/// The view of a run that nothing is working on: a landing that was under way did not outlive its daemon.
fn at_rest(mut view: RunView) -> RunView {
    if let Some(landing) = view.landing.as_mut().filter(|landing| landing.status == LandingStatus::Checking) {
        landing.status = LandingStatus::Refused;
        landing.reason = Some("The daemon stopped while the checks ran. Land it again.".into());
        view.landable = true;
    }
    view
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::conflict(
        format!("The run's stored state cannot be read: {error}."),
        "Its work is on its branch and under refs/agentloop/. Launch it again.",
    )
}
