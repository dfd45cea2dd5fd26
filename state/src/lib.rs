//! Everything under `state/`: the SQLite store of runs, messages and events, transcripts, tokens and the lock.

mod events;
mod files;
mod history;
mod messages;
mod runs;
mod settings;
mod store;
pub mod transcript;

pub use files::{InstanceLock, random_token, write_atomically};
pub use messages::NewMessage;
pub use runs::{NewRun, StoredRun};
pub use store::{Db, Store};
