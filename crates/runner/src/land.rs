//! Landing a run's branch on the one that it started from.

use std::sync::Arc;

use agentloop_host::git::{Prepared, Repo};
use agentloop_loops::Place;
use agentloop_protocol::{Error, EventKind, ItemStatus, LandRun, Landing, LandingStatus, Result, RunView, Status};

use crate::Runner;
use crate::record::Landed;
use crate::run::Run;
use crate::runner::Shared;
use crate::shift::Shift;

impl Runner {
    /// If the tree to land has not been checked, this answers `checking` at once and goes on in the background.
    pub async fn land(&self, request: LandRun) -> Result<RunView> {
        self.whole(|shared| async move {
            let run = shared.run(&shared.find(&request.id)?)?;
            land(&shared, &run, request.squash == Some(true)).await?;
            shared.view(&run.id)
        })
        .await
    }
}

async fn land(shared: &Arc<Shared>, run: &Arc<Run>, squash: bool) -> Result<()> {
    let _admitting = shared.admitting.lock().await;
    let (view, spec) = (shared.view(&run.id)?, shared.spec(&run.id)?);
    let status = view.landing.as_ref().map(|landing| landing.status);
    if status == Some(LandingStatus::Checking) {
        return Ok(());
    } else if view.status.is_live() {
        return Err(Error::conflict(
            format!("The run is still {}.", view.status),
            "Wait for its end, or stop it, and then land it.",
        ));
    }
    let git = spec.git.as_ref().filter(|_| spec.brief.place == Place::Worktree).zip(spec.repo(shared)?);
    let Some((git, repo, branch)) = git.and_then(|(git, repo)| Some((git, repo, git.branch.as_ref()?))) else {
        return Err(Error::conflict("The run has no branch of its own.", "Its work is already in its folder."));
    };
    let Some(origin) = &git.origin else {
        let cause = "The run started from a detached HEAD, so there is no branch to land on.";
        return Err(Error::conflict(
            cause,
            format!("Check out the branch that you want, and run `git merge {branch}`."),
        ));
    };
    repo.check_present()?;
    let (tip, landed) = (repo.branch_tip(branch).await?, run.record(|record| record.landed.clone()));
    let (onto, base) = (repo.branch_tip(origin).await?, git.base.commit.as_str());
    let mut since = None;
    if let Some(landed @ Landed { tip: earlier, commit }) = &landed
        && let Some(onto) = &onto
        && landed.stands_on(&repo, onto).await
    {
        let tip = tip.as_ref().unwrap_or(earlier);
        if repo.lacks_change(onto, base, earlier).await.unwrap_or(false) {
            since = Some(base);
        } else if status == Some(LandingStatus::Landed) && tip == earlier {
            // Chats repeat their calls.
            return Ok(());
        } else if repo.is_ancestor(earlier, tip).await.unwrap_or(false) && !repo.is_ancestor(commit, tip).await? {
            since = Some(earlier.as_str());
        }
    }
    let tip = tip.ok_or_else(|| {
        Error::conflict(format!("The branch `{branch}` does not exist."), "There is nothing to land.")
    })?;
    // The user may have rebased, amended or dropped the commit that the run builds on.
    if let Some(onto) = onto.filter(|onto| onto != base)
        && repo.is_ancestor(base, &tip).await.unwrap_or(false)
        && !repo.is_ancestor(base, &onto).await?
    {
        if !squash && repo.has_dropped(&onto, base).await? {
            return Err(Error::conflict(
                format!("`{origin}` no longer has a commit that the run builds on, and a merge would bring it back."),
                "Nothing was changed. Land it with `squash`, which takes only the run's own work.",
            ));
        }
        since.get_or_insert(base);
    }
    let done = view.items.iter().filter(|item| item.status == ItemStatus::Done && item.checkpoint.is_some());
    let body: String = done.map(|item| format!("- {}\n", item.title)).collect();
    let subject = if squash { view.title.clone() } else { format!("Merge {branch}: {}", view.title) };
    let prepared = repo.prepare_landing(origin, &tip, since, squash, format!("{subject}\n\n{body}").trim_end()).await?;

    let green = matches!(view.status, Status::Done | Status::Passed | Status::Partial);
    let proven = green && !prepared.moved && run.record(|record| record.position.head.commit == tip);
    if proven || (spec.brief.verify.is_none() && spec.holdout.is_none()) {
        repo.land(&prepared).await?;
        return mark(shared, run, &prepared, LandingStatus::Landed, None).await;
    }
    mark(shared, run, &prepared, LandingStatus::Checking, None).await?;
    let (shared, run) = (shared.clone(), run.clone());
    shared.tasks.clone().spawn(async move {
        let (status, reason) = match check_and_land(&shared, &run, &repo, &prepared).await {
            Ok(()) => (LandingStatus::Landed, None),
            Err(error) => (LandingStatus::Refused, Some(error.to_string())),
        };
        if let Err(error) = mark(&shared, &run, &prepared, status, reason).await {
            tracing::error!("{error}");
        }
    });
    Ok(())
}

impl Landed {
    /// Whether the user's branch, now at `onto`, still has this landing.
    pub async fn stands_on(&self, repo: &Repo, onto: &str) -> bool {
        // git fails on a commit that it has collected.
        repo.is_ancestor(&self.commit, onto).await.unwrap_or(false)
    }
}

async fn check_and_land(shared: &Arc<Shared>, run: &Arc<Run>, repo: &Repo, prepared: &Prepared) -> Result<()> {
    if let Some(objection) = Shift::new(shared, run)?.try_tree(&prepared.tree).await? {
        return Err(Error::conflict(
            format!("Nothing was changed, because the merged tree does not pass. {objection}\n"),
            format!(
                "Merge `{}` into the run's branch, fix it there, and land it again. Or launch a new run to redo its diff.",
                prepared.into
            ),
        ));
    }
    let _admitting = shared.admitting.lock().await;
    repo.land(prepared).await
}

async fn mark(
    shared: &Arc<Shared>,
    run: &Run,
    prepared: &Prepared,
    status: LandingStatus,
    reason: Option<String>,
) -> Result<()> {
    let into = prepared.into.clone();
    let event = match status {
        LandingStatus::Checking => (EventKind::Progress, format!("Checking the merge into {into}.")),
        LandingStatus::Landed => (EventKind::Landed, format!("Landed on {into}.")),
        LandingStatus::Refused => {
            (EventKind::NeedsUser, format!("Not landed on {into}. {}", reason.as_deref().unwrap_or_default()))
        }
    };
    let commit = (status == LandingStatus::Landed).then(|| prepared.commit.clone());
    let marked = run.update(shared, |draft| {
        if let Some(commit) = commit.clone() {
            draft.record.landed = Some(Landed { tip: prepared.from.clone(), commit });
        }
        draft.view.landable = status == LandingStatus::Refused;
        draft.view.landing = Some(Landing { status, into, commit, reason });
        draft.events.push(event);
        Ok(())
    });
    marked.await.map(drop)
}
