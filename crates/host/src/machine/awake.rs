//! Keeping the machine awake, and a clock that stops when it sleeps all the same.

use std::io::{self, PipeReader, PipeWriter};
use std::time::Duration;

use agentloop_protocol::Env;

/// Keeps the machine from sleeping of its own accord until it is dropped or this process dies.
#[derive(Debug)]
pub struct Awake {
    _hold: Option<PipeWriter>,
}

impl Awake {
    /// Does nothing where the machine offers no way.
    pub fn hold(env: &Env) -> Self {
        let env = env.clone();
        let hold = io::pipe().and_then(|(released, hold)| {
            std::thread::Builder::new().spawn(move || {
                if let Err(error) = stay_awake_until(released, &env) {
                    tracing::debug!("Could not keep the machine awake: {error}.");
                }
            })?;
            Ok(hold)
        });
        Self { _hold: hold.ok() }
    }
}

/// Both programs hold their lock while a command runs, and `cat` runs until the pipe closes.
#[cfg(unix)]
fn stay_awake_until(released: PipeReader, env: &Env) -> io::Result<()> {
    use std::process::{Command, Stdio};

    let (name, args): (_, &[_]) = if cfg!(target_os = "macos") {
        ("caffeinate", &["-i"])
    } else {
        ("systemd-inhibit", &["--what=idle:sleep", "--who=agentloop", "--why=Agents are at work"])
    };
    let mut command = Command::new(super::find(name, env).ok_or(io::ErrorKind::NotFound)?);
    command.args(args).arg("cat").env_clear().envs(env).stdin(released).stdout(Stdio::null()).stderr(Stdio::null());
    // With a terminal, systemd may ask for a password on it.
    super::detach(&mut command);
    command.status().map(drop)
}

/// The request lasts as long as the thread that made it.
#[cfg(windows)]
#[expect(unsafe_code)]
fn stay_awake_until(mut released: PipeReader, _env: &Env) -> io::Result<()> {
    use windows_sys::Win32::System::Power::{ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState};

    // SAFETY: no pointer is passed.
    unsafe { SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED) };
    io::copy(&mut released, &mut io::sink()).map(drop)
}

/// A reading of a clock that stands still while the machine sleeps. Only differences mean anything.
///
/// `Instant` is `CLOCK_MONOTONIC` on Linux and `CLOCK_UPTIME_RAW` on macOS, and both stop in sleep.
#[cfg(unix)]
pub fn time_awake() -> Duration {
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed()
}

/// A reading of a clock that stands still while the machine sleeps. Only differences mean anything.
///
/// `Instant` will not do here: it is the performance counter, which runs on.
#[cfg(windows)]
#[expect(unsafe_code)]
pub fn time_awake() -> Duration {
    let mut ticks = 0;
    // SAFETY: the pointer is to a live `u64`.
    unsafe { windows_sys::Win32::System::WindowsProgramming::QueryUnbiasedInterruptTime(&mut ticks) };
    Duration::from_nanos(ticks.saturating_mul(100))
}

/// Waits until the machine has been awake for `duration`: the timer for every timeout of a job.
pub async fn sleep_awake(duration: Duration) {
    let end = time_awake().saturating_add(duration);
    while let Some(left) = end.checked_sub(time_awake()).filter(|left| !left.is_zero()) {
        tokio::time::sleep(left).await;
    }
}
