//! A run's memory files, in a folder that agents can write.

use std::io::{self, Read};
use std::path::Path;

use agentloop_protocol::{Doing, Result};

use super::beneath::Dir;

/// The folder, inside a project, that no snapshot holds.
pub const FOLDER: &str = ".agentloop";

const IGNORE_ALL: &str = "*\n";

/// Whether the project's `.agentloop` is one that [`write`] made.
pub fn is_ours(project_dir: &Path) -> bool {
    read(project_dir, &format!("{FOLDER}/.gitignore"), 16).is_some_and(|text| text == IGNORE_ALL.as_bytes())
}

/// Writes `.agentloop/<name>` atomically, unless it says that already. Whatever else has that name goes.
pub fn write(project_dir: &Path, name: &str, text: &str) -> Result<()> {
    let write = || {
        if Path::new(name).file_name() != Some(name.as_ref()) {
            return Err(io::Error::other("that is not the name of a file"));
        }
        let project = open(project_dir)?;
        let folder = project.child(FOLDER.as_ref()).or_else(|_| {
            project.remove(FOLDER)?;
            project.make_child(FOLDER)?;
            project.child(FOLDER.as_ref())
        })?;
        for (name, text) in [(".gitignore", IGNORE_ALL), (name, text)] {
            let old = folder.file(name.as_ref()).and_then(|file| start_of(file, text.len() + 1));
            if !old.is_ok_and(|old| old == text.as_bytes()) {
                folder.replace(name, text.as_bytes())?;
            }
        }
        Ok(())
    };
    write().doing(format_args!("write {FOLDER}/{name}"))
}

/// At most the first `most` bytes of a regular file that is reached through no link.
pub fn read(project_dir: &Path, relative: &str, most: usize) -> Option<Vec<u8>> {
    start_of(open(project_dir).ok()?.into_file(Path::new(relative)).ok()?, most).ok()
}

/// A project may be a subfolder of a worktree, and then an agent can put a link on the way to it.
fn open(project_dir: &Path) -> io::Result<Dir> {
    let worktree = project_dir.ancestors().filter(|dir| dir.join(".git").is_file()).last().unwrap_or(project_dir);
    Dir::open(worktree)?.descend(project_dir.strip_prefix(worktree).map_err(io::Error::other)?)
}

pub(super) fn start_of(file: impl Read, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
