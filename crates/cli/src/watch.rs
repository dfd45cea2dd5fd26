//! `agentloop watch`, and the following that launches do: events as lines, under them a live line on a terminal.

use std::io::IsTerminal;
use std::time::Duration;

use agentloop_host::machine;
use agentloop_protocol::{Change, Event, ListEvents, Page, Result, RunView, Status};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::api::{self, Api};
use crate::args::Run;
use crate::home::Home;
use crate::out::{self, line, note, say};
use crate::{exit, flags, show};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: Run,
    /// Print only the run at its end, as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<u8> {
    let (api, run) = args.run.find(home).await?;
    follow(api, run, args.json).await
}

/// Shows a run to its end, and gives the exit code for it.
pub async fn follow(mut api: Api, run: RunView, json: bool) -> Result<u8> {
    let id = run.id.clone();
    let mut watcher = Watcher::new(run, json);
    let followed = tokio::select! {
        biased;
        () = machine::interrupted() => None,
        ended = watcher.across_restarts(&mut api) => Some(ended),
    };
    let run = watcher.finish();
    if followed.transpose()?.is_none() {
        note!("\nDetached: the run goes on. `agentloop watch {id}` follows it again.");
        note!("`agentloop stop {id}` ends it after this step, and `agentloop cancel {id}` at once.");
        return Ok(exit::DETACHED);
    }
    if json {
        out::json(&run)?;
    } else {
        say!();
        show::standing(&run);
        show::next_steps(&run);
    }
    Ok(exit::of(run.status))
}

pub struct Watcher {
    run: RunView,
    quiet: bool,
    /// Someone is looking, who can lift a pause or answer a question from another window.
    attended: bool,
    last_event: i64,
    /// The questions and remedies that have been shown, and still stand.
    shown: Vec<String>,
    bar: ProgressBar,
}

impl Watcher {
    pub fn new(run: RunView, quiet: bool) -> Self {
        let attended = !quiet && std::io::stdout().is_terminal();
        if !quiet {
            show::heading(&run);
        }
        let bar = if attended { spinner() } else { ProgressBar::hidden() };
        Self { run, quiet, attended, last_event: 0, shown: Vec::new(), bar }
    }

    pub fn finish(self) -> RunView {
        self.bar.finish_and_clear();
        self.run
    }

    async fn across_restarts(&mut self, api: &mut Api) -> Result<()> {
        loop {
            match self.until_end(api).await {
                Err(error) if error == api::lost(()) => {
                    self.bar.suspend(|| note!("The daemon went away; waiting a little for it to come back."));
                    let (home, old) = (api.home.clone(), api.ports.pid);
                    let back = || Api::running(&home).ok().flatten().filter(|api| api.ports.pid != old);
                    *api = api::eventually(back).await.ok_or(error)?;
                }
                ended => return ended,
            }
        }
    }

    pub async fn until_end(&mut self, api: &Api) -> Result<()> {
        // Subscribed before the first look, so that no change falls between the two.
        let mut stream = api.open("/api/stream", &()).await?;
        let mut unread = Vec::new();
        while !self.look(api).await? {
            while !self.concerned(&mut unread) {
                unread.extend(stream.chunk().await.ok().flatten().ok_or_else(|| api::lost(()))?);
            }
        }
        Ok(())
    }

    /// Takes the whole lines out of `unread`, and tells whether one of them is about this run.
    fn concerned(&self, unread: &mut Vec<u8>) -> bool {
        let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let lines: Vec<u8> = unread.drain(..whole).collect();
        let changes = lines.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
        let mut changes = changes.filter_map(|json| serde_json::from_slice::<Change>(json).ok());
        changes.any(|change| !change.transcript && change.run.is_none_or(|run| run == self.run.id))
    }

    /// Shows what is new, and tells whether there is nothing more to wait for.
    async fn look(&mut self, api: &Api) -> Result<bool> {
        // The run before its events, so that an ended run's last events are never missed.
        self.run = api.run(Some(&self.run.id)).await?;
        while !self.quiet {
            let request = ListEvents { run: Some(self.run.id.clone()), after: Some(self.last_event), cursor: None };
            let page: Page<Event> = api.get("/api/events", &request).await?;
            let Some(last) = page.rows.last() else { break };
            self.last_event = last.id;
            self.bar.suspend(|| page.rows.iter().for_each(|event| say!("{}", show::event(event))));
        }
        let run = &self.run;
        let stalled = run.needs_user() && matches!(run.status, Status::Paused | Status::Waiting) && run.until.is_none();
        if !run.status.is_live() || (stalled && !self.attended) {
            return Ok(true);
        }
        if self.attended {
            self.show_needs();
            self.show_progress();
        }
        Ok(false)
    }

    fn show_needs(&mut self) {
        let run = &self.run;
        let remedy = (run.status == Status::Paused).then(|| {
            let remedy = run.remedy.as_deref().map(flags::named);
            let remedy = remedy.map(|remedy| format!("  {}\n", out::safe(&remedy))).unwrap_or_default();
            format!("{remedy}  `agentloop resume {}` goes on.", run.id)
        });
        let needs: Vec<String> = run.questions.iter().map(show::question).chain(remedy).collect();
        for need in needs.iter().filter(|need| !self.shown.contains(need)) {
            self.bar.suspend(|| say!("{need}"));
        }
        self.shown = needs;
    }

    fn show_progress(&self) {
        let run = &self.run;
        let until = run.until.map(|until| format!("until {}", show::time(until)));
        let doing = run.activity.as_ref().or(run.reason.as_ref()).map(|text| line(text, 100));
        let parts: Vec<_> = show::progress(&run.brief()).into_iter().chain(until).chain(doing).collect();
        self.bar.set_elapsed(Duration::from_millis((agentloop_runner::now() - run.created_at).max(0) as u64));
        // Short of the edge, or the echo of Ctrl-C would wrap the line and leave it behind.
        let text = line(&parts.join(" · "), out::columns().saturating_sub(26).max(10));
        self.bar.set_message(format!("{} {text}", show::status(run.status)));
    }
}

/// A live line at the foot of the terminal.
fn spinner() -> ProgressBar {
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout());
    if let Ok(style) = ProgressStyle::with_template("{spinner:.cyan} {elapsed_precise:.dim} {msg}") {
        bar.set_style(style);
    }
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}
