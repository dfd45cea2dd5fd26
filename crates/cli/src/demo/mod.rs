//! `agentloop demo`: the real daemon in a throwaway home, driven through MCP as a chat would drive it.

pub mod engine;
mod examples;
mod script;

use std::io::IsTerminal;
use std::path::Path;

use agentloop_bridge::Client;
use agentloop_engines::Registry;
use agentloop_host::git::Git;
use agentloop_host::machine;
use agentloop_protocol::*;
use agentloop_runner::Token;
use console::style;
use serde_json::{Value, json};

use crate::api::{self, Api};
use crate::home::Home;
use crate::out::{field, say};
use crate::serve::{self, Daemon};
use crate::watch::Watcher;
use crate::{config, exit, show};

const PACE_MS: u64 = 350;

#[derive(clap::Args)]
pub struct Args {
    /// Use this real engine instead; it spends your quota
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// Follow the task, the metric loop and the goal loop too
    #[arg(long, conflicts_with = "engine")]
    all: bool,
}

pub async fn run(user: &Home, args: Args) -> Result<u8> {
    Git::new(&user.env)?.version().await?;
    let interrupted = machine::interrupted();
    let temp = tempfile::Builder::new().prefix("agentloop-demo-").tempdir().doing("make a temporary folder")?;
    let dir = user.path(temp.path())?;
    let home = Home { dir: dir.join("home"), env: user.env.clone() };
    let attended = std::io::stdout().is_terminal();

    let (config, scripted) = match &args.engine {
        Some(name) => {
            let config = config::load(user)?;
            Registry::new(&config, &user.env, None).get(name)?;
            (config, None)
        }
        None => {
            let turns = dir.join("turns");
            std::fs::create_dir(&turns).doing("make a temporary folder")?;
            let pace = if attended { PACE_MS } else { 0 };
            let words = [engine::SUBCOMMAND, &turns.to_string_lossy(), &pace.to_string()].map(str::to_owned);
            (scripted_config(&dir, &user.env), Some(words.into()))
        }
    };
    let config = with_examples(config, &dir, &user.env)?;
    serve::start_logging(tracing::Level::ERROR);
    let daemon = Daemon::start(&home, config, scripted).await?;
    let mut code = exit::DETACHED;
    let shown = tokio::select! {
        biased;
        () = interrupted => Ok(()),
        shown = present(&daemon, &home, &args, &mut code) => shown,
    };
    daemon.shutdown().await;
    shown.map(|()| code)
}

/// The sandbox is off, so no real engine may be within reach of the dashboard's launcher.
fn scripted_config(dir: &Path, env: &Env) -> Config {
    let real = Registry::new(&Config::default(), env, None).names();
    Config {
        sandbox: SandboxMode::Off,
        max_concurrent: 4,
        default_engine: Some("scripted".to_owned()),
        engine_paths: real.into_iter().map(|name| (name, dir.join("not-part-of-the-demo"))).collect(),
        ..Config::default()
    }
}

/// Keeps what `config` says about engines, and nothing that reaches outside the demo.
fn with_examples(config: Config, dir: &Path, env: &Env) -> Result<Config> {
    let (root, holdout) = (dir.join("projects"), dir.join("holdout"));
    for (example, name) in [("starter", "starter"), ("shrink", "shrink"), ("goal/project", "formatters")] {
        examples::repository(example, &root.join(name), env)?;
    }
    examples::holdout("goal/holdout", &holdout)?;
    Ok(Config {
        dashboard_port: 0,
        mcp_bridge: BridgeConfig { port: 0, ..BridgeConfig::default() },
        tunnel: None,
        notify: Notify::default(),
        projects: [(root.join("formatters"), ProjectConfig { holdout: Some(holdout), ..Default::default() })].into(),
        project_roots: vec![root],
        ..config
    })
}

fn other_kinds() -> [(&'static str, Value); 3] {
    let metric = json!({
        "project": "shrink", "goal": "Make site.css smaller", "evalCommand": "sh weigh.sh", "metric": "bytes",
        "direction": "lower", "filesInScope": ["site.css"], "threshold": 120, "maxIterations": 8,
    });
    [
        ("dispatch_task", json!({ "project": "starter", "prompt": script::TASK })),
        ("start_metric_loop", metric),
        ("start_goal_loop", json!({ "project": "formatters" })),
    ]
}

/// Sets `code` once the loops that it follows have ended.
async fn present(daemon: &Daemon, home: &Home, args: &Args, code: &mut u8) -> Result<()> {
    let attended = std::io::stdout().is_terminal();
    let api = Api::running(home)?.ok_or_else(|| api::lost(()))?;
    let chat = Client::new(daemon.ports.mcp_port, daemon.runner.token(Token::Mcp))?;
    say!("{}", style("agentloop demo").bold());
    match &args.engine {
        Some(engine) => say!("The agents are real: this spends your {engine} quota."),
        None => say!("The agents are a script: no model is called, and nothing is spent."),
    }
    say!("The daemon, the checks and the commits are real, in a temporary folder that goes at the end.");
    if attended {
        say!();
        field("Dashboard", &api.link(None));
    }

    let mut launches = vec![("start_loop", json!({ "project": "starter", "engine": args.engine }))];
    launches.extend(other_kinds().into_iter().filter(|_| args.all));
    let mut worst = exit::SUCCESS;
    for (tool, arguments) in launches {
        say!("\n{}", style(format!("Calling {tool} over MCP, as a chat would.")).dim());
        let run = launch(&chat, tool, arguments).await?;
        let mut watcher = Watcher::new(run, false);
        watcher.until_end(&api).await?;
        let run = watcher.finish();
        say!();
        show::standing(&run);
        worst = worst.max(exit::of(run.status));
    }
    *code = worst;
    if !attended {
        return Ok(());
    }

    say!();
    if args.engine.is_none() && !args.all {
        for (tool, arguments) in other_kinds() {
            launch(&chat, tool, arguments).await?;
        }
        say!("A task, a metric loop and a goal loop are now running too. See them all:");
    }
    field("Dashboard", &api.link(None));
    say!("\nCtrl-C ends the demo. Then try `agentloop doctor`, and `agentloop run` in a project with a PLAN.md.");
    std::future::pending().await
}

async fn launch(chat: &Client, tool: &str, mut arguments: Value) -> Result<RunView> {
    arguments.as_object_mut().into_iter().for_each(|arguments| arguments.retain(|_, value| !value.is_null()));
    decode(chat.call(tool, arguments).await?)
}
