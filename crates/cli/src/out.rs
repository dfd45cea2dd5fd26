//! Writing to the terminal. Text from agents, chats and files goes through [`safe`] or [`line`] first.

use std::borrow::Cow;
use std::fmt::Arguments;
use std::io::{ErrorKind, Write};

use agentloop_protocol::{Doing, Error, Result};
use console::style;
use serde::Serialize;

/// A line of the command's result, on standard output.
macro_rules! say {
    () => { $crate::out::write(format_args!("\n")) };
    ($($text:tt)*) => { $crate::out::write(format_args!("{}\n", format_args!($($text)*))) };
}

/// A remark that is no part of the result, on standard error.
macro_rules! note {
    ($($text:tt)*) => { $crate::out::remark(format_args!($($text)*)) };
}

pub(crate) use {note, say};

const LABEL_WIDTH: usize = 12;

pub fn write(text: Arguments) {
    match std::io::stdout().lock().write_all(text.to_string().as_bytes()) {
        Ok(()) => {}
        // The reader, such as `head`, has what it wanted.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(crate::exit::BROKEN_PIPE.into()),
        Err(problem) => {
            error(&Error::internal("write the output", problem));
            std::process::exit(crate::exit::ERROR.into())
        }
    }
}

pub fn remark(text: Arguments) {
    // With standard error gone there is nowhere left to complain.
    let _ = writeln!(std::io::stderr(), "{}", style(safe(&text.to_string())).for_stderr().dim());
}

pub fn error(error: &Error) {
    let (label, hint) = (style("error:").for_stderr().red().bold(), style("hint:").for_stderr().cyan().bold());
    let text = format!("{label} {}\n{hint} {}\n", hang(&safe(&error.cause), 7), hang(&safe(&error.remedy), 6));
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// What [`error`] wrote to a log.
pub fn parse_error(log: &str) -> Option<Error> {
    let log = console::strip_ansi_codes(log);
    let (cause, remedy) = log.split_once("error: ")?.1.split_once("\nhint: ")?;
    Some(Error::unavailable(format!("The daemon could not start. {cause}"), remedy.trim_end()))
}

/// A labelled value.
pub fn field(label: &str, value: &str) {
    labelled(label, &hang(&safe(value.trim_end()), LABEL_WIDTH + 3));
}

/// A labelled value that is there to be copied, and so is never wrapped.
pub fn verbatim(label: &str, value: &str) {
    labelled(label, &safe(value));
}

fn labelled(label: &str, value: &str) {
    say!("  {} {value}", style(format!("{label:LABEL_WIDTH$}")).dim());
}

/// `text`, to be printed from `column` on: its further lines start there too, and on a terminal long ones are wrapped.
pub fn hang(text: &str, column: usize) -> String {
    wrap(text, columns().saturating_sub(column).max(30)).replace('\n', &format!("\n{:column$}", ""))
}

/// The terminal's width. A pipe has no end.
pub fn columns() -> usize {
    console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into())
}

/// Breaks lines between words, but not inside a `command`.
fn wrap(text: &str, width: usize) -> String {
    let mut wrapped = String::with_capacity(text.len());
    for line in text.split('\n') {
        let (mut quoted, mut used) = (false, 0);
        let words = line.split(|c| {
            quoted ^= c == '`';
            c == ' ' && !quoted
        });
        for (at, word) in words.enumerate() {
            let size = console::measure_text_width(word);
            if at > 0 {
                let fits = used + 1 + size <= width;
                wrapped.push(if fits { ' ' } else { '\n' });
                used = if fits { used + 1 } else { 0 };
            }
            wrapped.push_str(word);
            used += size;
        }
        wrapped.push('\n');
    }
    wrapped.pop();
    wrapped
}

pub fn json(value: &impl Serialize) -> Result<()> {
    serde_json::to_string_pretty(value).map(say_json).doing("write JSON")
}

/// One line of a stream of JSON values.
pub fn json_line(value: &impl Serialize) -> Result<()> {
    serde_json::to_string(value).map(say_json).doing("write JSON")
}

fn say_json(json: String) {
    say!("{}", escape(&json, |c| format!("\\u{:04x}", c as u32)));
}

/// `text` with whatever a terminal would act on spelled out, but for line breaks and tabs.
pub fn safe(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        return escape(&text.replace("\r\n", "\n"), |c| c.escape_default().to_string()).into_owned().into();
    }
    escape(text, |c| c.escape_default().to_string())
}

/// The first line of `text`, safe, and at most `width` columns wide.
pub fn line(text: &str, width: usize) -> String {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    console::truncate_str(&safe(first).replace('\t', " "), width, "…").into_owned()
}

fn escape(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    // The ranges are the marks that reorder the text around them.
    let acts = |c: char| match c {
        '\n' | '\t' => false,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => c.is_control(),
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) { escaped.push_str(&spell(c)) } else { escaped.push(c) }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_commands_whole() {
        assert_eq!(wrap("Run `npm install x` or  not\n\n  a b", 12), "Run\n`npm install x`\nor  not\n\n  a b");
    }

    #[test]
    fn nothing_that_a_terminal_acts_on_gets_through() {
        let text = "a\u{1b}]52;c;eA==\u{7}\u{9b}2J\rb\u{202e}\r\n\tü";
        assert_eq!(safe(text), "a\\u{1b}]52;c;eA==\\u{7}\\u{9b}2J\\rb\\u{202e}\n\tü");
        assert_eq!(line("\n 日本語のタイトル\nmore", 7), "日本語…");
    }
}
