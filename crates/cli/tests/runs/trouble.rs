//! An engine's trouble, which spends none of an item's tries.

use agentloop_protocol::ItemStatus::Done;
use agentloop_protocol::Status;
use serde_json::json;

use crate::{TWO_ITEMS, branch, is_alive, items, reason, shop, two_items, unstarted};

#[tokio::test]
async fn a_usage_limit_holds_every_run_on_the_engine_frees_the_slot_and_survives_a_restart() {
    let mut daemon = unstarted("once limit && usage_limit 3600");
    daemon.config["maxConcurrent"] = 1.into();
    daemon.start().await;
    let first = daemon.launch("dispatch_task", json!({"prompt": "One"})).await;
    let until = daemon.reaches(&first, Status::Waiting).await.until.unwrap();
    daemon.restart().await;
    let second = daemon.launch("dispatch_task", json!({"prompt": "Two"})).await;
    let waiting = daemon.reaches(&second, Status::Waiting).await;
    assert_eq!((waiting.until, daemon.story()), (Some(until), "w".into()));
    assert!(until > waiting.created_at + 3_000_000 && reason(&waiting).contains("usage limit"));

    daemon.control(&first, "resume").await;
    assert_eq!((daemon.ended(&first).await.status, daemon.ended(&second).await.status), (Status::Done, Status::Done));
}

#[tokio::test]
async fn what_only_the_user_can_mend_pauses_at_once_with_the_remedy() {
    let (daemon, _repo) = shop("", &[]).await;
    for (class, status, remedy) in [
        ("authentication_failed", 401, "claude auth login"),
        ("billing_error", 400, "credit"),
        ("model_not_found", 404, "model"),
    ] {
        daemon.script(&format!("api_error {class} {status}"));
        let id = daemon.launch("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "title": class})).await;
        assert!(daemon.reaches(&id, Status::Paused).await.remedy.unwrap().contains(remedy));
        daemon.script("");
        daemon.control(&id, "resume").await;
        assert_eq!(items(&daemon.ended(&id).await), [(Done, 1); 2]);
    }
    assert_eq!(daemon.sessions().len(), 15);
}

#[tokio::test]
async fn an_agent_that_writes_about_limits_has_not_hit_one() {
    let (daemon, _repo) =
        shop("report done 'Handled: You hit your usage limit, 429 rate_limit, 401 Unauthorized.'", &[]).await;
    assert_eq!(daemon.run("dispatch_task", json!({"prompt": "Go"})).await.status, Status::Done);
}

#[tokio::test]
async fn a_quota_reserve_makes_only_its_own_run_wait() {
    let (daemon, _repo) = shop("quota allowed_warning 0.92 3600", &[]).await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "quotaReserve": 10})).await;
    assert!(reason(&daemon.reaches(&id, Status::Waiting).await).contains("92%") && daemon.story() == "w1");
    assert_eq!(daemon.run("dispatch_task", json!({"prompt": "Go"})).await.status, Status::Done);
}

#[tokio::test]
async fn a_quota_reserve_waits_for_its_last_full_window_whatever_resumes_or_reports_late() {
    let report = |week: f64| {
        let windows = json!({"a": {"utilization": 0.96, "resetsAt": 4e9}, "b": {"utilization": week, "resetsAt": 5e9}});
        format!("echo '{}'", json!({"type": "rate_limit_event", "rate_limit_info": {"unifiedWindows": windows}}))
    };
    let (daemon, _repo) = shop(&format!("once first && {} || {}", report(0.9), report(0.5)), &[]).await;
    for prompt in ["Now", "Late"] {
        daemon.run("dispatch_task", json!({"prompt": prompt})).await;
    }
    let id = daemon.launch("dispatch_task", json!({"prompt": "Go", "quotaReserve": 20})).await;
    daemon.reaches(&id, Status::Waiting).await;
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.reaches(&id, Status::Waiting).await.until, Some(5_000_000_000_000));
    daemon.mcp.call("control_run", json!({"id": id, "action": "resume", "quotaReserve": 0})).await;
    assert_eq!((daemon.ended(&id).await.status, daemon.story()), (Status::Done, "w w w".into()));
}

#[tokio::test]
async fn paid_overage_pauses_unless_the_config_allows_it() {
    for (allowed, status) in [(false, Status::Paused), (true, Status::Done)] {
        let mut daemon = unstarted(
            r#"echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","isUsingOverage":true}}'"#,
        );
        daemon.config["billing"] = json!({"allowOverage": allowed});
        daemon.project("shop", &[("a", "")]);
        daemon.start().await;
        let (tool, arguments) = if allowed {
            ("dispatch_task", json!({"prompt": "Go"}))
        } else {
            ("start_loop", json!({"project": "shop", "plan": "Go"}))
        };
        daemon.reaches(&daemon.launch(tool, arguments).await, status).await;
        assert_eq!(daemon.sessions().len(), 1);
    }
}

