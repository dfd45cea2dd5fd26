//! Codex.

mod profile;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use agentloop_protocol::{Code, Config, EngineStatus, Env, Error, Result, SessionJob};
use async_trait::async_trait;
use jiff::tz::TimeZone;

use crate::cli::{Cli, guard_path, plain_prompt, strings};
use crate::reach::{Reach, broken_sandbox, existing, installation};
use crate::{Engine, Start, Traits};
use profile::quote;

pub const NAME: &str = "codex";
const LOG_IN: &str = "Run `codex login`, or start agentloop with a valid CODEX_API_KEY.";
const API_KEY: &str = "CODEX_API_KEY";
const EFFORTS: &[&str] = &["minimal", "low", "medium", "high", "xhigh", "max", "ultra"];
/// Codex's own default is low.
const DEFAULT_EFFORT: &str = "high";
const PROMPT_CHARS: usize = 1 << 20;
const VARIABLES: &[&str] = &[API_KEY, "CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"];

/// A key that Codex does not know is fatal, so each of these has to earn its place.
const OVERRIDES: &[&str] = &[
    // Any kind of approval is a way out of the sandbox.
    r#"approval_policy="never""#,
    // A login shell replaces PATH.
    "allow_login_shell=false",
    // The prompt has the project's instructions, for every engine alike.
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "agents.enabled=false",
    // A ChatGPT account brings its connectors and plugins, whatever config.toml says.
    "features.apps=false",
    "features.plugins=false",
    "features.hooks=false",
    // Offline, the first would retry for ever and the second delay each exit by five seconds.
    "features.unbounded_connection_retries=false",
    "analytics.enabled=false",
];

pub struct Codex {
    cli: Cli,
    has_login: AtomicBool,
    /// The native program behind a wrapper, if the probe had to find it.
    native: Mutex<Option<PathBuf>>,
}

impl Codex {
    pub fn new(config: &Config, daemon_env: &Arc<Env>) -> Self {
        let cli = Cli::new(NAME, NAME, Some("@openai/codex"), config, daemon_env);
        Self { cli, has_login: AtomicBool::new(false), native: Mutex::default() }
    }

    fn env(&self, with_key: bool) -> Env {
        let mut env = self.cli.own_env(VARIABLES);
        env.retain(|name, _| with_key || name != API_KEY);
        env
    }

    /// A provider of the user's own has its own key, or none.
    fn own_provider(&self) -> bool {
        self.cli.extra_args.iter().any(|arg| arg == "--oss" || arg.contains("model_provider"))
    }

    fn uses_key(&self) -> bool {
        let wanted = self.cli.billing.use_api_key || self.own_provider() || !self.has_login.load(Ordering::Relaxed);
        wanted && self.cli.var(API_KEY).is_some()
    }

    /// The answer shows part of a stored key, so none of it is passed on.
    async fn billing(&self, program: &Path) -> Result<Option<String>> {
        let answer = self.cli.ask(program, &["login", "status"], &self.env(false)).await;
        let said = (answer.stderr + &answer.stdout).to_lowercase();
        let logged_out = said.contains("not logged in");
        let logged_in = !logged_out && ["logged in", "key configured"].iter().any(|words| said.contains(words));
        if logged_in || logged_out {
            self.has_login.store(logged_in, Ordering::Relaxed);
        }
        Ok(Some(match () {
            () if self.own_provider() => "the provider in engineArgs".into(),
            () if self.uses_key() => format!("API key ({API_KEY})"),
            () if logged_out => return Err(Error::unavailable("Codex is not logged in.", LOG_IN)),
            () if !logged_in => return Ok(None),
            () if said.contains("chatgpt") => "subscription (ChatGPT)".into(),
            () => "API key (stored)".into(),
        }))
    }

    /// Codex starts itself again inside its sandbox, and puts its own `rg` on PATH.
    fn own_files(&self, program: &Path) -> Vec<PathBuf> {
        let native = self.native.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let programs = existing(native.into_iter().chain([program.into()]).collect());
        let packages = programs.iter().filter_map(|program| program.parent()?.parent());
        let tools = packages.flat_map(|package| ["codex-path", "codex-resources"].map(|name| package.join(name)));
        existing(programs.iter().flat_map(|program| installation(program)).chain(tools).collect())
    }

    async fn sandbox(&self, program: &Path) -> Result<()> {
        if !self.cli.sandboxed {
            return Ok(());
        }
        let Some(complaint) = self.try_sandbox(program).await? else { return Ok(()) };
        // Behind a script or a version manager, only this failure tells where the real program is.
        let missing = complaint.strip_prefix("bwrap: execvp ").and_then(|rest| rest.rsplit_once(": "));
        let Some((native, _)) = missing else { return Err(broken_sandbox(NAME, &complaint)) };
        *self.native.lock().unwrap_or_else(PoisonError::into_inner) = Some(native.into());
        self.try_sandbox(program).await?.map_or(Ok(()), |complaint| Err(broken_sandbox(NAME, &complaint)))
    }

