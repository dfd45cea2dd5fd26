//! Tasks, and the queue that all runs share.

use agentloop_protocol::Status;
use serde_json::json;

use crate::{TWO_ITEMS, branch, reason, shop};

#[tokio::test]
async fn a_task_works_on_its_own_branch_or_in_a_scratch_folder_that_is_kept() {
    let (daemon, repo) = shop("", &[]).await;
    let run = daemon.run("dispatch_task", json!({"prompt": "Add a cart", "project": "shop"})).await;
    assert_eq!((run.status, run.summary.as_deref()), (Status::Done, Some("Did item 0.")));
    assert_eq!((repo.subjects(branch(&run)), repo.read("item-0.txt")), (vec!["Add a cart".into()], None));

    let run = daemon.run("dispatch_task", json!({"prompt": "Write a poem"})).await;
    assert_eq!((run.status, &run.branch, &run.project), (Status::Done, &None, &None));
    assert!(daemon.home.join("work/scratch").join(&run.id).join("item-0.txt").exists());
    let transcript = daemon.mcp.result("read_run", json!({"id": run.id, "part": "transcript"})).await;
    assert!(transcript.to_string().contains("Did item 0."));
}

#[tokio::test]
async fn only_a_result_and_a_green_check_make_a_task_done() {
    let (daemon, _repo) = shop("", &[]).await;
    for (script, verify, status, why) in [
        ("say 'I had a look.'", "true", Status::Incomplete, "no LOOP_RESULT"),
        ("report failed 'No way.'", "true", Status::Failed, "No way."),
        ("touch broken", "test ! -e broken", Status::Failed, "check is red"),
        ("", "false", Status::Incomplete, "check is red"),
    ] {
        daemon.script(script);
        let run = daemon
            .run("dispatch_task", json!({"prompt": format!("Do {script}"), "project": "shop", "verify": verify}))
            .await;
        assert!(run.status == status && reason(&run).contains(why), "{run:?}");
        assert!(why != "no LOOP_RESULT" || run.summary.as_deref() == Some("I had a look."));
    }
}

#[tokio::test]
async fn the_queue_fills_each_free_slot_in_launch_order() {
    let (daemon, _repo) = shop("mark $AGENTLOOP_RUN; await go-$AGENTLOOP_RUN", &[]).await;
    let mut ids = Vec::new();
    for n in 0..5 {
        ids.push(daemon.launch("dispatch_task", json!({"prompt": format!("Task {n}")})).await);
    }
    daemon.marked(&ids[0]).await;
    daemon.marked(&ids[1]).await;
    assert_eq!((daemon.view(&ids[2]).await.status, daemon.sessions().len()), (Status::Queued, 2));

    assert_eq!(daemon.control(&ids[2], "cancel").await["status"], "cancelled");
    daemon.mark(&format!("go-{}", ids[1]));
    daemon.marked(&ids[3]).await;
    assert_eq!((daemon.view(&ids[4]).await.status, daemon.sessions().len()), (Status::Queued, 3));
}

#[tokio::test]
async fn two_live_runs_never_share_a_folder() {
    let (daemon, _repo) = shop("hang", &[("sub/a", "")]).await;
    let first = daemon.launch("dispatch_task", json!({"prompt": "One", "project": "shop", "inPlace": true})).await;
    let second = json!({"prompt": "Two", "project": "shop/sub", "inPlace": true});
    assert!(daemon.mcp.refusal("dispatch_task", second.clone()).await.contains(&first));
    daemon.control(&first, "cancel").await;
    daemon.launch("dispatch_task", second).await;
}

#[tokio::test]
async fn a_launch_that_is_sent_again_gives_the_same_run() {
    let (mut daemon, _repo) = shop("hang", &[]).await;
    let plain = json!({"project": "shop", "plan": TWO_ITEMS});
    let keyed = |prompt| json!({"prompt": prompt, "requestId": "r1"});
    let (first, twin) =
        tokio::join!(daemon.launch("start_loop", plain.clone()), daemon.launch("start_loop", plain.clone()));
    let task = daemon.launch("dispatch_task", keyed("One")).await;
    daemon.restart().await;
    assert_eq!([&twin, &daemon.launch("start_loop", plain.clone()).await], [&first; 2]);
    assert_eq!(daemon.launch("dispatch_task", keyed("Reworded")).await, task);

    daemon.control(&first, "cancel").await;
    daemon.script("");
    let second = daemon.run("start_loop", plain.clone()).await;
    assert!(second.id != first && daemon.launch("start_loop", plain).await == second.id);
}
