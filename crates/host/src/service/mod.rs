//! A per-user service that starts the daemon at login: a systemd user unit, a LaunchAgent or a logon task.

mod formats;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agentloop_protocol::{Doing, Env, Error, Result, text};

use self::formats::{agent_variable, launch_agent, logon_task, script_variable, task_script, unit, unit_variable};
use crate::machine::{self, var};
use crate::reach;

const NAME: &str = "agentloop";
const UNIT: &str = "agentloop.service";
const HOME_VARIABLE: &str = "AGENTLOOP_HOME";
const JOURNAL: &str = "`journalctl --user -u agentloop`";

/// Installs or replaces the service and starts it. This, `remove` and `status` return what to tell the user.
pub fn install(exe: &Path, agentloop_home: &Path, env: &Env) -> Result<String> {
    let home = std::path::absolute(agentloop_home).doing("find agentloop's home")?;
    let state = home.join("state");
    let mut variables = reach::lasting_variables(env);
    variables.insert(HOME_VARIABLE.into(), home.to_string_lossy().into_owned());
    let (exe, log) = (exe.to_string_lossy(), state.join("daemon.log").to_string_lossy().into_owned());
    if let Some(value) =
        variables.values().map(String::as_str).chain([&*exe]).find(|text| text.contains(char::is_control))
    {
        let cause = format!("A service cannot be given {value:?}, which holds a control character.");
        return Err(Error::invalid(cause, "Correct that path or variable and try again."));
    }
    let service = Service::here(env)?;
    machine::private_dir(&state).doing(format_args!("create {}", state.display()))?;

    let previous = fs::read(&service.file).ok();
    let started = service.set_up(&exe, &log, &variables);
    if started.is_err() {
        let _ = previous.map_or_else(|| fs::remove_file(&service.file), |previous| fs::write(&service.file, previous));
    }
    started?;
    let hint = match service.manager {
        Manager::Systemd => {
            format!("Its log: {JOURNAL}. To start it at boot, before you log in: `loginctl enable-linger`.")
        }
        Manager::Launchd | Manager::Tasks => format!("Its log is {log}."),
    };
    Ok(format!(
        "Installed {} and started it. agentloop now starts when you log in, with today's PATH and without this \
         shell's API keys.\n{hint}",
        service.file.display()
    ))
}

pub fn remove(env: &Env) -> Result<String> {
    let service = Service::here(env)?;
    if !service.file.exists() {
        return Ok("No service is installed.".into());
    }
    match service.manager {
        Manager::Systemd => _ = service.ask(&["--user", "disable", "--now", UNIT])?,
        // These fail if it is not running.
        Manager::Launchd => _ = service.ask(&["bootout", &launchd_target()]),
        Manager::Tasks => {
            _ = service.ask(&["/End", "/TN", NAME]);
            service.ask(&["/Delete", "/TN", NAME, "/F"])?;
            _ = fs::remove_file(service.file.with_extension("cmd"));
        }
    }
    fs::remove_file(&service.file).doing(format_args!("remove {}", service.file.display()))?;
    if service.manager == Manager::Systemd {
        service.ask(&["--user", "daemon-reload"])?;
    }
    Ok("Stopped and removed the service. Live runs go on when agentloop next starts.".into())
}

pub fn status(env: &Env) -> Result<String> {
    Ok(match standing(env)? {
        Some((file, state)) => format!("The service is installed as {}. Its state: {state}.", file.display()),
        None => "No service is installed. `agentloop service install` adds one.".into(),
    })
}

/// The installed service's file, and its state in its manager's words.
pub fn standing(env: &Env) -> Result<Option<(PathBuf, String)>> {
    let service = Service::here(env)?;
    if !service.file.exists() {
        return Ok(None);
    }
    let state = match service.manager {
        Manager::Systemd => Some(service.ask(&["--user", "show", "--property=SubState", "--value", UNIT])?),
        Manager::Launchd => service
            .ask(&["print", &launchd_target()])
            .ok()
            .and_then(|report| report.lines().find_map(|line| line.trim().strip_prefix("state = ").map(str::to_owned))),
        Manager::Tasks => {
            service.ask(&["/Query", "/TN", NAME, "/FO", "CSV", "/NH"])?.rsplit('"').nth(1).map(Into::into)
        }
    };
    Ok(Some((service.file, text::line(state.as_deref().unwrap_or("not loaded"), 100))))
}

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Systemd,
    Launchd,
    Tasks,
}

pub struct Service<'a> {
    manager: Manager,
    file: PathBuf,
    env: &'a Env,
}

