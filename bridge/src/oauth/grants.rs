//! Clients that the user let in, and the hashes of their tokens.
//!
//! A refresh token is `<family>.<secret>`. The family lasts as long as the grant and the secret changes at each use,
//! so a spent token is recognised without keeping a history.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use agentloop_protocol::{ClientView, Code, Doing, Error, Millis, Result, text};
use agentloop_runner::{Runner, now, random_token};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{digest, same};

const SETTING: &str = "oauth.grants";
pub const ACCESS_SECONDS: i64 = 24 * 60 * 60;
/// Past this, a new grant replaces the one that has gone unrefreshed the longest.
const MOST_GRANTS: usize = 100;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    client: ClientView,
    client_id: String,
    issuer: String,
    family: String,
    refresh: String,
    /// Hashes with their expiry, newest first. The one before a refresh still serves the calls under way.
    access: Vec<(String, Millis)>,
}

pub struct Tokens {
    pub access: String,
    pub refresh: String,
}

impl Grant {
    fn renew(&mut self, family: &str) -> Tokens {
        let tokens = Tokens { access: random_token(), refresh: format!("{family}.{}", random_token()) };
        self.refresh = digest(&tokens.refresh);
        self.access.insert(0, (digest(&tokens.access), now() + ACCESS_SECONDS * 1000));
        self.access.truncate(2);
        tokens
    }

    fn has_access(&self, hash: &str) -> bool {
        self.access.iter().any(|(known, expires_at)| same(known, hash) && now() < *expires_at)
    }
}

fn family(refresh_token: &str) -> &str {
    refresh_token.split('.').next().unwrap_or_default()
}

pub struct Grants {
    runner: Runner,
    stored: RwLock<Vec<Grant>>,
    writing: Mutex<()>,
}

impl Grants {
    pub fn load(runner: Runner) -> Result<Self> {
        let stored = runner.setting(SETTING)?.map(|json| serde_json::from_str(&json)).transpose();
        let stored = RwLock::new(stored.doing("read the signed-in clients")?.unwrap_or_default());
        Ok(Self { runner, stored, writing: Mutex::new(()) })
    }

    pub fn admits(&self, access_token: &str, issuer: &str) -> bool {
        let hash = digest(access_token);
        self.read().iter().any(|grant| grant.issuer == issuer && grant.has_access(&hash))
    }

    pub fn clients(&self) -> Vec<ClientView> {
        self.read().iter().map(|grant| grant.client.clone()).collect()
    }

    pub async fn add(&self, client: ClientView, client_id: &str, issuer: &str) -> Result<Tokens> {
        let family = random_token();
        let (client_id, issuer) = (client_id.into(), issuer.into());
        let mut grant =
            Grant { client, client_id, issuer, family: digest(&family), refresh: String::new(), access: Vec::new() };
        let tokens = grant.renew(&family);
        self.change(|grants| {
            let stalest = (0..grants.len()).min_by_key(|at| grants[*at].access.first().map(|(_, expiry)| *expiry));
            if let Some(stalest) = stalest.filter(|_| grants.len() >= MOST_GRANTS) {
                grants.remove(stalest);
            }
            grants.push(grant);
            tokens
        })
        .await
    }

    /// New tokens, unless this one is dead. A spent one means that two parties hold it, and ends the grant.
    pub async fn refresh(&self, token: &str, client_id: Option<&str>, issuer: &str) -> Result<Option<Tokens>> {
        let hash = digest(family(token));
        self.change(|grants| {
            let at = grants.iter().position(|grant| same(&grant.family, &hash))?;
            if !same(&grants[at].refresh, &digest(token)) {
                grants.remove(at);
                return None;
            }
            let grant = &mut grants[at];
            (grant.issuer == issuer && client_id.is_none_or(|id| id == grant.client_id))
                .then(|| grant.renew(family(token)))
        })
        .await
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        if self.remove(id).await? {
            return Ok(());
        }
        let cause = format!("No signed-in client has the id `{}`.", text::line(id, 80));
        Err(Error::new(Code::NotFound, cause, "`agentloop token` lists them."))
    }

    /// Whether there was such a grant.
    pub async fn remove(&self, id: &str) -> Result<bool> {
        self.change(|grants| grants.extract_if(.., |grant| grant.client.id == id).count() > 0).await
    }

    /// Ends the grant that either kind of token belongs to.
    pub async fn surrender(&self, token: &str) -> Result<()> {
        let (hash, family) = (digest(token), digest(family(token)));
        self.change(|grants| grants.retain(|grant| !same(&grant.family, &family) && !grant.has_access(&hash))).await
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Grant>> {
        self.stored.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A change takes effect once it is stored. A wrong token changes nothing, and so costs no write.
    async fn change<T>(&self, change: impl FnOnce(&mut Vec<Grant>) -> T) -> Result<T> {
        let _writing = self.writing.lock().await;
        let mut grants = self.read().clone();
        let outcome = change(&mut grants);
        if grants != *self.read() {
            self.runner.set_setting(SETTING, serde_json::to_string(&grants).doing("store a grant")?).await?;
            *self.stored.write().unwrap_or_else(PoisonError::into_inner) = grants;
        }
        Ok(outcome)
    }
}
