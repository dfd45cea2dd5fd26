//! A job's confinement in Claude's terms: a sandbox for commands, and permission rules for the file tools.

use std::path::{Path, PathBuf};

use agentloop_protocol::SessionJob;
use serde_json::{Value, json};

use crate::reach::{Reach, SYSTEM, children, existing, installation};

/// Left to Claude's own rules, beside the system's folders.
const RUNTIME: &[&str] = &["/dev", "/proc", "/private", "/System", "/Library"];
/// The parts of those that hold people's files.
const SHARED: &[&str] = &["/private/tmp", "/private/var/tmp", "/Library/Keychains"];

pub fn settings(job: &SessionJob, program: &Path, scratch: &Path, private: &[String]) -> Value {
    let Some(confinement) = &job.site.confinement else {
        return json!({ "sandbox": { "enabled": false } });
    };
    let reach = Reach::new(job, confinement);

    // Claude lets commands read whatever is not denied.
    let mut unreadable = children("/".as_ref());
    unreadable.retain(|path| path.is_dir() && !SYSTEM.iter().chain(RUNTIME).any(|kept| path == Path::new(kept)));
    unreadable.extend(SHARED.iter().map(PathBuf::from).chain(reach.hidden.iter().cloned()));
    let mut unreadable = existing(unreadable);
    unreadable.retain(|path| !reach.open().any(|open| open == path));
    let system = SYSTEM.iter().map(PathBuf::from).filter(|path| path.exists() && path.parent() != Some("/".as_ref()));
    let reopened: Vec<_> =
        reach.open().cloned().chain(system).chain(installation(program)).chain([scratch.into()]).collect();

    // A denied write beats any permission beneath it. Claude itself would open the repository's git directory.
    let frozen = reach.readable.iter().filter(|path| !reach.writable.iter().any(|inner| inner.starts_with(path)));
    let frozen: Vec<_> = frozen.cloned().collect();
    let holes = reach.holes();
    let denied = rules("Read", &holes).chain(rules("Edit", &holes)).chain(rules("Edit", &frozen));
    let ports = confinement.denied_ports.iter();
    let daemon: Vec<_> =
        ports.flat_map(|port| ["localhost", "127.0.0.1"].map(|host| format!("{host}:{port}"))).collect();

    json!({
        // The file tools run outside the sandbox. Beyond these folders and rules they would ask, and nobody answers.
        "permissions": {
            "additionalDirectories": texts(reach.writable.iter().filter(|path| path.is_dir())),
            "allow": rules("Read", &reach.readable).collect::<Vec<_>>(),
            "deny": denied.collect::<Vec<_>>(),
        },
        "sandbox": {
            "enabled": true,
            "failIfUnavailable": true,
            "autoAllowBashIfSandboxed": true,
            "allowUnsandboxedCommands": false,
            "filesystem": {
                "denyRead": texts(&unreadable),
                "allowRead": texts(&reopened),
                "allowWrite": texts(&reach.writable),
                "denyWrite": texts(&frozen),
            },
            "network": {
                "allowedDomains": if confinement.network { vec!["*"] } else { vec![] },
                "deniedDomains": daemon,
                // For macOS: on Linux, commands have a loopback of their own.
                "allowLocalBinding": true,
            },
            "credentials": {
                "envVars": private.iter().map(|name| json!({ "name": name, "mode": "deny" })).collect::<Vec<_>>(),
            },
        },
    })
}

fn texts<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// Rules take gitignore patterns, in which `//` starts an absolute path.
fn rules<'a>(tool: &'a str, paths: &'a [PathBuf]) -> impl Iterator<Item = String> + 'a {
    paths.iter().map(move |path| {
        let mut pattern = String::new();
        for c in path.to_string_lossy().chars() {
            pattern.extend(r"\*?[]()".contains(c).then_some('\\').into_iter().chain([c]));
        }
        format!("{tool}(/{pattern}{})", if path.is_dir() { "/**" } else { "" })
    })
}

/// The script that Claude runs before each command, which turns its own environment back into the job's.
pub fn prelude(path: Option<&str>, temp: &Path, private: &[String]) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut script = format!("export TMPDIR={}\n", quote(&temp.to_string_lossy()));
    if let Some(path) = path.map(quote) {
        // Commands run in Git Bash on Windows, which wants PATH in its own form.
        script += &if cfg!(windows) {
            format!("export PATH=\"$(cygpath -p {path}):$PATH\"\n")
        } else {
            format!("export PATH={path}\n")
        };
    }
    let names = private.iter().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    script.extend(names.map(|name| format!("unset {name}\n")));
    script
}
