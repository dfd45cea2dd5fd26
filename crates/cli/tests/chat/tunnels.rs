//! Tunnels, against stand-ins whose "public" addresses are all on loopback.

use std::path::PathBuf;

use agentloop_protocol::{TunnelProvider, TunnelStatus};
use agentloop_testkit::{eventually, executable};
use axum::http::StatusCode;
use axum::routing::get;
use serde_json::json;

use crate::*;

/// `http 127.0.0.1:PORT ...`: announces that port as its public address.
const NGROK: &str = r#"
echo '{"err":"<nil>","lvl":"info","msg":"open config file"}'
echo "{\"lvl\":\"info\",\"msg\":\"started tunnel\",\"url\":\"http://$2\"}"
exec sleep 600"#;

/// A daemon that finds no program but the stand-ins, whatever this machine has installed.
fn sealed() -> Daemon {
    let mut daemon = unstarted();
    daemon.env.insert("PATH".into(), daemon.dir.join("bin").display().to_string());
    daemon
}

/// Installs a program that logs its pid and arguments, and then runs `script`.
fn stand_in(daemon: &Daemon, name: &str, script: &str) -> PathBuf {
    let (path, log) = (daemon.dir.join("bin").join(name), daemon.dir.join("log"));
    let search = std::env::var("PATH").unwrap();
    let start = format!("#!/bin/sh\nPATH='{search}' LOG='{}'\necho \"$$ $*\" >>\"$LOG/tunnels\"", log.display());
    executable(&path, &format!("{start}\n{script}\n"));
    path
}

/// The pid and arguments of each start so far.
fn starts(daemon: &Daemon) -> Vec<(String, String)> {
    let log = std::fs::read_to_string(daemon.dir.join("log/tunnels")).unwrap_or_default();
    log.lines().filter_map(|line| line.split_once(' ')).map(|(pid, rest)| (pid.into(), rest.into())).collect()
}

async fn reaches(daemon: &Daemon, status: TunnelStatus) -> ConnectorView {
    eventually("the tunnel", async || Some(connector(daemon).await).filter(|view| view.tunnel == status)).await
}

async fn start(daemon: &Daemon) -> ConnectorView {
    change(daemon, json!({"action": "startTunnel"})).await
}

/// Plays the metrics server of cloudflared's `nth` start, and gives that start's arguments with the port as `M`.
async fn serve_metrics(daemon: &Daemon, nth: usize, hostname: String) -> String {
    let (_, arguments) = eventually("cloudflared", async || starts(daemon).into_iter().nth(nth)).await;
    let address = arguments.split(' ').skip_while(|word| *word != "--metrics").nth(1).unwrap();
    let quick = get(async move || axum::Json(json!({"hostname": hostname})));
    let routes = axum::Router::new().route("/ready", get(async || "")).route("/quicktunnel", quick);
    tokio::spawn(axum::serve(tokio::net::TcpListener::bind(address).await.unwrap(), routes).into_future());
    arguments.replace(address, "M")
}

