//! Keeping chat from shedding a project's rules by naming a folder above or below it.

use std::collections::VecDeque;
use std::path::Path;

use agentloop_loops::Place;
use agentloop_protocol::{Caller, Code, Doing, Error, Result};

use super::Review;
use super::ground::Ground;
use crate::projects::name_of;

/// A folder outside git that has more folders than this is no single project.
const MOST_FOLDERS: usize = 50_000;

impl Review<'_> {
    pub(super) async fn check_bounds(&mut self, ground: &Ground) -> Result<()> {
        let (folder, projects) = (ground.folder.clone(), &self.shared.config.projects);
        let name = name_of(&folder);
        if let Some((outer, settings)) = folder.ancestors().find_map(|outer| projects.get_key_value(outer))
            && *outer != folder
        {
            let outer = name_of(outer);
            let cause = format!("`{name}` lies in the project `{outer}`, whose settings do not apply to it.");
            if self.caller == Caller::Chat && (settings.holdout.is_some() || !settings.protect.is_empty()) {
                let remedy = format!("Name `{outer}`, or give `{name}` its own entry under `projects` in config.json.");
                self.problems.push(Error::new(Code::Forbidden, cause, remedy));
            } else {
                self.notes.push(cause);
            }
        }
        // Only a run's own git directory is read-only. Agents could write any other's hooks, which run unconfined.
        if self.caller == Caller::Chat && ground.place == Place::Folder {
            let holds = tokio::task::spawn_blocking(move || may_hold_repository(&folder));
            if holds.await.doing("look over the folder")? {
                self.problems.push(Error::new(
                    Code::Forbidden,
                    format!(
                        "Chat may not work in place in `{name}`: it holds a git repository, or is too large to tell."
                    ),
                    "Name one project inside it. A repository needs a first commit.",
                ));
            }
        }
        Ok(())
    }
}

fn may_hold_repository(top: &Path) -> bool {
    let (mut pending, mut seen) = (VecDeque::from([top.to_owned()]), 0);
    while let Some(folder) = pending.pop_front() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name() == ".git" || seen > MOST_FOLDERS {
                return true;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push_back(entry.path());
                seen += 1;
            }
        }
    }
    false
}
