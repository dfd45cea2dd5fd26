//! Starting `git` so that it runs no hook, asks nothing and looks only where it is told.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::Arc;

use agentloop_protocol::{Doing, Env, Error, Result, text};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::patch::Bookmark;

/// The first with `merge-tree --write-tree`.
const OLDEST: (u32, u32) = (2, 38);

const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.fsync=objects,reference",
    "core.fsyncMethod=batch",
    "core.quotePath=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

const VARIABLES: &[(&str, &str)] = &[
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ASKPASS", ""),
    ("GIT_LITERAL_PATHSPECS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LC_ALL", "C"),
    // ssh asks on the terminal unless it is forced to ask a program.
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

const IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "agentloop"),
    ("GIT_AUTHOR_EMAIL", "agentloop@localhost"),
    ("GIT_COMMITTER_NAME", "agentloop"),
    ("GIT_COMMITTER_EMAIL", "agentloop@localhost"),
];

/// Prefixes of the `GIT_` variables that say how the user's git is set up. The rest describe some other command.
const INHERITED: &[&str] = &[
    "AUTHOR_EMAIL",
    "AUTHOR_NAME",
    "CEILING_DIRECTORIES",
    "COMMITTER_EMAIL",
    "COMMITTER_NAME",
    "CONFIG_COUNT",
    "CONFIG_GLOBAL",
    "CONFIG_KEY_",
    "CONFIG_NOSYSTEM",
    "CONFIG_SYSTEM",
    "CONFIG_VALUE_",
    "EXEC_PATH",
    "LFS_",
    "SSH",
    "SSL_",
];

/// The `git` program and the environment that it gets.
#[derive(Clone)]
pub struct Git {
    program: Arc<PathBuf>,
    env: Arc<Env>,
    /// Keys and values that override the user's config.
    settings: Arc<[(String, String)]>,
    pub(super) bookmark: Bookmark,
}

impl Git {
    pub fn new(env: &Env) -> Result<Self> {
        let path = env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, value)| value);
        let program = which::which_in_global("git", path)
            .ok()
            .and_then(|mut found| found.find(|program| program.is_absolute()))
            .ok_or_else(|| Error::unavailable("git is not on the PATH.", "Install git, then try again."))?;
        let mut env = env.clone();
        env.retain(|name, _| {
            name.strip_prefix("GIT_").is_none_or(|rest| INHERITED.iter().any(|kept| rest.starts_with(kept)))
        });
        Ok(Self {
            program: Arc::new(program),
            env: Arc::new(env),
            settings: Arc::default(),
            bookmark: Bookmark::default(),
        })
    }

    pub(super) fn with_settings(&self, settings: Arc<[(String, String)]>) -> Self {
        Self { settings, ..self.clone() }
    }

    pub(super) fn with_variable(mut self, name: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.env).insert(name.into(), value.into());
        self
    }

    /// Such as `2.47.3`; an error if it is too old.
    pub async fn version(&self) -> Result<String> {
        let said = self.command(Path::new(".")).args(["version"]).line().await?;
        let version = said.trim_start_matches("git version ");
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST {
            let remedy = format!("Install git {}.{} or later.", OLDEST.0, OLDEST.1);
            return Err(Error::unavailable(format!("git {version} is too old."), remedy));
        }
        Ok(version.into())
    }

    pub(super) fn command(&self, dir: &Path) -> Call {
        let mut command = Command::new(&*self.program);
        command.current_dir(dir).env_clear().envs(&*self.env).envs(VARIABLES.iter().copied()).envs(IDENTITY);
        // Nothing can lie under a file, on any platform, and git-lfs cannot install its hooks there.
        let mut hooks = OsString::from("core.hooksPath=");
        hooks.push(&*self.program);
        command.arg("-c").arg(hooks).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        // Ctrl-C is for the daemon, which decides what it interrupts.
        #[cfg(unix)]
        command.process_group(0);
        let call = Call { command, env: self.env.clone(), verb: None, input: None };
        self.settings.iter().fold(call, |call, (key, value)| call.config(key, value))
    }
}

