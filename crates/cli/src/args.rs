//! The command line. `docs/cli.md` is generated from this help.

use agentloop_protocol::{Result, RunView};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

use crate::api::Api;
use crate::home::Home;
use crate::{connect, control, demo, doctor, exit, launch, read, serve, service, status, token, watch};

/// Runs coding agents in loops, a fresh one for every step, and decides from evidence what is done
#[derive(clap::Parser)]
#[command(name = "agentloop", bin_name = "agentloop", version, max_term_width = 110)]
#[command(after_help = format!("Examples:
  agentloop demo             See a loop at work; needs no account
  agentloop run              Work through this folder's PLAN.md
  agentloop serve ~/code     Let chat work on the projects in ~/code
  agentloop connect          Connect Claude or ChatGPT

A command that needs the daemon starts it. Config and state are in AGENTLOOP_HOME, or else in the platform's \
data folder; `agentloop doctor` shows where.

{}", exit::HELP))]
pub enum Command {
    /// See a loop at work on an example, with a scripted engine that spends nothing
    #[command(after_help = "Examples:
  agentloop demo
  agentloop demo --engine claude")]
    Demo(demo::Args),

    /// Work through a plan, item by item, with a critic judging each
    #[command(after_help = format!("Examples:
  agentloop run --dry-run
  agentloop run --verify \"npm test\" --stop-at 07:00
  agentloop run ~/code/invoices --plan-file export.md --engine claude --critic-engine codex

{}", exit::HELP))]
    Run(launch::PlanArgs),

    /// Give one agent one job, on a branch of its own
    #[command(after_help = "Examples:
  agentloop task \"Fix the flaky date test\" --verify \"cargo test\"
  agentloop task - --detach < bug-report.md")]
    Task(launch::TaskArgs),

    /// Improve a number, keeping only the changes that measure better
    #[command(after_help = "Examples:
  agentloop metric --goal \"Make the parser faster\" --eval \"python3 bench.py\" \\
    --metric seconds --direction lower --scope \"src/**\" --verify pytest")]
    Metric(launch::MetricArgs),

    /// Reach an end state, with workers in parallel
    #[command(after_help = "Examples:
  agentloop goal --verify \"npm test\"
  agentloop goal --goal-file docs/v2.md --holdout ../acceptance --max-workers 6")]
    Goal(launch::GoalArgs),

    /// Show what needs you, what is running and what has ended; or one run
    #[command(after_help = "Examples:
  agentloop status
  agentloop status .
  agentloop status --last 50 --json")]
    Status(status::Args),

    /// Follow a run to its end; Ctrl-C only detaches
    #[command(after_help = format!("Examples:
  agentloop watch
  agentloop watch && agentloop land

{}", exit::HELP))]
    Watch(watch::Args),

    /// Print what a run's agents said and did
    #[command(after_help = "Examples:
  agentloop log --cycle 3 --role critic
  agentloop log --report")]
    Log(read::LogArgs),

    /// Print a run's changes
    #[command(after_help = "Examples:
  agentloop diff --path src
  agentloop diff --cycle 2 > discarded.patch")]
    Diff(read::DiffArgs),

    /// Steer a run, or answer a question
    #[command(after_help = "Examples:
  agentloop say \"Use the existing CSV helper\"
  agentloop say --reply-to 12 \"Postgres\"")]
    Say(control::SayArgs),

    /// Pause a run after its current step
    #[command(after_help = "Examples:\n  agentloop pause")]
    Pause(Run),

    /// Go on with a run that is paused, or that ended unfinished
    #[command(after_help = "Examples:
  agentloop resume
  agentloop resume --max-cycles 40 --max-cost-usd 25")]
    Resume(control::ResumeArgs),

    /// End a run after its current step
    #[command(after_help = "Examples:\n  agentloop stop")]
    Stop(Run),

    /// End a run at once; its work so far is kept
    #[command(after_help = "Examples:\n  agentloop cancel")]
    Cancel(Run),

    /// Merge a run's branch into the one that it started from
    #[command(after_help = "Examples:\n  agentloop land\n  agentloop land --squash")]
    Land(control::LandArgs),

    /// Open the dashboard in a browser
    #[command(after_help = "Examples:\n  agentloop open\n  agentloop open . --print")]
    Open(connect::OpenArgs),

    /// Write a run as one HTML file that plays it back
    #[command(after_help = "Examples:\n  agentloop export --output replay.html")]
    Export(read::ExportArgs),

    /// Run the daemon in this terminal, and give chat folders to work in
    #[command(after_help = "Examples:
  agentloop serve ~/code
  agentloop serve --restart

With a daemon already running, `serve ROOT` hands it the new root and returns. To remove a root, delete it \
from `projectRoots` in config.json, and run `serve --restart`.")]
    Serve(serve::Args),

    /// Connect Claude, ChatGPT, Claude Code or Codex
    #[command(after_help = "Examples:
  agentloop connect
  agentloop connect --tunnel tailscale
  agentloop connect --local

Hosted chats need a public URL, so this starts a tunnel to the MCP port. The dashboard is never tunnelled.")]
    Connect(connect::Args),

    /// Serve the MCP tools on standard input and output, for desktop clients
    #[command(after_help = "Examples:\n  codex mcp add agentloop -- agentloop mcp")]
    Mcp,

    /// List and revoke signed-in clients, and replace keys
    #[command(after_help = "Examples:\n  agentloop token\n  agentloop token rotate")]
    Token(token::Args),

    /// Start the daemon at login, so that runs resume after a reboot
    #[command(subcommand, after_help = "Examples:\n  agentloop service install")]
    Service(service::Action),

    /// Check git, the engines, the sandbox, the ports and the config
    #[command(after_help = "Examples:\n  agentloop doctor\n\nExits 1 if something would keep a run from starting.")]
    Doctor(doctor::Args),

    /// Delete old runs, with their transcripts, branches and refs
    #[command(after_help = "Examples:\n  agentloop prune --dry-run\n  agentloop prune --older-than-days 7")]
    Prune(control::PruneArgs),

    /// Print a shell's completion script
    #[command(after_help = "Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  agentloop completions bash > ~/.local/share/bash-completion/completions/agentloop

  mkdir -p ~/.config/fish/completions
  agentloop completions fish > ~/.config/fish/completions/agentloop.fish")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Run {
    /// The start of a run's id [default: this folder's latest]
    run: Option<String>,
}

impl Run {
    pub async fn find(&self, home: &Home) -> Result<(Api, RunView)> {
        let api = Api::connect(home).await?;
        let run = api.run(self.run.as_deref()).await?;
        Ok((api, run))
    }
}

/// Reads one of the protocol's closed sets of words.
pub fn word<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.into()))
}
