//! Chat cannot shed a project's rules by naming another folder.

use serde_json::json;

use crate::*;

#[tokio::test]
async fn a_subfolder_is_no_way_round_what_a_project_protects() {
    let mut daemon = unstarted();
    let repo = daemon.project("invoices", &[("tests/a.txt", "a\n"), ("web/b.txt", "b\n")]);
    let key = |inside: &str| format!("{}{inside}", repo.path.display());
    daemon.config["projects"] = json!({key(""): {"protect": ["tests/**"]}, key("/web"): {}});
    daemon.start().await;
    for in_place in [true, false] {
        let launch = json!({"project": "invoices/tests", "prompt": "Go", "inPlace": in_place});
        has(&daemon.mcp.refusal("dispatch_task", launch).await, "lies in the project `invoices`");
    }
    let own_entry = json!({"project": "invoices/web", "prompt": "Go", "dryRun": true});
    assert_eq!(daemon.mcp.call("dispatch_task", own_entry).await["problems"], json!([]));

    let local = json!({"project": key("/tests"), "prompt": "Go", "dryRun": true});
    let local = daemon.api("dispatch", Some(local)).await.unwrap();
    assert_eq!(local["problems"], json!([]));
    has(&local["notes"].to_string(), "whose settings do not apply");
}

#[tokio::test]
async fn chat_cannot_work_in_place_above_a_repository() {
    let (daemon, _) = invoices("").await;
    daemon.project("clients/acme/site", &[("a.txt", "a\n")]);
    Repo::folder(&daemon.root.join("notes"), &[("2030/a.txt", "a\n")]);
    let launch = |project: &str| json!({"project": project, "prompt": "Go", "inPlace": true});
    for project in [".", "code", "clients"] {
        has(&daemon.mcp.refusal("dispatch_task", launch(project)).await, "holds a git repository");
    }
    assert!(daemon.sessions().is_empty());
    assert!(daemon.run("dispatch_task", launch("notes")).await.status.is_success());
}
