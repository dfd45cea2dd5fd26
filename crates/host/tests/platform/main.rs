//! Tests that need only Rust and the platform's shell. The sandbox itself is tried in `outside`.
#![allow(clippy::unwrap_used)]

#[path = "../support/bench.rs"]
mod bench;
mod check;
#[cfg(unix)]
mod holdout;
#[cfg(unix)]
mod keeper;
mod machine;
#[cfg(unix)]
mod reach;
#[cfg(target_os = "linux")]
mod service;
#[cfg(unix)]
mod setup;
