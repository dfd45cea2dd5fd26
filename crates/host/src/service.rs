//! A per-user service that starts the daemon at login: a systemd user unit, a LaunchAgent or a logon task.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use agentloop_protocol::{Doing, Env, Error, Result, text};

use crate::machine::{self, var};
use crate::reach;

const NAME: &str = "agentloop";
const UNIT: &str = "agentloop.service";

/// Installs or replaces the service and starts it. Each of these three functions returns what to tell the user.
pub fn install(exe: &Path, agentloop_home: &Path, env: &Env) -> Result<String> {
    let home = std::path::absolute(agentloop_home).doing("find agentloop's home")?;
    let state = home.join("state");
    let mut variables = reach::lasting_variables(env);
    variables.insert("AGENTLOOP_HOME".into(), home.to_string_lossy().into_owned());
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
    let started = service.start(&exe, &log, &variables);
    if started.is_err() {
        let _ = previous.map_or_else(|| fs::remove_file(&service.file), |previous| fs::write(&service.file, previous));
    }
    started?;
    let hint = match service.manager {
        Manager::Systemd => "Its log: `journalctl --user -u agentloop`. To start it at boot, before you log in: \
                             `loginctl enable-linger`."
            .into(),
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
    let service = Service::here(env)?;
    if !service.file.exists() {
        return Ok("No service is installed. `agentloop service install` adds one.".into());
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
    let state = text::line(state.as_deref().unwrap_or("not loaded"), 100);
    Ok(format!("The service is installed as {}. Its state: {state}.", service.file.display()))
}

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Systemd,
    Launchd,
    Tasks,
}

struct Service<'a> {
    manager: Manager,
    file: PathBuf,
    env: &'a Env,
}

impl<'a> Service<'a> {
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

    fn start(&self, exe: &str, log: &str, variables: &Env) -> Result<()> {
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

fn unit(exe: &str, variables: &Env) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"));
    let variables: String =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}")))).collect();
    // `mixed` signals the daemon alone at first, so that it stops its jobs itself and stores where they were.
    format!(
        "[Unit]\nDescription=agentloop\n\n[Service]\nExecStart={} serve\n{variables}Restart=on-failure\nRestartSec=10\n\
         KillMode=mixed\nOOMPolicy=continue\n\n[Install]\nWantedBy=default.target\n",
        quoted(exe)
    )
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn launch_agent(exe: &str, log: &str, variables: &Env) -> String {
    let entry =
        |(name, value): (&String, &String)| format!("    <key>{}</key><string>{}</string>\n", xml(name), xml(value));
    let (exe, log, variables) = (xml(exe), xml(log), variables.iter().map(entry).collect::<String>());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0"><dict>
  <key>Label</key><string>{NAME}</string>
  <key>ProgramArguments</key><array><string>{exe}</string><string>serve</string></array>
  <key>EnvironmentVariables</key><dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict></plist>
"#
    )
}

/// A task has no variables of its own, so a script sets them.
fn task_script(exe: &str, log: &str, variables: &Env) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('%', "%%").replace('"', ""));
    let variables: String =
        variables.iter().map(|(name, value)| format!("set {}\r\n", quoted(&format!("{name}={value}")))).collect();
    format!("@echo off\r\nchcp 65001 >nul\r\n{variables}{} serve >>{} 2>&1\r\n", quoted(exe), quoted(log))
}

/// A trigger for one user needs no administrator. By default a task ends on battery, and after three days.
fn logon_task(script: &str, user: &str) -> String {
    let (script, user, mark) = (xml(script), xml(user), '\u{feff}');
    format!(
        r#"{mark}<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals><Principal><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal></Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions><Exec>
    <Command>conhost.exe</Command>
    <Arguments>--headless cmd.exe /d /c call "{script}"</Arguments>
  </Exec></Actions>
</Task>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_in_every_format() {
        let variables = Env::from([("PATH".into(), "/a b/100%/<x>&\\".into())]);
        assert!(unit("/my app", &variables).contains("\"/my app\" serve\nEnvironment=\"PATH=/a b/100%%/<x>&\\\\\"\n"));
        assert!(launch_agent("/app", "/log", &variables).contains("<string>/a b/100%/&lt;x&gt;&amp;\\</string>"));
        assert!(task_script("app", "log", &variables).contains("set \"PATH=/a b/100%%/<x>&\\\"\r\n"));
        assert!(logon_task("R&D.cmd", "me").contains("call \"R&amp;D.cmd\""));
    }
}
