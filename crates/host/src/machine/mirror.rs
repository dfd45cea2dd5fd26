//! A throwaway copy of a folder.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use super::remove_tree;

/// Makes `to` a copy of `from`, with its modes, times and links. It follows no link and skips special files. Done again,
/// it copies only what differs.
pub fn mirror(from: &Path, to: &Path) -> io::Result<()> {
    let (source, copy) = (from.symlink_metadata()?, to.symlink_metadata().ok());
    if source.is_dir() {
        return mirror_folder(from, to, copy.is_some_and(|copy| copy.is_dir()));
    } else if source.is_file() && copy.as_ref().is_some_and(|copy| is_same_file(&source, copy)) {
        return Ok(());
    } else if copy.is_some() {
        remove(to)?;
    }
    if source.is_symlink() {
        link(&fs::read_link(from)?, to)
    } else if source.is_file() {
        fs::copy(from, to)?;
        // Build tools go by these times. Windows copies them by itself.
        if cfg!(unix) { fs::File::open(to)?.set_modified(source.modified()?) } else { Ok(()) }
    } else {
        Ok(())
    }
}

fn mirror_folder(from: &Path, to: &Path, exists: bool) -> io::Result<()> {
    if exists {
        for entry in fs::read_dir(to)? {
            let entry = entry?;
            if from.join(entry.file_name()).symlink_metadata().is_err() {
                remove(&entry.path())?;
            }
        }
    } else {
        remove(to)?;
        fs::create_dir_all(to)?;
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        mirror(&entry.path(), &to.join(entry.file_name()))?;
    }
    Ok(())
}

fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    b.is_file() && a.len() == b.len() && a.permissions() == b.permissions() && a.modified().ok() == b.modified().ok()
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_dir()) { fs::remove_file(path) } else { remove_tree(path) }
}

#[cfg(unix)]
fn link(target: &Path, at: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, at)
}

#[cfg(windows)]
fn link(target: &Path, at: &Path) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if at.with_file_name(target).is_dir() { symlink_dir(target, at) } else { symlink_file(target, at) }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_second_copy_undoes_what_was_done_to_the_first() {
        let dir = tempfile::tempdir().unwrap();
        let (from, to, outside) = (dir.path().join("from"), dir.path().join("to"), dir.path().join("outside"));
        fs::create_dir_all(from.join("sub")).and_then(|()| fs::create_dir(&outside)).unwrap();
        fs::write(from.join("sub/a"), "a").and_then(|()| fs::write(from.join("b"), "b")).unwrap();
        link(&outside, &from.join("link")).unwrap();
        mirror(&from, &to).unwrap();

        fs::write(to.join("b"), "changed").and_then(|()| fs::write(to.join("new"), "")).unwrap();
        fs::remove_dir_all(to.join("sub")).and_then(|()| link(&outside, &to.join("sub"))).unwrap();
        mirror(&from, &to).unwrap();

        assert_eq!(["sub/a", "b"].map(|name| fs::read_to_string(to.join(name)).unwrap()), ["a", "b"]);
        assert_eq!(fs::read_link(to.join("link")).unwrap(), outside);
        assert!(!to.join("new").exists() && fs::read_dir(&outside).unwrap().next().is_none());
    }
}
