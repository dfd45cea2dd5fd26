//! What the adapters share: finding a CLI, its environment, and asking it short questions.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use agentloop_protocol::{
    Billing, Config, EngineConfig, EngineStatus, Env, Error, Result, SandboxMode, SessionJob, Site, Spawn, text,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

/// What any CLI needs to find its login and reach its model.
const COMMON: &[&str] = &[
    "HOME",
    "USER",
    "LOGNAME",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
];

pub struct Cli {
    pub name: String,
    /// A name to look up, or a path.
    program: PathBuf,
    /// How to get it, as a sentence.
    pub install: String,
    pub extra_args: Vec<String>,
    pub settings: EngineConfig,
    pub billing: Billing,
    pub sandboxed: bool,
    pub daemon_env: Arc<Env>,
    model: Option<String>,
}

pub struct Answer {
    pub ok: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Answer {
    fn failure(why: String) -> Self {
        Self { ok: false, stdout: String::new(), stderr: why }
    }

    pub fn complaint(&self) -> String {
        gist(if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr })
    }
}

impl Cli {
    pub fn new(name: &str, program: &str, package: Option<&str>, config: &Config, daemon_env: &Arc<Env>) -> Self {
        let install = package.map_or("Install it".into(), |package| format!("Run `npm install -g {package}@latest`"));
        Self {
            name: name.into(),
            program: config.engine_paths.get(name).cloned().unwrap_or_else(|| program.into()),
            install: format!("{install}, or set `enginePaths.{name}` in config.json."),
            extra_args: config.engine_args.get(name).cloned().unwrap_or_default(),
            settings: config.engines.get(name).cloned().unwrap_or_default(),
            billing: config.billing.clone(),
            sandboxed: config.sandbox == SandboxMode::Required,
            daemon_env: daemon_env.clone(),
            model: config.models.get(name).cloned(),
        }
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        let found = self.daemon_env.iter().find(|(key, _)| same_name(key, name));
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<&Path> {
        self.var("HOME").or(self.var("USERPROFILE")).map(Path::new)
    }

    pub fn which(&self, program: &Path) -> Option<PathBuf> {
        // Relative entries of PATH must not resolve against a project.
        which::which_in(program, self.var("PATH"), "/").ok()
    }

    pub fn find(&self) -> Result<PathBuf> {
        self.which(&self.program).ok_or_else(|| {
            let name = self.program.file_name().unwrap_or_default().display();
            let restart = "If it is installed, run `agentloop serve --restart` from a shell that finds it.";
            Error::unavailable(format!("The program `{name}` was not found."), format!("{} {restart}", self.install))
        })
    }

    /// The daemon's variables that match `patterns` (a name, or a prefix and `*`) or that config names.
    pub fn own_env(&self, patterns: &[&str]) -> Env {
        let configured = self.settings.env.iter().map(String::as_str);
        let patterns: Vec<_> = patterns.iter().copied().chain(configured).collect();
        self.select(|key| {
            patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => key.starts_with(prefix),
                None => same_name(key, pattern),
            })
        })
    }

    fn select(&self, wanted: impl Fn(&str) -> bool) -> Env {
        let chosen = self.daemon_env.iter().filter(|(key, value)| !value.is_empty() && wanted(key));
        chosen.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    fn common_env(&self) -> Env {
        self.select(|key| COMMON.iter().any(|name| name.eq_ignore_ascii_case(key)))
    }

    pub fn spawn(&self, site: &Site, args: Vec<String>, own: Env) -> Result<Spawn> {
        let mut env = site.env.clone();
        env.extend(self.common_env());
        env.extend(own);
        Ok(Spawn { program: self.find()?, args, env, dir: site.dir.clone() })
    }

    pub fn model<'a>(&'a self, job: &'a SessionJob) -> Result<Option<&'a str>> {
        match job.model.as_deref().or(self.model.as_deref()) {
            Some(model) if model.starts_with('-') || model.contains(char::is_control) => Err(Error::invalid(
                format!("`{}` is not a model's name.", text::line(model, 80)),
                format!("Name a model that {} knows, or leave `model` out.", self.name),
            )),
            model => Ok(model),
        }
    }

    pub fn check_effort(&self, effort: &str, levels: &[&str]) -> Result<()> {
        let remedy = match levels {
            _ if levels.contains(&effort) => return Ok(()),
            [] => "Leave `effort` out.".into(),
            _ => format!("Use one of: {}.", levels.join(", ")),
        };
        Err(Error::invalid(format!("The engine {} has no effort `{}`.", self.name, text::line(effort, 40)), remedy))
    }

    pub async fn ask(&self, program: &Path, args: &[impl AsRef<std::ffi::OsStr>], own: &Env) -> Answer {
        // An empty folder holds no project's settings, and takes whatever the CLI leaves behind.
        let dir = match tempfile::tempdir() {
            Ok(dir) => dir,
            Err(error) => return Answer::failure(format!("no temporary folder could be made: {error}")),
        };
        let mut command = tokio::process::Command::new(program);
        command.args(args).current_dir(&dir).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().envs(self.common_env()).envs(own).envs(self.var("PATH").map(|path| ("PATH", path)));
        command.envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, dir.path())));
        match tokio::time::timeout(PROBE_TIMEOUT, command.output()).await {
            Ok(Ok(output)) => Answer {
                ok: output.status.success(),
                stdout: String::from_utf8_lossy(&output.stdout).into(),
                stderr: String::from_utf8_lossy(&output.stderr).into(),
            },
            Ok(Err(error)) => Answer::failure(error.to_string()),
            Err(_) => Answer::failure(format!("it gave no answer in {} s", PROBE_TIMEOUT.as_secs())),
        }
    }

    /// The version, if the CLI prints one.
    pub async fn version(&self, program: &Path) -> Result<Option<String>> {
        let answer = self.ask(program, &["--version"], &Env::new()).await;
        if !answer.ok {
            let cause = format!("`{} --version` failed: {}.", self.name, answer.complaint());
            return Err(Error::unavailable(cause, &self.install));
        }
        let mut words = answer.stdout.split_whitespace().map(|word| word.trim_start_matches('v'));
        let number = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.'));
        Ok(number.map(|word| text::line(word, 40)))
    }

    /// The first failure, in the order of the arguments, is the problem.
    pub fn status(
        &self,
        version: Result<Option<String>>,
        billing: Result<Option<String>>,
        sandbox: Result<()>,
    ) -> EngineStatus {
        let problem = version.as_ref().err().or(billing.as_ref().err()).or(sandbox.as_ref().err()).cloned();
        EngineStatus {
            name: self.name.clone(),
            ready: problem.is_none(),
            version: version.ok().flatten(),
            billing: billing.ok().flatten(),
            problem: problem.as_ref().map(|error| error.cause.clone()),
            remedy: problem.map(|error| error.remedy),
            ..EngineStatus::default()
        }
    }

    pub fn unusable(&self, error: Error) -> EngineStatus {
        self.status(Err(error), Ok(None), Ok(()))
    }
}

