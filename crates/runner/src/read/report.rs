//! A run's report and its worklog, as Markdown. Agents' words are always quoted.

use agentloop_protocol::{CheckResult, Confined, Cycle, ItemStatus, Kind, LandingStatus, RunView, Status, text};

pub(crate) fn cycle_word(kind: Kind) -> &'static str {
    if matches!(kind, Kind::Metric | Kind::Goal) { "Iteration" } else { "Cycle" }
}

#[derive(Default)]
struct Doc(String);

impl Doc {
    fn heading(&mut self, heading: &str) {
        self.0 += &format!("\n## {heading}\n\n");
    }

    fn fact(&mut self, label: &str, value: Option<impl std::fmt::Display>) {
        if let Some(value) = value {
            self.0 += &format!("- {label}: {}\n", value.to_string().trim().replace('\n', "\n  > "));
        }
    }

    fn quote(&mut self, label: &str, words: Option<&str>) {
        self.fact(label, words.map(str::trim).filter(|words| !words.is_empty()).map(|words| format!("\"{words}\"")));
    }
}

fn short(commit: &str) -> &str {
    commit.get(..12).unwrap_or(commit)
}

fn colour(check: &CheckResult) -> String {
    match check.exit_code {
        _ if check.passed => "green".into(),
        _ if check.timed_out => "RED (timed out)".into(),
        Some(code) => format!("RED (exit {code})"),
        None => "RED".into(),
    }
}

pub(super) fn report(run: &RunView, cycles: &[Cycle]) -> String {
    let mut doc = Doc(format!("# {}\n\n", run.title));
    doc.fact("Status", Some(format!("{} ({} {})", run.status, run.kind, run.id)));
    doc.fact("Why", run.reason.as_ref());
    if run.kind == Kind::Task {
        doc.quote("The worker says", run.summary.as_deref());
    } else {
        doc.fact("Result", run.summary.as_ref());
    }
    doc.fact("Project", run.project.as_ref());
    doc.fact("Branch", run.branch.as_ref());
    let check = run
        .verify
        .as_ref()
        .map(|verify| format!("`{verify}` is {}", run.check.as_ref().map_or("still to run".into(), colour)));
    doc.fact("Check", Some(check.unwrap_or_else(|| "none; the daemon ran no tests".into())));
    let loud = |red: bool| {
        if red && run.check.as_ref().is_some_and(|check| check.passed) {
            "RED, THOUGH THE CHECK IS GREEN: "
        } else {
            ""
        }
    };
    doc.fact("Holdout", run.holdout.as_ref().map(|holdout| format!("{}{holdout}", loud(!holdout.passed()))));
    doc.fact(
        "Sandbox",
        (run.confinement != Confined::Full)
            .then(|| if run.confinement == Confined::Off { "off" } else { "on, with the network open" }),
    );
    doc.fact(&format!("{}s", cycle_word(run.kind)), run.max_cycles.map(|most| format!("{} of {most}", run.cycles)));
    doc.fact("Cost", run.cost_usd.map(|cost| format!("${cost:.2}")));
    doc.fact("Tokens", run.tokens);
    run.notes.iter().for_each(|note| doc.fact("Note", Some(note)));

    doc.heading("What to do next");
    doc.0 += &format!("{}\n", advice(run));
    run.questions.iter().for_each(|question| doc.quote(&format!("Question {}", question.id), Some(&question.text)));

    if !run.items.is_empty() {
        doc.heading("Items");
    }
    for (index, item) in run.items.iter().enumerate() {
        let done = item.status == ItemStatus::Done;
        let facts = [
            Some(item.status.to_string()),
            (item.tries > 0).then(|| format!("{} {}", item.tries, if item.tries == 1 { "try" } else { "tries" })),
            item.check_passed.map(|passed| format!("check {}", if passed { "green" } else { "red" })),
            item.diffstat.as_ref().map(ToString::to_string),
            item.checkpoint
                .as_ref()
                .map(|commit| format!("{} {}", if done { "checkpoint" } else { "work kept as" }, short(commit))),
        ];
        doc.0 += &format!(
            "{}. {} ({})\n",
            index + 1,
            item.title,
            facts.into_iter().flatten().collect::<Vec<_>>().join("; ")
        );
        doc.0.extend(item.verdict.iter().flat_map(|verdict| verdict.lines()).map(|line| format!("   > {line}\n")));
    }
    if let Some(last) = cycles.last().filter(|_| !run.status.is_success()) {
        entry(&mut doc, run.kind, last);
    }
    doc.0
}

