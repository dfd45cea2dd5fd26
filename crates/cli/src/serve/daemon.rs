//! Wiring the runner, the bridge and the dashboard into one process.

use std::path::PathBuf;
use std::sync::Arc;

use agentloop_bridge::Bridge;
use agentloop_host::machine;
use agentloop_protocol::{Config, Doing, Ports, Result};
use agentloop_runner::{Runner, Settings, Token};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinSet;

use super::listen;
use crate::doctor::Tools;
use crate::home::{Home, this_program};

pub const ROOTS_ROUTE: &str = "/api/roots";
pub const CURRENT_ROUTE: &str = "/api/current";
pub const ROTATE_ROUTE: &str = "/api/dashboard-token";
pub const TOOLS_ROUTE: &str = "/api/tools";
pub const SHUTDOWN_ROUTE: &str = "/api/shutdown";

pub struct Daemon {
    pub runner: Runner,
    pub ports: Ports,
    bridge: Bridge,
    servers: JoinSet<()>,
    /// By `agentloop serve --stop`.
    pub asked_to_stop: Arc<Notify>,
}

impl Daemon {
    /// `scripted` is as in [`Settings`].
    pub async fn start(home: &Home, config: Config, scripted: Option<Vec<String>>) -> Result<Self> {
        machine::raise_file_limit();
        let (dashboard_port, mcp_port) = (config.dashboard_port, config.mcp_bridge.port);
        let settings =
            Settings { home: home.dir.clone(), config, env: home.env.clone(), exe: this_program()?, scripted };
        let runner = Runner::open(settings).await?;
        let dashboard = listen::bind(dashboard_port, "dashboardPort").await?;
        let mcp = listen::bind(mcp_port, "mcpBridge.port").await?;
        let port = |listener: &TcpListener| listener.local_addr().map(|address| address.port()).doing("open a port");
        let ports = Ports { pid: std::process::id(), dashboard_port: port(&dashboard)?, mcp_port: port(&mcp)? };
        let bridge = Bridge::new(runner.clone(), ports.mcp_port, agentloop_dashboard::WIDGET).await?;
        if let Err(error) = runner.start(ports.clone()).await {
            bridge.shutdown().await;
            return Err(error);
        }

        let asked_to_stop = Arc::new(Notify::new());
        let extra = bridge.local_routes().merge(own_routes(runner.clone(), asked_to_stop.clone()));
        let mut servers = JoinSet::new();
        servers.spawn(listen::serve(dashboard, agentloop_dashboard::router(runner.clone(), extra)));
        servers.spawn(listen::serve(mcp, bridge.router()));
        Ok(Self { runner, ports, bridge, servers, asked_to_stop })
    }

    /// Live runs resume at the next start.
    pub async fn shutdown(mut self) {
        // The ports close first, so that no launch is acknowledged by a runner that is going away.
        self.servers.shutdown().await;
        tokio::join!(self.bridge.shutdown(), self.runner.shutdown());
    }
}

/// What a restart would renew. As text, since a fraction need not survive JSON to the last bit.
pub fn identity(config: &Config) -> Value {
    json!([env!("CARGO_PKG_VERSION"), serde_json::to_string(config).ok()])
}

/// The dashboard puts these behind its token.
fn own_routes(runner: Runner, asked_to_stop: Arc<Notify>) -> Router {
    let keys = runner.clone();
    let rotate = async move || match keys.rotate_token(Token::Dashboard) {
        Ok(_) => Ok(Json(())),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, Json(json!({ "error": error })))),
    };
    let surroundings = runner.clone();
    let tools = async move || Json(Tools::probe(surroundings.config(), surroundings.env()).await);
    let applied = Arc::new(Mutex::new(runner.config().clone()));
    let config = applied.clone();
    let current = async move |Json(theirs): Json<Value>| Json(theirs == identity(&*config.lock().await));
    let add_roots = async move |Json(roots): Json<Vec<PathBuf>>| {
        let mut config = applied.lock().await;
        for root in roots.into_iter().filter(|root| root.is_absolute()) {
            if !config.project_roots.contains(&root) {
                config.project_roots.push(root.clone());
                runner.add_root(root);
            }
        }
        Json(())
    };
    let shutdown = async move || {
        asked_to_stop.notify_one();
        Json(())
    };
    Router::new()
        .route(CURRENT_ROUTE, post(current))
        .route(ROOTS_ROUTE, post(add_roots))
        .route(ROTATE_ROUTE, post(rotate))
        .route(TOOLS_ROUTE, post(tools))
        .route(SHUTDOWN_ROUTE, post(shutdown))
}
