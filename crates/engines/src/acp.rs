//! Any agent that speaks the Agent Client Protocol.
//!
//! These do not confine their own commands, so the whole process runs in agentloop's sandbox, with the network on.

mod gemini;
mod opencode;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentloop_protocol::{Config, Doing, EngineStatus, Env, Error, Result, SessionJob};
use async_trait::async_trait;

use crate::cli::{Cli, plain_prompt};
use crate::reach::{SYSTEM, existing, installation, real};
use crate::{Engine, Start, Traits};

/// What agentloop knows about one agent.
pub struct Agent {
    pub name: &'static str,
    args: &'static [&'static str],
    package: Option<&'static str>,
    log_in: &'static str,
    web_search: bool,
    billing: fn(&Cli) -> Result<Option<String>>,
    /// Fills a folder that goes with the session with copies of the login and settings, and gives the variables that
    /// point the agent there. So nothing that a session writes is ever loaded by the user's own runs.
    prepare: fn(&Cli, &SessionJob, &Path) -> std::io::Result<Env>,
}

pub const BUILT_IN: [&Agent; 2] = [&gemini::AGENT, &opencode::AGENT];

const CONFIGURED: Agent = Agent {
    name: "",
    args: &[],
    package: None,
    log_in: "Log in to the engine, and give it its key or login through `env` or `readablePaths` under `engines`.",
    web_search: false,
    billing: |_| Ok(None),
    prepare: |cli, _, _| Ok(cli.own_env(&[])),
};

pub struct Acp {
    cli: Cli,
    agent: &'static Agent,
    args: Vec<String>,
}

impl Acp {
    pub fn new(name: &str, config: &Config, daemon_env: &Arc<Env>) -> Self {
        let agent = BUILT_IN.into_iter().find(|agent| agent.name == name).unwrap_or(&CONFIGURED);
        let (program, args) = match config.engines.get(name).and_then(|engine| engine.command.split_first()) {
            Some((program, args)) => (program.as_str(), args.to_vec()),
            None => (name, agent.args.iter().map(|arg| arg.to_string()).collect()),
        };
        Self { cli: Cli::new(name, program, agent.package, config, daemon_env), agent, args }
    }

    fn program(&self) -> Result<PathBuf> {
        let name = &self.cli.name;
        if self.agent.package.is_none() && self.cli.settings.command.is_empty() {
            let remedy = format!("Set `engines.{name}.command` in config.json to the program and its arguments.");
            return Err(Error::invalid(format!("The engine {name} has no command."), remedy));
        }
        let program = self.cli.find()?;
        if !self.cli.settings.allow_network {
            return Err(Error::unavailable(
                format!("The commands of {name} would share its network access, and could read its login."),
                format!("To accept that, set `engines.{name}.allowNetwork` to true in config.json."),
            ));
        }
        Ok(program)
    }
}

#[async_trait]
impl Engine for Acp {
    fn traits(&self) -> Traits {
        Traits { reports_cost: false, web_search: self.agent.web_search, needs_our_sandbox: true }
    }

    async fn probe(&self) -> EngineStatus {
        let status = match self.program() {
            Ok(program) => {
                // A configured command may be a launcher, such as `npx`, whose version is not the agent's.
                let known = self.cli.settings.command.is_empty();
                let version = if known { self.cli.version(&program).await } else { Ok(None) };
                self.cli.status(version, (self.agent.billing)(&self.cli), Ok(()))
            }
            Err(error) => self.cli.unusable(error),
        };
        EngineStatus { open_network: Some(true), ..status }
    }

    fn check_effort(&self, effort: &str) -> Result<()> {
        self.cli.check_effort(effort, &[])
    }

    fn start(&self, job: &SessionJob) -> Result<Start> {
        let program = self.program()?;
        let name = &self.cli.name;
        let home = job.site.temp.join("engine");
        let own = (self.agent.prepare)(&self.cli, job, &home).doing(format!("prepare a home for {name}"))?;
        let args = self.args.iter().chain(&self.cli.extra_args).cloned().collect();
        let mut spawn = self.cli.spawn(&job.site, args, own)?;

        let mut confinement = job.site.confinement.clone();
        if let Some(confinement) = &mut confinement {
            let authorities = ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"];
            let authorities = authorities.into_iter().filter_map(|name| self.cli.var(name)).map(PathBuf::from);
            confinement.network = true;
            confinement.readable.extend(installation(&program));
            confinement.readable.extend(existing(authorities.collect()));
            confinement.readable.extend(self.cli.settings.readable_paths.iter().cloned());
            confinement.writable.extend(self.cli.settings.writable_paths.iter().cloned());
            // A version manager's shim goes by the name of its link, but the link may lie in a hidden folder.
            let mut open = confinement.readable.iter().map(PathBuf::as_path).chain(SYSTEM.iter().map(Path::new));
            if !open.any(|folder| program.starts_with(folder)) {
                spawn.program = real(&program).unwrap_or(program);
            }
        }
        let (reader, input) = stream::Stream::open(stream::Session {
            engine: name.clone(),
            log_in: self.agent.log_in,
            dir: job.site.dir.to_string_lossy().into(),
            prompt: plain_prompt(&job.prompt),
            model: self.cli.model(job)?.map(String::from),
            read_only: job.read_only,
        });
        Ok(Start { spawn, confinement, input, interactive: true, reader: Box::new(reader) })
    }
}

/// Copies those of `names` that exist.
fn copy(from: &Path, to: &Path, names: &[&str]) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    let mut present = names.iter().filter(|name| from.join(name).is_file());
    present.try_for_each(|name| std::fs::copy(from.join(name), to.join(name)).map(drop))
}
