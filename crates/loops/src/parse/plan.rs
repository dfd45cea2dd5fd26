//! Plans and goals: their items, the text around the items, and ticking.

use std::collections::HashMap;

use agentloop_protocol::{Code, Error, Result, limits, text};
use serde::{Deserialize, Serialize};

use super::found::{self, Found};
use super::outline::{self, Outline};
use super::topic::Topic;
use super::{encoding, pattern, select};

const TITLE_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanItem {
    /// One short line. If it had to be cut, `detail` starts with all of it.
    pub title: String,
    pub detail: String,
    pub done: bool,
}

type Rule = fn(&Outline) -> Vec<Found<'_>>;

/// A plan's items, ticked ones too: its "Task" or "Step" headings, else its checkboxes, else its "Phase" or numbered
/// headings, else its top-level list, else the whole text.
pub fn plan(text: &str) -> Result<Vec<PlanItem>> {
    items(text, select::plan, "plan")
}

/// A goal's checkboxes. With none, it is read as a plan.
pub fn goal(text: &str) -> Result<Vec<PlanItem>> {
    items(text, select::goal, "goal")
}

/// `file` with the boxes of the item at `index`, from 0, ticked and every other byte kept. None if it has no box.
pub fn tick_plan(file: &[u8], index: usize) -> Option<Vec<u8>> {
    tick(file, index, select::plan)
}

/// As [`tick_plan`], for the items of [`goal`].
pub fn tick_goal(file: &[u8], index: usize) -> Option<Vec<u8>> {
    tick(file, index, select::goal)
}

/// The text of a plan that belongs to no item.
pub fn preamble(text: &str) -> String {
    let outline = Outline::new(text);
    let taken = found::spans(&select::plan(&outline));
    if taken.is_empty() {
        return String::new();
    }
    let parts = outline::without(0..outline.text.len(), &taken).into_iter().map(|part| outline.visible(part));
    paragraphs(parts)
}

/// What looks like work, and no worker gets as its item.
#[derive(Debug, Default, PartialEq)]
pub struct Unread {
    /// The titles of open checkboxes, except those in code, comments and success criteria.
    pub boxes: Vec<String>,
    /// The headings of plain lists, where the heading does not say that it is no work.
    pub lists: Vec<String>,
}

pub fn unread(text: &str, is_goal: bool) -> Unread {
    let outline = Outline::new(text);
    let items = if is_goal { select::goal(&outline) } else { select::plan(&outline) };
    if items.is_empty() {
        return Unread::default();
    }
    let (taken, open) = (found::spans(&items), found::spans(items.iter().filter(|item| !item.done)));
    let mut boxes: Vec<_> = outline.boxes(&(0..outline.text.len())).iter().chain(&outline.quoted).collect();
    boxes
        .retain(|checkbox| !checkbox.ticked && checkbox.topic != Topic::Criteria && !found::within(&open, checkbox.at));
    boxes.sort_by_key(|checkbox| checkbox.at);
    let boxes = boxes.iter().map(|checkbox| &outline.text[checkbox.title.clone()]);

    let plain =
        found::entries(&outline).filter(|entry| entry.topic <= Topic::Unknown && outline.boxes(&entry.span).is_empty());
    let mut lists: Vec<_> = plain
        .filter(|entry| !found::within(&taken, entry.span.start))
        .filter_map(|entry| outline.section_of(entry))
        .collect();
    lists.dedup_by_key(|section| section.span.start);
    lists.retain(|section| !found::meets(&taken, &section.span));
    Unread { boxes: titles(boxes), lists: titles(lists.iter().map(|section| section.title.as_str())) }
}

fn titles<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    lines.filter(|line| !line.trim().is_empty()).map(|line| titled(line, String::new(), false).title).collect()
}

fn items(text: &str, rule: Rule, noun: &str) -> Result<Vec<PlanItem>> {
    let outline = Outline::new(text);
    let found = rule(&outline);
    if found.len() > limits::ITEMS {
        let cause = format!("The {noun} has {} items, and the limit is {}.", found.len(), limits::ITEMS);
        return Err(Error::new(Code::Limit, cause, "Split it into several runs."));
    }
    if found.is_empty() {
        return whole(&outline).map(|item| vec![item]).ok_or_else(|| {
            Error::invalid(format!("The {noun} is empty."), "Write what is to be done, for example as `- [ ]` lines.")
        });
    }
    let mut uses = HashMap::new();
    found.iter().for_each(|item| *uses.entry(item.title.trim()).or_insert(0) += 1);
    Ok(found.iter().map(|item| describe(&outline, item, uses[item.title.trim()] > 1)).collect())
}

fn describe(outline: &Outline, item: &Found, repeated: bool) -> PlanItem {
    // "Write tests" means little without the group or, if there are several, the heading that it stands under.
    let place = item.entry.and_then(|entry| {
        let group = entry.parent.map(|parent| outline.title(&outline.entries[parent]));
        group.or(entry.section.filter(|_| repeated).map(|section| outline.sections[section].title.as_str()))
    });
    let place = place.map(|place| format!("Part of: {}", text::line(place, TITLE_BYTES)));
    let bodies = item.bodies.iter().map(|body| outline::dedent(&outline.visible(body.clone())));
    titled(item.title, paragraphs(bodies.chain(place)), item.done)
}

fn whole(outline: &Outline) -> Option<PlanItem> {
    let text = outline.visible(0..outline.text.len());
    let text = text.trim();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let title = first.trim_start_matches('#');
    let detail = if rest.is_empty() { "" } else { text };
    text.contains(|c: char| c.is_alphanumeric()).then(|| titled(title, detail.to_owned(), false))
}

fn titled(line: &str, detail: String, done: bool) -> PlanItem {
    let line = pattern!("<!--[^<]*-->").replace_all(line, "");
    let line = line.trim();
    let line = line.strip_prefix("* ").unwrap_or(line);
    let bold = line.strip_prefix("**").and_then(|line| line.strip_suffix("**")).filter(|inner| !inner.contains("**"));
    let line = bold.unwrap_or(line).trim();
    let title = [line, &detail].into_iter().find(|text| !text.trim().is_empty()).unwrap_or("Untitled");
    let title = text::line(title, TITLE_BYTES);
    let detail = if line.len() > TITLE_BYTES { paragraphs([line.to_owned(), detail]) } else { detail };
    PlanItem { title, detail, done }
}

/// Joins the parts that say something, without the blank lines and the rule that may stand around each.
fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<_> = parts.into_iter().collect();
    let trimmed = parts.iter().map(|part| {
        let part = part.trim_end();
        let part = part.strip_suffix("\n\n---").unwrap_or(part).trim_end();
        let blank = &part[..part.len() - part.trim_start().len()];
        &part[blank.rfind('\n').map_or(0, |at| at + 1)..]
    });
    trimmed.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn tick(file: &[u8], index: usize, rule: Rule) -> Option<Vec<u8>> {
    let outline = Outline::new(&encoding::decode(file).ok()?);
    let found = rule(&outline);
    let boxes = &found.get(index)?.boxes;
    let brackets: Vec<_> = outline.text.match_indices('[').map(|(at, _)| at).collect();
    let open = boxes.iter().filter(|checkbox| !checkbox.ticked);
    let mut open: Vec<_> = open.map(|checkbox| brackets.partition_point(|at| *at < checkbox.at)).collect();
    open.sort_unstable();
    (!boxes.is_empty()).then(|| encoding::cross(file, &open))
}
