//! Each stated limit, reached and then passed, under a cap on memory and beside a loop that must come to no harm.

use agentloop_protocol::Status;
use agentloop_protocol::limits::{CYCLES, ITEMS, LINE_BYTES, MESSAGE_CHARS, QUEUED_RUNS, REQUEST_BYTES, TEXT_BYTES};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{Bystander, plan};

/// Makes arguments that are this far over a limit.
type Arguments<'a> = &'a dyn Fn(usize) -> Value;

#[tokio::test]
async fn requests_at_each_limit_are_served_and_those_past_it_refused() {
    let scene = Bystander::start("").await;
    let mcp = &scene.daemon.mcp;
    let dry = |plan: String, cycles: u32| json!({"project": "shop", "dryRun": true, "plan": plan, "maxCycles": cycles});
    let cases: [(&str, &str, Arguments); 5] = [
        ("dispatch_task", "512 KiB", &|over| json!({"prompt": "x".repeat(TEXT_BYTES + over)})),
        ("start_loop", "512 KiB", &|over| dry("x".repeat(TEXT_BYTES + over), 1)),
        ("start_loop", "500", &|over| dry(plan(ITEMS + over), 1)),
        ("start_loop", "500", &|over| dry(plan(1), CYCLES + over as u32)),
        ("send_message", "20000", &|over| json!({"text": "語".repeat(MESSAGE_CHARS + over)})),
    ];
    for (tool, limit, arguments) in cases {
        for served in join_all((0..16).map(|_| mcp.call(tool, arguments(0)))).await {
            assert!(served["problems"].as_array().is_none_or(Vec::is_empty), "{}", served["problems"]);
        }
        let mut past = arguments(1);
        past.as_object_mut().unwrap().remove("dryRun");
        let refusal = mcp.refusal(tool, past).await;
        assert!(refusal.contains(limit), "{refusal}");
    }

    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "agentloop_status"}});
    for (bytes, status) in [(REQUEST_BYTES, 200), (REQUEST_BYTES + 1, 413), (8 * REQUEST_BYTES, 413)] {
        let call = call.to_string();
        let body = " ".repeat(bytes - call.len()) + &call;
        let post = || mcp.http.post(&mcp.url).bearer_auth(&mcp.token).header("content-type", "application/json");
        for answer in join_all((0..16).map(|_| post().body(body.clone()).send())).await {
            assert_eq!(answer.unwrap().status(), status);
        }
    }
    scene.finishes().await;
}

#[tokio::test]
async fn a_full_queue_refuses_the_next_run_and_survives_a_crash() {
    let mut scene = Bystander::start("told Queued && hang").await;
    let task = |n: usize| json!({"prompt": format!("Queued {n}")});
    // It takes the second slot.
    let first = scene.daemon.launch("dispatch_task", task(0)).await;
    scene.daemon.reaches(&first, Status::Running).await;
    let mut last = first;
    for n in 1..=QUEUED_RUNS {
        let long = || json!({"project": "shop", "plan": format!("Queued {n}\n\n{}", plan(ITEMS))});
        let (tool, arguments) = if n % 20 == 0 { ("start_loop", long()) } else { ("dispatch_task", task(n)) };
        last = scene.daemon.launch(tool, arguments).await;
    }
    scene.daemon.restart().await;
    crate::cap_memory(&scene.daemon);
    scene.daemon.reaches(&scene.id, Status::Running).await;
    assert!(scene.daemon.mcp.refusal("dispatch_task", task(QUEUED_RUNS + 1)).await.contains("limit of 1000 runs"));
    assert_eq!(scene.daemon.control(&last, "cancel").await["status"], "cancelled");
    scene.daemon.launch("dispatch_task", task(QUEUED_RUNS + 1)).await;
    scene.finishes().await;
}

#[tokio::test]
async fn endless_output_is_cut_with_a_mark_and_its_run_goes_on() {
    // The endless line, the transcript and the standard error are each larger than the cap.
    let script = format!(
        r#"told Endless && {{
            head -c {} /dev/zero | tr '\0' x; echo
            text=$(head -c 50000 /dev/zero | tr '\0' y)
            yes '{{"type":"assistant","message":{{"content":[{{"type":"text","text":"'$text'"}}]}}}}' | head -n 5400
            head -c 300000000 /dev/zero >&2
        }}"#,
        17 * LINE_BYTES
    );
    let scene = Bystander::start(&script).await;
    let run = scene.daemon.run("dispatch_task", json!({"prompt": "Endless"})).await;
    assert_eq!(run.status, Status::Done);
    let end = scene.daemon.mcp.call("read_run", json!({"id": run.id, "part": "transcript", "cursor": "last"})).await;
    assert!(end.to_string().contains("limit of 256 MiB"));
    let whole = std::fs::read_to_string(scene.daemon.home.join(format!("state/runs/{}/session-1.jsonl", run.id)));
    assert!(whole.unwrap().contains("limit of 16 MiB"));
    scene.finishes().await;
}
