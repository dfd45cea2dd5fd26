//! Signing in. The public URL is only a name here: every request goes to the daemon's own port.

use std::collections::BTreeMap;

use reqwest::{Response, Url};
use serde_json::json;

use crate::*;

const ISSUER: &str = "https://agentloop.example.com";
const CALLBACK: &str = "https://claude.ai/api/mcp/auth_callback";
const VERIFIER: &str = "a-verifier-of-at-least-forty-three-characters-0123456789";
const CHALLENGE: &str = "NiC162c0QrSD2DAiXkn9HJo4rKjj6GAubjqyJCS0vgU";

type Fields = BTreeMap<String, String>;

async fn public() -> Daemon {
    let mut daemon = unstarted();
    daemon.config["mcpBridge"]["publicUrl"] = format!("{ISSUER}/mcp").into();
    daemon.start().await;
    daemon
}

async fn get(daemon: &Daemon, path: &str) -> (u16, Value) {
    let request = daemon.mcp.http.get(at(daemon, path)).header("host", "other.example.com");
    read(request.header("x-forwarded-host", "other.example.com").send().await.unwrap()).await
}

async fn register(daemon: &Daemon, name: &str, redirect: &str) -> (u16, Value) {
    let metadata = json!({"client_name": name, "redirect_uris": [redirect]});
    read(daemon.mcp.http.post(at(daemon, "/register")).json(&metadata).send().await.unwrap()).await
}

/// A new client's request for consent.
async fn client(daemon: &Daemon, name: &str) -> Value {
    json!({
        "response_type": "code", "client_id": register(daemon, name, CALLBACK).await.1["client_id"],
        "redirect_uri": CALLBACK, "code_challenge": CHALLENGE, "code_challenge_method": "S256",
        "state": "a&b \"c\"", "resource": format!("{ISSUER}/mcp"),
    })
}

fn with(fields: &Value, name: &str, value: &str) -> Value {
    let mut fields = fields.clone();
    fields[name] = value.into();
    fields
}

async fn pair(daemon: &Daemon) -> String {
    change(daemon, json!({"action": "pair"})).await.pairing_code.unwrap()
}

async fn submit(daemon: &Daemon, path: &str, form: &Value) -> Response {
    daemon.mcp.http.post(at(daemon, path)).form(form).send().await.unwrap()
}

async fn consent(daemon: &Daemon, ask: &Value, code: &str) -> Response {
    submit(daemon, "/authorize", &with(ask, "pairing_code", code)).await
}

/// What the client's callback is told.
fn callback(response: &Response) -> Fields {
    let location = response.headers()["location"].to_str().unwrap();
    assert!(location.starts_with(&format!("{CALLBACK}?")), "{location}");
    let fields: Fields = Url::parse(location).unwrap().query_pairs().into_owned().collect();
    assert_eq!((fields["iss"].as_str(), fields["state"].as_str()), (ISSUER, "a&b \"c\""));
    fields
}

/// The form that redeems a fresh consent.
async fn redemption(daemon: &Daemon) -> Value {
    let ask = client(daemon, "Claude").await;
    let code = &callback(&consent(daemon, &ask, &pair(daemon).await).await)["code"];
    json!({
        "grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER,
        "client_id": ask["client_id"], "redirect_uri": CALLBACK, "resource": ask["resource"],
    })
}

/// The tokens, or the error's code.
async fn exchange(daemon: &Daemon, form: &Value) -> Result<Value, String> {
    let (status, body) = read(submit(daemon, "/token", form).await).await;
    if status == 200 { Ok(body) } else { Err(text(&body["error"]).into()) }
}

async fn sign_in(daemon: &Daemon) -> Value {
    exchange(daemon, &redemption(daemon).await).await.unwrap()
}

