//! Where a run's jobs run, and the running of its commands.

use std::path::{Path, PathBuf};

use agentloop_host::machine;
use agentloop_host::reach::Needs;
use agentloop_host::setup::Step;
use agentloop_loops::{Context, Desk, Flow, Halt, Place, parse};
use agentloop_protocol::{CheckCommand, CheckJob, CheckOutcome, Doing, Error, SandboxMode, Site, text};
use tempfile::TempDir;

use super::Shift;
use super::desk::OpenDesk;
use super::proof::FRESH;
use crate::clock;

/// What a job may do beyond reading its desk.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access<'a> {
    Read,
    Write,
    /// Write, with the network and the package caches.
    Fetch,
    /// What one step of a fetch for a worker needs.
    Refetch(&'a Step),
    /// Write a copy of the desk, and read the holdout.
    Scenario {
        copy: &'a Path,
        holdout: &'a [PathBuf],
    },
}

impl Shift {
    pub(super) fn temp(&self) -> Flow<TempDir> {
        let root = &self.shared.home.temp;
        let made = machine::private_dir(root).and_then(|()| tempfile::Builder::new().prefix("").tempdir_in(root));
        Ok(made.doing("create a temp folder")?)
    }

    pub(super) fn site(&self, desk: &OpenDesk, temp: &Path, access: Access<'_>) -> Flow<Site> {
        // An agent can swap the project's subfolder for a link, which the daemon must not follow.
        if machine::canonical(&desk.dir).ok().is_none_or(|real| !real.starts_with(&desk.root)) {
            let cause = "The project's folder is missing from the run's workspace.";
            return Err(Halt::Pause(Error::conflict(cause, "Put it back and resume, or cancel the run.")));
        }
        let shared = &self.shared;
        let project = shared.project_config(&self.spec.folder);
        let (mut writable, mut readable) = (project.writable_paths.clone(), project.readable_paths.clone());
        let mut hidden: Vec<PathBuf> = [shared.projects.roots(), shared.projects.holdouts()].concat();
        hidden.push(shared.home.temp.clone());
        if let Some(git) = &self.spec.git {
            readable
                .extend([git.repo.common_dir.clone(), desk.root.join(".git")].into_iter().filter(|path| path.exists()));
            let checkout = if self.spec.brief.place == Place::Worktree { &mut hidden } else { &mut readable };
            checkout.extend(Some(git.repo.root.clone()).filter(|root| *root != desk.root));
        }
        let (mut dir, mut top) = (desk.dir.clone(), self.top(desk));
        match access {
            Access::Read => readable.push(desk.root.clone()),
            Access::Write | Access::Fetch | Access::Refetch(_) => writable.push(desk.root.clone()),
            Access::Scenario { copy, holdout } => {
                dir = copy.join(desk.dir.strip_prefix(&desk.root).unwrap_or(Path::new(""))).components().collect();
                top = copy;
                // Nothing that it writes may survive, so the project's own writable paths are only readable.
                readable.extend(std::mem::replace(&mut writable, vec![copy.into()]));
                readable.extend(holdout.iter().chain([&desk.root]).cloned());
            }
        }
        hidden.retain(|path| !readable.contains(path) && !writable.contains(path));
        let needs = Needs {
            dir: &dir,
            top,
            temp,
            writable,
            readable,
            hidden,
            network: project.network,
            fetching: access == Access::Fetch,
            denied_ports: shared.ports.get().iter().flat_map(|ports| [ports.dashboard_port, ports.mcp_port]).collect(),
            confined: shared.config.sandbox == SandboxMode::Required,
        };
        Ok(match access {
            Access::Refetch(step) => shared.reach.refetch_site(needs, step),
            _ => shared.reach.site(needs),
        })
    }

    pub(super) async fn execute(
        &self,
        desk: &mut OpenDesk,
        command: CheckCommand,
        access: Access<'_>,
    ) -> Flow<CheckOutcome> {
        let config = &self.shared.config;
        let minutes = if matches!(access, Access::Scenario { .. }) {
            config.holdout_timeout_sec / 60.0
        } else {
            config.check_timeout_min
        };
        let temp = self.temp()?;
        let job =
            CheckJob { site: self.site(desk, temp.path(), access)?, command, timeout_ms: clock::minutes(minutes) };
        if matches!(access, Access::Write | Access::Fetch | Access::Refetch(_)) {
            desk.tree = None;
        }
        let outcome = self.shared.executor.check(&job, &self.abort).await;
        if self.abort.is_cancelled() { Err(Halt::Aborted) } else { Ok(outcome?) }
    }

    /// Runs a command on a desk's tree, and drops what it changes.
    pub(super) async fn check_on(&self, desk: Desk, command: &str) -> Flow<CheckOutcome> {
        let mut desk = self.desk(desk).await?;
        let tree = self.stage(&mut desk).await?;
        self.watch_verify_line(&desk.dir);
        self.show(&format!("Running `{}`", text::line(command, 80)));
        let outcome = self.execute(&mut desk, CheckCommand::Shell(command.into()), Access::Write).await?;
        self.overwrite(&mut desk, &tree).await?;
        self.unstage(&desk, &tree).await?;
        Ok(outcome)
    }

    /// Readies a desk for a check, which may ask git for the files. Gives its tree.
    pub(super) async fn stage(&self, desk: &mut OpenDesk) -> Flow<String> {
        let tree = self.provision(desk).await?;
        if let Some(workspace) = &desk.workspace {
            workspace.stage().await?;
        }
        Ok(tree)
    }

    /// Lets `git diff` show the next agent the edits again.
    pub(super) async fn unstage(&self, desk: &OpenDesk, tree: &str) -> Flow<()> {
        let head = self.head();
        if self.spec.brief.place == Place::Worktree && desk.desk != FRESH && tree != head.tree {
            desk.sync_index(&head).await?;
        }
        Ok(())
    }

    fn watch_verify_line(&self, desk: &Path) {
        let Some(frozen) = self.spec.brief.verify.as_ref().filter(|_| self.spec.verify_from_line) else { return };
        let line = |folder: &Path| parse::verify_cmd(&crate::launch::instructions(folder));
        let (theirs, ours) = (line(&self.spec.folder), line(desk));
        // The worktree has the committed line, which need not be the one that the launch read.
        let edited = ours.is_some() && ours != theirs && self.spec.brief.place == Place::Worktree;
        if theirs.as_ref() != Some(frozen) || edited {
            self.note(format!(
                "The `verify_cmd:` line has changed. That is ignored: the check stays `{}`.",
                text::line(frozen, 200)
            ));
        }
    }
}
