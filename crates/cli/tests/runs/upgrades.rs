//! State that an earlier release wrote.

use agentloop_protocol::Status;
use agentloop_testkit::Repo;
use serde_json::json;

use crate::goals::SUPERVISOR;
use crate::{reason, unstarted};

#[tokio::test]
async fn runs_of_every_kind_from_the_first_release_can_be_read_and_go_on() {
    let mut daemon = unstarted(&format!("{SUPERVISOR}echo 1 >value"));
    let sql = include_str!("fixtures/first-release.sql").replace("@DIR@", daemon.dir.to_str().unwrap());
    std::fs::create_dir(daemon.home.join("state")).unwrap();
    rusqlite::Connection::open(daemon.home.join("state/agentloop.db")).unwrap().execute_batch(&sql).unwrap();
    let repo = Repo::folder(&daemon.root.join("shop"), &[]);
    repo.git(&["init", "-q", "-b", "main"]);
    // The project that goes with the database, as `git fast-export` writes it.
    repo.write(".git/history", include_str!("fixtures/first-release.history"));
    repo.git(&["-c", "alias.load=!git fast-import --quiet <.git/history", "load"]);
    repo.git(&["reset", "-q", "--hard"]);
    daemon.start().await;

    let mut runs = Vec::new();
    for row in daemon.api("runs", None).await.unwrap()["rows"].as_array().unwrap().iter().rev() {
        runs.push(daemon.detail(row["id"].as_str().unwrap()).await.run);
    }
    // A live run whose state could not be read would have failed at the start.
    let found: Vec<String> = runs.iter().map(|run| format!("{} {}", run.kind, run.status)).collect();
    assert_eq!(found, ["task done", "task waiting", "plan paused", "metric paused", "goal paused"]);
    daemon.mcp.call("send_message", json!({"text": "Blue", "replyTo": runs[1].questions[0].id})).await;
    assert_eq!(daemon.ended(&runs[1].id).await.status, Status::Done);

    for run in &runs[2..] {
        // The fixture has no worktrees, which the first resume reports.
        daemon.control(&run.id, "resume").await;
        daemon.until(&run.id, |run| reason(run).contains("worktree was removed")).await;
        daemon.control(&run.id, "resume").await;
        let end = daemon.ended(&run.id).await;
        assert_eq!((end.status, end.items.first()), (Status::Passed, run.items.first()), "{}", run.kind);
    }
}
