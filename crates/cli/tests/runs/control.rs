//! Pausing, stopping, cancelling, steering, questions and budgets.

use agentloop_protocol::ItemStatus::{Asking, Done, Open};
use agentloop_protocol::Status;
use serde_json::json;

use crate::{TWO_ITEMS, branch, is_alive, items, reason, shop, two_items, unstarted};

#[tokio::test]
async fn pause_and_stop_wait_for_the_step_and_resume_goes_on_from_it() {
    for (action, status) in [("pause", Status::Paused), ("stop", Status::Incomplete)] {
        let (daemon, repo) = shop("mark started; await go", &[]).await;
        let id = two_items(&daemon).await;
        daemon.marked("started").await;
        assert_eq!(daemon.control(&id, action).await["status"], "running");
        daemon.mark("go");
        daemon.reaches(&id, status).await;
        assert_eq!(daemon.story(), "w1");

        daemon.control(&id, "resume").await;
        let run = daemon.ended(&id).await;
        assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 c1 w2 c2".into()));
        assert_eq!(repo.show(branch(&run), "item-1.txt").unwrap(), "1");
        assert!(daemon.mcp.refusal("control_run", json!({"id": id, "action": "resume"})).await.contains("finished"));
    }
}

#[tokio::test]
async fn cancel_ends_the_session_at_once_and_loses_nothing() {
    let (daemon, repo) = shop("echo half >half.txt; mark started; trap '' INT TERM; hang", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    assert_eq!(daemon.control(&id, "cancel").await["status"], "cancelled");
    assert!(!is_alive(daemon.sessions()[0].pid) && repo.keeps("half.txt"));
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);

    daemon.script("");
    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert!(repo.show(branch(&run), "half.txt").is_some() && daemon.sessions()[1].prompt.contains("was interrupted"));
}

#[tokio::test]
async fn a_question_shelves_its_item_and_the_answer_brings_it_back() {
    let script = r#"[ $ROLE$ITEM = worker1 ] && ! told Wicker && { touch sketch; report question "Wire or wicker?"; }"#;
    let (mut daemon, repo) = shop(script, &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "taskRetries": 1})).await;
    let run = daemon.reaches(&id, Status::Waiting).await;
    assert_eq!((items(&run), run.questions[0].text.as_str()), (vec![(Asking, 0), (Done, 1)], "Wire or wicker?"));
    assert_eq!(repo.show(branch(&run), "sketch"), None);

    daemon.restart().await;
    daemon.mcp.call("send_message", json!({"text": "Wicker.", "replyTo": run.questions[0].id})).await;
    let run = daemon.ended(&id).await;
    assert_eq!((run.status, daemon.story(), run.questions.len()), (Status::Passed, "w1 w2 c2 w1 c1".into(), 0));
    assert!(repo.show(branch(&run), "sketch").is_some());
}

#[tokio::test]
async fn a_task_can_ask_too() {
    let (daemon, _repo) = shop("told Blue || report question 'Which colour?'", &[]).await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Paint it"})).await;
    let run = daemon.reaches(&id, Status::Waiting).await;
    daemon.mcp.call("send_message", json!({"text": "Blue", "replyTo": run.questions[0].id})).await;
    assert_eq!(daemon.ended(&id).await.status, Status::Done);
}

#[tokio::test]
async fn steering_reaches_later_workers_and_critics_across_a_crash() {
    let (mut daemon, _repo) = shop("once first && { mark started; hang; }", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    daemon.mcp.call("send_message", json!({"text": "Prices are in euros.", "run": id})).await;
    daemon.restart().await;
    daemon.ended(&id).await;
    let heard: Vec<bool> = daemon.sessions().iter().map(|session| session.prompt.contains("in euros")).collect();
    assert_eq!(heard, [false, true, true, true, true]);
}

#[tokio::test]
async fn a_cost_cap_reaches_into_the_session_and_ends_the_run() {
    let (daemon, _repo) = shop("", &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "maxCostUsd": 0.25})).await;
    assert_eq!(
        (run.status, items(&run), daemon.story()),
        (Status::Incomplete, vec![(Done, 1), (Open, 0)], "w1 c1 w2".into())
    );
    assert!(reason(&run).contains("maxCostUsd") && daemon.sessions()[2].arguments.contains("--max-budget-usd 0.0500"));

    assert!(daemon.mcp.refusal("control_run", json!({"id": run.id, "action": "resume"})).await.contains("maxCostUsd"));
    daemon.mcp.call("control_run", json!({"id": run.id, "action": "resume", "maxCostUsd": 0.35})).await;
    assert_eq!(daemon.ended(&run.id).await.status, Status::Passed, "a pass that the last cent paid for is a pass");
}

