//! `agentloop status`.

use agentloop_protocol::{EngineStatus, ListRuns, NeedsYou, Page, Result, RunBrief, SandboxMode, StatusView};
use console::style;

use crate::api::Api;
use crate::home::Home;
use crate::out::{self, line, say};
use crate::show;

const MESSAGES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The start of a run's id, or . for this folder's latest [default: an overview of all]
    run: Option<String>,
    /// List the latest N runs instead of the overview
    #[arg(long, value_name = "N", conflicts_with = "run")]
    last: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let api = Api::connect(home).await?;
    if let Some(id) = &args.run {
        let run = api.run(Some(id)).await?;
        if args.json {
            return out::json(&run);
        }
        show::heading(&run);
        show::standing(&run);
        show::next_steps(&run);
    } else if let Some(count) = args.last {
        let runs = latest(&api, count).await?;
        if args.json {
            return out::json(&runs);
        }
        runs.iter().for_each(show::row);
    } else {
        let status: StatusView = api.get("/api/status", &()).await?;
        if args.json {
            return out::json(&status);
        }
        overview(&status);
    }
    Ok(())
}

async fn latest(api: &Api, count: usize) -> Result<Vec<RunBrief>> {
    let (mut runs, mut cursor) = (Vec::new(), None);
    while runs.len() < count {
        let limit = Some((count - runs.len()).min(100) as u32);
        let page: Page<RunBrief> = api.get("/api/runs", &ListRuns { limit, cursor, ..Default::default() }).await?;
        runs.extend(page.rows);
        cursor = page.cursor;
        if cursor.is_none() {
            break;
        }
    }
    Ok(runs)
}

fn overview(status: &StatusView) {
    let section = |title: &str, empty: bool, body: &dyn Fn()| {
        if !empty {
            say!("{}", style(title).bold());
            body();
            say!();
        }
    };
    let needs = &status.needs_you;
    section("Waiting on you", *needs == NeedsYou::default(), &|| {
        needs.questions.iter().for_each(|question| say!("{}", show::question(question)));
        needs.paused.iter().for_each(show::row);
        needs.unlanded.iter().for_each(show::unlanded);
    });
    let live = if status.queued > 0 { format!("Live ({} queued)", status.queued) } else { "Live".to_owned() };
    section(&live, status.live.is_empty(), &|| status.live.iter().for_each(show::row));
    section("Recent", status.recent.is_empty(), &|| status.recent.iter().for_each(show::row));
    if needs.paused.is_empty() && status.live.is_empty() && status.recent.is_empty() {
        say!("No runs yet. Write a PLAN.md in a project, and start it there with `agentloop run`.\n");
    }
    section("Messages", status.messages.is_empty(), &|| {
        for message in &status.messages[status.messages.len().saturating_sub(MESSAGES)..] {
            say!("  {}  {}: {}", style(show::time(message.at)).dim(), message.from, line(&message.text, 64));
        }
    });
    let ready: Vec<_> = status.engines.iter().filter(|engine| engine.ready).map(engine).collect();
    if ready.is_empty() {
        say!("No engine is ready: `agentloop doctor` says why.");
    } else {
        say!("Ready: {}", ready.join(", "));
    }
    if status.sandbox == SandboxMode::Off {
        say!("{}", style("The sandbox is off: agents can do all that you can.").yellow());
    }
}

fn engine(engine: &EngineStatus) -> String {
    let state = match (engine.limited_until, &engine.billing) {
        (Some(until), _) => format!("at its limit until {}", show::time(until)),
        (None, Some(billing)) => line(billing, 40),
        (None, None) => "billing unknown".to_owned(),
    };
    let network = if engine.open_network == Some(true) { ", open network" } else { "" };
    format!("{} ({state}{network})", line(&engine.name, 30))
}
