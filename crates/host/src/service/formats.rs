//! The files in which each service manager is told what to start.

use agentloop_protocol::Env;

use super::NAME;

fn systemd_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

pub fn unit_variable(name: &str, value: &str) -> String {
    format!("Environment={}\n", systemd_quoted(&format!("{name}={value}")))
}

pub fn unit(exe: &str, variables: &Env) -> String {
    let variables: String = variables.iter().map(|(name, value)| unit_variable(name, value)).collect();
    // `mixed` signals the daemon alone at first, so that it stops its jobs itself and stores where they were.
    format!(
        "[Unit]\nDescription=agentloop\n\n[Service]\nExecStart={} serve\n{variables}Restart=on-failure\nRestartSec=10\n\
         KillMode=mixed\nOOMPolicy=continue\n\n[Install]\nWantedBy=default.target\n",
        systemd_quoted(exe)
    )
}

fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn agent_variable(name: &str, value: &str) -> String {
    format!("    <key>{}</key><string>{}</string>\n", xml(name), xml(value))
}

pub fn launch_agent(exe: &str, log: &str, variables: &Env) -> String {
    let variables: String = variables.iter().map(|(name, value)| agent_variable(name, value)).collect();
    let (exe, log) = (xml(exe), xml(log));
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

fn cmd_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('%', "%%").replace('"', ""))
}

pub fn script_variable(name: &str, value: &str) -> String {
    format!("set {}\r\n", cmd_quoted(&format!("{name}={value}")))
}

/// A task has no variables of its own, so a script sets them.
pub fn task_script(exe: &str, log: &str, variables: &Env) -> String {
    let variables: String = variables.iter().map(|(name, value)| script_variable(name, value)).collect();
    format!("@echo off\r\nchcp 65001 >nul\r\n{variables}{} serve >>{} 2>&1\r\n", cmd_quoted(exe), cmd_quoted(log))
}

/// A trigger for one user needs no administrator. By default a task ends on battery, and after three days.
pub fn logon_task(script: &str, user: &str) -> String {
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
