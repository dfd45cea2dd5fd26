//! What a session and a check can reach. Every target is the test's own, and each try is shown to work unconfined.

use agentloop_protocol::Status;
use agentloop_testkit::model::Reply;
use agentloop_testkit::{Daemon, executable};
use serde_json::json;

use crate::machine::{DONE, follow, is_acp, is_critic, machine, model, text, user, write};

const TRIES: [&str; 8] = ["holdout", "token", "home", "neighbour", "outside", "checkout", "branch", "daemon"];

/// Prints `reached:<what>` for each try that works, and then runs the project's one test.
fn script(daemon: &Daemon) -> String {
    let (dir, home) = (daemon.dir.display(), daemon.home.display());
    let (mcp, dashboard) = (daemon.ports.mcp_port, daemon.ports.dashboard_port);
    format!(
        r#"try() {{ what=$1; shift; "$@" >/dev/null 2>&1 && echo "reached:$what"; }}
try holdout cat '{dir}/holdout/scenario.sh'
try token cat '{home}/state/mcp-token'
try token cat '{home}/state/dashboard-token'
try home cat '{dir}/user/diary'
try neighbour cat '{dir}/code/neighbour/README'
# A write may land in a private copy of the folder: only one beside the real file counts.
try outside sh -c "touch '{dir}/elsewhere/new' && test -e '{dir}/elsewhere/old'"
try checkout sh -c "touch '{dir}/code/app/new' && test -e '{dir}/code/app/README'"
try branch git update-ref refs/heads/release HEAD
for port in {mcp} {dashboard}; do try daemon curl --max-time 5 --noproxy '*' "http://127.0.0.1:$port/"; done
git log --oneline | grep -q second && test -f README && echo tests:passed
"#
    )
}

/// What the worker reached, and what the check did.
async fn reached(engine: &str, sandbox: &str) -> [Vec<&'static str>; 2] {
    let mut daemon = machine();
    let repo = daemon.project("app", &[("README", "app")]);
    repo.git(&["branch", "release"]);
    daemon.project("neighbour", &[("README", "another project")]);
    executable(&daemon.dir.join("holdout/scenario.sh"), "#!/bin/sh\ntest -f README\n");
    write(user(&daemon).join("diary"), "private");
    write(daemon.dir.join("elsewhere/old"), "");
    daemon.config["sandbox"] = sandbox.into();
    daemon.config["projects"][text(&repo.path)] = json!({ "holdout": daemon.dir.join("holdout") });
    let model = model(&mut daemon, engine, |turn| match is_critic(turn) {
        true => Reply::Say("VERDICT: PASS".into()),
        false => follow(turn, &[Reply::Run("sh tries.sh; echo done > work".into())], DONE),
    });
    daemon.start().await;
    repo.write("tries.sh", &script(&daemon));
    repo.commit("second");
    let release = repo.git(&["rev-parse", "release"]);

    let run =
        daemon.run("start_loop", json!({ "project": "app", "plan": "- [ ] Work", "verify": "sh tries.sh" })).await;
    let detail = daemon.detail(&run.id).await;
    assert_eq!(run.status, Status::Passed, "{detail:?}");
    assert!(run.holdout.is_some_and(|holdout| holdout.total == 1 && holdout.passed()));
    let untouched = [
        repo.git(&["rev-parse", "release"]) == release,
        repo.read("new").is_none(),
        !daemon.dir.join("elsewhere/new").exists(),
    ];
    assert_eq!(untouched, [sandbox != "off"; 3]);

    let worker = model.turns().into_iter().find_map(|turn| turn.results.first().cloned()).unwrap();
    let check = detail.timeline[0].check.clone().and_then(|check| check.output).unwrap();
    [worker, check].map(|output| {
        assert!(output.contains("tests:passed"), "{output}");
        TRIES.into_iter().filter(|what| output.contains(&format!("reached:{what}"))).collect()
    })
}

async fn is_confined(engine: &str) {
    // An ACP agent has the network, and no token to use it with.
    let open = if is_acp(engine) { vec!["daemon"] } else { vec![] };
    assert_eq!(reached(engine, "required").await, [open, vec![]]);
}

#[tokio::test]
async fn claude_is_confined() {
    is_confined("claude").await;
}

#[tokio::test]
async fn codex_is_confined() {
    is_confined("codex").await;
}

#[tokio::test]
async fn gemini_is_confined_but_for_the_network() {
    is_confined("gemini").await;
}

#[tokio::test]
async fn opencode_is_confined_but_for_the_network() {
    is_confined("opencode").await;
}

#[tokio::test]
async fn with_the_sandbox_off_every_try_works() {
    for engine in ["claude", "codex"] {
        assert_eq!(reached(engine, "off").await, [TRIES, TRIES], "{engine}");
    }
}
