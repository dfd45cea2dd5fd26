//! A Markdown text as sections, list entries and checkboxes, each with its place.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::topic::{self, Topic};
use super::{encoding, mask, pattern, words};

/// A heading and all that is under it.
pub(super) struct Section {
    pub title: String,
    pub level: usize,
    pub span: Range<usize>,
    /// Where the text under the heading starts.
    pub body: usize,
    /// The box in the heading itself.
    pub ticked: Option<bool>,
    /// Whether its title is like "Progress".
    pub tracks: bool,
    /// The section around it, unless that is of the first level.
    pub parent: Option<usize>,
    /// What its title says by itself, and what it is where it stands.
    pub named: Topic,
    pub topic: Topic,
}

/// An entry of a top-level list, or a checkbox that is inside no other.
pub(super) struct Entry {
    pub span: Range<usize>,
    /// Where its text starts, after the marker and the box.
    pub text: usize,
    pub ticked: Option<bool>,
    /// The top-level entry that holds it.
    pub parent: Option<usize>,
    /// The same for all entries of one top-level list.
    pub list: usize,
    pub section: Option<usize>,
    pub topic: Topic,
}

pub(super) struct Checkbox {
    /// The place of its `[`.
    pub at: usize,
    pub ticked: bool,
    pub topic: Topic,
    /// The rest of its line.
    pub title: Range<usize>,
}

/// Everything is in the order of the text.
#[derive(Default)]
pub(super) struct Outline {
    pub text: String,
    pub sections: Vec<Section>,
    pub entries: Vec<Entry>,
    /// Lines of prose that start like "Step 2:".
    pub steps: Vec<Range<usize>>,
    /// Where the line that heads a closing checklist starts.
    pub closing: Option<usize>,
    /// Whether any prose stands where work may be described.
    pub has_prose: bool,
    /// The boxes in block quotes.
    pub quoted: Vec<Checkbox>,
    boxes: Vec<Checkbox>,
    /// Whether it marks open work with a sign such as ⬜.
    has_signs: bool,
    /// Front matter and comments.
    hidden: Vec<Range<usize>>,
}

impl Outline {
    pub fn new(text: &str) -> Self {
        let text = encoding::unify(text);
        let text = dedent(&mask::unfenced(&text).unwrap_or(text));
        let front = pattern!(
            r"\A(?:---|\+\+\+) *\n(?:(?:#.*)?\n)*[^-*+# \n][^\n]*[:=](?s:.*?)\n(?:---|\+\+\+|\.\.\.) *(?:\n|\z)"
        );
        let start = front.find(&text).map_or(0, |found| found.end());
        let mut reader = Reader {
            text: &text,
            out: Self::default(),
            open: vec![],
            items: vec![],
            label: None,
            list: 0,
            listed: false,
        };
        reader.out.hidden.push(0..start);
        reader.read(start);
        Self { text: text.clone(), has_signs: text.contains(['⬜', '☐', '🔲']), ..reader.out }
    }

    pub fn boxes(&self, span: &Range<usize>) -> &[Checkbox] {
        let index = |at| self.boxes.partition_point(|checkbox| checkbox.at < at);
        &self.boxes[index(span.start)..index(span.end)]
    }

    /// The text of `span`, without comments.
    pub fn visible(&self, span: Range<usize>) -> String {
        let first = self.hidden.partition_point(|hidden| hidden.end <= span.start);
        without(span, &self.hidden[first..]).into_iter().map(|part| &self.text[part]).collect()
    }

    /// The section that an entry stands in, unless that is the document's title.
    pub fn section_of(&self, entry: &Entry) -> Option<&Section> {
        let index = entry.section.filter(|index| *index > 0 || self.sections[0].level > 1)?;
        Some(&self.sections[index])
    }

    /// A tick before a title is an ornament, unless open work has a sign of its own.
    pub fn is_marked_done(&self, title: &str) -> bool {
        self.has_signs && title.starts_with(['✅', '☑'])
    }

    /// An entry's first line.
    pub fn title(&self, entry: &Entry) -> &str {
        first_line(&self.text[entry.text..entry.span.end])
    }
}

/// What is left of `span` when `holes`, which are sorted by their starts, are cut out.
pub(super) fn without(span: Range<usize>, holes: &[Range<usize>]) -> Vec<Range<usize>> {
    let (mut parts, mut at) = (vec![], span.start);
    for hole in holes.iter().take_while(|hole| hole.start < span.end) {
        parts.push(at..hole.start);
        at = at.max(hole.end);
    }
    parts.push(at..span.end);
    parts.retain(|part| !part.is_empty());
    parts
}

