//! The test of a tunnel: whether its public address leads to this process.

use std::time::Duration;

use agentloop_protocol::{Doing, Error, Result};
use agentloop_runner::http_client;
use tokio::time::{Instant, sleep};

use crate::client::loopback_http;

/// Answers with this process's mark, so that a test cannot be passed by some other server.
pub const PROBE_PATH: &str = "/probe";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Probe {
    pub port: u16,
    pub mark: String,
}

impl Probe {
    pub fn new(port: u16) -> Self {
        Self { port, mark: format!("agentloop {:016x}", rand::random::<u64>()) }
    }

    /// A request that fails is repeated until `patience` has passed.
    pub async fn test(&self, origin: &str, patience: Duration) -> Result<()> {
        let is_public = origin.starts_with("https:");
        let http = if is_public { http_client().build().doing("make an HTTP client")? } else { loopback_http()? };
        let ask = || http.get(format!("{origin}{PROBE_PATH}")).timeout(REQUEST_TIMEOUT).send();
        let started = Instant::now();
        let fault = loop {
            match async { ask().await?.error_for_status()?.text().await }.await {
                Ok(mark) if mark == self.mark => return Ok(()),
                Ok(_) => break "another server answered".into(),
                Err(_) if started.elapsed() < patience => sleep(PAUSE).await,
                Err(error) => {
                    break error.status().map_or("nothing answered".into(), |status| format!("it answered {status}"));
                }
            }
        };
        let remedy = format!("Check that the name resolves, and that it leads to http://127.0.0.1:{}.", self.port);
        Err(Error::unavailable(format!("{origin} failed its test: {fault}."), remedy))
    }
}
