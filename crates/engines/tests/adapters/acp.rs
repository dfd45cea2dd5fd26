use agentloop_protocol::EntryKind::{Command, Message, Output};
use agentloop_protocol::SessionEnd;
use serde_json::{Value, json};

use crate::{Bench, Played, assert_ends, entries, play};

fn answer(id: u8, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

fn update(update: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "update": update } })
}

fn chunk(text: &str) -> Value {
    update(json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } }))
}

/// A conversation up to the prompt, and then `rest`.
fn prompted(rest: &[Value]) -> Vec<Value> {
    [&[answer(1, json!({ "protocolVersion": 1 })), answer(2, json!({ "sessionId": "s" }))], rest].concat()
}

fn sent(played: &Played) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&played.out.reply).into_iter().map(Result::unwrap).collect()
}

#[test]
fn the_final_message_is_what_follows_the_last_tool_call() {
    let done = json!([{ "type": "content", "content": { "type": "text", "text": "built" } }]);
    let events = prompted(&[
        chunk("Building."),
        update(
            json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute", "title": "sh", "status": "pending" }),
        ),
        update(
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "title": "make", "status": "in_progress" }),
        ),
        update(
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "completed", "content": done }),
        ),
        chunk("All "),
        chunk("done."),
        answer(4, json!({ "stopReason": "end_turn", "usage": { "totalTokens": 12 } })),
    ]);
    let played = play("gemini", &events);
    assert_eq!(
        sent(&played)[1]["params"],
        json!({ "sessionId": "s", "prompt": [{ "type": "text", "text": "Do it." }] })
    );
    let expected = [(Message, "Building."), (Command, "make"), (Output, "built"), (Message, "All done.")];
    assert_eq!(played.out.entries, entries(&expected));
    let outcome = played.outcome();
    assert_eq!((outcome.end, &*outcome.message, outcome.tokens), (SessionEnd::Finished, "All done.", Some(12)));
}

#[test]
fn every_request_gets_an_answer_and_a_reader_may_not_edit() {
    let options = ["allow_always", "allow_once", "reject_once"].map(|kind| json!({ "optionId": kind, "kind": kind }));
    let ask = |id: Value, kind: &str| json!({ "id": id, "method": "session/request_permission", "params": { "options": options, "toolCall": { "kind": kind } } });
    let mut bench = Bench::new();
    bench.job.read_only = true;
    let events = [ask(4.into(), "execute"), ask("b".into(), "edit"), json!({ "id": 0, "method": "fs/read_text_file" })];
    let played = bench.play("gemini", &prompted(&events));
    let replies = &sent(&played)[2..];
    assert_eq!((&replies[0]["id"], &replies[0]["result"]["outcome"]["optionId"]), (&json!(4), &json!("allow_once")));
    assert_eq!((&replies[1]["id"], &replies[1]["result"]["outcome"]["optionId"]), (&json!("b"), &json!("reject_once")));
    assert_eq!(replies[2]["error"]["code"], -32601);
    assert!(!played.reader.finished());
}

#[test]
fn a_model_is_chosen_in_the_way_that_the_agent_offers() {
    let mut bench = Bench::new();
    bench.job.model = Some("m".into());
    assert_eq!(sent(&bench.play("gemini", &prompted(&[])))[1]["method"], "session/set_model");
    let mut events = prompted(&[json!({ "id": 3, "error": { "code": -32602, "message": "No." } })]);
    events[1]["result"]["configOptions"] = json!([{ "id": "brain", "category": "model" }]);
    let played = bench.play("opencode", &events);
    assert_eq!(sent(&played)[1]["params"], json!({ "sessionId": "s", "configId": "brain", "value": "m" }));
    assert_ends(played, "Choose a model");
}

#[test]
fn errors_and_stop_reasons_are_classified() {
    let error = |code: i32, message: &str| json!({ "id": 4, "error": { "code": code, "message": message } });
    for (last, expected) in [
        (error(401, "no"), "sign in"),
        (error(-32000, "no"), "sign in"),
        (error(-32603, "Internal error: invalid x-api-key"), "sign in"),
        (error(429, "slow down"), "limited"),
        (error(-32603, "Internal error: Overloaded"), "transient"),
        (answer(4, json!({ "stopReason": "max_tokens" })), "cut short"),
        (answer(4, json!({ "stopReason": "cancelled" })), "transient"),
    ] {
        assert_ends(play("gemini", &prompted(&[last])), expected);
    }
    assert_ends(play("gemini", &[answer(1, json!({ "protocolVersion": 9 }))]), "Update");
}