/// `text` without the indentation that all its lines share.
pub(super) fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.split_inclusive('\n').map(|line| &line[indent(line).min(shared)..]).collect()
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// The length of the box that `text` starts with, and whether it is ticked. Marks for "in progress" are open.
fn checkbox(text: &str) -> Option<(usize, bool)> {
    let inner = text.strip_prefix('[')?;
    let end = inner.bytes().take(7).position(|byte| byte == b']')?;
    let ticked = match inner[..end].trim().trim_end_matches('\u{fe0f}') {
        "x" | "X" | "х" | "Х" | "✓" | "✔" | "✅" => true,
        "" | "-" | "~" | "/" | ">" | "!" | "?" => false,
        _ => return None,
    };
    let after = &inner[end + 1..];
    let link_or_type = after.starts_with('(') || (end == 0 && after.starts_with(|c: char| !c.is_whitespace()));
    (!link_or_type && !inner[..end].contains('\n')).then_some((end + 2, ticked))
}

struct Reader<'a> {
    text: &'a str,
    out: Outline,
    /// The sections that have not ended, outermost first.
    open: Vec<usize>,
    /// For each list item that has not ended: its top-level entry, and whether it or one around it has a box.
    items: Vec<(usize, bool)>,
    /// Set by a line such as "Notes:", for the list that follows.
    label: Option<Topic>,
    list: usize,
    /// Whether a list has stood where work may.
    listed: bool,
}

