//! `agentloop doctor`. It starts no daemon and changes nothing.

use std::time::Duration;

use agentloop_engines::Registry;
use agentloop_host::git::Git;
use agentloop_host::{machine, sandbox};
use agentloop_protocol::*;
use console::style;
use futures_util::future::join_all;
use serde::Serialize;

use crate::api::Api;
use crate::home::Home;
use crate::out::{self, hang, safe, say};
use crate::serve::listen;
use crate::{config, connect, exit};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
enum Level {
    Ok,
    /// Something optional is missing.
    Note,
    /// No run could start.
    Problem,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    level: Level,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

impl Finding {
    fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), level: Level::Ok, detail: detail.into(), remedy: None }
    }

    fn note(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Note, remedy: Some(remedy.into()), ..Self::ok(name, detail) }
    }

    fn of(name: &str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self::ok(name, detail),
            Err(error) => Self { level: Level::Problem, ..Self::note(name, error.cause, error.remedy) },
        }
    }
}

pub async fn run(home: &Home, args: Args) -> Result<u8> {
    let findings = examine(home).await;
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    if args.json {
        out::json(&findings)?;
    } else {
        findings.iter().for_each(print);
        match problems {
            0 => say!("\nReady to run."),
            _ => say!("\n{} to fix before a run can start.", text::count(problems, "problem")),
        }
    }
    Ok(if problems == 0 { exit::SUCCESS } else { exit::ERROR })
}

fn print(finding: &Finding) {
    let mark = match finding.level {
        Level::Ok => style("ok").green(),
        Level::Note => style("note").yellow(),
        Level::Problem => style("FIX").red().bold(),
    };
    say!("{mark:<4}  {:<9} {}", safe(&finding.name), hang(&safe(&finding.detail), 16));
    finding.remedy.iter().for_each(|remedy| say!("{:16}{}", "", style(hang(&safe(remedy), 16)).cyan()));
}

async fn examine(home: &Home) -> Vec<Finding> {
    let loaded = config::load(home);
    let config = loaded.clone().unwrap_or_default();
    let file = home.config_file();
    let source = format!("{}{}", file.display(), if file.exists() { "" } else { " (not there; the defaults apply)" });
    let git = async { Git::new(&home.env)?.version().await };
    let (git, sandbox, engines, daemon) =
        tokio::join!(git, confinement(home, &config), engines(home, &config), daemon(home, &config));
    let mut findings = vec![Finding::of("config", loaded.map(|_| source)), Finding::of("git", git)];
    findings.extend([Finding::of("disk", disk(home, &config)), sandbox]);
    findings.extend(engines.into_iter().chain(folders(&config)).chain(daemon));
    findings
}

fn disk(home: &Home, config: &Config) -> Result<String> {
    let free = machine::free_bytes(&home.dir)? >> 20;
    if free < config.min_free_mb {
        let cause = format!("Only {free} MB are free, and runs pause below {} (`minFreeMb`).", config.min_free_mb);
        return Err(Error::unavailable(cause, "Make room; `agentloop prune` deletes old runs."));
    }
    Ok(format!("{:.1} GB free", free as f64 / 1024.0))
}

async fn confinement(home: &Home, config: &Config) -> Finding {
    if config.sandbox == SandboxMode::Off {
        let remedy = "Remove \"sandbox\": \"off\" from config.json, then run `agentloop serve --restart`.";
        return Finding::note(
            "sandbox",
            "off: agents' code can read and change all your files, and use the network",
            remedy,
        );
    }
    let proof = "tried: a command ran, and could neither read nor write where it may not";
    Finding::of("sandbox", sandbox::probe(&home.env).await.map(|()| proof.to_owned()))
}

async fn engines(home: &Home, config: &Config) -> Vec<Finding> {
    let registry = Registry::new(config, &home.env, None);
    let engines = registry.names().into_iter().filter_map(|name| registry.get(&name).ok());
    let statuses = join_all(engines.map(async |engine| engine.probe().await)).await;
    let describe = |status: &EngineStatus| {
        if !status.ready {
            let (problem, remedy) = (status.problem.clone(), status.remedy.clone());
            return Finding { remedy, ..Finding::note(&status.name, problem.unwrap_or_default(), "") };
        }
        let billing = status.billing.as_ref().map(|billing| format!("billed to: {billing}"));
        let network = (status.open_network == Some(true)).then(|| "its commands can reach the network".to_owned());
        let facts: Vec<_> = [status.version.clone(), billing, network].into_iter().flatten().collect();
        Finding::ok(&status.name, facts.join("; "))
    };
    let mut findings: Vec<_> = statuses.iter().map(describe).collect();
    let wanted = |status: &&EngineStatus| config.default_engine.as_ref().is_none_or(|name| *name == status.name);
    if !statuses.iter().filter(wanted).any(|status| status.ready) {
        let error = match &config.default_engine {
            Some(name) => Error::unavailable(
                format!("The default, {name}, is not ready."),
                "See above, or change `defaultEngine`.",
            ),
            None => Error::unavailable("None is ready.", "One is enough: see above. `agentloop demo` needs none."),
        };
        findings.push(Finding::of("engines", Err(error)));
    }
    findings
}

