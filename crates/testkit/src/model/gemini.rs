//! The Gemini API, for Gemini CLI.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::{Reply, Turn, error, events, list, names, text};

pub fn read(turn: &mut Turn) {
    turn.tools = list(&turn.body["tools"]).flat_map(|tool| names(&tool["functionDeclarations"])).collect();
    for content in list(&turn.body["contents"]).filter(|content| content["role"] == "user") {
        turn.prompt += &text(&content["parts"]);
        let responses = list(&content["parts"]).filter_map(|part| part["functionResponse"].get("response"));
        turn.results.extend(responses.map(|response| text(&response["output"]) + &text(&response["error"])));
    }
}

pub fn write(_turn: &Turn, reply: Reply) -> Response {
    let call = |name: &str, args: Value| json!({ "functionCall": { "name": name, "args": args } });
    let refuse = |status: StatusCode, name: &str| {
        error(status, json!({ "code": status.as_u16(), "status": name, "message": "The request was refused." }))
    };
    let part = match reply {
        Reply::Say(text) => json!({ "text": text }),
        Reply::Run(command) => call("run_shell_command", json!({ "command": command })),
        Reply::Write(path, content) => call("write_file", json!({ "file_path": path, "content": content })),
        Reply::Tool(name, args) => call(&name, args),
        Reply::Mcp(server, tool, args) => call(&format!("mcp_{server}_{tool}"), args),
        Reply::UsageLimit(_) => return refuse(StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"),
        Reply::Unauthorized => return refuse(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
    };
    events(&[json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 900, "candidatesTokenCount": 100, "totalTokenCount": 1000 },
    })])
}