impl Reader<'_> {
    fn read(&mut self, start: usize) {
        let masked = mask::blocks_only(&self.text[start..]);
        // The depth of quotes, code and headings, whose content is never an item.
        let mut opaque = 0;
        for (event, span) in Parser::new(&masked).into_offset_iter() {
            let span = start + span.start..start + span.end;
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    if opaque == 0 && self.items.is_empty() {
                        self.heading(level as usize, span);
                    }
                    opaque += 1;
                }
                Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => opaque += 1,
                Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Heading(_)) => opaque -= 1,
                Event::Start(Tag::Item) if opaque > 0 => {
                    let found = self.find_box(self.item_text(&span));
                    self.out.quoted.extend(found);
                }
                _ if opaque > 0 => {}
                Event::Start(Tag::HtmlBlock) => {
                    let end = self.text[span.clone()].find("-->").map_or(span.end, |at| span.start + at + 3);
                    self.out.hidden.push(span.start..end);
                }
                Event::Start(Tag::List(_)) if self.items.is_empty() => self.list += 1,
                Event::Start(Tag::Item) => self.item(span),
                Event::End(TagEnd::Item) => drop(self.items.pop()),
                Event::Text(_) if span.start == 0 || self.text.as_bytes()[span.start - 1] == b'\n' => {
                    self.line(span.start)
                }
                _ => {}
            }
        }
    }

    fn heading(&mut self, level: usize, span: Range<usize>) {
        let line = first_line(&self.text[span.clone()]).trim().trim_start_matches('#').trim_start();
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ')' | '-' | ' '));
        let at = span.start + self.text[span.clone()].find(unnumbered).unwrap_or(0);
        let ticked = checkbox(&self.text[at..]);
        let title = ticked.and_then(|(length, _)| unnumbered.get(length..)).unwrap_or(line);
        let unclosed = title.trim_end_matches('#');
        let title = if unclosed.ends_with(' ') { unclosed } else { title }.trim().to_owned();
        while let Some(ended) = self.open.pop_if(|open| self.out.sections[*open].level >= level) {
            self.out.sections[ended].span.end = span.start;
        }
        // A first-level heading is most often the document's title, which says nothing of the sections under it.
        let parent = self.open.last().copied().filter(|open| self.out.sections[*open].level > 1);
        let (named, tracks) = (self.placed(topic::of(&title), &title), topic::tracks(&title));
        let topic = parent.map_or(named, |parent| named.inside(self.out.sections[parent].topic));
        self.label = None;
        self.open.push(self.out.sections.len());
        let (ticked, body, span) = (ticked.map(|(_, ticked)| ticked), span.end, span.start..self.text.len());
        self.out.sections.push(Section { title, level, span, body, ticked, tracks, parent, named, topic });
        self.checkbox(at);
    }

    /// The topic of a heading or a label at this place. After steps with no box, "Checklist" is not all of the work.
    fn placed(&self, named: Topic, title: &str) -> Topic {
        let follows_steps = (self.listed || self.out.steps.len() > 1) && self.out.boxes.is_empty();
        if follows_steps && named == Topic::Work && topic::is_named(title, "checklist") {
            Topic::Closing
        } else {
            named
        }
    }

    /// Where a list item's text starts, after its marker.
    fn item_text(&self, span: &Range<usize>) -> usize {
        let marker = self.text[span.clone()].trim_start_matches([' ', '\t', '\n']);
        let mut after = marker.trim_start_matches(|c: char| c.is_ascii_digit()).chars();
        after.next();
        span.end - after.as_str().trim_start_matches([' ', '\t', '\u{a0}']).len()
    }

    fn item(&mut self, span: Range<usize>) {
        let marker = self.text[span.clone()].trim_start_matches([' ', '\t', '\n']);
        let text = self.item_text(&span);
        let found = self.checkbox(text);
        let outer = self.items.last().copied();
        let in_box = outer.is_some_and(|(_, in_box)| in_box);
        self.items.push((outer.map_or(self.out.entries.len(), |(top, _)| top), in_box || found.is_some()));
        if outer.is_none() || (found.is_some() && !in_box) {
            self.entry(span.end - marker.len()..span.end, text, found, outer.map(|(top, _)| top));
        }
    }

    /// A line of prose with no indentation. Markdown joins it to a list item just above it.
    fn line(&mut self, start: usize) {
        let line = first_line(&self.text[start..]);
        let span = start..start + line.len();
        if self.items.is_empty() {
            // A dash with no space after it is no marker to Markdown.
            let text = span.end - line.strip_prefix('-').unwrap_or(line).len();
            if let Some(found) = self.checkbox(text) {
                return self.entry(span, text, Some(found), None);
            }
            self.label = None;
        }
        let is_step = words::numbered(line).is_some()
            || (self.section_topic() <= Topic::Unknown && words::has_ordinal(line) && words::is_set_off(line));
        let label = topic::of_label(line, self.section_topic()).map(|label| self.placed(label, line));
        if is_step && self.section_topic() < Topic::Support {
            self.label = None;
            self.out.steps.push(span);
        } else if label.is_some() {
            self.label = label;
            self.out.closing = self.out.closing.or((label == Some(Topic::Closing)).then_some(start));
            let around = self.out.entries.iter_mut().rev().take_while(|entry| entry.span.end > start);
            around.for_each(|entry| entry.span.end = start);
        } else {
            self.out.has_prose |= self.topic() < Topic::Support;
        }
    }

    fn find_box(&self, at: usize) -> Option<Checkbox> {
        let (length, ticked) = checkbox(&self.text[at..])?;
        let title = at + length..at + first_line(&self.text[at..]).len();
        Some(Checkbox { at, ticked, topic: self.topic(), title })
    }

    /// Records the box at `at`, and gives its length and whether it is ticked.
    fn checkbox(&mut self, at: usize) -> Option<(usize, bool)> {
        let found = self.find_box(at)?;
        let read = (found.title.start - at, found.ticked);
        self.out.boxes.push(found);
        Some(read)
    }

    fn section_topic(&self) -> Topic {
        self.open.last().map_or(Topic::Unknown, |open| self.out.sections[*open].topic)
    }

    fn topic(&self) -> Topic {
        self.label.unwrap_or_else(|| self.section_topic())
    }

    fn entry(&mut self, span: Range<usize>, text: usize, found: Option<(usize, bool)>, parent: Option<usize>) {
        let text = (text + found.map_or(0, |(length, _)| length)).min(span.end);
        let (ticked, section) = (found.map(|(_, ticked)| ticked), self.open.last().copied());
        let struck = ticked != Some(true) && words::is_struck(first_line(&self.text[text..]));
        let in_aside = parent.is_some_and(|parent| self.out.entries[parent].topic == Topic::Aside);
        let topic =
            if struck || (in_aside && self.label.is_none()) { self.topic().max(Topic::Aside) } else { self.topic() };
        self.listed |= topic <= Topic::Unknown;
        self.out.entries.push(Entry { span, text, ticked, parent, list: self.list, section, topic });
    }
}
