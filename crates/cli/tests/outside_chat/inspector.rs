//! The Inspector's command line.

use serde_json::Value;

use crate::*;

#[tokio::test]
async fn the_strict_schema_check_finds_nothing_in_either_era() {
    let mut daemon = unstarted();
    daemon.start().await;
    for era in ["legacy", "modern"] {
        let mut command = node(&daemon);
        command.arg(tools().join("mcp-inspector")).args(["--cli", &daemon.mcp.url, "--transport", "http"]);
        command.args(["--header", &format!("Authorization: Bearer {}", daemon.mcp.token), "--protocol-era", era]);
        let listed: Value =
            serde_json::from_str(&succeed(command.args(["--method", "tools/list", "--strict"])).await).unwrap();
        assert_eq!(listed["tools"].as_array().unwrap().len(), 11);
    }
}

#[tokio::test]
async fn it_calls_a_tool_over_stdio() {
    let mut daemon = unstarted();
    daemon.start().await;
    let mut command = node(&daemon);
    command.arg(tools().join("mcp-inspector")).args(["--cli", env!("CARGO_BIN_EXE_agentloop"), "mcp"]);
    command.args(["-e", &format!("AGENTLOOP_HOME={}", daemon.home.display())]);
    let printed = succeed(command.args(["--method", "tools/call", "--tool-name", "agentloop_status"])).await;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["structuredContent"]["projects"][0], "invoices");
}
