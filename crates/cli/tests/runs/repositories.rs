//! Repositories as people have them, and changes to a run from outside.

use agentloop_protocol::ItemStatus::Done;
use agentloop_protocol::Status;
use agentloop_testkit::{Daemon, Repo, executable};
use serde_json::json;

use crate::{TWO_ITEMS, branch, items, reason, shop, two_items, unstarted};

/// A run that is paused after its first worker, and its worktree.
pub async fn paused() -> (Daemon, Repo, String, Repo) {
    let (daemon, repo) = shop("mark started; await go", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    daemon.control(&id, "pause").await;
    daemon.mark("go");
    daemon.reaches(&id, Status::Paused).await;
    let worktree = Repo { path: daemon.home.join("work/runs").join(&id).join("main") };
    (daemon, repo, id, worktree)
}

#[tokio::test]
async fn a_change_from_outside_pauses_the_run_and_a_resume_takes_it_in() {
    type Meddling = fn(&Repo, &Repo, &str);
    let edit: Meddling = |_, worktree, _| worktree.write("mine.txt", "mine");
    let commit: Meddling = |_, worktree, _| {
        worktree.write("mine.txt", "mine");
        worktree.commit("Mine");
    };
    let reset: Meddling = |repo, _, branch| {
        repo.write("mine.txt", "mine");
        repo.commit("Mine");
        repo.git(&["update-ref", &format!("refs/heads/{branch}"), "main"]);
    };
    let delete: Meddling = |repo, _, branch| drop(repo.git(&["update-ref", "-d", &format!("refs/heads/{branch}")]));
    let remove: Meddling = |_, worktree, _| std::fs::remove_dir_all(&worktree.path).unwrap();
    let cases = [
        (edit, "differ from its last snapshot: mine.txt", Some("mine")),
        (commit, "is at", Some("mine")),
        (reset, "is at", Some("mine")),
        (delete, "was deleted", None),
        (remove, "was removed", None),
    ];
    for (meddle, difference, mine) in cases {
        let (daemon, repo, id, worktree) = paused().await;
        meddle(&repo, &worktree, branch(&daemon.view(&id).await));
        daemon.control(&id, "resume").await;
        let run = daemon.reaches(&id, Status::Paused).await;
        assert!(reason(&run).contains(difference), "{}", reason(&run));
        daemon.control(&id, "resume").await;
        let run = daemon.ended(&id).await;
        assert_eq!((run.status, items(&run)), (Status::Passed, vec![(Done, 1); 2]));
        assert!(
            repo.show(branch(&run), "mine.txt").as_deref() == mine && repo.show(branch(&run), "item-1.txt").is_some()
        );
    }
}

#[tokio::test]
async fn hooks_signing_a_detached_head_and_an_agents_own_git_change_nothing() {
    let script = "[ $ROLE$ITEM = worker1 ] && { git init -q nested; echo x >nested/file; echo y >own; git add own;
        git -c user.name=A -c user.email=a@example.com -c core.hooksPath=/none commit -q --no-gpg-sign -m 'All done' && mark committed; }";
    let (daemon, repo) = shop(script, &[]).await;
    repo.git(&["checkout", "-q", "--detach"]);
    let trap = format!("#!/bin/sh\ntouch '{}/log/mark-trapped'; exit 1", daemon.dir.display());
    ["pre-commit", "post-checkout", "reference-transaction", "gpg"]
        .iter()
        .for_each(|hook| executable(&repo.path.join(".git/hooks").join(hook), &trap));
    repo.git(&["config", "commit.gpgSign", "true"]);
    repo.git(&["config", "gpg.program", repo.path.join(".git/hooks/gpg").to_str().unwrap()]);

    let run = daemon.ended(&two_items(&daemon).await).await;
    daemon.marked("committed").await;
    assert_eq!(
        (run.status, repo.subjects(branch(&run))),
        (Status::Passed, vec!["Add a cart".into(), "Add a till".into()])
    );
    assert_eq!(repo.files(branch(&run)), ["README.md", "item-1.txt", "item-2.txt", "nested/file", "own"]);
    assert!(!daemon.dir.join("log/mark-trapped").exists());
}

