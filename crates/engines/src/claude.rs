//! Claude Code.

mod settings;
mod stream;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agentloop_protocol::{Config, Doing, EngineStatus, Env, Error, Result, SessionJob, text};
use async_trait::async_trait;
use serde_json::Value;

use crate::cli::{Cli, command_timeout_ms, guard_path, plain_prompt, strings};
use crate::reach::{broken_sandbox, real};
use crate::{Engine, Start, Traits};

pub const NAME: &str = "claude";
const LOG_IN: &str = "Run `claude auth login`, or start agentloop with a valid ANTHROPIC_API_KEY.";
const API_KEY: &str = "ANTHROPIC_API_KEY";
const EFFORTS: &[&str] = &["low", "medium", "high", "xhigh", "max"];

/// Its login and its provider. The variables of a Claude session that started the daemon are not among them.
const VARIABLES: &[&str] = &[
    "ANTHROPIC_*",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_*",
    "CLAUDE_CODE_SKIP_*",
    "CLAUDE_CODE_CLIENT_*",
    "CLAUDE_CODE_GIT_BASH_PATH",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
];

/// A cloud's credentials go to Claude only when it is switched to that cloud.
const CLOUDS: &[(&str, &[&str])] = &[
    ("CLAUDE_CODE_USE_BEDROCK", &["AWS_*"]),
    ("CLAUDE_CODE_USE_VERTEX", &["CLOUD_ML_REGION", "VERTEX_*", "GOOGLE_*", "GCLOUD_PROJECT"]),
    ("CLAUDE_CODE_USE_FOUNDRY", &["AZURE_*"]),
];

const PLACEHOLDERS: &str = "The sandbox mounts empty placeholders such as .bashrc, .gitmodules, .mcp.json and .claude \
    in the working directory. They show in git status, but they are not part of the work and are never committed. \
    A server that a command starts ends with that command.";

pub struct Claude {
    cli: Cli,
    has_login: AtomicBool,
}

impl Claude {
    pub fn new(config: &Config, daemon_env: &Arc<Env>) -> Self {
        let cli = Cli::new(NAME, NAME, Some("@anthropic-ai/claude-code"), config, daemon_env);
        Self { cli, has_login: AtomicBool::new(false) }
    }

    fn env(&self, with_key: bool) -> Env {
        let clouds = CLOUDS.iter().filter(|(switch, _)| self.cli.var(switch).is_some());
        let patterns: Vec<_> = clouds.flat_map(|(_, names)| *names).chain(VARIABLES).copied().collect();
        let mut env = self.cli.own_env(&patterns);
        env.retain(|name, _| with_key || name != API_KEY);
        env
    }

    /// A key in the environment wins over a login, and so changes who pays.
    fn uses_key(&self) -> bool {
        self.cli.var(API_KEY).is_some() && (self.cli.billing.use_api_key || !self.has_login.load(Ordering::Relaxed))
    }

    async fn billing(&self, program: &Path) -> Result<Option<String>> {
        let answer = self.cli.ask(program, &["auth", "status"], &self.env(false)).await;
        let mut documents =
            serde_json::Deserializer::from_str(answer.stdout.trim_start_matches(|c| c != '{')).into_iter();
        let status: Value = documents.next().and_then(Result::ok).unwrap_or_default();
        let logged_in = status["loggedIn"].as_bool();
        if let Some(logged_in) = logged_in {
            self.has_login.store(logged_in, Ordering::Relaxed);
        }
        let word = |key: &str| status[key].as_str().map(|word| text::line(word, 40));
        Ok(Some(match (word("apiProvider"), word("authMethod").as_deref()) {
            (Some(provider), _) if provider != "firstParty" => format!("cloud account ({provider})"),
            _ if self.cli.var("ANTHROPIC_AUTH_TOKEN").is_some() => "gateway token (ANTHROPIC_AUTH_TOKEN)".into(),
            _ if self.uses_key() => format!("API key ({API_KEY})"),
            _ if logged_in == Some(false) => return Err(Error::unavailable("Claude Code is not logged in.", LOG_IN)),
            (_, Some("claude.ai" | "oauth_token")) => {
                word("subscriptionType").map_or("subscription".into(), |plan| format!("subscription ({plan})"))
            }
            (_, Some(_)) => "API key (stored)".into(),
            (_, None) => return Ok(None),
        }))
    }

    /// Claude starts happily with a bubblewrap that cannot make namespaces, and then fails every command.
    async fn sandbox(&self) -> Result<()> {
        if !self.cli.sandboxed {
            return Ok(());
        }
        if cfg!(windows) {
            return Err(broken_sandbox(NAME, "agentloop cannot confine it on native Windows"));
        }
        let need = |name: &str| {
            self.cli.which(name.as_ref()).ok_or_else(|| broken_sandbox(NAME, &format!("`{name}` was not found")))
        };
        let (program, args) = if cfg!(target_os = "macos") {
            ("/usr/bin/sandbox-exec".into(), "-p|(version 1)(allow default)|/usr/bin/true")
        } else {
            need("socat")?;
            (need("bwrap")?, "--ro-bind|/|/|--dev|/dev|--proc|/proc|--unshare-net|--unshare-pid|/bin/sh|-c|:")
        };
        let answer = self.cli.ask(&program, &args.split('|').collect::<Vec<_>>(), &Env::new()).await;
        if answer.ok { Ok(()) } else { Err(broken_sandbox(NAME, &answer.complaint())) }
    }

