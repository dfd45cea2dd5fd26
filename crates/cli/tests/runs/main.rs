//! Runs of every kind, through the built binary, with a scripted engine and the sandbox off.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod control;
mod crashes;
mod evidence;
mod goals;
mod landing;
mod meddling;
mod metrics;
mod notices;
mod plans;
mod refusals;
mod repositories;
mod tasks;
mod trouble;
mod upgrades;

use agentloop_protocol::{ItemStatus, RunView};
use agentloop_testkit::{Daemon, Repo};

const TWO_ITEMS: &str = "# Shop\n\n- [ ] Add a cart\n  It holds goods.\n- [ ] Add a till\n";

fn unstarted(script: &str) -> Daemon {
    let daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    daemon.script(script);
    daemon
}

/// A daemon whose sessions run `script`, and its project `shop`.
async fn shop(script: &str, files: &[(&str, &str)]) -> (Daemon, Repo) {
    let mut daemon = unstarted(script);
    let repo = daemon.project("shop", &[&[("README.md", "A shop.\n")], files].concat());
    daemon.start().await;
    (daemon, repo)
}

fn branch(run: &RunView) -> &str {
    run.branch.as_deref().unwrap()
}

fn reason(run: &RunView) -> &str {
    run.reason.as_deref().unwrap_or_default()
}

/// Each item's status and tries.
fn items(run: &RunView) -> Vec<(ItemStatus, u32)> {
    run.items.iter().map(|item| (item.status, item.tries)).collect()
}

/// Starts a loop on [`TWO_ITEMS`] in the project `shop`.
async fn two_items(daemon: &Daemon) -> String {
    daemon.launch("start_loop", serde_json::json!({"project": "shop", "plan": TWO_ITEMS})).await
}

fn is_alive(pid: u32) -> bool {
    std::process::Command::new("sh").args(["-c", &format!("kill -0 {pid} 2>/dev/null")]).status().unwrap().success()
}
