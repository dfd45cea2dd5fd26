//! The daemon's death, at any moment.

use agentloop_protocol::{RunView, Status};
use agentloop_testkit::{Daemon, Repo, eventually, executable};
use serde_json::{Value, json};

use crate::goals::{GOAL, SUPERVISOR};
use crate::{TWO_ITEMS, branch, is_alive, items, metrics, reason, shop, two_items, unstarted};

/// Kills the daemon at the point whose number is armed. A point is the start or the end of a session, a check, or a git
/// command that snapshots, restores or moves a ref, so there is one on each side of every transaction.
const POINT: &str = r#"
point() {
    until read -r number pid 2>/dev/null <"$LOG/armed"; do [ -d "$LOG" ] && sleep 0.01 || return 0; done
    echo >>"$LOG/points"
    [ $(wc -l <"$LOG/points") -lt "$number" ] || kill -9 "$pid" 2>/dev/null
    return 0
}"#;
/// Picks how many points apart the crashes inside one step are.
const SEED: u64 = 0x9e37_79b9_7f4a_7c15;

/// What a run must come to, however often it was broken off.
fn outcome(run: &RunView, repo: &Repo) -> impl PartialEq + std::fmt::Debug + use<> {
    let trees = repo.git(&["log", "--format=%s %T", &format!("main..{}", branch(run))]);
    (run.status, run.cycles, items(run), trees, repo.git(&["worktree", "list"]).lines().count())
}

/// Crashes the run again and again, each time a little later in its step, until the step is stored; and then likewise
/// in the next step. Sessions here depend on their prompt and their files alone, so doing one again changes nothing.
async fn reaches_the_same_end(tool: &str, mut arguments: Value, script: &str, files: &[(&str, &str)]) {
    let (unbroken, repo) = shop(script, files).await;
    let expected = outcome(&unbroken.run(tool, arguments.clone()).await, &repo);

    let mut daemon = unstarted("");
    let prelude = format!("LOG='{}'{POINT}", daemon.dir.join("log").display());
    let git = format!(
        r#"#!/bin/sh
        {prelude}
        PATH=${{PATH#*:}}
        case " $* " in *" update-ref "* | *" write-tree "* | *" read-tree "*) ;; *) exec git "$@" ;; esac
        point; git "$@"; code=$?; point; exit $code"#
    );
    executable(&daemon.dir.join("bin/git"), &git);
    executable(&daemon.dir.join("bin/gate"), &format!("#!/bin/sh\n{prelude}\npoint"));
    daemon.script(&format!("{prelude}\npoint; trap point EXIT\n{script}"));
    let repo = daemon.project("shop", &[&[("README.md", "A shop.\n")], files].concat());
    daemon.start().await;
    arguments["verify"] = "gate".into();
    let id = daemon.launch(tool, arguments).await;
    arm(&daemon, 1);

    let (mut random, mut point, mut steps) = (SEED, 1, vec![String::new()]);
    while !runs_to_its_end(&mut daemon, &id).await {
        let db = rusqlite::Connection::open(daemon.home.join("state/agentloop.db")).unwrap();
        let step: String = db
            .query_row("SELECT json_extract(state, '$.state', '$.ending') FROM states", [], |row| row.get(0))
            .unwrap();
        // Ten crashes in one step would rightly pause the run.
        db.execute("UPDATE states SET state = json_set(state, '$.strikes', 0)", []).unwrap();
        random = random.rotate_left(7).wrapping_mul(SEED);
        point = if steps.last() == Some(&step) { point + 1 + (random >> 63) } else { 1 };
        steps.push(step);
        drop(db);
        std::fs::remove_file(daemon.dir.join("log/armed")).unwrap();
        daemon.start().await;
        arm(&daemon, point);
    }
    assert_eq!(outcome(&daemon.view(&id).await, &repo), expected);
    steps.dedup();
    assert!(steps.len() > 3, "it crashed in only {} steps", steps.len() - 1);
}

fn arm(daemon: &Daemon, point: u64) {
    let log = daemon.dir.join("log");
    std::fs::write(log.join("points"), "").unwrap();
    std::fs::write(log.join("arming"), format!("{point} {}\n", daemon.ports.pid)).unwrap();
    std::fs::rename(log.join("arming"), log.join("armed")).unwrap();
}

/// `false` if the daemon died first.
async fn runs_to_its_end(daemon: &mut Daemon, id: &str) -> bool {
    let call = json!({"name": "get_run", "arguments": {"id": id, "waitSeconds": 45}});
    eventually("the run's end or the daemon's", async || {
        let Ok(answer) = daemon.mcp.request("tools/call", call.clone()).await else {
            daemon.kill();
            return Some(false);
        };
        let run: RunView = serde_json::from_value(answer["result"]["structuredContent"].clone()).unwrap();
        assert_ne!(run.status, Status::Paused, "{}", reason(&run));
        (!run.status.is_live()).then_some(true)
    })
    .await
}

