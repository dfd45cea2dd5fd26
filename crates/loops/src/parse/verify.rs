//! The `verify_cmd:` line of a project's instructions.

use super::{encoding, pattern};

/// The command on the first `verify_cmd:` line outside a comment.
pub fn verify_cmd(instructions: &str) -> Option<String> {
    let text = encoding::unify(instructions);
    let text = pattern!(r"(?s)<!--.*?(?:-->|\z)").replace_all(&text, "");
    let key = pattern!(r"^[ \t]*(?:(?:[-*+]|[0-9]+[.)]|#{2,}) +)?([*_`]*)(?i-u:verify\\?_cmd)([*_`]*) *:(.*)");
    text.lines().find_map(|line| {
        let (_, [opened, closed, rest]) = key.captures(line)?.extract();
        // Emphasis that the key left open closes after the colon, or after the command.
        let open: String = opened.chars().rev().skip(closed.len()).collect();
        let rest = rest.strip_prefix(&open).or_else(|| Some(rest.rsplit_once(&open)?.0)).unwrap_or(rest);
        let command = unwrap(rest.trim()).trim();
        let placeholder = command.starts_with('<') && command.ends_with('>');
        (command.contains(char::is_alphanumeric) && !placeholder).then(|| command.to_owned())
    })
}

/// A command without the code span or the quotes around it. Quotes that are part of it stay.
fn unwrap(value: &str) -> &str {
    let value = value.strip_prefix("**").and_then(|value| value.strip_suffix("**")).unwrap_or(value);
    let code = value.trim_start_matches('`');
    if code.len() < value.len() {
        return code.split(&value[..value.len() - code.len()]).next().unwrap_or(code);
    }
    let quoted = [('"', '"'), ('\'', '\''), ('“', '”')].into_iter().find_map(|(open, close)| {
        let (inner, after) = value.strip_prefix(open)?.split_once(close)?;
        (after.is_empty() || after.trim_start().starts_with('#')).then_some(inner)
    });
    quoted.unwrap_or(value)
}