#[tokio::test]
async fn a_session_that_runs_out_of_time_is_judged_on_what_it_did() {
    let mut daemon = unstarted("[ $ROLE = worker ] && { touch half; while :; do echo '{}'; sleep 0.1; done; }");
    daemon.config["taskTimeoutMin"] = 0.05.into();
    let repo = daemon.project("shop", &[("a", "")]);
    daemon.start().await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    assert_eq!((run.status, daemon.story()), (Status::Passed, "w1 c1".into()));
    assert!(daemon.sessions()[1].prompt.contains("cut short") && repo.show(branch(&run), "half").is_some());
}

#[tokio::test]
async fn a_model_that_never_answers_spends_no_try_whichever_time_runs_out() {
    for limit in ["taskTimeoutMin", "idleTimeoutMin"] {
        let retry = r#"echo '{"type":"system","subtype":"api_retry","attempt":1,"error":"unknown"}'"#;
        let mut daemon = unstarted(&format!("once stall && while :; do {retry}; sleep 0.1; done"));
        daemon.config[limit] = 0.05.into();
        daemon.project("shop", &[("a", "")]);
        daemon.start().await;
        let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
        assert_eq!((run.status, daemon.story(), run.items[0].tries), (Status::Passed, "w1 w1 c1".into(), 1));
    }
}

#[tokio::test]
async fn repeated_denials_are_shown_and_are_not_fatal() {
    let (daemon, _repo) =
        shop(r#"for _ in 1 2 3; do echo '{"type":"system","subtype":"permission_denied"}'; done"#, &[]).await;
    let run = daemon.ended(&two_items(&daemon).await).await;
    assert!(run.status == Status::Passed && run.notes.iter().any(|note| note.contains("denied permission")));
}

#[tokio::test]
async fn a_bad_night_ends_passed_with_no_help() {
    let script = r#"
        case $ROLE$ITEM in
        worker2) once limit && usage_limit 2;;
        critic3) once unstated && api_error rate_limit 429;;
        worker4) once overload && api_error server_error 529;;
        critic5) once network && api_error server_error null;;
        worker6) once crash && { touch half-6; kill -9 $$; };;
        critic7) once empty && exit 0;;
        worker8) once silent && hang;;
        critic9) result "VERDICT: CONTINUE - done: 9; next: 10"; trap '' INT TERM; hang;;
        worker10) touch half-10 .bashrc; chmod 444 .bashrc
            echo '{"type":"result","subtype":"success","is_error":true,"terminal_reason":"prompt_too_long","result":"Too long"}'; exit 1;;
        worker11) (trap '' INT TERM HUP; exec $(command -v setsid) sh -c 'echo $$ >"$0"; exec sleep 600' "$LOG/stray") &
            until [ -s "$LOG/stray" ]; do sleep 0.02; done;;
        critic12) once mumble && say "Fine, I suppose.";;
        worker13) printf 'not json \377\n{"type":';  echo;;
        worker14|critic16|worker18) once $ROLE$ITEM && { touch half-$ROLE; mark $ROLE$ITEM; trap '' INT TERM; hang; };;
        esac"#;
    let mut daemon = unstarted(script);
    daemon.config["idleTimeoutMin"] = 0.1.into();
    let repo =
        daemon.project("shop", &[("PLAN.md", &(1..=20).map(|n| format!("- [ ] Item {n}\n")).collect::<String>())]);
    daemon.start().await;
    let id = daemon.launch("start_loop", json!({"project": "shop", "taskRetries": 1, "verify": "true"})).await;
    for mark in ["worker14", "critic16", "worker18"] {
        daemon.marked(mark).await;
        daemon.restart().await;
    }
    let run = daemon.ended(&id).await;

    assert_eq!((run.status, run.cycles, items(&run)), (Status::Passed, 20, vec![(Done, 1); 20]));
    assert_eq!(repo.subjects(branch(&run)), (1..=20).map(|n| format!("Item {n}")).collect::<Vec<_>>());
    let others: Vec<String> = repo.files(branch(&run)).into_iter().filter(|file| !file.starts_with("item-")).collect();
    assert_eq!(others, ["PLAN.md", "half-10", "half-6", "half-worker"]);
    let stray = std::fs::read_to_string(daemon.dir.join("log/stray")).unwrap().trim().parse().unwrap();
    assert!(daemon.sessions().iter().map(|session| session.pid).chain([stray]).all(|pid| !is_alive(pid)));
}
