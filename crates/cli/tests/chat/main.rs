//! The bridge as chats meet it, through the built binary, with a scripted engine and the sandbox off.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod endpoint;
mod landings;
mod oauth;
mod overview;
mod reach;
mod results;
mod stdio;
mod story;
mod tasks;
mod tunnels;
mod versions;

use agentloop_protocol::ConnectorView;
use agentloop_testkit::{Daemon, Repo};
use serde_json::{Value, json};

const STATELESS: &str = "2026-07-28";

fn unstarted() -> Daemon {
    Daemon::new(env!("CARGO_BIN_EXE_agentloop"))
}

/// A daemon whose sessions run `script`, and its project `invoices`.
async fn invoices(script: &str) -> (Daemon, Repo) {
    let mut daemon = unstarted();
    daemon.script(script);
    let repo = daemon.project("invoices", &[("README.md", "Invoices.\n"), ("src/totals.txt", "net, then tax\n")]);
    daemon.start().await;
    (daemon, repo)
}

fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

/// A request with no handshake behind it.
fn stateless(method: &str, mut params: Value, capabilities: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    });
    rpc(method, params)
}

fn initialize(version: &str) -> Value {
    let client = json!({"name": "test", "version": "1"});
    rpc("initialize", json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}))
}

/// The address of `path` on the MCP port.
fn at(daemon: &Daemon, path: &str) -> String {
    format!("http://127.0.0.1:{}{path}", daemon.ports.mcp_port)
}

/// Sends a request with the key and these headers, and gives the status and the body.
async fn post(daemon: &Daemon, message: &Value, headers: &[(&str, &str)]) -> (u16, Value) {
    let request = daemon.mcp.http.post(&daemon.mcp.url).bearer_auth(&daemon.mcp.token).json(message);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    read(request.send().await.unwrap()).await
}

/// Sends a stateless request with the headers that mirror it, and gives the whole answer.
async fn post_stateless(daemon: &Daemon, message: &Value) -> Value {
    let mut headers = vec![("mcp-protocol-version", STATELESS), ("mcp-method", message["method"].as_str().unwrap())];
    let name = ["name", "uri", "taskId"].iter().find_map(|key| message["params"][key].as_str());
    headers.extend(name.map(|name| ("mcp-name", name)));
    post(daemon, message, &headers).await.1
}

async fn read(response: reqwest::Response) -> (u16, Value) {
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

/// The status of a tool list that is asked for at `path`, with this bearer token if any.
async fn knock(daemon: &Daemon, path: &str, bearer: Option<&str>) -> u16 {
    let request = daemon.mcp.http.post(at(daemon, path)).json(&rpc("tools/list", json!({})));
    let request = bearer.into_iter().fold(request, |request, token| request.bearer_auth(token));
    request.send().await.unwrap().status().as_u16()
}

async fn connector(daemon: &Daemon) -> ConnectorView {
    serde_json::from_value(daemon.api("connector", None).await.unwrap()).unwrap()
}

async fn change(daemon: &Daemon, request: Value) -> ConnectorView {
    serde_json::from_value(daemon.api("connector", Some(request)).await.unwrap()).unwrap()
}

fn signal(name: &str, pid: &str) -> bool {
    std::process::Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).output().unwrap().status.success()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
fn has(haystack: &str, needle: &str) {
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}
