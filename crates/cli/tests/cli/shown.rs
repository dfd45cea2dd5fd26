//! What a command printed, with whatever differs from one run to the next replaced.

use std::path::Path;
use std::process::Output;

use regex::Regex;

const VARYING: &[(&str, &str)] = &[
    (r"(agentloop/[a-z-]+-)[a-z0-9]{6}\b", "$1[run]"),
    (r"Pairing code \S+", "Pairing code [code]"),
    (r"(Bearer |key=)[\w-]{43}", "$1[key]"),
    (r"\b\d\d:\d\d:\d\d\b", "[time]"),
    (r"\b([A-Z][a-z]{2} \d+ )?\d\d:\d\d\b", "[time]"),
    (r"\b(\d+m )?\d+s\b", "[took]"),
    (r"\b[0-9a-f]{7,40}\b", "[hex]"),
    (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
    (r"(dashboard on|MCP on|process|Port) \d+", "$1 [n]"),
    (r"[\d.]+ GB", "[n] GB"),
    (r"(?m) +$", ""),
];

pub fn steady(text: &str, dir: &Path) -> String {
    let text = text.replace(crate::BINARY, "[agentloop]").replace(&*dir.to_string_lossy(), "[dir]");
    let text = text.replace(env!("CARGO_PKG_VERSION"), "[version]");
    VARYING.iter().fold(text, |text, (pattern, mark)| Regex::new(pattern).unwrap().replace_all(&text, *mark).into())
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8(output.stdout.clone()).unwrap()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8(output.stderr.clone()).unwrap()
}
