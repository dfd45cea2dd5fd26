//! `agentloop mcp`: relays MCP from standard input and output to the daemon.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use agentloop_protocol::{Doing, Error, Result, limits};
use axum::http::StatusCode;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, FutureExt, abortable};
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

use crate::envelope::{self, Envelope};
use crate::{Client, while_alive};

/// Serves until standard input closes and the calls under way are answered.
///
/// `locate` gives the daemon's MCP port and token. It is called again if the daemon goes away or the token changes.
pub async fn stdio(locate: impl AsyncFn() -> Result<(u16, String)>) -> Result<()> {
    let (port, token) = locate().await?;
    let relay = Relay { client: Mutex::new(Arc::new(Client::new(port, token)?)), locate, negotiated: OnceLock::new() };
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let (mut calls, mut aborts, mut open) = (FuturesUnordered::new(), HashMap::new(), true);
    loop {
        tokio::select! {
            line = lines.next_segment(), if open => {
                let Some(line) = line.doing("read standard input")? else {
                    open = false;
                    continue;
                };
                match Envelope::read(&line) {
                    _ if line.trim_ascii().is_empty() => {}
                    Err(reply) => write(&reply).await?,
                    // The daemon keeps no session, so no other notification means anything to it.
                    Ok(Envelope { id: Value::Null, method, params }) if !method.is_empty() => {
                        let cancelled = params.filter(|_| method == "notifications/cancelled");
                        cancelled.and_then(|params| aborts.remove(&params.request_id)).inspect(AbortHandle::abort);
                    }
                    Ok(envelope) => {
                        let id = envelope.id.clone();
                        let (call, abort) = abortable(relay.answer(envelope, line));
                        aborts.insert(id.clone(), abort);
                        calls.push(call.map(|reply| (id, reply)));
                    }
                }
            }
            Some((id, reply)) = calls.next() => {
                if let Ok(reply) = reply {
                    aborts.remove(&id);
                    write(&reply).await?;
                }
            }
            else => return Ok(()),
        }
    }
}

async fn write(reply: &Value) -> Result<()> {
    let mut stdout = tokio::io::stdout();
    stdout.write_all(format!("{reply}\n").as_bytes()).await.doing("write to standard output")?;
    stdout.flush().await.doing("write to standard output")
}

struct Relay<L> {
    locate: L,
    client: Mutex<Arc<Client>>,
    negotiated: OnceLock<String>,
}

impl<L: AsyncFn() -> Result<(u16, String)>> Relay<L> {
    async fn answer(&self, envelope: Envelope, message: Vec<u8>) -> Value {
        if message.len() > limits::REQUEST_BYTES {
            return envelope::failure(&envelope.id, envelope::INVALID_REQUEST, &envelope::too_large());
        }
        match self.forward(&envelope, message).await {
            Ok(mut reply) => {
                if let Some(version) = reply["result"]["protocolVersion"].as_str() {
                    self.negotiated.get_or_init(|| version.into());
                }
                // A refusal at the HTTP level has no id, and the client would wait for ever.
                if let Some(reply) = reply.as_object_mut() {
                    reply.insert("id".into(), envelope.id);
                }
                reply
            }
            Err(error) => envelope::failure(&envelope.id, envelope::INTERNAL_ERROR, &error),
        }
    }

    async fn forward(&self, envelope: &Envelope, message: Vec<u8>) -> Result<Value> {
        let version = self.negotiated.get().map(String::as_str);
        let client = self.client.lock().await.clone();
        let post = async |client: &Client, message| {
            while_alive(client.port, None, client.post(envelope, version, message)).await
        };
        let mut sent = post(&client, message.clone()).await?;
        // Only what certainly did not run is sent again: a launch must not happen twice.
        if sent.as_ref().map_or_else(reqwest::Error::is_connect, |reply| reply.status() == StatusCode::UNAUTHORIZED) {
            sent = post(&*self.relocate(&client).await?, message).await?;
        }
        let lost = |problem: reqwest::Error| {
            let remedy = "Try again; after a launch, first see in agentloop_status whether it started.";
            Error::unavailable(format!("The daemon did not answer: {problem}."), remedy)
        };
        sent.map_err(lost)?.json().await.map_err(lost)
    }

    /// Calls that fail together look for the daemon once.
    async fn relocate(&self, failed: &Arc<Client>) -> Result<Arc<Client>> {
        let mut client = self.client.lock().await;
        if Arc::ptr_eq(&client, failed) {
            let (port, token) = (self.locate)().await?;
            *client = Arc::new(Client::new(port, token)?);
        }
        Ok(client.clone())
    }
}
