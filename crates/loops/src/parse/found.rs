//! An item as places in the text, and the look-ups that every rule for finding items needs.

use std::collections::HashMap;
use std::ops::Range;

use super::outline::{Checkbox, Entry, Outline, Section};
use super::topic::Topic;
use super::words;

pub(super) struct Found<'a> {
    pub title: &'a str,
    /// The text under the title.
    pub bodies: Vec<Range<usize>>,
    /// All that belongs to it, titles included.
    pub spans: Vec<Range<usize>>,
    /// What is ticked when it is done.
    pub boxes: Vec<&'a Checkbox>,
    pub done: bool,
    /// The entry that it came from.
    pub entry: Option<&'a Entry>,
}

impl<'a> Found<'a> {
    /// A title and all that follows it in `span`, from `body` on.
    pub fn titled(outline: &'a Outline, title: &'a str, span: Range<usize>, body: usize, topic: Topic) -> Self {
        let counts =
            |checkbox: &&Checkbox| checkbox.topic != Topic::Given || topic == Topic::Given || checkbox.at < body;
        let is_called_off =
            |checkbox: &Checkbox| !checkbox.ticked && words::is_struck(&outline.text[checkbox.title.clone()]);
        let boxes: Vec<_> = outline.boxes(&span).iter().filter(counts).filter(|it| !is_called_off(it)).collect();
        let body = body..span.end;
        let done = if boxes.is_empty() {
            words::says_done(title)
                || outline.is_marked_done(title)
                || words::has_done_status(&outline.visible(body.clone()))
        } else {
            boxes.iter().all(|checkbox| checkbox.ticked)
        };
        Self { title, bodies: vec![body], spans: vec![span], boxes, done, entry: None }
    }

    pub fn section(outline: &'a Outline, section: &'a Section) -> Self {
        let found = Self::titled(outline, &section.title, section.span.clone(), section.body, section.topic);
        Self { done: section.ticked.unwrap_or(found.done), ..found }
    }

    pub fn entry(outline: &'a Outline, entry: &'a Entry) -> Self {
        let title = outline.title(entry);
        let found = Self::titled(outline, title, entry.span.clone(), entry.text + title.len(), entry.topic);
        let done = if found.boxes.is_empty() { outline.is_marked_done(title) } else { found.done };
        Self { done: entry.ticked.unwrap_or(done), entry: Some(entry), ..found }
    }

    pub fn start(&self) -> usize {
        self.spans[0].start
    }

    /// Takes in a second telling of the same item.
    pub fn absorb(&mut self, other: Self) {
        self.done |= other.done;
        self.bodies.extend(other.bodies);
        self.spans.extend(other.spans);
        self.boxes.extend(other.boxes);
    }
}

/// The spans of some items, sorted.
pub(super) fn spans<'a>(items: impl IntoIterator<Item = &'a Found<'a>>) -> Vec<Range<usize>> {
    let mut spans: Vec<_> = items.into_iter().flat_map(|item| item.spans.clone()).collect();
    spans.sort_by_key(|span| span.start);
    spans
}

/// Whether `at` is in one of `spans`, which are sorted and apart.
pub(super) fn within(spans: &[Range<usize>], at: usize) -> bool {
    spans.get(spans.partition_point(|span| span.end <= at)).is_some_and(|span| span.contains(&at))
}

/// Whether `span` shares text with one of `spans`, which are sorted and apart.
pub(super) fn meets(spans: &[Range<usize>], span: &Range<usize>) -> bool {
    spans.get(spans.partition_point(|other| other.end <= span.start)).is_some_and(|other| other.start < span.end)
}

pub(super) fn outermost<'a>(sections: impl IntoIterator<Item = &'a Section>) -> Vec<&'a Section> {
    let mut kept: Vec<&Section> = vec![];
    for section in sections {
        if kept.last().is_none_or(|last| last.span.end <= section.span.start) {
            kept.push(section);
        }
    }
    kept
}

/// Finds a title among others by any of its keys. A key that two of them share finds neither.
pub(super) fn finder(titles: Vec<&str>) -> impl Fn(&str) -> Option<usize> + use<> {
    let mut known = HashMap::new();
    for (index, title) in titles.into_iter().enumerate() {
        for key in words::keys(title) {
            known.entry(key).and_modify(|found| *found = None).or_insert(Some(index));
        }
    }
    move |title| words::keys(title).find_map(|key| *known.get(&key)?)
}

/// Entries that say something, outside of asides.
pub(super) fn entries(outline: &Outline) -> impl Iterator<Item = &Entry> {
    let says_something = |entry: &Entry| !outline.visible(entry.text..entry.span.end).trim().is_empty();
    outline.entries.iter().filter(move |entry| !entry.topic.is_aside() && says_something(entry))
}
