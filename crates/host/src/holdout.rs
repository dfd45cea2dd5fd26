//! A folder of acceptance scenarios that agents never see.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use agentloop_protocol::{CheckCommand, Code, Doing, Error, Millis, Result};
use sha2::{Digest, Sha256};

use crate::machine;

/// The folder is read whole before and after every run of it.
const MOST_ENTRIES: usize = 100_000;

/// Its errors name the folder and its files, so they are for the local user and never for chat or a prompt.
#[derive(Clone, Debug)]
pub struct Scenarios {
    folder: PathBuf,
    scenarios: Vec<(String, CheckCommand)>,
    linked: Vec<PathBuf>,
}

impl Scenarios {
    /// `repository_folders` are the repository and all its worktrees: whatever an agent can read or change.
    pub fn open(folder: &Path, repository_folders: &[PathBuf]) -> Result<Self> {
        const CHOOSE: &str = "Name a folder outside the repository that holds an executable file for each scenario.";
        if folder.to_string_lossy().trim().is_empty() {
            return Err(Error::invalid("The holdout is an empty value.", CHOOSE));
        }
        let refuse =
            |problem: String, remedy| Error::invalid(format!("The holdout {} {problem}.", folder.display()), remedy);
        let real = machine::canonical(folder).map_err(|error| refuse(format!("cannot be opened: {error}"), CHOOSE))?;
        if !real.is_dir() {
            return Err(refuse("is not a folder".into(), CHOOSE));
        }
        let repositories: Vec<_> = repository_folders.iter().filter_map(|path| machine::canonical(path).ok()).collect();
        // A link that only passes through the repository can be bent there.
        let touched = |path: &Path| {
            let (end, links) = machine::trace(path);
            let end = machine::canonical(path).unwrap_or(end);
            repositories.iter().find(|repository| {
                let mut on_the_way = links.iter().map(|(link, _)| link).chain([&end]);
                on_the_way.any(|step| step.starts_with(repository)) || repository.starts_with(&end)
            })
        };
        if let Some(repository) = touched(&std::path::absolute(folder).unwrap_or_else(|_| real.clone())) {
            let relation = if repository.starts_with(&real) && *repository != real { "holds" } else { "lies inside" };
            return Err(refuse(format!("{relation} {}, where agents work", repository.display()), CHOOSE));
        }

        let (mut scenarios, mut linked) = (Vec::new(), Vec::new());
        walk(&real, |name, path, found| {
            if found.is_symlink() {
                if let Some(repository) = touched(path) {
                    let problem = format!("has a link, {}, into {}", name.display(), repository.display());
                    return Err(refuse(problem, "Replace the link with a copy of what it leads to."));
                }
                linked.extend(machine::canonical(path).ok().filter(|target| !target.starts_with(&real)));
            } else if name.components().count() == 1 && found.is_file() {
                let command = command(&real.join(name), found);
                scenarios.extend(command.map(|words| (name.to_string_lossy().into_owned(), CheckCommand::Argv(words))));
            }
            Ok(())
        })?;
        if scenarios.is_empty() {
            let remedy = if cfg!(windows) {
                "Put an .exe, .cmd, .bat, .ps1, .sh, .py or .js file at its top level for each scenario."
            } else {
                "Put a file at its top level for each scenario, and make it executable with `chmod +x`."
            };
            return Err(refuse("has no scenario".into(), remedy));
        }
        Ok(Self { folder: real, scenarios, linked })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The folder and whatever its links lead to: hidden from agents, and readable for a scenario.
    pub fn paths(&self) -> Vec<PathBuf> {
        [&self.folder].into_iter().chain(&self.linked).cloned().collect()
    }

    /// The scenarios as they were at `open`, by name. There is at least one.
    pub fn list(&self) -> Vec<(String, CheckCommand)> {
        self.scenarios.clone()
    }

    /// A digest of every name, mode and content, at any depth and through links. Times are not part of it.
    pub fn fingerprint(&self) -> Result<String> {
        let mut digest = Sha256::new();
        walk(&self.folder, |name, path, found| {
            let content = if found.is_symlink() {
                fs::read_link(path).map(|target| target.into_os_string().into_encoded_bytes())
            } else if found.is_file() {
                digest_of(path)
            } else {
                Ok(Vec::new())
            };
            let content = content.doing(format_args!("read {}", path.display()))?;
            for field in [name.as_os_str().as_encoded_bytes(), &mode(found).to_le_bytes(), &content] {
                digest.update((field.len() as u64).to_le_bytes());
                digest.update(field);
            }
            Ok(())
        })?;
        Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// When anything in it last changed.
    pub fn last_change(&self) -> Option<Millis> {
        let mut latest = None;
        // What could be read is still an answer.
        let _ = walk(&self.folder, |_, _, found| {
            latest = latest.max(changed_at(found));
            Ok(())
        });
        latest
    }
}

/// Visits everything in name order, with its name inside `root`: a link first as itself, then as what it leads to.
fn walk(root: &Path, mut visit: impl FnMut(&Path, &Path, &Metadata) -> Result<()>) -> Result<()> {
    let mut pending = vec![(PathBuf::new(), root.to_owned())];
    let mut entered = HashSet::new();
    for _ in 0..MOST_ENTRIES {
        let Some((name, path)) = pending.pop() else { return Ok(()) };
        let reading = format!("read {}", path.display());
        let found = fs::symlink_metadata(&path).doing(&reading)?;
        visit(&name, &path, &found)?;
        if found.is_symlink() {
            pending.extend(machine::canonical(&path).ok().map(|target| (name, target)));
        } else if found.is_dir() && entered.insert(path.clone()) {
            let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
            let mut entries: Vec<_> = entries.doing(&reading)?;
            entries.sort();
            pending.extend(entries.iter().rev().map(|entry| (name.join(entry), path.join(entry))));
        }
    }
    let cause = format!("The holdout {} has {MOST_ENTRIES} files or more.", root.display());
    Err(Error::new(Code::Limit, cause, "Keep only scenarios and their fixtures in it."))
}

fn digest_of(file: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut digest, mut buffer) = (fs::File::open(file)?, Sha256::new(), vec![0; 64 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(digest.finalize().to_vec()),
            length => digest.update(&buffer[..length]),
        }
    }
}

/// How to run a top-level file, if it is a scenario. Windows has no executable bit, so there the extension tells.
fn command(file: &Path, found: &Metadata) -> Option<Vec<String>> {
    let start: &[&str] = if cfg!(windows) {
        match file.extension()?.to_ascii_lowercase().to_str()? {
            "exe" | "cmd" | "bat" => &[],
            "ps1" => &["powershell", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File"],
            "sh" => &["sh"],
            "py" => &["python"],
            "js" => &["node"],
            _ => return None,
        }
    } else {
        (mode(found) & 0o111 != 0).then_some(&[])?
    };
    Some(start.iter().map(|word| word.to_string()).chain([file.to_string_lossy().into_owned()]).collect())
}

#[cfg(unix)]
fn mode(found: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(found)
}

#[cfg(windows)]
fn mode(found: &Metadata) -> u32 {
    u32::from(found.permissions().readonly()) | u32::from(found.is_dir()) << 1
}

/// The change time, unlike the modification time, also moves with a mode and cannot be set back.
#[cfg(unix)]
fn changed_at(found: &Metadata) -> Option<Millis> {
    use std::os::unix::fs::MetadataExt;
    Some(found.ctime() * 1000 + found.ctime_nsec() / 1_000_000)
}

#[cfg(windows)]
fn changed_at(found: &Metadata) -> Option<Millis> {
    found.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}
