//! A [`Confinement`], worked out into the flat lists that the CLIs' own sandboxes take.

use std::fs::File;
use std::path::{Path, PathBuf};

use agentloop_protocol::{Confinement, Error, SessionJob, system};

/// The system's own folders, which every command may read.
pub const SYSTEM: &[&str] = match () {
    () if cfg!(windows) => &[],
    () if cfg!(target_os = "macos") => system::MACOS,
    () => system::LINUX,
};

/// Every path here exists: a sandbox would create a placeholder for one that does not.
pub struct Reach {
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

impl Reach {
    pub fn new(job: &SessionJob, confinement: &Confinement) -> Self {
        let mut readable = confinement.readable.clone();
        readable.extend(job.read_only.then(|| job.site.dir.clone()));
        let readable = existing(readable);
        let mut writable = existing(confinement.writable.clone());
        writable.retain(|path| !readable.contains(path));
        // Naming a path that this user cannot open anyway could keep a sandbox from starting.
        let secrets = system::ROOT_SECRETS.iter().filter(|_| File::open("/etc/shadow").is_ok()).map(PathBuf::from);
        let mut hidden = existing(secrets.chain(confinement.hidden.iter().cloned()).collect());
        hidden.retain(|path| !readable.contains(path) && !writable.contains(path));
        Self { writable, readable, hidden }
    }

    pub fn open(&self) -> impl Iterator<Item = &PathBuf> {
        self.writable.iter().chain(&self.readable)
    }

    /// What an allow-list alone would leave exposed, as paths that have nothing open inside them.
    ///
    /// This is for rules under which a denial beats any permission beneath it.
    pub fn holes(&self) -> Vec<PathBuf> {
        let mut holes = Vec::new();
        for path in &self.hidden {
            let decides = |above: &Path| match () {
                () if self.hidden.iter().any(|hidden| hidden == above) => Some(false),
                () if self.open().any(|open| open == above) => Some(true),
                () => SYSTEM.iter().any(|system| Path::new(system) == above).then_some(true),
            };
            if path.ancestors().skip(1).find_map(decides) == Some(true) {
                self.carve(path, &mut holes);
            }
        }
        holes
    }

    fn carve(&self, path: &Path, holes: &mut Vec<PathBuf>) {
        if !self.open().any(|open| open.starts_with(path)) {
            holes.push(path.into());
        } else if !self.open().any(|open| open == path) {
            children(path).iter().for_each(|child| self.carve(child, holes));
        }
    }
}

/// A folder's entries, without links: what a link leads to is judged where it lies.
pub fn children(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(|path| !path.is_symlink()).collect();
    paths.sort();
    paths
}

/// Sandboxes match resolved paths. Windows resolves to a form that the CLIs do not take.
pub fn real(path: &Path) -> Option<PathBuf> {
    if cfg!(windows) { path.exists().then(|| path.into()) } else { path.canonicalize().ok() }
}

pub fn existing(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = paths.iter().filter_map(|path| real(path)).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// The folders that an installed program needs: all its npm packages, or else the file alone.
pub fn installation(program: &Path) -> Vec<PathBuf> {
    let Some(file) = real(program) else { return Vec::new() };
    let packages = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    // On Windows and under pnpm the program is a shim that stands beside the packages.
    let beside = ["node_modules", "global"].map(|name| file.with_file_name(name));
    existing([packages.unwrap_or(&file).to_path_buf()].into_iter().chain(beside).collect())
}

pub fn broken_sandbox(engine: &str, complaint: &str) -> Error {
    let remedy = if cfg!(target_os = "linux") {
        "Install bubblewrap and socat (`sudo apt install bubblewrap socat`) and allow user namespaces (on Ubuntu, \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`)"
    } else if cfg!(windows) {
        "Run agentloop in WSL (`wsl --install`), or use Codex after running `codex` once to set its sandbox up"
    } else {
        "Update the engine, and start agentloop from outside any other sandbox"
    };
    Error::unavailable(
        format!("The sandbox of {engine} does not work here: {}.", complaint.trim_end_matches('.')),
        format!(
            "{remedy}. `\"sandbox\": \"off\"` in config.json instead lets agents read, write and reach all that you can."
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_folder_in_open_ground_is_closed_around_what_is_open_inside_it() {
        let root = tempfile::tempdir().unwrap();
        let root = real(root.path()).unwrap();
        let at = |names: &[&str]| names.iter().map(|name| root.join(name)).collect::<Vec<_>>();
        for dir in at(&["home/ssh", "home/share/al/state", "home/share/al/work/mine", "home/share/al/work/other"]) {
            std::fs::create_dir_all(dir).unwrap();
        }
        let confinement = Confinement {
            writable: at(&["home/share/al/work/mine"]),
            readable: at(&["home/share", "missing"]),
            hidden: at(&["home", "home/ssh", "home/share/al"]),
            ..Confinement::default()
        };
        let reach = Reach::new(&SessionJob::default(), &confinement);
        assert_eq!(reach.readable, at(&["home/share"]));
        let holes: Vec<_> = reach.holes().into_iter().filter(|hole| hole.starts_with(&root)).collect();
        assert_eq!(holes, at(&["home/share/al/state", "home/share/al/work/other"]));
    }
}
