//! A person at a shell, whose session becomes a snapshot.

use std::path::PathBuf;
use std::process::{Command, Output};

use agentloop_testkit::{Daemon, Repo};
use serde_json::Value;

use crate::shown::{stderr, stdout, steady};

pub const PLAN: &str = "# CSV export\n\n- [ ] Write the header\n- [ ] Write the rows\n";

pub struct User {
    pub daemon: Daemon,
    pub cwd: PathBuf,
    session: String,
}

impl User {
    /// No daemon is running yet.
    pub fn new() -> Self {
        let daemon = Daemon::new(crate::BINARY);
        Self { cwd: daemon.dir.clone(), daemon, session: String::new() }
    }

    /// In a project with [`PLAN`], with the daemon up and sessions that follow `script`.
    pub async fn in_project(script: &str) -> (Self, Repo) {
        let mut user = Self::new();
        let repo = user.daemon.project("invoices", &[("PLAN.md", PLAN)]);
        repo.git(&["config", "user.name", "User"]);
        repo.git(&["config", "user.email", "user@example.com"]);
        user.cwd = repo.path.clone();
        user.daemon.script(script);
        user.daemon.start().await;
        (user, repo)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.daemon.command(arguments);
        command.current_dir(&self.cwd);
        command
    }

    /// Runs a command and records it.
    pub fn types(&mut self, arguments: &[&str]) -> Output {
        let output = self.command(arguments).output().unwrap();
        let words =
            arguments.iter().map(|word| if word.contains(' ') { format!("{word:?}") } else { word.to_string() });
        self.session += &format!("$ agentloop {}\n{}", words.collect::<Vec<_>>().join(" "), stdout(&output));
        self.session.extend(stderr(&output).lines().map(|line| format!("! {line}\n")));
        self.session.extend(output.status.code().filter(|code| *code != 0).map(|code| format!("[exit {code}]\n")));
        self.session += "\n";
        output
    }

    /// The output of a command that must succeed, off the record.
    pub fn reads(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {}{}", stdout(&output), stderr(&output));
        stdout(&output).trim_end().to_owned()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.reads(&[arguments, &["--json"]].concat())).unwrap()
    }

    /// All that was typed so far, with runs numbered in the order of their launch.
    pub fn session(&self) -> String {
        let mut session = self.session.clone();
        if self.daemon.home.join("state/daemon.json").exists() {
            let runs = self.json(&["status", "--last", "99"]);
            for (at, run) in runs.as_array().unwrap().iter().rev().enumerate() {
                session = session.replace(run["id"].as_str().unwrap(), &format!("[run {}]", at + 1));
            }
        }
        steady(&session, &self.daemon.dir)
    }
}

impl Drop for User {
    /// A daemon that a command started is no child of the test's.
    fn drop(&mut self) {
        let _ = self.command(&["serve", "--stop"]).output();
    }
}