    fn args(&self, job: &SessionJob, settings: &Value) -> Result<Vec<String>> {
        let mut args = strings(["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]);
        args.extend(strings(["--safe-mode", "--setting-sources", "", "--strict-mcp-config"]));
        let edits = if job.read_only { "" } else { ",Edit,Write" };
        let web = if job.web_search { ",WebSearch,WebFetch" } else { "" };
        let tools = format!("Bash,Read,Glob,Grep{edits}{web}");
        // A file tool that is allowed by name may go anywhere. `bypassPermissions` would be refused to root.
        let allowed = if job.site.confinement.is_some() { format!("Bash{web}") } else { tools.clone() };
        let mode = if job.read_only { "dontAsk" } else { "acceptEdits" };
        args.extend(strings(["--tools", &tools, "--allowedTools", &allowed]));
        args.extend(strings(["--permission-mode", mode, "--permission-prompts", "none"]));
        // Inline, because Claude reloads a settings file when it changes.
        args.extend(strings(["--settings", &settings.to_string()]));
        let options = [
            ("--append-system-prompt", job.site.confinement.as_ref().map(|_| PLACEHOLDERS.into())),
            ("--model", self.cli.model(job)?.map(String::from)),
            ("--effort", job.effort.clone()),
            ("--max-budget-usd", job.max_cost_usd.map(|usd| format!("{:.4}", usd.max(0.0001)))),
        ];
        args.extend(options.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
        args.extend(self.cli.extra_args.iter().cloned());
        Ok(args)
    }
}

#[async_trait]
impl Engine for Claude {
    fn traits(&self) -> Traits {
        Traits { reports_cost: true, web_search: true, needs_our_sandbox: false }
    }

    async fn probe(&self) -> EngineStatus {
        let program = match self.cli.find() {
            Ok(program) => program,
            Err(error) => return self.cli.unusable(error),
        };
        let (version, billing, sandbox) =
            tokio::join!(self.cli.version(&program), self.billing(&program), self.sandbox());
        self.cli.status(version, billing, sandbox)
    }

    fn falls_back_on_key(&self) -> bool {
        self.uses_key() && !self.cli.billing.use_api_key
    }

    fn check_effort(&self, effort: &str) -> Result<()> {
        self.cli.check_effort(effort, EFFORTS)
    }

    fn start(&self, job: &SessionJob) -> Result<Start> {
        let own = self.env(self.uses_key());
        let private: Vec<_> = own.keys().filter(|name| !job.site.env.contains_key(*name)).cloned().collect();
        let mut spawn = self.cli.spawn(&job.site, Vec::new(), own)?;

        // The sandbox's sockets need a short path. Given a long one, Claude fails every command, or shares a
        // writable folder with the user's own sessions.
        let short = job
            .site
            .confinement
            .as_ref()
            .filter(|_| cfg!(unix))
            .map(|_| tempfile::Builder::new().prefix("al-").tempdir_in(real("/tmp".as_ref()).unwrap_or_default()));
        let short = short.transpose().doing("make a folder in /tmp for Claude's sandbox")?;
        let scratch = short.as_ref().map_or(job.site.temp.as_path(), |dir| dir.path());
        let prelude = scratch.join("claude-env.sh");
        let path = guard_path(&mut spawn, &job.site);
        let script = settings::prelude(path.as_deref(), &job.site.temp, &private);
        std::fs::write(&prelude, script).doing("write the environment of Claude's commands")?;

        let timeout = command_timeout_ms(job).to_string();
        let scratch_text = scratch.to_string_lossy();
        let variables = [
            ("TMPDIR", &*scratch_text),
            ("CLAUDE_CODE_TMPDIR", &scratch_text),
            ("CLAUDE_ENV_FILE", &prelude.to_string_lossy()),
            // Otherwise `@/any/path` in a prompt, which quotes agents, attaches that file past every rule.
            ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
            // A background command would keep the process alive after its result.
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("BASH_DEFAULT_TIMEOUT_MS", &timeout),
            ("BASH_MAX_TIMEOUT_MS", &timeout),
        ];
        spawn.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        spawn.args = self.args(job, &settings::settings(job, &spawn.program, scratch, &private))?;
        Ok(Start {
            spawn,
            confinement: None,
            input: plain_prompt(&job.prompt).into_bytes(),
            interactive: false,
            reader: Box::new(stream::Stream::new(self.cli.billing.allow_overage, short)),
        })
    }
}
