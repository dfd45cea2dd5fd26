//! Daemons, projects and histories to measure against.

use std::fs;

use agentloop_protocol::RunView;
use agentloop_testkit::{Daemon, Repo, http};
use serde_json::{Value, json};

use crate::engine::{self, Script, Session};

/// A daemon with the instant engine, which it has already probed.
pub async fn start(slots: usize) -> Daemon {
    let mut daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    fs::copy(std::env::current_exe().unwrap(), daemon.dir.join(engine::PATH)).unwrap();
    daemon.config["maxConcurrent"] = slots.into();
    direct(&daemon, Script::default());
    daemon.start().await;
    daemon.mcp.call("agentloop_status", json!({})).await;
    daemon
}

pub fn direct(daemon: &Daemon, script: Script) {
    daemon.script(&serde_json::to_string(&script).unwrap());
}

/// The sessions of a run, oldest first.
pub fn sessions(daemon: &Daemon, run: &str) -> Vec<Session> {
    let log = fs::read_to_string(daemon.dir.join(engine::LOG)).unwrap();
    let all = log.lines().map(|line| serde_json::from_str::<Session>(line).unwrap());
    all.filter(|session| session.run == run).collect()
}

/// Waits for a run to succeed. It does not poll, which would take time from what is being measured.
pub async fn succeeded(daemon: &Daemon, id: &str) -> RunView {
    loop {
        let run = daemon.api(&format!("run?id={id}&waitSeconds=45"), None).await.unwrap();
        let run: RunView = serde_json::from_value(run).unwrap();
        if run.needs_user() || !run.status.is_live() {
            assert!(run.status.is_success(), "{:?}: {:?}", run.status, run.reason);
            return run;
        }
    }
}

pub async fn run(daemon: &Daemon, tool: &str, arguments: Value) -> RunView {
    succeeded(daemon, &daemon.launch(tool, arguments).await).await
}

/// A task that no earlier one repeats.
pub fn task(project: Option<&str>) -> Value {
    json!({"prompt": "Write a part", "project": project, "requestId": engine::now().to_string()})
}

pub fn plan(items: usize) -> String {
    let item =
        |n| format!("- [ ] Write part {n:03}\n  It reads its input, checks it, and has a test for each error.\n");
    format!("# Parts\n\n{}", (1..=items).map(item).collect::<String>())
}

/// A packed repository with files of 1 kB, 50 to a folder, and `more`.
pub fn project(daemon: &mut Daemon, name: &str, files: usize, more: &[(&str, &str)]) {
    let repo = Repo::folder(&daemon.root.join(name), more);
    (0..files).for_each(|n| repo.write(&format!("src/{}/{}/{n}.rs", n / 1_000, n / 50), &engine::source(n, 1_000)));
    repo.git(&["init", "-q", "-b", "main"]);
    // Otherwise git would pack it in the background, during a measurement.
    repo.git(&["config", "gc.auto", "0"]);
    repo.commit("start");
    repo.git(&["gc", "-q"]);
    // git reads a file again for as long as the index is from the same second as the file.
    std::thread::sleep(std::time::Duration::from_secs(1));
    repo.git(&["update-index", "--refresh", "--force-write-index"]);
    // The daemon may have closed an idle connection meanwhile, and the client has had no turn to notice.
    daemon.mcp.http = http();
}

/// Brings the past runs up to `total`: 30 are real, and the rest are copies of all the rows of one of them.
pub async fn history(daemon: &mut Daemon, total: u32) {
    let db = rusqlite::Connection::open(daemon.home.join("state/agentloop.db")).unwrap();
    let count = || db.query_row("SELECT count(*) FROM runs", [], |row| row.get::<_, u32>(0)).unwrap();
    while count() < 30 {
        run(daemon, "dispatch_task", task(None)).await;
    }
    daemon.interrupt();
    let text = |sql: &str| db.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    let (model, from) = (text("SELECT id FROM runs WHERE folder IS NULL ORDER BY seq DESC"), count());
    for (table, key) in [("runs", "id"), ("specs", "run"), ("states", "run"), ("sessions", "run"), ("events", "run")] {
        let columns = text(&format!("SELECT group_concat(name) FROM pragma_table_info('{table}') WHERE name != 'seq'"));
        let renamed = |column| format!("iif(instr({column}, ?1), replace({column}, ?1, printf('0%09d', i)), {column})");
        let values = columns.split(',').map(renamed).collect::<Vec<_>>().join(", ");
        let copy = format!(
            "WITH RECURSIVE n (i) AS (SELECT {from} UNION ALL SELECT i + 1 FROM n WHERE i < {total})
             INSERT INTO {table} ({columns}) SELECT {values} FROM n, {table} WHERE {key} = ?1 AND i < {total}"
        );
        db.execute(&copy, [&model]).unwrap();
    }
    assert_eq!(count(), total.max(from));
    drop(db);
    daemon.start().await;
}