async fn refresh(daemon: &Daemon, tokens: &Value) -> Result<Value, String> {
    exchange(daemon, &json!({"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]})).await
}

async fn admitted(daemon: &Daemon, tokens: &Value) -> bool {
    knock(daemon, "/mcp", Some(text(&tokens["access_token"]))).await == 200
}

#[tokio::test]
async fn a_401_leads_to_metadata_whose_issuer_ignores_the_host() {
    let daemon = public().await;
    let refused = daemon.mcp.http.post(at(&daemon, "/mcp?key=wrong")).send().await.unwrap();
    let path = "/.well-known/oauth-protected-resource";
    assert_eq!(refused.status(), 401);
    assert_eq!(refused.headers()["www-authenticate"], format!("Bearer resource_metadata=\"{ISSUER}{path}/mcp\""));
    for path in [path.to_owned(), format!("{path}/mcp")] {
        let resource = get(&daemon, &path).await.1;
        assert_eq!(
            (text(&resource["resource"]), &resource["authorization_servers"]),
            (&*format!("{ISSUER}/mcp"), &json!([ISSUER]))
        );
    }
    let server = get(&daemon, "/.well-known/oauth-authorization-server").await.1;
    assert_eq!((text(&server["issuer"]), text(&server["token_endpoint"])), (ISSUER, &*format!("{ISSUER}/token")));
    assert_eq!(knock(&daemon, &format!("/mcp?key={}", daemon.mcp.token), None).await, 200);
}

#[tokio::test]
async fn with_the_key_alone_or_no_public_url_there_is_no_sign_in() {
    let mut daemon = public().await;
    let tokens = sign_in(&daemon).await;
    for bridge in [json!({"port": 0, "publicUrl": ISSUER, "auth": "key"}), json!({"port": 0})] {
        daemon.config["mcpBridge"] = bridge;
        daemon.restart().await;
        for path in
            ["/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server", "/authorize", "/token"]
        {
            assert_eq!(get(&daemon, path).await.0, 404, "{path}");
        }
        assert_eq!(register(&daemon, "Claude", CALLBACK).await.0, 404);
        assert_eq!(knock(&daemon, "/mcp?key=wrong", None).await, 404);
        assert!(!admitted(&daemon, &tokens).await && !connector(&daemon).await.oauth);
        has(&daemon.api("connector", Some(json!({"action": "pair"}))).await.unwrap_err().to_string(), "publicUrl");
    }
}

#[tokio::test]
async fn tokens_survive_a_restart_as_hashes_and_open_only_this_endpoint() {
    let mut daemon = public().await;
    let first = sign_in(&daemon).await;
    daemon.restart().await;
    assert!(admitted(&daemon, &first).await);
    let second = refresh(&daemon, &first).await.unwrap();
    assert!(admitted(&daemon, &second).await && second["refresh_token"] != first["refresh_token"]);

    let access = text(&second["access_token"]);
    assert_eq!(knock(&daemon, &format!("/mcp?key={access}"), None).await, 401);
    assert_eq!(knock(&daemon, "/mcp", Some(text(&second["refresh_token"]))).await, 401);
    let local = daemon.mcp.http.get(format!("http://127.0.0.1:{}/api/connector", daemon.ports.dashboard_port));
    assert_eq!(local.bearer_auth(access).send().await.unwrap().status(), 401);

    let files = std::fs::read_dir(daemon.home.join("state"))
        .unwrap()
        .filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let stored = files.fold(daemon.log(), |all, bytes| all + &String::from_utf8_lossy(&bytes));
    assert!(stored.contains(&connector(&daemon).await.clients[0].id));
    assert!(text(&second["refresh_token"]).split('.').chain([access]).all(|secret| !stored.contains(secret)));

    daemon.config["mcpBridge"]["publicUrl"] = "https://moved.example.com".into();
    daemon.restart().await;
    assert!(!admitted(&daemon, &second).await);
    assert_eq!(refresh(&daemon, &second).await.unwrap_err(), "invalid_grant");
}

#[tokio::test]
async fn wrong_pairing_codes_bar_the_guesser_and_nobody_else() {
    let daemon = public().await;
    let granted = sign_in(&daemon).await;
    let (user, guesser, code) = (client(&daemon, "Claude").await, client(&daemon, "Claude").await, pair(&daemon).await);
    for _ in 0..5 {
        assert_eq!(consent(&daemon, &guesser, "0000-0000-0000").await.status(), 403);
    }
    assert_eq!(consent(&daemon, &guesser, &code).await.status(), 429);
    for _ in 0..300 {
        assert_eq!(consent(&daemon, &client(&daemon, "Stranger").await, "").await.status(), 403);
    }
    assert!(callback(&consent(&daemon, &user, &code.to_lowercase()).await).contains_key("code"));
    assert_eq!(consent(&daemon, &user, &code).await.status(), 403, "a pairing code works once");
    assert!(callback(&consent(&daemon, &guesser, &pair(&daemon).await).await).contains_key("code"));
    assert!(admitted(&daemon, &granted).await);
}

#[tokio::test]
async fn a_replayed_code_or_refresh_token_ends_its_grant_alone() {
    let daemon = public().await;
    let bystander = sign_in(&daemon).await;

    let form = redemption(&daemon).await;
    let tokens = exchange(&daemon, &form).await.unwrap();
    assert_eq!(exchange(&daemon, &form).await.unwrap_err(), "invalid_grant");
    assert!(!admitted(&daemon, &tokens).await);

    let first = sign_in(&daemon).await;
    let third = refresh(&daemon, &refresh(&daemon, &first).await.unwrap()).await.unwrap();
    assert_eq!(refresh(&daemon, &first).await.unwrap_err(), "invalid_grant");
    assert!(!admitted(&daemon, &third).await);
    assert_eq!(refresh(&daemon, &third).await.unwrap_err(), "invalid_grant");

    assert_eq!(refresh(&daemon, &json!({"refresh_token": ""})).await.unwrap_err(), "invalid_grant");
    assert!(admitted(&daemon, &bystander).await);
}

#[tokio::test]
async fn a_code_is_bound_to_its_verifier_client_redirect_and_resource() {
    let daemon = public().await;
    let other = client(&daemon, "Claude").await;
    for (name, value, error) in [
        ("code_verifier", &VERIFIER[1..], "invalid_grant"),
        ("code_verifier", CHALLENGE, "invalid_grant"),
        ("code_verifier", "", "invalid_grant"),
        ("code", "guessed", "invalid_grant"),
        ("client_id", text(&other["client_id"]), "invalid_grant"),
        ("redirect_uri", "http://localhost/callback", "invalid_grant"),
        ("resource", "https://other.example.com/mcp", "invalid_target"),
        ("grant_type", "client_credentials", "unsupported_grant_type"),
    ] {
        let form = with(&redemption(&daemon).await, name, value);
        assert_eq!(exchange(&daemon, &form).await.unwrap_err(), error, "{name}={value}");
    }
    assert_eq!(connector(&daemon).await.clients, []);
}

#[tokio::test]
async fn a_foreign_redirect_is_never_followed_and_other_faults_go_back_to_the_client() {
    let daemon = public().await;
    let foreign = "https://other.example.com/callback";
    let (status, refused) = register(&daemon, "Claude", foreign).await;
    assert_eq!((status, text(&refused["error"])), (400, "invalid_redirect_uri"));

    let (ask, code) = (client(&daemon, "Claude").await, pair(&daemon).await);
    for (name, value) in
        [("redirect_uri", foreign), ("redirect_uri", "http://localhost/callback"), ("client_id", "unknown")]
    {
        let response = consent(&daemon, &with(&ask, name, value), &code).await;
        assert!(response.status() == 400 && !response.headers().contains_key("location"), "{name}={value}");
    }
    for (name, value, error) in [
        ("code_challenge_method", "plain", "invalid_request"),
        ("code_challenge", "", "invalid_request"),
        ("response_type", "token", "unsupported_response_type"),
        ("resource", "https://other.example.com/mcp", "invalid_target"),
        ("deny", "1", "access_denied"),
    ] {
        let told = callback(&consent(&daemon, &with(&ask, name, value), &code).await);
        assert_eq!((told["error"].as_str(), told.get("code")), (error, None));
    }
}

#[tokio::test]
async fn the_consent_page_shows_the_redirect_host_and_keeps_text_as_text() {
    let daemon = public().await;
    let ask = with(&client(&daemon, "<img src=x>").await, "state", "\"><script>");
    let ask = with(&ask, "pairing_code", &pair(&daemon).await);
    let response = daemon.mcp.http.get(at(&daemon, "/authorize")).query(&ask).send().await.unwrap();
    assert_eq!(response.status(), 200, "only the form's POST consents");
    has(response.headers()["content-security-policy"].to_str().unwrap(), "frame-ancestors 'none'");
    let page = response.text().await.unwrap();
    has(&page, "<strong>claude.ai</strong>");
    has(&page, "&lt;img src=x&gt;");
    assert!(!page.contains("<script") && !page.contains("<img"));
}

#[tokio::test]
async fn the_user_or_the_client_can_revoke_a_grant_for_good() {
    let mut daemon = public().await;
    let (by_user, by_client, kept) = (sign_in(&daemon).await, sign_in(&daemon).await, sign_in(&daemon).await);
    let listed = connector(&daemon).await.clients;
    assert_eq!((listed.len(), listed[0].name.as_str(), listed[0].redirect_host.as_str()), (3, "Claude", "claude.ai"));

    assert!(daemon.command(&["token", "revoke", &listed[0].id]).output().unwrap().status.success());
    assert_eq!(submit(&daemon, "/revoke", &json!({"token": by_client["refresh_token"]})).await.status(), 200);
    let again = daemon.api("connector", Some(json!({"action": "revoke", "client": listed[0].id}))).await;
    assert_eq!(again.unwrap_err()["error"]["code"], "notFound");
    for _ in 0..2 {
        for tokens in [&by_user, &by_client] {
            assert!(!admitted(&daemon, tokens).await);
            assert_eq!(refresh(&daemon, tokens).await.unwrap_err(), "invalid_grant");
        }
        assert!(admitted(&daemon, &kept).await);
        daemon.restart().await;
    }
}
