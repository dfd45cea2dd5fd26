//! What the text under a heading or a label is.

use super::pattern;
use super::words::{self, among, plain};

/// From the surest work to none at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Topic {
    /// "Tasks", "Steps": all of the work.
    Work,
    /// "Changes", "Implementation": work, though other sections may hold more.
    Changes,
    /// "Before merging", or a "Checklist" after the steps: it adds to the work above it.
    Closing,
    /// "Next steps": work, or what comes after it.
    Next,
    Unknown,
    /// "Overview", "Design": its plain lists are items only if the plan has no others.
    Description,
    /// "Verification", "Files": it serves the work, and never takes its place.
    Support,
    /// "Prerequisites": support whose ticks say nothing of the work.
    Given,
    /// "Rules": an aside, or a part of the product.
    Ambiguous,
    /// "Context", "Out of scope": never items.
    Aside,
    /// "Success criteria": never items, and not meant to be.
    Criteria,
}

const WORK: &str = "tasks|task list|steps|plan|todo|todos|to do|to dos|checklist|work|work items|action items";
const CHANGES: &str = "changes|changes required|implementation|task breakdown|fix|fixes|bugs|in progress|features|\
    what to do|what to build|what s left|tests to add";
const CLOSING: &str = "before merging|before merge|before you merge|before shipping|pre merge checklist|pr checklist";
const NEXT: &str = "next steps|next|what s next|follow ups";
const INTRODUCTION: &str = "goal|goals|objective|objectives|overview|summary|introduction|purpose|problem|\
    problem statement|motivation|scope|current state|findings|root cause|conclusion";
const TRACKER: &str = "status|progress|summary|overview|contents|table of contents";
const DESCRIPTION: &str = "requirements|architecture|design|approach|decisions|completed|done|issues found|why|\
    questions|alternatives|already done|what s done|what s already done|current behavior|current behaviour|\
    benefits|expected outcome";
const SUPPORT: &str = "verification|verification steps|verification plan|verification checklist|validation checklist|\
    testing checklist|test checklist|qa checklist|review checklist|final checklist|final checks|test plan|\
    testing strategy|manual testing|manual testing steps|manual verification|automated verification|how to test|\
    how to verify|self review|edge cases|files|files to modify|files to change|files to create|files changed|\
    files affected|affected files|tech stack|stack|dependencies|resources|links|timeline|estimated effort|\
    deliverables";
const GIVEN: &str = "prerequisites|prerequisite|pre requisites|prereqs|preconditions|before you start";
const AMBIGUOUS: &str = "rules|glossary|legend|rollback";
const ASIDE: &str = "context|background|note|notes|constraint|constraints|assumptions|risks|mitigation|mitigations|\
    references|open questions|guidelines|conventions|considerations|learnings|rollback plan|\
    rollback strategy|rollback steps|rollback procedure|contingency plan|alternatives considered|\
    options considered|rejected alternatives|trade offs|tradeoffs|steps to reproduce|contexto|contexte|kontext|\
    hintergrund|notas|notizen|hinweise|remarques|restricciones|restrições|contraintes|einschränkungen|контекст|\
    заметки|примечания|ограничения|背景|上下文|备注|注意事项|约束|メモ|備考|制約";
const CRITERIA: &str = "success criteria|success criterion|success metrics|acceptance criteria|exit criteria|\
    completion criteria|definition of done|done when|criterios de éxito|critères de réussite|critères de succès|\
    erfolgskriterien|критерии успеха|成功标准|验收标准|成功基準";
const QUALIFIER: &str = "additional|other|general|important|key|technical|implementation|project|design|known|global|\
    hard|overall|next|remaining|critical|relevant|the|my|proposed|required|potential|possible";

impl Topic {
    pub fn is_aside(self) -> bool {
        self >= Self::Aside
    }

    /// What a section of this name is under one of `outer`.
    pub fn inside(self, outer: Self) -> Self {
        match self {
            _ if outer >= Self::Support => self.max(outer),
            Self::Unknown => outer,
            own => own,
        }
    }
}

