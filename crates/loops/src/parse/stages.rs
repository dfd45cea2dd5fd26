//! The parts that a plan's headings cut its work into: phases, numbered headings and the like.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::found::{self, Found, entries, meets, outermost, within};
use super::outline::{Entry, Outline, Section};
use super::pattern;
use super::topic::{self, Topic};
use super::words::{self, Series};

/// The outermost sections that are `wanted`.
pub(super) fn chosen(outline: &Outline, wanted: impl Fn(&Section) -> bool) -> Vec<&Section> {
    let all: Vec<_> = outline.sections.iter().filter(|section| wanted(section)).collect();
    let sections = outermost(all.iter().copied());
    // The document's own title is "Task 7", and its steps are the work.
    let titled = sections.len() == 1 && sections[0].level == 1 && all.len() > 2;
    if titled { outermost(all[1..].iter().copied()) } else { sections }
}

pub(super) fn series(outline: &Outline, series: Series) -> Vec<&Section> {
    let in_series = |section: &Section| words::numbered(&section.title).is_some_and(|(own, ..)| own == series);
    chosen(outline, |section| section.topic < Topic::Support && in_series(section))
}

/// The "Phase" headings, else the numbered ones, else those under a heading such as "Changes".
pub(super) fn sections(outline: &Outline) -> Vec<&Section> {
    let rules: [fn(&Outline) -> Vec<&Section>; 3] = [|outline| series(outline, Series::Phase), numbered, parts];
    rules.iter().map(|rule| rule(outline)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The stages as items, whether they are headings or lines.
pub(super) fn all(outline: &Outline) -> Vec<Found<'_>> {
    let found: Vec<_> = sections(outline).into_iter().map(|section| Found::section(outline, section)).collect();
    if found.is_empty() { steps(outline) } else { found }
}

/// "Step 1: ..." in bold or as plain lines, each with what follows it.
pub(super) fn steps(outline: &Outline) -> Vec<Found<'_>> {
    if outline.steps.len() < 2 {
        return vec![];
    }
    let found = outline.steps.iter().enumerate().map(|(index, line)| {
        let heading = outline.sections.get(outline.sections.partition_point(|section| section.span.start < line.end));
        let ends = [heading.map(|section| section.span.start), outline.steps.get(index + 1).map(|next| next.start)];
        let closing = outline.closing.filter(|at| *at > line.start);
        let end = ends.into_iter().flatten().chain(closing).min().unwrap_or(outline.text.len());
        Found::titled(outline, &outline.text[line.clone()], line.start..end, line.end, Topic::Unknown)
    });
    found.collect()
}

/// An entry's topic. A title such as "Plan" says nothing of the list under it.
pub(super) fn rank(outline: &Outline, entry: &Entry) -> Topic {
    let under_title = entry.section.is_some() && outline.section_of(entry).is_none();
    if under_title && entry.topic == outline.sections[0].topic { entry.topic.max(Topic::Unknown) } else { entry.topic }
}

/// Whether an entry stands where a plan keeps the list of all its work.
pub(super) fn is_checklist(outline: &Outline, entry: &Entry) -> bool {
    let tracks = |section: &Section| section.named == Topic::Description && section.tracks;
    let may_be_all = entry.topic < Topic::Support && entry.topic != Topic::Closing;
    entry.topic <= Topic::Changes || (may_be_all && outline.section_of(entry).is_none_or(tracks))
}

/// `items`, with each stage that holds none of them as one more.
pub(super) fn fill<'a>(outline: &'a Outline, mut items: Vec<Found<'a>>) -> Vec<Found<'a>> {
    let is_work = |item: &&Found| item.entry.is_none_or(|entry| !matches!(entry.topic, Topic::Support | Topic::Given));
    let taken = found::spans(items.iter().filter(is_work));
    let (held, mut bare): (Vec<_>, Vec<_>) = all(outline).into_iter().partition(|stage| meets(&taken, &stage.spans[0]));
    // With no item in any stage, the items may be the stages in other words.
    let retold = |item: &Found| item.entry.is_none_or(|entry| is_checklist(outline, entry));
    if items.is_empty() || (held.is_empty() && items.iter().any(retold)) {
        return items;
    }
    let known: HashSet<_> = held.iter().filter_map(|stage| words::keys(stage.title).next()).collect();
    bare.retain(|stage| words::keys(stage.title).next().is_none_or(|key| !known.contains(&key)));
    let closing = items.iter().filter(|item| item.entry.is_some_and(|entry| entry.topic == Topic::Closing));
    let repeated = found::finder(closing.map(|item| item.title).collect());
    bare.retain(|stage| repeated(stage.title).is_none());
    let (held, gaps) = (found::spans(&held), found::spans(&bare));
    items.retain(|item| !within(&gaps, item.start()));

    let (mut bare, mut filled) = (bare.into_iter().peekable(), vec![]);
    for item in items {
        let place = item.spans.iter().map(|span| span.start).find(|at| within(&held, *at)).unwrap_or(item.start());
        filled.extend(std::iter::from_fn(|| bare.next_if(|stage| stage.start() < place)));
        filled.push(item);
    }
    filled.extend(bare);
    filled
}