/// One run of git. Options of git itself go before [`Call::args`].
pub(super) struct Call {
    command: Command,
    env: Arc<Env>,
    verb: Option<String>,
    input: Option<Vec<u8>>,
}

impl Call {
    pub fn at(mut self, git_dir: &Path, work_tree: &Path) -> Self {
        self.command.arg("--git-dir").arg(git_dir).arg("--work-tree").arg(work_tree);
        self
    }

    /// Uses an index of ours, in its plainest form whatever the user's config asks for.
    pub fn index(mut self, file: &Path) -> Self {
        let settings = [
            "checkout.thresholdForParallelism=1000",
            "checkout.workers=0",
            "core.checkStat=default",
            "core.ignoreStat=false",
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.trustctime=true",
            "index.sparse=false",
        ];
        self.command.args(settings.iter().flat_map(|setting| ["-c", setting])).env("GIT_INDEX_FILE", file);
        self.disposable()
    }

    /// Takes LFS content from the local store alone, or leaves the pointer: an agent may have written `.lfsconfig`.
    pub fn offline(mut self) -> Self {
        self.command.args(["-c", "lfs.url=file:///nowhere", "-c", "lfs.skipDownloadErrors=true"]);
        self
    }

    /// Kills git if the caller gives up. Not for a call that locks something of the user's: the lock would stay.
    pub fn disposable(mut self) -> Self {
        self.command.kill_on_drop(true);
        self
    }

    /// Unlike `-c`, this takes any text in `key`.
    pub fn config(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let variable = format!("AGENTLOOP_GIT_{}", self.command.as_std().get_args().len());
        self.command.arg(format!("--config-env={key}={variable}")).env(variable, value);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Acts under the identity that the user has set, and fails if there is none.
    pub fn by_user(mut self) -> Self {
        for (name, _) in IDENTITY {
            match self.env.get(name) {
                Some(value) => self.command.env(name, value),
                None => self.command.env_remove(name),
            };
        }
        self.config("user.useConfigOnly", "true")
    }

    pub fn args<T: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = T>) -> Self {
        for arg in args {
            self.verb.get_or_insert_with(|| arg.as_ref().to_string_lossy().into());
            self.command.arg(arg);
        }
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    pub fn spawn(&mut self) -> Result<Child> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().doing("start git")
    }

    /// The result, whatever the exit code.
    pub async fn output(mut self) -> Result<Finished> {
        let mut child = self.spawn()?;
        let pipe = child.stdin.take().zip(self.input.take());
        let feed = async {
            if let Some((mut stdin, input)) = pipe {
                // If git stops reading, its exit code says why.
                let _ = stdin.write_all(&input).await;
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        Ok(self.finished(output.doing("wait for git")?))
    }

    pub fn finished(self, output: Output) -> Finished {
        Finished {
            verb: self.verb.unwrap_or_default(),
            code: output.status.code(),
            stdout: output.stdout,
            stderr: lossy(&output.stderr),
        }
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        self.output().await?.success()
    }

    pub async fn line(self) -> Result<String> {
        Ok(lossy(&self.bytes().await?).trim_end().into())
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }
}

pub(super) struct Finished {
    verb: String,
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    pub fn success(self) -> Result<Vec<u8>> {
        if self.code == Some(0) { Ok(self.stdout) } else { Err(self.error()) }
    }

    /// For commands that say yes with 0 and no with 1.
    pub fn answer(&self) -> Result<bool> {
        match self.code {
            Some(0) => Ok(true),
            Some(1) => Ok(false),
            _ => Err(self.error()),
        }
    }

    pub fn error(&self) -> Error {
        let said = if self.stderr.trim().is_empty() { "it ended without saying why" } else { &self.stderr };
        Error::internal(format_args!("run `git {}`", self.verb), text::ends(said, 1000))
    }
}

pub(super) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// The fields of `-z` output.
pub(super) fn fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// Fields as `-z` input.
pub(super) fn terminated<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        bytes.extend_from_slice(field.as_ref());
        bytes.push(0);
    }
    bytes
}
