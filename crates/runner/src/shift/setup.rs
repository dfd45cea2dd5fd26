//! Making a desk, and giving it its dependencies.

use std::fs::create_dir_all;
use std::path::{Path, PathBuf};

use agentloop_host::git::Workspace;
use agentloop_host::setup;
use agentloop_loops::{Context, Desk, Flow, Halt, Place};
use agentloop_protocol::{ChangeKind, CheckCommand, CheckResult, Doing, Error, text};
use tokio::task::spawn_blocking;

use super::Shift;
use super::checks::Access;
use super::desk::OpenDesk;
use crate::home::desk_name;
use crate::{lock, now};

impl Shift {
    /// Present once a desk is set up. It lists the files that setup made, which stay out of snapshots.
    pub(super) fn ready_file(&self, desk: Desk) -> PathBuf {
        self.shared.home.private(&self.run.id, desk).join("set-up")
    }

    /// A worktree whose setup has not finished, or not begun.
    pub(super) fn is_unready(&self, desk: Desk) -> bool {
        self.spec.brief.place == Place::Worktree && !self.ready_file(desk).exists()
    }

    /// The desk as an earlier shift left it, if one did.
    pub(super) async fn reopen(&self, desk: Desk) -> Flow<Option<OpenDesk>> {
        let Some(repo) = &self.repo else { return Ok(None) };
        let (home, id) = (&self.shared.home, &self.run.id);
        let private = home.private(id, desk);
        let workspace = match self.spec.brief.place {
            Place::Worktree => {
                let mut workspace = Workspace::open(repo, &home.worktree(id, desk), &private, setup::ARTEFACTS).await?;
                leave_out(&mut workspace, &std::fs::read_to_string(self.ready_file(desk)).unwrap_or_default());
                workspace
            }
            _ if desk == Desk::Main => {
                Some(Workspace::in_place(repo, &self.spec.folder, &private, setup::ARTEFACTS).await?)
            }
            _ => None,
        };
        Ok(workspace.map(|workspace| self.describe_desk(desk, Some(workspace))))
    }

    pub(super) async fn prepare(&self, desk: Desk) -> Flow<OpenDesk> {
        let Some((repo, git)) = self.git().filter(|_| self.spec.brief.place == Place::Worktree) else {
            if self.spec.folder == self.shared.home.scratch(&self.run.id) {
                create_dir_all(&self.spec.folder).doing("create a scratch folder")?;
            }
            let mut open = self.reopen(desk).await?.unwrap_or_else(|| self.describe_desk(desk, None));
            self.set_up(&mut open).await?;
            return Ok(open);
        };
        let mut open = match self.reopen(desk).await? {
            Some(open) if !self.is_unready(desk) => return Ok(open),
            Some(open) => open,
            None => {
                self.show("Making a worktree");
                let (home, id, head) = (&self.shared.home, &self.run.id, self.head());
                let branch = git.branch.as_deref().filter(|_| desk == Desk::Main);
                let (dir, private) = (home.worktree(id, desk), home.private(id, desk));
                if !self.is_unready(desk) && dir.exists() {
                    self.set_aside(desk)?;
                }
                let workspace = Workspace::create(repo, &dir, &private, branch, &head.commit, setup::ARTEFACTS).await?;
                let mut open = self.describe_desk(desk, Some(workspace));
                open.tree = Some(head.tree);
                open
            }
        };
        // Setup runs install scripts with the network on, so it runs on the user's own commit and never on agents' work.
        self.put_back(&mut open, &git.base.tree).await?;
        open.fetched.clone_from(&git.base.tree);
        self.set_up(&mut open).await?;
        let after = open.snapshot().await?;
        let changes = if after == git.base.tree { Vec::new() } else { repo.changes(&git.base.tree, &after).await? };
        let added = changes.into_iter().filter(|change| change.kind == ChangeKind::Added);
        let made: String = added.map(|change| change.path + "\0").collect();
        leave_out(&mut open.workspace, &made);
        let tree = if desk == Desk::Main { lock(&self.pending).position.tree.clone() } else { self.head().tree };
        self.overwrite(&mut open, &tree).await?;
        // Last, because until now its files were the user's commit, which must never pass for a worker's edits.
        std::fs::write(self.ready_file(desk), made).doing("mark a worktree as set up")?;
        Ok(open)
    }

    /// Keeps the files of a worktree that git has lost track of, as when the project was cloned anew.
    fn set_aside(&self, desk: Desk) -> Flow<()> {
        let (home, id) = (&self.shared.home, &self.run.id);
        let name = format!("{}-before-{}", desk_name(desk), now() / 1_000);
        std::fs::rename(home.worktree(id, desk), home.desks(id).join(&name)).doing("set a worktree aside")?;
        self.note(format!(
            "git no longer knew a worktree. Its files are in agentloop's home, in work/runs/{id}/{name}."
        ));
        Ok(())
    }

    /// The root of the checkout that holds a desk. In place it may lie above all that the run can write.
    pub(super) fn top<'a>(&'a self, desk: &'a OpenDesk) -> &'a Path {
        if self.spec.brief.place == Place::Worktree { &desk.root } else { self.spec.top() }
    }

