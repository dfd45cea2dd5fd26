//! Clearing old runs, on request only.

use std::path::PathBuf;

use agentloop_host::git::{Repo, Workspace};
use agentloop_host::machine;
use agentloop_loops::{Desk, Place};
use agentloop_protocol::{Doing, LandingStatus, Prune, Pruned, Result};

use crate::budgets::within;
use crate::runner::Shared;
use crate::shift::FRESH;
use crate::spec::{BRANCHES, Spec, refs_of};
use crate::{Runner, now};

impl Runner {
    pub async fn prune(&self, request: Prune) -> Result<Pruned> {
        let days = within("olderThanDays", request.older_than_days, 0.0..=36_500.0)?.unwrap_or(30.0);
        self.whole(|shared| async move {
            let mut pruned = Pruned::default();
            for id in shared.store.read(|db| db.runs_ended_before(now() + 1 - (days * 86_400_000.0) as i64))? {
                let list = if prune(&shared, &id, &request).await? { &mut pruned.runs } else { &mut pruned.kept };
                list.push(id);
            }
            shared.changed(None);
            Ok(pruned)
        })
        .await
    }
}

/// Says whether the run goes.
async fn prune(shared: &Shared, id: &str, request: &Prune) -> Result<bool> {
    let _admitting = shared.admitting.lock().await;
    let view = shared.view(id)?;
    let landing = view.landing.as_ref().map(|landing| landing.status);
    if view.status.is_live() || landing == Some(LandingStatus::Checking) {
        return Ok(false);
    }
    let home = &shared.home;
    // The worktree in which a crash left a landing's check holds nobody's work.
    let holds_files = |folder: PathBuf| {
        std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| entry.path() != home.worktree(id, FRESH))
    };
    let spec = shared.spec(id).ok();
    let mut unique =
        spec.is_none() || [home.scratch(id), home.ignored(id), home.desks(id)].into_iter().any(holds_files);
    let mut repo = spec.as_ref().map_or(Ok(None), |spec| spec.repo(shared))?;
    // A repository that has been moved may hold the run's only work.
    unique |= repo.take_if(|repo| repo.check_present().is_err()).is_some();
    let mut refs = Vec::new();
    if let Some((spec, repo)) = spec.as_ref().zip(repo.as_ref()) {
        refs = repo.refs(&refs_of(id)).await?.into_iter().map(|(name, _)| name).collect();
        let has = |kinds: &[&str]| refs.iter().any(|name: &String| kinds.iter().any(|kind| name.contains(kind)));
        // What a successful run set aside was superseded, unless the user wrote it.
        unique |= has(&["/outside-"])
            || (!view.status.is_success() && has(&["/blocked-", "/asking-", "/unfinished-", "/attempt-"]));
        if let Some((branch, merged)) = own_branch(shared, id, spec, repo).await? {
            unique |= !merged;
            if repo.is_checked_out_beside(branch, &home.worktree(id, Desk::Main)).await? {
                return Ok(false);
            }
            refs.push(format!("refs/heads/{branch}"));
        }
    }
    if unique && request.unmerged != Some(true) {
        return Ok(false);
    } else if request.dry_run == Some(true) {
        return Ok(true);
    }
    if let Some(repo) = repo {
        let slots = spec.iter().flat_map(|spec| spec.slots());
        for desk in slots.chain([Desk::Main, FRESH]).filter(|desk| home.private(id, *desk).exists()) {
            Workspace::discard(&repo, &home.worktree(id, desk), &home.private(id, desk)).await?;
        }
        repo.delete_refs(&refs).await?;
    }
    for folder in [home.desks(id), home.scratch(id), home.ignored(id), home.records(id)] {
        machine::remove_tree(&folder).doing(format_args!("remove {}", folder.display()))?;
    }
    let id = id.to_owned();
    shared.store.write(move |db| db.delete_run(&id)).await?;
    Ok(true)
}

/// The run's branch, if it still has one, and whether the branch that it started from has all of its work.
async fn own_branch<'a>(shared: &Shared, id: &str, spec: &'a Spec, repo: &Repo) -> Result<Option<(&'a str, bool)>> {
    let Some(git) = spec.git.as_ref().filter(|_| spec.brief.place == Place::Worktree) else { return Ok(None) };
    let Some(branch) = git.branch.as_deref() else { return Ok(None) };
    let Some(tip) = repo.branch_tip(branch).await? else { return Ok(None) };
    let record =
        shared.run(id).map(|run| run.record(|record| (record.position.head.commit.clone(), record.landed.clone())));
    let (head, landed) = record.unwrap_or_default();
    // A name that the user chose may since have become a branch of theirs.
    if !branch.starts_with(&format!("{BRANCHES}/")) && tip != head {
        return Ok(None);
    }
    let mut merged = tip == git.base.commit;
    if let Some(origin) = git.origin.as_ref().filter(|_| !merged)
        && let Some(onto) = repo.branch_tip(origin).await?
    {
        merged = match landed {
            Some(landed) if landed.tip == tip && landed.stands_on(repo, &onto).await => true,
            _ => repo.is_ancestor(&tip, &onto).await?,
        };
    }
    Ok(Some((branch, merged)))
}
