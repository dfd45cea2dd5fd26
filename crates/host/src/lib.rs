//! Processes, the sandbox and git workspaces.

pub mod check;
pub mod git;
pub mod holdout;
pub mod keeper;
pub mod machine;
pub mod reach;
pub mod sandbox;
pub mod service;
pub mod setup;
