//! The small files beside the database.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;

use agentloop_protocol::{Doing, Error, Result};
use base64::Engine;

/// Held for as long as a daemon lives. The system releases it however the process ends.
pub struct InstanceLock {
    _file: File,
}

impl InstanceLock {
    /// `claims` is a file that others believe while the lock is held. A dead daemon's goes before the lock is taken.
    pub fn take(state: &Path, claims: &Path) -> Result<Self> {
        let path = state.join("lock");
        let file =
            File::options().create(true).append(true).open(&path).doing(format_args!("open {}", path.display()))?;
        if file.try_lock_shared().is_ok() {
            let _ = std::fs::remove_file(claims);
            file.unlock().doing(format_args!("lock {}", path.display()))?;
        }
        // The CLI holds it for an instant to learn whether a daemon lives, and so may a child of one that was killed.
        let mut taken = file.try_lock();
        for _ in 0..100 {
            if matches!(taken, Err(TryLockError::WouldBlock)) {
                std::thread::sleep(std::time::Duration::from_millis(10));
                taken = file.try_lock();
            }
        }
        match taken {
            Ok(()) => Ok(Self { _file: file }),
            Err(TryLockError::WouldBlock) => Err(Error::conflict(
                format!(
                    "Another agentloop daemon is already running on {}.",
                    state.parent().unwrap_or(state).display()
                ),
                "Use that one (`agentloop status`), stop it first, or set AGENTLOOP_HOME to another folder.",
            )),
            Err(TryLockError::Error(error)) => Err(error).doing(format_args!("lock {}", path.display())),
        }
    }
}

/// 256 random bits, safe in a URL.
pub fn random_token() -> String {
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// Replaces a file so that a crash leaves the old content or the new. Only its owner can read it.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().doing(format_args!("write {}", path.display()))
}
