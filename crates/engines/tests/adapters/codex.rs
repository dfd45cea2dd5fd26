use agentloop_protocol::EntryKind::{Command, Edit, Message, Notice, Output};
use agentloop_protocol::SessionEnd;
use serde_json::{Value, json};

use crate::{assert_ends, brief, entries, play};

fn item(item: Value) -> Value {
    json!({ "type": "item.completed", "item": item })
}

fn failed(message: &str) -> [Value; 1] {
    [json!({ "type": "turn.failed", "error": { "message": message } })]
}

#[test]
fn errors_along_the_way_do_not_spoil_a_completed_turn() {
    let played = play(
        "codex",
        &[
            json!({ "type": "error", "message": "401 Unauthorized" }),
            json!({ "type": "item.started", "item": { "id": "1", "type": "command_execution", "command": "make" } }),
            item(json!({ "id": "1", "type": "command_execution", "aggregated_output": "usage limit", "exit_code": 2 })),
            item(json!({ "type": "file_change", "changes": [{ "path": "a.txt" }] })),
            item(json!({ "type": "agent_message", "text": "Quota exceeded." })),
            json!({ "type": "turn.completed", "usage": { "input_tokens": 9, "cached_input_tokens": 4, "output_tokens": 1 } }),
        ],
    );
    let expected = [
        (Notice, "401 Unauthorized"),
        (Command, "make"),
        (Output, "Exit code 2\nusage limit"),
        (Edit, "a.txt"),
        (Message, "Quota exceeded."),
    ];
    assert_eq!(played.out.entries, entries(&expected));
    let outcome = played.outcome();
    assert_eq!((outcome.end, &*outcome.message), (SessionEnd::Finished, "Quota exceeded."));
    assert_eq!((outcome.tokens, outcome.cost_usd), (Some(10), None));
}

#[test]
fn a_failed_turn_is_classified_from_its_words() {
    for (message, expected) in [
        ("unexpected status 401 Unauthorized: no", "codex login"),
        ("Your refresh token was already used.", "codex login"),
        ("Quota exceeded.", "Add credit"),
        ("The model `x` does not exist.", "Choose a model"),
        ("You’ve hit your usage limit. Try again later.", "limited None"),
        ("No room in the context window.", "cut short"),
        ("This model is at capacity.", "transient"),
        ("last status: 429 Too Many Requests", "transient"),
        ("Something new.", "transient"),
    ] {
        assert_ends(play("codex", &failed(message)), expected);
    }
}

#[cfg(unix)]
#[test]
fn a_reset_time_follows_the_zone_that_codex_was_given() {
    let mut bench = crate::Bench::new();
    bench.env.insert("TZ".into(), "JST-9".into());
    let limit = failed("You’ve hit your usage limit. Try again at Jan 2nd, 1970 9:00 AM.");
    assert_ends(bench.play("codex", &limit), "limited Some(86460000)");
}

#[test]
fn without_a_result_only_a_refused_start_is_beyond_retrying() {
    for (exit, stderr, expected) in [
        (Some(2), "error: unexpected argument '--new' found\n\nUsage: codex", "engineArgs.codex"),
        (Some(1), "Error: unknown configuration field `x` for -c/--config.", "engineArgs.codex"),
        (Some(127), "env: node: No such file or directory", "agentloop doctor"),
        (Some(101), "thread 'main' panicked", "transient"),
        (Some(0), "", "transient"),
        (None, "", "transient"),
    ] {
        let end = play("codex", &[]).reader.finish(exit, stderr).end;
        assert!(brief(&end).contains(expected), "{stderr}: {end:?}");
    }
}
