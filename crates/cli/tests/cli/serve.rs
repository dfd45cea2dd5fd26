use std::net::TcpListener;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::shown::{stderr, stdout};
use crate::user::{PLAN, User};

#[tokio::test]
async fn a_second_serve_hands_over_its_root_or_is_refused() {
    let (mut user, _) = User::in_project("").await;
    agentloop_testkit::Repo::create(&user.daemon.dir.join("user/more/shop"), &[("PLAN.md", PLAN)]);
    user.types(&["serve"]);
    user.types(&["serve", "~/nowhere"]);
    user.types(&["serve", "~/more"]);
    user.types(&["serve", "../../user/more/"]);
    user.types(&["prune"]);
    insta::assert_snapshot!(user.session());

    let dry = user.daemon.mcp.call("start_loop", json!({"project": "shop", "dryRun": true})).await;
    assert_eq!(dry["problems"], json!([]));
    let mut wanted = user.daemon.config.clone();
    wanted["projectRoots"] = json!([user.daemon.root, user.daemon.dir.join("user/more")]);
    let saved: Value = serde_json::from_slice(&std::fs::read(user.daemon.home.join("config.json")).unwrap()).unwrap();
    assert_eq!(saved, wanted);
}

#[tokio::test]
async fn no_secret_reaches_the_log_and_a_signal_ends_it_cleanly() {
    let (mut user, _) = User::in_project("").await;
    let keys = [user.daemon.token("mcp"), user.daemon.token("dashboard")];
    user.daemon.mcp.url += &format!("?key={}", keys[0]);
    user.daemon.mcp.call("agentloop_status", json!({})).await;
    user.daemon.interrupt();
    let log = user.daemon.log();
    assert!(log.contains("dashboard on http://127.0.0.1:") && log.contains("stopping"), "{log}");
    assert!(keys.iter().all(|key| !log.contains(key)), "{log}");
}

#[test]
fn a_busy_port_is_named_whoever_starts_the_daemon() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut user = User::new();
    user.daemon.config["mcpBridge"]["port"] = taken.local_addr().unwrap().port().into();
    user.types(&["serve"]);
    user.types(&["status"]);
    insta::assert_snapshot!(user.session());
}

#[test]
fn commands_start_restart_and_stop_a_background_daemon() {
    let mut user = User::new();
    user.types(&["serve", "--stop"]);
    user.types(&["prune"]);
    user.daemon.config["maxConcurrent"] = 3.into();
    user.types(&["prune"]);
    user.types(&["serve", "--restart"]);
    user.types(&["prune"]);
    user.types(&["serve", "--stop"]);
    insta::assert_snapshot!(user.session());
}

#[test]
fn commands_that_race_share_one_daemon() {
    let user = User::new();
    let mut commands: Vec<_> = (0..6).map(|_| user.command(&["open", "--print"])).collect();
    let start = |command: &mut Command| command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let children: Vec<_> = commands.iter_mut().map(start).collect();
    let outputs: Vec<_> = children.into_iter().map(|child| child.unwrap().wait_with_output().unwrap()).collect();
    for output in &outputs {
        assert!(output.status.success(), "{}", stderr(output));
        assert_eq!(output.stdout, outputs[0].stdout);
    }
}

#[tokio::test]
async fn a_stranger_on_a_dead_daemons_port_gets_no_token() {
    let (mut user, _) = User::in_project("").await;
    user.daemon.kill();
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    let port = stranger.local_addr().unwrap().port();
    let stale = json!({"pid": user.daemon.ports.pid, "dashboardPort": port, "mcpPort": port});
    std::fs::write(user.daemon.home.join("state/daemon.json"), stale.to_string()).unwrap();
    user.reads(&["status"]);
    assert!(stranger.accept().is_err());
}

#[tokio::test]
async fn a_root_as_wide_as_the_home_folder_is_pointed_out() {
    let (mut user, _) = User::in_project("").await;
    user.types(&["serve", "~"]);
    user.types(&["serve", "/"]);
    insta::assert_snapshot!(user.session());
    assert_eq!(user.reads(&["doctor"]).matches("To remove it").count(), 2);
}

#[tokio::test]
async fn no_command_hangs_on_a_suspended_daemon() {
    let (user, _) = User::in_project("").await;
    let pid = user.daemon.ports.pid;
    let signal = |name| Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap();
    signal("STOP");
    let commands = [&["status"][..], &["serve", "--stop"], &["serve", "--restart"], &["doctor"], &["mcp"]];
    let start = |words| user.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let outputs = commands.map(start).map(|child| child.wait_with_output().unwrap());
    signal("CONT");
    for output in outputs {
        let said = stdout(&output) + &stderr(&output);
        assert_eq!(output.status.code(), Some(1), "{said}");
        assert!(said.contains("does not answer") && said.contains(&format!("kill process {pid}")), "{said}");
    }
}
