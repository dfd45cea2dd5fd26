//! A project as chat sees it: listed, read and searched. No error names a path outside the project.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use agentloop_protocol::limits::PAGE_BYTES;
use agentloop_protocol::{Code, Doing, Error, ReadProject, Result, TextPage, text};

use super::beneath::Dir;
use super::command::Git;
use super::diff::{leaves_its_folder, page};
use super::memory::start_of;
use super::search::{pattern, search};
use super::{disk, visible};

/// How much of a file says whether it is binary.
pub(super) const SNIFFED_BYTES: usize = 8000;

/// Searches if asked to, else reads the file or lists the folder at `request.path`.
pub async fn read(git: &Git, project_dir: &Path, request: &ReadProject) -> Result<TextPage> {
    let asked = request.path.as_deref().filter(|&path| path != "/").unwrap_or_default();
    // Hidden and missing get one answer, so that it says nothing about what exists.
    let unseen = || {
        let cause = format!("The project has nothing at `{}` that chat may read.", text::line(asked, 200));
        let remedy = "List the project to see what it has. Untracked, ignored and key files are never shown.";
        Error::new(Code::NotFound, cause, remedy)
    };
    let scope = resolve(project_dir, asked)?.ok_or_else(unseen)?;
    let files = visible::files(git, project_dir, &scope).await?;
    if files.is_empty() && !scope.is_empty() {
        return Err(unseen());
    }
    let cursor = Cursor::parse(request.cursor.as_deref())?;
    let pattern = request.search.as_deref().filter(|text| !text.is_empty()).map(pattern).transpose()?;
    let project = project_dir.to_owned();
    let work = move || match pattern {
        Some(pattern) => search(&project, &files, &pattern, cursor),
        None if files == [scope.as_str()] => read_file(&project, &scope, cursor),
        None => Ok(list(&files, &scope, cursor)),
    };
    disk::blocking("read the project", work).await
}

/// The real path of a file that chat names as input to a run. Unlike in [`read`], it may be untracked.
pub async fn may_read(git: &Git, project_dir: &Path, relative: &str) -> Result<PathBuf> {
    let shown = text::line(relative, 200);
    let path = resolve(project_dir, relative)?.ok_or_else(|| {
        Error::new(Code::NotFound, format!("The project has no file `{shown}`."), "Check the path, or send the text.")
    })?;
    let file = project_dir.join(&path);
    let outer = git.discover(project_dir).await?;
    let mut hidden = path.split('/').any(|name| {
        name.eq_ignore_ascii_case(".git")
            || if outer.is_some() { visible::is_key(name) } else { visible::is_private(name) }
    });
    hidden |= outer.is_none() && visible::lies_among_keys(project_dir);
    if !hidden && !file.is_file() {
        return Err(Error::invalid(format!("`{shown}` is not a file."), "Name a file in the project."));
    }
    if !hidden {
        // The file may lie in a repository of its own, and then both have a say.
        let folder = file.parent().unwrap_or(project_dir);
        let inner = if path.contains('/') { git.discover(folder).await? } else { None };
        let inner = inner.filter(|inner| outer.as_ref().is_none_or(|outer| outer.place != inner.place));
        let name = path.rsplit('/').next().unwrap_or_default();
        if let Some(inner) = &inner {
            hidden |= !inner.ignored(&[inner.prefix_of(folder)? + name]).await?.is_empty();
        }
        if let Some(outer) = &outer {
            let subject = match &inner {
                Some(inner) => outer.prefix_of(&inner.place.root)?.trim_end_matches('/').into(),
                None => outer.prefix_of(folder)? + name,
            };
            hidden |= !outer.ignored(&[subject]).await?.is_empty();
        }
    }
    if hidden {
        let cause = format!("Chat may not name `{shown}`: it is ignored, hidden or a key file.");
        return Err(Error::new(Code::Forbidden, cause, "Name another file, or send the text."));
    }
    Ok(file)
}