/// Headings such as "2. Route", unless they are a document's chapters or the work is listed in a surer place.
fn numbered(outline: &Outline) -> Vec<&Section> {
    let all = || outline.sections.iter().filter(|section| words::has_ordinal(&section.title));
    let parents = |wanted: fn(Topic) -> bool| -> HashSet<_> {
        all().filter(|section| wanted(section.named)).map(|section| (section.parent, section.level)).collect()
    };
    // "1. Overview" and "2. Tasks" are chapters, and the work is inside one of them.
    let chapters = &parents(|named| named == Topic::Work) & &parents(|named| named >= Topic::Description);
    let place = |section: &Section| {
        section.parent.map_or(Topic::Changes, |parent| outline.sections[parent].topic.max(Topic::Changes))
    };
    // A heading such as "Changes" over numbered ones is no task itself, and all its parts are.
    let frames = all().filter_map(|section| Some(&outline.sections[section.parent?]));
    let frames: HashSet<_> =
        frames.filter(|frame| frame.named <= Topic::Changes).map(|frame| frame.span.start).collect();
    // Numbered between two parts of the product, "Notes" is one more.
    let parts = || all().filter(|section| section.topic <= Topic::Unknown).map(|section| section.span.start);
    let amid = parts().next().unwrap_or(0)..parts().next_back().unwrap_or(0);
    let is_part = |section: &Section| amid.contains(&section.span.start) && topic::is_named(&section.title, "notes");
    let mut sections = outermost(outline.sections.iter().filter(|section| {
        let framed = section.parent.is_some_and(|parent| frames.contains(&outline.sections[parent].span.start));
        (words::has_ordinal(&section.title) || (framed && section.named == Topic::Unknown))
            && !frames.contains(&section.span.start)
            && !chapters.contains(&(section.parent, section.level))
            && (!section.topic.is_aside() || is_part(section))
            && place(section) <= Topic::Support
            && !topic::introduces(&section.title)
    }));
    let Some(surest) = sections.iter().map(|section| place(section)).min() else { return vec![] };
    sections.retain(|section| place(section) == surest);
    let spans: Vec<_> = sections.iter().map(|section| section.span.clone()).collect();
    let surer = |entry: &Entry| entry.topic != Topic::Next && rank(outline, entry).max(Topic::Changes) < surest;
    let outranked = entries(outline).any(|entry| surer(entry) && !within(&spans, entry.span.start));
    let only_checks = surest == Topic::Support && outline.has_prose && !names_files(outline, sections[0]);
    if sections.len() < 2 || outranked || only_checks { vec![] } else { sections }
}

fn names_files(outline: &Outline, section: &Section) -> bool {
    section.parent.is_some_and(|parent| words::plain(&outline.sections[parent].title).contains("files"))
}

/// The sections right under a heading such as "Changes", if one of them tells its work in prose alone.
fn parts(outline: &Outline) -> Vec<&Section> {
    let listed: Vec<_> = entries(outline).map(|entry| entry.span.start).collect();
    let has_list =
        |span: Range<usize>| listed.get(listed.partition_point(|at| *at < span.start)).is_some_and(|at| *at < span.end);
    let says_nothing = pattern!(r"(?i)\A[\s_*(-]*(?:\z|(?:none|nothing|n/a|tbd)(?-u:\b))");
    let mut groups: HashMap<usize, Vec<&Section>> = HashMap::new();
    for section in &outline.sections {
        let is_work =
            |parent: &usize| outline.sections[*parent].named <= Topic::Changes && section.topic <= Topic::Changes;
        let is_empty = || says_nothing.is_match(&outline.text[section.body..section.span.end]);
        if let Some(parent) = section.parent.filter(|parent| is_work(parent) && !is_empty()) {
            groups.entry(parent).or_default().push(section);
        }
    }
    groups.retain(|parent, parts| {
        let own_list = has_list(outline.sections[*parent].body..parts[0].span.start);
        parts.len() > 1 && !own_list && parts.iter().any(|part| !has_list(part.span.clone()))
    });
    let mut parts: Vec<_> = groups.into_values().flatten().collect();
    parts.sort_by_key(|part| part.span.start);
    outermost(parts)
}