impl<'a> Service<'a> {
    /// The installed service, if its daemon is that of `agentloop_home`.
    pub fn of(agentloop_home: &Path, env: &'a Env) -> Option<Self> {
        let service = Self::here(env).ok()?;
        let (file, variable): (_, fn(&str, &str) -> String) = match service.manager {
            Manager::Systemd => (service.file.clone(), unit_variable),
            Manager::Launchd => (service.file.clone(), agent_variable),
            Manager::Tasks => (service.file.with_extension("cmd"), script_variable),
        };
        let definition = fs::read_to_string(file).ok()?;
        let mut names = [std::path::absolute(agentloop_home), machine::canonical(agentloop_home)].into_iter().flatten();
        names.any(|home| definition.contains(&variable(HOME_VARIABLE, &home.to_string_lossy()))).then_some(service)
    }

    /// Has the manager start the daemon. With `afresh`, it first ends the one that it takes to be running.
    pub fn start(&self, afresh: bool) -> Result<()> {
        match self.manager {
            Manager::Systemd => self.ask(&["--user", if afresh { "restart" } else { "start" }, UNIT]),
            Manager::Launchd => {
                let verb: &[&str] = if afresh { &["kickstart", "-k"] } else { &["kickstart"] };
                // Only an agent that is loaded can be kicked.
                self.ask(&[verb, &[&launchd_target()]].concat())
                    .or_else(|_| self.ask(&["bootstrap", &launchd_domain(), &self.file.to_string_lossy()]))
            }
            Manager::Tasks => {
                if afresh {
                    _ = self.ask(&["/End", "/TN", NAME]);
                }
                self.ask(&["/Run", "/TN", NAME])
            }
        }
        .map(drop)
    }

    /// The command that shows the daemon's output, unless that goes to `daemon.log`.
    pub fn journal(&self) -> Option<&'static str> {
        (self.manager == Manager::Systemd).then_some(JOURNAL)
    }

    fn here(env: &'a Env) -> Result<Self> {
        let no_home = || Error::unavailable("Your home folder is not known.", "Set HOME and try again.");
        let home = machine::user_home(env).ok_or_else(no_home)?;
        let folder = |name, usual| {
            var(env, name).map(PathBuf::from).filter(|path| path.is_absolute()).unwrap_or(home.join(usual))
        };
        let (manager, file) = if cfg!(windows) {
            (Manager::Tasks, folder("LOCALAPPDATA", r"AppData\Local").join(NAME).join("service.xml"))
        } else if cfg!(target_os = "macos") {
            (Manager::Launchd, home.join("Library/LaunchAgents/agentloop.plist"))
        } else {
            (Manager::Systemd, folder("XDG_CONFIG_HOME", ".config").join("systemd/user").join(UNIT))
        };
        Ok(Self { manager, file, env })
    }

    fn set_up(&self, exe: &str, log: &str, variables: &Env) -> Result<()> {
        let file = self.file.to_string_lossy();
        match self.manager {
            Manager::Systemd => {
                write(&self.file, unit(exe, variables).as_bytes())?;
                self.ask(&["--user", "daemon-reload"])?;
                self.ask(&["--user", "enable", UNIT])?;
                self.ask(&["--user", "restart", UNIT])?;
            }
            Manager::Launchd => {
                write(&self.file, launch_agent(exe, log, variables).as_bytes())?;
                _ = self.ask(&["bootout", &launchd_target()]);
                self.ask(&["bootstrap", &launchd_domain(), &file])?;
            }
            Manager::Tasks => {
                let script = self.file.with_extension("cmd");
                write(&script, task_script(exe, log, variables).as_bytes())?;
                let user = ["USERDOMAIN", "USERNAME"].map(|name| var(self.env, name).unwrap_or(".")).join("\\");
                let task = logon_task(&script.to_string_lossy(), &user);
                write(&self.file, &task.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())?;
                self.ask(&["/Create", "/TN", NAME, "/XML", &file, "/F"])?;
                self.ask(&["/Run", "/TN", NAME])?;
            }
        }
        Ok(())
    }

    fn ask(&self, args: &[&str]) -> Result<String> {
        let name = match self.manager {
            Manager::Systemd => "systemctl",
            Manager::Launchd => "launchctl",
            Manager::Tasks => "schtasks",
        };
        let refuse = |cause: String| {
            Error::unavailable(
                cause,
                "Try from an ordinary login session, or have your own start-up run `agentloop serve`.",
            )
        };
        let program = machine::find(name, self.env).ok_or_else(|| refuse(format!("`{name}` is not on PATH.")))?;
        let output = Command::new(program).args(args).env_clear().envs(self.env).stdin(Stdio::null()).output();
        let output = output.doing(format_args!("run {name}"))?;
        if !output.status.success() {
            let said = text::line(&String::from_utf8_lossy(&output.stderr), 300);
            return Err(refuse(format!("`{name} {}` failed: {}.", args.join(" "), said.trim_end_matches('.'))));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, content));
    written.doing(format_args!("write {}", file.display()))
}

fn launchd_domain() -> String {
    #[cfg(unix)]
    return format!("gui/{}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    String::new()
}

fn launchd_target() -> String {
    format!("{}/{NAME}", launchd_domain())
}
