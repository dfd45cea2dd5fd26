//! Clients that are slow, stalled or have the wrong token.

use std::net::Ipv4Addr;

use agentloop_protocol::limits::REQUEST_BYTES;
use agentloop_testkit::http;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::{Bystander, idle_descriptors};

/// On each port: four times the connections that it keeps.
const STALLED: usize = 1_024;
const GUESSES: usize = 20_000;

fn head(line: &str, token: &str, length: usize) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n\
         Content-Length: {length}\r\n\r\n"
    )
}

async fn send(port: u16, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    // The daemon may drop it at any moment.
    let _ = stream.write_all(bytes.as_bytes()).await;
    stream
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_clients_lock_nobody_out() {
    agentloop_host::machine::raise_file_limit();
    let mut scene = Bystander::start("").await;
    let (ports, key, token) = (scene.daemon.ports.clone(), scene.daemon.token("mcp"), scene.daemon.token("dashboard"));
    let wait = json!({"name": "get_run", "arguments": {"id": scene.id, "waitSeconds": 45}});
    let wait = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": wait}).to_string();
    let doors = [
        (ports.mcp_port, "POST /mcp", &key, head("POST /mcp", &key, wait.len()) + &wait),
        (ports.dashboard_port, "POST /api/messages", &token, head("GET /api/stream", &token, 0)),
    ];
    let mut stalled = Vec::new();
    for (port, line, token, waits) in doors {
        let stalls = [
            String::new(),
            format!("{line} HTTP/1.1\r\nHost: 127"),
            format!("{line} HTTP/1.1\r\nX-Long: {}", "x".repeat(60_000)),
            head(line, "wrong", REQUEST_BYTES) + "{",
            head(line, token, REQUEST_BYTES) + &" ".repeat(REQUEST_BYTES / 2),
            // These two never read their answers.
            head("GET /", token, 0).repeat(30),
            waits,
        ];
        for (n, stall) in stalls.iter().cycle().take(STALLED).enumerate() {
            stalled.push(send(port, stall).await);
            if n % 128 == 0 {
                scene.is_reachable().await;
            }
        }
    }

    // A client that is only slow still gets its answer.
    let body = json!({"text": "One byte at a time"}).to_string();
    let mut slow = send(ports.dashboard_port, "").await;
    slow.set_nodelay(true).unwrap();
    for (n, byte) in (head("POST /api/messages", &token, body.len()) + &body).bytes().enumerate() {
        slow.write_u8(byte).await.unwrap();
        if n % 16 == 0 {
            scene.is_reachable().await;
        }
    }
    let mut status = [0; 12];
    slow.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");

    let mut daemon = scene.finishes().await;
    drop((stalled, slow));
    idle_descriptors(&mut daemon).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_wrong_tokens_locks_nobody_out_and_fills_no_log() {
    let mut scene = Bystander::start("").await;
    let (log, ports) = (scene.daemon.log(), scene.daemon.ports.clone());
    let mut flood = JoinSet::new();
    for client in 0..32 {
        let (http, mcp) = (http(), scene.daemon.mcp.url.clone());
        let api = format!("http://127.0.0.1:{}/api/dispatch", ports.dashboard_port);
        flood.spawn(async move {
            for n in 0..GUESSES / 32 {
                let guess = format!("{client:03}{n:040}");
                let request = match n % 4 {
                    0 => http.post(&mcp).bearer_auth(guess),
                    1 => http.post(format!("{mcp}/{guess}")),
                    2 => http.post(format!("{mcp}?key={guess}")),
                    _ => http.post(&api).bearer_auth(guess),
                };
                let refusal = request.json(&json!({"prompt": "Go"})).send().await.unwrap();
                assert!(matches!(refusal.status().as_u16(), 401 | 404), "{refusal:?}");
                refusal.bytes().await.unwrap();
            }
        });
    }
    while !flood.is_empty() {
        scene.is_reachable().await;
        flood.try_join_next().transpose().unwrap();
    }
    assert_eq!(scene.daemon.log(), log);
    let daemon = scene.finishes().await;
    assert_eq!(daemon.api("runs", None).await.unwrap()["rows"].as_array().unwrap().len(), 1);
}
