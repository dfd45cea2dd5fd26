//! Reading requests and writing answers, with every failure as `{"error": {code, cause, remedy}}`.

use agentloop_protocol::{Code, Error, decode, limits, text};
use axum::Json;
use axum::body::{Bytes, to_bytes};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub type Reply<T> = Result<Json<T>, Failure>;

pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(json!({ "error": self.0 }))).into_response()
    }
}

/// A JSON body, whatever its stated type, so that a bare `curl -d` works.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let bytes = Bytes::from_request(request, state).await.map_err(|_| too_large())?;
        let value: Value = serde_json::from_slice(&bytes).map_err(|problem| {
            Error::invalid(format!("The body is not valid JSON: {problem}."), "Send one JSON object.")
        })?;
        Ok(Self(decode(value)?))
    }
}

pub fn too_large() -> Failure {
    let cause = format!("The request is cut short, or over the limit of {} MiB.", limits::REQUEST_BYTES >> 20);
    Failure(Error::new(Code::Limit, cause, "Send less: a long plan or goal can be a file in the project."))
}

pub async fn no_route() -> Failure {
    Failure(Error::new(Code::NotFound, "The local API has no such route.", "docs/dashboard.md lists the routes."))
}

/// Gives axum's own refusals (a bad query, a wrong method) our error shape, and every answer its safety headers.
pub async fn finish(mut response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if response.status().is_client_error() && !is_json {
        let (parts, body) = response.into_parts();
        let bytes = to_bytes(body, limits::REQUEST_BYTES).await.unwrap_or_default();
        let said = text::line(&String::from_utf8_lossy(&bytes), 1000);
        let said = if said.is_empty() { parts.status.canonical_reason().unwrap_or("Refused") } else { &said };
        let error = Error::invalid(format!("{said}."), "docs/dashboard.md lists each route's method and arguments.");
        response = (parts.status, Failure(error)).into_response();
    }
    // The rest of the content policy is in each HTML file, where a replay on disk has it too.
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
