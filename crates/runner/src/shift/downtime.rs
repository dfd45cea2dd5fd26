//! Telling what changed while no daemon ran from the work of the step that the last one left unfinished.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agentloop_loops::{Context, Desk, Flow};
use agentloop_protocol::{ChangeKind, FileChange, text};

use super::Shift;
use crate::lock;

/// How often a shift shows that it is alive, and how long after the last sign its jobs may still have written.
const PULSE: Duration = Duration::from_secs(15);
const AFTERLIFE: Duration = Duration::from_secs(60);
/// How far a file's time may lag behind the clock.
const LAG: Duration = Duration::from_secs(2);

impl Shift {
    fn pulse_file(&self) -> PathBuf {
        self.shared.home.records(&self.run.id).join("alive")
    }

    /// Keeps a file's time current, from which the next daemon learns when this one died.
    pub(super) async fn show_life(&self) -> Infallible {
        loop {
            let _ = std::fs::File::create(self.pulse_file()).and_then(|file| file.set_modified(SystemTime::now()));
            tokio::time::sleep(PULSE).await;
        }
    }

    /// Pauses the run if a desk changed between the last daemon's death and the time that this shift `began`.
    pub(super) async fn guard_downtime(&self, began: SystemTime) -> Flow<()> {
        let Some(dead) = written(&self.pulse_file()).map(|last| last + AFTERLIFE) else { return Ok(()) };
        if dead > began {
            return Ok(());
        }
        self.find_desks().await?;
        let mut late = Vec::new();
        for name in std::iter::once(Desk::Main).chain(self.spec.slots()) {
            let Some(mut desk) = self.opened(name).await else { continue };
            let stored = if name == Desk::Main { lock(&self.pending).position.tree.clone() } else { self.head().tree };
            let is_late = |change: &FileChange, dir: &Path| match change.kind {
                // Only its folder tells when a file went, and a snapshot may since have tidied that folder.
                ChangeKind::Deleted => {
                    dir.join(&change.path).ancestors().find_map(written).is_some_and(|at| dead < at && at < began - LAG)
                }
                _ => written(&dir.join(&change.path)).is_some_and(|at| dead < at),
            };
            let changes = self.changes(&stored, &desk.snapshot().await?).await?;
            late.extend(changes.into_iter().filter(|change| is_late(change, &desk.dir)).map(|change| change.path));
        }
        if late.is_empty() {
            return Ok(());
        }
        Err(self.differs(&format!("These files changed while the daemon was down: {}.", text::list(&late, 10))))
    }
}

fn written(file: &Path) -> Option<SystemTime> {
    file.symlink_metadata().and_then(|it| it.modified()).ok()
}
