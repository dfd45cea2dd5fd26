//! The JSON that closes a supervisor's message, and JSON as models write it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pattern;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// From 1.
    pub item: usize,
    pub task: String,
}

/// The last array of tasks, without entries that lack an item or a task. None if it is broken or nothing is left.
pub fn assignments(message: &str) -> Option<Vec<Assignment>> {
    let message = one_line(message);
    let (mut at, mut last) = (0, vec![]);
    while let Some(found) = pattern!(r#"\[ *\{ *""#).find_at(&message, at) {
        let length = match value(&message[found.start()..]) {
            Ok((Value::Array(entries), length)) if entries.iter().any(|entry| entry.get("item").is_some()) => {
                last = entries;
                length
            }
            Ok((_, length)) => length,
            Err(read) => {
                last.clear();
                read
            }
        };
        at = message.ceil_char_boundary(found.end().max(found.start() + length));
    }
    let tasks: Vec<_> = last.iter().filter_map(assignment).collect();
    (!tasks.is_empty()).then_some(tasks)
}

fn assignment(entry: &Value) -> Option<Assignment> {
    let item = match &entry["item"] {
        Value::String(number) => number.trim().trim_start_matches('#').parse().ok()?,
        number => usize::try_from(number.as_u64()?).ok()?,
    };
    (item > 0).then_some(Assignment { item, task: words(&entry["task"])? })
}

/// Models break lines inside JSON strings, where JSON forbids it.
pub(super) fn one_line(message: &str) -> String {
    message.replace(|c: char| c.is_ascii_control(), " ")
}

/// The JSON value that a line starts with and its length, or how much was read before it broke.
pub(super) fn value(line: &str) -> Result<(Value, usize), usize> {
    let mut values = serde_json::Deserializer::from_str(line).into_iter();
    let value = values.next().ok_or(0_usize)?.map_err(|error| error.column())?;
    Ok((value, values.byte_offset()))
}

/// A string that says something, or a list of them as lines.
pub(super) fn words(value: &Value) -> Option<String> {
    let text = match value {
        Value::Array(parts) => parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        value => value.as_str()?.to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
