//! File system chores in folders that agents have written. None follows a link.

use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use agentloop_protocol::{Doing, Result};

/// A path as git prints it.
pub(super) fn native(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// Runs slow file work off the async threads. `action` completes "Could not ...".
pub(super) async fn blocking<T: Send + 'static>(
    action: &str,
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.doing(action)?.doing(action)
}

/// Visits `top` and all under it, each folder before it is read.
pub(super) fn walk(top: &Path, visit: &mut impl FnMut(&Path, FileType)) {
    let mut pending: Vec<_> = top.symlink_metadata().map(|it| (top.to_owned(), it.file_type())).into_iter().collect();
    while let Some((path, kind)) = pending.pop() {
        visit(&path, kind);
        if kind.is_dir() {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            pending.extend(entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))));
        }
    }
}

pub(super) fn clear_locks(dir: &Path) {
    walk(dir, &mut |path, _| {
        if path.extension().is_some_and(|extension| extension == "lock") {
            let _ = fs::remove_file(path);
        }
    });
}

/// Gives the owner back the use of a file or folder.
pub(super) fn unlock(path: &Path) {
    let Some(metadata) = path.symlink_metadata().ok().filter(|it| !it.is_symlink()) else { return };
    let mut permissions = metadata.permissions();
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        permissions.set_mode(permissions.mode() | if metadata.is_dir() { 0o700 } else { 0o600 });
    }
    #[cfg(not(unix))]
    #[allow(clippy::permissions_set_readonly_false, reason = "the lint is about Unix")]
    permissions.set_readonly(false);
    if permissions != metadata.permissions() {
        let _ = fs::set_permissions(path, permissions);
    }
}

pub(super) fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    return path.symlink_metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o100 != 0);
    #[cfg(not(unix))]
    return path.extension().is_some_and(|extension| extension == "exe");
}

pub(super) fn unlock_folders(top: &Path) {
    walk(top, &mut |path, kind| {
        if kind.is_dir() {
            unlock(path);
        }
    });
}

/// Removes whatever is at `path`, read-only folders too.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folders(path);
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
}

/// Whether any part of `relative` under `root` is a link.
pub(super) fn crosses_link(root: &Path, relative: &Path) -> bool {
    relative.ancestors().any(|part| !part.as_os_str().is_empty() && root.join(part).is_symlink())
}

/// Keeps the time of writing, by which git tells the entries whose own times it cannot trust.
pub(super) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = fs::File::open(from)?;
    let mut copy = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
    io::copy(&mut source, copy.as_file_mut())?;
    copy.as_file().set_modified(source.metadata()?.modified()?)?;
    copy.persist(to).map(drop).map_err(|failed| failed.error)
}

/// Frees a git that is waiting to read a FIFO which stands where it expects rules.
#[cfg(unix)]
pub(super) fn clear_fifos(top: &Path) {
    use std::os::unix::fs::FileTypeExt;
    walk(top, &mut |path, kind| {
        let rules = [".gitignore", ".gitattributes", ".gitmodules", ".lfsconfig", ".git/HEAD", ".git/commondir"];
        if kind.is_fifo() && rules.iter().any(|name| path.ends_with(name)) {
            // Opened both ways, a FIFO does not block, and closing it ends the reader's wait.
            let _writer = fs::File::options().read(true).write(true).open(path);
            let _ = fs::remove_file(path);
        }
    });
}

#[cfg(not(unix))]
pub(super) fn clear_fifos(_: &Path) {}
