//! Repositories and workspaces, through the `git` program.
//!
//! Object ids are hex strings. Paths are `/`-separated and relative to the repository's root.

pub(crate) mod beneath;
pub mod browse;
mod command;
mod diff;
mod disk;
mod excludes;
mod files;
mod filters;
mod include;
mod landing;
pub mod memory;
mod patch;
mod placeholders;
mod refs;
mod repo;
mod search;
mod submodules;
mod survey;
mod trees;
mod visible;
mod workspace;
mod worktree;

pub use command::Git;
pub use landing::Prepared;
pub use repo::{Head, Repo, RepoPlace};
pub use workspace::Workspace;
