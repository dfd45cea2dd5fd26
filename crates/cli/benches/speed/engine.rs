//! The instant engine: it speaks Claude Code's stream, and logs when each session started and ended.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::json;

/// In a daemon's folder.
pub const PATH: &str = "bin/claude";
pub const LOG: &str = "log/instant";

/// What sessions do beyond the least, which for a worker is to change one file.
#[derive(Default, Serialize, Deserialize)]
pub struct Script {
    pub sleep_ms: u64,
    /// Bytes of output, as a command's results of 1 kB each.
    pub print: usize,
    /// Bytes of new source, in files of 50 kB.
    pub write: usize,
    /// A supervisor asks for each of this many items, open or not.
    pub items: usize,
    pub log_prompts: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub run: String,
    pub role: String,
    pub start: f64,
    pub end: f64,
    pub prompt: String,
}

/// Milliseconds, on a clock that all processes share.
pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1e3
}

pub fn main(program: &Path, words: &[String]) {
    let start = now();
    match words[0].as_str() {
        "--version" => return println!("2.1.358 (Claude Code)"),
        "auth" => return println!("{}", json!({"loggedIn": true, "authMethod": "claude.ai"})),
        _ => {}
    }
    let dir = program.ancestors().nth(2).unwrap();
    let script: Script = serde_json::from_slice(&fs::read(dir.join("log/script")).unwrap()).unwrap();
    let variable = |name| std::env::var(format!("AGENTLOOP_{name}")).unwrap_or_default();
    let (run, role, mut prompt) = (variable("RUN"), variable("ROLE"), io::read_to_string(io::stdin()).unwrap());
    let result = match role.as_str() {
        "critic" => "VERDICT: CONTINUE - done: this part; next: the rest".into(),
        "supervisor" => {
            json!(Vec::from_iter((1..=script.items).map(|item| json!({"item": item, "task": "Do it"})))).to_string()
        }
        _ => {
            work(&script, &variable("ITEM"));
            format!("LOOP_RESULT {}", json!({"status": "done", "summary": "Wrote the part, and ran its tests."}))
        }
    };
    if !script.log_prompts {
        prompt.clear();
    }
    let line = serde_json::to_string(&Session { run, role, start, end: now(), prompt }).unwrap() + "\n";
    fs::File::options().create(true).append(true).open(dir.join(LOG)).unwrap().write_all(line.as_bytes()).unwrap();
    println!("{}", json!({"type": "result", "subtype": "success", "is_error": false, "result": result}));
}

fn work(script: &Script, item: &str) {
    std::thread::sleep(Duration::from_millis(script.sleep_ms));
    match fs::read_to_string("value") {
        Ok(value) => fs::write("value", (value.parse::<u32>().unwrap() - 100).to_string()).unwrap(),
        Err(_) => fs::write(format!("part-{item}.txt"), now().to_string()).unwrap(),
    }
    for file in 0..script.write / 50_000 {
        fs::write(format!("new-{file}.rs"), source(file, 50_000)).unwrap();
    }
    if script.print > 0 {
        let block = json!({"type": "tool_result", "tool_use_id": "call", "content": source(0, 900)});
        let lines = format!("{}\n", json!({"type": "user", "message": {"content": [block]}})).repeat(64);
        (0..script.print.div_ceil(lines.len())).for_each(|_| io::stdout().write_all(lines.as_bytes()).unwrap());
    }
}

/// About `bytes` of code, which no other `seed` gives.
pub fn source(seed: usize, bytes: usize) -> String {
    let line = |n: usize| {
        format!("let v{n:04} = find(\"{:016x}\", {seed:05});\n", (seed * 9_973 + n).wrapping_mul(0x9e37_79b9))
    };
    (0..bytes / line(0).len()).map(line).collect()
}
