//! What the daemon adds to a run: time before and between sessions, and memory.

use std::time::{Duration, Instant};

use agentloop_testkit::{Daemon, Process, eventually, http};
use serde_json::json;
use tokio::time::sleep;

use crate::engine::{Script, now};
use crate::report::Goal::{AtLeast, AtMost};
use crate::report::{against, figure, median, millis};
use crate::scene::{self, direct, plan, project, sessions, succeeded, task};

pub async fn launch() {
    let mut daemon = scene::start(2).await;
    project(&mut daemon, "small", 100, &[]);
    for (project, with) in [(None, "no project"), (Some("small"), "a project of 100 files")] {
        let mut times = Vec::new();
        for _ in 0..31 {
            let sent = now();
            let run = scene::run(&daemon, "dispatch_task", task(project)).await;
            times.push(sessions(&daemon, &run.id)[0].start - sent);
        }
        let (start, mut ids) = (Instant::now(), Vec::new());
        for _ in 0..200 {
            ids.push(daemon.launch("dispatch_task", task(project)).await);
        }
        for id in &ids {
            succeeded(&daemon, id).await;
        }
        let rate = 200e3 / millis(start);
        against(&format!("dispatch_task to the engine's start, {with}"), median(times), "ms", AtMost(20.0), "645 ms");
        against(&format!("A queue of tasks, two slots, {with}"), rate, "/s", AtLeast(60.0), "1.3/s");
    }
}

pub async fn idle() {
    let mut daemon = scene::start(2).await;
    let process = Process(daemon.ports.pid);
    against("Memory after the first answer", process.mib("VmRSS"), "MiB", AtMost(15.0), "83 MiB");
    project(&mut daemon, "small", 100, &[]);
    scene::run(&daemon, "start_loop", json!({"project": "small", "plan": plan(30)})).await;
    daemon.mcp.http = http();
    // The runtime's spare threads leave after ten seconds.
    sleep(Duration::from_secs(12)).await;
    let before = process.sleeps();
    sleep(Duration::from_secs(20)).await;
    against("Memory, idle after a loop of 30 items", process.mib("VmRSS"), "MiB", AtMost(15.0), "83 MiB");
    figure("  of which private, not shared code", process.mib("RssAnon"), "MiB");
    against("Wake-ups in 20 idle seconds", process.sleeps().abs_diff(before) as f64, "", AtMost(0.0), "");
}

pub async fn output() {
    let daemon = scene::start(2).await;
    direct(&daemon, Script { print: 100_000_000, ..Script::default() });
    let mut rates = Vec::new();
    for _ in 0..3 {
        let start = Instant::now();
        let run = scene::run(&daemon, "dispatch_task", task(None)).await;
        rates.push(100e3 / millis(start));
        let stored = daemon.api(&format!("runs/{}/transcript?session=1", run.id), None).await.unwrap();
        assert!(stored["size"].as_u64().unwrap() > 90_000_000);
    }
    against("100 MB of engine output, parsed and stored", median(rates), "MB/s", AtLeast(200.0), "39 MB/s");
    against("Peak memory meanwhile", Process(daemon.ports.pid).mib("VmHWM"), "MiB", AtMost(40.0), "177 MiB");
}

pub async fn steps() {
    let mut daemon = scene::start(2).await;
    for (files, goal, peer) in [(100, 40.0, "5 ms, with no snapshot"), (50_000, 500.0, "")] {
        let name = format!("files-{files}");
        project(&mut daemon, &name, files, &[("PLAN.md", &plan(15))]);
        let sent = now();
        let run = scene::run(&daemon, "start_loop", json!({"project": name})).await;
        let [judging, going_on] = gaps(&daemon, &run.id);
        figure(
            &format!("start_loop to the first worker, {files} files"),
            sessions(&daemon, &run.id)[0].start - sent,
            "ms",
        );
        figure("  the first worker's end to its critic's start", judging[0], "ms");
        against("  a worker's end to its critic's start", median(judging), "ms", AtMost(goal), peer);
        against(
            "  a critic's end to the next worker, with tick and commit",
            median(going_on),
            "ms",
            AtMost(goal),
            peer,
        );
    }
}

/// The milliseconds from a session's end to the next one's start: after workers, and after critics.
pub fn gaps(daemon: &Daemon, run: &str) -> [Vec<f64>; 2] {
    let sessions = sessions(daemon, run);
    let after = |role| {
        sessions.windows(2).filter(|pair| pair[0].role == role).map(|pair| pair[1].start - pair[0].end).collect()
    };
    ["worker", "critic"].map(after)
}

pub async fn goal() {
    let mut daemon = scene::start(2).await;
    project(&mut daemon, "small", 100, &[("GOAL.md", &plan(4))]);
    direct(&daemon, Script { sleep_ms: 2_000, items: 4, ..Script::default() });
    let start = Instant::now();
    assert_eq!(scene::run(&daemon, "start_goal_loop", json!({"project": "small"})).await.cycles, 1);
    against("Four goal items of 2 s each, in one iteration", millis(start) / 1e3, "s", AtMost(3.5), "");
}

pub async fn capacity() {
    const RUNS: usize = 256;
    let mut daemon = scene::start(RUNS).await;
    project(&mut daemon, "small", 100, &[("PLAN.md", &plan(15))]);
    direct(&daemon, Script { sleep_ms: 600_000, ..Script::default() });
    let (process, start) = (Process(daemon.ports.pid), Instant::now());
    for n in 0..RUNS {
        daemon.launch("start_loop", json!({"project": "small", "requestId": n.to_string()})).await;
    }
    let workers = async || (Process::working_in(&daemon.home).len() == RUNS).then_some(());
    eventually("every worker", workers).await;
    figure(&format!("Starting {RUNS} loops in one repository"), millis(start) / 1e3, "s");
    figure("The daemon's memory while all are at work", process.mib("VmRSS"), "MiB");
    figure("Its open descriptors", process.descriptors().len() as f64, "");
    let keepers = process.children().into_iter().map(|child| child.mib("RssAnon"));
    figure("The private memory of all their keepers", keepers.sum(), "MiB");
}