#[tokio::test]
async fn a_task_reaches_the_same_end_through_a_crash_at_every_point() {
    reaches_the_same_end("dispatch_task", json!({"project": "shop", "prompt": "Go"}), "touch cart; report done", &[])
        .await;
}

#[tokio::test]
async fn a_plan_reaches_the_same_end_through_a_crash_at_every_point() {
    let script = r#"case $ROLE$ITEM in
        worker*) told 'last try failed' && touch fix-$ITEM; touch item-$ITEM; report done;;
        critic1) touch meddling; [ -e fix-1 ] || verdict 'FAIL - again';; critic2) verdict 'FAIL - never';; esac"#;
    reaches_the_same_end("start_loop", json!({"project": "shop", "taskRetries": 2}), script, &[("PLAN.md", TWO_ITEMS)])
        .await;
}

#[tokio::test]
async fn a_goal_reaches_the_same_end_through_a_crash_at_every_point() {
    let script = format!("{SUPERVISOR}case $ROLE in worker) touch item-$ITEM; report done;; esac");
    reaches_the_same_end("start_goal_loop", json!({"project": "shop", "maxWorkers": 2}), &script, &[("GOAL.md", GOAL)])
        .await;
}

#[tokio::test]
async fn a_metric_reaches_the_same_end_through_a_crash_at_every_point() {
    let script = "told '# Iteration 2' && n=150 || n=90; told '# Iteration 3' && n=50; echo $n >value; report done";
    reaches_the_same_end("start_metric_loop", metrics::arguments(json!({"threshold": 60})), script, metrics::FILES)
        .await;
}

#[tokio::test]
async fn a_crash_between_measuring_and_deciding_neither_loses_the_measurement_nor_repeats_it() {
    let (mut daemon, repo, holdout) = crate::evidence::shop_with_holdout(
        "echo 50 >value; report done",
        &[metrics::FILES, &[("refund", "")]].concat(),
    )
    .await;
    let log = daemon.dir.join("log");
    // The scenarios run when a gain has been measured, and before it is kept.
    let stall = format!(
        "#!/bin/sh\ngrep -qx 50 value && mkdir '{0}/mark-deciding' 2>/dev/null && sleep 600; exit 0",
        log.display()
    );
    executable(&holdout.join("c-stall"), &stall);
    let command = format!("head -1 value >>'{}/measured'; sh eval.sh", log.display());
    let id =
        daemon.launch("start_metric_loop", metrics::arguments(json!({"threshold": 60, "evalCommand": command}))).await;
    daemon.marked("deciding").await;
    daemon.restart().await;
    let run = daemon.ended(&id).await;
    assert_eq!((run.status, repo.subjects(branch(&run)).len(), daemon.story()), (Status::Passed, 3, "w".into()));
    let measured = std::fs::read_to_string(log.join("measured")).unwrap();
    assert_eq!(measured.matches("50").count(), 2, "once for the decision, and once in a new worktree at the end");
}

#[tokio::test]
async fn after_ctrl_c_and_stale_locks_the_run_goes_on() {
    let (mut daemon, repo) = shop("once first && { touch half; mark started; hang; }", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    let run = daemon.view(&id).await;
    daemon.interrupt();
    assert!(!is_alive(daemon.sessions()[0].pid));
    let admin = std::fs::read_dir(repo.path.join(".git/worktrees")).unwrap().next().unwrap().unwrap().path();
    repo.write(&format!(".git/refs/heads/{}.lock", branch(&run)), "");
    repo.write(&format!(".git/refs/agentloop/{id}/head.lock"), "");
    for lock in [
        admin.join("index.lock"),
        admin.join("HEAD.lock"),
        daemon.home.join(format!("state/runs/{id}/main/index.lock")),
    ] {
        std::fs::write(lock, "").unwrap();
    }
    daemon.start().await;
    let run = daemon.ended(&id).await;
    assert!(run.status == Status::Passed && repo.show(branch(&run), "half").is_some());
    assert!(
        daemon.sessions()[1].prompt.contains("was interrupted")
            && !daemon.sessions()[3].prompt.contains("was interrupted")
    );
}

#[tokio::test]
async fn a_step_that_is_interrupted_ten_times_pauses_its_run() {
    let (mut daemon, _repo) = shop("mark $(count starts); hang", &[]).await;
    let id = two_items(&daemon).await;
    for start in 1..=10 {
        daemon.marked(&start.to_string()).await;
        daemon.restart().await;
    }
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).contains("10 times in a row"));
    daemon.script("");
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
}

