//! In which folder a changed manifest is fetched for.

use std::path::{Component, Path, PathBuf};

use agentloop_protocol::{Error, Result};
use serde_json::Value;

use super::stage::Stage;
use crate::setup::{Ecosystem, Folder, node};

impl Ecosystem {
    /// The folder to fetch in, if the project depends on `manifest`. That is relative to `project`, the others to `top`.
    pub(super) fn owner(self, top: &Path, project: &Path, manifest: &str) -> Option<PathBuf> {
        let file = resolve(project, manifest)?;
        let own = file.parent()?;
        let own = own.parent().filter(|_| own.ends_with("requirements") && own != project).unwrap_or(own);
        if !own.starts_with(project) {
            let head = self.head(top, own);
            return (head == self.head(top, project)).then(|| head.into());
        }
        let mut folders = own.ancestors().take_while(|folder| folder.starts_with(project));
        let nearest = folders.find(|folder| self.is_locked_in(&Folder(&top.join(folder))));
        Some(self.head(top, nearest.unwrap_or(own)).into())
    }

    /// For a member whose head lies above a project in place. Alone, it would look for its siblings in a registry.
    pub(super) fn require_same_needs(self, stage: &Stage) -> Result<()> {
        let (workers, users) = stage.versions(&stage.folder.join(self.manifest()));
        if dependency_lists(&self.parse(&workers)) == dependency_lists(&self.parse(&users)) {
            return Ok(());
        }
        Err(Error::unavailable(
            "This package's lock file belongs to a workspace above the project's folder, which a run in place cannot \
             write.",
            "Undo the change to the dependencies. Do without it, or ask the user to add it or to start a run that is \
             not in place.",
        ))
    }

    /// Whether the folder has a lock file, or is where one would go.
    fn is_locked_in(self, folder: &Folder) -> bool {
        match self {
            Self::Cargo => folder.has("Cargo.lock") || folder.read("Cargo.toml").contains("[workspace"),
            Self::Go => folder.has("go.mod"),
            Self::Node => node::heads_workspace(folder),
            Self::Python => folder.has("uv.lock"),
        }
    }
}

/// None if it leads out of the folder that `project` is relative to.
fn resolve(project: &Path, path: &str) -> Option<PathBuf> {
    Path::new(path).components().try_fold(project.to_owned(), |mut at, part| match part {
        Component::Normal(name) => Some(at.join(name)),
        Component::ParentDir => at.pop().then_some(at),
        _ => None,
    })
}

fn dependency_lists(manifest: &Value) -> Vec<(&String, &Value)> {
    let entries = manifest.as_object().into_iter().flatten();
    let lists = entries.flat_map(|(key, value)| match key.to_lowercase().contains("dependenc") {
        true => vec![(key, value)],
        false => dependency_lists(value),
    });
    lists.collect()
}
