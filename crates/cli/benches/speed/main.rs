//! The benchmark: `cargo bench --bench speed [-- SECTION...]`. It drives the binary from outside, and needs Linux.
//!
//! This program also runs as the instant engine and as the floor. `docs/performance.md` explains each figure.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod calls;
#[cfg(unix)]
mod engine;
#[cfg(unix)]
mod floor;
#[cfg(unix)]
mod prompts;
#[cfg(unix)]
mod report;
#[cfg(unix)]
mod runs;
#[cfg(unix)]
mod scene;
#[cfg(unix)]
mod sizes;

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
fn main() {
    use futures_util::FutureExt;

    let words: Vec<String> = std::env::args().skip(1).collect();
    let program = std::env::current_exe().unwrap();
    if program.ends_with(engine::PATH) {
        return engine::main(&program, &words);
    } else if words.first().is_some_and(|word| word == floor::SUBCOMMAND) {
        return floor::serve(&words[1]);
    }
    let mut sections = vec![
        ("launch", runs::launch().boxed_local()),
        ("calls", calls::measure().boxed_local()),
        ("idle", runs::idle().boxed_local()),
        ("output", runs::output().boxed_local()),
        ("steps", runs::steps().boxed_local()),
        ("goal", runs::goal().boxed_local()),
        ("capacity", runs::capacity().boxed_local()),
        ("sizes", sizes::measure().boxed_local()),
        ("prompts", prompts::measure().boxed_local()),
    ];
    let names: Vec<&str> = sections.iter().map(|(name, _)| *name).collect();
    let wanted: Vec<&str> = words.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
    assert!(wanted.iter().all(|word| names.contains(word)), "the sections are {names:?}");
    sections.retain(|(name, _)| wanted.is_empty() || wanted.contains(name));

    report::preamble();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for (name, section) in sections {
        println!("\n{name}");
        runtime.block_on(section);
    }
}
