//! Small things that differ between platforms.

mod awake;
mod command;
mod files;
mod mirror;

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use agentloop_protocol::{Doing, Env, Error, Result, Spawn};

pub use awake::{Awake, sleep_awake, time_awake};
pub use command::{command, shell};
pub(crate) use command::{find, path_entries, quote, var};
pub use files::{canonical, free_bytes, make_executable, private_dir, remove_tree, user_home};
pub(crate) use files::{read_small, trace};
pub use mirror::mirror;

/// Starts a process that outlives the terminal, with its output appended to `log`, and gives its id.
pub fn spawn_detached(spawn: &Spawn, log: &Path) -> Result<u32> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let open = options.create(true).append(true).open(log).and_then(|file| Ok((file.try_clone()?, file)));
    let (stdout, stderr) = open.doing(format_args!("open {}", log.display()))?;
    let mut command = command(spawn);
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    let_go(command).doing(format_args!("start {}", spawn.program.display()))
}

/// Whether there is known to be no process of this id. Windows does not tell.
pub fn is_gone(pid: u32) -> bool {
    #[cfg(unix)]
    if let Some(pid) = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw) {
        return rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
    }
    pid == 0
}

/// Starts a command away from the terminal, and collects it when it ends.
fn let_go(mut command: Command) -> io::Result<u32> {
    detach(&mut command);
    let mut child = command.spawn()?;
    let id = child.id();
    std::thread::Builder::new().spawn(move || child.wait())?;
    Ok(id)
}

#[cfg(unix)]
#[expect(unsafe_code)]
fn detach(command: &mut Command) {
    // SAFETY: `setsid` is a plain system call, which neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, || Ok(rustix::process::setsid().map(drop)?)) };
}

#[cfg(windows)]
#[expect(unsafe_code)]
fn detach(command: &mut Command) {
    use std::os::windows::io::AsRawHandle;
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
    use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

    // A child inherits these beside its own, and whoever reads our output would wait for it to end.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
}

/// Hands a web address to the user's browser, without waiting for it.
pub fn open_browser(url: &str, env: &Env) -> Result<()> {
    if !url.starts_with("http://") && !url.starts_with("https://") {
        return Err(Error::invalid("That is not a web address.", "Give one that starts with http:// or https://."));
    }
    let (openers, first): (&[&str], &[&str]) = if cfg!(windows) {
        (&["rundll32"], &["url.dll,FileProtocolHandler"])
    } else if cfg!(target_os = "macos") {
        (&["open"], &[])
    } else if env.contains_key("DISPLAY") || env.contains_key("WAYLAND_DISPLAY") {
        (&["wslview", "xdg-open"], &[])
    } else {
        (&["wslview"], &[])
    };
    let mut openers = var(env, "BROWSER").filter(|_| first.is_empty()).into_iter().chain(openers.iter().copied());
    let Some(opener) = openers.find_map(|name| find(name, env)) else {
        return Err(Error::unavailable("No browser was found on this machine.", "Open the link yourself."));
    };
    let mut command = Command::new(opener);
    command.args(first).arg(url).env_clear().envs(env);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let_go(command).map(drop).doing("start the browser")
}

/// Ends at Ctrl-C, SIGTERM or SIGHUP. It listens from the call on, which needs a runtime, not from the first poll.
pub fn interrupted() -> impl Future<Output = ()> + Send {
    #[cfg(unix)]
    let (mut interrupt, mut terminate, mut hangup) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt()), signal(SignalKind::terminate()), signal(SignalKind::hangup()))
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate, mut hangup) = {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
        (ctrl_c(), ctrl_break(), ctrl_close())
    };
    async move {
        tokio::select! {
            Some(()) = async { interrupt.as_mut().ok()?.recv().await } => {}
            Some(()) = async { terminate.as_mut().ok()?.recv().await } => {}
            Some(()) = async { hangup.as_mut().ok()?.recv().await } => {}
            else => std::future::pending().await,
        }
    }
}

/// Makes room for many jobs and connections: macOS starts a process with 256 open files.
pub fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // The most that macOS accepts. Jobs inherit it, and some programs close every possible descriptor in turn.
        const ENOUGH: u64 = 10_240;
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH));
        if limit.current.is_some_and(|current| current < wanted)
            && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit })
        {
            tracing::warn!("Could not raise the limit on open files: {error}.");
        }
    }
}
