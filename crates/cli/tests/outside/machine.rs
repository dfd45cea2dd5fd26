//! A user's machine in a temporary folder: an empty home, the pinned CLIs, dummy keys, and a model on loopback.

use std::fs;
use std::path::{Path, PathBuf};

use agentloop_testkit::model::{Model, Reply, Turn};
use agentloop_testkit::{Daemon, eventually};
use serde_json::{Value, json};

pub const ENGINES: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
pub const KEY: &str = "dummy-credential";
pub const DONE: &str = r#"LOOP_RESULT {"status":"done","summary":"Did it."}"#;

/// What toolchains and package managers need of the real environment.
const INHERITED: &str = "RUSTUP_HOME RUSTUP_TOOLCHAIN PYENV_ROOT SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS PIP_CERT \
    PIP_INDEX_URL NPM_CONFIG_REGISTRY CARGO_HOME CARGO_HTTP_CAINFO";

pub fn tool(name: &str) -> PathBuf {
    let tools = std::env::var_os("AGENTLOOP_TEST_TOOLS").expect("AGENTLOOP_TEST_TOOLS must name a node_modules/.bin");
    let program = std::path::absolute(Path::new(&tools).join(name)).unwrap();
    assert!(program.exists(), "{} is not installed", program.display());
    program
}

pub fn write(path: PathBuf, content: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().into()
}

/// The move for this turn, and `last` as the final message once they are all made.
pub fn follow(turn: &Turn, moves: &[Reply], last: &str) -> Reply {
    moves.get(turn.results.len()).cloned().unwrap_or_else(|| Reply::Say(last.into()))
}

/// A daemon that is not started yet, with the sandbox on and its home inside the user's, as by default.
pub fn machine() -> Daemon {
    let mut daemon = Daemon::new(env!("CARGO_BIN_EXE_agentloop"));
    daemon.home = user(&daemon).join("Application Support/agentloop");
    fs::create_dir_all(&daemon.home).unwrap();

    let env = &mut daemon.env;
    env.insert("AGENTLOOP_HOME".into(), text(&daemon.home));
    for (name, folder) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
        let folder = std::env::home_dir().map(|real| real.join(folder)).filter(|folder| folder.is_dir());
        env.extend(folder.map(|folder| (name.into(), text(&folder))));
    }
    env.extend(INHERITED.split_whitespace().filter_map(|name| Some((name.into(), std::env::var(name).ok()?))));
    env.extend(["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY"].map(|name| (name.into(), KEY.into())));
    let quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "OPENCODE_DISABLE_MODELS_FETCH"];
    env.extend(quiet.map(|name| (name.into(), "1".into())));

    let config = &mut daemon.config;
    config["sandbox"] = "required".into();
    config["enginePaths"] = Value::from_iter(ENGINES.map(|name| (name, text(&tool(name)))));
    config["models"] = json!({ "gemini": "gemini-2.5-pro", "opencode": "anthropic/scripted" });
    daemon
}

/// The user's home.
pub fn user(daemon: &Daemon) -> PathBuf {
    daemon.env["HOME"].clone().into()
}

/// Starts a model, points every CLI at it, and opts in to `engine` if it needs that.
pub fn model(daemon: &mut Daemon, engine: &str, script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> Model {
    let model = Model::start(script);
    let v1 = format!("{}/v1", model.url);
    daemon.env.extend(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name.into(), model.url.clone())));
    daemon.config["engineArgs"]["codex"] = json!(["-c", format!("openai_base_url=\"{v1}\"")]);
    daemon.config["defaultEngine"] = engine.into();
    if is_acp(engine) {
        daemon.config["engines"][engine] = json!({ "allowNetwork": true });
    }
    let provider = json!({ "options": { "baseURL": v1 }, "models": { "first": {}, "scripted": {} } });
    let settings = json!({ "model": "anthropic/first", "provider": { "anthropic": provider } });
    write(user(daemon).join(".config/opencode/opencode.json"), &settings.to_string());
    let login = json!({ "anthropic": { "type": "api", "key": KEY } });
    write(user(daemon).join(".local/share/opencode/auth.json"), &login.to_string());
    model
}

pub fn is_acp(engine: &str) -> bool {
    ENGINES[2..].contains(&engine)
}

pub fn is_critic(turn: &Turn) -> bool {
    turn.prompt.contains("You are a critic")
}

pub async fn nothing_is_left(daemon: &Daemon) {
    eventually("the last process to end", async || working(daemon).is_empty().then_some(())).await;
}

/// The id and the name of each process whose working directory is one of this daemon's workspaces.
pub fn working(daemon: &Daemon) -> Vec<(String, String)> {
    let process = |entry: fs::DirEntry| {
        fs::read_link(entry.path().join("cwd")).ok().filter(|folder| folder.starts_with(daemon.home.join("work")))?;
        Some((entry.file_name().into_string().ok()?, fs::read_to_string(entry.path().join("comm")).ok()?.trim().into()))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}