fn same_name(a: &str, b: &str) -> bool {
    if cfg!(windows) { a.eq_ignore_ascii_case(b) } else { a == b }
}

/// Takes the folders that agents can write out of PATH, and gives the whole PATH back if there were any.
///
/// A CLI runs outside its own sandbox and looks up `node`, `git` and `bwrap` there: only its commands may have them.
pub fn guard_path(spawn: &mut Spawn, site: &Site) -> Option<String> {
    let writable = site.confinement.iter().flat_map(|confinement| &confinement.writable);
    let unsafe_roots: Vec<_> = writable.chain([&site.dir, &site.temp]).collect();
    let (_, path) = spawn.env.iter_mut().find(|(key, _)| same_name(key, "PATH"))?;
    let safe = |entry: &PathBuf| entry.is_absolute() && !unsafe_roots.iter().any(|root| entry.starts_with(root));
    let guarded = std::env::join_paths(std::env::split_paths(path).filter(safe)).unwrap_or_default();
    let guarded = guarded.to_string_lossy().into_owned();
    (guarded != *path).then(|| std::mem::replace(path, guarded))
}

/// The prompt, such that no CLI takes it for a slash command.
pub fn plain_prompt(prompt: &str) -> String {
    let command_like =
        prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with(['/', '$']);
    if command_like { format!("Your task:\n\n{prompt}") } else { prompt.into() }
}

/// How long one command may run: its silence must end before the session's is taken for a hang.
pub fn command_timeout_ms(job: &SessionJob) -> u64 {
    (job.idle_ms / 10 * 9).max(1000)
}

/// The line of a program's complaint that says most, without its full stop.
pub fn gist(output: &str) -> String {
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty());
    let error = lines().find(|line| line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error")));
    text::line(error.or(lines().next_back()).unwrap_or("no reason given"), 400).trim_end_matches('.').into()
}

pub fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
