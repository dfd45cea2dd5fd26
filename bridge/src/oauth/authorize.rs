//! The consent page. Its form carries the whole request, which is checked again when it comes back.

use agentloop_protocol::ClientView;
use agentloop_runner::now;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Form};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::Issuer;
use super::pairing::Guess;
use super::registration::Registration;
use super::token::Consent;
use crate::Bridge;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Ask {
    response_type: String,
    client_id: String,
    redirect_uri: String,
    code_challenge: String,
    code_challenge_method: String,
    state: Option<String>,
    resource: Option<String>,
    #[serde(skip_serializing)]
    pairing_code: String,
    #[serde(skip_serializing)]
    deny: Option<String>,
}

/// A request whose redirect can be trusted with an answer.
struct Visit {
    ask: Ask,
    issuer: Issuer,
    name: String,
    redirect: Url,
}

pub(super) async fn show(Extension(issuer): Extension<Issuer>, Form(ask): Form<Ask>) -> Response {
    let Some(visit) = Visit::new(ask, issuer) else { return unknown_client() };
    visit.fault().unwrap_or_else(|| visit.form(StatusCode::OK, ""))
}

pub(super) async fn decide(
    State(bridge): State<Bridge>,
    Extension(issuer): Extension<Issuer>,
    Form(ask): Form<Ask>,
) -> Response {
    let Some(visit) = Visit::new(ask, issuer) else { return unknown_client() };
    if let Some(fault) = visit.fault() {
        return fault;
    }
    if visit.ask.deny.is_some() {
        return visit.back(&[("error", "access_denied")]);
    }
    let oauth = &bridge.0.oauth;
    match oauth.pairing.guess(&visit.ask.client_id, &visit.ask.pairing_code, now()) {
        Guess::Right => visit.back(&[("code", &oauth.codes.issue(visit.consent()).await)]),
        Guess::Wrong => visit.form(StatusCode::FORBIDDEN, "That code is wrong, used or expired."),
        Guess::TooMany => visit.form(StatusCode::TOO_MANY_REQUESTS, "Too many wrong codes. Get a new one."),
    }
}

impl Visit {
    fn new(ask: Ask, issuer: Issuer) -> Option<Self> {
        let registration = Registration::of(&ask.client_id)?;
        Some(Self { redirect: registration.redirect(&ask.redirect_uri)?, name: registration.name(), ask, issuer })
    }

    fn host(&self) -> &str {
        self.redirect.host_str().unwrap_or_default()
    }

    fn fault(&self) -> Option<Response> {
        let (error, description) = if self.ask.response_type != "code" {
            ("unsupported_response_type", "Use response_type=code.")
        } else if self.ask.code_challenge_method != "S256" || self.ask.code_challenge.len() != 43 {
            ("invalid_request", "Send a PKCE code_challenge, with the method S256.")
        } else if !self.issuer.serves(self.ask.resource.as_deref()) {
            ("invalid_target", "That resource is not this server.")
        } else {
            return None;
        };
        Some(self.back(&[("error", error), ("error_description", description)]))
    }

    fn consent(&self) -> Consent {
        let id = format!("{:08x}", rand::random::<u32>());
        Consent {
            client: ClientView { id, name: self.name.clone(), redirect_host: self.host().into(), granted_at: now() },
            client_id: self.ask.client_id.clone(),
            redirect_uri: self.ask.redirect_uri.clone(),
            challenge: self.ask.code_challenge.clone(),
            issuer: self.issuer.0.clone(),
        }
    }

    fn back(&self, answer: &[(&str, &str)]) -> Response {
        let mut url = self.redirect.clone();
        let state = self.ask.state.as_deref().map(|state| ("state", state));
        url.query_pairs_mut().extend_pairs(answer).extend_pairs(state).append_pair("iss", &self.issuer.0);
        (StatusCode::SEE_OTHER, [(header::LOCATION, url.as_str())]).into_response()
    }

    fn form(&self, status: StatusCode, problem: &str) -> Response {
        let ask = json!(self.ask);
        let field = |(name, value): (&String, &serde_json::Value)| {
            Some(format!("<input type=\"hidden\" name=\"{name}\" value=\"{}\">\n", escape(value.as_str()?)))
        };
        let fields: String = ask.as_object().into_iter().flatten().filter_map(field).collect();
        let (name, host) = (escape(&self.name), escape(self.host()));
        page(
            status,
            &format!(include_str!("consent.html"), name = name, host = host, problem = problem, fields = fields),
        )
    }
}

fn unknown_client() -> Response {
    let content = "<h1>This sign-in cannot go on</h1>\n<p>The client or its redirect address is not registered. \
        Remove the connector, and add it again.</p>";
    page(StatusCode::BAD_REQUEST, content)
}

fn page(status: StatusCode, content: &str) -> Response {
    (status, Html(include_str!("page.html").replace("<!-- content -->", content))).into_response()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}
