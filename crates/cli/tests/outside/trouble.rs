//! Limits, a rejected login, and sessions that are stopped in the middle of a command.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use agentloop_protocol::{RunView, Status};
use agentloop_testkit::model::{Model, Reply};
use agentloop_testkit::{Daemon, Repo, eventually};
use serde_json::json;

use crate::machine::{DONE, KEY, follow, is_critic, machine, model, nothing_is_left, working};

/// A loop of one item, whose worker makes an edit and then meets `trouble`, until that is mended.
struct Troubled {
    daemon: Daemon,
    repo: Repo,
    id: String,
    mended: Arc<AtomicBool>,
    _model: Model,
}

impl Troubled {
    async fn start(mut daemon: Daemon, engine: &str, trouble: Reply) -> Self {
        let repo = daemon.project("app", &[("README", "app")]);
        let mended = Arc::new(AtomicBool::new(false));
        let is_mended = mended.clone();
        let _model = model(&mut daemon, engine, move |turn| match (is_critic(turn), is_mended.load(Relaxed)) {
            (true, _) => Reply::Say("VERDICT: PASS".into()),
            (_, true) => follow(turn, &[Reply::Run("echo > late".into())], DONE),
            _ if turn.results.is_empty() => Reply::Run("echo > early".into()),
            _ => trouble.clone(),
        });
        daemon.start().await;
        let id = daemon.launch("start_loop", json!({ "project": "app", "plan": "- [ ] Work" })).await;
        Self { daemon, repo, id, mended, _model }
    }

    /// The trouble cost no try and no work, and nothing of the engine's is in the checkpoint.
    async fn passes(&self) {
        let run: RunView = self.daemon.reaches(&self.id, Status::Passed).await;
        assert_eq!(run.items[0].tries, 1);
        assert_eq!(self.repo.files(&run.branch.unwrap()), ["README", "early", "late"]);
    }

    async fn passes_when_resumed(&self) {
        self.mended.store(true, Relaxed);
        self.daemon.control(&self.id, "resume").await;
        self.passes().await;
    }

    async fn in_a_command(engine: &str) -> Self {
        let command = "trap '' TERM INT; setsid sleep 600 & sleep 600";
        let troubled = Self::start(machine(), engine, Reply::Run(command.into())).await;
        let sleeping = || working(&troubled.daemon).iter().filter(|(_, name)| name == "sleep").count();
        eventually("both sleeps", async || (sleeping() >= 2).then_some(())).await;
        troubled
    }
}

#[tokio::test]
async fn a_usage_limit_waits_until_the_stated_reset() {
    // Codex words a reset on another day differently, and in the local time of its process.
    for (engine, seconds) in [("claude", 7200), ("codex", 120), ("codex", 3 * 86_400)] {
        let reset = jiff::Timestamp::now().as_second() + seconds;
        let mut daemon = machine();
        daemon.env.insert("TZ".into(), "NPT-5:45".into());
        daemon.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), KEY.into());
        let troubled = Troubled::start(daemon, engine, Reply::UsageLimit(reset)).await;
        let run = troubled.daemon.reaches(&troubled.id, Status::Waiting).await;
        let late = run.until.unwrap() / 1000 - reset;
        assert!((0..=60).contains(&late), "{engine} waits {late} s past the reset: {run:?}");
        nothing_is_left(&troubled.daemon).await;
        troubled.passes_when_resumed().await;
    }
}

#[tokio::test]
async fn a_rejected_key_pauses_with_the_remedy() {
    for (engine, remedy) in [("claude", "claude auth login"), ("codex", "codex login")] {
        let troubled = Troubled::start(machine(), engine, Reply::Unauthorized).await;
        let run = troubled.daemon.reaches(&troubled.id, Status::Paused).await;
        assert!(run.remedy.as_ref().unwrap().contains(remedy), "{run:?}");
        troubled.passes_when_resumed().await;
    }
}

#[tokio::test]
async fn a_cancel_in_the_middle_of_a_command_leaves_nothing_but_the_work() {
    for engine in ["claude", "codex"] {
        let Troubled { daemon, repo, id, .. } = &Troubled::in_a_command(engine).await;
        daemon.control(id, "cancel").await;
        daemon.reaches(id, Status::Cancelled).await;
        nothing_is_left(daemon).await;
        let kept = repo.git(&["log", "--format=", "--name-only", "--glob=refs/agentloop/*"]);
        let mut kept: Vec<_> = kept.split_whitespace().collect();
        kept.sort();
        kept.dedup();
        assert_eq!(kept, ["README", "early"], "{engine}");
    }
}

#[tokio::test]
async fn a_killed_daemon_leaves_no_process_and_its_run_goes_on() {
    for engine in ["claude", "codex"] {
        let mut troubled = Troubled::in_a_command(engine).await;
        troubled.daemon.kill();
        nothing_is_left(&troubled.daemon).await;
        troubled.mended.store(true, Relaxed);
        troubled.daemon.start().await;
        troubled.passes().await;
    }
}

#[tokio::test]
async fn what_a_killed_engine_leaves_behind_never_reaches_a_checkpoint() {
    for engine in ["claude", "codex"] {
        let troubled = Troubled::in_a_command(engine).await;
        troubled.mended.store(true, Relaxed);
        let is_engine = |name: &str| name == engine || name == "claude.exe";
        let pids: Vec<_> =
            working(&troubled.daemon).into_iter().filter(|(_, name)| is_engine(name)).map(|it| it.0).collect();
        assert!(!pids.is_empty());
        std::process::Command::new("sh").args(["-c", &format!("kill -KILL {}", pids.join(" "))]).output().unwrap();
        troubled.passes().await;
        nothing_is_left(&troubled.daemon).await;
    }
}
