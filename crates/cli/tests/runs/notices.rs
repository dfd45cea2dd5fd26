//! Notifications.

use std::sync::{Arc, Mutex};

use agentloop_testkit::eventually;
use axum::http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::unstarted;

const HOSTILE: &str = r"report question '<!channel> @everyone $(touch pwned) \r\nX-Evil: 1'";

#[tokio::test]
async fn a_webhook_is_retried_and_agents_text_stays_text() {
    for format in ["ntfy", "slack", "discord", "json"] {
        let calls = Arc::new(Mutex::new(Vec::<(HeaderMap, String)>::new()));
        let seen = calls.clone();
        let hook = axum::Router::new().fallback(async move |headers: HeaderMap, body: String| {
            let mut seen = seen.lock().unwrap();
            seen.push((headers, body));
            let refusal = if format == "json" { StatusCode::MOVED_PERMANENTLY } else { StatusCode::BAD_GATEWAY };
            (if seen.len() == 1 { refusal } else { StatusCode::OK }, [("location", "/moved")])
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut daemon = unstarted(HOSTILE);
        daemon.config["notify"] =
            json!({"webhook": format!("http://{}/hook", listener.local_addr().unwrap()), "format": format});
        tokio::spawn(axum::serve(listener, hook).into_future());
        daemon.start().await;
        daemon.launch("dispatch_task", json!({"prompt": "Go"})).await;

        let (headers, body) = eventually("the second call", async || calls.lock().unwrap().get(1).cloned()).await;
        assert!(body.contains("@everyone") && !format!("{headers:?}").to_lowercase().contains("evil"));
        let json = serde_json::from_str::<Value>(&body).unwrap_or_default();
        match format {
            "slack" => assert!(json["text"].as_str().unwrap().contains("&lt;!channel&gt;")),
            "discord" => assert_eq!(json["allowed_mentions"], json!({"parse": []})),
            "json" => assert_eq!(json["title"], "Go"),
            _ => assert!(headers.contains_key("title") && body.starts_with("Go (")),
        }
    }
}

#[tokio::test]
async fn a_command_hears_of_questions_and_ends_and_holds_nothing_up() {
    let mut daemon = unstarted(HOSTILE);
    daemon.config["notify"] = json!({"command": r#"echo "$AGENTLOOP_STATUS $AGENTLOOP_TEXT" >>heard; sleep 600"#});
    daemon.start().await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Go"})).await;
    let heard = async |text: &str| {
        eventually(text, async || {
            std::fs::read_to_string(daemon.home.join("heard")).ok().filter(|heard| heard.contains(text))
        })
        .await
    };
    heard("$(touch pwned)").await;
    daemon.control(&id, "cancel").await;
    heard("cancelled Ended cancelled.").await;
    assert!(!daemon.home.join("pwned").exists());
}

#[tokio::test]
async fn a_question_from_chat_is_a_notification_and_a_note_is_not() {
    let mut daemon = unstarted("mark working; hang");
    daemon.config["notify"] = json!({"command": r#"echo "$AGENTLOOP_RUN|$AGENTLOOP_STATUS|$AGENTLOOP_TEXT" >>heard"#});
    daemon.start().await;
    let id = daemon.launch("dispatch_task", json!({"prompt": "Go"})).await;
    daemon.marked("working").await;
    daemon.mcp.call("send_message", json!({"text": "A note"})).await;
    daemon.api("messages", Some(json!({"text": "Mine?", "kind": "question"}))).await.unwrap();
    let mut due = String::new();
    for (run, heard) in [(None, "|question".to_owned()), (Some(&id), format!("{id}|running"))] {
        daemon.mcp.call("send_message", json!({"text": "Ship it?", "kind": "question", "run": run})).await;
        due += &format!("{heard}|Chat asks: Ship it?\n");
        let all = async || std::fs::read_to_string(daemon.home.join("heard")).ok().filter(|all| *all == due);
        eventually(&due, all).await;
    }
    let events = daemon.api("events", None).await.unwrap();
    assert_eq!(events["rows"].as_array().unwrap().iter().filter(|event| event["kind"] == "needsUser").count(), 2);
}
