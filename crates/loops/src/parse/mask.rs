//! What is taken out of a plan before the Markdown parser reads it.

use super::pattern;
use super::voice::{fence_line, is_polite};

/// Lists and quotes nest no further than this, since every later line costs the parser as much as their depth.
const DEEPEST_COLUMN: usize = 64;

/// `text` without the two lines of a fence that wraps the whole plan, as when it was copied from a chat.
pub(super) fn unfenced(text: &str) -> Option<String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let fences: Vec<_> = lines.iter().enumerate().filter_map(|(at, line)| Some((at, fence_line(line)?))).collect();
    let (&(open, (marks, language)), inner) = fences.split_first()?;
    let closers = inner.iter().filter(|(_, (other, language))| other.starts_with(marks) && language.is_empty());
    // Models put fences in a `markdown` fence without making it longer, so that one ends at the last.
    let close = match language.to_ascii_lowercase().as_str() {
        "markdown" | "md" => closers.map(|(at, _)| *at).next_back(),
        "" | "text" | "txt" | "plaintext" => closers.map(|(at, _)| *at).next(),
        _ => return None,
    };
    let close = close.unwrap_or(lines.len());
    let (before, after) = (&lines[..open], lines.get(close + 1..).unwrap_or_default());
    let presents = pattern!(r"(?is)\A[^\n]*(?-u:\b)(?:here|below)(?-u:\b)[^\n]*(?:plan|goal|checklist)[^\n]*\z");
    let greeting = before.concat();
    let offers =
        pattern!(r"(?i-u)^(?:would you like|do you want|want me to|shall I|if you(?:'d| would)? (?:like|want))");
    let only_chat = (greeting.trim().is_empty() || presents.is_match(greeting.trim()))
        && after.iter().find(|line| !is_polite(line)).is_none_or(|line| offers.is_match(line));
    only_chat.then(|| [&greeting, &lines[open + 1..close].concat(), "\n", &after.concat()].concat())
}

/// What the Markdown parser reads in place of `text`, with every offset kept: "•" is a list marker, and a tag such
/// as `<details>` does not turn the list under it into HTML. Inline markup is blanked, because only blocks matter
/// here and some runs of it take quadratic time.
pub(super) fn blocks_only(text: &str) -> String {
    // A no-break space after a marker becomes a space and a letter, which keeps the column of the entry's text.
    let text = pattern!(r"(?m)^([ \t]*(?:[-*+•]|[0-9]+[.)]))\u{a0}").replace_all(text, "$1 a");
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start_matches([' ', '\t']);
        masked.push_str(&line[..line.len() - rest.len()]);
        let rest = rest.strip_prefix("• ").map_or(rest, |rest| {
            masked.push_str("-   ");
            rest
        });
        let rule = rest.bytes().all(|byte| matches!(byte, b'*' | b'_' | b' ' | b'\n'));
        let mut lead = true;
        for (at, c) in rest.char_indices() {
            let marks =
                c == '>' || rest[at + c.len_utf8()..].starts_with([' ', '\t']) || (at < 10 && rest.len() == at + 2);
            let inline = match c {
                _ if lead && marks && c.is_ascii_punctuation() && line.len() - rest.len() + at > DEEPEST_COLUMN => true,
                '*' | '_' => !(rule || lead && rest[at + 1..].starts_with([' ', '\t'])),
                '<' => !(lead && rest[at..].starts_with("<!--")),
                '[' | ']' | '\\' | '&' => true,
                _ => false,
            };
            lead &= !inline && !c.is_alphabetic();
            masked.push(if inline { 'a' } else { c });
        }
    }
    masked
}
