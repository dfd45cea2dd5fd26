//! `agentloop serve`.

pub mod background;
mod daemon;
pub mod listen;

use std::io::IsTerminal;
use std::path::PathBuf;

use agentloop_host::machine;
use agentloop_protocol::{Error, Result};
use agentloop_runner::Token;
use console::style;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use daemon::{CURRENT_ROUTE, Daemon, ROTATE_ROUTE, SHUTDOWN_ROUTE, TOOLS_ROUTE, identity};

use crate::api::{self, Api};
use crate::config;
use crate::connect::claude_line;
use crate::home::Home;
use crate::out::{field, note, say, verbatim};

#[derive(clap::Args)]
pub struct Args {
    /// Folders under which chat may read and work; saved in config.json
    #[arg(value_name = "ROOT")]
    roots: Vec<PathBuf>,
    /// End the running daemon; live runs resume at its next start
    #[arg(long, conflicts_with_all = ["roots", "restart"])]
    stop: bool,
    /// Start the daemon afresh, in the background or as its service, to apply a changed config or an upgrade
    #[arg(long)]
    restart: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    if args.stop {
        say!("{}", if stop(home).await? { "Stopped the daemon." } else { "No daemon is running." });
        return Ok(());
    }
    let roots = args.roots.iter().map(|root| folder(home, root)).collect::<Result<Vec<_>>>()?;
    if !roots.is_empty() {
        config::save_roots(home, &roots)?;
    }
    for (reach, removal) in roots.iter().filter_map(|root| config::wide_root(home, root)) {
        note!("Saved the root {reach}.\n{removal}");
    }
    let config = config::load(home)?;
    if args.restart {
        return background::restart(home).await.map(drop);
    }
    outlast_the_dead(home).await;
    if let Some(api) = Api::running(home)? {
        if roots.is_empty() {
            let cause = format!("A daemon is already running on {} (process {}).", home.dir.display(), api.ports.pid);
            let remedy = "See it with `agentloop open`, or end it with `agentloop serve --stop`.";
            return Err(Error::conflict(cause, remedy));
        }
        api.post::<()>(daemon::ROOTS_ROUTE, &roots).await?;
        for root in &roots {
            say!("The daemon is already running. Chat may now work under {}.", root.display());
        }
        return Ok(());
    }

    start_logging(Level::INFO);
    // Listening before the first client can see the daemon, and so signal it.
    let interrupted = machine::interrupted();
    let daemon = Daemon::start(home, config, None).await?;
    announce(&daemon);
    tokio::select! {
        () = interrupted => {}
        () = daemon.asked_to_stop.notified() => {}
    }
    tracing::info!("stopping; live runs resume at the next start");
    daemon.shutdown().await;
    Ok(())
}

/// A child that a killed daemon was just starting holds its lock and its ports until the child's own program runs.
async fn outlast_the_dead(home: &Home) {
    let lingers = || home.ports().is_some_and(|ports| machine::is_gone(ports.pid));
    if lingers() {
        note!("Waiting for the last daemon's processes to let go of its home.");
        api::eventually(|| (!lingers()).then_some(())).await;
    }
}

fn folder(home: &Home, given: &std::path::Path) -> Result<PathBuf> {
    let root = home.path(given)?;
    if !root.is_dir() {
        let remedy = "Name the folder that holds your projects, such as ~/code.";
        return Err(Error::invalid(format!("{} is not a folder.", root.display()), remedy));
    }
    Ok(root)
}

/// Whether there was a daemon to stop.
pub async fn stop(home: &Home) -> Result<bool> {
    let Some(api) = Api::running(home)? else { return Ok(false) };
    api.shut_down().await?;
    let stuck = || Error::unavailable("The daemon did not stop.", format!("End process {} yourself.", api.ports.pid));
    let gone = || !home.locked() || home.ports().is_some_and(|ports| ports.pid != api.ports.pid);
    api::eventually(|| gone().then_some(true)).await.ok_or_else(stuck)
}

/// Only our own crates log: rmcp's lines can hold a request's URL, and with it the key.
pub fn start_logging(level: Level) {
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
    // Reporting that the log cannot be written would panic, on a closed terminal or a full disk.
    let lines = lines.log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("agentloop", level)).init();
}

fn announce(daemon: &Daemon) {
    let Daemon { runner, ports, .. } = daemon;
    let version = env!("CARGO_PKG_VERSION");
    let mcp = agentloop_bridge::local_url(ports.mcp_port);
    if !std::io::stdout().is_terminal() {
        tracing::info!("agentloop {version}: dashboard on http://127.0.0.1:{}, MCP on {mcp}", ports.dashboard_port);
        return;
    }
    let roots: Vec<_> = runner.config().project_roots.iter().map(|root| root.display().to_string()).collect();
    say!(
        "{} is running. Ctrl-C stops it; live runs resume at the next start.\n",
        style(format!("agentloop {version}")).bold()
    );
    field("Dashboard", &api::link(ports, None, &runner.token(Token::Dashboard)));
    verbatim("Claude Code", &claude_line(&mcp, &runner.token(Token::Mcp)));
    field("Other chats", "agentloop connect");
    if roots.is_empty() {
        field("Roots", "none, so chat can reach no project; add one with `agentloop serve FOLDER`");
    } else {
        field("Roots", &roots.join("\n"));
    }
    say!();
}
