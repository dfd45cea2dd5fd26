//! Commands that act on runs: `pause`, `resume`, `stop`, `cancel`, `say`, `land` and `prune`.

use agentloop_protocol::*;

use crate::api::Api;
use crate::args::Run;
use crate::home::Home;
use crate::launch::{Budgets, finite};
use crate::out::{self, note, safe, say};
use crate::{input, show};

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    run: Run,
    #[command(flatten)]
    budgets: Budgets,
    /// A plan's new total of cycles
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_cycles: Option<i64>,
    /// A metric or goal loop's new total of iterations
    #[arg(long, value_name = "N", help_heading = "Budgets")]
    max_iterations: Option<i64>,
}

#[derive(clap::Args)]
pub struct SayArgs {
    /// The message, or - for standard input
    text: String,
    /// The run to steer [default: this folder's latest]
    #[arg(long, value_name = "RUN", group = "to")]
    run: Option<String>,
    /// Answer this question; `agentloop status` lists the open ones
    #[arg(long, value_name = "ID", group = "to")]
    reply_to: Option<String>,
    /// Leave the message for chat, not for a run
    #[arg(long, group = "to")]
    chat: bool,
}

#[derive(clap::Args)]
pub struct LandArgs {
    #[command(flatten)]
    run: Run,
    /// Make one commit, authored by you
    #[arg(long)]
    squash: bool,
}

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Only runs that ended longer ago than this [default: 30]
    #[arg(long, value_name = "DAYS", value_parser = finite)]
    older_than_days: Option<f64>,
    /// Also delete runs whose work is on no other branch; that work is lost
    #[arg(long)]
    unmerged: bool,
    /// List what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn act(home: &Home, run: Run, action: Action) -> Result<()> {
    control(home, run, ControlRun { action, ..Default::default() }).await
}

pub async fn resume(home: &Home, args: ResumeArgs) -> Result<()> {
    let Budgets { max_cost_usd, max_minutes, stop_at, quota_reserve } = args.budgets;
    let (max_cycles, max_iterations, action) = (args.max_cycles, args.max_iterations, Action::Resume);
    let id = String::new();
    let request =
        ControlRun { id, action, max_cycles, max_iterations, max_cost_usd, max_minutes, stop_at, quota_reserve };
    control(home, args.run, request).await
}

async fn control(home: &Home, run: Run, request: ControlRun) -> Result<()> {
    let (api, run) = run.find(home).await?;
    let request = ControlRun { id: run.id, ..request };
    let run: RunView = api.post("/api/control", &request).await?;
    let state = match (request.action, run.status) {
        (Action::Pause, Status::Running) => "will pause after this step".to_owned(),
        (Action::Stop, Status::Running) => "will stop after this step".to_owned(),
        (Action::Cancel, Status::Running) => "is being cancelled".to_owned(),
        (_, status) => format!("is {}", show::status(status)),
    };
    say!("Run {} ({}) {state}.", run.id, out::line(&run.title, 50));
    Ok(())
}

pub async fn say(home: &Home, args: SayArgs) -> Result<()> {
    let text = input::argument(&args.text)?;
    let api = Api::connect(home).await?;
    let steered = if args.chat || args.reply_to.is_some() { None } else { Some(api.run(args.run.as_deref()).await?) };
    let request =
        SendMessage { text, kind: None, run: steered.as_ref().map(|run| run.id.clone()), reply_to: args.reply_to };
    let message: Message = api.post("/api/messages", &request).await?;
    let run = match (&steered, &message.run) {
        (None, Some(id)) => Some(api.run(Some(id)).await?),
        _ => steered.clone(),
    };
    match (&message.run, &message.reply_to) {
        (Some(id), _) if run.as_ref().is_some_and(|run| !run.status.is_live() && !run.status.is_success()) => {
            say!("Saved, but the run has ended. Its agents get it after `agentloop resume {id}`.");
        }
        (Some(run), Some(_)) => say!("Answered. The item's next worker in run {run} gets it."),
        (None, Some(_)) => say!("Answered. Chat sees it when it next asks for the status."),
        (Some(id), None) if run.as_ref().is_some_and(|run| (run.kind, run.status) == (Kind::Task, Status::Running)) => {
            say!("Saved, but a task's worker hears no message once it has started.");
            say!("To have it read, `agentloop cancel {id}` and then resume it: its edits stay.");
        }
        (Some(run), None) => say!("Sent. Later workers and critics of run {run} get it."),
        (None, None) => say!("Sent. Chat sees it when it next asks for the status."),
    }
    if let Some(run) = steered.filter(|run| !run.questions.is_empty()) {
        say!("That steers the run, and answers no question. Still open:");
        run.questions.iter().for_each(|question| say!("{}", show::question(question)));
    }
    Ok(())
}

pub async fn land(home: &Home, args: LandArgs) -> Result<()> {
    let (api, run) = args.run.find(home).await?;
    let mut run: RunView = api.post("/api/land", &LandRun { id: run.id, squash: Some(args.squash) }).await?;
    let checking = |run: &RunView| run.landing.clone().filter(|landing| landing.status == LandingStatus::Checking);
    if let Some(landing) = checking(&run) {
        note!("Running the checks on the merge with {}.", landing.into);
    }
    while checking(&run).is_some() {
        run = api.wait(&run.id).await?;
    }
    match run.landing {
        Some(landing) if landing.status == LandingStatus::Landed => {
            say!("Landed run {} {}.", run.id, safe(&show::landing(&landing)));
            Ok(())
        }
        landing => {
            let reason = landing.and_then(|landing| landing.reason).unwrap_or_default();
            // The reason's last line is its remedy.
            let (cause, remedy) = reason.rsplit_once('\n').unwrap_or(("", &reason));
            Err(Error::conflict(format!("Run {} did not land. {cause}", run.id).trim_end(), remedy.trim()))
        }
    }
}

pub async fn prune(home: &Home, args: PruneArgs) -> Result<()> {
    let request =
        Prune { older_than_days: args.older_than_days, unmerged: Some(args.unmerged), dry_run: Some(args.dry_run) };
    let pruned: Pruned = Api::connect(home).await?.post("/api/prune", &request).await?;
    if args.json {
        return out::json(&pruned);
    }
    let runs = |ids: &[String]| format!("{}: {}", text::count(ids.len(), "run"), text::list(ids, 20));
    match (pruned.runs.is_empty(), args.dry_run) {
        (true, _) => say!("Nothing to prune."),
        (false, true) => say!("Would delete {}.", runs(&pruned.runs)),
        (false, false) => say!("Deleted {}.", runs(&pruned.runs)),
    }
    if !pruned.kept.is_empty() {
        say!("Kept {}.", runs(&pruned.kept));
        match args.unmerged {
            true => say!("Their branches are checked out, or are being landed."),
            false => say!("Their work is on no other branch; --unmerged deletes them too."),
        }
    }
    Ok(())
}