fn advice(run: &RunView) -> String {
    let land = if run.landable { " Read the diff, and land it if it is what you want." } else { "" };
    match (&run.landing, run.status) {
        (Some(landing), _) if landing.status == LandingStatus::Landed => {
            format!("Nothing: it has landed on {}.", landing.into)
        }
        (Some(landing), _) => {
            landing.reason.clone().unwrap_or_else(|| format!("Wait: the merge into {} is being checked.", landing.into))
        }
        (_, status) if status.is_live() => match &run.remedy {
            Some(remedy) => remedy.clone(),
            None if run.questions.is_empty() => "Nothing: it goes on by itself.".into(),
            None => "Answer its questions. It goes on with other items meanwhile.".into(),
        },
        (_, Status::Done | Status::Passed) if !run.landable => "Nothing: it is finished.".into(),
        (_, Status::Done | Status::Passed) => land.trim().into(),
        (_, Status::Partial | Status::Stuck) => {
            format!("Tell it how to get past what blocked it, and resume it.{land}")
        }
        _ => format!("Resume it to go on from where it stopped, with new budgets if need be.{land}"),
    }
}

/// Every cycle; in a goal loop, the ledger.
pub(crate) fn worklog(run: &RunView, cycles: &[Cycle]) -> String {
    let mut doc = Doc(format!("# Worklog: {}\n", run.title));
    cycles.iter().for_each(|cycle| entry(&mut doc, run.kind, cycle));
    if !run.status.is_live() {
        doc.heading("Summary");
        doc.fact("Status", Some(run.status));
        doc.fact("Result", run.summary.as_ref());
        doc.fact("Why", run.reason.as_ref());
    }
    doc.0
}

fn entry(doc: &mut Doc, kind: Kind, cycle: &Cycle) {
    let item = cycle.item.map(|item| format!(", item {item}")).unwrap_or_default();
    doc.heading(&format!("{} {}{item}: {}", cycle_word(kind), cycle.number, cycle.outcome));
    doc.fact("On", Some(&cycle.title).filter(|_| kind != Kind::Metric || cycle.worker.is_none()));
    doc.quote("The worker says", cycle.worker.as_deref());
    doc.fact("Change", cycle.diffstat.as_ref());
    doc.fact("Check", cycle.check.as_ref().map(colour));
    // A try that the check alone failed has its output as the result.
    let output = cycle.check.as_ref().filter(|check| !check.passed && (kind == Kind::Task || cycle.verdict.is_some()));
    doc.quote(
        "Its output",
        output.and_then(|check| check.output.as_deref()).map(|output| text::ends(output, 2_000)).as_deref(),
    );
    doc.fact("Holdout", cycle.holdout.as_ref());
    doc.fact("Measured", cycle.value);
    let others = cycle
        .metrics
        .as_ref()
        .map(|metrics| metrics.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>());
    doc.fact("Other metrics", others.map(|others| text::list(&others, 20)));
    doc.fact("Verdict", cycle.verdict.as_ref());
    doc.quote(if cycle.verdict.is_some() { "Because" } else { "Result" }, cycle.detail.as_deref());
    doc.fact("Checkpoint", cycle.checkpoint.as_deref().map(short));
    doc.fact("Kept as", cycle.kept.as_deref().filter(|_| cycle.checkpoint.is_none()).map(short));
}
