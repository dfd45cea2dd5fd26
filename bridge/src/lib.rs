//! The MCP server, its authentication and tunnels.
//!
//! A request passes `endpoint` (Origin, token, size), then rmcp, then `server` and `tools`. The runner does all
//! validation; the bridge only shapes its answers for a model.

mod client;
mod connector;
mod endpoint;
mod envelope;
mod oauth;
mod origin;
mod prompts;
mod pulse;
mod server;
mod stdio;
mod tasks;
mod tools;
mod tunnel;
mod widget;

use std::sync::Arc;

use agentloop_protocol::{BridgeAuth, Error, Result};
use agentloop_runner::Runner;
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{any, get, post};

pub use client::Client;
pub use origin::parse as parse_origin;
pub use pulse::while_alive;
pub use stdio::stdio;
pub use tunnel::{check_tunnel, tunnel_program};

#[derive(Clone)]
pub struct Bridge(Arc<Parts>);

struct Parts {
    runner: Runner,
    port: u16,
    /// From `mcpBridge.publicUrl`.
    configured_origin: Option<String>,
    service: server::Service,
    oauth: oauth::OAuth,
    tunnel: tunnel::Tunnel,
}

impl Bridge {
    /// `port` is where [`Self::router`] will be served. A tunnel that is configured, or that the user started and
    /// did not stop, starts in the background.
    pub async fn new(runner: Runner, port: u16, widget_html: &'static str) -> Result<Self> {
        let public_url = runner.config().mcp_bridge.public_url.as_deref();
        Ok(Self(Arc::new(Parts {
            configured_origin: public_url.map(|url| origin::parse("`mcpBridge.publicUrl`", url)).transpose()?,
            service: server::service(runner.clone(), widget_html),
            oauth: oauth::OAuth::load(runner.clone())?,
            tunnel: tunnel::Tunnel::resume(runner.clone(), port).await?,
            runner,
            port,
        })))
    }

    /// All that the MCP port serves, and so all that a tunnel exposes.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/mcp", any(endpoint::handle))
            .route("/mcp/", any(endpoint::handle))
            .route("/mcp/{*key}", any(endpoint::handle))
            .route(tunnel::PROBE_PATH, get(async |State(bridge): State<Self>| bridge.0.tunnel.probe.mark.clone()))
            .merge(oauth::routes(self.clone()))
            .fallback(endpoint::not_found)
            .with_state(self.clone())
    }

    /// `/api/connector`. It hands out the key, so mount it only behind the dashboard's guard.
    pub fn local_routes(&self) -> Router {
        Router::new()
            .route("/api/connector", get(connector::get).post(connector::post))
            .route("/api/connector/test", post(connector::test))
            .with_state(self.clone())
    }

    /// Ends the tunnel. The next start resumes it.
    pub async fn shutdown(&self) {
        self.0.tunnel.shutdown().await;
    }

    fn public_origin(&self) -> Option<String> {
        self.0.tunnel.state().origin.or_else(|| self.0.configured_origin.clone())
    }

    /// Present while OAuth is on offer.
    fn issuer(&self) -> Option<String> {
        self.public_origin().filter(|_| self.0.runner.config().mcp_bridge.auth == BridgeAuth::Auto)
    }
}

/// The MCP endpoint, for clients on this machine.
pub fn local_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/mcp")
}

fn http_status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}
