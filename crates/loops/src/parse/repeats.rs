//! Work that a plan tells twice, as a checklist and again at length.

use std::collections::HashSet;
use std::ops::Range;

use super::found::{Found, finder, outermost, within};
use super::outline::{Entry, Outline, Section};
use super::topic::Topic;

/// The entries as items, where a list that is told again as sections, or as other lists, counts once.
pub(super) fn once<'a>(outline: &'a Outline, entries: &[&'a Entry]) -> Vec<Found<'a>> {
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
    let sections = outermost(outline.sections.iter().filter(|section| !section.topic.is_aside()).filter(named));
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
    let named_summary =
        found[summary.start].entry.is_some_and(|entry| matches!(entry.topic, Topic::Description | Topic::Closing));
    if lists.len() < 2 && !named_summary {
        return false;
    }
    let repeats: Vec<_> = found.drain(summary).collect();
    repeats.into_iter().zip(twins).for_each(|(repeat, twin)| found[twin].absorb(repeat));
    true
}
