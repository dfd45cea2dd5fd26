//! Every protocol version, and all that the server lists.

use serde_json::json;

use crate::*;

#[tokio::test]
async fn every_version_with_a_handshake_calls_tools() {
    let (daemon, _) = invoices("").await;
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let header = [("mcp-protocol-version", version)];
        let hello = post(&daemon, &initialize(version), &[]).await.1;
        assert_eq!(hello["result"]["protocolVersion"], version);
        has(&text(&hello["result"]["instructions"])[..512], "do not poll");
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        assert_eq!(post(&daemon, &ready, &header).await.0, 202);
        let call = rpc("tools/call", json!({"name": "read_project", "arguments": {}}));
        has(text(&post(&daemon, &call, &header).await.1["result"]["content"][0]["text"]), "invoices");
    }
}

#[tokio::test]
async fn the_stateless_version_calls_tools_even_under_the_previous_header() {
    let (daemon, _) = invoices("").await;
    let discovered = post_stateless(&daemon, &stateless("server/discover", json!({}), json!({}))).await;
    assert_eq!(discovered["result"]["supportedVersions"].as_array().unwrap().len(), 5, "{discovered}");

    let call = stateless("tools/call", json!({"name": "read_project"}), json!({}));
    let answer = post_stateless(&daemon, &call).await;
    has(text(&answer["result"]["structuredContent"]["text"]), "invoices");
    assert_eq!(post(&daemon, &call, &[("mcp-protocol-version", "2025-11-25")]).await, (200, answer));

    assert_eq!(post(&daemon, &call, &[("mcp-protocol-version", "2025-06-18")]).await.0, 400);
    let lying = [("mcp-protocol-version", "2025-11-25"), ("mcp-name", "land_run")];
    has(text(&post(&daemon, &call, &lying).await.1["error"]["message"]), "land_run");
}

#[tokio::test]
async fn the_tool_list_is_small_and_annotated_and_its_widget_can_be_read() {
    let (daemon, _) = invoices("").await;
    let listed = post_stateless(&daemon, &stateless("tools/list", json!({}), json!({}))).await;
    assert!(listed.to_string().len() < 16_000);
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 11);
    for tool in tools {
        let hints = ["readOnlyHint", "destructiveHint", "openWorldHint"];
        assert!(tool["title"].is_string() && hints.iter().all(|hint| tool["annotations"][hint].is_boolean()), "{tool}");
    }

    let uri = daemon.mcp.request("resources/list", json!({})).await.unwrap()["result"]["resources"][0]["uri"].take();
    let carded: Vec<_> =
        tools.iter().filter(|tool| tool["_meta"]["ui"]["resourceUri"] == uri).map(|tool| text(&tool["name"])).collect();
    assert_eq!(carded, ["dispatch_task", "start_loop", "start_metric_loop", "start_goal_loop", "get_run"]);
    for uri in [text(&uri), "ui://agentloop/run-olderone"] {
        let page =
            daemon.mcp.request("resources/read", json!({"uri": uri})).await.unwrap()["result"]["contents"][0].take();
        assert_eq!(
            (text(&page["mimeType"]), text(&page["text"])),
            ("text/html;profile=mcp-app", agentloop_dashboard::WIDGET)
        );
    }
}

#[tokio::test]
async fn there_is_a_prompt_for_each_kind() {
    let (daemon, _) = invoices("").await;
    let prompts = daemon.mcp.request("prompts/list", json!({})).await.unwrap()["result"]["prompts"].take();
    let tools = ["start_loop", "start_metric_loop", "start_goal_loop", "dispatch_task"];
    assert_eq!(prompts.as_array().unwrap().len(), tools.len());
    for (prompt, tool) in prompts.as_array().unwrap().iter().zip(tools) {
        let request = json!({"name": prompt["name"], "arguments": {"project": "invoices"}});
        let answer = daemon.mcp.request("prompts/get", request).await.unwrap();
        let prompt = text(&answer["result"]["messages"][0]["content"]["text"]);
        has(prompt, &format!("all `{tool}`"));
        has(prompt, "The project: invoices");
    }
}

#[tokio::test]
async fn our_own_client_gives_results_and_refusals() {
    let (daemon, _) = invoices("").await;
    let client = |token: &str| agentloop_bridge::Client::new(daemon.ports.mcp_port, token.into()).unwrap();
    let good = client(&daemon.mcp.token);
    assert_eq!(good.call("agentloop_status", json!({})).await.unwrap()["projects"], json!(["invoices"]));
    assert_eq!(
        good.call("get_run", json!({"id": "absent"})).await.unwrap_err().code,
        agentloop_protocol::Code::NotFound
    );
    has(&good.call("déjà vu", json!({})).await.unwrap_err().cause, "no such tool");
    has(&client("wrong").call("agentloop_status", json!({})).await.unwrap_err().cause, "token");
}
