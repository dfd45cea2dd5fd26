//! The daemon's own sandbox: bubblewrap on Linux, `sandbox-exec` on macOS, none on Windows.

mod bubblewrap;
mod seatbelt;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use agentloop_protocol::{Confinement, Doing, Env, Error, Result, Spawn, text};

use crate::machine;

/// Wraps `spawn` so that it can touch only what `confinement` names and the system's own folders.
///
/// The sandbox program is looked up in `daemon_env`, and never in a place that the job can write.
pub fn confine(spawn: Spawn, confinement: &Confinement, daemon_env: &Env) -> Result<Spawn> {
    let (program, mut args) = if cfg!(target_os = "linux") {
        (bubblewrap::find(confinement, &spawn.dir, daemon_env)?, bubblewrap::arguments(&spawn, confinement)?)
    } else if cfg!(target_os = "macos") {
        (seatbelt::PROGRAM.into(), seatbelt::arguments(confinement)?)
    } else {
        return Err(Error::unavailable(
            "This platform has no sandbox for agents' code.",
            "Run agentloop inside WSL (`wsl --install`). Or set \"sandbox\": \"off\" in config.json: agents' code can \
             then read and change every file of yours, held-out scenarios and agentloop's tokens included, and use \
             the network.",
        ));
    };
    args.extend(["--".into(), word(&spawn.program)?]);
    args.extend(spawn.args);
    Ok(Spawn { program, args, ..spawn })
}

/// Whether a confined command's end was the sandbox's own failure to start it.
pub(crate) fn failed_to_start(code: i32, output: &str) -> bool {
    code != 0 && (output.starts_with("bwrap: ") || output.starts_with("sandbox-exec: "))
}

/// Tries the sandbox: a command must run and write where it may, and fail to read and write where it may not.
pub async fn probe(daemon_env: &Env) -> Result<()> {
    const SCRIPT: &str = "echo > mine; echo > ../shown/theirs; read word < ../hidden/secret; echo \"ran:$word\"";
    let prepare = || {
        let scratch = tempfile::tempdir()?;
        let root = machine::canonical(scratch.path())?;
        ["work", "shown", "hidden"].iter().try_for_each(|name| std::fs::create_dir(root.join(name)))?;
        std::fs::write(root.join("hidden/secret"), "seen\n").map(|()| (scratch, root))
    };
    let (_scratch, root) = prepare().doing("make a folder to try the sandbox in")?;
    let confinement = Confinement {
        writable: vec![root.join("work")],
        readable: vec![root.clone()],
        hidden: vec![root.join("hidden")],
        ..Confinement::default()
    };
    let (program, args) = machine::shell(SCRIPT, daemon_env);
    let spawn = confine(Spawn { program, args, env: Env::new(), dir: root.join("work") }, &confinement, daemon_env)?;
    let mut command = tokio::process::Command::from(machine::command(&spawn));
    let problem = tokio::select! {
        output = command.stdin(Stdio::null()).kill_on_drop(true).output() => match output {
            Err(error) => error.to_string(),
            Ok(output) if !output.status.success() => {
                format!("{} ({})", text::line(&String::from_utf8_lossy(&output.stderr), 300), output.status)
            }
            Ok(output) if output.stdout != b"ran:\n" || root.join("shown/theirs").exists() => {
                "it did not confine a command".into()
            }
            Ok(_) if !root.join("work/mine").exists() => "a command could not write in its own folder".into(),
            Ok(_) => return Ok(()),
        },
        () = machine::sleep_awake(Duration::from_secs(20)) => "it did not answer".into(),
    };
    let remedy = if cfg!(target_os = "linux") { bubblewrap::remedy(&spawn.program) } else { seatbelt::REMEDY.into() };
    Err(Error::unavailable(format!("The sandbox does not work on this machine: {problem}."), remedy))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Write,
    Read,
    Hide,
}

/// One rule for each path that exists, with links resolved and every folder before what lies in it.
fn rules(confinement: &Confinement, system: &[&str]) -> Vec<(PathBuf, Access)> {
    let mut rules = std::collections::BTreeMap::new();
    let system: Vec<_> = system.iter().map(PathBuf::from).collect();
    // For one path a later list wins: the stricter rule, except that the user can open a system folder for writing.
    let lists = [
        (&system, Access::Read),
        (&confinement.writable, Access::Write),
        (&confinement.readable, Access::Read),
        (&confinement.hidden, Access::Hide),
    ];
    for (paths, access) in lists {
        rules.extend(paths.iter().filter_map(|path| Some((machine::canonical(path).ok()?, access))));
    }
    rules.into_iter().collect()
}

fn word(path: &Path) -> Result<String> {
    let refusal = || Error::invalid(format!("The path {} is not valid Unicode.", path.display()), "Rename it.");
    path.to_str().map(str::to_owned).ok_or_else(refusal)
}
