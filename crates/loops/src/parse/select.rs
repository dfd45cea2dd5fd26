//! Which parts of an outline are its items.

use super::found::{self, Found, entries, finder, within};
use super::outline::{Entry, Outline, Section};
use super::repeats::once;
use super::stages;
use super::topic::{self, Topic};
use super::words::{self, Series};

/// A plan's items. None means that the whole text is one.
pub(super) fn plan(outline: &Outline) -> Vec<Found<'_>> {
    let rules: [fn(&Outline) -> Vec<Found<'_>>; 7] = [
        |outline| stages::fill(outline, headings(outline, stages::series(outline, Series::Task))),
        boxed_headings,
        |outline| stages::fill(outline, checkboxes(outline, true)),
        |outline| headings(outline, stages::sections(outline)),
        stages::steps,
        list,
        only_support,
    ];
    rules.iter().map(|rule| rule(outline)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// A goal describes an end state, so the boxes of a "Verification" are items even where they are its only ones.
pub(super) fn goal(outline: &Outline) -> Vec<Found<'_>> {
    let mut found = checkboxes(outline, false);
    if found.is_empty() {
        found = once(outline, &boxed(outline, |entry| entry.topic == Topic::Support));
    }
    if found.is_empty() { plan(outline) } else { stages::fill(outline, found) }
}

/// Headings such as "1. [ ] Set up", unless that would lose a checkbox outside them.
fn boxed_headings(outline: &Outline) -> Vec<Found<'_>> {
    let found =
        headings(outline, stages::chosen(outline, |section| section.ticked.is_some() && !section.topic.is_aside()));
    let spans = found::spans(&found);
    let all_inside = entries(outline).all(|entry| entry.ticked.is_none() || within(&spans, entry.span.start));
    if all_inside { found } else { vec![] }
}

fn headings<'a>(outline: &'a Outline, sections: Vec<&'a Section>) -> Vec<Found<'a>> {
    if sections.is_empty() {
        return vec![];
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
        // A lone "Step 0" is not the whole of a plan that has a list of tasks.
        let is_rest = found.len() == 1 && list[0].0.topic == Topic::Work && list[0].0.span.start >= spans[0].end;
        let partial = matches < found.len() && !is_rest;
        let mut previous = is_rest.then_some(0);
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

/// The checkboxes, if any stands where work does. `with_steps` adds a plain list of steps that they only go with.
fn checkboxes(outline: &Outline, with_steps: bool) -> Vec<Found<'_>> {
    let main = boxed(outline, |entry| entry.topic < Topic::Support);
    if main.is_empty() || (with_steps && are_checks(outline, &main)) {
        return vec![];
    }
    // Among sections that are named for parts of the product, "Rules" is one more.
    let names_a_part = |section: &Section| section.named == Topic::Unknown && words::numbered(&section.title).is_none();
    let by_part =
        main.iter().all(|entry| outline.section_of(entry).is_some_and(|section| section.named != Topic::Work))
            && outline.sections.iter().enumerate().any(|(index, section)| {
                main.binary_search_by_key(&Some(index), |entry| entry.section).is_ok() && names_a_part(section)
            });
    let mut chosen = boxed(outline, |entry| entry.topic != Topic::Ambiguous || by_part);
    if with_steps && !main.iter().any(|entry| stages::is_checklist(outline, entry)) {
        let only_described = main.iter().all(|entry| entry.topic == Topic::Description);
        let stages = found::spans(&stages::all(outline));
        if !main.iter().any(|entry| within(&stages, entry.span.start)) {
            let plain = |entry: &&Entry| entry.parent.is_none() && outline.boxes(&entry.span).is_empty();
            let steps = entries(outline).filter(plain).filter(|entry| !within(&stages, entry.span.start));
            let mut steps: Vec<_> = steps.filter(|entry| stages::rank(outline, entry) <= Topic::Unknown).collect();
            // A plan that gives boxes to several parts, and to most entries, marks all its work that way.
            let stray =
                by_part && (main.iter().all(|entry| entry.section == main[0].section) || main.len() <= steps.len());
            if !stray && main[0].topic != Topic::Closing {
                let surest = if only_described { Topic::Next } else { Topic::Changes };
                steps.retain(|entry| stages::rank(outline, entry) <= surest);
            } else if stray {
                steps.retain(|entry| outline.section_of(entry).is_some());
            }
            chosen.extend(steps);
            chosen.sort_by_key(|entry| entry.span.start);
            chosen.dedup_by_key(|entry| entry.span.start);
        }
    }
    once(outline, &chosen)
}

/// Whether the boxes only check work that an earlier section tells, as "Tests pass" under "Checklist" does.
fn are_checks(outline: &Outline, boxes: &[&Entry]) -> bool {
    let Some(index) = boxes[0].section else { return false };
    let own = &outline.sections[index];
    let tells_work = |section: &Section| section.named <= Topic::Changes || words::has_ordinal(&section.title);
    boxes.iter().all(|entry| entry.section == Some(index))
        && topic::may_check(&own.title)
        && boxes.iter().filter(|entry| words::is_check(outline.title(entry))).count() * 2 > boxes.len()
        && outline.sections[..index].iter().any(|section| section.span.end <= own.span.start && tells_work(section))
}

/// The entries that stand for the checkboxes among those that are `wanted`.
fn boxed(outline: &Outline, wanted: impl Fn(&Entry) -> bool) -> Vec<&Entry> {
    let all: Vec<_> = entries(outline).filter(|entry| wanted(entry)).collect();
    let mut chosen = vec![];
    // "[2027-01-02] Met" and "Note: be brief" are remarks.
    let is_step = |entry: &Entry| {
        let title = outline.title(entry);
        let labelled = title.split_once(':').is_some_and(|(label, _)| topic::of(label) >= Topic::Support);
        outline.boxes(&entry.span).is_empty() && !title.starts_with('[') && !labelled
    };
    for list in all.chunk_by(|a, b| (a.list, a.section) == (b.list, b.section)) {
        let top = || list.iter().copied().filter(|entry| entry.parent.is_none());
        let groups = top().filter(|entry| !outline.boxes(&entry.span).is_empty()).count();
        // Boxes under only some entries of a plain list are those entries' detail: as items, they would lose the rest.
        if groups > 0 && groups < top().count() && top().all(|entry| entry.ticked.is_none()) {
            chosen.extend(top());
        } else {
            chosen.extend(list.iter().filter(|entry| entry.ticked.is_some() || (groups > 0 && is_step(entry))));
        }
    }
    chosen
}

fn list(outline: &Outline) -> Vec<Found<'_>> {
    let mut all: Vec<_> = entries(outline).filter(|entry| entry.parent.is_none()).collect();
    let spread = outline.sections.iter().any(|section| section.level > 1 && topic::is_share(&section.title));
    let surest = all.iter().map(|entry| stages::rank(outline, entry)).min();
    let least = match surest {
        Some(Topic::Work) if !spread => Topic::Next,
        Some(surest) if surest <= Topic::Unknown => Topic::Unknown,
        _ => Topic::Description,
    };
    all.retain(|entry| stages::rank(outline, entry) <= least);
    if surest > Some(Topic::Changes) && is_told_in_prose(outline, &all, least) { vec![] } else { once(outline, &all) }
}

