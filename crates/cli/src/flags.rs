//! The daemon names arguments as MCP does. In a terminal they are flags.

use agentloop_protocol::{Caller, Error, Kind};

/// What has no flag of the same name, and how a terminal says it.
const PHRASES: [(&str, &str); 9] = [
    ("Pass its text as `plan`, name a file with `planFile`", "Name a file with `planFile`"),
    ("Pass its text as `goal`, name a file with `goalFile`", "Name a file with `goalFile`"),
    ("`autoCheckpoint: false`", "`autoCheckpoint`"),
    ("need a `project`", "need a project"),
    ("`prompt` is ", "The prompt is "),
    ("`plan` is ", "The plan is "),
    ("`goal` is ", "The goal is "),
    ("`text` is ", "The message is "),
    (" needs: project, goal, evalCommand, metric, direction, filesInScope.", " needs a value for each of its flags."),
];
/// Beside those of the launches.
const OTHERS: [&str; 4] = ["olderThanDays", "cycle", "role", "path"];

pub fn named(text: &str) -> String {
    let text = PHRASES.iter().fold(text.to_owned(), |text, (daemon, terminal)| text.replace(daemon, terminal));
    text.split_inclusive(". ").map(sentence).collect()
}

fn sentence(text: &str) -> String {
    let mut names = [Kind::Plan, Kind::Metric, Kind::Goal].map(|kind| kind.arguments(Caller::Local)).concat();
    names.retain(|name| !["project", "plan"].contains(name));
    names.into_iter().chain(OTHERS).fold(text.to_owned(), |changed, name| {
        let quoted = format!("`{name}`");
        if is_argument(name, &quoted, text) {
            changed.replace(&quoted, &format!("`--{}`", flag(name)))
        } else {
            changed
        }
    })
}

/// A single word could as well be a file, a branch or a key of the config, so the sentence must show what it is.
fn is_argument(name: &str, quoted: &str, sentence: &str) -> bool {
    let Some((before, after)) = sentence.split_once(quoted) else { return false };
    match name {
        _ if name.contains(char::is_uppercase) => true,
        "verify" | "protect" => !sentence.contains("config.json"),
        "model" if before.ends_with("use, with ") => true,
        _ => before.is_empty() || (before.to_lowercase().contains("leave ") && after.contains(" out")),
    }
}

pub fn in_error(error: Error) -> Error {
    Error { cause: named(&error.cause), remedy: named(&error.remedy), ..error }
}

fn flag(name: &str) -> String {
    if name == "autoCheckpoint" {
        return "no-checkpoint".to_owned();
    }
    name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase())).collect()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn arguments_become_flags_and_other_names_stay() {
        for (daemon, terminal) in [
            ("Pass its text as `plan`, name a file with `planFile`.", "Name a file with `--plan-file`."),
            ("Give it `autoCheckpoint: false`.", "Give it `--no-checkpoint`."),
            ("Pass `createProject`, or edit config.json.", "Pass `--create-project`, or edit config.json."),
            ("Pass `verify`. Or set `verify` in config.json.", "Pass `--verify`. Or set `verify` in config.json."),
            ("Leave `cycle` or `role` out.", "Leave `--cycle` or `--role` out."),
            ("No. `polish` needs changes undone.", "No. `--polish` needs changes undone."),
            ("`olderThanDays` is -1.", "`--older-than-days` is -1."),
            ("`text` is empty.", "The message is empty."),
            ("The branch `research` exists already.", "The branch `research` exists already."),
        ] {
            assert_eq!(named(daemon), terminal);
        }
    }

    #[test]
    fn every_argument_of_a_launch_has_a_flag() {
        let program = crate::args::Command::command();
        for (kind, name) in [(Kind::Task, "task"), (Kind::Plan, "run"), (Kind::Metric, "metric"), (Kind::Goal, "goal")]
        {
            let arguments = program.find_subcommand(name).unwrap().get_arguments();
            let flags: Vec<_> = arguments
                .flat_map(|flag| flag.get_all_aliases().into_iter().flatten().chain(flag.get_long()))
                .collect();
            for argument in
                kind.arguments(Caller::Local).into_iter().filter(|name| !["prompt", "project"].contains(name))
            {
                assert!(flags.contains(&flag(argument).as_str()), "`{name}` lacks {argument}");
            }
        }
    }
}
