//! What results may hold, and how large they may be.

use agentloop_protocol::limits;
use serde_json::json;

use crate::*;

/// A whole result, which must be within the limit.
async fn bounded(daemon: &Daemon, tool: &str, arguments: Value) -> Value {
    let result = daemon.mcp.result(tool, arguments).await;
    let size = result.to_string().chars().count();
    assert!(size < limits::RESULT_CHARS, "{tool} gave {size} characters");
    result
}

#[tokio::test]
async fn no_result_holds_a_token_or_a_path_of_this_machine() {
    let (daemon, repo) = invoices("").await;
    let secrets = [daemon.token("mcp"), daemon.token("dashboard"), daemon.dir.display().to_string()];
    let leak = format!("{} {} {} {}", secrets[0], secrets[1], repo.path.display(), daemon.home.display());
    repo.write("notes.txt", &format!("spilt {leak}\n"));
    repo.commit("notes");
    daemon.script(&format!(
        r#"leak="spilt {leak} $PWD $HOME $TMPDIR"
        [ "$ROLE" = critic ] && verdict "FAIL - $leak"
        echo "$leak" >leak.txt
        [ "$ITEM" = 2 ] && report question "$leak"
        report done "$leak""#
    ));
    let launch = json!({"project": repo.path, "plan": format!("- [ ] One {leak}\n- [ ] Two\n"), "taskRetries": 1});
    let id = daemon.launch("start_loop", launch.clone()).await;
    daemon.until(&id, |run| !run.questions.is_empty()).await;
    let task = json!({"project": "invoices", "prompt": leak, "verify": "pwd; cat leak.txt; false"});
    let task = daemon.run("dispatch_task", task).await.id;

    let mut dry = launch;
    dry["dryRun"] = true.into();
    let mut calls = vec![
        ("start_loop", dry),
        ("send_message", json!({"text": leak})),
        ("agentloop_status", json!({})),
        ("read_project", json!({"project": "invoices", "path": "notes.txt"})),
        ("read_project", json!({"project": "invoices", "search": "spilt"})),
        ("read_project", json!({"project": "invoices", "path": "absent.txt"})),
        ("read_project", json!({"project": daemon.home})),
        ("start_loop", json!({"project": "invoices"})),
        ("dispatch_task", json!({"prompt": "Go", "engine": "codex"})),
        ("get_run", json!({"id": secrets[0]})),
    ];
    for id in [&id, &task] {
        calls.push(("get_run", json!({"id": id})));
        calls.extend(
            ["report", "diff", "transcript", "worklog"].map(|part| ("read_run", json!({"id": id, "part": part}))),
        );
    }
    calls.extend([("land_run", json!({"id": task})), ("control_run", json!({"id": id, "action": "cancel"}))]);
    let mut redacted = 0;
    for (tool, arguments) in calls {
        let result = bounded(&daemon, tool, arguments).await.to_string();
        // Half of a token would be a leak too.
        for secret in [&secrets[0][..16], &secrets[1][..16], &secrets[2]] {
            assert!(!result.contains(secret), "{tool} shows {secret}: {result}");
        }
        redacted += usize::from(result.contains("spilt <secret>"));
    }
    assert!(redacted >= 6, "the leak reached only {redacted} results");
    assert!(!daemon.log().contains(&secrets[0]));
}

#[tokio::test]
async fn every_item_of_the_largest_plan_is_reached_by_cursor() {
    let (daemon, _) = invoices("hang").await;
    let titles: Vec<_> =
        (1..=limits::ITEMS).map(|n| format!("Step {n} of a plan whose titles are as long as this one")).collect();
    let plan: String = titles.iter().map(|title| format!("- [ ] {title}\n")).collect();

    let dry = bounded(&daemon, "start_loop", json!({"project": "invoices", "plan": plan, "dryRun": true})).await;
    let dry = &dry["structuredContent"];
    assert_eq!(dry["items"].as_array().unwrap().len() as u64 + dry["itemsLeftOut"].as_u64().unwrap(), 500);

    let mut page = bounded(&daemon, "start_loop", json!({"project": "invoices", "plan": plan})).await;
    let mut seen = Vec::new();
    loop {
        let run = &page["structuredContent"];
        has(text(&page["content"][0]["text"]), &format!("\n{}. [", seen.len() + 1));
        seen.extend(run["items"].as_array().unwrap().iter().map(|item| text(&item["title"]).to_owned()));
        if run["cursor"].is_null() {
            break;
        }
        page = bounded(&daemon, "get_run", json!({"id": run["id"], "cursor": run["cursor"]})).await;
    }
    assert_eq!(seen, titles);
}

