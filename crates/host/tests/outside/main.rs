//! Tests that need a working sandbox, Node, Python and the package registries.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[path = "../support/bench.rs"]
mod bench;
mod members;
mod planted;
mod project;
mod projects;
mod sandbox;
mod yarn;
