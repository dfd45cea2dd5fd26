//! The keeper on Linux and macOS. Its standard input is the control socket, over which the job's own arrives.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use agentloop_protocol::Spawn;
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use tokio::io::{AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::signal::unix::{self as signals, SignalKind};
use tokio::time::{Instant, timeout};

use super::tree::Tree;
use super::{INTERRUPT_GRACE, KILL_PATIENCE, complain, could_not_start, read_job};
use crate::machine;

const TERMINATE_GRACE: Duration = Duration::from_millis(350);
/// A process can fork into a new group between a look and a kill, so the kill is repeated.
const KILL_AGAIN: Duration = Duration::from_millis(20);

pub type Control = tokio::net::UnixStream;

pub async fn start(mut command: Command) -> io::Result<(Child, Control)> {
    let (ours, theirs) = UnixStream::pair()?;
    let (job_input, input) = io::pipe()?;
    send_descriptor(&ours, job_input.as_fd())?;
    // A group of its own keeps the terminal's Ctrl-C away, so that the daemon decides what happens to its jobs.
    command.arg0("agentloop").current_dir("/").stdin(OwnedFd::from(theirs)).process_group(0);
    let mut child = command.spawn()?;
    child.stdin = Some(ChildStdin::from_std(OwnedFd::from(input).into())?);
    ours.set_nonblocking(true)?;
    Ok((child, Control::from_std(ours)?))
}

pub async fn keep(_args: &[OsString]) -> io::Result<i32> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let input = receive_descriptor(&socket)?;
    socket.set_nonblocking(true)?;
    let mut control = BufReader::new(Control::from_std(socket)?);
    let spawn = read_job(&mut control).await?;

    // Handling these also undoes an inherited "ignore", as from `nohup`, which the job would otherwise keep.
    let interrupted = machine::interrupted();
    let mut job = Job::start(&spawn, input).map_err(|error| could_not_start(&spawn, error))?;
    tokio::select! {
        () = job.exit() => {}
        _ = control.read_u8() => {}
        () = interrupted => {}
    }
    job.end().await;

    let code = job.status.and_then(WaitStatus::exit_status);
    if code.is_none() {
        process::kill_process(process::getpid(), Signal::KILL)?;
    }
    Ok(code.unwrap_or(1))
}

struct Job {
    leader: Pid,
    status: Option<WaitStatus>,
    tree: Tree,
    deaths: signals::Signal,
}

impl Job {
    #[expect(unsafe_code)]
    fn start(spawn: &Spawn, input: OwnedFd) -> io::Result<Self> {
        let deaths = signals::signal(SignalKind::child())?;
        seal_descriptors()?;
        let mut command = machine::command(spawn);
        command.stdin(input);
        let tree = Tree::plant(&mut command)?;
        let detach = || {
            // Should the keeper itself be killed, this is the job's only notice.
            #[cfg(target_os = "linux")]
            process::set_parent_process_death_signal(Some(Signal::TERM))?;
            process::setsid()?;
            Ok(())
        };
        // SAFETY: `detach` makes plain system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(detach) }.spawn()?;
        Ok(Self { leader: Pid::from_child(&child), status: None, tree, deaths })
    }

    /// Collects the children that have died, and tells whether any are left.
    fn reap(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.leader && self.status.is_none() => self.status = Some(status),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    async fn exit(&mut self) {
        while self.reap() && self.status.is_none() {
            self.deaths.recv().await;
        }
    }

    fn is_gone(&mut self) -> bool {
        !self.reap() && !self.tree.has_strays(self.leader)
    }

    fn signal_all(&mut self, signal: Signal) {
        for group in self.tree.groups(self.leader) {
            let _ = process::kill_process_group(group, signal);
        }
    }

    async fn next_death(&mut self) {
        let _ = timeout(KILL_AGAIN, self.deaths.recv()).await;
    }

    async fn end(&mut self) {
        if self.status.is_none() {
            self.tree.remember(self.leader);
            let _ = process::kill_process_group(self.leader, Signal::INT);
            let _ = timeout(INTERRUPT_GRACE, self.exit()).await;
        }
        if self.is_gone() {
            return;
        }
        self.signal_all(Signal::TERM);
        let kill_at = Instant::now() + TERMINATE_GRACE;
        while !self.is_gone() {
            if Instant::now() > kill_at + KILL_PATIENCE {
                return complain("a process that this job started could not be killed, and is left behind");
            }
            if Instant::now() >= kill_at {
                self.signal_all(Signal::KILL);
            }
            self.next_death().await;
        }
    }
}

/// Whatever the daemon inherited from its own parent would be a way out of the sandbox.
#[expect(unsafe_code)]
fn seal_descriptors() -> io::Result<()> {
    for entry in std::fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })? {
        if let Some(fd @ 3..) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) {
            // SAFETY: it was just listed as open, and the keeper has no other thread to close it.
            fcntl_setfd(unsafe { BorrowedFd::borrow_raw(fd) }, FdFlags::CLOEXEC)?;
        }
    }
    Ok(())
}

fn send_descriptor(socket: &UnixStream, fd: BorrowedFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut message = SendAncillaryBuffer::new(&mut space);
    let fds = [fd];
    message.push(SendAncillaryMessage::ScmRights(&fds));
    net::sendmsg(socket, &[IoSlice::new(b" ")], &mut message, net::SendFlags::empty())?;
    Ok(())
}

fn receive_descriptor(socket: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut message = RecvAncillaryBuffer::new(&mut space);
    let received = net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut message, net::RecvFlags::empty());
    let fd = match (received, message.drain().next()) {
        (Ok(_), Some(RecvAncillaryMessage::ScmRights(mut fds))) => fds.next(),
        _ => None,
    };
    fd.ok_or_else(|| io::Error::other("this subcommand is for the daemon's own use"))
}