#[tokio::test]
async fn a_cost_cap_on_an_engine_that_reports_no_cost_is_refused() {
    let mut daemon = unstarted("");
    daemon.config["enginePaths"]["codex"] = daemon.config["enginePaths"]["claude"].clone();
    agentloop_testkit::executable(&daemon.dir.join("bin/claude"), "#!/bin/sh\necho codex-cli 0.177.4\n");
    daemon.start().await;
    let refusal =
        daemon.mcp.refusal("dispatch_task", json!({"prompt": "Go", "engine": "codex", "maxCostUsd": 1})).await;
    assert!(refusal.contains("reports no cost"), "{refusal}");
}

#[tokio::test]
async fn a_deadline_ends_a_run_inside_a_session_or_a_wait() {
    let (daemon, _repo) = shop("told Waits && usage_limit 3600; hang", &[]).await;
    let run = daemon.run("dispatch_task", json!({"prompt": "Hangs", "maxMinutes": 0.01})).await;
    assert!(run.status == Status::Incomplete && reason(&run).contains("maxMinutes"));
    let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(3);
    let run = daemon.run("dispatch_task", json!({"prompt": "Waits", "stopAt": soon.to_string()})).await;
    assert!(run.status == Status::Incomplete && reason(&run).contains("stopAt"));
}

#[tokio::test]
async fn an_afterthought_to_an_answer_still_reaches_the_agents() {
    let script = "[ $ROLE = worker ] && { told Wire || report question 'Of what?'; mark started; await go; }";
    let (daemon, _repo) = shop(script, &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    let question = daemon.reaches(&id, Status::Waiting).await.questions.remove(0).id;
    daemon.mcp.call("send_message", json!({"text": "Wire", "replyTo": question})).await;
    daemon.marked("started").await;
    daemon.mcp.call("send_message", json!({"text": "No, wicker", "replyTo": question})).await;
    daemon.mark("go");
    daemon.ended(&id).await;
    let prompt = &daemon.sessions()[2].prompt;
    assert!(prompt.contains("No, wicker") && prompt.matches("Wire").count() == 1, "{prompt}");
}

#[tokio::test]
async fn a_task_at_work_says_how_to_make_it_hear_a_message() {
    let (daemon, _repo) = shop("told euros || { mark started; hang; }", &[]).await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Price it"})).await;
    daemon.marked("started").await;
    daemon.mcp.call("send_message", json!({"text": "In euros.", "run": id})).await;
    assert!(daemon.view(&id).await.notes.iter().any(|note| note.contains("cancel the task and resume it")));
    daemon.control(&id, "cancel").await;
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Done);
}

