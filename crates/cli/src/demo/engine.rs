//! The scripted engine: a hidden subcommand that plays one session of [`script`] in the current folder.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use agentloop_protocol::{Doing, Entry, EntryKind, Result, Role};
use serde_json::json;

use super::script::{self, Step};
use crate::out;

pub const SUBCOMMAND: &str = "__scripted";

#[derive(clap::Parser)]
pub struct Args {
    /// Where sessions are counted, since a discarded change leaves no trace in the workspace
    turns: PathBuf,
    /// The pause before each step, so that a person can follow
    pace_ms: u64,
}

pub fn run(args: Args) -> Result<()> {
    let mut prompt = String::new();
    std::io::stdin().read_to_string(&mut prompt).doing("read the prompt")?;
    let variable = |name| std::env::var(name).unwrap_or_default();
    let role: Role = serde_json::from_value(variable("AGENTLOOP_ROLE").into()).doing("read AGENTLOOP_ROLE")?;
    let item = variable("AGENTLOOP_ITEM").parse().ok();
    let session = format!("{}-{role}-{}", variable("AGENTLOOP_RUN"), item.unwrap_or(0));
    let turn = count(&args.turns.join(session)).doing("count the session")?;

    let project = script::PROJECTS.into_iter().find(|file| Path::new(file).exists());
    // The dashboard lets a visitor launch anything, and the script must not claim to have done it.
    let project = project.filter(|file| *file != "slug.sh" || item.is_some() || prompt.contains(script::TASK));
    let Some(steps) = project.and_then(|project| script::steps(project, role, item, turn)) else {
        return result("failed", "This engine is a script, and knows only the demo's own runs.");
    };
    for step in steps {
        std::thread::sleep(Duration::from_millis(args.pace_ms));
        if !play(step)? {
            break;
        }
    }
    Ok(())
}

/// How often this was called for `file` before.
fn count(file: &Path) -> std::io::Result<u64> {
    let mut tally = std::fs::File::options().create(true).append(true).open(file)?;
    tally.write_all(b".")?;
    Ok(tally.metadata()?.len() - 1)
}

/// Whether the session goes on.
fn play(step: &Step) -> Result<bool> {
    let read = |file| std::fs::read_to_string(file).doing(format_args!("read {file}"));
    match *step {
        Step::Say(text) => emit(EntryKind::Message, text)?,
        Step::Write(file, text) => write(file, text)?,
        Step::Append(file, text) => write(file, &(read(file)? + text))?,
        Step::Replace(file, old, new) => write(file, &read(file)?.replace(old, new))?,
        Step::Run(words) => drop(sh(words)?),
        Step::Expect(words, wanted) => {
            let got = sh(words)?;
            if got != wanted {
                let verdict = format!("VERDICT: FAIL - `{}` gives `{got}`, not `{wanted}`", words[1..].join(" "));
                emit(EntryKind::Message, &verdict)?;
                return Ok(false);
            }
        }
        Step::Done(summary) => result("done", summary)?,
        Step::Assign(tasks) => {
            let open = tasks.iter().filter(|(file, ..)| !Path::new(file).exists());
            let tasks: Vec<_> = open.map(|(_, item, task)| json!({ "item": item, "task": task })).collect();
            emit(EntryKind::Message, &json!(tasks).to_string())?;
        }
    }
    Ok(true)
}

fn write(file: &str, text: &str) -> Result<()> {
    std::fs::write(file, text).doing(format_args!("write {file}"))?;
    emit(EntryKind::Edit, file)
}

fn sh(words: &[&str]) -> Result<String> {
    let quoted = words.iter().map(|word| if word.contains(' ') { format!("'{word}'") } else { (*word).to_owned() });
    emit(EntryKind::Command, &format!("sh {}", quoted.collect::<Vec<_>>().join(" ")))?;
    let output = Command::new("sh").args(words).output().doing("run sh")?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
    emit(EntryKind::Output, &text)?;
    Ok(text)
}

fn result(status: &str, summary: &str) -> Result<()> {
    emit(EntryKind::Message, &format!("LOOP_RESULT {}", json!({ "status": status, "summary": summary })))
}

fn emit(kind: EntryKind, text: &str) -> Result<()> {
    out::json_line(&Entry::new(kind, text))
}
