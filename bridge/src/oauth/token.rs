//! The token endpoint, and the authorization codes that it redeems.

use std::collections::HashMap;

use agentloop_protocol::{ClientView, Millis};
use agentloop_runner::{now, random_token};
use axum::extract::State;
use axum::extract::rejection::FormRejection;
use axum::{Extension, Form, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::grants::{ACCESS_SECONDS, Tokens};
use super::{Denial, Issuer, OAuth, digest, same};
use crate::Bridge;

const CODE_LIFE: Millis = 5 * 60 * 1000;

/// What the user agreed to on the consent page.
pub struct Consent {
    pub client: ClientView,
    pub client_id: String,
    pub redirect_uri: String,
    pub challenge: String,
    pub issuer: String,
}

/// By the code's hash, with whether it was spent. Each one took a pairing code, so there are few.
#[derive(Default)]
pub struct Codes(Mutex<HashMap<String, (Consent, bool)>>);

impl Codes {
    pub async fn issue(&self, consent: Consent) -> String {
        let code = random_token();
        let mut codes = self.0.lock().await;
        codes.retain(|_, (consent, _)| is_fresh(consent));
        codes.insert(digest(&code), (consent, false));
        code
    }
}

fn is_fresh(consent: &Consent) -> bool {
    now() < consent.client.granted_at + CODE_LIFE
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Exchange {
    grant_type: String,
    client_id: Option<String>,
    resource: Option<String>,
    code: String,
    code_verifier: String,
    redirect_uri: Option<String>,
    refresh_token: String,
}

#[derive(Deserialize)]
pub struct Revocation {
    token: String,
}

fn unreadable(_: FormRejection) -> Denial {
    Denial::new("invalid_request", "Send the parameters once each, as application/x-www-form-urlencoded.")
}

pub(super) async fn exchange(
    State(bridge): State<Bridge>,
    Extension(issuer): Extension<Issuer>,
    form: Result<Form<Exchange>, FormRejection>,
) -> Result<Json<Value>, Denial> {
    let Form(form) = form.map_err(unreadable)?;
    if !issuer.serves(form.resource.as_deref()) {
        return Err(Denial::new("invalid_target", format!("The only resource here is {}.", issuer.resource())));
    }
    let oauth = &bridge.0.oauth;
    let tokens = match form.grant_type.as_str() {
        "authorization_code" => redeem(oauth, &form, &issuer).await?,
        "refresh_token" => oauth.grants.refresh(&form.refresh_token, form.client_id.as_deref(), &issuer.0).await?,
        _ => return Err(Denial::new("unsupported_grant_type", "Use authorization_code or refresh_token.")),
    };
    let dead = || Denial::new("invalid_grant", "The grant is wrong, spent, expired or revoked. Sign in again.");
    let Tokens { access, refresh } = tokens.ok_or_else(dead)?;
    Ok(Json(
        json!({ "token_type": "Bearer", "access_token": access, "expires_in": ACCESS_SECONDS, "refresh_token": refresh }),
    ))
}

/// A code has one try. A second means that two parties hold it, and ends what the first was given.
async fn redeem(oauth: &OAuth, form: &Exchange, issuer: &Issuer) -> Result<Option<Tokens>, Denial> {
    let mut codes = oauth.codes.0.lock().await;
    let Some((consent, spent)) = codes.get_mut(&digest(&form.code)) else { return Ok(None) };
    if std::mem::replace(spent, true) {
        oauth.grants.remove(&consent.client.id).await?;
        return Ok(None);
    }
    let matches = is_fresh(consent)
        && consent.issuer == issuer.0
        && form.client_id.as_ref() == Some(&consent.client_id)
        && form.redirect_uri.as_ref().is_none_or(|uri| *uri == consent.redirect_uri)
        && same(&digest(&form.code_verifier), &consent.challenge);
    if !matches {
        return Ok(None);
    }
    Ok(Some(oauth.grants.add(consent.client.clone(), &consent.client_id, &issuer.0).await?))
}

pub(super) async fn revoke(
    State(bridge): State<Bridge>,
    form: Result<Form<Revocation>, FormRejection>,
) -> Result<(), Denial> {
    Ok(bridge.0.oauth.grants.surrender(&form.map_err(unreadable)?.token).await?)
}