#[tokio::test]
async fn setup_runs_once_before_the_first_session_and_what_it_makes_stays_out_of_checkpoints() {
    let mut daemon = unstarted("[ \"$(cat built .env)\" = 'x\nkey' ] || report failed");
    let repo = daemon.project("shop", &[(".gitignore", ".env\n"), (".worktreeinclude", ".env\n")]);
    repo.write(".env", "key");
    daemon.config["projects"] = json!({repo.path.to_str().unwrap(): {"setup": "late-tool && echo x >>built"}});
    daemon.start().await;
    let id = two_items(&daemon).await;
    assert!(
        reason(&daemon.reaches(&id, Status::Paused).await).contains("setup command") && daemon.sessions().is_empty()
    );

    executable(&daemon.dir.join("bin/late-tool"), "#!/bin/sh\n");
    daemon.control(&id, "resume").await;
    let run = daemon.ended(&id).await;
    assert_eq!(repo.files(branch(&run)), [".gitignore", ".worktreeinclude", "item-1.txt", "item-2.txt"]);
}

#[tokio::test]
async fn a_fetch_that_failed_is_tried_again_before_the_next_worker() {
    let script = r#"[ $ROLE = worker ] && ! [ -e node_modules/fetched ] && {
        echo '{"dependencies":{"left":"1"}}' >package.json; report failed 'I need left.'; }"#;
    let (daemon, _repo) = shop(script, &[("package.json", "{}")]).await;
    let npm = format!(
        "#!/bin/sh\ncase $* in *--ignore-scripts*) mkdir '{}/log/outage' && exit 1; mkdir -p node_modules; touch node_modules/fetched;; esac",
        daemon.dir.display()
    );
    executable(&daemon.dir.join("bin/npm"), &npm);
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart.", "taskRetries": 1})).await;
    assert_eq!((items(&run), daemon.story()), (vec![(Done, 1)], "w1 w1 c1".into()));
    assert!(daemon.dir.join("log/outage").exists());
}

#[tokio::test]
async fn a_worker_that_stops_for_a_dependency_spends_no_try() {
    let script = r#"[ $ROLE$ITEM = worker1 ] && ! [ -e node_modules/fetched ] && {
        echo '{"dependencies":{"left":"1"}}' >package.json; report failed 'I need left.'; }"#;
    let (daemon, repo) = shop(script, &[("package.json", "{}")]).await;
    executable(
        &daemon.dir.join("bin/npm"),
        "#!/bin/sh\ncase $* in *--ignore-scripts*) mkdir -p node_modules; touch node_modules/fetched;; esac",
    );
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "taskRetries": 1})).await;
    assert_eq!((items(&run), daemon.story()), (vec![(Done, 1); 2], "w1 w1 c1 w2 c2".into()));
    assert!(
        daemon.sessions()[1].prompt.contains("has fetched")
            && repo.show(branch(&run), "node_modules/fetched").is_none()
    );
}

#[tokio::test]
async fn a_nearly_full_disk_pauses_runs() {
    let mut daemon = unstarted("");
    daemon.config["minFreeMb"] = 1_000_000_000.into();
    daemon.project("shop", &[("a", "")]);
    daemon.start().await;
    let id = two_items(&daemon).await;
    assert!(reason(&daemon.reaches(&id, Status::Paused).await).contains("nearly full") && daemon.sessions().is_empty());
    daemon.config["minFreeMb"] = 1.into();
    daemon.restart().await;
    daemon.control(&id, "resume").await;
    assert_eq!(daemon.ended(&id).await.status, Status::Passed);
}

