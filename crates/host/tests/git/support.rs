//! A sealed home with a user's repository in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use agentloop_host::git::{Git, Repo, Workspace};
use agentloop_protocol::Env;

pub const BRANCH: &str = "agentloop/run";

pub struct World {
    _temp: tempfile::TempDir,
    pub home: PathBuf,
    pub env: Env,
    pub git: Git,
    /// The user's checkout.
    pub root: PathBuf,
    pub repo: Repo,
}

impl World {
    /// No identity is configured: only the test's own commands get one.
    pub async fn new(files: &[(&str, &str)]) -> Self {
        let world = Self::unborn(&[]).await;
        world.commit(files);
        world
    }

    pub async fn unborn(init_options: &[&str]) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let home = temp.path().canonicalize().unwrap();
        let env = Env::from([
            ("PATH".into(), std::env::var("PATH").unwrap()),
            ("HOME".into(), home.to_str().unwrap().into()),
            ("GIT_CEILING_DIRECTORIES".into(), home.to_str().unwrap().into()),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
        ]);
        let root = home.join("my prøject");
        fs::create_dir(&root).unwrap();
        run(&env, &root, &[&["init", "-b", "main"], init_options].concat()).unwrap();
        let git = Git::new(&env).unwrap();
        let repo = git.discover(&root).await.unwrap().unwrap();
        Self { _temp: temp, home, env, git, root, repo }
    }

    pub fn user(&self, args: &[&str]) -> String {
        self.git_in(&self.root, args)
    }

    pub fn git_in(&self, dir: &Path, args: &[&str]) -> String {
        run(&self.env, dir, args).unwrap()
    }

    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        write(&self.root, files);
        self.user(&["add", "--all"]);
        self.user(&["commit", "--allow-empty", "-m", "By the user"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.user(&["rev-parse", "HEAD"])
    }

    pub fn dir(&self) -> PathBuf {
        self.home.join("work/rün 1")
    }

    pub fn private(&self) -> PathBuf {
        self.home.join("state/1")
    }

    pub async fn workspace(&self) -> Workspace {
        Workspace::create(&self.repo, &self.dir(), &self.private(), Some(BRANCH), &self.head(), &[]).await.unwrap()
    }

    pub async fn reopen(&self) -> Option<Workspace> {
        Workspace::open(&self.repo, &self.dir(), &self.private(), &[]).await.unwrap()
    }

    /// Commits a workspace's files to the run's branch.
    pub async fn checkpoint(&self, workspace: &Workspace) -> String {
        let tip = self.repo.branch_tip(BRANCH).await.unwrap().unwrap();
        let tree = workspace.snapshot().await.unwrap();
        let commit = self.repo.commit(&tree, &[&tip], "Checkpoint").await.unwrap();
        self.repo.move_branch(BRANCH, &commit, &tip).await.unwrap();
        workspace.sync_index(&commit, Some(&tree)).await.unwrap();
        commit
    }

    pub fn names(&self, tree: &str) -> Vec<String> {
        self.user(&["ls-tree", "-r", "-z", "--name-only", tree]).split_terminator('\0').map(Into::into).collect()
    }

    pub fn show(&self, tree: &str, path: &str) -> String {
        self.user(&["cat-file", "blob", &format!("{tree}:{path}")])
    }

    /// The files in the git directory that are the user's alone.
    pub fn own_files(&self) -> Vec<Option<Vec<u8>>> {
        ["index", "config", "info/exclude", "HEAD"].map(|name| fs::read(self.root.join(".git").join(name)).ok()).into()
    }

    /// A failing program, which leaves a mark if it is ever run.
    pub fn tripwire(&self, path: &Path) -> String {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("#!/bin/sh\necho \"$0\" >> '{}/tripped'\nexit 1\n", self.home.display())).unwrap();
        chmod(path, 0o755);
        path.to_str().unwrap().into()
    }

    pub fn tripped(&self) -> String {
        fs::read_to_string(self.home.join("tripped")).unwrap_or_default()
    }
}

pub fn run(env: &Env, dir: &Path, args: &[&str]) -> Result<String, String> {
    let settings = ["user.name=Pat", "user.email=pat@example.com", "protocol.file.allow=always", "maintenance.auto=0"];
    let mut command = Command::new("git");
    command.env_clear().envs(env).current_dir(dir).args(settings.iter().flat_map(|setting| ["-c", setting]));
    let output = command.args(args).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn write(root: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

pub fn read(root: &Path, path: &str) -> String {
    fs::read_to_string(root.join(path)).unwrap()
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub fn fifo(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// Makes git's cached facts about a file stale, so that any refresh would rewrite the index.
pub fn touch(path: &Path) {
    fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(9)).unwrap();
}
