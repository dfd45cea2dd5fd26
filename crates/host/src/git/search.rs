//! Finding text in a project's files.

use std::io::{self, Read};
use std::path::Path;
use std::thread;

use agentloop_protocol::{Code, Doing, Error, Result, TextPage, text};
use regex::bytes::{Regex, RegexBuilder};

use super::beneath::Dir;
use super::browse::{Cursor, SNIFFED_BYTES, add_line, is_binary, last_page};

const SEARCH_TEXT_BYTES: usize = 1000;
const SEARCHED_FILE_BYTES: usize = 16 << 20;
const SHOWN_LINE_BYTES: usize = 240;
/// How many files one thread sifts before the page is looked at again, which may be full by then.
const SHARE: usize = 400;
/// Not by the number of cores: files that are not cached are mostly waited for.
const THREADS: usize = 8;

pub(super) fn pattern(text: &str) -> Result<Regex> {
    if text.len() > SEARCH_TEXT_BYTES {
        let cause = format!("`search` is longer than {SEARCH_TEXT_BYTES} bytes.");
        return Err(Error::new(Code::Limit, cause, "Search for a shorter text."));
    }
    RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().doing("prepare the search")
}

/// Lines as `path:number: text`. Links are skipped: what one may show is searched under its own name.
pub(super) fn search(project: &Path, files: &[String], pattern: &Regex, cursor: Cursor) -> io::Result<TextPage> {
    let (mut page, mut reader) = (String::new(), Reader::new(project));
    let rest: Vec<_> = files.iter().map(String::as_str).enumerate().skip(cursor.entry).collect();
    for round in rest.chunks(THREADS * SHARE) {
        for (entry, path) in sift(project, round, pattern)? {
            let bytes = reader.text(path)?;
            let from = if entry == cursor.entry { bytes.len().min(cursor.byte as usize) } else { 0 };
            if let Some(byte) = add_hits(&mut page, path, bytes, from, pattern) {
                return Ok(Cursor { entry, byte: byte as u64 }.after(page));
            }
        }
    }
    Ok(last_page(page, "No matches."))
}

/// The files that have something to show, in order.
fn sift<'a>(project: &Path, files: &[(usize, &'a str)], pattern: &Regex) -> io::Result<Vec<(usize, &'a str)>> {
    let sift_share = |share: &[(usize, &'a str)]| {
        let (mut reader, mut found) = (Reader::new(project), Vec::new());
        for &(entry, path) in share {
            let bytes = reader.text(path)?;
            if bytes.len() > SEARCHED_FILE_BYTES || pattern.is_match(bytes) {
                found.push((entry, path));
            }
        }
        io::Result::Ok(found)
    };
    let (mine, others) = files.split_at(files.len().min(SHARE));
    thread::scope(|scope| {
        let others: Vec<_> = others.chunks(SHARE).map(|share| scope.spawn(|| sift_share(share))).collect();
        let mut found = sift_share(mine)?;
        for other in others {
            found.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(found)
    })
}

/// Gives the byte at which to go on, if the page is full.
fn add_hits(page: &mut String, path: &str, bytes: &[u8], mut from: usize, pattern: &Regex) -> Option<usize> {
    let (mut counted, mut number) = (0, 1);
    while let Some(hit) = pattern.find_at(bytes, from) {
        let start = bytes[..hit.start()].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let end = bytes[hit.end()..].iter().position(|&byte| byte == b'\n').map_or(bytes.len(), |at| hit.end() + at);
        number += bytes[counted..start].iter().filter(|&&byte| byte == b'\n').count();
        let first = start.max(hit.start().saturating_sub(SHOWN_LINE_BYTES / 2));
        let shown = String::from_utf8_lossy(&bytes[first..end.min(first + 2 * SHOWN_LINE_BYTES)]);
        let cut = if first > start { "…" } else { "" };
        if !add_line(page, &format!("{path}:{number}: {cut}{}", text::head(shown.trim(), SHOWN_LINE_BYTES))) {
            return Some(from);
        }
        (counted, from) = (start, end);
    }
    let cut = bytes.len() > SEARCHED_FILE_BYTES;
    (cut && !add_line(page, &format!("{path}: only the first 16 MiB were searched"))).then_some(bytes.len())
}

/// Reads files one after another, keeping the last one's folder open.
struct Reader<'a> {
    project: &'a Path,
    folder: Option<(&'a str, io::Result<Dir>)>,
    bytes: Vec<u8>,
}

impl<'a> Reader<'a> {
    fn new(project: &'a Path) -> Self {
        Self { project, folder: None, bytes: Vec::with_capacity(1 << 16) }
    }

    /// Empty for a binary file, a link or one that is gone. A file past the limit gives one byte more than that.
    fn text(&mut self, path: &'a str) -> io::Result<&[u8]> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (_, dir) = match &self.folder {
            Some(open) if open.0 == folder => open,
            _ => self.folder.insert((folder, Dir::open(self.project)?.descend(Path::new(folder)))),
        };
        let Some(file) = dir.as_ref().ok().and_then(|dir| dir.file(name.as_ref()).ok()) else { return Ok(&[]) };
        self.bytes.clear();
        let has_more = (&file).take(SNIFFED_BYTES as u64).read_to_end(&mut self.bytes)? == SNIFFED_BYTES;
        if is_binary(&self.bytes) {
            return Ok(&[]);
        }
        if has_more {
            file.take((SEARCHED_FILE_BYTES + 1 - SNIFFED_BYTES) as u64).read_to_end(&mut self.bytes)?;
        }
        Ok(&self.bytes)
    }
}
