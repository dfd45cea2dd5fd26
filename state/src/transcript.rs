//! A session's transcript: one JSON entry a line, paged by byte offset so that any page costs the same.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use agentloop_protocol::{Doing, Entry, EntryKind, Result, TranscriptPage, limits};

/// Longer text is stored as several entries, so that a page always holds a whole one.
const PIECE: usize = 8_000;
/// A piece in which every byte needs an escape, with its frame.
const LONGEST_LINE: u64 = PIECE as u64 * 6 + 64;

/// Gives the place, above 0 and up to the one that is offered, at which to part a long line.
pub type Cutter = Box<dyn Fn(&str, usize) -> usize + Send>;

pub struct Writer {
    cutter: Cutter,
    file: BufWriter<File>,
    /// Bytes of text that it still takes; `None` once it is cut.
    room: Option<u64>,
}

#[derive(serde::Serialize)]
struct Line<'a> {
    kind: EntryKind,
    text: &'a str,
}

impl Writer {
    pub fn create(path: &Path, cutter: Cutter) -> Result<Self> {
        let create = || std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| File::create(path));
        let file = BufWriter::with_capacity(64 << 10, create().doing("create a transcript")?);
        Ok(Self { cutter, file, room: Some(limits::TRANSCRIPT_BYTES) })
    }

    /// A transcript that is too long, or that cannot be written, ends there: the session matters more than its record.
    pub fn push(&mut self, kind: EntryKind, mut text: &str) {
        while let Some(room) = self.room.filter(|_| !text.is_empty()) {
            let (piece, rest) = text.split_at(piece_len(text, &self.cutter));
            text = rest;
            self.room = room.checked_sub(piece.len() as u64 + 32);
            let line = match self.room {
                Some(_) => Line { kind, text: piece },
                None => {
                    Line { kind: EntryKind::Notice, text: "[The transcript is cut here, at its limit of 256 MiB.]" }
                }
            };
            let written = serde_json::to_writer(&mut self.file, &line).map_err(io::Error::from);
            if let Err(error) = written.and_then(|()| self.file.write_all(b"\n")) {
                tracing::warn!("A transcript is cut short: {error}");
                self.room = None;
            }
        }
    }

    pub fn flush(&mut self) {
        if self.file.flush().is_err() {
            self.room = None;
        }
    }
}

fn piece_len(text: &str, cutter: &Cutter) -> usize {
    if text.len() <= PIECE {
        return text.len();
    }
    let newline = memchr::memrchr(b'\n', &text.as_bytes()[PIECE / 2..PIECE]);
    newline.map_or_else(|| cutter(text, text.floor_char_boundary(PIECE)), |at| PIECE / 2 + at + 1)
}

/// Where a page lies.
#[derive(Clone, Copy)]
pub enum At {
    From(u64),
    Before(u64),
}

/// About `bytes` of whole entries, and at least one if there is one. A missing file is an empty transcript.
pub fn read(path: &Path, at: At, bytes: usize) -> Result<TranscriptPage> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(TranscriptPage::default()),
        file => file.and_then(|file| read_page(file, at, bytes)).doing("read a transcript"),
    }
}

fn read_page(mut file: File, at: At, bytes: usize) -> io::Result<TranscriptPage> {
    let length = file.metadata()?.len();
    let span = bytes as u64 + 2 * LONGEST_LINE;
    let (from, to) = match at {
        At::From(from) => (from.min(length), from.saturating_add(span).min(length)),
        At::Before(to) => (to.min(length).saturating_sub(span), to.min(length)),
    };
    let mut window = Vec::new();
    file.seek(SeekFrom::Start(from))?;
    file.take(to - from).read_to_end(&mut window)?;

    // The line that is still being written, or that a crash cut, is not part of the transcript.
    let mut lines: Vec<&[u8]> = window.split_inclusive(|byte| *byte == b'\n').collect();
    let torn = lines.pop_if(|line| !line.ends_with(b"\n")).map_or(0, |line| line.len() as u64);
    let backwards = matches!(at, At::Before(_));
    if backwards {
        lines.reverse();
    }
    let mut taken = 0;
    let mut entries = Vec::new();
    for line in lines {
        if taken > 0 && taken + line.len() > bytes {
            break;
        }
        taken += line.len();
        entries.extend(serde_json::from_slice::<Entry>(line));
    }
    let start = if backwards { to - torn - taken as u64 } else { from };
    if backwards {
        entries.reverse();
    }
    Ok(TranscriptPage {
        entries,
        start,
        end: start + taken as u64,
        size: if to == length { to - torn } else { length },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_in_either_direction_give_the_whole_text() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("1.jsonl");
        let texts = ["short".to_owned(), "é\u{1}".repeat(30_000), "a line\n".repeat(5_000), "end".to_owned()];
        let mut writer = Writer::create(&path, Box::new(|_, at| at)).unwrap();
        texts.iter().for_each(|text| writer.push(EntryKind::Output, text));
        writer.file.write_all(b"{\"kind\":\"out").unwrap();
        writer.flush();

        let text = |page: &TranscriptPage| page.entries.iter().map(|entry| entry.text.as_str()).collect::<String>();
        let (mut forwards, mut backwards, mut from, mut to) = (String::new(), String::new(), 0, u64::MAX);
        loop {
            let page = read(&path, At::From(from), 1000).unwrap();
            forwards += &text(&page);
            from = page.end;
            if page.end == page.size {
                break;
            }
        }
        while to > 0 {
            let page = read(&path, At::Before(to), 1000).unwrap();
            backwards.insert_str(0, &text(&page));
            to = page.start;
        }
        assert!(forwards == texts.concat() && backwards == texts.concat());
    }

    #[test]
    fn past_its_limit_it_is_cut_with_a_mark() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("1.jsonl");
        let mut writer = Writer { room: Some(100), ..Writer::create(&path, Box::new(|_, at| at)).unwrap() };
        (0..9).for_each(|_| writer.push(EntryKind::Output, "ten bytes."));
        writer.flush();
        let kinds: Vec<_> = read(&path, At::From(0), 9999).unwrap().entries.iter().map(|entry| entry.kind).collect();
        assert_eq!(kinds, [EntryKind::Output, EntryKind::Output, EntryKind::Notice]);
    }
}