    /// The user's tool settings, as they were before any agent ran.
    fn settings(&self) -> PathBuf {
        self.shared.home.records(&self.run.id).join("tool-settings")
    }

    async fn set_up(&self, desk: &mut OpenDesk) -> Flow<()> {
        let (root, settings) = (desk.root.clone(), self.settings());
        // In place there is no way back to the user's own files, so only the run's first shift sets up.
        if self.spec.brief.place != Place::Worktree && settings.exists() {
            return Ok(());
        }
        self.run_setup(desk).await?;
        // Outside git nothing is ever fetched again, and the folder may be of any size.
        let in_git = self.repo.is_some();
        let keep = move || if in_git { setup::keep_settings(&root, &settings) } else { create_dir_all(settings) };
        let kept = spawn_blocking(keep).await.unwrap_or_else(|error| Err(error.into()));
        Ok(kept.doing("keep the project's tool settings")?)
    }

    async fn run_setup(&self, desk: &mut OpenDesk) -> Flow<()> {
        let (folder, place) = (&self.spec.folder, self.spec.brief.place);
        let Some(command) = self.shared.setup_command(folder, self.top(desk), &desk.dir, place) else {
            return Ok(());
        };
        self.show("Setting up");
        let result = self.execute(desk, CheckCommand::Shell(command.clone()), Access::Fetch).await?.result;
        if !result.passed {
            let output = result.output.unwrap_or_default();
            return Err(Halt::Pause(Error::unavailable(
                format!(
                    "The setup command `{}` failed:\n{}",
                    text::line(&command, 200),
                    text::ends(output.trim(), 2_000)
                ),
                "Fix that, or give the project another `setup` in config.json (\"\" for none) and restart the daemon. Then resume.",
            )));
        }
        Ok(())
    }

    /// Fetches dependencies, running no agent's code with the network, if a manifest differs from when they were last fetched.
    pub(super) async fn refetch(&self, desk: &mut OpenDesk) -> Flow<Option<CheckResult>> {
        let tree = desk.snapshot().await?;
        if tree == desk.fetched || self.shared.project_config(&self.spec.folder).setup.as_deref() == Some("") {
            return Ok(None);
        }
        let changed = self.changes(&desk.fetched, &tree).await?.into_iter().map(|change| change.path);
        let manifests: Vec<String> = changed.filter(|path| setup::is_manifest(path)).collect();
        let result = self.fetch_for(desk, manifests).await?;
        desk.fetched = desk.snapshot().await?;
        Ok(result)
    }

    async fn fetch_for(&self, desk: &mut OpenDesk, manifests: Vec<String>) -> Flow<Option<CheckResult>> {
        if manifests.is_empty() {
            return Ok(None);
        }
        let scratch = self.temp()?;
        let mut fetch =
            setup::Refetch::new(self.top(desk), &desk.root, &desk.dir, &manifests, &self.settings(), scratch.path());
        let mut last: Option<CheckResult> = None;
        while last.as_ref().is_none_or(|result| result.passed) {
            let next;
            (next, fetch) = spawn_blocking(move || (fetch.next_step(), fetch)).await.doing("prepare a fetch")?;
            // It may have written a lock file.
            desk.tree = None;
            last = Some(match next {
                Ok(None) => break,
                Err(refusal) => refusal,
                Ok(Some(step)) => {
                    self.show("Fetching dependencies");
                    let command = CheckCommand::Shell(step.command.clone());
                    step.explain(self.execute(desk, command, Access::Refetch(&step)).await?.result)
                }
            });
        }
        desk.unfetched.retain(|path| !manifests.contains(path));
        if last.as_ref().is_some_and(|result| !result.passed) {
            desk.unfetched.extend(manifests);
        }
        Ok(last)
    }

    /// Before a worker: a fetch that failed gets another go, since the fault may have been the registry's.
    pub(super) async fn retry_fetch(&self, desk: &mut OpenDesk) -> Flow<()> {
        let (tree, manifests) = (desk.snapshot().await?, desk.unfetched.clone());
        if self.fetch_for(desk, manifests).await?.is_some_and(|result| result.passed) {
            desk.fetched = desk.snapshot().await?;
            return Ok(());
        }
        self.overwrite(desk, &tree).await
    }

    /// Before a job: the dependencies of the desk's tree, which stays as it is. Gives that tree.
    pub(super) async fn provision(&self, desk: &mut OpenDesk) -> Flow<String> {
        let tree = desk.snapshot().await?;
        if self.spec.brief.place == Place::Worktree && self.refetch(desk).await?.is_some() {
            self.overwrite(desk, &tree).await?;
            desk.fetched.clone_from(&tree);
        }
        Ok(tree)
    }
}

/// `made` is the text of a desk's ready file.
fn leave_out(workspace: &mut Option<Workspace>, made: &str) {
    if let Some(workspace) = workspace {
        workspace.leave_out(made.split_terminator('\0'));
    }
}
