//! The bridge under MCP's official tools. It needs Node 24 on `PATH`, and `AGENTLOOP_TEST_TOOLS` naming the
//! `node_modules/.bin` of `.ci/tools`.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod conformance;
mod inspector;
mod sign_in;

use std::path::PathBuf;
use std::process::{Output, Stdio};

use agentloop_testkit::{Daemon, PATIENCE};
use tokio::process::Command;

fn unstarted() -> Daemon {
    let daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    daemon.project("invoices", &[("README.md", "Invoices.\n")]);
    daemon
}

fn tools() -> PathBuf {
    std::env::var_os("AGENTLOOP_TEST_TOOLS").expect("AGENTLOOP_TEST_TOOLS must name .ci/tools/node_modules/.bin").into()
}

/// Node, in the daemon's sealed environment.
fn node(daemon: &Daemon) -> Command {
    let mut node = Command::new("node");
    node.env_clear().envs(&daemon.env).current_dir(&daemon.dir).stdin(Stdio::null()).kill_on_drop(true);
    node
}

async fn finish(command: &mut Command) -> Output {
    tokio::time::timeout(PATIENCE, command.output()).await.unwrap().expect("Node 24 must be on PATH")
}

/// The standard output of a command that must succeed, with no warning.
async fn succeed(command: &mut Command) -> String {
    let output = finish(command).await;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stderr.is_empty(), "{stdout}\n{stderr}");
    stdout.into()
}
