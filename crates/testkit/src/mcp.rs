//! The least MCP client: one POST a call.

use serde_json::{Value, json};

/// A client for loopback.
#[expect(deprecated, reason = "the product uses this provider")]
pub fn http() -> reqwest::Client {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

#[derive(Clone)]
pub struct Mcp {
    pub url: String,
    pub token: String,
    pub http: reqwest::Client,
}

impl Mcp {
    /// The whole JSON-RPC answer. `Err` if the daemon is gone.
    pub async fn request(&self, method: &str, params: Value) -> reqwest::Result<Value> {
        let request =
            self.http.post(&self.url).bearer_auth(&self.token).header("accept", "application/json, text/event-stream");
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request.header("mcp-protocol-version", "2025-11-25").json(&body).send().await?.json().await
    }

    /// A tool's whole result.
    pub async fn result(&self, tool: &str, arguments: Value) -> Value {
        let mut answer = self.request("tools/call", json!({"name": tool, "arguments": arguments})).await.unwrap();
        assert!(answer["result"].is_object(), "{tool}: {answer}");
        answer["result"].take()
    }

    /// The `structuredContent` of a call that must succeed.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments).await;
        assert_ne!(result["isError"], true, "{tool}: {}", result["content"][0]["text"]);
        result["structuredContent"].take()
    }

    /// The text of a call that must be refused.
    pub async fn refusal(&self, tool: &str, arguments: Value) -> String {
        let result = self.result(tool, arguments.clone()).await;
        assert_eq!(result["isError"], true, "{tool} took {arguments}");
        result["content"][0]["text"].as_str().unwrap().into()
    }
}
