//! The daemon names arguments as MCP does. In a terminal they are flags.

use agentloop_protocol::{Caller, Error, Kind};

pub fn named(text: &str) -> String {
    // There the same words are keys.
    if text.contains("config.json") {
        return text.to_owned();
    }
    let names = [Kind::Plan, Kind::Metric, Kind::Goal].into_iter().flat_map(|kind| kind.arguments(Caller::Local));
    // Other single words could as well be the name of a file or a branch.
    let names = names.filter(|name| name.contains(char::is_uppercase) || ["verify", "protect"].contains(name));
    names.fold(text.to_owned(), |text, name| text.replace(&format!("`{name}`"), &format!("`--{}`", flag(name))))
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
