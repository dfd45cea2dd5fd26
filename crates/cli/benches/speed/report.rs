//! Taking times, and printing each figure beside its goal.

use std::io::Write;
use std::time::Instant;

pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// The machine, since no figure means much without it.
pub fn preamble() {
    let read = |path| std::fs::read_to_string(path).unwrap();
    let (cpus, load) = (read("/proc/cpuinfo"), read("/proc/loadavg"));
    let model = cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    let mut file = tempfile::tempfile().unwrap();
    let sync = |_| {
        let start = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_all()).unwrap();
        millis(start)
    };
    println!(
        "{} cores of {}, at a load of {}. A sync to disk takes {} ms in {}.",
        std::thread::available_parallelism().unwrap(),
        model.unwrap_or("an unknown processor"),
        &load[..4],
        number(median((0..50).map(sync))),
        std::env::temp_dir().display(),
    );
    println!("Times are medians. The peer's figures are quoted, not measured here.");
}

pub fn figure(what: &str, value: f64, unit: &str) {
    println!("  {what:<58}{:>9} {unit}", number(value));
}

/// `peer` is empty where there is no figure to quote.
pub fn against(what: &str, value: f64, unit: &str, goal: Goal, peer: &str) {
    let (met, sign, bound) = match goal {
        Goal::AtMost(most) => (value <= most, '≤', most),
        Goal::AtLeast(least) => (value >= least, '≥', least),
    };
    let (goal, verdict) = (format!("goal {sign} {}", number(bound)), if met { "met" } else { "NOT MET" });
    let peer = if peer.is_empty() { String::new() } else { format!("peer: {peer}") };
    println!("{}", format!("  {what:<58}{:>9} {unit:<6}{goal:<14}{verdict:<9}{peer}", number(value)).trim_end());
}

pub fn number(value: f64) -> String {
    let decimals = match value {
        _ if value >= 100.0 || value.fract() == 0.0 => 0,
        1.0.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

/// The median milliseconds of up to 21 goes, or of as many as start within two seconds.
pub async fn timed<T>(mut work: impl AsyncFnMut() -> T) -> f64 {
    let (first, mut times) = (Instant::now(), Vec::new());
    while times.len() < 21 && millis(first) < 2e3 {
        let start = Instant::now();
        work().await;
        times.push(millis(start));
    }
    median(times)
}
