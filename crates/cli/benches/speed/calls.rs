//! Calls a second, against the floor, and the time from a start to the first answer.

use std::io::BufRead;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use agentloop_testkit::{Daemon, PATIENCE, Process};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::report::Goal::{AtLeast, AtMost};
use crate::report::{against, figure, median, millis};
use crate::{floor, scene};

pub async fn measure() {
    let mut daemon = scene::start(2).await;
    let mut server = Command::new(std::env::current_exe().unwrap());
    server.arg(floor::SUBCOMMAND).arg(daemon.dir.join("floor.db")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = server.spawn().unwrap();
    let port = std::io::BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let status = request(&daemon, "agentloop_status", json!({}));
    let floor = rate(port.parse().unwrap(), &status).await;
    figure("The floor, 16 connections", floor, "/s");
    figure("The floor's memory", Process(server.id()).mib("VmRSS"), "MiB");
    server.wait().unwrap();

    for (runs, peer) in [(30, "1,400/s"), (10_000, "10/s"), (100_000, "")] {
        scene::history(&mut daemon, runs).await;
        let rate = rate(daemon.ports.mcp_port, &status).await;
        against(&format!("agentloop_status, {runs} past runs"), rate, "/s", AtLeast(floor / 2.0), peer);
    }
    let message = request(&daemon, "send_message", json!({"text": "The tests pass on my side."}));
    let sent = rate(daemon.ports.mcp_port, &message).await;
    against("send_message, synced to disk", sent, "/s", AtLeast(floor / 2.0), "12,000/s, not synced");
    let (port, mut starts) = (daemon.ports.mcp_port, Vec::new());
    let (busy, _) = tokio::join!(rate(port, &status), calls(port, &message, Duration::from_secs(3)));
    figure("agentloop_status, while another client sends without pause", busy, "/s");

    daemon.interrupt();
    daemon.config["mcpBridge"]["port"] = port.into();
    for _ in 0..9 {
        let mut serve = daemon.command(&["serve"]);
        let (start, mut serve) = (Instant::now(), serve.stderr(Stdio::null()).spawn().unwrap());
        while std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(250));
        }
        calls(port, &status, Duration::ZERO).await;
        starts.push(millis(start));
        serve.kill().and_then(|()| serve.wait()).unwrap();
    }
    against("Start to first answer, 100000 past runs", median(starts), "ms", AtMost(50.0), "");
}

fn request(daemon: &Daemon, tool: &str, arguments: Value) -> String {
    let params = json!({"name": tool, "arguments": arguments});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();
    format!(
        "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25\r\n\
         Content-Length: {}\r\n\r\n{body}",
        daemon.mcp.token,
        body.len()
    )
}

/// Calls a second over 16 connections: the median of three seconds.
async fn rate(port: u16, request: &str) -> f64 {
    let mut rates = Vec::new();
    for _ in 0..3 {
        let start = Instant::now();
        let counts = join_all((0..16).map(|_| calls(port, request, Duration::from_secs(1)))).await;
        rates.push(counts.iter().sum::<f64>() * 1e3 / millis(start));
    }
    median(rates)
}

/// How many calls succeed on one connection, at least one. A whole HTTP client would cost as much as the server.
async fn calls(port: u16, request: &str, duration: Duration) -> f64 {
    let mut stream = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap());
    let (start, mut count, mut line, mut body) = (Instant::now(), 0.0, String::new(), Vec::new());
    while count == 0.0 || start.elapsed() < duration {
        stream.write_all(request.as_bytes()).await.unwrap();
        while stream.read_line(&mut line).await.unwrap() > 2 {
            if let Some(length) = line.strip_prefix("content-length: ") {
                body.resize(length.trim().parse().unwrap(), 0);
            }
            line.clear();
        }
        line.clear();
        stream.read_exact(&mut body).await.unwrap();
        let answer = str::from_utf8(&body).unwrap();
        assert!(answer.ends_with(r#""isError":false}}"#), "{answer}");
        body.clear();
        count += 1.0;
    }
    count
}
