//! Where a launch would work: its folder, its repository and its branch.

use std::path::PathBuf;

use agentloop_host::git::{Head, Repo, memory};
use agentloop_loops::{Checkpoint, MEMORY, Place};
use agentloop_protocol::{Caller, Code, Error, Kind, Result, text};

use super::Review;
use crate::projects::name_of;
use crate::runner::Shared;
use crate::spec::{BRANCHES, GitSpec, Spec};

pub(super) struct Ground {
    pub folder: PathBuf,
    /// It is a project, not a scratch folder.
    pub named: bool,
    /// It is still to be made.
    pub new: bool,
    pub place: Place,
    pub repo: Option<Repo>,
    pub base: Checkpoint,
    pub origin: Option<String>,
    pub prefix: String,
    /// Relative to the repository.
    pub uncommitted: Vec<String>,
}

impl Ground {
    /// Whether the project's commit has this file as it stands in the folder.
    pub async fn tracks(&self, path: &str) -> Result<bool> {
        let path = format!("{}{path}", self.prefix);
        let Some(repo) = self.repo.as_ref().filter(|_| !self.uncommitted.contains(&path)) else { return Ok(false) };
        Ok(repo.read_file(&self.base.tree, &path).await?.is_some())
    }
}

impl Review<'_> {
    pub(super) async fn ground(&mut self, id: &str) -> Result<Ground> {
        let (shared, launch) = (self.shared, self.launch);
        let (in_place, create) = (launch.in_place == Some(true), launch.create_project == Some(true));
        let checkpoints = launch.auto_checkpoint != Some(false);
        let mut ground = Ground {
            folder: shared.home.scratch(id),
            named: false,
            new: false,
            place: Place::Folder,
            repo: None,
            base: Checkpoint::default(),
            origin: None,
            prefix: String::new(),
            uncommitted: Vec::new(),
        };
        let Some(project) = launch.project.as_ref().filter(|project| !project.trim().is_empty()) else {
            if create || in_place {
                return Err(Error::invalid(
                    "`createProject` and `inPlace` need a `project`.",
                    "Name one, or leave them out.",
                ));
            }
            self.notes.push(format!(
                "It has no project, so its files are kept in agentloop's home, under work/scratch/{id}."
            ));
            return Ok(ground);
        };
        ground.folder = shared.resolve_project(self.caller, project, create)?;
        ground.named = true;
        ground.new = create && std::fs::read_dir(&ground.folder).map_or(true, |mut entries| entries.next().is_none());
        ground.place = if in_place { Place::InPlace { checkpoints } } else { Place::Worktree };
        if !in_place && !checkpoints {
            let cause =
                "`autoCheckpoint: false` needs `inPlace`: on a branch of its own, a run's checkpoints are its result.";
            self.problems.push(Error::invalid(cause, "Add `inPlace`, or leave `autoCheckpoint` out."));
        }
        let memory = ground.folder.join(MEMORY);
        if in_place && self.kind == Kind::Plan && memory.symlink_metadata().is_ok() && !memory::is_ours(&ground.folder)
        {
            self.problems.push(Error::conflict(
                format!("The project has a `{MEMORY}` of its own, where `inPlace` would write and then delete files."),
                "Rename it, or leave `inPlace` out.",
            ));
        }
        if launch.research == Some(true)
            && self.caller == Caller::Chat
            && !ground.new
            && !shared.project_config(&ground.folder).network
        {
            self.problems.push(Error::new(
                Code::Forbidden,
                "A research loop can send text to the web, so chat may not start one in an existing project.",
                "Pass `createProject` with a new name, or set the project's `network` in config.json.",
            ));
        }
        if ground.new {
            shared.git()?;
        } else {
            self.survey(&mut ground).await?;
        }
        self.check_bounds(&ground).await?;
        Ok(ground)
    }

    async fn survey(&mut self, ground: &mut Ground) -> Result<()> {
        let name = name_of(&ground.folder);
        let mut lacks = "is not a git repository";
        if let Some(repo) = self.shared.git()?.discover(&ground.folder).await? {
            let (head, uncommitted) = tokio::try_join!(repo.head(), repo.uncommitted())?;
            let inside = ground.folder.strip_prefix(&repo.place().root).unwrap_or(&ground.folder);
            let prefix: String = inside.iter().map(|part| format!("{}/", part.to_string_lossy())).collect();
            lacks = "has no commits yet";
            if let Head { commit: Some(commit), tree: Some(tree), branch } = head
                && (prefix.is_empty() || repo.has_folder(&tree, &prefix).await?)
            {
                (ground.base, ground.origin) = (Checkpoint { commit, tree }, branch);
                (ground.prefix, ground.uncommitted, ground.repo) = (prefix, uncommitted, Some(repo));
            }
        }
        if let Some(repo) = ground.repo.as_ref().filter(|_| ground.place != Place::Worktree)
            && let Some(filter) = repo.filters_in_use().await?.first()
        {
            self.problems.push(Error::invalid(
                format!("In place, git would run the filter `{filter}` unconfined among files that agents write."),
                "Leave `inPlace` out.",
            ));
        }
        let dirty = ground.uncommitted.iter().filter_map(|path| path.strip_prefix(&ground.prefix));
        let dirty: Vec<&str> = dirty.filter(|path| !self.is_memory(path)).collect();
        match ground.place {
            Place::Worktree if ground.repo.is_none() => {
                let other = if matches!(self.kind, Kind::Task | Kind::Plan) {
                    ", or pass `inPlace` to work there with no undo"
                } else {
                    ""
                };
                let remedy = format!("Commit its files (`git init; git add -A; git commit -m start`){other}.");
                self.problems.push(Error::invalid(
                    format!("The project `{name}` {lacks}, so the run cannot have a branch."),
                    remedy,
                ));
            }
            _ if ground.repo.is_none() => {
                ground.place = Place::Folder;
                self.notes.push(format!("The project {lacks}, so checkpoints are off and there is no undo."));
            }
            Place::Worktree => {
                let is_read =
                    |path: &&String| path.strip_prefix(&ground.prefix).is_some_and(|path| self.is_memory(path));
                let paths =
                    text::list(&ground.uncommitted.iter().filter(|path| !is_read(path)).collect::<Vec<_>>(), 10);
                let note = format!("The run starts from the last commit, without the uncommitted changes in: {paths}.");
                self.notes.extend((!paths.is_empty()).then_some(note));
                if ground.origin.is_none() {
                    self.notes.push("HEAD is detached, so the run cannot be landed: merge its branch yourself.".into());
                }
            }
            Place::InPlace { checkpoints: true } => {
                if !dirty.is_empty() {
                    self.problems.push(Error::conflict(
                        format!("`inPlace` would commit your uncommitted changes in: {}.", text::list(&dirty, 10)),
                        "Commit or stash them, leave `inPlace` out, or give a plan loop `autoCheckpoint: false`.",
                    ));
                }
                let on_branch = ground.repo.as_ref().zip(ground.origin.as_ref());
                if let Some(operation) = on_branch.and_then(|(repo, branch)| repo.operation_on(branch, true)) {
                    let cause = format!("A {operation} is in progress, and `inPlace` would commit into it.");
                    self.problems.push(Error::conflict(cause, "Finish or abort it, or leave `inPlace` out."));
                }
                if ground.origin.is_none() {
                    let cause = "HEAD is detached, so `inPlace` has no branch to commit to.";
                    self.problems.push(Error::conflict(cause, "Check out a branch, or leave `inPlace` out."));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the launch reads this file of the project itself, committed or not.
    fn is_memory(&self, path: &str) -> bool {
        let launch = self.launch;
        let source = |text: &Option<String>, file: &Option<String>, default| {
            text.is_none() && file.as_deref().unwrap_or(default).trim_start_matches("./") == path
        };
        match self.kind {
            Kind::Plan => {
                ["GUIDELINES.md", "STATE.md"].contains(&path) || source(&launch.plan, &launch.plan_file, "PLAN.md")
            }
            Kind::Goal => path == "GUIDELINES.md" || source(&launch.goal, &launch.goal_file, "GOAL.md"),
            Kind::Task | Kind::Metric => false,
        }
    }

    pub(super) fn require_worktree(&mut self, ground: &Ground, what: &str) {
        if ground.place != Place::Worktree {
            let cause = format!("{what} needs changes undone, and nothing is undone in place or in a scratch folder.");
            self.problems.push(Error::invalid(cause, "Run it in a git project, without `inPlace`."));
        }
    }

    pub(super) async fn git(&mut self, ground: &Ground, id: &str, title: &str) -> Option<GitSpec> {
        let branch = match ground.place {
            Place::Worktree => {
                Some(self.launch.branch.clone().unwrap_or_else(|| format!("{BRANCHES}/{}", slug(title, id))))
            }
            Place::InPlace { checkpoints } => ground.origin.clone().filter(|_| checkpoints),
            Place::Folder => return None,
        };
        if let (Some(repo), Some(branch), Place::Worktree) = (&ground.repo, &branch, ground.place) {
            self.soft(match self.launch.branch {
                Some(_) => repo.check_branch_name(branch).await,
                None => repo.check_new_branch_in(BRANCHES, branch).await,
            });
        }
        let unborn = || {
            let git_dir = ground.folder.join(".git");
            agentloop_host::git::RepoPlace { root: ground.folder.clone(), common_dir: git_dir.clone(), git_dir }
        };
        let repo = ground.repo.as_ref().map_or_else(unborn, |repo| repo.place().clone());
        let stays_out = |path: &&String| {
            ground.place != Place::Worktree
                && path.strip_prefix(&ground.prefix).is_some_and(|path| self.is_memory(path))
        };
        let left_out = ground.uncommitted.iter().filter(stays_out).cloned().collect();
        Some(GitSpec {
            repo,
            left_out,
            prefix: ground.prefix.clone(),
            branch,
            origin: ground.origin.clone(),
            base: ground.base.clone(),
        })
    }
}

/// Makes the new project, and fills in what could not be known before.
pub(super) async fn create(shared: &Shared, spec: &mut Spec) -> Result<()> {
    let repo = shared.git()?.init(&spec.folder).await?;
    let head = repo.head().await?;
    if let Some(git) = &mut spec.git {
        if spec.brief.place == (Place::InPlace { checkpoints: true }) {
            git.branch.clone_from(&head.branch);
        }
        git.base = Checkpoint { commit: head.commit.unwrap_or_default(), tree: head.tree.unwrap_or_default() };
        (git.repo, git.origin) = (repo.place().clone(), head.branch);
    }
    Ok(())
}

/// The title's first words, and enough of the id to tell two runs apart.
fn slug(title: &str, id: &str) -> String {
    let title = title.to_lowercase();
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty() && word.len() <= 20);
    words.take(5).chain([&id[..6]]).collect::<Vec<_>>().join("-")
}