/// Whether the work is in sections of prose, and `listed`, of topics up to `least`, is a detail beside them.
fn is_told_in_prose(outline: &Outline, listed: &[&Entry], least: Topic) -> bool {
    let (Some(first), Some(last)) = (listed.first(), listed.last()) else { return false };
    let spans: Vec<_> = listed.iter().map(|entry| entry.span.clone()).collect();
    let is_prose = |section: &&Section| {
        let has_text = !outline.text[section.body..section.span.end].trim_start().is_empty();
        section.level > 1 && section.topic <= Topic::Unknown && has_text && !found::meets(&spans, &section.span)
    };
    let prose: Vec<_> = outline.sections.iter().filter(is_prose).collect();
    let surrounds = prose.first().is_some_and(|section| section.span.start < first.span.start)
        && prose.last().is_some_and(|section| section.span.start > last.span.start);
    // One list under a heading such as "Benefits" is not the work of a plan that has parts or criteria beside it.
    let is_stray = outline.section_of(first).is_some_and(|section| section.topic == Topic::Unknown)
        && (prose.len() > 1 || has_criteria(outline));
    ((surrounds || is_stray) && first.section == last.section && first.topic != Topic::Next)
        || prose.iter().any(|section| section.named <= Topic::Changes || least == Topic::Description)
}

fn has_criteria(outline: &Outline) -> bool {
    outline.entries.iter().any(|entry| entry.topic == Topic::Criteria)
}

/// The lists under "Verification" and the like, if the plan says nothing else.
fn only_support(outline: &Outline) -> Vec<Found<'_>> {
    if outline.has_prose || has_criteria(outline) {
        return vec![];
    }
    let mut chosen = boxed(outline, |_| true);
    if chosen.is_empty() {
        chosen = entries(outline).filter(|entry| entry.parent.is_none() && entry.topic == Topic::Support).collect();
    }
    once(outline, &chosen)
}
