//! The Messages API, for Claude Code and OpenCode.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{Reply, Turn, error, events, list, names, text};

pub fn read(turn: &mut Turn) {
    turn.tools = names(&turn.body["tools"]).collect();
    for message in list(&turn.body["messages"]).filter(|message| message["role"] == "user") {
        turn.prompt += &text(&message["content"]);
        let results = list(&message["content"]).filter(|block| block["type"] == "tool_result");
        turn.results.extend(results.map(|block| text(&block["content"])));
    }
}

pub fn write(turn: &Turn, reply: Reply) -> Response {
    let opencode = turn.tools.iter().any(|tool| tool == "bash");
    let step = turn.results.len();
    let call = |name: &str, input: serde_json::Value| {
        let block = json!({ "type": "tool_use", "id": format!("toolu_{step}"), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }), "tool_use")
    };
    let (block, delta, stop) = match reply {
        Reply::Say(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
        Reply::Run(command) => {
            call(if opencode { "bash" } else { "Bash" }, json!({ "command": command, "description": "A step" }))
        }
        Reply::Write(path, content) if opencode => call("write", json!({ "filePath": path, "content": content })),
        Reply::Write(path, content) => call("Write", json!({ "file_path": path, "content": content })),
        Reply::Tool(name, input) => call(&name, input),
        Reply::Mcp(server, tool, input) => call(&format!("mcp__{server}__{tool}"), input),
        Reply::UsageLimit(reset) => {
            let headers = [
                ("anthropic-ratelimit-unified-status", "rejected".into()),
                ("anthropic-ratelimit-unified-representative-claim", "five_hour".into()),
                ("anthropic-ratelimit-unified-reset", reset.to_string()),
            ];
            let body = json!({ "type": "rate_limit_error", "message": "The window is used up." });
            return (headers, error(StatusCode::TOO_MANY_REQUESTS, body)).into_response();
        }
        Reply::Unauthorized => {
            return error(
                StatusCode::UNAUTHORIZED,
                json!({ "type": "authentication_error", "message": "invalid x-api-key" }),
            );
        }
    };
    let message = json!({ "id": format!("msg_{step}"), "type": "message", "role": "assistant", "model": turn.model,
        "content": [], "usage": { "input_tokens": 900, "output_tokens": 1 } });
    events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 100 } }),
        json!({ "type": "message_stop" }),
    ])
}
