//! How a plan numbers and names its parts.

use super::pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Series {
    Task,
    Phase,
}

const TASK: &str = "task|step|tarea|paso|tâche|étape|aufgabe|schritt|tarefa|attività|passo|etapa|задача|шаг|任务|步骤|タスク|\
    ステップ|작업|단계";
const PHASE: &str = "phase|milestone|stage|part|pr|commit|fase|фаза|этап|阶段|フェーズ";

pub(super) fn among(words: &str, word: &str) -> bool {
    words.split('|').any(|known| known == word)
}

/// Lower-case words with single spaces.
pub(super) fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// The series and number of "Task 3: Parse", as "task 3", and the rest.
pub(super) fn numbered(title: &str) -> Option<(Series, String, &str)> {
    let start = title.trim_start_matches(|c: char| !c.is_alphabetic());
    if let Some(found) =
        pattern!(r"^(?:第[一二三四五六七八九十0-9]+(?:步|阶段)|(?i-u:(?:final|last) (?:task|step|phase):))").find(start)
    {
        let label = plain(found.as_str());
        let series = if label.ends_with("阶段") || label.ends_with("phase") { Series::Phase } else { Series::Task };
        return Some((series, label, &start[found.end()..]));
    }
    let word = &start[..start.find(|c: char| !c.is_alphabetic()).unwrap_or(start.len())];
    let name = word.to_lowercase();
    let series = [(TASK, Series::Task), (PHASE, Series::Phase)].into_iter().find(|(names, _)| among(names, &name))?.1;
    let rest = &start[word.len()..];
    let number = pattern!(
        r"^(?:[ \u{a0}#-]*[A-Z]{0,3}-?[0-9]+(?:[.-][0-9]+)*[a-z]?| (?:[A-Z]|[IVX]+|(?i-u:one|two|three|four|five|six|seven|eight|nine|ten))(?:$|[:.)]| [-–—]))"
    );
    let number = number.find(rest)?.as_str();
    Some((series, format!("{name} {}", plain(number)), &rest[number.len()..]))
}

/// Whether a title starts like "2. Route", "2.1 Login" or "2) Route", unlike "404 page".
pub(super) fn has_ordinal(title: &str) -> bool {
    let title = title.trim_start_matches(|c: char| !c.is_alphanumeric());
    pattern!(r"^[0-9]{1,3}(?:(?:\.[0-9]{1,3})+\.? |[.):][* ]|[、．]|\u{fe0f}?\u{20e3}| [-–—] )").is_match(title)
}

/// Whether a line of prose is written to head what follows it.
pub(super) fn is_set_off(line: &str) -> bool {
    line.starts_with("**") || line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['、', '\u{fe0f}'])
}

/// Whether all of a title is struck out, but for a remark in brackets. In "~~Redis~~ Memory" only a word is.
pub(super) fn is_struck(title: &str) -> bool {
    pattern!(r"^[* ]*~~[^~]+~~[* ]*(?:\([^)]*\) *)?$").is_match(title)
}

/// Whether a title ends like "(done)" or "(Completed 2026-03-01)".
pub(super) fn says_done(title: &str) -> bool {
    pattern!(r"(?:✅|(?:[(\[]|✅ )(?i-u:done|completed?)(?: [0-9./-]+)?[)\]]?|[-–—] (?:DONE|COMPLETED?))[* ]*$")
        .is_match(title)
}

/// Whether a text has lines such as "**Status**: Complete", and none with another status.
pub(super) fn has_done_status(text: &str) -> bool {
    let mut statuses = pattern!(r"(?m)^(?:- )?\*\*Status(?::\*\*|\*\*:)(.*)").captures_iter(text).peekable();
    statuses.peek().is_some() && statuses.all(|status| among("done|complete|completed", &plain(&status[1])))
}

/// Whether an entry reads like "Tests pass" or "Verify the login".
pub(super) fn is_check(title: &str) -> bool {
    pattern!(
        r"(?i-u)^ *(?:no|verify|confirm)\b|\b(?:tests?|pass|passes|passing|green|works|succeeds|updated|reviewed)\b"
    )
    .is_match(title)
}

/// The names by which a checklist's entry and its section know each other: their words, and their "Task 3".
pub(super) fn keys(title: &str) -> impl Iterator<Item = String> + use<> {
    // "Task 1 covers the spec" speaks of a task; it does not name it.
    let label = numbered(title).filter(|(.., rest)| !pattern!(r"^(?: +[a-z]|['’])").is_match(rest));
    let (label, rest) = label.map_or((None, title), |(_, label, rest)| (Some(label), rest));
    let rest = pattern!(r"^[* ]*[0-9]+(?:\.[0-9]+)*[.):] |\[[xXхХ]\]").replace_all(rest, "");
    let words = Some(plain(&rest)).filter(|words| !words.is_empty());
    label.into_iter().chain(words)
}
