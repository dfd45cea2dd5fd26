//! The loop engine behind every front end. [`Runner`] is its whole API, so each rule and validation exists once.
//!
//! A launch (`launch`) freezes a [`spec::Spec`] and stores a [`record::Record`]. One task a live run (`driver`) waits for
//! a slot, then works a shift (`shift`): it steps the run's kind and stores each step, until the run must wait or ends.

mod budgets;
mod clock;
mod control;
mod driver;
mod engines;
mod executor;
mod home;
mod http;
mod land;
mod launch;
mod messages;
mod notify;
mod projects;
mod prune;
mod read;
mod record;
mod redact;
mod run;
mod runner;
mod shift;
mod slots;
mod spec;
mod status;
mod tally;
mod tokens;
mod vigil;

pub use agentloop_host::keeper::Kept;
pub use agentloop_state::{random_token, write_atomically};
pub use clock::now;
pub use http::http_client;
pub use runner::{Runner, Settings};
pub use tokens::Token;

/// A panic elsewhere does not make what these locks guard unusable.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