/// Where `asked` leads after links, from the project's folder. Nothing, if it does not exist.
fn resolve(project_dir: &Path, asked: &str) -> Result<Option<String>> {
    let outside = || {
        let remedy = "Give a path from the project's folder, with no `..` and no link that leaves it.";
        Error::new(Code::Forbidden, "That path is outside the project.", remedy)
    };
    let asked = Path::new(asked).strip_prefix(project_dir).ok().and_then(Path::to_str).unwrap_or(asked);
    if leaves_its_folder(asked) {
        return Err(outside());
    }
    let project = fs::canonicalize(project_dir).doing("find the project's folder")?;
    // The nearest part that exists decides, or the answer would say what exists beyond a link.
    let found = Path::new(asked)
        .ancestors()
        .enumerate()
        .find_map(|(missing, part)| fs::canonicalize(project.join(part)).ok().map(|real| (missing, real)));
    let Some((missing, real)) = found else { return Ok(None) };
    let inside = real.strip_prefix(&project).map_err(|_| outside())?;
    Ok((missing == 0).then(|| inside.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")))
}

/// An entry of the list of files, and a byte in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub entry: usize,
    pub byte: u64,
}

impl Cursor {
    fn parse(text: Option<&str>) -> Result<Self> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Self::default()) };
        let parse = |(entry, byte): (&str, &str)| Some(Self { entry: entry.parse().ok()?, byte: byte.parse().ok()? });
        text.split_once('.').and_then(parse).filter(|cursor| cursor.byte < 1 << 60).ok_or_else(Error::bad_cursor)
    }

    pub fn after(self, text: String) -> TextPage {
        TextPage { text, cursor: Some(format!("{}.{}", self.entry, self.byte)) }
    }
}

pub(super) fn last_page(text: String, if_empty: &str) -> TextPage {
    TextPage { text: if text.is_empty() { if_empty.into() } else { text }, cursor: None }
}

/// Adds a line if the page has room for it.
pub(super) fn add_line(page: &mut String, line: &str) -> bool {
    let line = text::head(line, PAGE_BYTES / 2).replace(|c: char| c.is_control() && c != '\t', " ");
    let fits = page.len() + line.len() < PAGE_BYTES;
    if fits {
        page.extend([&line, "\n"]);
    }
    fits
}

/// Every file if they fit on a page; otherwise what is directly in the folder.
fn list(files: &[String], scope: &str, cursor: Cursor) -> TextPage {
    let fits = files.iter().map(|path| path.len() + 1).sum::<usize>() < PAGE_BYTES;
    let start = if scope.is_empty() { 0 } else { scope.len() + 1 };
    let mut entries = BTreeMap::<&str, usize>::new();
    for path in files {
        let slash = path.get(start..).and_then(|rest| rest.find('/')).filter(|_| !fits);
        *entries.entry(slash.map_or(path, |slash| &path[..=start + slash])).or_default() += 1;
    }
    let mut page = String::new();
    for (entry, (path, count)) in entries.into_iter().enumerate().skip(cursor.entry) {
        let line = if path.ends_with('/') { format!("{path} ({})", text::count(count, "file")) } else { path.into() };
        if !add_line(&mut page, &line) {
            return Cursor { entry, byte: 0 }.after(page);
        }
    }
    last_page(page, "No files.")
}

/// By the rule that git uses.
pub(super) fn is_binary(start: &[u8]) -> bool {
    start[..start.len().min(SNIFFED_BYTES)].contains(&0)
}

fn read_file(project: &Path, path: &str, cursor: Cursor) -> io::Result<TextPage> {
    let mut file = Dir::open(project)?.into_file(Path::new(path))?;
    if is_binary(&start_of(&file, SNIFFED_BYTES)?) {
        return Ok(last_page(format!("A binary file of {} bytes.", file.metadata()?.len()), ""));
    }
    file.seek(SeekFrom::Start(cursor.byte))?;
    Ok(match page(&start_of(file, PAGE_BYTES + 1)?, cursor.byte, PAGE_BYTES) {
        (text, Some(byte)) => Cursor { entry: 0, byte }.after(text),
        (text, None) => last_page(text, ""),
    })
}
