//! Sorting what git lists as changed or untracked into what a snapshot adds, drops or must look into.

use std::fs;
use std::path::Path;

use agentloop_protocol::ChangeKind;

use super::command::fields;
use super::diff::{GITLINK, raw_changes};
use super::disk::{self, native};
use super::{memory, placeholders};

/// Bytes, because a file's name need not be UTF-8.
pub(super) type Paths = Vec<Vec<u8>>;

/// How the files differ from the index.
#[derive(Default)]
pub(super) struct Survey {
    pub present: Paths,
    pub gone: Paths,
    /// Folders that git takes for repositories, each with a final `/`.
    pub closed: Paths,
}

impl Survey {
    pub fn of(root: &Path, in_place: bool, changed: &[u8], untracked: Paths) -> Self {
        let mut survey = Self::default();
        for change in raw_changes(&mut fields(changed).peekable()) {
            let path = change.path.to_vec();
            if native(&path).iter().any(|part| part == memory::FOLDER) {
                continue;
            }
            match (change.kind, change.old_mode, change.new_mode) {
                (_, GITLINK, GITLINK) => {}
                (ChangeKind::Deleted, ..) | (_, _, GITLINK) => {
                    // git does not list a repository that has taken the name of a file.
                    let file = native(&path);
                    if root.join(&file).join(".git").exists() && !disk::crosses_link(root, &file) {
                        survey.closed.push([&path, &b"/"[..]].concat());
                    }
                    survey.gone.push(path);
                }
                _ => survey.sort_file(root, in_place, path),
            }
        }
        for path in untracked {
            if path.ends_with(b"/") {
                survey.closed.push(path);
            } else if !placeholders::is_placeholder(root, &native(&path)) {
                survey.sort_file(root, in_place, path);
            } else if !in_place {
                let _ = fs::remove_file(root.join(native(&path)));
            }
        }
        survey
    }

    fn sort_file(&mut self, root: &Path, in_place: bool, path: Vec<u8>) {
        let file = root.join(native(&path));
        match file.symlink_metadata() {
            Ok(metadata) if metadata.is_symlink() => self.present.push(path),
            Ok(metadata) if metadata.is_file() => {
                let mut readable = fs::File::open(&file).is_ok();
                if !readable && !in_place {
                    disk::unlock(&file);
                    readable = fs::File::open(&file).is_ok();
                }
                if readable {
                    self.present.push(path);
                }
            }
            _ => self.gone.push(path),
        }
    }
}
