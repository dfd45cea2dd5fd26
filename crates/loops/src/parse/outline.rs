//! A Markdown text as sections, list entries and checkboxes, each with its place.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::words::{self, Topic};
use super::{encoding, pattern};

/// Lists and quotes nest no further than this, since every later line costs the parser as much as their depth.
const DEEPEST_COLUMN: usize = 64;

/// A heading and all that is under it.
pub(super) struct Section {
    pub title: String,
    pub level: usize,
    pub span: Range<usize>,
    /// Where the text under the heading starts.
    pub body: usize,
    /// The box in the heading itself.
    pub ticked: Option<bool>,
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
}

/// Everything is in the order of the text.
#[derive(Default)]
pub(super) struct Outline {
    pub text: String,
    pub sections: Vec<Section>,
    pub entries: Vec<Entry>,
    /// Lines of prose that start like "Step 2:".
    pub steps: Vec<Range<usize>>,
    boxes: Vec<Checkbox>,
    /// Front matter and comments.
    hidden: Vec<Range<usize>>,
}

impl Outline {
    pub fn new(text: &str) -> Self {
        let text = dedent(&encoding::unify(text));
        let front = pattern!(
            r"\A(?:---|\+\+\+) *\n(?:(?:#.*)?\n)*[^-*+# \n][^\n]*[:=](?s:.*?)\n(?:---|\+\+\+|\.\.\.) *(?:\n|\z)"
        );
        let start = front.find(&text).map_or(0, |found| found.end());
        let mut reader =
            Reader { text: &text, out: Self::default(), open: vec![], items: vec![], label: None, list: 0 };
        reader.out.hidden.push(0..start);
        reader.read(start);
        Self { text: text.clone(), ..reader.out }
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

/// What the Markdown parser reads in place of `text`, with every offset kept: "•" is a list marker, and a tag such
/// as `<details>` does not turn the list under it into HTML. Inline markup is blanked, because only blocks matter
/// here and some runs of it take quadratic time.
fn blocks_only(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let rest = line.trim_start_matches([' ', '\t']);
        masked.push_str(&line[..line.len() - rest.len()]);
        let rest = rest.strip_prefix("• ").map_or(rest, |rest| {
            masked.push_str("-   ");
            rest
        });
        let rule = rest.bytes().all(|byte| matches!(byte, b'*' | b'_' | b' ' | b'\n'));
        let mut lead = true;
        for (at, c) in rest.char_indices() {
            let marks =
                c == '>' || rest[at + c.len_utf8()..].starts_with([' ', '\t']) || (at < 10 && rest.len() == at + 2);
            let inline = match c {
                _ if lead && marks && c.is_ascii_punctuation() && line.len() - rest.len() + at > DEEPEST_COLUMN => true,
                '*' | '_' => !(rule || lead && rest[at + 1..].starts_with([' ', '\t'])),
                '<' => !(lead && rest[at..].starts_with("<!--")),
                '[' | ']' | '\\' | '&' => true,
                _ => false,
            };
            lead &= !inline && !c.is_alphabetic();
            masked.push(if inline { 'a' } else { c });
        }
    }
    masked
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
}

impl Reader<'_> {
    fn read(&mut self, start: usize) {
        let masked = blocks_only(&self.text[start..]);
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
                _ if opaque > 0 => {}
                Event::Start(Tag::HtmlBlock) => {
                    let end = self.text[span.clone()].find("-->").map_or(span.end, |at| span.start + at + 3);
                    self.out.hidden.push(span.start..end);
                }
                Event::Start(Tag::List(_)) if self.items.is_empty() => self.list += 1,
                Event::Start(Tag::Item) => self.item(span),
                Event::End(TagEnd::Item) => drop(self.items.pop()),
                Event::Text(_) if span.start == 0 || self.text[..span.start].ends_with('\n') => self.line(span.start),
                _ => {}
            }
        }
    }

    fn heading(&mut self, level: usize, span: Range<usize>) {
        let line = first_line(&self.text[span.clone()]).trim().trim_start_matches('#').trim_start();
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ')' | '-' | ' '));
        let ticked = self.checkbox(span.start + self.text[span.clone()].find(unnumbered).unwrap_or(0));
        let title = ticked.and_then(|(length, _)| unnumbered.get(length..)).unwrap_or(line);
        let unclosed = title.trim_end_matches('#');
        let title = if unclosed.ends_with(' ') { unclosed } else { title }.trim().to_owned();
        while let Some(ended) = self.open.pop_if(|open| self.out.sections[*open].level >= level) {
            self.out.sections[ended].span.end = span.start;
        }
        // A first-level heading is most often the document's title, which says nothing of the sections under it.
        let outer = self.open.last().map(|open| &self.out.sections[*open]).filter(|outer| outer.level > 1);
        let topic = match (outer.map(|outer| outer.topic), words::topic(&title)) {
            (Some(Topic::Aside), _) => Topic::Aside,
            (Some(outer), Topic::Unknown) => outer,
            (_, own) => own,
        };
        self.label = None;
        self.open.push(self.out.sections.len());
        let (ticked, body) = (ticked.map(|(_, ticked)| ticked), span.end);
        self.out.sections.push(Section { title, level, span: span.start..self.text.len(), body, ticked, topic });
    }

    fn item(&mut self, span: Range<usize>) {
        let source = &self.text[span.clone()];
        let marker = source.trim_start_matches([' ', '\t', '\n']);
        let mut after = marker.trim_start_matches(|c: char| c.is_ascii_digit()).chars();
        after.next();
        let text = span.end - after.as_str().trim_start_matches([' ', '\t']).len();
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
        let label = line.trim_end().ends_with([':', '：', '*']) && line.len() < 60;
        let topic = if label { words::topic(line) } else { Topic::Unknown };
        if self.items.is_empty() {
            self.label = None;
            if let Some(found) = self.checkbox(start) {
                return self.entry(span, start, Some(found), None);
            }
        }
        if topic != Topic::Unknown {
            self.label = Some(topic);
            let around = self.out.entries.iter_mut().rev().take_while(|entry| entry.span.end > start);
            around.for_each(|entry| entry.span.end = start);
        } else if words::numbered(line).is_some() && self.topic() != Topic::Aside {
            self.label = None;
            self.out.steps.push(span);
        }
    }

    fn checkbox(&mut self, at: usize) -> Option<(usize, bool)> {
        let (length, ticked) = checkbox(&self.text[at..])?;
        self.out.boxes.push(Checkbox { at, ticked });
        Some((length, ticked))
    }

    fn topic(&self) -> Topic {
        match self.open.last().map(|open| self.out.sections[*open].topic) {
            Some(Topic::Aside) if self.label != Some(Topic::Work) => Topic::Aside,
            section => self.label.or(section).unwrap_or(Topic::Unknown),
        }
    }

    fn entry(&mut self, span: Range<usize>, text: usize, found: Option<(usize, bool)>, parent: Option<usize>) {
        let text = (text + found.map_or(0, |(length, _)| length)).min(span.end);
        let (ticked, section) = (found.map(|(_, ticked)| ticked), self.open.last().copied());
        let topic = self.topic();
        self.out.entries.push(Entry { span, text, ticked, parent, list: self.list, section, topic });
    }
}
