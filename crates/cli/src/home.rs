//! The folder that holds config and state, and the environment that the libraries are handed.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use agentloop_host::machine;
use agentloop_protocol::{Doing, Env, Error, Ports, Result};
use etcetera::BaseStrategy;

pub const VARIABLE: &str = "AGENTLOOP_HOME";

#[derive(Clone)]
pub struct Home {
    pub dir: PathBuf,
    pub env: Env,
}

impl Home {
    pub fn find() -> Result<Self> {
        let env: Env = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let dir = match std::env::var_os(VARIABLE).filter(|dir| !dir.is_empty()) {
            Some(dir) => resolve(Path::new(&dir), &current_dir()?, &env),
            None => {
                let unknown = |_| Error::unavailable("This user has no home folder.", format!("Set {VARIABLE}."));
                let folders = etcetera::base_strategy::choose_native_strategy().map_err(unknown)?;
                // On Windows the data folder roams between machines, which worktrees and a database must not.
                let local = env.get("LOCALAPPDATA").filter(|dir| Path::new(dir).is_absolute());
                local.map_or_else(|| folders.data_dir(), PathBuf::from).join("agentloop")
            }
        };
        Ok(Self { dir, env })
    }

    pub fn config_file(&self) -> PathBuf {
        self.dir.join("config.json")
    }

    pub fn state(&self) -> PathBuf {
        self.dir.join("state")
    }

    /// Where a daemon that was started in the background writes.
    pub fn log_file(&self) -> PathBuf {
        self.state().join("daemon.log")
    }

    /// `name` is `mcp` or `dashboard`.
    pub fn token(&self, name: &str) -> Result<String> {
        let file = self.state().join(format!("{name}-token"));
        Ok(std::fs::read_to_string(&file).doing(format_args!("read {}", file.display()))?.trim().to_owned())
    }

    /// Whether a daemon, possibly one that is still starting, holds this home.
    pub fn locked(&self) -> bool {
        let held = |lock: File| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(self.state().join("lock")).is_ok_and(held)
    }

    /// Where the daemon listens. The file outlives a killed daemon, whose port a stranger may have taken since,
    /// so it counts only while the lock is held.
    pub fn ports(&self) -> Option<Ports> {
        let file = self.state().join("daemon.json");
        if !file.exists() || !self.locked() {
            return None;
        }
        serde_json::from_slice(&std::fs::read(file).ok()?).ok()
    }

    /// A path from the command line.
    pub fn path(&self, given: &Path) -> Result<PathBuf> {
        Ok(resolve(given, &current_dir()?, &self.env))
    }
}

pub fn current_dir() -> Result<PathBuf> {
    let gone = |error| Error::unavailable(format!("The current folder cannot be read: {error}."), "Change to another.");
    std::env::current_dir().map_err(gone)
}

pub fn this_program() -> Result<PathBuf> {
    std::env::current_exe().doing("find this program's own file")
}

/// `path` with `~` expanded, and relative to `base`.
pub fn absolute(path: &Path, base: &Path, env: &Env) -> PathBuf {
    let path = match (path.strip_prefix("~"), machine::user_home(env)) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    };
    path.components().collect()
}

/// As [`absolute`], and with links followed as far as the path exists.
pub fn resolve(path: &Path, base: &Path, env: &Env) -> PathBuf {
    let path = absolute(path, base, env);
    let real = path.ancestors().find_map(|known| {
        let rest = path.strip_prefix(known).ok()?;
        Some(machine::canonical(known).ok()?.components().chain(rest.components()).collect())
    });
    real.unwrap_or(path)
}
