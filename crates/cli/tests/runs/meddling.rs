//! The user goes on using git while runs are live, paused or over.

use agentloop_protocol::ItemStatus::Done;
use agentloop_protocol::{RunView, Status};
use agentloop_testkit::{Daemon, Repo};
use serde_json::{Value, json};

use crate::repositories::paused;
use crate::{TWO_ITEMS, branch, items, metrics, reason, shop};

async fn resumed(daemon: &Daemon, id: &str, status: Status) -> RunView {
    daemon.control(id, "resume").await;
    daemon.reaches(id, status).await
}

async fn prune(daemon: &Daemon, unmerged: bool) -> Value {
    daemon.api("prune", Some(json!({"olderThanDays": 0, "unmerged": unmerged}))).await.unwrap()
}

/// Commits a file to an ended run's branch.
fn commit_to(repo: &Repo, run: &RunView, file: &str) {
    repo.git(&["switch", "-q", branch(run)]);
    repo.write(file, "");
    repo.commit("Mine");
    repo.git(&["switch", "-q", "main"]);
}

#[tokio::test]
async fn a_moved_project_pauses_its_run_and_costs_no_file() {
    let (daemon, repo, id, worktree) = paused().await;
    let away = repo.path.with_file_name("away");
    worktree.write("mine.txt", "mine");
    std::fs::rename(&repo.path, &away).unwrap();
    for _ in 0..2 {
        assert!(reason(&resumed(&daemon, &id, Status::Paused).await).contains("has been moved"));
    }
    std::fs::rename(&away, &repo.path).unwrap();

    // As in a new clone.
    std::fs::remove_dir_all(repo.path.join(".git/worktrees")).unwrap();
    resumed(&daemon, &id, Status::Paused).await;
    let run = resumed(&daemon, &id, Status::Passed).await;
    let aside = run.notes.iter().find_map(|note| note.split_once("in work/")).unwrap().1.trim_end_matches('.');
    assert!(daemon.home.join("work").join(aside).join("mine.txt").exists());
    daemon.mcp.call("land_run", json!({"id": id})).await;
    assert_eq!(prune(&daemon, false).await["kept"], json!([id]));
}

#[tokio::test]
async fn edits_on_top_of_a_commit_in_the_worktree_stay_and_outlast_a_prune() {
    let (daemon, repo, id, worktree) = paused().await;
    worktree.write("README.md", "First.\n");
    worktree.commit("Mine");
    worktree.write("README.md", "Second.\n");
    resumed(&daemon, &id, Status::Paused).await;
    resumed(&daemon, &id, Status::Passed).await;
    daemon.mcp.call("land_run", json!({"id": id})).await;
    assert_eq!(repo.read("README.md").unwrap(), "Second.\n");
    assert_eq!(prune(&daemon, false).await["kept"], json!([id]));
}

#[tokio::test]
async fn items_whose_work_has_left_the_branch_are_done_again_and_no_others() {
    let cases: [(&[&[&str]], &str); 5] = [
        (&[&["reset", "-q", "--hard", "main"]], "w1 c1 w2 c2 w3 c3"),
        (&[&["revert", "--no-edit", "HEAD"]], "w2 c2 w3 c3"),
        (&[&["rebase", "-X", "theirs", "--onto", "HEAD~2", "HEAD~"]], "w1 c1 w3 c3"),
        (&[&["rebase", "main"]], "w3 c3"),
        (&[&["rm", "-q", "junk-2"], &["commit", "-q", "--amend", "--no-edit"]], "w3 c3"),
    ];
    for (commands, story) in cases {
        let (daemon, repo) = shop("touch junk-$ITEM", &[("PLAN.md", "- [ ] Cart\n- [ ] Till\n- [ ] Door\n")]).await;
        let run = daemon.run("start_loop", json!({"project": "shop", "maxCycles": 2})).await;
        repo.write("later", "");
        repo.commit("Later");
        repo.git(&["switch", "-q", branch(&run)]);
        commands.iter().for_each(|command| drop(repo.git(command)));
        repo.git(&["switch", "-q", "main"]);
        resumed(&daemon, &run.id, Status::Passed).await;
        assert_eq!(daemon.story(), format!("w1 c1 w2 c2 {story}"), "{commands:?}");
        assert!((1..=3).all(|item| repo.show(branch(&run), &format!("item-{item}.txt")).is_some()));
    }
}

