//! The Tasks extension.

use agentloop_testkit::eventually;
use serde_json::json;

use crate::*;

/// The result of a request from a client that takes tasks and forms.
async fn ask(daemon: &Daemon, method: &str, params: Value) -> Value {
    let capabilities = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}, "elicitation": {"form": {}}});
    let mut answer = post_stateless(daemon, &stateless(method, params, capabilities)).await;
    assert!(answer["result"].is_object(), "{answer}");
    answer["result"].take()
}

async fn reaches(daemon: &Daemon, id: &Value, status: &str) -> Value {
    let there =
        async || Some(ask(daemon, "tasks/get", json!({"taskId": id})).await).filter(|task| task["status"] == status);
    eventually(status, there).await
}

fn launch(dry_run: bool) -> Value {
    json!({"name": "start_loop", "arguments": {"project": "invoices", "plan": "- [ ] Export\n", "dryRun": dry_run}})
}

#[tokio::test]
async fn a_launch_is_a_task_that_asks_survives_a_restart_and_completes() {
    let (mut daemon, _) =
        invoices(r#"[ "$ROLE" = critic ] || told "In euros" || report question "Which currency?""#).await;
    let created = ask(&daemon, "tools/call", launch(false)).await;
    assert_eq!((text(&created["resultType"]), text(&created["status"])), ("task", "working"));
    let id = &created["taskId"];
    assert_eq!(daemon.mcp.call("get_run", json!({"id": id})).await["id"], *id);

    reaches(&daemon, id, "input_required").await;
    daemon.restart().await;
    let asking = reaches(&daemon, id, "input_required").await;
    let (key, request) = asking["inputRequests"].as_object().unwrap().iter().next().unwrap();
    has(text(&request["params"]["message"]), "Which currency?");

    let formless = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let seen = post_stateless(&daemon, &stateless("tasks/get", json!({"taskId": id}), formless)).await;
    assert_eq!(seen["result"]["status"], "working");
    has(text(&seen["result"]["statusMessage"]), "Which currency?");

    ask(&daemon, "tasks/update", json!({"taskId": id, "inputResponses": {key: {"action": "decline"}}})).await;
    assert_eq!(daemon.view(text(id)).await.questions.len(), 1);
    let accepted = json!({"action": "accept", "content": {"answer": "In euros"}});
    ask(&daemon, "tasks/update", json!({"taskId": id, "inputResponses": {key: accepted}})).await;

    let result = reaches(&daemon, id, "completed").await["result"].take();
    assert_eq!(result["structuredContent"]["status"], "passed");
    has(text(&result["content"][0]["text"]), "status: passed");
}

#[tokio::test]
async fn cancelling_a_task_cancels_its_run() {
    let (daemon, _) = invoices("mark working; hang").await;
    let id = ask(&daemon, "tools/call", launch(false)).await["taskId"].take();
    daemon.marked("working").await;
    for _ in 0..2 {
        ask(&daemon, "tasks/cancel", json!({"taskId": id})).await;
        reaches(&daemon, &id, "cancelled").await;
    }
    assert_eq!(daemon.mcp.call("get_run", json!({"id": id})).await["status"], "cancelled");
}

#[tokio::test]
async fn only_a_real_launch_by_a_client_that_declares_tasks_is_one() {
    let (daemon, _) = invoices("").await;
    assert_eq!(ask(&daemon, "tools/call", launch(true)).await["structuredContent"]["dryRun"], true);
    assert_eq!(ask(&daemon, "tools/call", json!({"name": "start_loop"})).await["isError"], true);
    let plain = post_stateless(&daemon, &stateless("tools/call", launch(false), json!({}))).await;
    assert_eq!(plain["result"]["resultType"], "complete");
    daemon.ended(text(&plain["result"]["structuredContent"]["id"])).await;

    let tasks = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let unknown = post_stateless(&daemon, &stateless("tasks/get", json!({"taskId": "absent"}), tasks)).await;
    assert_eq!(unknown["error"]["code"], -32602);
}
