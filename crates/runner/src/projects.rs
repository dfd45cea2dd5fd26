//! Which folders chat may reach, and what a project's name means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use agentloop_host::git::browse;
use agentloop_host::holdout::Scenarios;
use agentloop_host::{machine, setup};
use agentloop_loops::Place;
use agentloop_protocol::{
    Caller, Code, Config, Doing, Error, ProjectConfig, ReadProject, Result, SandboxMode, TextPage, text,
};
use agentloop_state::Store;

use crate::runner::Shared;
use crate::{Runner, lock};

const SETTING: &str = "holdouts";

pub(crate) struct Projects {
    roots: Mutex<Vec<PathBuf>>,
    /// Every holdout that a run has had stays hidden from all of them.
    holdouts: Mutex<BTreeSet<PathBuf>>,
}

pub(crate) fn name_of(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Projects {
    pub fn new(config: &Config, store: &Store) -> Result<Self> {
        let stored = store.read(|db| db.setting(SETTING))?.and_then(|stored| serde_json::from_str(&stored).ok());
        let mut holdouts: BTreeSet<PathBuf> = stored.unwrap_or_default();
        holdouts.extend(
            config.projects.values().filter_map(|project| project.holdout.clone()).filter(|path| path.is_absolute()),
        );
        Ok(Self { roots: Mutex::new(config.project_roots.clone()), holdouts: Mutex::new(holdouts) })
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        lock(&self.roots).clone()
    }

    pub fn holdouts(&self) -> Vec<PathBuf> {
        lock(&self.holdouts).iter().cloned().collect()
    }
}

impl Shared {
    pub fn project_config(&self, folder: &Path) -> &ProjectConfig {
        static NONE: LazyLock<ProjectConfig> = LazyLock::new(ProjectConfig::default);
        self.config.projects.get(folder).unwrap_or(&NONE)
    }

    /// The command that readies `dir`, in the checkout `top`, for a run of the project `folder`.
    pub fn setup_command(&self, folder: &Path, top: &Path, dir: &Path, place: Place) -> Option<String> {
        let command = match (self.project_config(folder).setup.as_deref(), place) {
            (Some(""), _) => None,
            (Some(command), Place::Worktree) => Some(command.to_owned()),
            (None, Place::Worktree) => setup::infer(top, dir),
            // The user's own folder is set up already, but the sandbox has package caches of its own to fill.
            _ => setup::infer_in_place(top, dir).filter(|_| self.config.sandbox == SandboxMode::Required),
        };
        command.filter(|command| !command.trim().is_empty())
    }

    /// Hides the folder, and whatever its links lead to.
    pub async fn hide_holdout(&self, folder: &Path) -> Result<()> {
        let paths = Scenarios::open(folder, &[])?.paths();
        paths.iter().for_each(|path| self.redactor.folder(path, 0, "<holdout>"));
        lock(&self.projects.holdouts).extend(paths);
        let all = serde_json::to_string(&self.projects.holdouts()).doing("record the holdout")?;
        self.store.write(move |db| db.set_setting(SETTING, &all)).await
    }

    /// Folders that are no part of any project.
    fn private_folders(&self) -> Vec<PathBuf> {
        [self.projects.holdouts(), vec![self.home.root.clone()]].concat()
    }

    /// The projects under the roots, by their folders' names.
    fn project_folders(&self) -> BTreeMap<String, BTreeSet<PathBuf>> {
        let private = self.private_folders();
        let mut places: BTreeMap<String, BTreeSet<PathBuf>> = BTreeMap::new();
        for root in self.projects.roots() {
            let folders = if root.join(".git").exists() {
                vec![root]
            } else {
                let entries = std::fs::read_dir(&root).into_iter().flatten().flatten();
                entries
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|entry| entry.path())
                    .collect()
            };
            for folder in folders.into_iter().filter(|folder| !private.contains(folder)) {
                places.entry(name_of(&folder)).or_default().insert(folder);
            }
        }
        places.retain(|name, _| !name.starts_with('.'));
        places
    }

    /// Sorted. Namesakes have as many of the folders above them in front as tell them apart.
    pub fn project_names(&self) -> Vec<String> {
        let name = |folder: &Path, namesakes: &BTreeSet<PathBuf>| {
            let mut name = name_of(folder);
            for above in folder.ancestors().skip(1) {
                if namesakes.iter().filter(|other| other.ends_with(&name)).count() > 1 {
                    name = format!("{}/{name}", name_of(above));
                }
            }
            name
        };
        let places = self.project_folders();
        places.values().flat_map(|namesakes| namesakes.iter().map(|folder| name(folder, namesakes))).collect()
    }

    /// A sentence for a remedy.
    fn known_projects(&self) -> String {
        let names = text::list(&self.project_names(), 20);
        format!("Under the roots: {}.", if names.is_empty() { "none" } else { &names })
    }

    /// The real folder that `given` names. With `new`, it need not exist yet.
    pub fn resolve_project(&self, caller: Caller, given: &str, new: bool) -> Result<PathBuf> {
        let (given, roots) = (given.trim(), self.projects.roots());
        let shown = text::line(given, 200);
        let home = machine::user_home(&self.env);
        let path =
            given.strip_prefix("~/").zip(home.as_ref()).map_or_else(|| given.into(), |(rest, home)| home.join(rest));
        let candidates: Vec<PathBuf> = if path.is_absolute() {
            vec![path]
        } else {
            // A root that is a repository is a project itself, and nothing new goes inside it while another root will do.
            let (repositories, plain): (Vec<_>, Vec<_>) = roots.iter().partition(|root| root.join(".git").exists());
            let named = repositories.iter().filter(|root| name_of(root) == given).map(|root| (*root).clone());
            let mut found: Vec<PathBuf> = named.chain(plain.iter().map(|root| root.join(&path))).collect();
            if !found.iter().any(|folder| folder.is_dir()) {
                let inside = |root: &PathBuf| [root.join(&path), root.parent().unwrap_or(root).join(&path)];
                found.extend(
                    roots.iter().flat_map(inside).filter(|folder| roots.iter().any(|root| folder.starts_with(root))),
                );
                found.extend(self.project_folders().into_values().flatten().filter(|folder| folder.ends_with(&path)));
            }
            found
        };
        let allowed = |folder: &PathBuf| caller == Caller::Local || roots.iter().any(|root| folder.starts_with(root));
        let mut real: Vec<PathBuf> = candidates.iter().filter_map(|path| real_path(path)).filter(allowed).collect();
        let existing: BTreeSet<PathBuf> = real.iter().filter(|folder| folder.is_dir()).cloned().collect();
        if existing.len() > 1 {
            return Err(Error::invalid(
                format!("Several roots have a project `{shown}`."),
                "Name it as the list of projects does, or give its path.",
            ));
        }
        real.truncate(1);
        let Some(folder) = existing.into_iter().next().or(real.pop()) else {
            return Err(Error::new(
                Code::Forbidden,
                format!("`{shown}` is not under a project root."),
                "On the machine that runs agentloop, run `agentloop serve <folder>` to add a root, or list it under \
                 `projectRoots` in config.json.",
            ));
        };
        let private = self.private_folders();
        let overlaps =
            |path: &PathBuf| folder.starts_with(path) || (caller == Caller::Chat && path.starts_with(&folder));
        let in_dot_folder = |root: &PathBuf| {
            folder.strip_prefix(root).map(|rest| rest.iter().any(|part| part.to_string_lossy().starts_with('.')))
        };
        let hidden =
            caller == Caller::Chat && roots.iter().filter_map(|root| in_dot_folder(root).ok()).all(|hidden| hidden);
        if hidden || private.iter().any(overlaps) || home.is_some_and(|home| home.starts_with(&folder)) {
            let cause = format!("`{shown}` is, holds or lies in a folder that agents may not see.");
            return Err(Error::new(Code::Forbidden, cause, "Name the project's own folder."));
        }
        if folder.is_file() {
            let remedy = "Name its project's folder. A plan's file goes in `planFile`, and a goal's in `goalFile`.";
            return Err(Error::invalid(format!("`{shown}` is a file, not a project."), remedy));
        }
        if !folder.is_dir() && (!new || folder.exists()) {
            let remedy =
                format!("Check the name, or pass `createProject` to start a new one. {}", self.known_projects());
            return Err(Error::new(Code::NotFound, format!("There is no project folder `{shown}`."), remedy));
        }
        Ok(folder)
    }
}

