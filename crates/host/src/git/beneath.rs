//! Reading and writing in a folder that an agent may be changing: no link is followed and no FIFO is waited for.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path};

pub(crate) use platform::Dir;

impl Dir {
    /// The folder at `relative`, which may be empty.
    pub fn descend(self, relative: &Path) -> io::Result<Self> {
        relative.components().try_fold(self, |dir, part| match part {
            Component::Normal(name) => dir.child(name),
            Component::CurDir => Ok(dir),
            _ => Err(ErrorKind::InvalidInput.into()),
        })
    }

    /// The regular file at `relative`.
    pub fn into_file(self, relative: &Path) -> io::Result<File> {
        let (parent, name) = relative.parent().zip(relative.file_name()).ok_or(ErrorKind::InvalidInput)?;
        self.descend(parent)?.file(name)
    }

    pub fn file(&self, name: &OsStr) -> io::Result<File> {
        let file = self.open_entry(name)?;
        if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::InvalidInput.into()) }
    }

    /// Readers see the old file or the new one, never a part.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = format!(".{name}.draft");
        self.remove(&draft)?;
        self.create(&draft)?.write_all(bytes)?;
        // A file cannot be moved over a folder.
        self.rename(&draft, name).or_else(|_| self.remove(name).and_then(|()| self.rename(&draft, name)))
    }
}

#[cfg(unix)]
mod platform {
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::{self, AtFlags, Mode, OFlags};
    use rustix::io::Errno;

    use super::*;

    const GUARDED: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

    /// Held open, so that a link which is put in its place later leads nowhere.
    pub struct Dir(OwnedFd);

    impl Dir {
        /// Links in `path` itself are followed.
        pub fn open(path: &Path) -> io::Result<Self> {
            Ok(Self(fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
        }

        pub fn child(&self, name: &OsStr) -> io::Result<Self> {
            Ok(Self(fs::openat(&self.0, name, GUARDED | OFlags::DIRECTORY, Mode::empty())?))
        }

        pub fn make_child(&self, name: &str) -> io::Result<()> {
            Ok(fs::mkdirat(&self.0, name, Mode::from_raw_mode(0o777))?)
        }

        pub fn remove(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
            let name = name.as_ref();
            if matches!(fs::unlinkat(&self.0, name, AtFlags::empty()), Ok(()) | Err(Errno::NOENT)) {
                return Ok(());
            }
            let folder = self.child(name)?;
            for entry in fs::Dir::read_from(&folder.0)? {
                match entry?.file_name().to_bytes() {
                    b"." | b".." => {}
                    inner => folder.remove(OsStr::from_bytes(inner))?,
                }
            }
            Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
        }

        pub(super) fn open_entry(&self, name: &OsStr) -> io::Result<File> {
            Ok(fs::openat(&self.0, name, GUARDED, Mode::empty())?.into())
        }

        pub(super) fn create(&self, name: &str) -> io::Result<File> {
            let flags = GUARDED | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            Ok(fs::openat(&self.0, name, flags, Mode::from_raw_mode(0o666))?.into())
        }

        pub(super) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
            Ok(fs::renameat(&self.0, from, &self.0, to)?)
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::fs;
    use std::path::PathBuf;

    use super::*;

    /// Each name is checked just before its use, which an agent that is still running could race.
    pub struct Dir(PathBuf);

    impl Dir {
        pub fn open(path: &Path) -> io::Result<Self> {
            Ok(Self(path.into()))
        }

        pub fn child(&self, name: &OsStr) -> io::Result<Self> {
            let path = self.0.join(name);
            if path.symlink_metadata()?.is_dir() { Ok(Self(path)) } else { Err(ErrorKind::NotADirectory.into()) }
        }

        pub fn make_child(&self, name: &str) -> io::Result<()> {
            fs::create_dir(self.0.join(name))
        }

        pub fn remove(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
            crate::git::disk::remove(&self.0.join(name.as_ref()))
        }

        pub(super) fn open_entry(&self, name: &OsStr) -> io::Result<File> {
            let path = self.0.join(name);
            if path.is_symlink() { Err(ErrorKind::InvalidInput.into()) } else { File::open(path) }
        }

        pub(super) fn create(&self, name: &str) -> io::Result<File> {
            File::create_new(self.0.join(name))
        }

        pub(super) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
            fs::rename(self.0.join(from), self.0.join(to))
        }
    }
}
