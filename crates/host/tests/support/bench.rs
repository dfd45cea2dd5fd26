//! A temporary home, workspace and agentloop home, with ways to run jobs in them.
#![allow(dead_code, reason = "each test target uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use agentloop_host::keeper::Keeper;
use agentloop_host::reach::{Needs, Reach};
use agentloop_host::{check, machine};
use agentloop_protocol::{CheckCommand, CheckJob, CheckOutcome, Env, Site};
use tokio_util::sync::CancellationToken;

pub const HELPER: &str = env!("CARGO_BIN_EXE_test-keeper");

pub fn keeper() -> Keeper {
    Keeper::new(HELPER.into())
}

pub struct Bench {
    _guard: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub agentloop_home: PathBuf,
    pub dir: PathBuf,
    pub temp: PathBuf,
    /// The daemon's environment.
    pub env: Env,
}

impl Bench {
    pub fn new() -> Self {
        let guard = tempfile::tempdir().unwrap();
        let root = machine::canonical(guard.path()).unwrap();
        let home = root.join("home");
        let agentloop_home = home.join(".local/share/agentloop");
        let (dir, temp) = (agentloop_home.join("work/my trée"), agentloop_home.join("work/temp"));
        for folder in [&dir, &temp] {
            fs::create_dir_all(folder).unwrap();
        }
        let inherited = ["PATH", "PATHEXT", "SystemRoot", "ComSpec"];
        let mut env: Env =
            inherited.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))).collect();
        env.extend(["HOME", "USERPROFILE"].map(|name| (name.into(), text(&home))));
        Self { _guard: guard, root, home, agentloop_home, dir, temp, env }
    }

    pub fn needs(&self) -> Needs<'_> {
        Needs {
            dir: &self.dir,
            top: &self.dir,
            temp: &self.temp,
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            network: false,
            fetching: false,
            denied_ports: Vec::new(),
            confined: true,
        }
    }

    pub fn site(&self, needs: Needs) -> Site {
        Reach::new(&self.env, &self.agentloop_home).site(needs)
    }

    pub fn job(&self, needs: Needs, script: &str) -> CheckJob {
        CheckJob { site: self.site(needs), command: CheckCommand::Shell(script.into()), timeout_ms: 600_000 }
    }

    pub async fn run(&self, needs: Needs<'_>, script: &str) -> CheckOutcome {
        run(&self.job(needs, script)).await
    }

    /// The output of a script that must pass.
    pub async fn pass(&self, needs: Needs<'_>, script: &str) -> String {
        let result = self.run(needs, script).await.result;
        let output = result.output.unwrap_or_default();
        assert!(result.passed, "`{script}` ended with {:?}:\n{output}", result.exit_code);
        output
    }
}

pub async fn run(job: &CheckJob) -> CheckOutcome {
    check::run(&keeper(), job, &CancellationToken::new()).await.unwrap()
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().into()
}

pub fn write(folder: &Path, name: &str, content: &str) -> PathBuf {
    let file = folder.join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file
}

/// A child process writes it: a file that this process held open while another test forked could not be run.
#[cfg(unix)]
pub fn script(folder: &Path, name: &str, body: &str) -> PathBuf {
    let file = folder.join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let mut writer = std::process::Command::new("sh");
    assert!(
        writer.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$0" > "$1""#, body]).arg(&file).status().unwrap().success()
    );
    machine::make_executable(&file).unwrap();
    file
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