/// `path` with its links resolved, as far as it exists. What does not exist yet may hold no `..` and no dead link.
fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|folder| folder.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    let plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
    Some(machine::canonical(existing).ok().filter(|_| plain)?.join(rest).components().collect())
}

impl Runner {
    /// Lets chat work under `root` until the daemon stops. The caller saves it in the config.
    pub fn add_root(&self, root: PathBuf) {
        self.0.redactor.project(&root);
        let mut roots = lock(&self.0.projects.roots);
        if !roots.contains(&root) {
            roots.push(root);
        }
        self.0.changed(None);
    }

    pub async fn read_project(&self, request: ReadProject) -> Result<TextPage> {
        let shared = &self.0;
        let Some(project) = request.project.as_deref().filter(|project| !project.trim().is_empty()) else {
            if [&request.path, &request.search].into_iter().flatten().any(|text| !text.trim().is_empty()) {
                let remedy = format!("Name one. {}", shared.known_projects());
                return Err(Error::invalid("`path` and `search` need a `project`.", remedy));
            }
            let names = shared.project_names();
            let text = match names.is_empty() {
                true => {
                    "There are no projects. On the machine that runs agentloop, `agentloop serve <folder>` adds a root."
                        .into()
                }
                false => names.join("\n"),
            };
            return crate::read::page(&text, request.cursor.as_deref(), Caller::Chat);
        };
        browse::read(shared.git()?, &shared.resolve_project(Caller::Chat, project, false)?, &request).await
    }
}
