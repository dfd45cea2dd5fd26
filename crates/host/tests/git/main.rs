//! The git layer, against real repositories.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod browse;
mod history;
mod in_place;
mod landing;
mod memory;
mod snapshot;
mod submodules;
mod support;
mod worktree;

use agentloop_host::git::{self, Git, Prepared, Repo, Workspace};

/// The runner awaits all of these in tasks that move between threads.
#[expect(dead_code, reason = "it only has to compile")]
fn every_future_is_send(git: Git, repo: Repo, workspace: Workspace, prepared: Prepared) -> impl Send {
    let dir = std::path::Path::new("");
    async move {
        _ = (git.version().await, git.init(dir).await, repo.head().await, repo.uncommitted().await);
        _ = (repo.check_branch_name("").await, repo.set_refs(&[]).await, repo.delete_refs(&[]).await);
        _ = (repo.read_file("", "").await, workspace.rewrite("", &[]).await, repo.overlay("", "", &[]).await);
        _ = (repo.changes("", "").await, repo.diff("", "", None, 0, 0).await, repo.merge("", "", "").await);
        _ = (repo.commit("", &[""], "").await, repo.log("", 0).await);
        _ = (repo.prepare_landing("", "", None, true, "").await, repo.land(&prepared).await);
        _ = (Workspace::open(&repo, dir, dir, &[""]).await, Workspace::in_place(&repo, dir, dir, &[""]).await);
        _ = (workspace.restore("").await, workspace.sync_index("", None).await, workspace.attach("").await);
        _ = (git::browse::read(&git, dir, &Default::default()).await, git::browse::may_read(&git, dir, "").await);
    }
}
