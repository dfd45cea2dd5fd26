//! The keeper on Windows: a named pipe for control, a hidden console for Ctrl-C, and a job object for the tree.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use process_wrap::tokio::{CommandWrap, JobObject, KillOnDrop};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use windows_sys::Win32::System::Console::{CTRL_C_EVENT, GenerateConsoleCtrlEvent, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

use super::{INTERRUPT_GRACE, KILL_PATIENCE, complain, could_not_start, read_job};
use crate::machine;

pub type Control = NamedPipeServer;

pub async fn start(mut command: Command) -> io::Result<(Child, Control)> {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    let name = format!(r"\\.\pipe\agentloop-{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
    let control = ServerOptions::new().first_pipe_instance(true).max_instances(1).create(&name)?;
    // A console of its own keeps the terminal's Ctrl-C away, and lets the keeper send one to its job alone.
    let mut child = command.arg(&name).stdin(Stdio::piped()).creation_flags(CREATE_NO_WINDOW).spawn()?;
    // Waiting on a child closes its input.
    let input = child.stdin.take();
    tokio::select! {
        connected = control.connect() => connected?,
        status = child.wait() => return Err(io::Error::other(format!("it ended early ({})", status?))),
    }
    child.stdin = input;
    Ok((child, control))
}

#[expect(unsafe_code)]
pub async fn keep(args: &[OsString]) -> io::Result<i32> {
    let name = args.first().ok_or_else(|| io::Error::other("this subcommand is for the daemon's own use"))?;
    let mut control = BufReader::new(ClientOptions::new().open(name)?);
    let spawn = read_job(&mut control).await?;

    // SAFETY: no pointer is passed. This undoes an inherited "ignore Ctrl-C", which the job would otherwise keep.
    unsafe { SetConsoleCtrlHandler(None, 0) };
    let _survive_own_interrupt = tokio::signal::windows::ctrl_c()?;
    // With `KillOnDrop` the system ends the tree even if the keeper itself is killed.
    let mut command = CommandWrap::from(Command::from(machine::command(&spawn)));
    let mut job = command.wrap(KillOnDrop).wrap(JobObject).spawn().map_err(|error| could_not_start(&spawn, error))?;

    let stopped = tokio::select! {
        _ = job.inner_mut().wait() => false,
        _ = control.read_u8() => true,
    };
    if stopped {
        // SAFETY: no pointer is passed. Group 0 is everything on the keeper's console.
        unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) };
        let _ = timeout(INTERRUPT_GRACE, job.inner_mut().wait()).await;
    }
    job.start_kill()?;
    match timeout(KILL_PATIENCE, job.wait()).await {
        Ok(status) => Ok(status?.code().unwrap_or(1)),
        Err(_) => {
            complain("a process that this job started could not be killed, and is left behind");
            Ok(1)
        }
    }
}
