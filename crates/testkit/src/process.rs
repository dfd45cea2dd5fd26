//! What a process holds, as Linux's `/proc` tells it.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process(pub u32);

impl Process {
    /// Those whose working directory is, or was, under `dir`.
    pub fn working_in(dir: &Path) -> Vec<Self> {
        let all = entries("/proc").filter_map(|path| path.file_name()?.to_str()?.parse().ok()).map(Self);
        all.filter(|process| fs::read_link(process.path("cwd")).is_ok_and(|cwd| cwd.starts_with(dir))).collect()
    }

    /// `field` is such as `VmRSS` (resident), `VmHWM` (its peak) or `RssAnon` (the part that no file backs).
    pub fn mib(self, field: &str) -> f64 {
        number(&self.path("status"), field).unwrap() as f64 / 1024.0
    }

    /// What each open descriptor names.
    pub fn descriptors(self) -> Vec<PathBuf> {
        entries(self.path("fd")).filter_map(|path| fs::read_link(path).ok()).collect()
    }

    pub fn children(self) -> Vec<Self> {
        let parent = |process: &Self| number(&process.path("status"), "PPid");
        Self::working_in(Path::new("/")).into_iter().filter(|process| parent(process) == Some(self.0.into())).collect()
    }

    /// How often its present threads have gone to sleep.
    pub fn sleeps(self) -> u64 {
        entries(self.path("task")).filter_map(|thread| number(&thread.join("status"), "voluntary_ctxt_switches")).sum()
    }

    fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }
}

fn entries(dir: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(dir).unwrap().flatten().map(|entry| entry.path())
}

fn number(file: &Path, field: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}