#[tokio::test]
async fn a_commit_made_elsewhere_is_not_undone_by_a_workers_edit_that_conflicts_with_it() {
    let (daemon, repo, id, worktree) = paused().await;
    worktree.git(&["checkout", "-q", "--detach"]);
    let run = daemon.view(&id).await;
    repo.git(&["switch", "-q", branch(&run)]);
    repo.write("item-1.txt", "mine\n");
    repo.commit("Mine");
    repo.git(&["switch", "-q", "main"]);
    resumed(&daemon, &id, Status::Paused).await;
    resumed(&daemon, &id, Status::Passed).await;
    assert_eq!(repo.show(branch(&run), "item-1.txt").unwrap(), "mine\n1");
    assert!(!repo.git(&["for-each-ref"]).contains("/outside-"));
}

#[tokio::test]
async fn a_run_lands_after_its_base_was_rebased_and_as_the_user_resolved_it() {
    let (daemon, repo) = shop("", &[]).await;
    repo.git(&["branch", "upstream"]);
    repo.write("unpushed", "");
    repo.commit("Unpushed");
    let task = async |prompt| daemon.run("dispatch_task", json!({"project": "shop", "prompt": prompt})).await;
    let (first, second) = (task("One").await, task("Two").await);
    repo.git(&["switch", "-q", "upstream"]);
    repo.write("theirs", "");
    repo.commit("Theirs");
    repo.git(&["rebase", "upstream", "main"]);
    daemon.mcp.call("land_run", json!({"id": first.id})).await;
    assert_eq!(repo.files("main"), ["README.md", "item-0.txt", "theirs", "unpushed"]);

    repo.git(&["switch", "-q", branch(&second)]);
    repo.git(&["merge", "--no-edit", "main"]);
    repo.write("item-0.txt", "resolved");
    repo.commit("Resolved");
    repo.git(&["switch", "-q", "main"]);
    daemon.mcp.call("land_run", json!({"id": second.id})).await;
    assert_eq!(repo.git(&["rev-parse", "main"]), repo.git(&["rev-parse", branch(&second)]));
}

#[tokio::test]
async fn no_worker_is_blamed_for_a_check_that_the_user_turned_red() {
    let script = "told 'Item 2' || rm -f broken";
    let (daemon, repo) = shop(script, &[]).await;
    let launch = json!({"project": "shop", "plan": TWO_ITEMS, "maxCycles": 1, "verify": "test ! -e broken"});
    let run = daemon.run("start_loop", launch).await;
    commit_to(&repo, &run, "broken");
    let run = resumed(&daemon, &run.id, Status::Passed).await;
    assert_eq!((items(&run), daemon.story()), (vec![(Done, 1); 2], "w1 c1 w2 c2 w c".into()));
}

#[tokio::test]
async fn in_place_a_merge_in_progress_is_never_committed() {
    let (daemon, repo) = shop("mark started; await go", &[]).await;
    repo.git(&["switch", "-qc", "other"]);
    repo.write("README.md", "Other.\n");
    repo.commit("Other");
    repo.git(&["switch", "-q", "main"]);
    repo.write("README.md", "Main.\n");
    repo.commit("Main");
    let id = daemon.launch("start_loop", json!({"project": "shop", "plan": "Add a cart.", "inPlace": true})).await;
    daemon.marked("started").await;
    repo.try_git(&["merge", "other"]).unwrap_err();
    daemon.mark("go");
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).contains("A merge is in progress"));
    assert!(reason(&resumed(&daemon, &id, Status::Paused).await).contains("A merge is in progress"));
    repo.git(&["merge", "--abort"]);
    resumed(&daemon, &id, Status::Passed).await;
    assert_eq!(repo.show("main", "README.md").unwrap(), "Main.");
}

