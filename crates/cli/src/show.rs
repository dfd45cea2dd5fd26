//! How runs, items and events read in a terminal.

use agentloop_protocol::*;
use console::{Style, StyledObject, measure_text_width, style};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::flags;
use crate::out::{columns, field, hang, line, safe, say};

const TITLE_WIDTH: usize = 72;

pub fn status(status: Status) -> StyledObject<String> {
    let plain = Style::new();
    let colour = match status {
        Status::Done | Status::Passed => plain.green(),
        Status::Running => plain.cyan(),
        Status::Waiting | Status::Paused | Status::Partial | Status::Incomplete | Status::Maxed => plain.yellow(),
        Status::Stuck | Status::Failed => plain.red(),
        Status::Queued | Status::Cancelled => plain.dim(),
    };
    colour.apply_to(status.to_string())
}

fn local(at: Millis) -> ZonedDateTime {
    Timestamp::from_millisecond(at).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// The time of day, with the date unless it is today's.
pub fn time(at: Millis) -> String {
    let at = local(at);
    at.strftime(if at.date() == ZonedDateTime::now().date() { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

pub fn duration(millis: i64) -> String {
    match millis.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Five significant digits, with no exponent.
fn number(value: f64) -> String {
    let places = if value == 0.0 { 0 } else { (4.0 - value.abs().log10().floor()).clamp(0.0, 15.0) as usize };
    let text = format!("{value:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

fn metric(standing: &LoopStatus) -> Option<String> {
    let (baseline, name) = (standing.baseline?, line(&standing.metric, 30));
    Some(format!("{name} {} → {}", number(baseline), number(standing.best.unwrap_or(baseline))))
}

pub fn commit(sha: &str) -> &str {
    sha.get(..8).unwrap_or(sha)
}

/// How far a run has come, and at what cost.
pub fn progress(run: &RunBrief) -> Vec<String> {
    let items = run.items_done.zip(run.items_total).map(|(done, total)| format!("{done}/{total} done"));
    let blocked = run.items_blocked.filter(|blocked| *blocked > 0).map(|blocked| format!("{blocked} blocked"));
    let cost = run.cost_usd.map(|cost| format!("${cost:.2}"));
    let landed = (run.landed == Some(true)).then(|| "landed".to_owned());
    [items, blocked, run.loop_status.as_ref().and_then(metric), cost, landed].into_iter().flatten().collect()
}

/// A run in a list.
pub fn row(run: &RunBrief) {
    let facts = run.project.iter().map(|project| line(project, 24)).chain(progress(run));
    let facts: Vec<_> = facts.chain(run.ended_at.map(time)).collect();
    let (kind, title) = (run.kind.to_string(), line(&run.title, 44));
    say!(
        "  {}  {:<10}  {kind:<6}  {title}  {}",
        style(&run.id).bold(),
        status(run.status),
        style(facts.join(" · ")).dim()
    );
    if run.status.is_live() {
        let until = run.until.map(|until| format!("Until {}.", time(until)));
        let remedy = run.remedy.as_ref().filter(|_| run.status == Status::Paused);
        for text in [run.reason.as_ref().or(run.activity.as_ref()), until.as_ref(), remedy].into_iter().flatten() {
            say!("      {}", hang(&line(&flags::named(text), 400), 6));
        }
    }
}

/// A run in a list, with why its landing was refused.
pub fn unlanded(run: &RunBrief) {
    row(run);
    run.reason.iter().chain(&run.remedy).for_each(|text| say!("      {}", hang(&safe(text), 6)));
}

pub fn event(event: &Event) -> String {
    let colour = match event.kind {
        EventKind::Checkpoint | EventKind::Landed => Style::new().green(),
        EventKind::Warning | EventKind::Waiting | EventKind::NeedsUser => Style::new().yellow(),
        EventKind::Launched | EventKind::Progress | EventKind::Ended => Style::new(),
    };
    format!(
        "{}  {}",
        style(local(event.at).strftime("%H:%M:%S")).dim(),
        colour.apply_to(hang(&line(&flags::named(&event.text), 400), 10))
    )
}

pub fn question(question: &Question) -> String {
    let asker = match (&question.run, question.item) {
        (Some(run), Some(item)) => format!("{run}, item {item},"),
        (Some(run), None) => run.clone(),
        (None, _) => "Chat".to_owned(),
    };
    let text = hang(&safe(question.text.trim()), 6);
    let answer = format!("agentloop say --reply-to {} \"your answer\"", question.id);
    format!("  {}\n      {text}\n      {}", style(format!("{asker} asks:")).yellow(), style(answer).cyan())
}

pub fn heading(run: &RunView) {
    let project = run.project.as_ref().map(|project| format!(" in {}", line(project, 40))).unwrap_or_default();
    let about = format!("{} run {}{project}, on {}", run.kind, run.id, line(&run.engine, 30));
    say!("{}  {}", style(line(&run.title, TITLE_WIDTH)).bold(), style(about).dim());
}

/// Where a run stands, the evidence, and what to do next.
pub fn standing(run: &RunView) {
    say!("{}", status(run.status).bold());
    // An open question brings its own remedy, below.
    let remedy = run.remedy.as_ref().filter(|_| run.status != Status::Waiting || run.questions.is_empty());
    run.reason.iter().chain(remedy).for_each(|text| say!("{}", hang(&safe(&flags::named(text.trim())), 0)));
    items(&run.items);
    say!();
    let check = run.verify.as_ref().map(|verify| match &run.check {
        Some(check) => format!("{}: {verify}", if check.passed { "green" } else { "RED" }),
        None => format!("not run yet: {verify}"),
    });
    let standing = run.loop_status.as_ref().and_then(|standing| {
        let threshold = standing.threshold.map(|value| format!(", threshold {}", number(value)));
        Some(metric(standing)? + &threshold.unwrap_or_default())
    });
    let sandbox = match run.confinement {
        Confined::Full => None,
        Confined::Network => Some("files only: this engine's commands can reach the network".to_owned()),
        Confined::Off => Some("off".to_owned()),
    };
    for (label, value) in [
        ("Now", run.activity.clone()),
        ("Until", run.until.map(time)),
        ("Summary", run.summary.clone().filter(|summary| standing.is_none() && Some(summary) != run.reason.as_ref())),
        ("Metric", standing),
        ("Check", check),
        ("Holdout", run.holdout.as_ref().map(ToString::to_string)),
        ("Spent", spent(run)),
        ("Branch", run.branch.clone()),
        ("Landing", run.landing.as_ref().map(landing)),
        ("Sandbox", sandbox),
    ] {
        value.inspect(|value| field(label, value));
    }
    run.notes.iter().for_each(|note| field("Note", &flags::named(note)));
    if run.status.is_live() {
        run.questions.iter().for_each(|asked| say!("\n{}", question(asked)));
    }
}

pub fn next_steps(run: &RunView) {
    let landed = run.landing.as_ref().is_some_and(|landing| landing.status != LandingStatus::Refused);
    let ended = !run.status.is_live();
    let steps = [
        ("watch", "follow it", !ended && run.status != Status::Paused),
        ("log", "read what the agents did", ended && !run.status.is_success()),
        ("resume", "go on", run.status == Status::Paused || (ended && !run.status.is_success() && !landed)),
        ("diff", "review the work", run.landable),
        ("land", "merge it", run.landable),
    ];
    for (at, (command, purpose, _)) in steps.iter().filter(|(.., fits)| *fits).enumerate() {
        let command = style(format!("agentloop {:<width$}", format!("{command} {}", run.id), width = run.id.len() + 7));
        say!("{}  {}  {}", if at == 0 { "\n" } else { "" }, command.cyan(), style(purpose).dim());
    }
}

pub fn landing(landing: &Landing) -> String {
    match (landing.status, &landing.commit) {
        (LandingStatus::Checking, _) => format!("checking the merge with {}", landing.into),
        (LandingStatus::Landed, Some(sha)) => format!("on {} as {}", landing.into, commit(sha)),
        (LandingStatus::Landed, None) => format!("on {}", landing.into),
        (LandingStatus::Refused, _) => format!("refused: {}", landing.reason.as_deref().unwrap_or_default()),
    }
}

fn spent(run: &RunView) -> Option<String> {
    let unit = if matches!(run.kind, Kind::Metric | Kind::Goal) { "iteration" } else { "cycle" };
    let cycles = match run.max_cycles {
        _ if run.kind == Kind::Task => None,
        Some(most) => Some(format!("{} of {}", run.cycles, text::count(most as usize, unit))),
        None => Some(text::count(run.cycles as usize, unit)),
    };
    let took = run.ended_at.map(|ended| duration(ended - run.created_at));
    let (cost, tokens) = (run.cost_usd.map(|cost| format!("${cost:.2}")), run.tokens.map(|n| format!("{n} tokens")));
    let parts: Vec<_> = [cycles, took, cost, tokens].into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn items(items: &[ItemView]) {
    let width = items.len().to_string().len();
    for (at, item) in items.iter().enumerate() {
        let word = style(item.status.to_string());
        let word = match item.status {
            ItemStatus::Open => word.dim(),
            ItemStatus::Active => word.cyan(),
            ItemStatus::Asking => word.yellow(),
            ItemStatus::Done => word.green(),
            ItemStatus::Blocked => word.red(),
        };
        let facts = [
            (item.tries > 1).then(|| format!("{} tries", item.tries)),
            item.diffstat.as_ref().map(ToString::to_string),
            item.checkpoint.as_deref().map(|sha| commit(sha).to_owned()),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let (title, column) = (line(&item.title, TITLE_WIDTH), width + 13);
        let fits = column + measure_text_width(&title) + 2 + measure_text_width(&facts) <= columns();
        let gap = if fits { "  ".to_owned() } else { format!("\n{:column$}", "") };
        let facts = if facts.is_empty() { facts } else { format!("{gap}{}", style(facts).dim()) };
        say!("{}  {:>width$}. {word:<7}  {title}{facts}", if at == 0 { "\n" } else { "" }, at + 1);
        if let (ItemStatus::Blocked, Some(why)) = (item.status, &item.verdict) {
            say!("{:column$}{}", "", hang(&line(why, 400), column));
        }
    }
}

pub fn dry_run(dry: &DryRun) {
    let project = dry.project.as_ref().map(|project| format!(" in {}", line(project, 40))).unwrap_or_default();
    let title = if dry.title.is_empty() { "Untitled" } else { &dry.title };
    say!("{}  {}", style(line(title, TITLE_WIDTH)).bold(), style(format!("{} run{project}", dry.kind)).dim());
    items(&dry.items);
    say!();
    let suggestion = dry.suggested_verify.as_ref().map(|verify| format!("none; try --verify \"{verify}\""));
    let unit = if dry.kind == Kind::Plan { "cycle" } else { "iteration" };
    for (label, value) in [
        ("Engine", dry.engine.clone()),
        ("Setup", dry.setup.clone()),
        ("Check", dry.verify.clone().or(suggestion)),
        ("At most", dry.max_cycles.filter(|_| dry.kind != Kind::Task).map(|most| text::count(most as usize, unit))),
    ] {
        value.inspect(|value| field(label, value));
    }
    dry.notes.iter().for_each(|note| field("Note", &flags::named(note)));
    dry.problems.iter().for_each(|problem| field("Problem", &flags::named(problem)));
    match dry.problems.is_empty() {
        true => say!("\nThis would start. Nothing was changed or spent."),
        false => say!("\n{} Nothing was changed or spent.", style("This would be refused.").red()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        let shown = [0.0, 1200.0, 123_456.7, -0.000_123_456_7, 2.5].map(number);
        assert_eq!(shown, ["0", "1200", "123457", "-0.00012346", "2.5"]);
        assert_eq!([-5, 59_999, 61_000, 7_500_000].map(duration), ["0s", "59s", "1m 01s", "2h 05m"]);
    }
}
