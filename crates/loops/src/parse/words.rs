//! What a plan's headings mean.

use super::pattern;

/// What the text under a heading is, from the surest work to none at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    /// "Tasks", "Steps".
    Work,
    Unknown,
    /// "Overview", "Files": its plain lists are items only if the plan has no others.
    Description,
    /// "Context", "Success criteria": never items.
    Aside,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Series {
    Task,
    Phase,
}

const TASK: &str = "task|step|tarea|paso|tâche|étape|aufgabe|schritt|tarefa|passo|etapa|задача|шаг|任务|步骤|タスク|\
    ステップ|작업|단계";
const PHASE: &str = "phase|milestone|stage|fase|фаза|этап|阶段|フェーズ";
const WORK: &str = "tasks|task list|steps|plan|todo|todos|to do|checklist|work|work items|action items";
const DESCRIPTION: &str = "goal|goals|objective|objectives|overview|summary|purpose|problem|motivation|scope|\
    requirements|architecture|design|approach|tech stack|stack|files|files to modify|files to change|dependencies|\
    prerequisites|verification|resources|links|decisions|current state|status|progress|completed|done|contents|\
    table of contents";
const ASIDE: &str = "context|background|note|notes|constraint|constraints|success criteria|success criterion|\
    success metrics|acceptance criteria|exit criteria|completion criteria|definition of done|done when|non goals|\
    what we re not doing|what we are not doing|out of scope|not in scope|\
    assumptions|risks|mitigations|references|open questions|guidelines|conventions|rules|\
    considerations|learnings|glossary|legend|contexto|contexte|kontext|hintergrund|notas|notizen|hinweise|remarques|\
    restricciones|restrições|contraintes|einschränkungen|criterios de éxito|critères de réussite|critères de succès|\
    erfolgskriterien|контекст|заметки|примечания|ограничения|критерии успеха|背景|上下文|备注|注意事项|约束|成功标准|\
    验收标准|メモ|備考|制約|成功基準";
const QUALIFIER: &str = "additional|other|general|important|key|technical|implementation|project|design|known|global|\
    hard|overall|next|remaining|critical|relevant|the|my";

fn among(words: &str, word: &str) -> bool {
    words.split('|').any(|known| known == word)
}

/// Lower-case words with single spaces.
fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whole names only, since "Notes API" and "Context menu" are work.
pub(super) fn topic(heading: &str) -> Topic {
    let name = heading.split(['(', '（', '—', '–']).next().unwrap_or_default();
    let name = name.split(" - ").next().unwrap_or_default().replace(" and ", "&").replace(" And ", "&");
    let topics = name.split(['&', '/', ',']).map(|part| {
        let part = plain(part);
        let part = part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
        let bare = part.split_once(' ').filter(|(first, _)| among(QUALIFIER, first)).map_or(part, |(_, rest)| rest);
        let notes = part.starts_with("notes for ") || part.starts_with("notes on ");
        [(ASIDE, Topic::Aside), (DESCRIPTION, Topic::Description), (WORK, Topic::Work)]
            .into_iter()
            .find(|(names, _)| among(names, bare))
            .map_or(if notes { Topic::Aside } else { Topic::Unknown }, |(_, topic)| topic)
    });
    topics.min().unwrap_or(Topic::Unknown)
}

/// The series and number of "Task 3: Parse", as "task 3", and the rest.
pub(super) fn numbered(title: &str) -> Option<(Series, String, &str)> {
    let start = title.trim_start_matches(|c: char| !c.is_alphabetic());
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

/// The names by which a checklist's entry and its section know each other: their words, and their "Task 3".
pub(super) fn keys(title: &str) -> impl Iterator<Item = String> + use<> {
    // "Task 1 covers the spec" speaks of a task; it does not name it.
    let label = numbered(title).filter(|(.., rest)| !pattern!(r"^(?: +[a-z]|['’])").is_match(rest));
    let (label, rest) = label.map_or((None, title), |(_, label, rest)| (Some(label), rest));
    let rest = pattern!(r"^[* ]*[0-9]+(?:\.[0-9]+)*[.):] |\[[xXхХ]\]").replace_all(rest, "");
    let words = Some(plain(&rest)).filter(|words| !words.is_empty());
    label.into_iter().chain(words)
}
