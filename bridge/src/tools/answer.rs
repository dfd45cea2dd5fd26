//! A tool's result: the same facts as text and as structured content, within the size limit.
//!
//! Some clients show a model only the text, and others only the structured content.

use agentloop_protocol::{Millis, limits, text};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use super::outline::outline;

/// What is left of a result for its facts and text, after the envelope of a reply or a task.
pub const ROOM: usize = limits::RESULT_CHARS - 1_500;

/// The fields that hold milliseconds, each with the name of its readable twin.
pub const TIMES: [(&str, &str); 5] = [
    ("at", "time"),
    ("createdAt", "createdTime"),
    ("endedAt", "endedTime"),
    ("until", "untilTime"),
    ("limitedUntil", "limitedUntilTime"),
];

/// Ever tighter bounds on a string's bytes and a list's length. Lists are cut last.
const BOUNDS: [(usize, usize); 9] =
    [(16_000, 999), (8_000, 999), (4_000, 999), (1_500, 999), (500, 999), (200, 50), (200, 20), (100, 8), (80, 2)];

#[derive(Clone, Debug)]
pub struct Answer {
    pub text: String,
    pub facts: Value,
}

impl Answer {
    pub fn new(mut facts: Value) -> Self {
        add_times(&mut facts);
        Self { text: outline(&facts), facts }
    }

    /// Cuts long strings, and then long lists, as little as will fit.
    pub fn fitted(facts: Value) -> Self {
        let whole = Self::new(facts);
        if whole.size() <= ROOM { whole } else { Self::new(shrink(whole.facts, ROOM)) }
    }

    /// Bytes on the wire, which are never fewer than characters.
    pub fn size(&self) -> usize {
        serde_json::to_vec(&(&self.text, &self.facts)).map_or(usize::MAX, |bytes| bytes.len())
    }
}

impl From<Answer> for CallToolResult {
    fn from(answer: Answer) -> Self {
        let mut result = Self::success(vec![ContentBlock::text(answer.text)]);
        result.structured_content = Some(answer.facts);
        result
    }
}

/// Cuts `facts` until an answer made of them takes at most `room`.
pub fn shrink(mut facts: Value, room: usize) -> Value {
    for (bytes, entries) in BOUNDS {
        if Answer::new(facts.clone()).size() <= room {
            break;
        }
        clip(&mut facts, bytes, entries);
    }
    facts
}

/// A cut string ends in an ellipsis, and a cut list `x` is followed by the count `xLeftOut`.
pub fn clip(value: &mut Value, bytes: usize, entries: usize) {
    match value {
        Value::String(string) if string.len() > bytes => *string = text::head(string, bytes).into_owned(),
        Value::Array(list) => list.iter_mut().for_each(|entry| clip(entry, bytes, entries)),
        Value::Object(fields) => {
            let mut left_out = Vec::new();
            for (name, field) in fields.iter_mut().filter(|(name, _)| !matches!(name.as_str(), "next" | "untrusted")) {
                if let Some(list) = field.as_array_mut().filter(|list| list.len() > entries) {
                    let extra = list.len() - entries;
                    // Messages are the one list whose newest entries come last.
                    list.drain(if name == "messages" { 0..extra } else { entries..entries + extra });
                    left_out.push((format!("{name}LeftOut"), extra as u64));
                }
                clip(field, bytes, entries);
            }
            for (name, extra) in left_out {
                let count = fields.entry(name).or_insert(json!(0));
                *count = json!(count.as_u64().unwrap_or_default() + extra);
            }
        }
        _ => {}
    }
}

fn add_times(value: &mut Value) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(add_times),
        Value::Object(fields) => {
            fields.values_mut().for_each(add_times);
            for (name, twin) in TIMES {
                if let Some(millis) = fields.get(name).and_then(Value::as_i64) {
                    fields.insert(twin.into(), local_time(millis).into());
                }
            }
        }
        _ => {}
    }
}

/// RFC 3339, on the clock that `stopAt` goes by.
pub fn local_time(millis: Millis) -> String {
    let time = Timestamp::from_millisecond(millis).unwrap_or(Timestamp::UNIX_EPOCH);
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_text_still_fits() {
        for unit in ["x", "\"", "\u{1}", "\n", "語"] {
            let long = unit.repeat(20_000);
            let rows = |count| (0..count).map(|n| json!({ "id": n, "text": long, "title": long })).collect::<Value>();
            let facts = json!({ "messages": rows(30), "recent": rows(20), "projects": vec!["name"; 3_000] });
            let answer = Answer::fitted(facts);
            assert!(answer.size() <= ROOM, "{unit:?}: {}", answer.size());
            let messages = answer.facts["messages"].as_array().unwrap();
            assert_eq!(messages.last().unwrap()["id"], 29);
            assert_eq!(messages.len() as u64 + answer.facts["messagesLeftOut"].as_u64().unwrap_or(0), 30);
        }
    }

    #[test]
    fn times_get_a_readable_twin() {
        let answer = Answer::new(json!({ "createdAt": 1_800_000_000_000_i64 }));
        let twin = answer.facts["createdTime"].as_str().unwrap();
        assert_eq!(twin.parse::<Timestamp>().unwrap().as_second(), 1_800_000_000);
        assert_eq!(answer.facts["createdAt"], 1_800_000_000_000_i64);
        assert_eq!(answer.text, format!("createdTime: {twin}\n"));
    }
}
