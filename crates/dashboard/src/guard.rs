//! Who may use the dashboard's port.

use agentloop_protocol::{Code, Error, limits};
use agentloop_runner::{Runner, Token};
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::reply::{Failure, too_large};

/// Keeps out other pages: a foreign Host is DNS rebinding, and another local port is another origin.
pub async fn same_machine(request: Request, next: Next) -> Result<Response, Failure> {
    check_source(request.headers())?;
    Ok(next.run(request).await)
}

fn check_source(headers: &HeaderMap) -> Result<(), Error> {
    let refuse = |cause| Err(Error::new(Code::Forbidden, cause, "Use the link that `agentloop open` gives."));
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost", "[::1]"].iter().any(|loopback| name.eq_ignore_ascii_case(loopback)) {
        return refuse("The dashboard answers only under a loopback Host.");
    }
    let own = format!("http://{host}");
    if headers.get_all(header::ORIGIN).iter().any(|origin| !origin.as_bytes().eq_ignore_ascii_case(own.as_bytes())) {
        return refuse("The dashboard does not answer pages from another origin.");
    }
    Ok(())
}

pub async fn token(State(runner): State<Runner>, request: Request, next: Next) -> Response {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    if given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && runner.token_matches(Token::Dashboard, token.trim())
    }) {
        return next.run(request).await;
    }
    let remedy = "Run `agentloop open`, or send state/dashboard-token as `Authorization: Bearer`.";
    let error = Error::new(Code::Forbidden, "The dashboard token is missing or wrong.", remedy);
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], Failure(error)).into_response()
}

/// A layer rather than an extractor, so that it also binds the routes of other crates.
pub async fn body_limit(request: Request, next: Next) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let bytes = to_bytes(body, limits::REQUEST_BYTES).await.map_err(|_| too_large())?;
    Ok(next.run(Request::from_parts(parts, bytes.into())).await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_loopback_origin_gets_in() {
        for (host, origin, allowed) in [
            (Some("127.0.0.1:5757"), None, true),
            (Some("127.0.0.1:5757"), Some("http://127.0.0.1:5757"), true),
            (Some("LocalHost:9000"), Some("http://localhost:9000"), true),
            (Some("[::1]:5757"), None, true),
            (Some("[::1]"), None, true),
            (Some("127.0.0.1:5757"), Some("http://127.0.0.1:3000"), false),
            (Some("127.0.0.1:5757"), Some("http://localhost:5757"), false),
            (Some("127.0.0.1:5757"), Some("null"), false),
            (Some("rebound.example:5757"), Some("http://rebound.example:5757"), false),
            (Some("127.0.0.1.example:5757"), None, false),
            (Some("localhost:5757@rebound.example"), None, false),
            (None, None, false),
        ] {
            let given = [(header::HOST, host), (header::ORIGIN, origin)];
            let headers = given.into_iter().filter_map(|(name, value)| Some((name, value?.parse().unwrap()))).collect();
            assert_eq!(check_source(&headers).is_ok(), allowed, "{host:?} from {origin:?}");
        }
    }
}
