//! Bounding text, with a mark wherever something was cut.

use std::borrow::Cow;

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(bytes)]).into() }
}

/// At most `bytes` of `text`: a quarter from its start and the rest from its end, where results stand.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = text.floor_char_boundary(bytes / 4);
    let end = text.ceil_char_boundary(text.len() - (bytes - bytes / 4));
    format!("{}\n[… {} bytes left out …]\n{}", &text[..start], end - start, &text[end..]).into()
}

/// The first line that says something, without control characters, at most `bytes` long.
pub fn line(text: &str, bytes: usize) -> String {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    head(first, bytes).replace(char::is_control, " ")
}

/// "1 item", "2 items".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first `most` names, then how many more there are.
pub fn list<T: AsRef<str>>(names: &[T], most: usize) -> String {
    let shown = names.iter().take(most).map(|name| line(name.as_ref(), 200)).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(head("añb", 2), "a…");
        assert_eq!(ends("ééééééé", 5), "\n[… 10 bytes left out …]\néé");
        assert_eq!(line("\n  a\u{1b}b \nc", 10), "a b");
        assert_eq!(list(&["a", "b", "c"], 2), "a, b and 1 more");
    }
}
