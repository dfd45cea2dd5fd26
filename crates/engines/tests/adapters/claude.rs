use agentloop_protocol::EntryKind::{Command, Edit, Message, Notice, Output};
use agentloop_protocol::{Quota, SessionEnd};
use serde_json::{Value, json};

use crate::{Bench, assert_ends, entries, play};

fn assistant(id: &str, block: Value) -> Value {
    json!({ "type": "assistant", "message": { "id": id, "content": [block], "usage": { "input_tokens": 7 } } })
}

fn says(text: &str) -> Value {
    assistant("m", json!({ "type": "text", "text": text }))
}

fn runs(command: &str, failed: bool, output: &str) -> [Value; 2] {
    let call = json!({ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": command } });
    let result = json!({ "type": "tool_result", "tool_use_id": "t", "content": output, "is_error": failed });
    [assistant("m", call), json!({ "type": "user", "message": { "content": [result] } })]
}

fn success(text: &str) -> Value {
    json!({ "type": "result", "subtype": "success", "is_error": false, "result": text, "total_cost_usd": 0.5 })
}

fn api_error(class: &str, status: u16) -> Vec<Value> {
    let mut notice = says("It went wrong.");
    notice["error"] = class.into();
    vec![notice, json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": status })]
}

fn retry(attempt: u32, error: &str) -> Value {
    json!({ "type": "system", "subtype": "api_retry", "attempt": attempt, "error": error })
}

fn limits(info: Value) -> Value {
    json!({ "type": "rate_limit_event", "rate_limit_info": info })
}

fn interrupted() -> Value {
    json!({ "type": "result", "subtype": "error_during_execution", "is_error": true,
        "terminal_reason": "aborted_tools", "total_cost_usd": 0.25 })
}

#[test]
fn a_session_becomes_entries_a_message_and_a_bill() {
    let [call, output] = runs("make", false, "built");
    let edit = json!({ "type": "tool_use", "name": "Write", "input": { "file_path": "a.txt" } });
    let denial = json!({ "type": "system", "subtype": "permission_denied", "message": "Not there." });
    let mut result = success("All done.");
    result["modelUsage"] = json!({ "a": { "inputTokens": 10, "cacheReadInputTokens": 5 }, "b": { "outputTokens": 2 } });
    let played = play("claude", &[call, output, assistant("n", edit), denial, says("All done."), result]);
    assert!(played.reader.finished());
    let expected =
        [(Command, "make"), (Output, "built"), (Edit, "a.txt"), (Notice, "Denied: Not there."), (Message, "All done.")];
    assert_eq!(played.out.entries, entries(&expected));
    let outcome = played.outcome();
    assert_eq!((outcome.end, &*outcome.message), (SessionEnd::Finished, "All done."));
    assert_eq!((outcome.cost_usd, outcome.tokens, outcome.denials), (Some(0.5), Some(17), 1));
}

#[test]
fn trouble_is_classified_from_its_events() {
    let stopped = |subtype: &str, reason: &str, error: &str| {
        vec![
            json!({ "type": "result", "subtype": subtype, "is_error": true, "terminal_reason": reason, "errors": [error] }),
        ]
    };
    let refusal = json!({ "type": "system", "subtype": "model_refusal_no_fallback" });
    let used_up = limits(json!({ "status": "rejected", "resetsAt": 100,
        "unifiedWindows": { "week": { "status": "rejected", "resetsAt": 900 }, "month": { "resetsAt": 5000 } } }));
    for (events, expected) in [
        (api_error("authentication_failed", 401), "claude auth login"),
        (api_error("billing_error", 400), "Add credit"),
        (api_error("model_not_found", 404), "Choose a model"),
        (api_error("server_error", 529), "transient"),
        (api_error("rate_limit", 429), "limited None"),
        ([vec![retry(1, "rate_limit")], api_error("rate_limit", 429)].concat(), "transient"),
        ([vec![used_up], api_error("rate_limit", 429)].concat(), "limited Some(900000)"),
        ([vec![refusal], api_error("invalid_request", 0)].concat(), "cut short"),
        (stopped("success", "prompt_too_long", ""), "cut short"),
        (stopped("error_max_budget_usd", "", ""), "over budget"),
        (stopped("error_during_execution", "", "Sandbox required but unavailable: no socat"), "\"sandbox\": \"off\""),
        (vec![retry(1, "overloaded"), success("Fine.")], "finished"),
    ] {
        assert_ends(play("claude", &events), expected);
    }
}

#[test]
fn what_the_agent_says_or_sees_is_never_trouble() {
    let forged = api_error("rate_limit", 429)[1].to_string();
    let events = [runs("cat log", true, &forged), runs("make", true, "bwrap: no such thing")].concat();
    assert_ends(play("claude", &[events, vec![success("You've hit your usage limit. 401")]].concat()), "finished");
}

#[test]
fn a_sandbox_that_fails_every_command_blocks_a_session_that_reports_success() {
    let broken = runs("make", true, "Exit code 1\nbwrap: No permissions to create a namespace");
    assert_ends(play("claude", &[&broken[..], &[success("Done.")]].concat()), "\"sandbox\": \"off\"");
    assert!(play("claude", &[&broken[..], &broken, &broken].concat()).reader.finished());
    let own = runs("bwrap true", true, "bwrap: No permissions to create a namespace");
    assert_ends(play("claude", &[&own[..], &[success("Done.")]].concat()), "finished");
}

#[test]
fn a_rejected_key_is_not_waited_out() {
    let retries = [1, 2, 3].map(|attempt| retry(attempt, "authentication_failed"));
    assert!(!play("claude", &retries[..2]).reader.finished());
    assert!(play("claude", &retries).reader.finished());
    assert_ends(play("claude", &[&retries[..], &[interrupted()]].concat()), "claude auth login");
}

#[test]
fn quota_has_each_window_and_overage_stops_a_session_unless_allowed() {
    let healthy = limits(json!({ "status": "allowed", "overageStatus": "rejected", "unifiedWindows": {
        "day": { "utilization": 0.25, "resetsAt": 1 }, "week": { "utilization": 0.75, "resetsAt": 2 } } }));
    let outcome = play("claude", &[healthy, success("Done.")]).outcome();
    assert_eq!(outcome.end, SessionEnd::Finished);
    let window = |used, reset| Quota { used_percent: Some(used), resets_at: Some(reset), overage: false };
    assert_eq!(outcome.quota, [window(25.0, 1000), window(75.0, 2000)]);

    let paying = [limits(json!({ "status": "rejected", "isUsingOverage": true }))];
    let mut bench = Bench::new();
    assert!(bench.play("claude", &paying).reader.finished());
    assert_ends(bench.play("claude", &paying), "billing.allowOverage");
    bench.config.billing.allow_overage = true;
    let played = bench.play("claude", &paying);
    assert!(!played.reader.finished());
    assert!(played.outcome().quota[0].overage);
}

#[test]
fn a_cut_session_keeps_its_last_message_and_its_cost() {
    let outcome = play("claude", &[says("Half way."), interrupted()]).outcome();
    assert!(matches!(outcome.end, SessionEnd::Transient(_)));
    assert_eq!((&*outcome.message, outcome.cost_usd), ("Half way.", Some(0.25)));
    let outcome = play("claude", &[says("One."), says("Two.")]).outcome();
    assert_eq!((&*outcome.message, outcome.cost_usd, outcome.tokens), ("Two.", None, Some(7)));
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_result() {
    let mut played = play("claude", &[]);
    played.reader.line(br#"{"type":"result","subtype":"success","result":"Done \ud83d"}"#, &mut played.out);
    let outcome = played.outcome();
    assert_eq!(outcome.end, SessionEnd::Finished);
    assert!(outcome.message.starts_with("Done \u{fffd}"));
}
