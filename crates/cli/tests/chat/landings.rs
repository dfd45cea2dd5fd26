//! A landing that is refused after its call has returned.

use crate::*;

async fn unlanded(daemon: &Daemon) -> Value {
    daemon.mcp.call("agentloop_status", json!({})).await["needsYou"]["unlanded"].take()
}

async fn land(daemon: &Daemon, id: &str) -> Value {
    daemon.mcp.call("land_run", json!({"id": id})).await;
    daemon.mcp.call("get_run", json!({"id": id, "waitSeconds": 45})).await["landing"]["status"].take()
}

#[tokio::test]
async fn it_needs_the_user_until_it_lands_or_is_old() {
    let (mut daemon, repo) = invoices("echo work >work.txt").await;
    let task = json!({"project": "invoices", "prompt": "Go", "verify": "! cat rival 2>/dev/null"});
    let id = daemon.run("dispatch_task", task).await.id;
    repo.write("rival", "two exports clash\n");
    repo.commit("A rival");
    assert_eq!(land(&daemon, &id).await, "refused");
    daemon.restart().await;
    let listed = unlanded(&daemon).await;
    assert_eq!(listed[0]["id"], id);
    ["Not landed on main", "two exports clash"].iter().for_each(|said| has(text(&listed[0]["reason"]), said));
    has(text(&listed[0]["remedy"]), "land it again");
    assert_eq!(daemon.api("state", None).await.unwrap()["status"]["needsYou"]["unlanded"][0]["id"], id);

    daemon.kill();
    let store = rusqlite::Connection::open(daemon.home.join("state/agentloop.db")).unwrap();
    store.execute("UPDATE runs SET unlanded_at = unlanded_at - 4 * 86400000", []).unwrap();
    drop(store);
    daemon.start().await;
    assert_eq!(unlanded(&daemon).await, json!([]));
    assert_eq!(land(&daemon, &id).await, "refused");
    assert_eq!(unlanded(&daemon).await[0]["id"], id);

    repo.git(&["mv", "rival", "friend"]);
    repo.commit("A friend");
    assert_eq!(land(&daemon, &id).await, "landed");
    assert_eq!(unlanded(&daemon).await, json!([]));
}

#[tokio::test]
async fn so_does_one_whose_daemon_stopped_during_the_checks() {
    let (mut daemon, repo) = invoices("echo work >work.txt").await;
    let task = json!({"project": "invoices", "prompt": "Go", "verify": "[ ! -e slow ] || sleep 600"});
    let id = daemon.run("dispatch_task", task).await.id;
    repo.write("slow", "");
    repo.commit("Slow");
    daemon.mcp.call("land_run", json!({"id": id})).await;
    assert_eq!(unlanded(&daemon).await, json!([]));
    daemon.restart().await;
    has(text(&unlanded(&daemon).await[0]["reason"]), "The daemon stopped");
}