#[tokio::test]
async fn a_question_is_asked_although_a_manifest_changed_and_in_place_its_edits_stand_apart() {
    let script = r#"[ $ITEM = 1 ] && { echo '{"dependencies":{"a":"1"}}' >package.json; report question 'Drop it?'; }"#;
    let (daemon, repo) = shop(script, &[("package.json", "{}")]).await;
    agentloop_testkit::executable(&daemon.dir.join("bin/npm"), "#!/bin/sh\n");
    for in_place in [false, true] {
        let id = daemon.launch("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "inPlace": in_place})).await;
        assert_eq!(daemon.reaches(&id, Status::Waiting).await.questions[0].text, "Drop it?");
    }
    assert_eq!(daemon.story(), "w1 w2 c2 w1 w2 c2");
    assert_eq!(repo.git(&["log", "--format=%s"]), "Add a till\nasking: Add a cart\nstart");
}

#[tokio::test]
async fn sessions_that_die_before_they_give_a_cost_still_count_toward_the_cap() {
    let usage = r#"{"type":"assistant","message":{"id":"m","content":[],"usage":{"input_tokens":600000}}}"#;
    let (daemon, _repo) = shop(&format!("echo '{usage}'; exit 9"), &[]).await;
    let run = daemon.run("dispatch_task", json!({"prompt": "Go", "maxCostUsd": 1})).await;
    assert_eq!((run.status, daemon.story(), run.cost_usd), (Status::Incomplete, "w w".into(), None));
    assert!(daemon.mcp.refusal("control_run", json!({"id": run.id, "action": "resume"})).await.contains("$1.20"));
}

#[tokio::test]
async fn a_resumed_run_does_not_move_a_branch_that_the_user_has_checked_out() {
    let (daemon, repo) = shop("", &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "maxCycles": 1})).await;
    repo.git(&["switch", "-q", branch(&run)]);
    daemon.control(&run.id, "resume").await;
    assert!(reason(&daemon.reaches(&run.id, Status::Paused).await).contains("checked out"));
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    repo.git(&["switch", "-q", "main"]);
    daemon.control(&run.id, "resume").await;
    assert_eq!(daemon.ended(&run.id).await.status, Status::Passed);
}

#[tokio::test]
async fn a_session_that_a_crash_ends_still_counts_toward_the_cap() {
    let usage = r#"{"type":"assistant","message":{"id":"m","content":[],"usage":{"input_tokens":600000}}}"#;
    let (mut daemon, _repo) = shop(&format!("once first && {{ echo '{usage}'; hang; }}"), &[]).await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Go", "maxCostUsd": 1})).await;
    agentloop_testkit::eventually("the tokens", async || daemon.detail(&id).await.sessions.first()?.tokens).await;
    daemon.restart().await;
    daemon.ended(&id).await;
    assert!(daemon.sessions()[1].arguments.contains("--max-budget-usd 0.4000"));
}

#[tokio::test]
async fn a_worker_that_repairs_the_check_can_ask_too() {
    let script = "[ $ROLE$ITEM = worker0 ] && { told hunter2 && touch login || report question 'Which password?'; }";
    let (daemon, _repo) = shop(script, &[]).await;
    let id =
        daemon.launch("start_loop", json!({"project": "shop", "plan": "Add a cart.", "verify": "test -e login"})).await;
    let question = daemon.reaches(&id, Status::Waiting).await.questions.remove(0).id;
    daemon.mcp.call("send_message", json!({"text": "hunter2", "replyTo": question})).await;
    let run = daemon.ended(&id).await;
    assert_eq!((run.status, run.cycles, daemon.story()), (Status::Passed, 2, "w1 c1 w w c".into()));
    assert!(daemon.sessions()[4].prompt.contains("answer: hunter2"));
}

#[tokio::test]
async fn long_messages_do_not_push_out_a_short_one() {
    let (daemon, _repo) = shop("mark started; await go", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    for text in ["Never touch db.sql.".into(), "a".repeat(19_000), "b".repeat(19_000)] {
        daemon.mcp.call("send_message", json!({"text": text, "run": id})).await;
    }
    daemon.mark("go");
    assert!(daemon.ended(&id).await.notes.iter().any(|note| note.contains("no longer reach them")));
    assert!(daemon.sessions()[1].prompt.contains("Never touch db.sql.\n\nbbb"));
}

#[tokio::test]
async fn the_same_arguments_find_a_resumed_run_behind_a_later_one() {
    let (daemon, _repo) = shop("hang", &[]).await;
    let mut ids = Vec::new();
    for _ in 0..2 {
        ids.push(two_items(&daemon).await);
        daemon.control(ids.last().unwrap(), "cancel").await;
    }
    daemon.control(&ids[0], "resume").await;
    assert_eq!(two_items(&daemon).await, ids[0]);
}
