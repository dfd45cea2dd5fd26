//! A small MCP client for the daemon on this machine.

use agentloop_protocol::{Doing, Error, Result};
use axum::http::{HeaderMap, header};
use serde_json::{Value, json};

use crate::envelope::{self, Envelope, STATELESS};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub(crate) port: u16,
    token: String,
}

impl Client {
    pub fn new(port: u16, token: String) -> Result<Self> {
        Ok(Self { http: loopback_http()?, port, token })
    }

    /// The tool's structured content, or its refusal.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value> {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientInfo": { "name": "agentloop", "version": env!("CARGO_PKG_VERSION") },
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
        let envelope = Envelope::read(message.as_bytes()).unwrap_or_default();
        let action = format!("call {tool}");
        let response = self.post(&envelope, None, message.into()).await.doing(&action)?;
        let mut reply: Value = response.json().await.doing(&action)?;
        let refusal = match reply.get("error") {
            Some(error) => &error["data"],
            None if reply["result"]["isError"] == true => &reply["result"]["structuredContent"]["error"],
            None => return Ok(reply["result"]["structuredContent"].take()),
        };
        let unexplained = |_| Error::internal(&action, reply["error"]["message"].as_str().unwrap_or("no reason given"));
        Err(serde_json::from_value(refusal.clone()).unwrap_or_else(unexplained))
    }

    /// Sends one message. `negotiated` is the version that a handshake settled on, if there was one.
    pub(crate) async fn post(
        &self,
        envelope: &Envelope,
        negotiated: Option<&str>,
        message: Vec<u8>,
    ) -> reqwest::Result<reqwest::Response> {
        let mut headers = HeaderMap::from_iter([(header::ACCEPT, envelope::ACCEPT)]);
        if let Some(version) = envelope.version().or(negotiated).filter(|_| envelope.method != "initialize") {
            envelope.describe(version, &mut headers);
        }
        let request = self.http.post(crate::local_url(self.port)).bearer_auth(&self.token).headers(headers);
        request.header(header::CONTENT_TYPE, "application/json").body(message).send().await
    }
}

/// A client for this machine, which needs no proxy and no certificates.
pub(crate) fn loopback_http() -> Result<reqwest::Client> {
    // With no idle connections, a server that has gone shows as a failure to connect, which is safe to retry.
    let builder = agentloop_runner::http_client().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    builder.build().doing("make an HTTP client")
}
