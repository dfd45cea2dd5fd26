//! OAuth 2.1 for one user: the least that Claude and ChatGPT both accept.
//!
//! Anyone may register and reach the consent page, so neither keeps any state. Only a pairing code, which the user
//! gets on their own machine, turns a request into a grant.

mod authorize;
mod grants;
mod pairing;
mod registration;
mod token;

use agentloop_protocol::Result;
use agentloop_runner::Runner;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Bridge, endpoint};

const BODY_BYTES: usize = 16 << 10;

pub struct OAuth {
    pub grants: grants::Grants,
    pub pairing: pairing::Pairing,
    codes: token::Codes,
}

impl OAuth {
    pub fn load(runner: Runner) -> Result<Self> {
        Ok(Self { grants: grants::Grants::load(runner)?, pairing: Default::default(), codes: Default::default() })
    }
}

/// The public origin, which never comes from a request.
#[derive(Clone)]
struct Issuer(String);

impl Issuer {
    fn resource(&self) -> String {
        format!("{}/mcp", self.0)
    }

    /// Whether a client's `resource` names this server. Older clients send none, and some send the bare origin.
    fn serves(&self, resource: Option<&str>) -> bool {
        resource.is_none_or(|resource| crate::origin::parse("", resource).is_ok_and(|origin| origin == self.0))
    }
}

pub fn routes(bridge: Bridge) -> Router<Bridge> {
    Router::new()
        .route("/.well-known/oauth-protected-resource", get(resource_metadata))
        .route("/.well-known/oauth-protected-resource/mcp", get(resource_metadata))
        .route("/.well-known/oauth-authorization-server", get(server_metadata))
        .route("/register", post(registration::register))
        .route("/authorize", get(authorize::show).post(authorize::decide))
        .route("/token", post(token::exchange))
        .route("/revoke", post(token::revoke))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .route_layer(from_fn_with_state(bridge, offer))
}

/// Without an issuer these routes do not exist, which is how clients learn that there is no sign-in.
async fn offer(State(bridge): State<Bridge>, mut request: Request, next: Next) -> Response {
    let Some(issuer) = bridge.issuer() else { return endpoint::not_found().await };
    request.extensions_mut().insert(Issuer(issuer));
    let answered = tokio::time::timeout(endpoint::BODY_TIMEOUT, next.run(request)).await;
    let mut response = answered.unwrap_or_else(|_| StatusCode::REQUEST_TIMEOUT.into_response());
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn resource_metadata(Extension(issuer): Extension<Issuer>) -> Json<Value> {
    Json(json!({
        "resource": issuer.resource(),
        "resource_name": "agentloop",
        "authorization_servers": [issuer.0],
        "bearer_methods_supported": ["header"],
    }))
}

async fn server_metadata(Extension(Issuer(issuer)): Extension<Issuer>) -> Json<Value> {
    Json(json!({
        "issuer": issuer,
        "registration_endpoint": format!("{issuer}/register"),
        "authorization_endpoint": format!("{issuer}/authorize"),
        "token_endpoint": format!("{issuer}/token"),
        "revocation_endpoint": format!("{issuer}/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
    }))
}

/// An OAuth error: its code, and a sentence for people.
#[derive(Debug)]
struct Denial(&'static str, String);

impl Denial {
    fn new(code: &'static str, description: impl Into<String>) -> Self {
        Self(code, description.into())
    }
}

impl From<agentloop_protocol::Error> for Denial {
    fn from(error: agentloop_protocol::Error) -> Self {
        tracing::error!("sign-in failed: {error}");
        Self::new("server_error", "The grant could not be stored. The daemon's log says why.")
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let status = if self.0 == "server_error" { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::BAD_REQUEST };
        (status, Json(json!({ "error": self.0, "error_description": self.1 }))).into_response()
    }
}

/// SHA-256 in URL-safe Base64: how secrets are stored, and also PKCE's S256.
pub fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

fn same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}
