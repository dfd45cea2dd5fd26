//! What a person does from a phone.

use serde_json::json;

use crate::*;

const AGENTS: &str = r#"
if [ "$ROLE $ITEM" = "worker 1" ]; then
    mark working && await steered && echo "id,total" >export.csv && report done
elif [ "$ROLE $ITEM" = "worker 2" ]; then
    told "Semicolons, please" || report question "Commas or semicolons?"
    told "Write the docs in French" && echo "Le separateur est ;" >docs.md && report done
fi
"#;

#[tokio::test]
async fn a_chat_finds_plans_steers_answers_reviews_and_lands() {
    let (daemon, repo) = invoices(AGENTS).await;
    let mcp = &daemon.mcp;

    assert_eq!(mcp.call("agentloop_status", json!({})).await["projects"], json!(["invoices"]));
    assert_eq!(text(&mcp.call("read_project", json!({})).await["text"]).trim(), "invoices");
    let found = mcp.call("read_project", json!({"project": "invoices", "search": "tax"})).await;
    has(text(&found["text"]), "src/totals.txt");
    let file = mcp.call("read_project", json!({"project": "invoices", "path": "src/totals.txt"})).await;
    has(text(&file["text"]), "net, then tax");

    let plan = "- [x] Sum the totals\n- [ ] Export CSV\n- [ ] Document the export\n";
    let mut launch = json!({"project": "invoices", "plan": plan, "verify": "test -f export.csv", "dryRun": true});
    let dry = mcp.result("start_loop", launch.clone()).await;
    assert_eq!(dry["structuredContent"]["problems"], json!([]));
    has(
        text(&dry["content"][0]["text"]),
        "1. [done] Sum the totals\n2. [open] Export CSV\n3. [open] Document the export",
    );
    assert_eq!((daemon.sessions().len(), repo.git(&["branch", "--list", "agentloop/*"])), (0, String::new()));

    launch["plan"] = plan.split_once('\n').unwrap().1.into();
    (launch["dryRun"], launch["requestId"]) = (json!(false), json!("csv"));
    let id = daemon.launch("start_loop", launch.clone()).await;
    assert_eq!(daemon.launch("start_loop", launch).await, id, "a repeated call starts nothing new");

    daemon.marked("working").await;
    mcp.call("send_message", json!({"run": id, "text": "Write the docs in French"})).await;
    daemon.mark("steered");

    let wait = json!({"id": id, "waitSeconds": 45});
    let asking = mcp.call("get_run", wait.clone()).await;
    let question = &asking["questions"][0];
    has(text(&question["text"]), "Commas or semicolons?");
    has(text(&asking["next"]), "replyTo");
    assert_eq!(mcp.call("agentloop_status", json!({})).await["needsYou"]["questions"][0]["id"], question["id"]);
    mcp.call("send_message", json!({"replyTo": question["id"], "text": "Semicolons, please"})).await;

    let ended = mcp.call("get_run", wait.clone()).await;
    assert_eq!(ended["status"], "passed", "{ended}");
    has(text(&ended["next"]), "land_run");
    has(text(&mcp.call("read_run", json!({"id": id, "part": "report"})).await["text"]), "Document the export");
    has(text(&mcp.call("read_run", json!({"id": id, "part": "diff"})).await["text"]), "+Le separateur est ;");
    assert_eq!(repo.read("export.csv"), None);

    repo.write("later.txt", "The user went on working.\n");
    repo.commit("later");
    mcp.call("land_run", json!({"id": id})).await;
    assert_eq!(mcp.call("get_run", wait).await["landing"]["status"], "landed");
    assert_eq!(repo.read("export.csv").as_deref(), Some("id,total\n"));
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(mcp.call("agentloop_status", json!({})).await["recent"][0]["landed"], true);
}

#[tokio::test]
async fn a_chat_sees_the_users_answer_to_its_question_once() {
    let (daemon, _) = invoices("").await;
    let asked = daemon.mcp.call("send_message", json!({"kind": "question", "text": "Which currency?"})).await;
    let before = daemon.mcp.call("agentloop_status", json!({})).await;
    assert_eq!(before["needsYou"]["questions"][0]["id"], asked["id"]);

    let said = daemon.command(&["say", "--reply-to", text(&asked["id"]), "Euros"]).output().unwrap();
    assert!(said.status.success(), "{said:?}");

    let after = daemon.mcp.call("agentloop_status", json!({"since": before["now"]})).await;
    assert_eq!(after["needsYou"]["questions"], json!([]));
    let [answer] = &after["messages"].as_array().unwrap()[..] else { panic!("{after}") };
    assert_eq!((text(&answer["text"]), text(&answer["from"]), &answer["replyTo"]), ("Euros", "user", &asked["id"]));
    assert_eq!(daemon.mcp.call("agentloop_status", json!({"since": after["now"]})).await["messages"], json!([]));
}
