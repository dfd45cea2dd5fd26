//! Fetching what a worker's manifests ask for, without running anything that it wrote while the network is on.
//!
//! The steps that have the network run in a stage, and cannot see the workspace. A stage holds the worker's lists of
//! dependencies and the user's own tool settings. The last step installs the downloads, offline, in the workspace.

mod compiled;
mod node;
mod owners;
mod pyproject;
mod python;
mod requirements;
mod stage;
mod yarn;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use agentloop_protocol::{CheckResult, Env, Error, Result};

use self::stage::Stage;
pub use self::stage::keep_settings;
use super::Ecosystem;

/// The steps of one fetch. Run each with [`crate::reach::Reach::refetch_site`], and stop at the first that fails.
pub struct Refetch {
    tasks: VecDeque<(Stage, Task)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub command: String,
    pub(crate) phase: Phase,
    pub(crate) dir: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) stage: PathBuf,
    pub(crate) env: Env,
    advice: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    /// In the stage, with the network, into the shared cache.
    FillCache,
    /// In the stage, with the network, into a cache that goes with the stage.
    Download,
    /// In the workspace, offline. It may run the worker's code, so nothing uses its stage afterwards.
    Install,
}

enum Task {
    Run(Step),
    /// The daemon's own work between steps, which gives the tasks that come next.
    Then(fn(&Stage) -> Result<Vec<Task>>),
    /// The stage's folder is a member whose head may not be written.
    OutOfReach(Ecosystem),
}

impl Refetch {
    /// `project` lies in `workspace`, which is all that may be written, and that in the repository's root, `top`.
    /// `changed` is relative to `project`. `settings` is what [`keep_settings`] made of `workspace`.
    /// `scratch` is an empty folder that no agent can reach.
    pub fn new(
        top: &Path,
        workspace: &Path,
        project: &Path,
        changed: &[String],
        settings: &Path,
        scratch: &Path,
    ) -> Self {
        let [reach, project] = [workspace, project].map(|dir| dir.strip_prefix(top).unwrap_or(Path::new("")));
        let place = |path: &String| {
            let ecosystem = Ecosystem::of(path)?;
            let owner = ecosystem.owner(top, project, path)?;
            let (folder, in_reach) = match owner.strip_prefix(reach) {
                Ok(folder) => (folder, true),
                Err(_) => (Path::new(path).parent().filter(|own| !own.starts_with(".."))?, false),
            };
            Some((folder.to_owned(), ecosystem, in_reach))
        };
        let places: BTreeSet<_> = changed.iter().filter_map(place).collect();
        let tasks = places.into_iter().enumerate().map(|(index, (folder, ecosystem, in_reach))| {
            let root = scratch.join(index.to_string());
            let stage = Stage { workspace: workspace.into(), settings: settings.into(), root, folder };
            let plan = match ecosystem {
                Ecosystem::Cargo => compiled::cargo,
                Ecosystem::Go => compiled::go,
                Ecosystem::Node => node::plan,
                Ecosystem::Python => python::plan,
            };
            (stage, if in_reach { Task::Then(plan) } else { Task::OutOfReach(ecosystem) })
        });
        Self { tasks: tasks.collect() }
    }

    /// Blocks while it copies files. An error is the fetch's failure, in words for the next worker.
    pub fn next_step(&mut self) -> std::result::Result<Option<Step>, CheckResult> {
        let refused =
            |error: Error| CheckResult { exit_code: Some(1), output: Some(error.to_string()), ..Default::default() };
        while let Some((stage, task)) = self.tasks.pop_front() {
            match task {
                // A job's folder is opened to it, so that must not be a link. An earlier step may have made one.
                _ if !stage.has_folder() => {}
                Task::Run(step) => return Ok(Some(step)),
                Task::OutOfReach(ecosystem) => ecosystem.require_same_needs(&stage).map_err(refused)?,
                Task::Then(work) => {
                    let tasks = work(&stage).map_err(refused)?;
                    tasks.into_iter().rev().for_each(|task| self.tasks.push_front((stage.clone(), task)));
                }
            }
        }
        Ok(None)
    }
}

impl Step {
    /// Adds to a failure what the next worker can do about it.
    pub fn explain(&self, mut result: CheckResult) -> CheckResult {
        if !result.passed {
            result.output = Some(format!("{}\n{}", result.output.unwrap_or_default().trim_end(), self.advice));
        }
        result
    }
}

impl Stage {
    fn step(&self, phase: Phase, command: impl Into<String>, env: &[(&str, &str)], advice: &'static str) -> Task {
        let top = if phase == Phase::Install { self.workspace.clone() } else { self.tree() };
        // Git's other transports start a program that an address or an option can name.
        let env = env.iter().chain(&[("GIT_ALLOW_PROTOCOL", "https")]);
        Task::Run(Step {
            command: command.into(),
            phase,
            dir: top.join(&self.folder).components().collect(),
            workspace: self.workspace.clone(),
            stage: self.root.clone(),
            env: env.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            advice,
        })
    }
}