#[tokio::test]
async fn prune_clears_old_runs_but_not_work_that_exists_nowhere_else() {
    let (daemon, repo) = shop("", &[]).await;
    let task = async |prompt| daemon.run("dispatch_task", json!({"project": "shop", "prompt": prompt})).await;
    let (landed, unmerged) = (task("One").await, task("Two").await);
    daemon.mcp.call("land_run", json!({"id": landed.id})).await;
    let prune = async |request| daemon.api("prune", Some(request)).await.unwrap();

    assert_eq!(prune(json!({})).await, json!({"runs": [], "kept": []}));
    assert_eq!(prune(json!({"olderThanDays": 0})).await, json!({"runs": [landed.id], "kept": [unmerged.id]}));
    assert!(
        daemon.api(&format!("run?id={}", landed.id), None).await.is_err()
            && repo.show(branch(&unmerged), "item-0.txt").is_some()
    );
    prune(json!({"olderThanDays": 0, "unmerged": true})).await;
    assert_eq!(repo.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(std::fs::read_dir(daemon.home.join("state/runs")).unwrap().count(), 0);
}

#[tokio::test]
async fn a_cancel_during_the_setup_of_a_resumed_run_takes_nothing_from_its_work() {
    let mut daemon = unstarted("");
    let repo = daemon.project("shop", &[("a", "")]);
    let setup = format!(
        "cd '{}/log'; [ -e mark-slow ] || exit 0; rm mark-slow; touch mark-in; sleep 600",
        daemon.dir.display()
    );
    daemon.config["projects"] = json!({repo.path.to_str().unwrap(): {"setup": setup}});
    daemon.start().await;
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": TWO_ITEMS, "maxCycles": 1})).await;
    daemon.mark("slow");
    daemon.control(&run.id, "resume").await;
    daemon.marked("in").await;
    daemon.control(&run.id, "cancel").await;
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);

    daemon.control(&run.id, "resume").await;
    assert_eq!(repo.files(branch(&daemon.ended(&run.id).await)), ["a", "item-1.txt", "item-2.txt"]);
}

#[tokio::test]
async fn a_run_whose_worktree_went_while_the_daemon_was_down_can_be_stopped() {
    let (mut daemon, _repo) = shop("[ $ROLE = critic ] && { mark started; hang; }", &[]).await;
    let id = two_items(&daemon).await;
    daemon.marked("started").await;
    daemon.interrupt();
    std::fs::remove_dir_all(daemon.home.join("work/runs").join(&id)).unwrap();
    daemon.start().await;
    daemon.reaches(&id, Status::Paused).await;
    assert_eq!(daemon.control(&id, "stop").await["status"], "incomplete");
}

#[tokio::test]
async fn in_place_nothing_of_the_users_is_deleted_or_committed_unasked() {
    let (daemon, repo) = shop("", &[(".agentloop/PLAN.md", "Mine.")]).await;
    let arguments = json!({"project": "shop", "plan": TWO_ITEMS, "inPlace": true, "maxCycles": 1});
    assert!(daemon.mcp.refusal("start_loop", arguments.clone()).await.contains("`.agentloop` of its own"));
    daemon.run("dispatch_task", json!({"project": "shop", "prompt": "Go", "inPlace": true})).await;
    repo.git(&["mv", ".agentloop", "notes"]);
    repo.commit("Make room");

    let run = daemon.run("start_loop", arguments).await;
    repo.write("draft.txt", "mine");
    daemon.control(&run.id, "resume").await;
    assert!(reason(&daemon.reaches(&run.id, Status::Paused).await).contains("draft.txt"));
    repo.git(&["checkout", "-q", "-b", "other"]);
    daemon.control(&run.id, "resume").await;
    assert!(daemon.reaches(&run.id, Status::Paused).await.remedy.unwrap().contains("Check out `main`"));
}

#[tokio::test]
async fn a_project_with_a_filter_runs_in_a_worktree_and_not_in_place() {
    let (daemon, repo) = shop("", &[(".gitattributes", "*.txt filter=loud\n"), ("a.txt", "A")]).await;
    repo.git(&["config", "filter.loud.clean", "tr 1 I"]);
    let refusal =
        daemon.mcp.refusal("dispatch_task", json!({"project": "shop", "prompt": "Go", "inPlace": true})).await;
    assert!(refusal.contains("the filter `loud`") && refusal.contains("Leave `inPlace` out"), "{refusal}");
    let run = daemon.run("start_loop", json!({"project": "shop", "plan": "Add a cart."})).await;
    assert_eq!(repo.show(branch(&run), "item-1.txt").unwrap().trim(), "I");
}