#[tokio::test]
async fn landing_does_not_bring_back_what_the_user_amended_away() {
    let (daemon, repo) = shop("", &[]).await;
    repo.git(&["config", "user.name", "Ann"]);
    repo.git(&["config", "user.email", "ann@example.com"]);
    repo.write("password", "hunter2");
    repo.commit("Oops");
    let run = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go"})).await;
    repo.git(&["rm", "-q", "password"]);
    repo.git(&["commit", "-q", "--amend", "--allow-empty", "-m", "Fine"]);
    repo.git(&["switch", "-q", branch(&run)]);
    repo.git(&["merge", "--no-edit", "main"]);
    repo.git(&["switch", "-q", "main"]);
    assert!(daemon.mcp.refusal("land_run", json!({"id": run.id})).await.contains("would bring it back"));
    daemon.mcp.call("land_run", json!({"id": run.id, "squash": true})).await;
    assert_eq!(repo.files("main"), ["README.md", "item-0.txt"]);
    assert_eq!(repo.git(&["log", "--format=%s", "--", "password"]), "");
    commit_to(&repo, &run, "afterthought");
    assert!(daemon.mcp.refusal("land_run", json!({"id": run.id})).await.contains("would bring it back"));
}

#[tokio::test]
async fn a_reverted_run_lands_again_although_its_file_was_edited_since() {
    let (daemon, repo) = shop("echo end >>list; report done", &[("list", "a\nb\nc\n")]).await;
    let run = daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go"})).await;
    daemon.mcp.call("land_run", json!({"id": run.id})).await;
    repo.write("list", "A\nb\nc\n");
    repo.commit("Take it back, and more");
    daemon.mcp.call("land_run", json!({"id": run.id})).await;
    assert_eq!(repo.read("list").unwrap(), "A\nb\nc\nend\n");
}

#[tokio::test]
async fn a_run_outlives_the_linked_worktree_that_it_started_from() {
    let (daemon, repo) = shop("", &[]).await;
    repo.git(&["worktree", "add", "-q", "../side"]);
    let run = daemon.run("dispatch_task", json!({"project": "side", "prompt": "Go"})).await;
    repo.git(&["worktree", "remove", "../side"]);
    assert!(daemon.mcp.call("read_run", json!({"id": run.id, "part": "diff"})).await.to_string().contains("item-0"));
    daemon.mcp.call("land_run", json!({"id": run.id})).await;
    assert_eq!((repo.show("side", "item-0.txt"), repo.read("item-0.txt")), (Some("0".into()), None));
    assert_eq!(prune(&daemon, false).await["runs"], json!([run.id]));
}

#[tokio::test]
async fn prune_spares_a_branch_that_only_has_a_runs_old_name_and_the_run_of_a_moved_project() {
    let (daemon, repo) = shop("echo 50 >value; report done", metrics::FILES).await;
    let run = daemon.run("start_metric_loop", metrics::arguments(json!({"threshold": 60, "branch": "perf"}))).await;
    let away = repo.path.with_file_name("away");
    std::fs::rename(&repo.path, &away).unwrap();
    assert_eq!(prune(&daemon, false).await["kept"], json!([run.id]));
    std::fs::rename(&away, &repo.path).unwrap();

    repo.git(&["branch", "-f", "perf"]);
    commit_to(&repo, &run, "mine");
    assert_eq!(prune(&daemon, true).await["runs"], json!([run.id]));
    assert_eq!(repo.subjects("perf"), ["Mine"]);
}

#[tokio::test]
async fn an_item_that_a_later_one_replaced_is_lost_only_with_that_one() {
    for (reset, story) in [(true, "w1 c1 w2 c2 w3 c3"), (false, "w3 c3")] {
        let script = "case $ROLE$ITEM in worker1) touch sketch; report done;; worker2) rm sketch;; esac";
        let (daemon, repo) = shop(script, &[("PLAN.md", "- [ ] Sketch\n- [ ] Till\n- [ ] Door\n")]).await;
        let run = daemon.run("start_loop", json!({"project": "shop", "maxCycles": 2})).await;
        if reset {
            repo.git(&["branch", "-f", branch(&run)]);
        }
        commit_to(&repo, &run, "mine");
        resumed(&daemon, &run.id, Status::Passed).await;
        assert_eq!(daemon.story(), format!("w1 c1 w2 c2 {story}"));
    }
}
