//! The daemon under load, on loopback. These tests assert on outcomes, never on how long anything took.
//!
//! They need Linux, util-linux (`flock`, `prlimit`, `unshare`) and user namespaces.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod clients;
mod crowd;
mod disk;
mod limits;

use std::fs::File;
use std::process::Command;

use agentloop_protocol::{RunView, Status};
use agentloop_testkit::{Daemon, Process, Repo, eventually, http};
use serde_json::json;

/// In a script, waits for as long as the test holds [`close_gate`]. Unlike `await`, it costs nothing meanwhile.
const GATE: &str = r#"flock -s "$LOG/gate" true"#;
/// Past this much private memory, the daemon's allocations fail and it dies.
const CAP_MIB: u64 = 256;

fn unstarted(script: &str) -> Daemon {
    let daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    daemon.script(script);
    daemon
}

fn close_gate(daemon: &Daemon) -> File {
    let gate = File::create(daemon.dir.join("log/gate")).unwrap();
    gate.lock().unwrap();
    gate
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

fn cap_memory(daemon: &Daemon) {
    run(Command::new("prlimit").args([format!("--pid={}", daemon.ports.pid), format!("--data={}", CAP_MIB << 20)]));
}

fn plan(items: usize) -> String {
    (1..=items).map(|item| format!("- [ ] Write part {item}\n")).collect()
}

/// It passed with no try lost, its branch has one line of work for each item, and the user's checkout is as it was.
fn assert_unharmed(run: &RunView, repo: &Repo) {
    assert_eq!(run.status, Status::Passed, "{run:#?}");
    for (item, number) in run.items.iter().zip(1..) {
        let work = repo.show(run.branch.as_ref().unwrap(), &format!("item-{number}.txt"));
        assert!(item.tries == 1 && work.is_some_and(|work| work.starts_with(&number.to_string())), "{run:#?}");
    }
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

/// A loop that is at work, under the cap on memory, for as long as some trouble lasts.
struct Bystander {
    daemon: Daemon,
    repo: Repo,
    id: String,
    gate: File,
}

impl Bystander {
    async fn start(script: &str) -> Self {
        let mut daemon = unstarted(&format!("[ $ROLE$ITEM = worker2 ] && mark waiting && {GATE}\n{script}"));
        let (repo, gate) = (daemon.project("shop", &[("PLAN.md", &plan(3))]), close_gate(&daemon));
        daemon.start().await;
        cap_memory(&daemon);
        let id = daemon.launch("start_loop", json!({"project": "shop"})).await;
        daemon.marked("waiting").await;
        Self { daemon, repo, id, gate }
    }

    /// The user gets an answer on each port, over new connections.
    async fn is_reachable(&mut self) {
        self.daemon.mcp.http = http();
        self.daemon.mcp.call("send_message", json!({"text": "Still there?"})).await;
        assert_eq!(self.daemon.view(&self.id).await.status, Status::Running);
    }

    async fn finishes(mut self) -> Daemon {
        self.is_reachable().await;
        self.gate.unlock().unwrap();
        assert_unharmed(&self.daemon.ended(&self.id).await, &self.repo);
        println!("The daemon's memory peaked at {:.0} MiB.", Process(self.daemon.ports.pid).mib("VmHWM"));
        self.daemon
    }
}

/// What an idle daemon holds open: its database, its lock, its ports and its runtime's own.
async fn idle_descriptors(daemon: &mut Daemon) -> usize {
    const MOST: usize = 24;
    daemon.mcp.http = http();
    let process = Process(daemon.ports.pid);
    let idle = async || Some(process.descriptors().len()).filter(|open| *open <= MOST && process.children().is_empty());
    eventually("the daemon to close its descriptors and reap its children", idle).await
}
