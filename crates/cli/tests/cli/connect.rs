use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::shown::stdout;
use crate::user::User;

#[tokio::test]
async fn a_pipe_gets_the_steps_and_no_secret() {
    let mut user = User::new();
    user.daemon.config["tunnel"] = json!({"provider": "ngrok", "path": user.daemon.dir.join("bin/absent")});
    user.daemon.start().await;
    user.types(&["connect", "--local"]);
    user.types(&["connect"]);
    user.types(&["connect", "--stop"]);
    user.types(&["open"]);
    insta::assert_snapshot!(user.session());
}

#[tokio::test]
async fn a_public_url_gives_the_steps_for_hosted_chats() {
    for auth in ["auto", "key"] {
        let mut user = User::new();
        user.daemon.config["mcpBridge"] = json!({"port": 0, "auth": auth, "publicUrl": "https://loop.example.com"});
        user.daemon.start().await;
        assert!(stdout(&user.types(&["connect", "--reveal"])).contains(&user.daemon.token("mcp")));
        insta::assert_snapshot!(format!("hosted_with_{auth}"), user.session());
    }
}

#[tokio::test]
async fn keys_are_replaced_without_a_restart() {
    let (mut user, _) = User::in_project("").await;
    let (key, link) = (user.reads(&["token", "show"]), user.reads(&["open", "--print"]));
    assert_eq!(key, user.daemon.token("mcp"));
    assert!(link.ends_with(&format!("/#token={}", user.daemon.token("dashboard"))));
    assert_eq!([user.json(&["token"]), user.json(&["token", "list"])], [json!([]), json!([])]);
    user.types(&["token"]);
    user.types(&["token", "revoke", "nobody"]);
    user.types(&["token", "rotate"]);
    user.types(&["token", "rotate", "--dashboard"]);
    insta::assert_snapshot!(user.session());
    assert_ne!(user.reads(&["token", "show"]), key);
    assert_ne!(user.reads(&["open", "--print"]), link);
}

#[test]
fn stdio_starts_a_daemon_and_prints_only_the_protocol() {
    let user = User::new();
    let mut child =
        user.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut lines) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut ask = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    let answer = ask("tools/call", json!({"name": "agentloop_status", "arguments": {}}));
    assert_eq!(answer["result"]["structuredContent"]["sandbox"], "off", "{answer}");
    drop(input);
    assert!(child.wait().unwrap().success());
}
