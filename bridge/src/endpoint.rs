//! `/mcp`: who may call, and what is mended or refused before rmcp sees a request.

use std::time::Duration;

use agentloop_protocol::{Code, Error, limits};
use agentloop_runner::Token;
use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::Value;

use crate::Bridge;
use crate::envelope::{self, Envelope, STATELESS, VERSION_HEADER};

const HOSTED_ORIGINS: [&str; 3] = ["https://claude.ai", "https://claude.com", "https://chatgpt.com"];
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// A client that is cut off while it sends sees a reset and not the refusal, so this much is read and dropped.
const DRAIN_BYTES: usize = 32 * limits::REQUEST_BYTES;

pub async fn handle(State(bridge): State<Bridge>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    if let Some(refusal) = check_origin(&bridge, &parts).or_else(|| check_token(&bridge, &parts)) {
        return refusal;
    }
    // Whatever rmcp may log, it has no secret to log.
    parts.uri = Uri::from_static("/mcp");
    parts.headers.remove(header::AUTHORIZATION);
    // Every answer is plain JSON, so a client need not also accept event streams.
    parts.headers.insert(header::ACCEPT, envelope::ACCEPT);

    let mut bytes = Vec::new();
    if parts.method == Method::POST {
        bytes = match tokio::time::timeout(BODY_TIMEOUT, read(body)).await {
            Ok(Ok(bytes)) => bytes,
            Ok(Err(error)) => return refuse(error),
            Err(_) => return refuse(cut_short()),
        };
        match Envelope::read(&bytes) {
            Ok(envelope) => realign(&envelope, &mut parts),
            Err(reply) => return (StatusCode::BAD_REQUEST, Json(reply)).into_response(),
        }
    }
    bridge.0.service.handle(Request::from_parts(parts, Body::from(bytes))).await.into_response()
}

pub async fn not_found() -> Response {
    let remedy = "The MCP endpoint is /mcp, with its key. `agentloop connect` prints the whole URL.";
    refuse(Error::new(Code::NotFound, "There is nothing at this URL.", remedy))
}

fn refuse(error: Error) -> Response {
    let reply = envelope::failure(&Value::Null, envelope::INVALID_REQUEST, &error);
    (crate::http_status(&error), Json(reply)).into_response()
}

fn check_origin(bridge: &Bridge, parts: &Parts) -> Option<Response> {
    let welcome = |origin: &str| {
        let local = |host| origin == format!("http://{host}:{}", bridge.0.port);
        HOSTED_ORIGINS.contains(&origin)
            || ["127.0.0.1", "localhost"].into_iter().any(local)
            || bridge.public_origin().as_deref() == Some(origin)
    };
    let foreign = parts.headers.get_all(header::ORIGIN).iter().any(|origin| !origin.to_str().is_ok_and(welcome));
    foreign.then(|| {
        let remedy = "Call it from an MCP client, which sends no Origin header.";
        refuse(Error::new(Code::Forbidden, "Web pages of that Origin may not call agentloop.", remedy))
    })
}

/// The key may come in any of its three forms. An OAuth access token counts only as a bearer header.
fn check_token(bridge: &Bridge, parts: &Parts) -> Option<Response> {
    let is_key = |given: &str| bridge.0.runner.token_matches(Token::Mcp, given);
    let authorization = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer =
        authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    let in_path =
        parts.uri.path().strip_prefix("/mcp/").map(|key| key.trim_end_matches('/')).filter(|key| !key.is_empty());
    let in_query = parts.uri.query().and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("key=")));
    if [bearer, in_path, in_query].into_iter().flatten().any(is_key) {
        return None;
    }
    let issuer = bridge.issuer();
    if bearer.zip(issuer.as_deref()).is_some_and(|(token, issuer)| bridge.0.oauth.grants.admits(token, issuer)) {
        return None;
    }

    let (cause, remedy) = ("The token is missing or wrong.", "`agentloop connect` prints the URL and the key.");
    // Any 401 makes Claude start a sign-in, and there is none to offer.
    if issuer.is_none() && in_path.or(in_query).is_some() {
        return Some(refuse(Error::new(Code::NotFound, cause, remedy)));
    }
    let mut challenge = match issuer {
        Some(issuer) => format!("Bearer resource_metadata=\"{issuer}/.well-known/oauth-protected-resource/mcp\""),
        None => "Bearer realm=\"agentloop\"".into(),
    };
    if bearer.is_some() {
        challenge.push_str(", error=\"invalid_token\"");
    }
    let mut response = refuse(Error::new(Code::Forbidden, cause, remedy));
    *response.status_mut() = StatusCode::UNAUTHORIZED;
    response.headers_mut().extend(HeaderValue::try_from(challenge).map(|value| (header::WWW_AUTHENTICATE, value)));
    Some(response)
}

async fn read(body: Body) -> Result<Vec<u8>, Error> {
    let (mut chunks, mut bytes, mut size) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| cut_short())?;
        size += chunk.len();
        if size <= limits::REQUEST_BYTES {
            bytes.extend_from_slice(&chunk);
        } else if size > DRAIN_BYTES {
            break;
        }
    }
    if size <= limits::REQUEST_BYTES { Ok(bytes) } else { Err(envelope::too_large()) }
}

fn cut_short() -> Error {
    Error::invalid("The request's body did not arrive whole.", "Send it again.")
}

/// claude.ai has sent the previous version's header with a stateless body, a pair that rmcp refuses.
fn realign(envelope: &Envelope, parts: &mut Parts) {
    let previous = parts.headers.get(VERSION_HEADER).is_some_and(|version| version == "2025-11-25");
    if previous && envelope.version() == Some(STATELESS) {
        envelope.describe(STATELESS, &mut parts.headers);
    }
}
