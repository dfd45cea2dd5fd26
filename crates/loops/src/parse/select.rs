//! Which parts of an outline are its items.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::outline::{Entry, Outline, Section};
use super::words::{self, Series, Topic};

/// An item, as places in the text.
pub(super) struct Found<'a> {
    pub title: &'a str,
    /// The text under the title.
    pub bodies: Vec<Range<usize>>,
    /// All that belongs to it, titles included.
    pub spans: Vec<Range<usize>>,
    pub done: bool,
    /// The entry that it came from.
    pub entry: Option<&'a Entry>,
}

/// A plan's items. None means that the whole text is one.
pub(super) fn plan(outline: &Outline) -> Vec<Found<'_>> {
    let rules: [fn(&Outline) -> Vec<Found<'_>>; 6] = [
        |outline| headings(outline, |section| in_series(section, Series::Task)),
        boxed_headings,
        checkboxes,
        |outline| headings(outline, |section| in_series(section, Series::Phase)),
        steps,
        list,
    ];
    rules.iter().map(|rule| rule(outline)).find(|found| !found.is_empty()).unwrap_or_default()
}

pub(super) fn goal(outline: &Outline) -> Vec<Found<'_>> {
    Some(checkboxes(outline)).filter(|found| !found.is_empty()).unwrap_or_else(|| plan(outline))
}

impl<'a> Found<'a> {
    fn section(outline: &Outline, section: &'a Section) -> Self {
        let body = section.body..section.span.end;
        let done = section.ticked.unwrap_or_else(|| all_ticked(outline, &body));
        Self { title: &section.title, bodies: vec![body], spans: vec![section.span.clone()], done, entry: None }
    }

    fn entry(outline: &'a Outline, entry: &'a Entry) -> Self {
        let title = outline.title(entry);
        let body = entry.text + title.len()..entry.span.end;
        let done = entry.ticked.unwrap_or_else(|| all_ticked(outline, &entry.span));
        Self { title, bodies: vec![body], spans: vec![entry.span.clone()], done, entry: Some(entry) }
    }

    /// Takes in a second telling of the same item.
    fn absorb(&mut self, other: Self) {
        self.done |= other.done;
        self.bodies.extend(other.bodies);
        self.spans.extend(other.spans);
    }
}

fn all_ticked(outline: &Outline, span: &Range<usize>) -> bool {
    let boxes = outline.boxes(span);
    !boxes.is_empty() && boxes.iter().all(|checkbox| checkbox.ticked)
}

/// Whether `at` is in one of `spans`, which are sorted and apart.
fn within(spans: &[Range<usize>], at: usize) -> bool {
    spans.get(spans.partition_point(|span| span.end <= at)).is_some_and(|span| span.contains(&at))
}

fn outermost<'a>(sections: impl IntoIterator<Item = &'a Section>) -> Vec<&'a Section> {
    let mut kept: Vec<&Section> = vec![];
    for section in sections {
        if kept.last().is_none_or(|last| last.span.end <= section.span.start) {
            kept.push(section);
        }
    }
    kept
}

/// Finds a title among others by any of its keys. A key that two of them share finds neither.
fn finder(titles: Vec<&str>) -> impl Fn(&str) -> Option<usize> + use<> {
    let mut known = HashMap::new();
    for (index, title) in titles.into_iter().enumerate() {
        for key in words::keys(title) {
            known.entry(key).and_modify(|found| *found = None).or_insert(Some(index));
        }
    }
    move |title| words::keys(title).find_map(|key| *known.get(&key)?)
}

/// Entries that say something, outside of asides.
fn entries(outline: &Outline) -> impl Iterator<Item = &Entry> {
    let says_something = |entry: &Entry| !outline.visible(entry.text..entry.span.end).trim().is_empty();
    outline.entries.iter().filter(move |entry| entry.topic != Topic::Aside && says_something(entry))
}

fn in_series(section: &Section, series: Series) -> bool {
    words::numbered(&section.title).is_some_and(|(own, ..)| own == series)
}

/// Headings such as "1. [ ] Set up", unless that would lose a checkbox outside them.
fn boxed_headings(outline: &Outline) -> Vec<Found<'_>> {
    let found = headings(outline, |section| section.ticked.is_some());
    let mut spans: Vec<_> = found.iter().flat_map(|item| item.spans.clone()).collect();
    spans.sort_by_key(|span| span.start);
    let all_inside = entries(outline).all(|entry| entry.ticked.is_none() || within(&spans, entry.span.start));
    if all_inside { found } else { vec![] }
}

fn headings(outline: &Outline, is_item: fn(&Section) -> bool) -> Vec<Found<'_>> {
    let all: Vec<_> =
        outline.sections.iter().filter(|section| section.topic != Topic::Aside && is_item(section)).collect();
    let mut sections = outermost(all.iter().copied());
    if sections.len() == 1 && sections[0].level == 1 && all.len() > 2 {
        // The document's own title is "Task 7", and its steps are the work.
        sections = outermost(all[1..].iter().copied());
    }
    let spans: Vec<_> = sections.iter().map(|section| section.span.clone()).collect();
    let find = finder(sections.iter().map(|section| section.title.as_str()).collect());
    let mut found: Vec<_> = sections.iter().map(|section| vec![Found::section(outline, section)]).collect();

    // A checklist of these sections holds their boxes, and perhaps entries too small to have a section.
    let outside = entries(outline).filter(|entry| entry.ticked.is_some() && !within(&spans, entry.span.start));
    let outside: Vec<_> = outside.map(|entry| (entry, find(outline.title(entry)))).collect();
    let mut first = vec![];
    for list in outside.chunk_by(|a, b| a.0.list == b.0.list) {
        let matches = list.iter().filter(|(_, section)| section.is_some()).count();
        let partial = matches < found.len().max(1);
        let mut previous = None;
        for (entry, section) in list {
            let item = Found::entry(outline, entry);
            previous = section.or(previous);
            match (section, previous) {
                (Some(section), _) => found[*section][0].absorb(item),
                // Sections that the list does not name may be these entries in other words.
                _ if partial => {}
                (None, Some(previous)) => found[previous].push(item),
                (None, None) => first.push(item),
            }
        }
    }
    first.into_iter().chain(found.into_iter().flatten()).collect()
}

