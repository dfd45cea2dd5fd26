//! `agentloop doctor`. It starts no daemon and changes nothing.

mod finding;
mod tools;
mod tunnel;

use agentloop_host::machine;
use agentloop_host::service::Service;
use agentloop_protocol::{Config, Error, Result, StateView, text};

use finding::{Finding, Level};
pub use tools::Tools;

use crate::api::Api;
use crate::home::Home;
use crate::out::{self, say};
use crate::serve::{self, listen};
use crate::{config, connect, exit};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<u8> {
    let findings = examine(home).await;
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    if args.json {
        out::json(&findings)?;
    } else {
        findings.iter().for_each(Finding::print);
        match problems {
            0 => say!("\nReady to run."),
            _ => say!("\n{} to fix before a run can start.", text::count(problems, "problem")),
        }
    }
    Ok(if problems == 0 { exit::SUCCESS } else { exit::ERROR })
}

async fn examine(home: &Home) -> Vec<Finding> {
    let loaded = config::load(home);
    let config = loaded.clone().unwrap_or_default();
    let file = home.config_file();
    let source = format!("{}{}", file.display(), if file.exists() { "" } else { " (not there; the defaults apply)" });
    let (shell, (daemon, its_tools)) = tokio::join!(Tools::probe(&config, &home.env), daemon(home, &config));
    let renew = match Service::of(&home.dir, &home.env) {
        Some(_) => "`agentloop service install` restarts the service with this shell's PATH; live runs resume.",
        None => "`agentloop serve --restart` gives it this shell's environment; live runs resume.",
    };
    let tools = its_tools.map(|tools| tools.beside(&shell, renew)).unwrap_or(shell);
    let mut findings = vec![Finding::of("config", loaded.map(|_| source)), Finding::of("disk", disk(home, &config))];
    findings.extend(tools.findings().into_iter().chain(folders(home, &config)).chain(daemon));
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

fn folders(home: &Home, config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if config.project_roots.is_empty() {
        let remedy = "Name the folder that holds yours: `agentloop serve ~/code`.";
        findings.push(Finding::note("roots", "none, so chat can reach no project", remedy));
    }
    let holdouts = config.projects.values().filter_map(|project| project.holdout.as_ref());
    let named = config.project_roots.iter().map(|root| ("root", root));
    let named = named.chain(config.projects.keys().map(|project| ("project", project)));
    for (name, folder) in named.chain(holdouts.map(|holdout| ("holdout", holdout))) {
        findings.push(match config::wide_root(home, folder).filter(|_| name == "root") {
            Some((reach, removal)) => Finding::note(name, reach, removal),
            None if folder.is_dir() => Finding::ok(name, folder.display().to_string()),
            None => Finding::note(name, format!("{} is not a folder", folder.display()), "Correct it in config.json."),
        });
    }
    findings
}

/// With the tools as the daemon finds them, if one answers.
async fn daemon(home: &Home, config: &Config) -> (Vec<Finding>, Option<Tools>) {
    let asked = match Api::running(home) {
        Ok(Some(api)) => running(&api).await,
        Ok(None) => return (stopped(home, config).await, None),
        Err(error) => Err(error),
    };
    match asked {
        Ok((findings, tools)) => (findings, Some(tools)),
        Err(error) => (vec![Finding::of("daemon", Err(error))], None),
    }
}

async fn stopped(home: &Home, config: &Config) -> Vec<Finding> {
    let (dashboard, mcp) = (config.dashboard_port, config.mcp_bridge.port);
    let free = tokio::try_join!(listen::bind(dashboard, "dashboardPort"), listen::bind(mcp, "mcpBridge.port"));
    let name = |port: u16| if port == 0 { "any free port".to_owned() } else { port.to_string() };
    let ports = free.map(|_| format!("dashboard on {}, MCP on {}", name(dashboard), name(mcp)));
    let daemon = Finding::ok("daemon", "not running; a command that needs it starts it");
    vec![daemon, Finding::of("ports", ports), tunnel::planned(config, &home.env)]
}

async fn running(api: &Api) -> Result<(Vec<Finding>, Tools)> {
    let outdated = api.is_outdated().await?;
    let asked = tokio::try_join!(
        api.get::<StateView>("/api/state", &()),
        api.post(serve::TOOLS_ROUTE, &()),
        connect::tested(api)
    );
    let restart = "`agentloop serve --restart`; live runs resume.";
    let (state, tools, connector) =
        asked.map_err(|error| if outdated { Error { remedy: restart.to_owned(), ..error } } else { error })?;
    let running = format!("{} is running (process {})", state.version, api.ports.pid);
    let daemon = if outdated {
        Finding::note(
            "daemon",
            format!("{running}, and config.json or this program has changed since it started"),
            restart,
        )
    } else {
        Finding::ok("daemon", running)
    };
    let ports = format!("dashboard on {}, MCP on {}", api.ports.dashboard_port, api.ports.mcp_port);
    Ok((vec![daemon, Finding::ok("ports", ports), tunnel::live(connector)], tools))
}
