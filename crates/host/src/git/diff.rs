//! What differs between two trees.

use std::iter::Peekable;

use agentloop_protocol::{ChangeKind, FileChange, Result};

use super::command::{Call, fields, lossy};
use super::repo::Repo;

pub(super) const GITLINK: &str = "160000";

impl Repo {
    /// `git diff-tree`, out of sight of every `.gitattributes`, where `-diff` would pass text off as binary.
    pub(super) fn compare(&self, options: &[&str], from: &str, to: &str) -> Call {
        let nowhere = self.place.common_dir.join("objects");
        let call = self.git.command(&nowhere).at(&self.place.git_dir, &nowhere).index(&nowhere.join("no-index"));
        call.args(["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"])
            .args(options)
            .args(["--end-of-options", from, to, "--"])
    }

    /// `from` and `to` are trees or commits.
    pub async fn changes(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let listed = self.compare(&["--raw", "--numstat", "-z"], from, to).bytes().await?;
        let mut listed = fields(&listed).peekable();
        let changes = raw_changes(&mut listed).into_iter().zip(listed).map(|(change, counts)| {
            let mut counts = counts.split(|&byte| byte == b'\t').map(|count| lossy(count).parse().unwrap_or(0));
            let (added, removed) = (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
            FileChange { path: lossy(change.path), kind: change.kind, added, removed }
        });
        Ok(changes.collect())
    }
}

/// Cuts `bytes`, which start at `offset`, to `limit`: at a line if possible, else between characters.
pub(super) fn page(bytes: &[u8], offset: u64, limit: usize) -> (String, Option<u64>) {
    // One byte stands for each that is not UTF-8, so that lengths in the text are lengths in the source.
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    if bytes.len() <= limit {
        return (text, None);
    }
    let between = (limit.saturating_sub(3).max(1)..=limit).rfind(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(limit);
    let end = bytes[..limit].iter().rposition(|&byte| byte == b'\n').map_or(between, |newline| newline + 1);
    text.truncate(text.floor_char_boundary(end));
    let next = offset + text.len() as u64;
    (text, Some(next))
}

/// One record of `--raw -z` output.
pub(super) struct RawChange<'a> {
    pub old_mode: &'a str,
    pub new_mode: &'a str,
    pub new_id: &'a str,
    pub kind: ChangeKind,
    pub path: &'a [u8],
}

/// Takes the raw records from the front of `fields`.
pub(super) fn raw_changes<'a>(fields: &mut Peekable<impl Iterator<Item = &'a [u8]>>) -> Vec<RawChange<'a>> {
    let next = || {
        let facts = str::from_utf8(&fields.next_if(|field| field.starts_with(b":"))?[1..]).ok()?;
        let [old_mode, new_mode, _, new_id, status] = facts.split(' ').collect::<Vec<_>>()[..] else { return None };
        let kind = match status {
            "A" => ChangeKind::Added,
            "D" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Some(RawChange { old_mode, new_mode, new_id, kind, path: fields.next()? })
    };
    std::iter::from_fn(next).collect()
}

/// The folders above `path`, outermost first, and then `path`.
pub(super) fn lineage(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at]).chain([path])
}

pub(super) fn leaves_its_folder(path: &str) -> bool {
    use std::path::Component::{CurDir, Normal};
    path.contains('\0') || !std::path::Path::new(path).components().all(|part| matches!(part, Normal(_) | CurDir))
}