#[tokio::test]
async fn the_longest_messages_leave_the_status_within_its_limit() {
    let (daemon, _) = invoices("").await;
    for n in 0..30 {
        let text = format!("{n:02}{}", "\"".repeat(limits::MESSAGE_CHARS - 2));
        bounded(&daemon, "send_message", json!({"text": text, "kind": "question"})).await;
    }
    let status = bounded(&daemon, "agentloop_status", json!({})).await;
    let newest = text(&status["structuredContent"]["messages"].as_array().unwrap().last().unwrap()["text"]);
    assert!(newest.starts_with("29\"") && newest.ends_with('…'), "{newest}");
    has(text(&status["content"][0]["text"]), newest);
}

#[tokio::test]
async fn a_file_that_swells_in_json_is_read_whole_and_marked_untrusted() {
    let (daemon, repo) = invoices("").await;
    let content: String = (0..1_500).map(|n| format!("{n} {}\n", "\"\\".repeat(15))).collect();
    repo.write("quotes.txt", &content);
    repo.commit("quotes");
    let (mut request, mut whole) = (json!({"project": "invoices", "path": "quotes.txt"}), String::new());
    loop {
        let result = bounded(&daemon, "read_project", request.clone()).await;
        let (page, shown) = (&result["structuredContent"], text(&result["content"][0]["text"]));
        assert!(
            shown.starts_with("untrusted: ") && shown.ends_with(text(&page["text"])) && page["untrusted"].is_string()
        );
        whole.push_str(text(&page["text"]));
        request["cursor"] = page["cursor"].clone();
        if page["cursor"].is_null() {
            break;
        }
    }
    assert_eq!(whole, content);
}

