//! The two secrets.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agentloop_protocol::{Doing, Error, Result};
use agentloop_state::{random_token, write_atomically};
use subtle::ConstantTimeEq;

use crate::{Runner, lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Mcp,
    Dashboard,
}

pub(crate) struct Secret {
    path: PathBuf,
    value: Mutex<String>,
}

impl Secret {
    /// Makes the file if it is missing or empty.
    pub fn load(state: &Path, name: &str) -> Result<Self> {
        let path = state.join(name);
        let stored = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => String::new(),
            stored => stored.doing(format_args!("read {}", path.display()))?.trim().to_owned(),
        };
        let secret = Self { path, value: Mutex::new(stored.clone()) };
        if stored.is_empty() {
            secret.rotate()?;
        } else if stored.len() < 32 || !stored.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            let cause = format!("{} does not hold a token.", secret.path.display());
            return Err(Error::invalid(cause, "Delete the file: the next start makes a new token."));
        }
        Ok(secret)
    }

    pub fn value(&self) -> String {
        lock(&self.value).clone()
    }

    fn rotate(&self) -> Result<String> {
        let mut value = lock(&self.value);
        let fresh = random_token();
        write_atomically(&self.path, format!("{fresh}\n").as_bytes())?;
        value.clone_from(&fresh);
        Ok(fresh)
    }
}

impl Runner {
    fn secret(&self, token: Token) -> &Secret {
        match token {
            Token::Mcp => &self.0.mcp_token,
            Token::Dashboard => &self.0.dashboard_token,
        }
    }

    pub fn token(&self, token: Token) -> String {
        self.secret(token).value()
    }

    /// Compares in constant time.
    pub fn token_matches(&self, token: Token, given: &str) -> bool {
        lock(&self.secret(token).value).as_bytes().ct_eq(given.as_bytes()).into()
    }

    pub fn rotate_token(&self, token: Token) -> Result<String> {
        let fresh = self.secret(token).rotate()?;
        self.0.redactor.secret(&fresh);
        Ok(fresh)
    }
}
