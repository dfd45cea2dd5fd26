//! Who gets through `/mcp`, and what a broken request is told.

use agentloop_protocol::limits;
use serde_json::json;

use crate::*;

#[tokio::test]
async fn the_key_works_in_three_forms_and_nothing_else_does() {
    let (daemon, _) = invoices("").await;
    let (key, other) = (daemon.token("mcp"), daemon.token("dashboard"));
    for (path, bearer, status) in [
        ("/mcp".to_owned(), Some(key.as_str()), 200),
        (format!("/mcp?a=b&key={key}"), None, 200),
        (format!("/mcp/{key}"), None, 200),
        ("/mcp".to_owned(), None, 401),
        ("/mcp".to_owned(), Some(&key[1..]), 401),
        ("/mcp".to_owned(), Some(&other), 401),
        // A 401 would send a pasted connector into a sign-in that is not on offer.
        (format!("/mcp?key={key}x"), None, 404),
        ("/mcp?key=".to_owned(), None, 404),
        (format!("/mcp/{other}"), None, 404),
        ("/api/connector".to_owned(), Some(&other), 404),
    ] {
        assert_eq!(knock(&daemon, &path, bearer).await, status, "{path} {bearer:?}");
    }
    let stream = daemon.mcp.http.get(&daemon.mcp.url).bearer_auth(&key).send().await.unwrap();
    assert_eq!(stream.status(), 405);
    assert!(!daemon.log().contains(&key));
}

#[tokio::test]
async fn a_rotated_key_works_at_once_and_after_a_restart() {
    let (mut daemon, _) = invoices("").await;
    let old = change(&daemon, json!({"action": "reveal"})).await.key.unwrap();
    assert_eq!((&old, connector(&daemon).await.key), (&daemon.token("mcp"), None));
    let new = change(&daemon, json!({"action": "rotateKey"})).await.key.unwrap();
    for _ in 0..2 {
        assert_eq!([knock(&daemon, "/mcp", Some(&old)).await, knock(&daemon, "/mcp", Some(&new)).await], [401, 200]);
        daemon.restart().await;
    }
}

#[tokio::test]
async fn the_key_opens_any_host_but_no_foreign_origin() {
    let (daemon, _) = invoices("").await;
    let (own, dashboard) = (at(&daemon, ""), format!("http://127.0.0.1:{}", daemon.ports.dashboard_port));
    for (header, status) in [
        (("host", "mine.example.com"), 200),
        (("origin", "https://claude.ai"), 200),
        (("origin", "https://chatgpt.com"), 200),
        (("origin", &own), 200),
        (("origin", &dashboard), 403),
        (("origin", "https://claude.ai.example.com"), 403),
        (("origin", "http://claude.ai"), 403),
        (("origin", "null"), 403),
    ] {
        assert_eq!(post(&daemon, &rpc("tools/list", json!({})), &[header]).await.0, status, "{header:?}");
    }
}

#[tokio::test]
async fn broken_and_oversized_bodies_get_a_cause_and_a_remedy() {
    let (daemon, _) = invoices("").await;
    let send = async |body: Vec<u8>| {
        let request = daemon.mcp.http.post(&daemon.mcp.url).bearer_auth(&daemon.mcp.token);
        read(request.header("content-type", "application/json").body(body).send().await.unwrap()).await
    };
    let deep = format!(r#"{{"jsonrpc":"2.0","id":{}"#, "[".repeat(100_000));
    for body in [b"".as_slice(), b"{\"jsonrpc\":", b"\xff\xfe", b"{} {}", deep.as_bytes()] {
        let (status, answer) = send(body.into()).await;
        assert_eq!((status, &answer["error"]["code"]), (400, &json!(-32700)), "{answer}");
        has(text(&answer["error"]["message"]), "Send one JSON-RPC message.");
    }
    for body in ["[]", "null", r#"{"id":1}"#] {
        let (status, answer) = send(body.into()).await;
        assert_eq!((status, &answer["error"]["code"]), (400, &json!(-32600)), "{answer}");
    }

    let padded = |size: usize| {
        let mut body = rpc("tools/list", json!({})).to_string().into_bytes();
        body.resize(size, b' ');
        body
    };
    assert_eq!(send(padded(limits::REQUEST_BYTES)).await.0, 200);
    for size in [limits::REQUEST_BYTES + 1, 10 * limits::REQUEST_BYTES] {
        let (status, answer) = send(padded(size)).await;
        assert_eq!(status, 413);
        has(text(&answer["error"]["message"]), "2 MiB. Send less");
    }

    let unknown = daemon.mcp.request("tools/call", json!({"name": "make_tea"})).await.unwrap();
    has(text(&unknown["error"]["message"]), "start_loop");
}

#[tokio::test]
async fn a_status_call_needs_no_arguments_however_that_is_spelt() {
    let (daemon, _) = invoices("").await;
    for arguments in [None, Some(json!({})), Some(json!({"since": null}))] {
        let mut params = json!({"name": "agentloop_status"});
        params.as_object_mut().unwrap().extend(arguments.map(|arguments| ("arguments".into(), arguments)));
        let answer = daemon.mcp.request("tools/call", params).await.unwrap();
        assert_eq!(answer["result"]["structuredContent"]["projects"], json!(["invoices"]), "{answer}");
    }
}
