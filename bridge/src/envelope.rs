//! The outside of a JSON-RPC message: what is needed to route one without reading the rest.

use agentloop_protocol::{Code, Error, limits};
use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

pub const VERSION_HEADER: &str = "mcp-protocol-version";
/// The first version with no handshake: each request names it, in its body and in a header.
pub const STATELESS: &str = "2026-07-28";
pub const ACCEPT: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");

const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const INTERNAL_ERROR: i32 = -32603;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope {
    /// Null in a notification.
    pub id: Value,
    pub method: String,
    pub params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Params {
    #[serde(alias = "uri", alias = "taskId")]
    name: Option<String>,
    /// The request that a notification cancels.
    pub request_id: Value,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<String>,
}

impl Envelope {
    /// Fails, with the reply to send, on what cannot be answered under an id. Judging the rest is left to rmcp.
    pub fn read(bytes: &[u8]) -> Result<Self, Value> {
        // A struct would take an array's entries for its fields.
        let typed = bytes.trim_ascii_start().starts_with(b"{").then(|| serde_json::from_slice(bytes).ok());
        let envelope = typed.flatten().map_or_else(|| Self::salvage(bytes), Ok)?;
        match envelope.id {
            Value::Null | Value::Number(_) | Value::String(_) => Ok(envelope),
            _ => Err(unanswerable(INVALID_REQUEST, "The request's `id` is neither a string nor a number.")),
        }
    }

    /// The id and method of a message of the wrong shape, whose sender still waits for an answer.
    fn salvage(bytes: &[u8]) -> Result<Self, Value> {
        let message: Value = serde_json::from_slice(bytes)
            .map_err(|problem| unanswerable(PARSE_ERROR, &format!("The request is not valid JSON: {problem}.")))?;
        if message.is_array() {
            return Err(unanswerable(INVALID_REQUEST, "JSON-RPC batches are not supported."));
        }
        let method = message["method"].as_str().unwrap_or_default().into();
        Ok(Self { id: message["id"].clone(), method, params: None })
    }

    pub fn version(&self) -> Option<&str> {
        self.params.as_ref()?.meta.as_ref()?.version.as_deref()
    }

    /// Sets the version header, and those of the headers that mirror the body which are missing.
    pub fn describe(&self, version: &str, headers: &mut HeaderMap) {
        if let Some(version) = header_value(version) {
            headers.insert(VERSION_HEADER, version);
        }
        let name = self.params.as_ref().and_then(|params| params.name.as_deref());
        for (header, value) in [("mcp-method", Some(self.method.as_str())), ("mcp-name", name)] {
            if let Some(value) = value.and_then(header_value) {
                headers.entry(header).or_insert(value);
            }
        }
    }
}

fn header_value(text: &str) -> Option<HeaderValue> {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?") {
        text.parse().ok()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text)).parse().ok()
    }
}

fn unanswerable(code: i32, cause: &str) -> Value {
    failure(&Value::Null, code, &Error::invalid(cause, "Send one JSON-RPC message."))
}

/// A JSON-RPC error reply.
pub fn failure(id: &Value, code: i32, error: &Error) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": error.to_string(), "data": error } })
}

pub fn too_large() -> Error {
    let cause = format!("The request is over the limit of {} MiB.", limits::REQUEST_BYTES >> 20);
    Error::new(Code::Limit, cause, "Send less: a long plan or goal can be a file in the project.")
}
