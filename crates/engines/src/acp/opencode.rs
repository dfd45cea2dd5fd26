//! OpenCode.

use std::path::{Path, PathBuf};

use agentloop_protocol::{Env, SessionJob};
use serde_json::{Map, Value};

use super::{Agent, copy};
use crate::cli::{Cli, command_timeout_ms};

pub const AGENT: Agent = Agent {
    name: "opencode",
    args: &["acp", "--pure"],
    package: Some("opencode-ai"),
    log_in: "Run `opencode auth login` (or `opencode` once, to refresh a login), or name the provider's key under \
        `engines.opencode.env` in config.json.",
    web_search: false,
    billing: |_| Ok(Some("the model's provider in OpenCode".into())),
    prepare,
};

const SWITCHES: &[&str] = &[
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
];

fn prepare(cli: &Cli, job: &SessionJob, home: &Path) -> std::io::Result<Env> {
    let mut env = cli.own_env(&["OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT", "OPENCODE_DISABLE_*"]);
    let folders: [(_, _, &[_]); 4] = [
        ("XDG_CONFIG_HOME", ".config", &["opencode.json", "opencode.jsonc"]),
        ("XDG_DATA_HOME", ".local/share", &["auth.json"]),
        ("XDG_STATE_HOME", ".local/state", &["model.json"]),
        ("XDG_CACHE_HOME", ".cache", &["models.json"]),
    ];
    for (variable, default, files) in folders {
        let private = home.join(default);
        if let Some(user) = cli.var(variable).map(PathBuf::from).or(cli.home().map(|home| home.join(default))) {
            copy(&user.join("opencode"), &private.join("opencode"), files)?;
        }
        env.insert(variable.into(), private.to_string_lossy().into());
    }
    drop_refresh_tokens(&home.join(".local/share/opencode/auth.json"))?;

    env.extend(SWITCHES.iter().map(|name| (name.to_string(), "1".into())));
    env.insert("OPENCODE_PERMISSION".into(), r#"{"webfetch":"deny","websearch":"deny","question":"deny"}"#.into());
    env.insert("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS".into(), command_timeout_ms(job).to_string());
    Ok(env)
}

/// A refresh token may work only once: spent from a copy, it would log the user out.
fn drop_refresh_tokens(file: &Path) -> std::io::Result<()> {
    let logins = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Map<_, _>>(&bytes).ok());
    let Some(mut logins) = logins else { return Ok(()) };
    for login in logins.values_mut().filter(|login| login["expires"].as_f64().is_some_and(|time| time > 0.0)) {
        login["refresh"] = "".into();
    }
    std::fs::write(file, Value::Object(logins).to_string())
}
