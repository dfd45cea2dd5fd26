//! Every other tool, route and command, on small inputs and on large ones.

use std::process::Stdio;
use std::time::Instant;

use agentloop_testkit::Daemon;
use serde_json::{Value, json};

use crate::engine::Script;
use crate::report::{median, millis, number, timed};
use crate::runs::gaps;
use crate::scene::{self, direct, plan, project, task};

type Rows = Vec<(String, f64)>;

pub async fn measure() {
    println!("  small: 5 items, a diff of 50 kB, a transcript of 200 kB, 100 files, 30 runs");
    println!("  large: 500 items, a diff of 50 MB, a transcript of 200 MB, 50000 files, 100000 runs");
    let small = times(5, 50_000, 200_000, 100, 30).await;
    let large = times(500, 50_000_000, 200_000_000, 50_000, 100_000).await;
    println!("  {:<58}{:>9}{:>9}", "ms", "small", "large");
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        println!("  {what:<58}{:>9}{:>9}", number(small), number(large));
    }
}

async fn times(items: usize, write: usize, print: usize, files: usize, past: u32) -> Rows {
    let mut daemon = scene::start(2).await;
    project(&mut daemon, "tree", files, &[("last.txt", "a needle")]);
    for name in ["plan", "diff"] {
        project(&mut daemon, name, 100, &[("PLAN.md", &plan(items))]);
    }
    let looped = scene::run(&daemon, "start_loop", json!({"project": "plan"})).await.id;
    direct(&daemon, Script { write, print, ..Script::default() });
    let big = scene::run(&daemon, "dispatch_task", task(Some("diff"))).await.id;
    direct(&daemon, Script::default());
    let in_tree = scene::run(&daemon, "dispatch_task", task(Some("tree"))).await.id;
    scene::history(&mut daemon, past).await;

    let [judging, going_on] = gaps(&daemon, &looped).map(median);
    let mut rows =
        vec![("A worker's end to its critic".into(), judging), ("A critic's end to the next worker".into(), going_on)];
    tools(&daemon, &looped, &big, &mut rows).await;
    routes_and_commands(&daemon, &looped, &big, &mut rows).await;
    changes(&daemon, [("the plan", &looped), ("the diff", &big), ("among the files", &in_tree)], &mut rows).await;
    rows
}

async fn tools(daemon: &Daemon, looped: &str, big: &str, rows: &mut Rows) {
    let diff = |cursor: &Value| json!({"id": big, "part": "diff", "cursor": cursor});
    let dry = |project| json!({"project": project, "dryRun": true});
    let last_page = last_cursor(daemon, big).await;
    for (tool, what, arguments) in [
        ("start_loop", "a dry run of the plan", dry("plan")),
        ("start_goal_loop", "a dry run of the same", json!({"project": "plan", "goalFile": "PLAN.md", "dryRun": true})),
        ("dispatch_task", "a dry run among the files", json!({"project": "tree", "prompt": "Go", "dryRun": true})),
        ("get_run", "the plan", json!({"id": looped})),
        ("read_run", "its report", json!({"id": looped, "part": "report"})),
        ("read_run", "its worklog", json!({"id": looped, "part": "worklog"})),
        ("read_run", "the diff's first page", diff(&Value::Null)),
        ("read_run", "the diff's last page, out of turn", diff(&last_page)),
        ("read_run", "the transcript's first page", json!({"id": big, "part": "transcript"})),
        ("read_run", "the transcript's last page", json!({"id": big, "part": "transcript", "cursor": "last"})),
        ("read_project", "a listing", json!({"project": "tree"})),
        ("read_project", "one file", json!({"project": "tree", "path": "last.txt"})),
        ("read_project", "a search with one match", json!({"project": "tree", "search": "needle"})),
        ("read_project", "a search that every line matches", json!({"project": "tree", "search": "find"})),
    ] {
        rows.push((format!("{tool}: {what}"), timed(async || daemon.mcp.call(tool, arguments.clone()).await).await));
    }
    let mut cursor = json!((last_page.as_str().unwrap().parse::<u64>().unwrap() / 2).to_string());
    let turn = async || cursor = daemon.mcp.call("read_run", diff(&cursor)).await["cursor"].take();
    rows.push(("read_run: the diff's next page, from its middle on".into(), timed(turn).await));
    rows.push(("tools/list".into(), timed(async || daemon.mcp.request("tools/list", json!({})).await.unwrap()).await));
}

/// A diff's cursor is an offset into it, so the end is found without turning thousands of pages.
async fn last_cursor(daemon: &Daemon, id: &str) -> Value {
    let whole = daemon.command(&["diff", id]).output().unwrap().stdout;
    let cursor = json!((whole.len() - 1_000).to_string());
    let page = daemon.mcp.call("read_run", json!({"id": id, "part": "diff", "cursor": cursor})).await;
    assert!(page["cursor"].is_null() && page.to_string().contains("part-.txt"), "{page}");
    cursor
}

async fn routes_and_commands(daemon: &Daemon, looped: &str, big: &str, rows: &mut Rows) {
    let named = |text: &str| text.replace("PLAN", looped).replace("BIG", big);
    for path in [
        "state",
        "runs",
        "runs?status=failed",
        "runs?kind=plan",
        "runs?search=nothing",
        "detail?id=PLAN",
        "events?run=PLAN",
        "messages",
        "runs/BIG/transcript?session=1",
    ] {
        rows.push((format!("GET /api/{path}"), timed(async || daemon.api(&named(path), None).await.unwrap()).await));
    }
    for line in [
        "status",
        "status PLAN",
        "log PLAN --report",
        "log BIG",
        "diff BIG",
        "export PLAN",
        "say hello --chat",
        "prune --dry-run",
    ] {
        let words = named(line);
        let mut command = daemon.command(&words.split(' ').collect::<Vec<_>>());
        command.stdout(Stdio::null());
        let run = async || command.output().inspect(|output| assert!(output.status.success(), "{line}: {output:?}"));
        rows.push((format!("agentloop {line}"), timed(run).await));
    }
}

/// What can be done only once, and how soon a listener hears of a change.
async fn changes(daemon: &Daemon, landings: [(&str, &str); 3], rows: &mut Rows) {
    for (what, id) in landings {
        let start = Instant::now();
        assert_eq!(daemon.mcp.call("land_run", json!({"id": id})).await["landing"]["status"], "landed");
        rows.push((format!("land_run: {what}"), millis(start)));
    }
    direct(daemon, Script { sleep_ms: 600_000, ..Script::default() });
    let id = daemon.launch("start_loop", json!({"project": "diff"})).await;
    daemon.until(&id, |run| run.activity.as_ref().is_some_and(|activity| activity.contains("worker"))).await;

    let stream = daemon.mcp.http.get(format!("http://127.0.0.1:{}/api/stream", daemon.ports.dashboard_port));
    let mut stream = stream.bearer_auth(daemon.token("dashboard")).send().await.unwrap();
    stream.chunk().await.unwrap();
    let steer = async || daemon.mcp.call("send_message", json!({"run": id, "text": "Mind the gap"})).await;
    let heard = timed(async || (steer().await, stream.chunk().await.unwrap().unwrap())).await;
    rows.push(("send_message: steering the plan".into(), timed(steer).await));
    rows.push(("  until /api/stream tells of it, in a burst".into(), heard));
    for action in ["pause", "resume", "cancel"] {
        let start = Instant::now();
        daemon.control(&id, action).await;
        rows.push((format!("control_run: {action}"), millis(start)));
    }
}