#[tokio::test]
async fn a_run_whose_state_cannot_be_read_fails_alone() {
    let (mut daemon, _repo) = shop("mark $AGENTLOOP_RUN; hang", &[]).await;
    let (damaged, sound) = (two_items(&daemon).await, daemon.launch("dispatch_task", json!({"prompt": "Go"})).await);
    daemon.marked(&sound).await;
    daemon.kill();
    let db = rusqlite::Connection::open(daemon.home.join("state/agentloop.db")).unwrap();
    db.execute("UPDATE states SET state = '{', view = '' WHERE run = ?", [&damaged]).unwrap();
    drop(db);
    daemon.script("");
    daemon.start().await;
    let run = daemon.view(&damaged).await;
    assert!(run.status == Status::Failed && run.title == "Shop" && reason(&run).contains("cannot be read"));
    assert_eq!(daemon.ended(&sound).await.status, Status::Done);
}

fn backdate<const N: usize>(minutes: u64, files: [std::path::PathBuf; N]) {
    let then = std::time::SystemTime::now() - std::time::Duration::from_secs(minutes * 60);
    files.iter().for_each(|file| std::fs::File::open(file).unwrap().set_modified(then).unwrap());
}

#[tokio::test]
async fn what_the_user_wrote_while_the_daemon_was_down_is_not_taken_for_the_workers() {
    let (mut daemon, repo) = shop("once first && { touch half; mark started; hang; }", &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add a cart.", "inPlace": true})).await;
    daemon.marked("started").await;
    daemon.kill();
    backdate(60, [repo.path.join("half"), daemon.home.join(format!("state/runs/{id}/alive"))]);
    repo.write("diary.txt", "mine");
    daemon.start().await;
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).ends_with("while the daemon was down: diary.txt."));
    std::fs::remove_file(repo.path.join("diary.txt")).unwrap();
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
    assert_eq!(repo.files("main"), ["README.md", "half", "item-1.txt"]);
}

#[tokio::test]
async fn only_what_was_deleted_while_the_daemon_was_down_pauses_the_run() {
    let files = [("old/a", ""), ("old/b", ""), ("kept/a", ""), ("kept/deep/a", "")];
    let (mut daemon, repo) = shop("once first && { rm old/a; mark started; hang; }", &files).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add a cart.", "inPlace": true})).await;
    daemon.marked("started").await;
    daemon.kill();
    backdate(60, [repo.path.join("old"), daemon.home.join(format!("state/runs/{id}/alive"))]);
    std::fs::remove_dir_all(repo.path.join("kept/deep")).unwrap();
    backdate(30, [repo.path.join("kept")]);
    daemon.start().await;
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).ends_with("while the daemon was down: kept/deep/a."));
}

#[tokio::test]
async fn an_edit_in_a_goal_workers_worktree_while_the_daemon_was_down_pauses_the_run() {
    let script = format!("{}once first && {{ touch half; mark started; hang; }}", crate::goals::SUPERVISOR);
    let (mut daemon, repo) = shop(&script, &[]).await;
    let id = daemon.launch("start_goal_loop", json!({"project": "shop", "goal": "- [ ] Cart"})).await;
    daemon.marked("started").await;
    daemon.kill();
    let slot = daemon.home.join(format!("work/runs/{id}/slot-0"));
    backdate(60, [slot.join("half"), daemon.home.join(format!("state/runs/{id}/alive"))]);
    std::fs::write(slot.join("diary.txt"), "mine").unwrap();
    daemon.start().await;
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).ends_with("while the daemon was down: diary.txt."));
    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert_eq!(run.status, Status::Passed);
    assert_eq!(repo.files(branch(&run)), ["README.md", "diary.txt", "half", "item-1.txt"]);
}

#[tokio::test]
async fn a_restart_waits_for_a_lock_that_a_child_of_the_killed_daemon_still_holds() {
    let (mut daemon, _repo) = shop("", &[]).await;
    daemon.kill();
    let child = std::fs::File::open(daemon.home.join("state/lock")).unwrap();
    child.lock().unwrap();
    let log = daemon.dir.join("log/daemon");
    let let_go = async {
        let waits = async || std::fs::read_to_string(&log).unwrap().contains("Waiting for").then_some(());
        agentloop_testkit::eventually("the wait", waits).await;
        child.unlock().unwrap();
    };
    tokio::join!(daemon.start(), let_go);
    assert_eq!(daemon.run("dispatch_task", json!({"prompt": "Go"})).await.status, Status::Done);
}
