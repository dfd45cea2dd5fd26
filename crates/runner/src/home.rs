//! Where things lie in agentloop's home.

use std::path::{Path, PathBuf};

use agentloop_host::machine;
use agentloop_loops::Desk;
use agentloop_protocol::{Doing, Result};
use agentloop_state::{InstanceLock, write_atomically};

pub(crate) struct Home {
    pub root: PathBuf,
    pub state: PathBuf,
    /// Holds each job's temp folder. It lies outside the home because sockets are made in it, and their paths are short.
    pub temp: PathBuf,
    _lock: InstanceLock,
}

impl Home {
    pub fn open(root: &Path) -> Result<Self> {
        let prepare = || {
            machine::private_dir(&root.join("state"))?;
            machine::private_dir(&root.join("work"))?;
            machine::canonical(root)
        };
        let root = prepare().doing(format_args!("create agentloop's home, {}", root.display()))?;
        let state = root.join("state");
        let lock = InstanceLock::take(&state, &state.join(PORTS))?;
        let temp = tempfile::Builder::new().prefix(TEMP_PREFIX).tempdir().doing("create a temp folder")?.keep();
        let home = Self { temp: machine::canonical(&temp).unwrap_or(temp), root, state, _lock: lock };
        home.tidy();
        write_atomically(&home.temp_pointer(), home.temp.to_string_lossy().as_bytes())?;
        Ok(home)
    }

    /// Removes what only a running daemon needs: this one's at shutdown, or a killed one's at the next start.
    pub fn tidy(&self) {
        let _ = std::fs::remove_file(self.ports());
        let temp = PathBuf::from(std::fs::read_to_string(self.temp_pointer()).unwrap_or_default());
        if temp.file_name().is_some_and(|name| name.to_string_lossy().starts_with(TEMP_PREFIX)) {
            let _ = machine::remove_tree(&temp);
        }
    }

    fn temp_pointer(&self) -> PathBuf {
        self.state.join("temp-folder")
    }

    pub fn ports(&self) -> PathBuf {
        self.state.join(PORTS)
    }

    /// A run's transcripts and logs.
    pub fn records(&self, run: &str) -> PathBuf {
        self.state.join("runs").join(run)
    }

    pub fn transcript(&self, run: &str, session: u32) -> PathBuf {
        self.records(run).join(format!("session-{session}.jsonl"))
    }

    pub fn holdout_log(&self, run: &str) -> PathBuf {
        self.records(run).join("holdout.log")
    }

    /// The folder of a task that has no project.
    pub fn scratch(&self, run: &str) -> PathBuf {
        self.root.join("work").join("scratch").join(run)
    }

    /// Copies of what a run's workers wrote and git ignores.
    pub fn ignored(&self, run: &str) -> PathBuf {
        self.root.join("work").join("ignored").join(run)
    }

    /// Holds a run's worktrees.
    pub fn desks(&self, run: &str) -> PathBuf {
        self.root.join("work").join("runs").join(run)
    }

    pub fn worktree(&self, run: &str, desk: Desk) -> PathBuf {
        self.desks(run).join(desk_name(desk))
    }

    /// Where a held-out scenario runs.
    pub fn scenario_copy(&self, run: &str) -> PathBuf {
        self.desks(run).join("copy")
    }

    /// What the daemon keeps on a desk, out of agents' reach.
    pub fn private(&self, run: &str, desk: Desk) -> PathBuf {
        self.records(run).join(desk_name(desk))
    }
}

const PORTS: &str = "daemon.json";
const TEMP_PREFIX: &str = "agentloop-";

pub(crate) fn desk_name(desk: Desk) -> String {
    match desk {
        Desk::Main => "main".into(),
        Desk::Slot(slot) => format!("slot-{slot}"),
    }
}