#[tokio::test]
async fn a_quick_tunnel_is_found_tested_and_restarted_under_its_new_name() {
    let mut daemon = sealed();
    stand_in(&daemon, "cloudflared", "exec sleep 600");
    stand_in(&daemon, "ngrok", NGROK);
    daemon.start().await;
    let port = daemon.ports.mcp_port;
    assert!(!connector(&daemon).await.oauth && starts(&daemon).is_empty(), "no tunnel starts unasked");

    let (view, arguments) = tokio::join!(start(&daemon), serve_metrics(&daemon, 0, format!("127.0.0.1:{port}")));
    assert_eq!(arguments, format!("tunnel --config= --no-autoupdate --metrics M --url http://127.0.0.1:{port}"));
    assert_eq!((view.tunnel, view.provider), (TunnelStatus::Up, Some(TunnelProvider::Cloudflared)));
    assert_eq!((view.public_url.as_ref(), view.lasting, view.oauth), (Some(&daemon.mcp.url), Some(false), true));
    assert_eq!((start(&daemon).await, starts(&daemon).len()), (view, 1), "a tunnel that is up keeps its name");

    assert!(signal("KILL", &starts(&daemon)[0].0));
    assert_eq!(reaches(&daemon, TunnelStatus::Down).await.public_url, None);
    serve_metrics(&daemon, 1, format!("localhost:{port}")).await;
    assert_eq!(reaches(&daemon, TunnelStatus::Up).await.public_url, Some(format!("http://localhost:{port}/mcp")));
    let metadata = daemon.mcp.http.get(at(&daemon, "/.well-known/oauth-authorization-server")).send().await.unwrap();
    assert_eq!(read(metadata).await.1["issuer"], format!("http://localhost:{port}"));

    let stopped = change(&daemon, json!({"action": "stopTunnel"})).await;
    assert_eq!((stopped.tunnel, stopped.public_url, stopped.oauth), (TunnelStatus::Off, None, false));
    assert!(!signal("0", &starts(&daemon)[1].0));
}

#[tokio::test]
async fn a_named_tunnel_starts_with_the_daemon_and_is_tested_until_it_leads_here() {
    let edge = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hostname = edge.local_addr().unwrap().to_string();
    let mut daemon = sealed();
    let (path, token) = (stand_in(&daemon, "off-path/cf", "exec sleep 600"), daemon.dir.join("the token"));
    std::fs::write(&token, "token").unwrap();
    daemon.config["tunnel"] =
        json!({"provider": "cloudflared", "path": path, "hostname": hostname, "tokenFile": token});
    daemon.start().await;

    let (answer, answers) = tokio::sync::watch::channel("Some other site".to_owned());
    let routes = axum::Router::new().fallback(async move || answers.borrow().clone());
    tokio::spawn(axum::serve(edge, routes).into_future());
    let arguments = serve_metrics(&daemon, 0, String::new()).await;
    assert_eq!(arguments, format!("tunnel --no-autoupdate --metrics M run --token-file {}", token.display()));
    has(&reaches(&daemon, TunnelStatus::Down).await.problem.unwrap(), "another server answered");

    answer.send_replace(daemon.mcp.http.get(at(&daemon, "/probe")).send().await.unwrap().text().await.unwrap());
    let view = reaches(&daemon, TunnelStatus::Up).await;
    assert_eq!(
        (view.public_url, view.lasting, view.problem),
        (Some(format!("http://{hostname}/mcp")), Some(true), None)
    );
    assert_eq!(starts(&daemon).len(), 1);
}

#[tokio::test]
async fn a_started_tunnel_dies_with_the_daemon_and_returns_until_it_is_stopped() {
    let mut daemon = sealed();
    daemon.env.insert("ANTHROPIC_API_KEY".into(), "dummy".into());
    stand_in(&daemon, "ngrok", &format!("[ -z \"$ANTHROPIC_API_KEY\" ] || exit 1\n{NGROK}"));
    daemon.start().await;
    let connected = daemon.command(&["connect", "--reveal"]).output().unwrap();
    let printed = String::from_utf8_lossy(&connected.stdout);
    ["Pairing code", "ChatGPT", "will not last"].iter().for_each(|step| has(&printed, step));
    let (pid, arguments) = starts(&daemon).remove(0);
    assert_eq!(
        arguments,
        format!("http 127.0.0.1:{} --log stdout --log-format json --inspect=false", daemon.ports.mcp_port)
    );

    daemon.restart().await;
    eventually("the old tunnel's end", async || (!signal("0", &pid)).then_some(())).await;
    assert_eq!(reaches(&daemon, TunnelStatus::Up).await.public_url.as_ref(), Some(&daemon.mcp.url));

    change(&daemon, json!({"action": "stopTunnel"})).await;
    daemon.restart().await;
    assert_eq!((connector(&daemon).await.tunnel, starts(&daemon).len()), (TunnelStatus::Off, 2));
}

