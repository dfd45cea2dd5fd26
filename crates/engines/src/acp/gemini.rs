//! Gemini CLI.

use std::path::{Path, PathBuf};

use agentloop_protocol::{Env, Error, Result, SessionJob};
use serde_json::{Value, json};

use super::{Agent, copy};
use crate::cli::{Cli, command_timeout_ms};

pub const AGENT: Agent = Agent {
    name: "gemini",
    args: &["--acp", "--skip-trust"],
    package: Some("@google/gemini-cli"),
    log_in: "Run `gemini` and sign in with Google, or start agentloop with a valid GEMINI_API_KEY.",
    web_search: true,
    billing,
    prepare,
};

const API_KEY: &str = "GEMINI_API_KEY";
const KEY_LOGIN: &str = "gemini-api-key";
const GOOGLE_LOGIN: &str = "oauth-personal";
const VARIABLES: &[&str] = &[API_KEY, "GEMINI_MODEL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_*"];
const LOGIN_FILES: &[&str] = &["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", ".env"];

fn folder(cli: &Cli) -> Option<PathBuf> {
    Some(cli.var("GEMINI_CLI_HOME").map(Path::new).or(cli.home())?.join(".gemini"))
}

fn user_settings(cli: &Cli) -> Value {
    let text = folder(cli).and_then(|folder| std::fs::read_to_string(folder.join("settings.json")).ok());
    let lines = text.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with("//"));
    serde_json::from_str(&lines.collect::<String>()).unwrap_or_default()
}

fn login<'a>(cli: &Cli, settings: &'a Value) -> Option<&'a str> {
    let chosen = settings["security"]["auth"]["selectedType"].as_str();
    let key = cli.var(API_KEY).map(|_| KEY_LOGIN);
    if cli.billing.use_api_key { key.or(chosen) } else { chosen.or(key) }
}

fn billing(cli: &Cli) -> Result<Option<String>> {
    match login(cli, &user_settings(cli)) {
        Some(GOOGLE_LOGIN) => Ok(Some("subscription (Google account)".into())),
        Some(KEY_LOGIN) => Ok(Some("API key".into())),
        Some(_) => Ok(Some("cloud account".into())),
        None if folder(cli).is_some_and(|folder| folder.join(".env").is_file()) => Ok(None),
        None => Err(Error::unavailable("Gemini CLI is not logged in.", AGENT.log_in)),
    }
}

fn prepare(cli: &Cli, job: &SessionJob, home: &Path) -> std::io::Result<Env> {
    let private = home.join(".gemini");
    std::fs::create_dir_all(&private)?;
    folder(cli).map_or(Ok(()), |folder| copy(&folder, &private, LOGIN_FILES))?;

    let user = user_settings(cli);
    let login = login(cli, &user);
    let mut settings = json!({
        "general": { "enableAutoUpdate": false },
        "privacy": { "usageStatisticsEnabled": false },
        "hooksConfig": { "enabled": false },
        "security": { "environmentVariableRedaction": { "enabled": true } },
        "tools": {
            "exclude": if job.web_search { vec![] } else { vec!["google_web_search", "web_fetch"] },
            "shell": { "inactivityTimeout": command_timeout_ms(job) / 1000 },
        },
    });
    if let Some(login) = login {
        settings["security"]["auth"] = json!({ "selectedType": login });
    }
    if let Some(model) = user["model"]["name"].as_str() {
        settings["model"] = json!({ "name": model });
    }
    std::fs::write(private.join("settings.json"), settings.to_string())?;

    let mut env = cli.own_env(VARIABLES);
    env.retain(|name, _| name != API_KEY || login != Some(GOOGLE_LOGIN));
    env.insert("GEMINI_CLI_HOME".into(), home.to_string_lossy().into());
    // Otherwise it starts a second copy of itself, and opens a browser when a login has run out.
    env.extend(["GEMINI_CLI_NO_RELAUNCH", "NO_BROWSER"].map(|name| (name.into(), "true".into())));
    Ok(env)
}
