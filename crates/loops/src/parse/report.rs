//! The `LOOP_RESULT` that closes a worker's message.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::answer::{one_line, value, words};
use super::{pattern, voice};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ReportStatus {
    Done,
    Failed,
    Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub status: ReportStatus,
    pub summary: String,
    pub expect_red: bool,
    pub insight: Option<String>,
    pub next: Option<String>,
}

/// The last `LOOP_RESULT`. If that one is broken there is none, because an earlier one may no longer be true.
pub fn report(message: &str) -> Option<Report> {
    let flat = one_line(message);
    let marker = pattern!(r"(?i-u)LOOP\\?_RESULT[ *_`:=]*(?:json[ `]*)?\{");
    let (mut at, mut broken, mut last) = (0, false, None::<Report>);
    while let Some(found) = marker.find_at(&flat, at) {
        let (start, before) = (found.end() - 1, &message[at..found.start()]);
        let read = value(&flat[start..]).ok().or_else(|| {
            let next = marker.find_at(&flat, start).map_or(flat.len(), |next| next.start());
            loose(&message[start..next])
        });
        let in_summary = broken && !before.contains('\n');
        broken = read.is_none() || in_summary;
        at = start + read.as_ref().map_or(1, |(_, length)| *length);
        let is_done = |report: &Report| report.status == ReportStatus::Done;
        last = match read.and_then(|(fields, _)| from_fields(&fields)) {
            Some(read) if is_done(&read) && (in_summary || is_mentioned(before, &message[at..])) => {
                last.filter(|earlier| !is_done(earlier))
            }
            read => read,
        };
    }
    last
}

/// Whether the words around a report deny it, suppose it or quote it.
fn is_mentioned(before: &str, after: &str) -> bool {
    let before = before.replace('’', "'").replace(" as asked", "");
    let (above, line) = before.rsplit_once('\n').unwrap_or(("", &before));
    let sentence = [". ", "! ", ", so "].iter().fold(line, |line, end| line.rsplit(end).next().unwrap_or(line));
    let denies = pattern!(
        r"(?i-u)n't\b|\b(?:not|cannot|never|unable|would|will|if|once|unless|when|until|instead|rather|asked|asks|told|supposed|example|says?|said|wrote|previous|earlier|wrong|false|dishonest)\b"
    );
    let intro = above.lines().rfind(|line| !line.trim().is_empty() && voice::fence_line(line).is_none());
    let withholds = pattern!(
        r"(?i)(?:n't|(?-u:\b)(?:not|cannot|unable to|would|asked to|told to|supposed to)) (?:[a-z]+ ){0,2}(?:end|finish|close|say|write|report|claim|give|emit|output)(?: with| [a-z ]{1,30}[*]*:)?[:*]*$"
    );
    let goes_on =
        pattern!(r#"(?i-u)^[`*_", ]*(?:because|would|is not|isn't|is what|was|if|only|unless|until|once|yet)\b"#);
    line.trim_start().starts_with('>')
        || denies.is_match(sentence)
        || (!line.contains(char::is_alphabetic) && intro.is_some_and(|intro| withholds.is_match(intro.trim_end())))
        || goes_on.is_match(after)
}

/// The fields and the length of an object whose strings hold bare quotes or backslashes, split at the known keys.
fn loose(text: &str) -> Option<(Value, usize)> {
    let ends_line = pattern!(r#"(?m)(?:["\]]|true|false|null)[ \t\r\n,]*\}[`*_. \r]*$"#);
    let end = ends_line.find(text).or_else(|| pattern!(r#"" *\}"#).find_iter(text).last())?;
    let length = end.start() + end.as_str().find('}')? + 1;
    let object = one_line(&text[..length - 1]);
    let key = pattern!(r#"(?:^\{|,) *"(status|summary|question|insight|next|expectRed|expect_red)" *:"#);
    let keys: Vec<_> = key.captures_iter(&object).filter_map(|key| Some((key.get(0)?, key.get(1)?))).collect();
    let mut fields = Map::new();
    for (index, (key, name)) in keys.iter().enumerate() {
        let end = keys.get(index + 1).map_or(object.len(), |(next, _)| next.start());
        let raw = object[key.end()..end].trim_matches([' ', ',']);
        let field = serde_json::from_str(raw).unwrap_or_else(|_| {
            let inner = raw.strip_prefix('"').unwrap_or(raw);
            pattern!(r#"\\(["\\])"#).replace_all(inner.strip_suffix('"').unwrap_or(inner), "$1").into()
        });
        // With a key twice, one is part of a string, and nothing tells which.
        if fields.insert(name.as_str().to_owned(), field).is_some() {
            return None;
        }
    }
    Some((Value::Object(fields), length))
}

fn from_fields(fields: &Value) -> Option<Report> {
    let status = match words(&fields["status"])?.to_ascii_lowercase().as_str() {
        "done" | "success" | "complete" | "completed" => ReportStatus::Done,
        "failed" | "fail" | "failure" | "error" | "blocked" => ReportStatus::Failed,
        "question" => ReportStatus::Question,
        _ => return None,
    };
    let question = words(&fields["question"]).filter(|_| status == ReportStatus::Question);
    Some(Report {
        status,
        summary: question.or_else(|| words(&fields["summary"])).unwrap_or_default(),
        expect_red: ["expectRed", "expect_red"].iter().any(|key| fields[key] == true || fields[key] == "true"),
        insight: words(&fields["insight"]),
        next: words(&fields["next"]),
    })
}
