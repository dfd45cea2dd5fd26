//! Landing a run's branch.

use agentloop_protocol::{Landing, LandingStatus};
use agentloop_testkit::Daemon;
use serde_json::json;

use crate::{TWO_ITEMS, branch, shop};

async fn land(daemon: &Daemon, id: &str, squash: bool) -> Landing {
    daemon.mcp.call("land_run", json!({"id": id, "squash": squash})).await;
    let run = daemon.api(&format!("run?id={id}&waitSeconds=45"), None).await.unwrap();
    serde_json::from_value(run["landing"].clone()).unwrap()
}

#[tokio::test]
async fn on_a_branch_that_has_moved_the_merged_tree_must_pass_first() {
    let (daemon, repo) = shop("", &[]).await;
    let verify = "! { [ -e item-1.txt ] && [ -e rival ]; }";
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "verify": verify})).await;
    repo.write("rival", "");
    repo.commit("A rival");
    let before = repo.git(&["rev-parse", "main"]);
    let landing = land(&daemon, &run.id, false).await;
    assert!(landing.status == LandingStatus::Refused && landing.reason.unwrap().contains("check is red"));
    assert_eq!((repo.git(&["rev-parse", "main"]), repo.read("item-1.txt")), (before, None));

    repo.git(&["mv", "rival", "friend"]);
    repo.commit("A friend");
    repo.write("draft.txt", "mine");
    assert_eq!(land(&daemon, &run.id, false).await.commit, Some(repo.git(&["rev-parse", "main"])));
    assert_eq!(
        (repo.git(&["status", "--porcelain"]), repo.read("item-2.txt").is_some()),
        ("?? draft.txt".into(), true)
    );
    assert!(repo.subjects(branch(&run)).is_empty() && repo.git(&["worktree", "list"]).lines().count() == 1);
}

#[tokio::test]
async fn a_conflict_or_uncommitted_work_in_the_way_changes_nothing() {
    let (daemon, repo) = shop("", &[]).await;
    repo.git(&["config", "user.name", "Ann"]);
    repo.git(&["config", "user.email", "ann@example.com"]);
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS})).await;
    repo.write("item-1.txt", "mine");
    assert!(daemon.mcp.refusal("land_run", json!({"id": run.id})).await.contains("item-1.txt"));
    repo.commit("Mine");
    assert!(daemon.mcp.refusal("land_run", json!({"id": run.id})).await.contains("item-1.txt"));
    assert_eq!(
        (repo.read("item-1.txt").unwrap(), repo.git(&["status", "--porcelain"])),
        ("mine".into(), String::new())
    );

    repo.git(&["reset", "-q", "--hard", "HEAD^"]);
    let landing = land(&daemon, &run.id, true).await;
    assert_eq!(land(&daemon, &run.id, true).await, landing, "a repeated call lands nothing twice");
    assert_eq!(repo.git(&["log", "--format=%an: %s"]), "Ann: Shop\nUser: start");
}

#[tokio::test]
async fn a_run_that_is_live_or_red_does_not_land() {
    let (daemon, repo) = shop("mark started; await go; touch broken", &[]).await;
    let id =
        daemon.launch("dispatch_task", json!({"project": "shop", "prompt": "Go", "verify": "test ! -e broken"})).await;
    daemon.marked("started").await;
    assert!(daemon.mcp.refusal("land_run", json!({"id": id})).await.contains("still running"));
    daemon.mark("go");
    daemon.ended(&id).await;
    assert_eq!((land(&daemon, &id, false).await.status, repo.read("broken")), (LandingStatus::Refused, None));
}

#[tokio::test]
async fn a_holdout_that_grew_after_the_run_is_run_as_it_stands() {
    let (daemon, repo, holdout) = crate::evidence::shop_with_holdout("", &[("refund", "")]).await;
    let run = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go"})).await;
    agentloop_testkit::executable(&holdout.join("c-new"), "#!/bin/sh\n");
    repo.commit("Moved on");
    assert_eq!(land(&daemon, &run.id, false).await.status, LandingStatus::Landed);
}

#[tokio::test]
async fn a_landing_that_the_user_undid_neither_counts_as_merged_nor_stands_in_for_another() {
    let (daemon, repo) = shop("", &[]).await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS})).await;
    let prune = async || daemon.api("prune", Some(json!({"olderThanDays": 0, "dryRun": true}))).await.unwrap();
    land(&daemon, &run.id, false).await;
    repo.git(&["reset", "-q", "--hard", "HEAD~2"]);
    assert_eq!(prune().await["kept"], json!([run.id]));
    land(&daemon, &run.id, false).await;
    assert!(repo.read("item-2.txt").is_some() && prune().await["runs"] == json!([run.id]));

    repo.git(&["switch", "-q", branch(&run)]);
    repo.write("afterthought", "");
    repo.commit("An afterthought");
    repo.git(&["switch", "-q", "main"]);
    land(&daemon, &run.id, false).await;
    assert!(repo.read("afterthought").is_some());
}

#[tokio::test]
async fn a_run_that_went_on_after_a_squash_or_was_reverted_lands_again() {
    let (daemon, repo) = shop("", &[("PLAN.md", TWO_ITEMS)]).await;
    repo.git(&["config", "user.name", "Ann"]);
    repo.git(&["config", "user.email", "ann@example.com"]);
    daemon.script("[ $ROLE = worker ] && echo $ITEM >same");
    let run = daemon.run("start_loop", json!({"project": "shop", "maxCycles": 1})).await;
    land(&daemon, &run.id, true).await;
    daemon.control(&run.id, "resume").await;
    daemon.ended(&run.id).await;
    assert_eq!(land(&daemon, &run.id, true).await.status, LandingStatus::Landed);
    assert_eq!(repo.git(&["diff", "main", branch(&run)]), "");
    repo.git(&["revert", "--no-edit", "HEAD", "HEAD^"]);
    land(&daemon, &run.id, false).await;
    assert_eq!(repo.git(&["diff", "main", branch(&run)]), "");
    assert_eq!(daemon.api("prune", Some(json!({"olderThanDays": 0}))).await.unwrap()["runs"], json!([run.id]));
}
