//! `/api/connector`: how the CLI and the dashboard see and change the ways in.

use agentloop_protocol::{ChangeConnector, ConnectorAction, ConnectorView, Error, Result, decode};
use agentloop_runner::Token;
use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::Bridge;

pub async fn get(State(bridge): State<Bridge>) -> Json<ConnectorView> {
    Json(view(&bridge))
}

pub async fn post(State(bridge): State<Bridge>, body: Bytes) -> Response {
    match change(&bridge, &body).await {
        Ok(view) => Json(view).into_response(),
        Err(error) => (crate::http_status(&error), Json(json!({ "error": error }))).into_response(),
    }
}

/// As [`get`], after a fresh test of the tunnel.
pub async fn test(State(bridge): State<Bridge>) -> Json<ConnectorView> {
    bridge.0.tunnel.retest().await;
    Json(view(&bridge))
}

fn view(bridge: &Bridge) -> ConnectorView {
    let tunnel = bridge.0.tunnel.state();
    let origin = bridge.public_origin();
    ConnectorView {
        local_url: crate::local_url(bridge.0.port),
        lasting: origin.as_ref().map(|_| tunnel.origin.is_none() || tunnel.lasting),
        public_url: origin.map(|origin| format!("{origin}/mcp")),
        oauth: bridge.issuer().is_some(),
        tunnel: tunnel.status,
        provider: tunnel.provider,
        problem: tunnel.problem,
        clients: bridge.0.oauth.grants.clients(),
        ..Default::default()
    }
}

async fn change(bridge: &Bridge, body: &[u8]) -> Result<ConnectorView> {
    let broken = |problem| Error::invalid(format!("The body is not valid JSON: {problem}."), "Send one JSON object.");
    let request: ChangeConnector = decode(serde_json::from_slice::<Value>(body).map_err(broken)?)?;
    let (runner, oauth) = (&bridge.0.runner, &bridge.0.oauth);
    match request.action {
        ConnectorAction::Reveal => return Ok(ConnectorView { key: Some(runner.token(Token::Mcp)), ..view(bridge) }),
        ConnectorAction::RotateKey => {
            return Ok(ConnectorView { key: Some(runner.rotate_token(Token::Mcp)?), ..view(bridge) });
        }
        ConnectorAction::Pair => {
            bridge.issuer().ok_or_else(|| {
                let remedy = "Start a tunnel or set `mcpBridge.publicUrl`, and leave `mcpBridge.auth` at `auto`.";
                Error::conflict("Sign-in is not on offer, so there is nothing to pair.", remedy)
            })?;
            let (code, expires_at) = oauth.pairing.issue(agentloop_runner::now());
            return Ok(ConnectorView {
                pairing_code: Some(code),
                pairing_expires_at: Some(expires_at),
                ..view(bridge)
            });
        }
        ConnectorAction::StartTunnel => bridge.0.tunnel.start(request.provider).await?,
        ConnectorAction::StopTunnel => bridge.0.tunnel.stop().await?,
        ConnectorAction::Revoke => {
            let missing = || Error::invalid("`client` is missing.", "Give an id from the list of clients.");
            oauth.grants.revoke(&request.client.ok_or_else(missing)?).await?;
        }
    }
    Ok(view(bridge))
}
