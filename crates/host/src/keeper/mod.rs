//! The keeper: a small process between the daemon and each job, which ends the job's whole tree.
//!
//! The daemon writes the job to a private channel and then only holds it open. Closing it is the order to stop, so the
//! daemon's death is one too. The keeper exits as the job did, once nothing that the job started is left.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(unix)]
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use agentloop_protocol::{Doing, Result, Spawn};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// The first argument that makes the binary a keeper.
pub const SUBCOMMAND: &str = "__keeper";

/// Names a file on which every keeper holds a shared lock.
const LOCK_VARIABLE: &str = "AGENTLOOP_KEEPER_LOCK";
/// The shells' code for a command that could not start.
pub(crate) const UNSTARTABLE: i32 = 127;
/// From the interrupt to the next step: an engine uses it to report its cost.
const INTERRUPT_GRACE: Duration = Duration::from_millis(1100);
/// How long to wait for a killed process, which may be stuck in the kernel or belong to another user.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// The keeper process, from start to end. `args` are those after [`SUBCOMMAND`].
pub fn main(args: Vec<OsString>) -> i32 {
    let _alive =
        std::env::var_os(LOCK_VARIABLE).and_then(|path| File::open(path).ok()).inspect(|file| drop(file.lock_shared()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.and_then(|runtime| runtime.block_on(platform::keep(&args))).unwrap_or_else(|error| {
        complain(error);
        UNSTARTABLE
    })
}

/// Writes to the job's standard error, which nobody may be reading any more.
fn complain(problem: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "agentloop: {problem}");
}

async fn read_job(control: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Spawn> {
    let mut line = String::new();
    control.read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

fn could_not_start(job: &Spawn, error: io::Error) -> io::Error {
    io::Error::other(format!("could not start {} in {}: {error}", job.program.display(), job.dir.display()))
}

/// Starts jobs, each under a keeper of its own.
#[derive(Clone, Debug)]
pub struct Keeper {
    exe: PathBuf,
    lock: Option<PathBuf>,
}

impl Keeper {
    /// `exe` is a program that hands [`SUBCOMMAND`] to [`main`].
    pub fn new(exe: PathBuf) -> Self {
        // After an upgrade the file on disk is another version, or gone.
        let ours = cfg!(target_os = "linux") && std::env::current_exe().is_ok_and(|current| current == exe);
        Self { exe: if ours { "/proc/self/exe".into() } else { exe }, lock: None }
    }

    /// Waits until the keepers of an earlier daemon that used the file `lock` are gone: after a `kill -9` their jobs may
    /// write for two seconds more.
    pub async fn succeeding(exe: PathBuf, lock: PathBuf) -> Result<Self> {
        let file = File::create(&lock).doing("create the keepers' lock")?;
        if file.try_lock().is_err() {
            let (done, drained) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || done.send(file.lock()));
            let _ = tokio::time::timeout(KILL_PATIENCE, drained).await;
        }
        Ok(Self { lock: Some(lock), ..Self::new(exe) })
    }

    /// A job that cannot start is no error here: it exits with 127 and says why on its standard error.
    pub async fn spawn(&self, spawn: &Spawn) -> Result<Kept> {
        let mut job = serde_json::to_vec(spawn).doing("describe a job")?;
        job.push(b'\n');
        let mut command = Command::new(&self.exe);
        command.arg(SUBCOMMAND).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Windows needs some of its variables to start any program.
        if cfg!(unix) {
            command.env_clear();
        }
        command.envs(self.lock.iter().map(|lock| (LOCK_VARIABLE, lock)));
        let (mut child, mut control) = platform::start(command).await.doing("start a job's keeper")?;
        control.write_all(&job).await.doing("hand a job to its keeper")?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok(Kept { stdin, stdout, stderr, child, control: Some(control) })
    }
}

/// A running job. Dropping it stops the job.
#[derive(Debug)]
pub struct Kept {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    child: Child,
    control: Option<platform::Control>,
}

impl Kept {
    /// The job's exit code, or none if a signal ended it, once its whole tree is gone. Cancel-safe.
    pub async fn wait(&mut self) -> Result<Option<i32>> {
        Ok(self.child.wait().await.doing("wait for a job")?.code())
    }

    /// Interrupts, terminates, then kills the tree, all within two seconds. It returns at once.
    pub fn stop(&mut self) {
        self.control = None;
    }
}