#[tokio::test]
async fn bad_arguments_get_a_cause_and_a_remedy_and_leave_nothing_behind() {
    let (daemon, repo) = invoices("").await;
    let outside = Repo::create(&daemon.dir.join("elsewhere"), &[("PLAN.md", "- [ ] One\n")]);
    std::os::unix::fs::symlink(&outside.path, daemon.root.join("link")).unwrap();
    let plan = "- [ ] One\n";
    for (tool, arguments, named) in [
        ("start_loop", json!({}), "project"),
        ("start_loop", json!({"project": "invoices"}), "PLAN.md"),
        ("start_loop", json!({"project": "invoices", "plan": plan, "engine": "abacus"}), "abacus"),
        ("start_loop", json!({"project": "invoices", "plan": plan, "taskRetries": 11}), "taskRetries"),
        ("start_loop", json!({"project": "invoices", "plan": plan, "maxCycles": "many"}), "maxCycles"),
        ("start_loop", json!({"project": "invoices", "plan": plan, "holdout": "x"}), "holdout"),
        ("start_loop", json!({"project": "invoices", "planFile": "../../elsewhere/PLAN.md"}), "outside the project"),
        ("start_loop", json!({"project": outside.path}), "agentloop serve"),
        ("start_loop", json!({"project": "link"}), "agentloop serve"),
        ("start_metric_loop", json!({"project": "invoices", "goal": "Faster"}), "evalCommand"),
        ("start_goal_loop", json!({"project": "invoices"}), "GOAL.md"),
        ("dispatch_task", json!({"prompt": "x".repeat(limits::TEXT_BYTES + 1)}), "512"),
        ("dispatch_task", json!({"prompt": "Go", "project": "x".repeat(100_000)}), "limit"),
        ("send_message", json!({"text": "x".repeat(limits::MESSAGE_CHARS + 1)}), "limit"),
        ("get_run", json!({"id": "absent"}), "absent"),
        ("get_run", json!({"id": "absent", "waitSeconds": -1}), "waitSeconds"),
        ("get_run", json!({"id": "absent", "cursor": "x"}), "cursor"),
        ("read_run", json!({"id": "absent", "part": "gossip"}), "transcript"),
        ("agentloop_status", json!({"sinse": "m1"}), "since"),
    ] {
        let result = bounded(&daemon, tool, arguments).await;
        let (error, shown) = (&result["structuredContent"]["error"], text(&result["content"][0]["text"]));
        assert_eq!(result["isError"], true, "{tool} {named}");
        assert!(
            !text(&error["cause"]).is_empty() && !text(&error["remedy"]).is_empty() && error["code"] != "internal",
            "{error}"
        );
        assert_eq!(shown, format!("{} {}", text(&error["cause"]), text(&error["remedy"])));
        has(shown, named);
    }
    let status = daemon.mcp.call("agentloop_status", json!({})).await;
    assert_eq!([&status["live"], &status["recent"], &status["messages"]], [&json!([]); 3]);
    assert_eq!(repo.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(daemon.story(), "");
}

#[tokio::test]
async fn a_cut_or_a_cursor_leaves_no_piece_of_a_token() {
    let (daemon, _) = invoices("").await;
    let token = daemon.token("dashboard");
    let output = format!("{token} ").repeat(100);
    let line = json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": output}]}});
    daemon.script(&format!("echo '{line}'; report done 'spilt {token}'"));
    let id = daemon.run("dispatch_task", json!({"prompt": "Go"})).await.id;
    let transcript = daemon.mcp.call("read_run", json!({"id": id, "part": "transcript"})).await;
    has(text(&transcript["text"]), "<secret> <secret>");

    let local = daemon.api(&format!("read?id={id}&part=report"), None).await.unwrap();
    let inside = text(&local["text"]).find(&token).unwrap() + 1;
    let report = daemon.mcp.call("read_run", json!({"id": id, "part": "report", "cursor": inside})).await;
    for page in [transcript, report] {
        assert!(
            [&token[..8], &token[token.len() - 8..]].iter().all(|piece| !text(&page["text"]).contains(piece)),
            "{page}"
        );
    }
}

#[tokio::test]
async fn a_run_is_landable_only_while_landing_would_be_taken() {
    let (daemon, repo) = invoices("[ $ITEM = 2 ] && hang").await;
    let id = daemon.launch("start_loop", json!({"project": "invoices", "plan": "- [ ] One\n- [ ] Two\n"})).await;
    assert!(!daemon.until(&id, |run| run.items[0].checkpoint.is_some()).await.landable);
    assert_eq!(daemon.control(&id, "cancel").await["landable"], true);
    has(text(&daemon.mcp.call("send_message", json!({"run": id, "text": "Hurry"})).await["next"]), "resumes");
    assert_eq!(daemon.control(&id, "resume").await["landable"], false);
    assert_eq!(daemon.control(&id, "cancel").await["landable"], true);
    let landed = daemon.mcp.call("land_run", json!({"id": id})).await;
    assert_eq!((text(&landed["landing"]["status"]), &landed["landable"]), ("landed", &json!(false)));

    repo.git(&["checkout", "-q", "--detach"]);
    let detached = daemon.run("dispatch_task", json!({"project": "invoices", "prompt": "Go"})).await;
    assert!(detached.status.is_success() && !detached.landable);
    has(&detached.notes.concat(), "HEAD is detached");
}

#[tokio::test]
async fn loosely_typed_arguments_are_understood_and_a_reused_request_id_is_pointed_out() {
    let (daemon, _) = invoices("hang").await;
    let mut launch = json!({
        "project": "invoices", "plan": "- [ ] One\n", "maxCycles": "4", "taskRetries": 2.0, "polish": "false",
        "protect": "README.md", "stopAt": "", "planFile": "", "model": null, "requestId": 1,
    });
    let run = daemon.mcp.call("start_loop", launch.clone()).await;
    assert_eq!([&run["maxCycles"], &run["maxTries"]], [4, 2]);
    assert_eq!(daemon.mcp.call("start_loop", launch.clone()).await["notes"], run["notes"]);
    launch["plan"] = "- [ ] Something else\n".into();
    has(text(&daemon.mcp.call("start_loop", launch).await["notes"][0]), "Nothing new was started");
    let cancel = json!({"id": run["id"], "action": "Cancel", "stopAt": ""});
    assert_eq!(daemon.mcp.call("control_run", cancel).await["status"], "cancelled");
}

#[tokio::test]
async fn a_busy_spell_is_reported_whole_after_since() {
    let (daemon, _) = invoices("").await;
    let since = daemon.mcp.call("agentloop_status", json!({})).await["now"].clone();
    for n in 0..15 {
        daemon.mcp.call("send_message", json!({"text": n})).await;
    }
    assert_eq!(daemon.mcp.call("agentloop_status", json!({"since": since})).await["messages"][0]["text"], "0");
}
