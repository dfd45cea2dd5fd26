//! `agentloop mcp`.

use std::process::Stdio;

use agentloop_protocol::limits;
use agentloop_testkit::PATIENCE;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::*;

struct Relay {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Relay {
    fn start(daemon: &Daemon) -> Self {
        let mut command = Command::from(daemon.command(&["mcp"]));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    async fn send(&mut self, line: impl std::fmt::Display) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn next(&mut self) -> Option<Value> {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap().unwrap();
        line.map(|line| serde_json::from_str(&line).unwrap())
    }

    async fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line).await;
        self.next().await.unwrap()
    }

    async fn projects(&mut self) -> Value {
        let mut answer = self.ask(call("status", "agentloop_status", json!({}))).await;
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"]["structuredContent"]["projects"].take()
    }

    /// Closes its input, and gives what it still had to say.
    async fn close(mut self) -> Vec<Value> {
        self.process.stdin.take();
        let mut rest = Vec::new();
        while let Some(answer) = self.next().await {
            rest.push(answer);
        }
        assert!(self.process.wait().await.unwrap().success());
        rest
    }
}

fn call(id: &str, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

#[tokio::test]
async fn both_eras_are_relayed_and_bad_lines_do_not_end_it() {
    let (daemon, _) = invoices("").await;
    let mut relay = Relay::start(&daemon);
    let discovered = relay.ask(stateless("server/discover", json!({}), json!({}))).await;
    assert!(discovered["result"]["supportedVersions"].is_array(), "{discovered}");
    let modern = relay.ask(stateless("tools/call", json!({"name": "read_project"}), json!({}))).await;
    assert_eq!((text(&modern["result"]["resultType"]), &modern["result"]["isError"]), ("complete", &json!(false)));

    assert_eq!(relay.ask(initialize("2025-06-18")).await["result"]["protocolVersion"], "2025-06-18");
    relay.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
    relay.send("\r").await;
    assert_eq!(relay.ask("{broken").await["error"]["code"], -32700);
    assert_eq!(relay.ask("[]").await["error"]["code"], -32600);
    let large = relay.ask(call("large", "dispatch_task", json!({"prompt": "x".repeat(limits::REQUEST_BYTES)}))).await;
    assert_eq!(large["id"], "large");
    has(text(&large["error"]["message"]), "2 MiB");
    assert_eq!(relay.projects().await, json!(["invoices"]));
    assert_eq!(relay.close().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_refusal_carries_the_requests_id_or_none() {
    let (daemon, _) = invoices("").await;
    let mut relay = Relay::start(&daemon);
    let ping = rpc("ping", json!({}));
    for (message, said) in [
        (json!([ping]), "batches are not supported"),
        (json!([ping, ping]), "batches are not supported"),
        (json!([7, "ping"]), "batches are not supported"),
        (json!({"jsonrpc": "2.0", "id": ping, "method": "ping"}), "`id`"),
    ] {
        for answer in [relay.ask(&message).await, post(&daemon, &message, &[]).await.1] {
            assert_eq!((answer.get("id"), &answer["error"]["code"]), (Some(&Value::Null), &json!(-32600)), "{answer}");
            has(text(&answer["error"]["message"]), said);
        }
    }
    let misshapen = relay.ask(rpc("tools/call", json!({"name": 5}))).await;
    assert!(misshapen["id"] == 1 && misshapen["error"].is_object(), "{misshapen}");
}

#[tokio::test]
async fn a_call_to_a_suspended_daemon_fails_and_the_next_one_works() {
    let (daemon, _) = invoices("").await;
    let (mut relay, pid) = (Relay::start(&daemon), daemon.ports.pid.to_string());
    relay.projects().await;
    assert!(signal("STOP", &pid));
    has(text(&relay.ask(call("status", "agentloop_status", json!({}))).await["error"]["message"]), "does not answer");
    assert!(signal("CONT", &pid));
    assert_eq!(relay.projects().await, json!(["invoices"]));
}

#[tokio::test]
async fn a_wait_holds_up_no_other_call_and_can_be_cancelled() {
    let (daemon, _) = invoices("await go").await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Wait"})).await;
    let mut relay = Relay::start(&daemon);
    for name in ["kept", "cancelled"] {
        relay.send(call(name, "get_run", json!({"id": id, "waitSeconds": 300}))).await;
    }
    relay
        .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "cancelled"}}))
        .await;
    assert_eq!(relay.projects().await, json!(["invoices"]));

    daemon.mark("go");
    let [answer] = &relay.close().await[..] else { panic!("one answer was due") };
    assert_eq!((text(&answer["id"]), text(&answer["result"]["structuredContent"]["status"])), ("kept", "done"));
}

/// Ends the daemon that a relay started, even if the test fails.
struct Stopper<'a>(&'a Daemon);

impl Drop for Stopper<'_> {
    fn drop(&mut self) {
        let _ = self.0.command(&["serve", "--stop"]).output();
    }
}

#[tokio::test]
async fn it_follows_a_new_key_and_a_restart_and_starts_a_daemon_if_none_is_up() {
    let (mut daemon, _) = invoices("").await;
    let mut relay = Relay::start(&daemon);
    assert_eq!(relay.projects().await, json!(["invoices"]));
    change(&daemon, json!({"action": "rotateKey"})).await;
    assert_eq!(relay.projects().await, json!(["invoices"]));
    daemon.restart().await;
    assert_eq!(relay.projects().await, json!(["invoices"]));

    daemon.kill();
    let _stopper = Stopper(&daemon);
    assert_eq!(relay.projects().await, json!(["invoices"]));
    relay.close().await;
}
