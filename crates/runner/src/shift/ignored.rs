//! What workers write where git does not look, such as a report under an ignored `out/`.

use std::time::SystemTime;

use agentloop_loops::{Context, Flow, Place};
use agentloop_protocol::{Doing, text};

use super::Shift;
use super::desk::OpenDesk;

impl Shift {
    /// Copies the text files that were written on a desk after `since` and that no snapshot holds, and names them.
    /// They stay out of git, since a build may have put secrets in them.
    pub(super) async fn copy_ignored(&self, desk: &mut OpenDesk, mut since: SystemTime) -> Flow<Vec<String>> {
        if self.spec.brief.place != Place::Worktree {
            return Ok(Vec::new());
        }
        if self.interrupted() {
            since = self.ready_file(desk.desk).metadata().and_then(|ready| ready.modified()).unwrap_or(since);
        }
        desk.snapshot().await?;
        let Some((workspace, (_, git))) = desk.workspace.as_ref().zip(self.git()) else { return Ok(Vec::new()) };
        let (id, files) = (&self.run.id, workspace.left_out_since(since).await?);
        let (folder, shown) = (self.shared.home.ignored(id), files.iter().map(|(path, _)| git.shown(path)));
        let shown: Vec<String> = shown.collect();
        if !shown.is_empty() && !folder.exists() {
            let paths = text::list(&shown, 5);
            self.note(format!(
                "Files that git ignores, such as {paths}, are copied to work/ignored/{id} in agentloop's home."
            ));
        }
        for (path, bytes) in files {
            let file = folder.join(&path);
            let copied =
                std::fs::create_dir_all(file.parent().unwrap_or(&folder)).and_then(|()| std::fs::write(file, bytes));
            if let Err(error) = copied.doing(format_args!("copy the ignored file {}", git.shown(&path))) {
                self.note(error.cause);
            }
        }
        Ok(shown)
    }
}