#[tokio::test]
async fn tailscale_is_asked_for_the_machines_name() {
    let mut daemon = sealed();
    daemon.start().await;
    let port = daemon.ports.mcp_port;
    let status = json!({"Self": {"DNSName": format!("localhost:{port}.")}});
    stand_in(&daemon, "ngrok", NGROK);
    stand_in(&daemon, "tailscale", &format!("[ \"$1\" = funnel ] && exec sleep 600\necho '{status}'"));
    let view = change(&daemon, json!({"action": "startTunnel", "provider": "tailscale"})).await;
    assert_eq!((view.tunnel, view.lasting), (TunnelStatus::Up, Some(true)));
    assert_eq!(view.public_url, Some(format!("http://localhost:{port}/mcp")));
    let funnel = async || starts(&daemon).into_iter().find(|(_, arguments)| *arguments == format!("funnel {port}"));
    eventually("the funnel", funnel).await;
}

#[tokio::test]
async fn a_missing_or_failing_program_is_explained_without_its_secrets() {
    let mut daemon = sealed();
    daemon.start().await;
    let refused = daemon.api("connector", Some(json!({"action": "startTunnel"}))).await.unwrap_err();
    has(text(&refused["error"]["remedy"]), "Install cloudflared, ngrok or tailscale");

    let (key, own) = (daemon.token("mcp"), "2abcDEF_".repeat(6));
    let script = format!(
        r#"head -c 1000000 /dev/zero | tr '\0' x && echo
        echo '{{"lvl":"eror","msg":"session closing","err":"the authtoken {own} is not valid"}}'
        echo 'GET /mcp?key={key} failed' >&2 && exit 3"#
    );
    stand_in(&daemon, "ngrok", &script);
    let view = start(&daemon).await;
    let problem = view.problem.unwrap();
    assert_eq!((view.tunnel, view.oauth), (TunnelStatus::Down, false));
    ["code 3", "the authtoken [hidden] is not valid", "key=<secret> failed"]
        .iter()
        .for_each(|said| has(&problem, said));
    assert!([key, own].iter().all(|secret| !problem.contains(secret) && !daemon.log().contains(secret)));

    stand_in(&daemon, "next/ngrok", NGROK);
    std::fs::rename(daemon.dir.join("bin/next/ngrok"), daemon.dir.join("bin/ngrok")).unwrap();
    reaches(&daemon, TunnelStatus::Up).await;
}

#[tokio::test]
async fn doctor_and_connect_test_a_tunnel_whose_program_outlived_its_connection() {
    let edge = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = edge.local_addr().unwrap().to_string();
    let mut daemon = sealed();
    let first_address = format!("[ $(wc -l <\"$LOG/tunnels\") = 1 ] && set -- http {address}");
    stand_in(&daemon, "ngrok", &format!("{first_address}{NGROK}"));
    daemon.start().await;
    let mark = daemon.mcp.http.get(at(&daemon, "/probe")).send().await.unwrap().text().await.unwrap();
    let (answer, answers) = tokio::sync::watch::channel(StatusCode::OK);
    let routes = axum::Router::new().fallback(async move || (*answers.borrow(), mark.clone()));
    tokio::spawn(axum::serve(edge, routes).into_future());
    let says = async |command: &str| {
        let output = tokio::process::Command::from(daemon.command(&[command])).output().await.unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    has(&says("connect").await, &address);

    answer.send_replace(StatusCode::BAD_GATEWAY);
    has(&says("doctor").await, "failed its test: it answered 502");
    answer.send_replace(StatusCode::OK);
    has(&says("doctor").await, &format!("up, at http://{address}"));
    assert_eq!(starts(&daemon).len(), 1, "doctor restarts nothing");

    answer.send_replace(StatusCode::BAD_GATEWAY);
    let steps = says("connect").await;
    assert!(!steps.contains(&address) && steps.contains("ChatGPT"), "{steps}");
    assert_eq!(connector(&daemon).await.public_url.as_ref(), Some(&daemon.mcp.url));
}
