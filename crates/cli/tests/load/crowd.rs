//! Sixty-four loops at once, through crashes, cancels and steering, while clients poll.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::Duration;

use agentloop_protocol::{Kind, Status};
use agentloop_testkit::{Daemon, Mcp, Process, Repo, eventually};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use crate::{GATE, assert_unharmed, close_gate, idle_descriptors, plan, unstarted};

const LOOPS: usize = 64;
const PROJECTS: usize = 8;
const CRASHES: usize = 6;
const STEERING: &str = "Mind the gap";

/// Every worker leaves a process behind, and some are killed once. A session that is done again changes nothing.
const SCRIPT: &str = r#"
[ $ROLE = supervisor ] && say '[{"item":1,"task":"one"},{"item":2,"task":"two"},{"item":3,"task":"three"}]'
if [ $ROLE = worker ]; then
    setsid sleep 600 &
    if [ $ITEM = 0 ]; then echo 1000 >value; else echo $ITEM >item-$ITEM.txt; fi
    : >"$LOG/at-work/$AGENTLOOP_RUN"
    GATE
    told Fragile && once "$AGENTLOOP_RUN" && kill -9 $$
    report done
fi"#;

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_run_ends_rightly_and_nothing_is_lost_or_left() {
    let mut dice = Dice(std::env::var("LOAD_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut daemon = unstarted(&SCRIPT.replace("GATE", GATE));
    daemon.config["maxConcurrent"] = LOOPS.into();
    let repos: Vec<Repo> = (0..PROJECTS).map(|n| daemon.project(&format!("p{n}"), &[("value", "9000")])).collect();
    daemon.start().await;
    daemon.config["mcpBridge"]["port"] = daemon.ports.mcp_port.into();

    let (ids, gate) = gather(&daemon, "stormy", 3).await;
    let mut acknowledged = BTreeSet::new();
    let steered: Vec<&String> = ids.iter().filter(|_| dice.below(4) == 0).collect();
    for id in &steered {
        let sent = daemon.mcp.call("send_message", json!({"run": id, "text": STEERING})).await;
        acknowledged.insert((sent["id"].to_string(), json!(STEERING).to_string()));
    }
    let (tell, mut told) = unbounded_channel();
    let mut clients = JoinSet::new();
    for _ in 0..4 {
        clients.spawn(poll(daemon.mcp.clone(), ids.clone(), Dice(dice.below(1 << 30) as u64), tell.clone()));
    }
    gate.unlock().unwrap();

    let mut cancelled = BTreeSet::new();
    for _ in 0..CRASHES {
        let due = sessions(&daemon) + 5 + dice.below(40);
        // A machine with many cores may be through before the last crash.
        let over = async || daemon.api("status", None).await.unwrap()["live"] == json!([]);
        eventually("more sessions", async || (sessions(&daemon) >= due || over().await).then_some(())).await;
        let victim = &ids[dice.below(LOOPS)];
        if daemon.mcp.result("control_run", json!({"id": victim, "action": "cancel"})).await["isError"] != true {
            cancelled.insert(victim);
        }
        daemon.restart().await;
    }
    for (n, id) in ids.iter().enumerate() {
        let (run, repo) = (daemon.ended(id).await, &repos[n % PROJECTS]);
        if run.status == Status::Cancelled {
            let kept = repo.git(&["log", "--format=%H", &format!("--glob=refs/agentloop/{id}/*"), "^main"]);
            assert!(cancelled.contains(id) && !kept.is_empty(), "{run:#?}");
        } else if run.kind == Kind::Metric {
            assert_eq!(run.status, Status::Passed, "{run:#?}");
            assert_eq!(repo.show(run.branch.as_ref().unwrap(), "value").unwrap(), "1000");
        } else {
            assert_unharmed(&run, repo);
            assert!(run.kind != Kind::Plan || repo.subjects(run.branch.as_ref().unwrap()).len() == 3, "{run:#?}");
        }
    }
    let all = daemon.sessions();
    for id in steered.into_iter().filter(|id| !cancelled.contains(id)) {
        let last = all.iter().rfind(|session| session.run == *id).unwrap();
        assert!(last.prompt.contains(STEERING) || last.item == 0, "{last:#?}");
    }

    clients.abort_all();
    while let Some(client) = clients.join_next().await {
        assert!(client.unwrap_err().is_cancelled());
    }
    acknowledged.extend(std::iter::from_fn(|| told.try_recv().ok()));
    let lost: Vec<_> = acknowledged.difference(&stored_messages(&daemon).await).cloned().collect();
    assert!(acknowledged.len() > LOOPS && lost.is_empty(), "of {}, lost {lost:?}", acknowledged.len());
    assert_nothing_is_left(&mut daemon, &repos).await;
    println!("{} sessions, {} cancels and {} messages.", all.len(), cancelled.len(), acknowledged.len());

    let mut held = Vec::new();
    for wave in 0..3 {
        let (ids, gate) = gather(&daemon, &format!("calm {wave}"), 1).await;
        gate.unlock().unwrap();
        for id in &ids {
            daemon.reaches(id, Status::Passed).await;
        }
        assert_nothing_is_left(&mut daemon, &repos).await;
        held.push(Process(daemon.ports.pid).mib("RssAnon"));
    }
    println!("Private memory after each further {LOOPS} loops: {held:.1?} MiB.");
    assert!(held[2] < held[1] + 3.0, "{held:?}");
}

/// Launches loops of every kind, and returns when all are at work at once, held at the gate.
async fn gather(daemon: &Daemon, wave: &str, items: usize) -> (Vec<String>, File) {
    let (gate, at_work) = (close_gate(daemon), daemon.dir.join("log/at-work"));
    fs::create_dir_all(&at_work).unwrap();
    let mut ids = Vec::new();
    for n in 0..LOOPS {
        let text = format!("{}\n\n{}", if n % 5 == 0 { "Fragile" } else { "Sturdy" }, plan(items));
        let (tool, mut arguments) = match n % 7 {
            0 => ("start_goal_loop", json!({"goal": text, "maxWorkers": 2})),
            1 => (
                "start_metric_loop",
                json!({
                    "goal": "Lower it", "evalCommand": "echo METRIC cost=$(cat value)", "metric": "cost",
                    "direction": "lower", "filesInScope": ["value"], "threshold": 1000,
                }),
            ),
            _ => ("start_loop", json!({"plan": text})),
        };
        (arguments["project"], arguments["requestId"]) =
            (format!("p{}", n % PROJECTS).into(), format!("{wave} {n}").into());
        ids.push(daemon.launch(tool, arguments).await);
    }
    eventually("every loop's worker", async || ids.iter().all(|id| at_work.join(id).exists()).then_some(())).await;
    (ids, gate)
}

fn sessions(daemon: &Daemon) -> usize {
    fs::read_to_string(daemon.dir.join("log/sessions")).unwrap().lines().count()
}

/// Reads and writes until it is aborted, and tells of each message that the daemon acknowledged.
async fn poll(mcp: Mcp, ids: Vec<String>, mut dice: Dice, acknowledged: UnboundedSender<(String, String)>) {
    loop {
        let (id, text) = (&ids[dice.below(LOOPS)], json!(format!("Note {}", dice.0)));
        let (tool, arguments) = match dice.below(5) {
            0 => ("agentloop_status", json!({})),
            1 => ("get_run", json!({"id": id})),
            2 => ("read_run", json!({"id": id, "part": "report"})),
            3 => ("send_message", json!({"text": text, "run": id, "kind": "results"})),
            _ => ("send_message", json!({"text": text})),
        };
        // It fails while the daemon is down.
        if let Ok(answer) = mcp.request("tools/call", json!({"name": tool, "arguments": arguments})).await {
            let result = &answer["result"];
            assert!(result.is_object() && result["isError"] != true, "{tool}: {answer}");
            if tool == "send_message" {
                acknowledged.send((result["structuredContent"]["id"].to_string(), text.to_string())).unwrap();
            }
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn stored_messages(daemon: &Daemon) -> BTreeSet<(String, String)> {
    let (mut stored, mut path) = (BTreeSet::new(), Some("messages".to_owned()));
    while let Some(next) = path {
        let page: Value = daemon.api(&next, None).await.unwrap();
        stored.extend(
            page["rows"].as_array().unwrap().iter().map(|row| (row["id"].to_string(), row["text"].to_string())),
        );
        path = page["cursor"].as_str().map(|cursor| format!("messages?cursor={cursor}"));
    }
    stored
}

async fn assert_nothing_is_left(daemon: &mut Daemon, repos: &[Repo]) {
    idle_descriptors(daemon).await;
    assert_eq!(Process::working_in(&daemon.dir), [Process(daemon.ports.pid)]);
    File::open(daemon.home.join("state/jobs-lock")).unwrap().try_lock().expect("a keeper is left");
    let names = |dir| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    assert_eq!(names(daemon.home.join("work/runs")), [""; 0]);
    let temp: Vec<_> =
        names(daemon.dir.join("tmp")).iter().map(|own| names(daemon.dir.join("tmp").join(own))).collect();
    assert_eq!(temp, [[""; 0]]);
    for repo in repos {
        assert_eq!(names(repo.path.join(".git/worktrees")), [""; 0]);
        let scratch =
            names(repo.path.join(".git")).into_iter().find(|name| name.to_string_lossy().contains("agentloop"));
        assert_eq!(scratch, None);
        repo.git(&["fsck", "--no-dangling"]);
    }
}
