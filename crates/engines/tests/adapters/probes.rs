//! Probes, against shell scripts that stand in for the CLIs.

use std::process::Command;

use agentloop_protocol::{EngineStatus, SandboxMode, Spawn};

use crate::Bench;

/// Another process writes the script: a file that a test thread holds open cannot be run.
fn stand_in(bench: &mut Bench, name: &str, cases: &str) {
    let path = bench.root.path().join(name);
    let script = format!("#!/bin/sh\ncase $1 in\n{cases}\nesac\n");
    let write =
        Command::new("sh").args(["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#]).arg(&path).arg(script).status();
    assert!(write.unwrap().success());
    bench.config.engine_paths.insert(name.into(), path);
}

fn unconfined() -> Bench {
    let mut bench = Bench::new();
    bench.config.sandbox = SandboxMode::Off;
    bench
}

async fn probe(bench: &Bench, name: &str) -> (EngineStatus, Option<Spawn>) {
    let engine = bench.registry().get(name).unwrap();
    (engine.probe().await, engine.start(&bench.job).ok().map(|start| start.spawn))
}

#[tokio::test]
async fn a_key_is_withheld_from_an_engine_with_a_login_unless_config_wants_it() {
    for (name, key, login) in [
        ("claude", "ANTHROPIC_API_KEY", r#"auth) echo 'hello {"loggedIn":true,"authMethod":"claude.ai"} bye';;"#),
        ("codex", "CODEX_API_KEY", "login) echo 'Logged in using ChatGPT' >&2;;"),
    ] {
        let mut bench = unconfined();
        stand_in(&mut bench, name, &format!("--version) echo tool v1.2.3;;\n{login}"));
        bench.env.insert(key.into(), "k".into());
        for (use_api_key, billing) in [(false, "subscription"), (true, "API key")] {
            bench.config.billing.use_api_key = use_api_key;
            let (status, spawn) = probe(&bench, name).await;
            assert_eq!((status.ready, status.version.as_deref()), (true, Some("1.2.3")));
            assert!(status.billing.unwrap().starts_with(billing));
            assert_eq!(spawn.unwrap().env.contains_key(key), use_api_key);
        }
    }
}

#[tokio::test]
async fn a_key_is_a_fallback_only_until_a_probe_finds_a_login() {
    let mut bench = unconfined();
    bench.env.insert("ANTHROPIC_API_KEY".into(), "k".into());
    stand_in(&mut bench, "claude", r#"auth) echo '{"loggedIn":false}';;"#);
    let engine = bench.registry().get("claude").unwrap();
    assert!(engine.probe().await.ready && engine.falls_back_on_key());
    stand_in(&mut bench, "claude", r#"auth) echo '{"loggedIn":true}';;"#);
    assert!(engine.probe().await.ready && !engine.falls_back_on_key());
}

#[tokio::test]
async fn a_problem_comes_with_its_remedy_and_strange_output_is_no_problem() {
    for (name, cases, remedy) in [
        ("claude", r#"auth) echo '{"loggedIn":false}'; exit 1;;"#, Some("claude auth login")),
        ("codex", "login) echo 'Not logged in' >&2; exit 1;;", Some("codex login")),
        ("claude", "*) echo 'not installed' >&2; exit 1;;", Some("npm install -g @anthropic-ai/claude-code")),
        ("gemini", "*) echo 1.0;;", Some("sign in")),
        ("claude", "*) echo wrapped;;", None),
        ("codex", "*) echo wrapped;;", None),
    ] {
        let mut bench = unconfined();
        stand_in(&mut bench, name, cases);
        let (status, _) = probe(&bench, name).await;
        assert_eq!(status.ready, remedy.is_none(), "{status:?}");
        assert!(status.remedy.unwrap_or_default().contains(remedy.unwrap_or_default()), "{cases}");
    }
    let mut bench = unconfined();
    bench.config.engine_paths.clear();
    assert_eq!(probe(&bench, "codex").await.0.problem.unwrap(), "The program `codex` was not found.");
}

#[tokio::test]
async fn a_sandbox_that_cannot_start_is_found_before_any_session() {
    let mut bench = Bench::new();
    let broken = "echo 'bwrap: no namespaces' >&2; exit 1;;";
    stand_in(&mut bench, "codex", &format!("sandbox) {broken}"));
    stand_in(&mut bench, "claude", "");
    stand_in(&mut bench, "socat", "");
    stand_in(&mut bench, "bwrap", &format!("*) {broken}"));
    bench.env.insert("PATH".into(), bench.root.path().display().to_string());
    for name in if cfg!(target_os = "linux") { &["codex", "claude"][..] } else { &["codex"] } {
        let (status, _) = probe(&bench, name).await;
        assert!(!status.ready && status.problem.unwrap().contains("no namespaces"));
    }
}
