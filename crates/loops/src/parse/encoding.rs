//! From a file's bytes to text, and edits that keep the bytes.

use agentloop_protocol::{Error, Result};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        return Err(Error::invalid("The file is not UTF-8 or UTF-16 text.", "Save it as UTF-8 and try again."));
    }
    Ok(text.into_owned())
}

/// `text` without a byte order mark, and with `\n` at every line's end.
pub(super) fn unify(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// `file` with `x` between some brackets. `brackets` is sorted and counts the file's `[`s from 0: unlike an offset,
/// that is the same in every encoding and with every line ending.
pub(super) fn cross(file: &[u8], brackets: &[usize]) -> Vec<u8> {
    let unit = |ascii: u8| match Encoding::for_bom(file) {
        Some((encoding, _)) if encoding == UTF_16LE => vec![ascii, 0],
        Some((encoding, _)) if encoding == UTF_16BE => vec![0, ascii],
        _ => vec![ascii],
    };
    let (open, mark, close) = (unit(b'['), unit(b'x'), unit(b']'));
    let mut crossed = Vec::with_capacity(file.len());
    let (mut seen, mut inside) = (0, false);
    for unit in file.chunks(open.len()) {
        inside &= unit != close;
        if !inside {
            crossed.extend(unit);
        }
        if unit == open {
            inside = brackets.binary_search(&seen).is_ok();
            seen += 1;
            if inside {
                crossed.extend(&mark);
            }
        }
    }
    crossed
}
