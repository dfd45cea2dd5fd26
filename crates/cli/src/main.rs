//! The `agentloop` program: arguments, config and wiring.

mod api;
mod args;
mod config;
mod connect;
mod control;
mod demo;
mod doctor;
mod exit;
mod flags;
mod home;
mod input;
mod launch;
mod out;
mod read;
mod serve;
mod service;
mod show;
mod status;
mod token;
mod watch;

use std::process::ExitCode;

use agentloop_host::keeper;
use agentloop_protocol::{Action, Doing, Result};
use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

use crate::args::Command;
use crate::home::Home;

/// The daemon mostly waits, and each thread costs memory.
const MOST_THREADS: usize = 4;

fn main() -> ExitCode {
    let words = || std::env::args_os().skip(1);
    // The hidden subcommands stay out of clap, which would offer them in completions. Every job starts through the
    // keeper, so it pays for no runtime either.
    let outcome = match words().next() {
        Some(word) if word == keeper::SUBCOMMAND => std::process::exit(keeper::main(words().skip(1).collect())),
        Some(word) if word == demo::engine::SUBCOMMAND => {
            demo::engine::run(Parser::parse_from(words())).map(|()| exit::SUCCESS)
        }
        _ => run(Command::parse()),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        out::error(&error);
        exit::ERROR
    }))
}

fn run(command: Command) -> Result<u8> {
    let runtime = if matches!(command, Command::Serve(_) | Command::Demo(_)) {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Builder::new_multi_thread().worker_threads(cores.clamp(2, MOST_THREADS)).enable_all().build()
    } else {
        Builder::new_current_thread().enable_all().build()
    };
    let runtime = runtime.doing("start the runtime")?;
    let outcome = runtime.block_on(dispatch(&Home::find()?, command));
    // A read of standard input cannot be cancelled, and would hold up the exit.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(home: &Home, command: Command) -> Result<u8> {
    let done = match command {
        Command::Demo(args) => return demo::run(home, args).await,
        Command::Run(args) => return launch::plan(home, args).await,
        Command::Task(args) => return launch::task(home, args).await,
        Command::Metric(args) => return launch::metric(home, args).await,
        Command::Goal(args) => return launch::goal(home, args).await,
        Command::Watch(args) => return watch::run(home, args).await,
        Command::Doctor(args) => return doctor::run(home, args).await,
        Command::Status(args) => status::run(home, args).await,
        Command::Log(args) => read::log(home, args).await,
        Command::Diff(args) => read::diff(home, args).await,
        Command::Export(args) => read::export(home, args).await,
        Command::Say(args) => control::say(home, args).await,
        Command::Pause(run) => control::act(home, run, Action::Pause).await,
        Command::Resume(args) => control::resume(home, args).await,
        Command::Stop(run) => control::act(home, run, Action::Stop).await,
        Command::Cancel(run) => control::act(home, run, Action::Cancel).await,
        Command::Land(args) => control::land(home, args).await,
        Command::Prune(args) => control::prune(home, args).await,
        Command::Open(args) => connect::open(home, args).await,
        Command::Connect(args) => connect::run(home, args).await,
        Command::Mcp => connect::stdio(home).await,
        Command::Serve(args) => serve::run(home, args).await,
        Command::Token(args) => token::run(home, args).await,
        Command::Service(action) => service::run(home, action).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "agentloop", &mut script);
            out::write(format_args!("{}", String::from_utf8_lossy(&script)));
            Ok(())
        }
    };
    done.map(|()| exit::SUCCESS)
}
