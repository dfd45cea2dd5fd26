//! What chat learns of a busy night, and of a run that goes on while it reads.

use agentloop_testkit::Repo;
use serde_json::json;

use crate::*;

#[tokio::test]
async fn later_successes_do_not_hide_a_failure() {
    let (daemon, _) = invoices("once first && report failed").await;
    let failed = daemon.run("dispatch_task", json!({"prompt": "Fail"})).await;
    for number in 0..10 {
        daemon.run("dispatch_task", json!({"prompt": format!("Task {number}")})).await;
    }
    let recent = daemon.mcp.call("agentloop_status", json!({})).await["recent"].take();
    assert_eq!((recent.as_array().unwrap().len(), text(&recent[8]["id"])), (9, failed.id.as_str()));
}

#[tokio::test]
async fn following_now_gives_every_message_whole() {
    let (daemon, _) = invoices("").await;
    let sent: Vec<String> = (0..60).map(|number| "я".repeat(if number < 3 { 4_500 } else { number })).collect();
    for message in &sent {
        daemon.mcp.call("send_message", json!({"text": message})).await;
    }
    let (mut status, mut read) = (json!({"now": "m0", "moreMessages": true}), Vec::new());
    while status["moreMessages"] == true {
        status = daemon.mcp.call("agentloop_status", json!({"since": status["now"]})).await;
        read.extend(status["messages"].as_array().unwrap().iter().map(|message| text(&message["text"]).to_owned()));
    }
    assert_eq!(read, sent);
}

#[tokio::test]
async fn a_cursor_into_a_diff_that_has_changed_is_refused() {
    let (daemon, _) = invoices("[ $ROLE = worker ] && seq 9000 >big-$ITEM").await;
    let launch = json!({"project": "invoices", "plan": "- [ ] One\n- [ ] Two\n", "maxCycles": 1});
    let id = daemon.run("start_loop", launch).await.id;
    let cursor = daemon.mcp.call("read_run", json!({"id": id, "part": "diff"})).await["cursor"].take();
    let next = json!({"id": id, "part": "diff", "cursor": cursor});
    assert!(!text(&daemon.mcp.call("read_run", next.clone()).await["text"]).starts_with("diff"));
    daemon.control(&id, "resume").await;
    daemon.ended(&id).await;
    has(&daemon.mcp.refusal("read_run", next).await, "has changed");
}

#[tokio::test]
async fn projects_of_one_name_are_listed_so_that_each_can_be_named() {
    let mut daemon = unstarted();
    let other = daemon.dir.join("other");
    daemon.project("shop", &[("ours", "")]);
    Repo::create(&other.join("shop"), &[("theirs", "")]);
    Repo::folder(&other.join("credentials"), &[("db.txt", "hunter2")]);
    let deep = Repo::create(&daemon.dir.join("far/other/shop"), &[("deep", "")]);
    daemon.config["projectRoots"] = json!([daemon.root, other, deep.path]);
    daemon.start().await;
    let read = async |project: &str| daemon.mcp.call("read_project", json!({"project": project})).await["text"].take();
    let names = read("").await;
    let shops: Vec<&str> = text(&names).lines().filter(|name| name.ends_with("/shop")).collect();
    assert_eq!((shops.len(), shops[0], shops[1]), (3, "code/shop", "far/other/shop"));
    for (name, file) in shops.into_iter().zip(["ours", "deep", "theirs"]) {
        has(text(&read(name).await), file);
    }
    let launch = json!({"project": "credentials", "planFile": "db.txt", "inPlace": true, "dryRun": true});
    has(&daemon.mcp.refusal("start_loop", launch).await, "key file");
    assert!(!text(&read("credentials").await).contains("db.txt"));
}

#[tokio::test]
async fn neither_a_linked_root_nor_a_very_long_line_gives_a_path_or_a_token_away() {
    let mut daemon = unstarted();
    let link = daemon.dir.join("link");
    daemon.project("shop", &[("Makefile", &format!("DATA = {}/data", link.display()))]);
    std::os::unix::fs::symlink(&daemon.root, &link).unwrap();
    daemon.config["projectRoots"] = json!([link]);
    daemon.start().await;
    let file = daemon.mcp.call("read_project", json!({"project": "shop", "path": "Makefile"})).await;
    has(text(&file["text"]), "DATA = link/data");

    daemon.script(&format!("say {}{}", "x".repeat(7_980), daemon.mcp.token));
    let id = daemon.run("dispatch_task", json!({"prompt": "Go"})).await.id;
    has(text(&daemon.mcp.call("read_run", json!({"id": id, "part": "transcript"})).await["text"]), "<secret>");
}
