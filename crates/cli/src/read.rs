//! `agentloop log`, `diff` and `export`.

use std::io::IsTerminal;
use std::path::PathBuf;

use agentloop_protocol::{Doing, Part, ReadRun, Result, Role, TextPage};
use console::Style;

use crate::api::{self, Api};
use crate::args::{Run, word};
use crate::home::Home;
use crate::out::{self, note, safe, say};

#[derive(clap::Args)]
pub struct LogArgs {
    #[command(flatten)]
    run: Run,
    /// Only this cycle's sessions
    #[arg(long, value_name = "N", conflicts_with = "part")]
    cycle: Option<u32>,
    /// Only this role's sessions
    #[arg(long, value_parser = word::<Role>(&["worker", "critic", "supervisor", "fixer"]), conflicts_with = "part")]
    role: Option<Role>,
    /// The report instead: items, evidence and what to do next
    #[arg(long, group = "part")]
    report: bool,
    /// The worklog instead: what each cycle tried, and what came of it
    #[arg(long, group = "part")]
    worklog: bool,
    /// The names and output of the held-out scenarios instead
    #[arg(long, group = "part")]
    holdout: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    run: Run,
    /// Only this cycle's change, even if it was discarded
    #[arg(long, value_name = "N")]
    cycle: Option<u32>,
    /// Only this file or folder of the project
    #[arg(long)]
    path: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    run: Run,
    /// The file to write [default: agentloop-<id>.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn log(home: &Home, args: LogArgs) -> Result<()> {
    let (api, run) = args.run.find(home).await?;
    if args.holdout {
        let page: TextPage = api.get("/api/holdout", &[("id", &run.id)]).await?;
        if args.json {
            return out::json(&page);
        }
        match page.text.trim_end() {
            "" => note!("No held-out scenario has run."),
            text => say!("{}", safe(text)),
        }
        return Ok(());
    }
    let part = match (args.report, args.worklog) {
        (true, _) => Part::Report,
        (_, true) => Part::Worklog,
        _ => Part::Transcript,
    };
    let request = ReadRun { id: run.id, part, cycle: args.cycle, role: args.role, ..Default::default() };
    print(&api, request, args.json, |lines| out::write(format_args!("{}", safe(lines)))).await
}

pub async fn diff(home: &Home, args: DiffArgs) -> Result<()> {
    let (api, run) = args.run.find(home).await?;
    let request = ReadRun { id: run.id, part: Part::Diff, cycle: args.cycle, path: args.path, ..Default::default() };
    // A file or a pipe gets the patch untouched, or it would not apply.
    let terminal = std::io::stdout().is_terminal();
    let write = |lines: &str| match terminal {
        true => out::write(format_args!("{}", safe(lines).lines().map(coloured).collect::<String>())),
        false => out::write(format_args!("{lines}")),
    };
    print(&api, request, args.json, write).await
}

fn coloured(line: &str) -> String {
    let plain = Style::new();
    let colour = match line.as_bytes().first() {
        _ if ["diff --git ", "+++ ", "--- "].iter().any(|start| line.starts_with(start)) => plain.bold(),
        Some(b'+') => plain.green(),
        Some(b'-') => plain.red(),
        Some(b'@') => plain.cyan(),
        _ => plain,
    };
    format!("{}\n", colour.apply_to(line))
}

/// Reads every page, and hands `write` whole lines as they come.
async fn print(api: &Api, mut request: ReadRun, json: bool, write: impl Fn(&str)) -> Result<()> {
    let (mut text, mut empty) = (String::new(), true);
    loop {
        let page: TextPage = api.get("/api/read", &request).await?;
        empty &= page.text.is_empty();
        let whole = page.text.rfind('\n').filter(|_| !json).map(|at| text.len() + at + 1);
        text.push_str(&page.text);
        if let Some(whole) = whole {
            write(text.drain(..whole).as_str());
        }
        request.cursor = page.cursor;
        if request.cursor.is_none() {
            break;
        }
    }
    if json {
        return out::json(&TextPage { text, cursor: None });
    }
    if empty {
        note!("The {} is empty.", request.part);
    } else if !text.is_empty() {
        write(&(text + "\n"));
    }
    Ok(())
}

pub async fn export(home: &Home, args: ExportArgs) -> Result<()> {
    let (api, run) = args.run.find(home).await?;
    let page = api.open("/api/export", &[("id", &run.id)]).await?.bytes().await.map_err(api::lost)?;
    let file = args.output.unwrap_or_else(|| format!("agentloop-{}.html", run.id).into());
    std::fs::write(&file, page).doing(format_args!("write {}", file.display()))?;
    say!("Wrote {}. It plays the run back in a browser, with no server.", file.display());
    Ok(())
}
