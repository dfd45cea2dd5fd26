//! The folder in which a fetch has the network. Nothing gets into it but by name.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use agentloop_protocol::{Doing, Error, Result};

use crate::git::beneath::Dir;
use crate::machine;
use crate::setup::Folder;

/// Files that tell a tool what to run, and local packages. A stage gets the user's, never a worker's.
const SETTINGS: &str = ".cargo/config .cargo/config.toml .node-version .npmrc .nvmrc .pnpmfile.cjs .python-version \
    .tool-versions .yarnrc .yarnrc.yml poetry.toml rust-toolchain rust-toolchain.toml uv.toml";
/// Folders of such files.
const SETTING_FOLDERS: &str = ".yarn/plugins .yarn/releases";
const LOCAL_PACKAGES: &[&str] = &["patch", "tgz", "whl"];
/// Files that a worker's version is merged or compared with.
const MANIFESTS: &str = "Cargo.toml go.mod go.work package.json pnpm-workspace.yaml pyproject.toml";
const MOST_BYTES: u64 = 64 << 20;
const SKIPPED: &[&str] = &[".git", ".pnpm-store", "__pycache__", "node_modules"];

#[derive(Clone)]
pub struct Stage {
    pub workspace: PathBuf,
    pub settings: PathBuf,
    pub root: PathBuf,
    /// Where the tool runs, relative to the workspace, the settings and the stage's tree alike.
    pub folder: PathBuf,
}

/// Copies the tool settings of a workspace that no agent has touched yet to `settings`, unless that exists. It blocks.
pub fn keep_settings(workspace: &Path, settings: &Path) -> io::Result<()> {
    let Some(parent) = settings.parent().filter(|_| !settings.exists()) else { return Ok(()) };
    fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    let is_kept = |path: &Path| {
        let lists_packages = has_extension(path, "txt")
            && ["requirements", "constraints"].iter().any(|word| path.to_string_lossy().contains(word));
        is_setting(path) || is_one_of(path, MANIFESTS) || lists_packages
    };
    let kept: Vec<_> = files(workspace).filter(|path| is_kept(path)).collect();
    let folders: BTreeSet<_> = kept.iter().filter_map(|path| path.parent()).chain([Path::new("")]).collect();
    let venvs = folders.iter().map(|folder| folder.join(".venv/pyvenv.cfg"));
    let venvs: Vec<_> = venvs.filter(|file| workspace.join(file).is_file()).collect();
    // An archive of data may share its extension with packages.
    let is_small = |path: &PathBuf| fs::metadata(workspace.join(path)).is_ok_and(|found| found.len() <= MOST_BYTES);
    for path in kept.into_iter().chain(venvs).filter(is_small) {
        match copy(&workspace.join(&path), &draft.path().join(&path)) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            copied => copied?,
        }
    }
    // Another desk of the run may have been quicker.
    fs::rename(draft.path(), settings).or_else(|error| if settings.exists() { Ok(()) } else { Err(error) })
}

/// What a stage gets of one of the worker's files.
pub enum Take {
    Nothing,
    Copy,
    Text(String),
}

impl Stage {
    pub fn tree(&self) -> PathBuf {
        self.root.join("tree")
    }

    pub fn has_folder(&self) -> bool {
        Dir::open(&self.workspace).and_then(|dir| dir.descend(&self.folder)).is_ok()
    }

    /// The worker's text of a file of the workspace, and the user's.
    pub fn versions(&self, path: &Path) -> (String, String) {
        (Folder(&self.workspace).read(path), Folder(&self.settings).read(path))
    }

    /// Lays out the user's settings, and what `take` makes of each file of the workspace.
    pub fn fill(&self, take: impl Fn(&Path) -> Result<Take>) -> Result<()> {
        let tree = self.tree();
        fs::create_dir_all(tree.join(&self.folder)).doing("make a folder to fetch in")?;
        for path in files(&self.settings).filter(|path| is_setting(path)) {
            copy(&self.settings.join(&path), &tree.join(&path)).doing(format_args!("copy {}", path.display()))?;
        }
        for path in files(&self.workspace) {
            let to = tree.join(&path);
            let taken = match take(&path)? {
                Take::Nothing => continue,
                Take::Copy => copy(&self.workspace.join(&path), &to),
                Take::Text(text) => make_parent(&to).and_then(|()| fs::write(&to, text)),
            };
            taken.doing(format_args!("copy {}", path.display()))?;
        }
        Ok(())
    }

