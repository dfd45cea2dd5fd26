//! The adapters, without their CLIs: streams in, outcomes out; jobs in, processes out.
#![cfg(test)]

mod acp;
mod claude;
mod codex;
mod garbage;
#[cfg(unix)]
mod probes;
mod starts;

use agentloop_engines::{Output, Reader, Registry, Start};
use agentloop_protocol::{Config, EngineConfig, Entry, EntryKind, Env, SessionEnd, SessionJob, SessionOutcome, Site};
use serde_json::Value;
use tempfile::TempDir;

const ENGINES: [&str; 5] = ["scripted", "codex", "claude", "gemini", "opencode"];

struct Bench {
    root: TempDir,
    config: Config,
    env: Env,
    job: SessionJob,
}

impl Bench {
    /// Every engine's program is this test, which exists everywhere and is never started.
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [home, dir, temp] = ["home", "work", "temp"].map(|name| root.path().join(name));
        [&home, &dir, &temp].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
        let mut config = Config::default();
        for name in ENGINES {
            config.engine_paths.insert(name.into(), std::env::current_exe().unwrap());
            config.engines.insert(name.into(), EngineConfig { allow_network: true, ..EngineConfig::default() });
        }
        let env = Env::from([("HOME".into(), home.display().to_string())]);
        let site = Site { dir, temp, ..Site::default() };
        let job = SessionJob { site, prompt: "Do it.".into(), idle_ms: 900_000, ..SessionJob::default() };
        Self { root, config, env, job }
    }

    fn registry(&self) -> Registry {
        Registry::new(&self.config, &self.env, Some(("demo".into(), Vec::new())))
    }

    fn start(&self, engine: &str) -> Start {
        self.registry().get(engine).unwrap().start(&self.job).unwrap()
    }

    fn play(&self, engine: &str, events: &[Value]) -> Played {
        let mut played = Played { reader: self.start(engine).reader, out: Output::default() };
        events.iter().for_each(|event| played.reader.line(event.to_string().as_bytes(), &mut played.out));
        played
    }
}

struct Played {
    reader: Box<dyn Reader>,
    out: Output,
}

impl Played {
    fn outcome(self) -> SessionOutcome {
        self.reader.finish(Some(1), "")
    }
}

fn play(engine: &str, events: &[Value]) -> Played {
    Bench::new().play(engine, events)
}

fn entries(expected: &[(EntryKind, &str)]) -> Vec<Entry> {
    expected.iter().map(|(kind, text)| Entry::new(*kind, *text)).collect()
}

/// An end in a few words, with the remedy where there is one.
fn brief(end: &SessionEnd) -> String {
    match end {
        SessionEnd::Finished => "finished".into(),
        SessionEnd::CutShort(_) => "cut short".into(),
        SessionEnd::OverBudget => "over budget".into(),
        SessionEnd::Limited { resets_at } => format!("limited {resets_at:?}"),
        SessionEnd::Transient(_) => "transient".into(),
        SessionEnd::Blocked(error) => format!("blocked: {}", error.remedy),
    }
}

#[track_caller]
fn assert_ends(played: Played, expected: &str) {
    let end = played.outcome().end;
    assert!(brief(&end).contains(expected), "expected {expected}, got {end:?}");
}
