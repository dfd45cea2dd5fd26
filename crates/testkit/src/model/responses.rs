//! The Responses API, for Codex.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::{Reply, Turn, error, events, list, names, text};

/// Codex hands a command back as still running after this long, and takes no longer wait.
const YIELD_MS: u32 = 30_000;

pub fn read(turn: &mut Turn) {
    turn.tools = names(&turn.body["tools"]).collect();
    for item in list(&turn.body["input"]) {
        match item["type"].as_str().unwrap_or_default() {
            "message" if item["role"] == "user" => turn.prompt += &text(&item["content"]),
            "function_call_output" | "custom_tool_call_output" => turn.results.push(text(&item["output"])),
            "additional_tools" => turn.tools.extend(scripted_tools(&item["tools"])),
            _ => {}
        }
    }
}

/// Newer models get one JavaScript tool, whose description has a heading for each tool that it can call.
fn scripted_tools(tools: &Value) -> Vec<String> {
    tools.to_string().split("### `").skip(1).filter_map(|rest| rest.split('`').next()).map(String::from).collect()
}

pub fn write(turn: &Turn, reply: Reply) -> Response {
    let id = format!("call_{}", turn.results.len());
    let call = |name: &str, arguments: Value| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
    let item = match reply {
        Reply::Say(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Reply::Run(command) => call("exec_command", json!({ "cmd": command, "yield_time_ms": YIELD_MS })),
        Reply::Write(path, content) => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({ "type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch })
        }
        Reply::Tool(name, arguments) => call(&name, arguments),
        Reply::Mcp(server, tool, arguments) => {
            let mut item = call(&tool, arguments);
            item["namespace"] = format!("mcp__{server}").into();
            item
        }
        Reply::UsageLimit(reset) => {
            let body = json!({ "type": "usage_limit_reached", "plan_type": "pro", "resets_at": reset });
            return error(StatusCode::TOO_MANY_REQUESTS, body);
        }
        Reply::Unauthorized => return error(StatusCode::UNAUTHORIZED, json!({ "message": "That key is not known." })),
    };
    let usage = json!({ "input_tokens": 900, "output_tokens": 100, "total_tokens": 1000 });
    events(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}