fn folders(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if config.project_roots.is_empty() {
        let remedy = "Name the folder that holds yours: `agentloop serve ~/code`.";
        findings.push(Finding::note("roots", "none, so chat can reach no project", remedy));
    }
    let holdouts = config.projects.values().filter_map(|project| project.holdout.as_ref());
    let named = config.project_roots.iter().map(|root| ("root", root));
    let named = named.chain(config.projects.keys().map(|project| ("project", project)));
    for (name, folder) in named.chain(holdouts.map(|holdout| ("holdout", holdout))) {
        findings.push(match folder.is_dir() {
            true => Finding::ok(name, folder.display().to_string()),
            false => Finding::note(name, format!("{} is not a folder", folder.display()), "Correct it in config.json."),
        });
    }
    findings
}

async fn daemon(home: &Home, config: &Config) -> Vec<Finding> {
    let api = match Api::running(home) {
        Ok(Some(api)) => api,
        Ok(None) => {
            let (dashboard, mcp) = (config.dashboard_port, config.mcp_bridge.port);
            let free = tokio::try_join!(listen::bind(dashboard, "dashboardPort"), listen::bind(mcp, "mcpBridge.port"));
            let name = |port: u16| if port == 0 { "any free port".to_owned() } else { port.to_string() };
            let ports = free.map(|_| format!("dashboard on {}, MCP on {}", name(dashboard), name(mcp)));
            let daemon = Finding::ok("daemon", "not running; a command that needs it starts it");
            return vec![daemon, Finding::of("ports", ports), planned_tunnel(config)];
        }
        Err(error) => return vec![Finding::of("daemon", Err(error))],
    };
    let ask = async { tokio::try_join!(api.get::<StateView>("/api/state", &()), api.get(connect::ROUTE, &())) };
    let silent = || Err(Error::unavailable("It does not answer.", format!("End process {}.", api.ports.pid)));
    let (state, connector) = match tokio::time::timeout(PATIENCE, ask).await.unwrap_or_else(|_| silent()) {
        Ok(answers) => answers,
        Err(error) => return vec![Finding::of("daemon", Err(error))],
    };
    let running = format!("{} is running (process {})", state.version, api.ports.pid);
    let daemon = if api.is_outdated().await {
        let detail = format!("{running}, and config.json or this program has changed since it started");
        Finding::note("daemon", detail, "`agentloop serve --restart`; live runs resume.")
    } else {
        Finding::ok("daemon", running)
    };
    let ports = format!("dashboard on {}, MCP on {}", api.ports.dashboard_port, api.ports.mcp_port);
    vec![daemon, Finding::ok("ports", ports), live_tunnel(connector)]
}

fn no_tunnel() -> Finding {
    Finding::note(
        "tunnel",
        "none, so claude.ai and ChatGPT cannot reach this machine",
        "`agentloop connect` starts one.",
    )
}

fn planned_tunnel(config: &Config) -> Finding {
    match (&config.tunnel, &config.mcp_bridge.public_url) {
        (Some(tunnel), _) => {
            let detail = format!("{} is configured, and down while the daemon is", tunnel.provider);
            Finding::note("tunnel", detail, "`agentloop connect` starts and tests it.")
        }
        (None, Some(url)) => Finding::ok("tunnel", format!("your own, at {url} (not tested)")),
        (None, None) => no_tunnel(),
    }
}

fn live_tunnel(view: ConnectorView) -> Finding {
    let again = "`agentloop connect` tests it again.";
    match (view.tunnel, view.public_url) {
        (TunnelStatus::Down, _) => Finding::note("tunnel", view.problem.unwrap_or_else(|| "down".to_owned()), again),
        (TunnelStatus::Starting, _) => Finding::note("tunnel", "starting", again),
        (TunnelStatus::Up, Some(url)) => Finding::ok("tunnel", format!("up, at {url}")),
        (TunnelStatus::Off, Some(url)) => Finding::ok("tunnel", format!("your own, at {url} (not tested)")),
        (_, None) => no_tunnel(),
    }
}
