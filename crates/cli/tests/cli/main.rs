//! The built program, used as a person would use it. After a change in wording:
//! `INSTA_UPDATE=always cargo test -p agentloop --test cli`, which rewrites `docs/cli.md` too.
#![expect(clippy::unwrap_used, reason = "helpers of tests")]

mod config;
#[cfg(unix)]
mod connect;
mod demo;
#[cfg(unix)]
mod doctor;
#[cfg(unix)]
mod examples;
mod reference;
#[cfg(unix)]
mod runs;
#[cfg(unix)]
mod serve;
#[cfg(target_os = "linux")]
mod service;
mod shown;
#[cfg(unix)]
mod user;

use std::path::Path;
use std::process::{Command, Stdio};

const BINARY: &str = env!("CARGO_BIN_EXE_agentloop");

/// The program, with `dir` as its every home and none of this machine's settings.
fn sealed(dir: &Path, arguments: &[&str]) -> Command {
    let system = ["PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC"].map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(BINARY);
    command.args(arguments).env_clear().envs(system.into_iter().flatten()).current_dir(dir).stdin(Stdio::null());
    command.envs(["AGENTLOOP_HOME", "HOME", "USERPROFILE", "TMPDIR", "TMP"].map(|name| (name, dir)));
    command
}
