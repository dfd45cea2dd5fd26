//! What a launch froze. It is stored once and never changes.

use std::path::{Path, PathBuf};

use agentloop_host::git::{Repo, RepoPlace};
use agentloop_loops::{Brief, Checkpoint, Desk, Place};
use agentloop_protocol::{Kind, Result, Role};
use serde::{Deserialize, Serialize};

use crate::runner::Shared;

/// The folder of the branches that agentloop names.
pub(crate) const BRANCHES: &str = "agentloop";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub kind: Kind,
    pub brief: Brief,
    /// The project, or a task's scratch folder.
    pub folder: PathBuf,
    pub git: Option<GitSpec>,
    pub crew: Crew,
    pub holdout: Option<PathBuf>,
    /// `verify` came from a line in the project's instructions.
    pub verify_from_line: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GitSpec {
    pub repo: RepoPlace,
    /// The project's path in the repository: empty, or ending in `/`.
    pub prefix: String,
    /// The branch that takes the checkpoints, if any does.
    pub branch: Option<String>,
    /// The branch that the run started from.
    pub origin: Option<String>,
    pub base: Checkpoint,
    /// In place: memory files that were not committed as they stood, which checkpoints leave as they were.
    pub left_out: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Crew {
    pub worker: Agent,
    pub critic: Agent,
    pub supervisor: Agent,
    pub supervisor_timeout_ms: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Agent {
    pub engine: String,
    pub model: Option<String>,
    pub effort: Option<String>,
}

impl Crew {
    pub fn agent(&self, role: Role) -> &Agent {
        match role {
            Role::Worker | Role::Fixer => &self.worker,
            Role::Critic => &self.critic,
            Role::Supervisor => &self.supervisor,
        }
    }
}

impl GitSpec {
    /// A path of the repository, as the project sees it.
    pub fn shown(&self, path: &str) -> String {
        path.strip_prefix(&self.prefix).map_or_else(|| format!("{}{path}", self.up()), str::to_owned)
    }

    /// The reverse of `shown`.
    pub fn stored(&self, path: &str) -> String {
        let outside = path.strip_prefix(&self.up()).filter(|_| !self.prefix.is_empty());
        outside.map_or_else(|| format!("{}{path}", self.prefix), str::to_owned)
    }

    fn up(&self) -> String {
        "../".repeat(self.prefix.matches('/').count())
    }
}

/// Where a run's refs lie.
pub(crate) fn refs_of(run: &str) -> String {
    format!("refs/agentloop/{run}/")
}

impl Spec {
    /// The root of the user's checkout, or outside git the folder itself.
    pub fn top(&self) -> &Path {
        self.git.as_ref().map_or(&self.folder, |git| &git.repo.root)
    }

    /// A run with worktrees of its own needs only the repository, not the checkout that it started from.
    pub fn repo(&self, shared: &Shared) -> Result<Option<Repo>> {
        let Some(git) = &self.git else { return Ok(None) };
        let repo = shared.git()?.repo(git.repo.clone());
        Ok(Some(if self.brief.place == Place::Worktree { repo.or_main() } else { repo }))
    }

    /// The desks that it may have beside the main one. A metric loop has no parallel workers, but measures in the first.
    pub fn slots(&self) -> impl Iterator<Item = Desk> + use<> {
        (0..self.brief.max_workers.max(1)).map(Desk::Slot)
    }

    /// Whether a run that ends at `head` has work to land, and a branch to land it on.
    pub fn can_land(&self, head: &Checkpoint) -> bool {
        self.brief.place == Place::Worktree
            && self.git.as_ref().is_some_and(|git| git.origin.is_some() && git.base.tree != head.tree)
    }
}
