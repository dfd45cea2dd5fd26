//! Scripted engines, a mock model and temporary repositories, for tests. Whatever goes wrong here panics.
#![expect(clippy::unwrap_used, reason = "all of this crate is test code")]

#[cfg(unix)]
mod daemon;
#[cfg(unix)]
mod engine;
mod mcp;
pub mod model;
mod process;
mod repo;

use std::time::{Duration, Instant};

#[cfg(unix)]
pub use daemon::Daemon;
#[cfg(unix)]
pub use engine::{Session, executable};
pub use mcp::{Mcp, http};
pub use process::Process;
pub use repo::Repo;

/// How long a test waits for anything.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(5) + start.elapsed().min(Duration::from_secs(2)) / 20).await;
    }
}
