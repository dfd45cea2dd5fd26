//! The conformance scenarios that need none of the suite's fixture tools.

use serde_json::Value;

use crate::*;

const BOTH_ERAS: [&str; 4] = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection"];

/// Checks of `server-stateless` that call tools which only the suite's own server has.
const NEED_FIXTURES: [&str; 4] = [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-server-no-log-without-loglevel",
];

async fn passes(version: &str, scenarios: &[&str]) {
    let mut daemon = unstarted();
    daemon.start().await;
    // The suite can send no header, and one scenario drops the query.
    let url = format!("{}/{}", daemon.mcp.url, daemon.mcp.token);
    for scenario in BOTH_ERAS.iter().chain(scenarios) {
        let results = daemon.dir.join("results").join(scenario);
        let mut command = node(&daemon);
        command.arg(tools().join("conformance")).args(["server", "--url", &url, "--scenario", scenario]);
        let output = finish(command.args(["--spec-version", version, "--output-dir"]).arg(&results)).await;
        let folder = std::fs::read_dir(&results).unwrap_or_else(|_| panic!("{output:?}")).next().unwrap().unwrap();
        let checks: Vec<Value> =
            serde_json::from_slice(&std::fs::read(folder.path().join("checks.json")).unwrap()).unwrap();

        assert!(checks.iter().any(|check| check["status"] == "SUCCESS"), "{scenario} checked nothing: {checks:#?}");
        let excused = |check: &Value| NEED_FIXTURES.iter().any(|id| check["id"] == *id);
        let faulty = |check: &&Value| (check["status"] == "FAILURE" || check["status"] == "WARNING") && !excused(check);
        let faults: Vec<_> = checks.iter().filter(faulty).collect();
        assert!(faults.is_empty(), "{scenario} at {version}: {faults:#?}");
    }
}

#[tokio::test]
async fn the_era_of_handshakes() {
    passes("2025-11-25", &["server-initialize", "ping"]).await;
}

#[tokio::test]
async fn the_stateless_era() {
    let scenarios = [
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "server-sse-multiple-streams",
        "server-stateless",
    ];
    passes("2026-07-28", &scenarios).await;
}