fn checkboxes(outline: &Outline) -> Vec<Found<'_>> {
    let all: Vec<_> = entries(outline).collect();
    let mut chosen = vec![];
    for list in all.chunk_by(|a, b| a.list == b.list) {
        let top = || list.iter().copied().filter(|entry| entry.parent.is_none());
        let groups = top().filter(|entry| !outline.boxes(&entry.span).is_empty()).count();
        // Boxes under only some entries of a plain list are those entries' detail: as items, they would lose the rest.
        if groups > 0 && groups < top().count() && top().all(|entry| entry.ticked.is_none()) {
            chosen.extend(top());
        } else {
            chosen.extend(list.iter().filter(|entry| entry.ticked.is_some()));
        }
    }
    once(outline, &chosen)
}

fn list(outline: &Outline) -> Vec<Found<'_>> {
    let mut all: Vec<_> = entries(outline).filter(|entry| entry.parent.is_none()).collect();
    let under_title = |entry: &Entry| entry.section == Some(0) && outline.sections[0].level == 1;
    let rank =
        |entry: &Entry| if entry.topic == Topic::Work && under_title(entry) { Topic::Unknown } else { entry.topic };
    let surest = all.iter().map(|entry| rank(entry)).min();
    all.retain(|entry| Some(rank(entry)) == surest);
    once(outline, &all)
}

/// "Step 1: ..." in bold or as plain lines, each with what follows it.
fn steps(outline: &Outline) -> Vec<Found<'_>> {
    if outline.steps.len() < 2 {
        return vec![];
    }
    let found = outline.steps.iter().enumerate().map(|(index, line)| {
        let heading = outline.sections.get(outline.sections.partition_point(|section| section.span.start < line.end));
        let ends = [heading.map(|section| section.span.start), outline.steps.get(index + 1).map(|next| next.start)];
        let end = ends.into_iter().flatten().min().unwrap_or(outline.text.len());
        let (title, body, span) = (&outline.text[line.clone()], line.end..end, line.start..end);
        Found { title, done: all_ticked(outline, &span), bodies: vec![body], spans: vec![span], entry: None }
    });
    found.collect()
}

/// The entries as items, where a list that is told again as sections, or as other lists, counts once.
fn once<'a>(outline: &'a Outline, entries: &[&'a Entry]) -> Vec<Found<'a>> {
    let mut found: Vec<_> = entries.iter().map(|entry| Found::entry(outline, entry)).collect();
    let lists: Vec<_> = entries.chunk_by(|a, b| a.list == b.list).collect();
    let (Some(first), Some(last)) = (lists.first(), lists.last()) else { return found };
    // Such a summary stands before the rest or after it.
    for summary in [0..first.len(), entries.len() - last.len()..entries.len()] {
        if fold_sections(outline, &mut found, summary.clone()) || fold_repeats(&mut found, summary) {
            break;
        }
    }
    found
}

fn fold_sections<'a>(outline: &'a Outline, found: &mut Vec<Found<'a>>, summary: Range<usize>) -> bool {
    let find = finder(found[summary.clone()].iter().map(|item| item.title).collect());
    let start = found[summary.start].spans[0].start;
    let named = |section: &&Section| !section.span.contains(&start) && find(&section.title).is_some();
    let sections = outermost(outline.sections.iter().filter(|section| section.topic != Topic::Aside).filter(named));
    // One name in common may be chance.
    if sections.len() < summary.len().min(2) {
        return false;
    }
    for section in &sections {
        if let Some(index) = find(&section.title) {
            found[summary.start + index].absorb(Found::section(outline, section));
        }
    }
    let spans: Vec<_> = sections.iter().map(|section| section.span.clone()).collect();
    found.retain(|item| !within(&spans, item.spans[0].start));
    true
}

fn fold_repeats(found: &mut Vec<Found<'_>>, summary: Range<usize>) -> bool {
    let others = || found[..summary.start].iter().chain(&found[summary.end..]);
    let find = finder(others().map(|item| item.title).collect());
    let Some(twins) = found[summary.clone()].iter().map(|item| find(item.title)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let entries: Vec<_> = others().filter_map(|item| item.entry).collect();
    let lists: HashSet<_> = twins.iter().map(|twin| entries[*twin].list).collect();
    // The same two entries under "Backend" and under "Frontend" are four jobs.
    let named_summary = found[summary.start].entry.is_some_and(|entry| entry.topic == Topic::Description);
    if lists.len() < 2 && !named_summary {
        return false;
    }
    let repeats: Vec<_> = found.drain(summary).collect();
    repeats.into_iter().zip(twins).for_each(|(repeat, twin)| found[twin].absorb(repeat));
    true
}
