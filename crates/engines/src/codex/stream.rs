//! The output of `codex exec --json`.

use std::collections::HashSet;

use agentloop_protocol::{EntryKind, Millis, SessionEnd, SessionOutcome};
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::Deserialize;

use super::{LOG_IN, NAME};
use crate::stream::{Raw, Tally, Text, event, read, sum, trouble};
use crate::{Output, Reader};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    r#type: Text,
    item: Item<'a>,
    #[serde(borrow)]
    message: Raw<'a>,
    error: Raw<'a>,
    usage: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item<'a> {
    id: Text,
    r#type: Text,
    status: Text,
    text: Text,
    message: Text,
    command: Text,
    aggregated_output: Text,
    exit_code: Option<i64>,
    #[serde(borrow)]
    changes: Raw<'a>,
    server: Text,
    tool: Text,
    query: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Detail {
    message: Text,
    path: Text,
}

/// Input includes what was cached, and output the reasoning.
#[derive(Default, Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

pub struct Stream {
    tally: Tally,
    /// The zone in which Codex prints times.
    zone: TimeZone,
    /// Commands that have been shown and have not ended.
    running: HashSet<String>,
    retrying: bool,
}

impl Stream {
    pub fn new(zone: TimeZone) -> Self {
        Self { tally: Tally::new(NAME), zone, running: Default::default(), retrying: false }
    }

    fn completed(&mut self, item: Item, out: &mut Output) {
        match &*item.r#type {
            "agent_message" => self.tally.say(item.text.0, out),
            "command_execution" => {
                if !self.running.remove(&*item.id) {
                    out.add(EntryKind::Command, &*item.command);
                }
                let failure = item.exit_code.filter(|code| *code != 0);
                self.tally.ran(&item.command, failure.is_some(), &item.aggregated_output);
                let mut output = item.aggregated_output.0;
                if let Some(code) = failure {
                    output.insert_str(0, &format!("Exit code {code}\n"));
                }
                out.add(EntryKind::Output, output);
            }
            "file_change" if &*item.status == "failed" => out.add(EntryKind::Notice, "A patch did not apply."),
            "file_change" => {
                read::<Vec<Detail>>(item.changes)
                    .into_iter()
                    .for_each(|change| out.add(EntryKind::Edit, change.path.0));
            }
            "mcp_tool_call" => out.add(EntryKind::Tool, format!("{}.{}", &*item.server, &*item.tool)),
            "web_search" => out.add(EntryKind::Tool, format!("web_search {}", &*item.query)),
            "error" => out.add(EntryKind::Notice, item.message.0),
            _ => {}
        }
        if &*item.status == "declined" {
            self.tally.outcome.denials = self.tally.outcome.denials.saturating_add(1);
        }
    }
}

impl Reader for Stream {
    fn line(&mut self, line: &[u8], out: &mut Output) {
        let Some(event) = event::<Event>(line, out) else { return };
        self.retrying = &*event.r#type == "error" || self.retrying && &*event.item.r#type == "error";
        match &*event.r#type {
            "item.started" if &*event.item.r#type == "command_execution" => {
                self.running.insert(event.item.id.0);
                out.add(EntryKind::Command, event.item.command.0);
            }
            "item.completed" => self.completed(event.item, out),
            // These also come in turns that succeed.
            "error" => out.add(EntryKind::Notice, read::<Text>(event.message).0),
            "turn.completed" => {
                let usage: Usage = read(event.usage);
                self.tally.outcome.tokens = sum([self.tally.outcome.tokens, usage.input_tokens, usage.output_tokens]);
                self.tally.end = Some(SessionEnd::Finished);
            }
            "turn.failed" => {
                let message = read::<Detail>(event.error).message;
                let mut end = trouble(NAME, &message, LOG_IN);
                if let SessionEnd::Limited { resets_at } = &mut end {
                    *resets_at = reset_time(&message, &Timestamp::now().to_zoned_datetime(self.zone.clone()));
                }
                self.tally.end = Some(end);
            }
            _ => {}
        }
    }

    fn finished(&self) -> bool {
        self.tally.finished()
    }

    fn retrying(&self) -> bool {
        self.retrying
    }

    fn finish(mut self: Box<Self>, exit: Option<i32>, stderr_tail: &str) -> SessionOutcome {
        // A call that policy refuses has no event, only a line in the log.
        let refusals = stderr_tail.lines().filter(|line| line.contains("tools::router") && line.contains("reject"));
        self.tally.outcome.denials = self.tally.outcome.denials.max(refusals.count() as u32);
        self.tally.finish(exit, &stderr_tail.replace("Reading prompt from stdin...", ""))
    }
}

/// Reads "try again at 5:52 PM." as today, and "try again at Jan 5th, 2027 12:52 PM.".
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Millis> {
    let (_, rest) = message.rsplit_once("ry again at ")?;
    let when = rest.split(['.', '\n']).next()?.trim();
    let local = match when.split_once(',') {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day}{rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // Codex drops the seconds, and a repeated hour is ambiguous: too late is better than too early.
    let time = now.time_zone().to_ambiguous_timestamp(local).later().ok()?;
    Some(time.as_millisecond() + 60_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read_in_the_zone_of_the_process() {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let now = "2027-03-01T02:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        for (message, expected) in [
            ("Limit. Buy more at example.com or try again at 11:07 PM.", Some("2027-03-01T04:08:00Z")),
            ("Try again at Mar 1st, 2027 12:00 AM.", Some("2027-03-01T05:01:00Z")),
            ("try again at Mar 22nd, 2027 9:30 AM.", Some("2027-03-22T13:31:00Z")),
            ("try again at Nov 7th, 2027 1:30 AM.", Some("2027-11-07T06:31:00Z")),
            ("try again at Feb 30th, 2027 1:30 AM.", None),
            ("try again later.", None),
        ] {
            let expected = expected.map(|time| time.parse::<Timestamp>().unwrap().as_millisecond());
            assert_eq!(reset_time(message, &now), expected, "{message}");
        }
    }
}
