//! Telling a slow answer from a daemon that is suspended or hung.
//!
//! A launch, a landing or a wait may rightly take minutes, so no request has a deadline of its own.

use std::time::Duration;

use agentloop_protocol::{Error, Result};

use crate::client::loopback_http;
use crate::tunnel::PROBE_PATH;

const QUIET: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(10);

/// Awaits `work` for as long as the daemon with this MCP port shows signs of life. `process` is its id, if known.
pub async fn while_alive<T>(mcp_port: u16, process: Option<u32>, work: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        biased;
        done = work => Ok(done),
        silent = silence(mcp_port) => {
            silent?;
            let it = process.map_or("it".into(), |id| format!("process {id}"));
            Err(Error::unavailable(
                format!("The daemon does not answer: it has been silent for {} seconds.", PATIENCE.as_secs()),
                format!(
                    "If it is suspended, as by Ctrl-Z, let it go on: it may then still act on this request. \
                     Otherwise kill {it}; live runs resume at the next start."
                ),
            ))
        }
    }
}

async fn silence(port: u16) -> Result<()> {
    loop {
        tokio::time::sleep(QUIET).await;
        let ping = loopback_http()?.get(format!("http://127.0.0.1:{port}{PROBE_PATH}")).timeout(PATIENCE);
        // A daemon that has gone fails the work itself.
        if ping.send().await.is_err_and(|error| error.is_timeout()) {
            return Ok(());
        }
    }
}