/// Whole names only, since "Notes API" and "Context menu" are work.
pub(super) fn of(heading: &str) -> Topic {
    if is_excluded(heading) {
        return Topic::Aside;
    }
    let topics = [
        (CRITERIA, Topic::Criteria),
        (ASIDE, Topic::Aside),
        (AMBIGUOUS, Topic::Ambiguous),
        (GIVEN, Topic::Given),
        (SUPPORT, Topic::Support),
        (DESCRIPTION, Topic::Description),
        (INTRODUCTION, Topic::Description),
        (TRACKER, Topic::Description),
        (NEXT, Topic::Next),
        (CLOSING, Topic::Closing),
        (CHANGES, Topic::Changes),
        (WORK, Topic::Work),
    ];
    let topic = |name: &String| {
        let notes = name.starts_with("notes for ") || name.starts_with("notes on ");
        let known = topics.into_iter().find(|(known, _)| is_among(known, name));
        let reused = name.ends_with(" to reuse").then_some(Topic::Support);
        known.map(|(_, topic)| topic).or(notes.then_some(Topic::Aside)).or(reused).unwrap_or(Topic::Unknown)
    };
    let names = names(heading);
    // "Testing" alone may be tests to write, but not in "Testing and verification".
    let telling = names.iter().filter(|name| names.len() == 1 || !among("testing|validation", name));
    telling.map(topic).min().unwrap_or(Topic::Unknown)
}

/// The topic that a line such as "Notes:" gives to the list under it, in a section of `section`.
pub(super) fn of_label(line: &str, section: Topic) -> Option<Topic> {
    let offer =
        pattern!(r"(?i)^(?:would you like|do you want|want me to|let me know if|if you.{1,12}, I can|I can also)");
    if !line.trim_end().ends_with([':', '：', '*']) {
        return None;
    }
    match if line.len() < 60 { of(line) } else { Topic::Unknown } {
        _ if offer.is_match(line) => Some(Topic::Aside),
        Topic::Unknown => None,
        // A rollback and a verification have steps of their own.
        Topic::Work if plain(line) != "steps" => Some(Topic::Work),
        label => Some(label.inside(section)),
    }
}

/// Whether a heading opens or closes a document, so that a number before it makes it no task.
pub(super) fn introduces(heading: &str) -> bool {
    names(heading).iter().all(|name| is_among(INTRODUCTION, name))
}

/// Whether the boxes under a heading follow work that is told elsewhere.
pub(super) fn tracks(heading: &str) -> bool {
    names(heading).iter().any(|name| is_among(TRACKER, name))
}

/// Whether a heading may stand over checks of the work as well as over work.
pub(super) fn may_check(heading: &str) -> bool {
    names(heading).iter().all(|name| among("checklist|testing|tests|validation", name))
}

/// Whether a heading is `name`, but for its number and its remarks.
pub(super) fn is_named(heading: &str, name: &str) -> bool {
    names(heading) == [name]
}

/// Whether a heading such as "Backend tasks" shows that the work is spread over sections.
pub(super) fn is_share(heading: &str) -> bool {
    names(heading).iter().any(|name| name.ends_with(" tasks") && !is_among(WORK, name))
}

/// Whether a heading puts work off or rules it out: by its name, after "Phase 4:", or in brackets.
fn is_excluded(heading: &str) -> bool {
    let excluded = pattern!(concat!(
        r"^(?:[0-9]+ )*(?:(?:explicitly|possible|potential|optional) )?(?:",
        r"(?:out of scope|not in scope|non goals?|(?:won t|wont|will not) (?:do|fix|have|implement)|not doing|not planned|",
        r"(?:future )?not in this (?:pr|release|version)|nice to haves?|stretch goals?|future (?:work|ideas|improvements|enhancements|extensions|considerations|",
        r"features|plans|directions|phases)|what (?:we re|we are|i m|i am) not doing)(?: .*)?|",
        r"(?:future|deferred|postponed|not now|not included|someday|icebox|parking lot|post mvp|(?:ideas )?for later|",
        r"skipped|cancell?ed|dropped|obsolete|(?:not|no longer) needed|things to avoid|nicht im umfang|",
        r"fuera de alcance|hors périmètre|",
        r"separate pr|optional (?:enhancements|improvements|extras)|(?:don t|do not)(?: do| touch)?|what not to do|avoid)(?: items| tasks| work)?)$"
    ));
    let title = words::numbered(heading).map_or(heading, |(.., rest)| rest);
    words::is_struck(heading) || title.split(['(', '—', '–', '/']).any(|part| excluded.is_match(&plain(part)))
}

/// The names that a heading joins, without its number and its remarks.
fn names(heading: &str) -> Vec<String> {
    let name = heading.split(['(', '（', '—', '–']).next().unwrap_or_default();
    let name = name.split(" - ").next().unwrap_or_default().replace(" and ", "&").replace(" And ", "&");
    let unnumbered = |part| plain(part).trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').to_owned();
    name.split(['&', '/', ',']).map(unnumbered).collect()
}

fn is_among(known: &str, name: &str) -> bool {
    among(known, name)
        || name.split_once(' ').is_some_and(|(first, rest)| among(QUALIFIER, first) && among(known, rest))
}
