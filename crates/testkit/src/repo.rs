//! A user's project.

use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone)]
pub struct Repo {
    pub path: PathBuf,
}

impl Repo {
    /// A repository on `main`, whose one commit has these files.
    pub fn create(path: &Path, files: &[(&str, &str)]) -> Self {
        let repo = Self::folder(path, files);
        repo.git(&["init", "-q", "-b", "main"]);
        repo.commit("start");
        repo
    }

    /// These files, outside git.
    pub fn folder(path: &Path, files: &[(&str, &str)]) -> Self {
        std::fs::create_dir_all(path).unwrap();
        let repo = Self { path: path.into() };
        files.iter().for_each(|(name, text)| repo.write(name, text));
        repo
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path.join(name)).ok()
    }

    /// Commits everything, as the user.
    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    /// Its output, trimmed.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).unwrap_or_else(|error| panic!("git {arguments:?}: {error}"))
    }

    pub fn try_git(&self, arguments: &[&str]) -> Result<String, String> {
        let mut git = Command::new("git");
        git.current_dir(&self.path)
            .env_clear()
            .envs(["PATH", "SYSTEMROOT"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_OPTIONAL_LOCKS", "0");
        let output =
            git.args(["-c", "user.name=User", "-c", "user.email=user@example.com"]).args(arguments).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// A file as `revision` has it, trimmed.
    pub fn show(&self, revision: &str, name: &str) -> Option<String> {
        self.try_git(&["show", &format!("{revision}:{name}")]).ok()
    }

    /// The paths in `revision`.
    pub fn files(&self, revision: &str) -> Vec<String> {
        lines(&self.git(&["-c", "core.quotePath=false", "ls-tree", "-r", "--name-only", revision]))
    }

    /// The subjects of the commits that `branch` has and `main` has not, oldest first.
    pub fn subjects(&self, branch: &str) -> Vec<String> {
        lines(&self.git(&["log", "--reverse", "--format=%s", &format!("main..{branch}")]))
    }

    /// Whether some commit under `refs/agentloop/` has ever had this file.
    pub fn keeps(&self, name: &str) -> bool {
        !self.git(&["log", "--format=%H", "--glob=refs/agentloop/*", "--", name]).is_empty()
    }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(Into::into).collect()
}
