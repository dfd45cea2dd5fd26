//! Dynamic client registration with no storage: a client's id spells out its registration.
//!
//! So a flood of registrations can neither fill the disk nor evict anyone. The id needs no signature, because anyone
//! may register and redirect URIs are checked again at every use.

use agentloop_protocol::text;
use axum::Json;
use axum::body::Bytes;
use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::Denial;
use crate::origin::is_loopback;

const HOSTED_REDIRECTS: [&str; 3] = [
    "https://claude.ai/api/mcp/auth_callback",
    "https://claude.com/api/mcp/auth_callback",
    "https://chatgpt.com/connector_platform_oauth_redirect",
];
/// Followed by the connector's id.
const CHATGPT_REDIRECT: &str = "https://chatgpt.com/connector/oauth/";
const ID_BYTES: usize = 2_000;
const NAME_BYTES: usize = 60;

#[derive(Deserialize)]
pub struct Registration {
    #[serde(default)]
    client_name: Option<String>,
    redirect_uris: Vec<String>,
}

impl Registration {
    pub fn of(client_id: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(Some(client_id).filter(|id| id.len() <= ID_BYTES)?).ok()?;
        let (_nonce, client_name, redirect_uris): (u64, _, _) = serde_json::from_slice(&bytes).ok()?;
        Some(Self { client_name, redirect_uris })
    }

    fn new_id(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(json!([rand::random::<u64>(), self.name(), self.redirect_uris]).to_string())
    }

    /// The client's own claim, which nothing vouches for.
    pub fn name(&self) -> String {
        let name = text::line(self.client_name.as_deref().unwrap_or_default(), NAME_BYTES);
        if name.is_empty() { "An MCP client".into() } else { name }
    }

    /// `uri`, if it was registered. A native client's port changes from one sign-in to the next.
    pub fn redirect(&self, uri: &str) -> Option<Url> {
        let portless = |uri: &str| {
            let mut url = allowed(uri)?;
            url.set_port(None).ok().map(|()| url)
        };
        let wanted = portless(uri)?;
        self.redirect_uris.iter().any(|known| portless(known).as_ref() == Some(&wanted)).then(|| allowed(uri))?
    }
}

fn allowed(uri: &str) -> Option<Url> {
    let url = Url::parse(uri).ok()?;
    let is_id =
        |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let hosted = HOSTED_REDIRECTS.contains(&uri) || uri.strip_prefix(CHATGPT_REDIRECT).is_some_and(is_id);
    let native = url.scheme() == "http" && is_loopback(&url) && url.username().is_empty() && url.fragment().is_none();
    (hosted || native).then_some(url)
}

pub(super) async fn register(body: Bytes) -> Result<(StatusCode, Json<Value>), Denial> {
    let mut registration: Registration = serde_json::from_slice(&body)
        .map_err(|_| Denial::new("invalid_client_metadata", "Send a JSON object with a list of redirect_uris."))?;
    registration.redirect_uris.retain(|uri| allowed(uri).is_some());
    if registration.redirect_uris.is_empty() {
        let description = "Only Claude's and ChatGPT's callbacks, and http URIs on loopback, are accepted.";
        return Err(Denial::new("invalid_redirect_uri", description));
    }
    let client_id = registration.new_id();
    if client_id.len() > ID_BYTES {
        return Err(Denial::new("invalid_client_metadata", "Register fewer or shorter redirect_uris."));
    }
    let registered = json!({
        "client_id": client_id,
        "client_id_issued_at": agentloop_runner::now() / 1000,
        "client_name": registration.name(),
        "redirect_uris": registration.redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    });
    Ok((StatusCode::CREATED, Json(registered)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_hosts_and_loopback_are_redirected_to_whatever_an_id_claims() {
        for (uri, accepted) in [
            ("https://claude.ai/api/mcp/auth_callback", true),
            ("https://chatgpt.com/connector/oauth/aB-3_x", true),
            ("http://127.0.0.1:4000/callback", true),
            ("http://[::1]/callback", true),
            ("https://claude.ai/api/mcp/auth_callback/../../other", false),
            ("https://claude.ai.example.com/api/mcp/auth_callback", false),
            ("https://chatgpt.com/connector/oauth/../../other", false),
            ("http://localhost.example.com/callback", false),
            ("http://localhost@example.com/callback", false),
            ("javascript://localhost/", false),
        ] {
            let id = Registration { client_name: None, redirect_uris: vec![uri.into()] }.new_id();
            assert_eq!(Registration::of(&id).unwrap().redirect(uri).is_some(), accepted, "{uri}");
        }
    }

    #[test]
    fn a_native_client_may_change_its_port_but_not_its_path() {
        let registration =
            Registration { client_name: None, redirect_uris: vec!["http://localhost:1/callback".into()] };
        assert_eq!(registration.redirect("http://localhost:2/callback").unwrap().port(), Some(2));
        assert_eq!(registration.redirect("http://localhost:1/other"), None);
    }
}
