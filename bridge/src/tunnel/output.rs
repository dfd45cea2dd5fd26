//! What a tunnel program prints. It is never logged as it stands: these programs echo URLs and their own tokens.

use std::collections::VecDeque;

use agentloop_protocol::text;
use agentloop_runner::Runner;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::watch;

const KEPT_LINES: usize = 4;
const LINE_BYTES: u64 = 16 << 10;
/// An unbroken word this long is taken for a secret.
const SECRET_BYTES: usize = 32;

#[derive(Default)]
pub struct Output {
    last_lines: watch::Sender<VecDeque<String>>,
    url: watch::Sender<Option<String>>,
}

impl Output {
    /// Reads to the end, so that the program never blocks on a full pipe.
    pub async fn read(&self, stream: Option<impl AsyncRead + Unpin>, runner: &Runner) {
        let Some(stream) = stream else { return };
        let (mut stream, mut line, mut at_start) = (BufReader::new(stream), Vec::new(), true);
        while (&mut stream).take(LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
            if at_start {
                self.note(&String::from_utf8_lossy(&line), runner);
            }
            at_start = line.ends_with(b"\n");
            line.clear();
        }
    }

    fn note(&self, line: &str, runner: &Runner) {
        // ngrok logs one JSON record a line.
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        if record["msg"] == "started tunnel" {
            self.url.send_replace(record["url"].as_str().map(Into::into));
        }
        let said = [&record["err"], &record["msg"]].into_iter().filter_map(Value::as_str).find(|said| *said != "<nil>");
        let said = text::line(&mask(&runner.redact(said.unwrap_or(line))), 300);
        if !said.is_empty() {
            self.last_lines.send_modify(|lines| {
                lines.push_back(said);
                lines.drain(..lines.len().saturating_sub(KEPT_LINES));
            });
        }
    }

    pub async fn announced_url(&self) -> String {
        let mut changes = self.url.subscribe();
        changes.wait_for(Option::is_some).await.ok().and_then(|url| url.clone()).unwrap_or_default()
    }

    pub fn last_words(&self) -> String {
        Vec::from(self.last_lines.borrow().clone()).join(" / ")
    }
}

fn mask(line: &str) -> String {
    let in_secret = |symbol: char| symbol.is_ascii_alphanumeric() || matches!(symbol, '-' | '_');
    let mut masked = String::new();
    for piece in line.split_inclusive(|symbol| !in_secret(symbol)) {
        let word = piece.trim_end_matches(|symbol| !in_secret(symbol));
        masked.extend([if word.len() >= SECRET_BYTES { "[hidden]" } else { word }, &piece[word.len()..]]);
    }
    masked
}
