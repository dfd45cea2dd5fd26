//! The commands that fetch a project's dependencies, inferred from its manifests.

mod members;
mod node;
mod python;
mod refetch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub(crate) use self::refetch::Phase;
pub use self::refetch::{Refetch, Step, keep_settings};
use crate::machine;

/// Ignore patterns for what setup and builds create.
pub const ARTEFACTS: &[&str] = &[
    "*.egg-info/",
    "*.py[co]",
    ".mypy_cache/",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnpm-store/",
    ".pytest_cache/",
    ".ruff_cache/",
    ".tox/",
    ".venv/",
    "**/.yarn/fetched/",
    "**/.yarn/install-state.gz",
    "**/.yarn/unplugged/",
    "__pycache__/",
    "node_modules/",
    // A folder of sources may be called `target` too, so only cargo's own parts of it are named.
    "**/target/.rustc_info.json",
    "**/target/CACHEDIR.TAG",
    "**/target/debug/",
    "**/target/release/",
    "**/target/tmp/",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ecosystem {
    Cargo,
    Go,
    Node,
    Python,
}

/// The shell command that prepares a new worktree of `project_dir`, if it needs one. It runs the project's code.
///
/// `top` is the root of the repository that holds `project_dir`. Nothing above it is looked at.
pub fn infer(top: &Path, project_dir: &Path) -> Option<String> {
    let all = [Ecosystem::Cargo, Ecosystem::Go, Ecosystem::Node, Ecosystem::Python];
    join(all.into_iter().filter_map(|ecosystem| {
        let head = Head::of(ecosystem, top, project_dir);
        let command = ecosystem.command(&Folder(&head.dir))?;
        // Cargo finds the head itself, and a member may have a toolchain of its own.
        Some(if ecosystem == Ecosystem::Cargo { command } else { head.run(command) })
    }))
}

/// The part of [`infer`] that only fills agentloop's caches: what a run needs in the user's own, prepared folder.
pub fn infer_in_place(top: &Path, project_dir: &Path) -> Option<String> {
    let cargo = match Head::of(Ecosystem::Cargo, top, project_dir) {
        Head { dir, levels: 0 } => Ecosystem::Cargo.command(&Folder(&dir)),
        // The lock file is not the project's to write.
        Head { dir, .. } => Folder(&dir).has("Cargo.lock").then(|| "cargo fetch --locked".into()),
    };
    join(cargo.into_iter().chain(Ecosystem::Go.command(&Folder(project_dir))))
}

/// Whether a change to this file, named as git names it, can change a project's dependencies.
pub fn is_manifest(path: &str) -> bool {
    Ecosystem::of(path).is_some()
}

/// A command that probably runs the project's tests. `top` is as for [`infer`].
pub fn suggest_verify(top: &Path, project_dir: &Path) -> Option<String> {
    let folder = Folder(project_dir);
    let [of_node, of_python] = [Ecosystem::Node, Ecosystem::Python].map(|kind| Head::of(kind, top, project_dir));
    let node_test = |package: &Folder| node::verify(package, &Folder(&of_node.dir));
    let suggestions = [
        folder.has("Cargo.toml").then(|| "cargo test".into()),
        folder.has("go.mod").then(|| "go test ./...".into()),
        node_test(&folder).or_else(|| Some(of_node.run(node_test(&Folder(&of_node.dir))?))),
        python::verify(&folder, &Folder(&of_python.dir)),
    ];
    join(suggestions.into_iter().flatten()).or_else(|| {
        let makefile = folder.read("Makefile");
        let target = ["test", "check"].into_iter().find(|name| {
            makefile.lines().any(|line| line.split_once(':').is_some_and(|(target, _)| target.trim_end() == *name))
        });
        target.map(|target| format!("make {target}"))
    })
}

fn join(commands: impl Iterator<Item = String>) -> Option<String> {
    commands.reduce(|all, next| format!("{all} && {next}"))
}

impl Ecosystem {
    fn of(path: &str) -> Option<Self> {
        let mut parts = path.rsplit('/');
        let name = parts.next()?;
        let is_foreign = |folder| ["fixtures", "node_modules", "testdata", "vendor", ".venv"].contains(&folder);
        if parts.any(is_foreign) {
            return None;
        }
        match name {
            "Cargo.toml" | "Cargo.lock" => Some(Self::Cargo),
            "go.mod" | "go.sum" | "go.work" => Some(Self::Go),
            "package.json" | "pnpm-workspace.yaml" => Some(Self::Node),
            _ if node::LOCKS.contains(&name) => Some(Self::Node),
            "pyproject.toml" | "setup.py" | "setup.cfg" | "uv.lock" | "poetry.lock" => Some(Self::Python),
            _ => python::is_requirements(path).then_some(Self::Python),
        }
    }

    fn command(self, folder: &Folder) -> Option<String> {
        match self {
            Self::Node => node::command(folder),
            Self::Python => python::command(folder),
            // Not `--locked`: a lock file that is behind its manifest is no reason to refuse the project.
            Self::Cargo => {
                let manifest = folder.read("Cargo.toml");
                (manifest.contains("dependencies") || manifest.contains("workspace")).then(|| "cargo fetch".into())
            }
            Self::Go => folder.read("go.mod").contains("require").then(|| "go mod download".into()),
        }
    }
}

/// Where a project's packages are installed: the head of the workspace that it is a member of, else its own folder.
struct Head {
    dir: PathBuf,
    /// How far above the project that is.
    levels: usize,
}

impl Head {
    fn of(ecosystem: Ecosystem, top: &Path, project_dir: &Path) -> Self {
        let package = project_dir.strip_prefix(top).ok().filter(|_| Folder(project_dir).has(ecosystem.manifest()));
        let Some(package) = package else { return Self { dir: project_dir.into(), levels: 0 } };
        let head = ecosystem.head(top, package);
        Self { dir: top.join(head), levels: package.iter().count() - head.iter().count() }
    }

    /// `command` as it is run from the project's folder, where it leaves the shell.
    fn run(&self, command: String) -> String {
        let up = vec![".."; self.levels].join(std::path::MAIN_SEPARATOR_STR);
        match self.levels {
            0 => command,
            _ if cfg!(windows) => format!("pushd {up} && {command} && popd"),
            _ => format!("(cd {up} && {command})"),
        }
    }
}

struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    /// Empty if it is missing, or a link that leads out of the folder: the daemon reads these unconfined.
    fn read(&self, name: impl AsRef<Path>) -> String {
        let inside = |file: &PathBuf| machine::canonical(self.0).is_ok_and(|folder| file.starts_with(folder));
        let file = machine::canonical(&self.0.join(name)).ok().filter(inside);
        file.and_then(|file| machine::read_small(&file)).unwrap_or_default()
    }

    /// The names in a subfolder, each with that folder in front, in order.
    fn list(&self, subfolder: &str) -> BTreeSet<String> {
        let entries = std::fs::read_dir(self.0.join(subfolder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some(format!("{subfolder}{}", entry.file_name().to_str()?))).collect()
    }
}
