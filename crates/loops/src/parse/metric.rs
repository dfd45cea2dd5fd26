//! `METRIC name=number` lines in an evaluation's output.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::pattern;

/// [`metrics`] keeps this many names from each end of the output.
const NAMES_AT_EACH_END: usize = 25;
const NAME_BYTES: usize = 200;

/// The value on the last line for `name`, however many other names there are. None if that value is not a plain,
/// finite number: an earlier one would be a stale result.
pub fn metric(stdout: &str, name: &str) -> Option<f64> {
    number(lines(&uncoloured(stdout)).rfind(|(own, _)| *own == name)?.1)
}

/// As [`metric`], for up to 50 names: the first and the last that were printed.
pub fn metrics(stdout: &str) -> BTreeMap<String, f64> {
    let text = uncoloured(stdout);
    let mut kept = HashSet::new();
    let ends: [&mut dyn Iterator<Item = _>; 2] = [&mut lines(&text), &mut lines(&text).rev()];
    for end in ends {
        end.filter(|(name, _)| name.len() <= NAME_BYTES && kept.insert(*name)).take(NAMES_AT_EACH_END).for_each(drop);
    }
    let last = lines(&text).rev().filter(|(name, _)| kept.remove(name));
    last.filter_map(|(name, value)| Some((name.to_owned(), number(value)?))).collect()
}

fn uncoloured(text: &str) -> Cow<'_, str> {
    pattern!(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)|\u{feff}").replace_all(text, "")
}

fn lines(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    text.split(['\n', '\r']).filter_map(|line| {
        let (name, value) = line.trim_start().strip_prefix("METRIC")?.strip_prefix([' ', '\t'])?.split_once('=')?;
        Some((name.trim(), value.trim())).filter(|(name, _)| !name.is_empty())
    })
}

/// Units are refused, since "900ms" would read as more than "1.2s".
fn number(text: &str) -> Option<f64> {
    text.trim_end_matches('%').replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite())
}
