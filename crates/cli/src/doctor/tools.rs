//! The programs that runs need. What counts is whether the daemon finds them, and its environment can be another
//! than this shell's: a desktop app starts it with a bare PATH.

use agentloop_engines::Registry;
use agentloop_host::git::Git;
use agentloop_host::sandbox;
use agentloop_protocol::{Config, EngineStatus, Env, Error, SandboxMode};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Level};

#[derive(Serialize, Deserialize)]
pub struct Tools {
    git: Finding,
    sandbox: Finding,
    engines: Vec<Finding>,
    default_engine: Option<String>,
}

impl Tools {
    pub async fn probe(config: &Config, env: &Env) -> Self {
        let git = async { Git::new(env)?.version().await };
        let registry = Registry::new(config, env, None);
        let engines = registry.names().into_iter().filter_map(|name| registry.get(&name).ok());
        let engines = join_all(engines.map(async |engine| describe(engine.probe().await)));
        let (git, sandbox, engines) = tokio::join!(git, confinement(config, env), engines);
        Self { git: Finding::of("git", git), sandbox, engines, default_engine: config.default_engine.clone() }
    }

    /// The daemon's findings, with `renew` as the remedy for each fault that the shell does not have.
    pub(super) fn beside(mut self, shell: &Self, renew: &str) -> Self {
        let twin = |engine: &Finding| shell.engines.iter().find(|other| other.name == engine.name);
        let engines = self.engines.iter_mut().filter_map(|engine| twin(engine).map(|twin| (engine, twin)));
        for (daemon, shell) in engines.chain([(&mut self.git, &shell.git), (&mut self.sandbox, &shell.sandbox)]) {
            if daemon.level != Level::Ok && shell.level == Level::Ok {
                daemon.detail = format!("fine in this shell, but for the running daemon: {}", daemon.detail);
                daemon.remedy = Some(renew.to_owned());
            }
        }
        self
    }

    pub(super) fn findings(self) -> Vec<Finding> {
        let wanted = |engine: &&Finding| self.default_engine.as_ref().is_none_or(|name| *name == engine.name);
        let ready = self.engines.iter().filter(wanted).any(|engine| engine.level == Level::Ok);
        let error = match &self.default_engine {
            Some(name) => Error::unavailable(
                format!("The default, {name}, is not ready."),
                "See above, or change `defaultEngine`.",
            ),
            None => Error::unavailable("None is ready.", "One is enough: see above. `agentloop demo` needs none."),
        };
        let verdict = (!ready).then(|| Finding::of("engines", Err(error)));
        [self.git, self.sandbox].into_iter().chain(self.engines).chain(verdict).collect()
    }
}

async fn confinement(config: &Config, env: &Env) -> Finding {
    if config.sandbox == SandboxMode::Off {
        let remedy = "Remove \"sandbox\": \"off\" from config.json, then run `agentloop serve --restart`.";
        return Finding::note(
            "sandbox",
            "off: agents' code can read and change all your files, and use the network",
            remedy,
        );
    }
    let proof = "tried: a command ran, and could neither read nor write where it may not";
    Finding::of("sandbox", sandbox::probe(env).await.map(|()| proof.to_owned()))
}

fn describe(status: EngineStatus) -> Finding {
    if !status.ready {
        return Finding {
            remedy: status.remedy,
            ..Finding::note(&status.name, status.problem.unwrap_or_default(), "")
        };
    }
    let billing = status.billing.map(|billing| format!("billed to: {billing}"));
    let network = (status.open_network == Some(true)).then(|| "its commands can reach the network".to_owned());
    let facts: Vec<_> = [status.version, billing, network].into_iter().flatten().collect();
    Finding::ok(&status.name, facts.join("; "))
}