    /// Runs a command that does nothing under a session's kind of profile, and gives the complaint if it fails.
    async fn try_sandbox(&self, program: &Path) -> Result<Option<String>> {
        let reach = Reach { writable: Vec::new(), readable: self.own_files(program), hidden: Vec::new() };
        let mut args = strings(["sandbox", "-P", profile::NAME]);
        args.extend(profile::args(&reach, false)?);
        args.extend(strings(if cfg!(windows) { ["--", "cmd", "/c", "exit"] } else { ["--", "/bin/sh", "-c", ":"] }));
        let answer = self.cli.ask(program, &args, &self.env(false)).await;
        Ok((!answer.ok).then(|| answer.complaint()))
    }

    fn zone(&self) -> TimeZone {
        let Some(name) = self.cli.var("TZ").filter(|_| cfg!(unix)) else { return TimeZone::system() };
        let name = name.trim_start_matches(':');
        TimeZone::get(name).or_else(|_| TimeZone::posix(name)).unwrap_or_else(|_| TimeZone::system())
    }
}

#[async_trait]
impl Engine for Codex {
    fn traits(&self) -> Traits {
        Traits { reports_cost: false, web_search: true, needs_our_sandbox: false }
    }

    async fn probe(&self) -> EngineStatus {
        let program = match self.cli.find() {
            Ok(program) => program,
            Err(error) => return self.cli.unusable(error),
        };
        let (version, billing, sandbox) =
            tokio::join!(self.cli.version(&program), self.billing(&program), self.sandbox(&program));
        self.cli.status(version, billing, sandbox)
    }

    fn falls_back_on_key(&self) -> bool {
        self.uses_key() && !self.cli.billing.use_api_key && !self.own_provider()
    }

    fn check_effort(&self, effort: &str) -> Result<()> {
        self.cli.check_effort(effort, EFFORTS)
    }

    fn start(&self, job: &SessionJob) -> Result<Start> {
        let prompt = plain_prompt(&job.prompt);
        if prompt.chars().count() > PROMPT_CHARS {
            let cause = format!("The prompt is longer than the {PROMPT_CHARS} characters that Codex takes.");
            return Err(Error::new(Code::Limit, cause, "Shorten the plan, the guidelines or the project's AGENTS.md."));
        }
        let mut spawn = self.cli.spawn(&job.site, Vec::new(), self.env(self.uses_key()))?;
        let private: Vec<_> = spawn.env.keys().filter(|name| !job.site.env.contains_key(*name)).map(quote).collect();
        let mut overrides = vec![
            format!("model_reasoning_effort={}", quote(job.effort.as_deref().unwrap_or(DEFAULT_EFFORT))),
            format!("web_search={}", quote(if job.web_search { "live" } else { "disabled" })),
            format!("shell_environment_policy.exclude=[{}]", private.join(",")),
        ];
        guard_path(&mut spawn, &job.site);
        // Commands get the job's own values back: its whole PATH, and proxies without their passwords.
        let changed = job.site.env.iter().filter(|(name, value)| spawn.env.get(*name) != Some(value));
        overrides.extend(changed.map(|(name, value)| format!("shell_environment_policy.set.{name}={}", quote(value))));

        let mut args = strings(["exec", "--json", "--ephemeral", "--skip-git-repo-check"]);
        // One of the user's rules would let its command run outside the sandbox.
        args.extend(strings(["--ignore-user-config", "--ignore-rules"]));
        let overrides = OVERRIDES.iter().map(|text| text.to_string()).chain(overrides);
        args.extend(overrides.flat_map(|text| ["-c".into(), text]));
        match &job.site.confinement {
            Some(confinement) => {
                let mut reach = Reach::new(job, confinement);
                reach.readable.extend(self.own_files(&spawn.program));
                args.extend(profile::args(&reach, confinement.network)?);
            }
            None => args.extend(strings(["-s", "danger-full-access"])),
        }
        args.extend(self.cli.model(job)?.into_iter().flat_map(|model| strings(["-m", model])));
        args.extend(self.cli.extra_args.iter().cloned().chain(["-".into()]));
        spawn.args = args;
        let reader = Box::new(stream::Stream::new(self.zone()));
        Ok(Start { spawn, confinement: None, input: prompt.into_bytes(), interactive: false, reader })
    }
}