    /// Writes a file beside the tree, and gives its path as a word of a command.
    pub fn write(&self, name: &str, text: &str) -> Result<String> {
        fs::write(self.root.join(name), text).doing(format_args!("write {name}"))?;
        self.word(name)
    }

    /// A path beside the tree, as a word of a command.
    pub fn word(&self, name: &str) -> Result<String> {
        word(&self.root.join(name))
    }

    /// A file of the tree, as the tool left it.
    pub fn read(&self, path: &Path) -> Option<String> {
        read_beneath(&self.tree(), path)
    }

    /// Gives the workspace the files of these names that the tool wrote, in its folder or above it.
    pub fn hand_back(&self, names: &[&str]) -> Result<()> {
        for (folder, name) in self.folder.ancestors().flat_map(|folder| names.iter().map(move |name| (folder, name))) {
            if let Some(text) = self.read(&folder.join(name)) {
                self.give(folder, name, &text)?;
            }
        }
        Ok(())
    }

    pub fn give(&self, folder: &Path, name: &str, text: &str) -> Result<()> {
        if read_beneath(&self.workspace, &folder.join(name)).as_deref() == Some(text) {
            return Ok(());
        }
        let written = Dir::open(&self.workspace).and_then(|dir| dir.descend(folder)?.replace(name, text.as_bytes()));
        written.doing(format_args!("write {}", folder.join(name).display()))
    }
}

pub fn word(path: &Path) -> Result<String> {
    let text = path.to_str().map(|text| if cfg!(windows) { text.replace('\\', "/") } else { text.into() });
    let refusal = || Error::invalid(format!("A command cannot name {}.", path.display()), "Rename it.");
    text.and_then(|text| machine::quote(&text)).ok_or_else(refusal)
}

pub fn is_one_of(path: &Path, names: &str) -> bool {
    names.split_whitespace().any(|name| path.ends_with(name))
}

pub fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension == wanted)
}

fn is_setting(path: &Path) -> bool {
    is_one_of(path, SETTINGS)
        || path.ancestors().skip(1).any(|folder| is_one_of(folder, SETTING_FOLDERS))
        || LOCAL_PACKAGES.iter().any(|extension| has_extension(path, extension))
}

/// The regular files under `root`, relative to it, apart from installed packages and build output. No link is followed.
fn files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let (mut folders, mut found) = (vec![PathBuf::new()], Vec::new());
    std::iter::from_fn(move || {
        while found.is_empty() {
            let folder = folders.pop()?;
            let entries: Vec<_> = fs::read_dir(root.join(&folder)).into_iter().flatten().flatten().collect();
            let is_mark = |entry: &fs::DirEntry| ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|n| entry.file_name() == *n);
            if folder.parent().is_some() && entries.iter().any(is_mark) {
                continue;
            }
            for entry in entries.iter().filter(|entry| SKIPPED.iter().all(|name| entry.file_name() != *name)) {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push(folder.join(entry.file_name())),
                    Ok(kind) if kind.is_file() => found.push(folder.join(entry.file_name())),
                    _ => {}
                }
            }
        }
        found.pop()
    })
}

fn read_beneath(root: &Path, path: &Path) -> Option<String> {
    let file = Dir::open(root).and_then(|dir| dir.into_file(path)).ok()?;
    file.metadata().ok().filter(|found| found.len() <= MOST_BYTES)?;
    io::read_to_string(file.take(MOST_BYTES)).ok()
}

/// The copy is never executable.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = fs::File::open(from)?;
    make_parent(to)?;
    io::copy(&mut from, &mut fs::File::create(to)?).map(drop)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
