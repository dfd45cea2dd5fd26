//! The TypeScript SDK's OAuth client, through a reverse proxy that sends a public Host.

use serde_json::{Value, json};

use crate::*;

#[tokio::test]
async fn the_official_client_signs_in_calls_a_tool_and_refreshes() {
    let public = "https://agentloop.example.com";
    let mut daemon = unstarted();
    daemon.config["mcpBridge"]["publicUrl"] = public.into();
    daemon.start().await;
    let paired = daemon.api("connector", Some(json!({"action": "pair"}))).await.unwrap();

    // A script given on the command line finds packages from the working directory.
    let mut command = node(&daemon);
    command.current_dir(tools().join("../..")).args(["--input-type=module", "--eval", include_str!("sign_in.mjs")]);
    command.args([public, &daemon.ports.mcp_port.to_string(), paired["pairingCode"].as_str().unwrap()]);
    let seen: Value = serde_json::from_str(&succeed(&mut command).await).unwrap();

    assert_eq!(seen["projects"], json!([["invoices"], ["invoices"]]));
    assert_eq!(seen["grants"], json!(["authorization_code", "refresh_token"]));
    assert_eq!(daemon.api("connector", None).await.unwrap()["clients"][0]["name"], "The TypeScript SDK");
}
