//! Paths, folders and disks.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use agentloop_protocol::{Doing, Env, Result};

pub fn user_home(env: &Env) -> Option<PathBuf> {
    let home = super::var(env, if cfg!(windows) { "USERPROFILE" } else { "HOME" })?;
    Some(PathBuf::from(home)).filter(|home| home.is_absolute())
}

/// The absolute path with every link followed. On Windows it has no `\\?\`, which git and `cmd.exe` reject.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    #[cfg(windows)]
    return dunce::canonicalize(path);
    #[cfg(unix)]
    fs::canonicalize(path)
}

/// Where an absolute `path` leads, whether or not that exists, and each link on the way: where it lies and what it says.
pub(crate) fn trace(path: &Path) -> (PathBuf, Vec<(PathBuf, PathBuf)>) {
    const MOST_LINKS: usize = 40;
    let mut links = Vec::new();
    let (mut here, mut rest) = (PathBuf::new(), path.to_owned());
    loop {
        let mut components = rest.components();
        match components.next() {
            None => return (here, links),
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => _ = here.pop(),
            Some(component) => here.push(component),
        }
        rest = components.as_path().to_owned();
        if let Ok(target) = fs::read_link(&here) {
            if links.len() == MOST_LINKS {
                return (here, links);
            }
            rest = target.join(rest);
            links.push((here.clone(), target));
            here.pop();
        }
    }
}

/// The text of a regular file of modest size. An agent may have put a pipe or a huge file in its place.
pub(crate) fn read_small(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|found| found.is_file() && found.len() <= 8 << 20)?;
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim_start_matches('\u{feff}').to_owned())
}

/// Creates a folder, and those above it, for the user alone. On Windows it inherits the profile's access list.
pub fn private_dir(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))
    }
    #[cfg(windows)]
    fs::create_dir_all(path)
}

/// Lets whoever can read a file run it. Windows goes by the extension, so there it only has to exist.
pub fn make_executable(path: &Path) -> Result<()> {
    let changed = fs::metadata(path).and_then(|found| {
        let permissions = found.permissions();
        #[cfg(unix)]
        let permissions = {
            use std::os::unix::fs::PermissionsExt;
            fs::Permissions::from_mode(permissions.mode() | (permissions.mode() & 0o444) >> 2)
        };
        fs::set_permissions(path, permissions)
    });
    changed.doing(format_args!("make {} executable", path.display()))
}

/// Removes whatever is at `path`, read-only folders too, and follows no link. Nothing there is fine.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let removed = fs::symlink_metadata(path).and_then(|found| {
        if !found.is_dir() && !found.is_symlink() {
            return fs::remove_file(path);
        }
        fs::remove_dir_all(path).or_else(|_| {
            unlock(path);
            fs::remove_dir_all(path)
        })
    });
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn unlock(root: &Path) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(found) = fs::symlink_metadata(&path) else { continue };
        if found.is_dir() || (cfg!(windows) && found.is_file()) {
            let mut permissions = found.permissions();
            #[cfg(unix)]
            std::os::unix::fs::PermissionsExt::set_mode(&mut permissions, 0o700);
            #[cfg(windows)]
            #[expect(clippy::permissions_set_readonly_false)]
            permissions.set_readonly(false);
            let _ = fs::set_permissions(&path, permissions);
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

/// What this user can still write on the disk that holds, or would hold, `path`.
pub fn free_bytes(path: &Path) -> Result<u64> {
    let existing = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(path);
    available(existing).doing(format_args!("read the free space at {}", path.display()))
}

#[cfg(unix)]
fn available(folder: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(windows)]
#[expect(unsafe_code)]
fn available(folder: &Path) -> io::Result<u64> {
    use std::os::windows::ffi::OsStrExt;
    use std::ptr::null_mut;

    use windows_sys::Win32::Storage::FileSystem::GetDiskFreeSpaceExW;

    let name: Vec<u16> = folder.join("").as_os_str().encode_wide().chain([0]).collect();
    let mut free = 0;
    // SAFETY: `name` ends in a NUL, `free` is live, and the other two results are optional.
    let succeeded = unsafe { GetDiskFreeSpaceExW(name.as_ptr(), &mut free, null_mut(), null_mut()) } != 0;
    if succeeded { Ok(free) } else { Err(io::Error::last_os_error()) }
}
