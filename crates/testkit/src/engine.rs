//! The scripted `claude` of `engine.sh`, and what it logs.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Daemon, eventually};

/// One start of the scripted engine.
#[derive(Clone, Debug)]
pub struct Session {
    pub role: String,
    /// 0 if it had none.
    pub item: u32,
    pub pid: u32,
    pub run: String,
    pub prompt: String,
    pub arguments: String,
}

/// Writes a script. Another process does it: a file that this one has open for writing could not be run while any
/// other test's fork still holds the descriptor.
pub fn executable(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"printf %s "$2" >"$1" && chmod +x "$1""#, "sh"]).arg(path).arg(text).stdin(Stdio::null());
    assert!(shell.status().unwrap().success());
}

impl Daemon {
    /// What sessions do from now on: shell, with the functions of `engine.sh`.
    pub fn script(&self, script: &str) {
        let next = self.dir.join("log/script.next");
        std::fs::write(&next, script).and_then(|()| std::fs::rename(next, self.dir.join("log/script"))).unwrap();
    }

    /// Oldest first.
    pub fn sessions(&self) -> Vec<Session> {
        let read = |name: &str| std::fs::read_to_string(self.dir.join("log").join(name)).unwrap_or_default();
        let session = |line: &str| {
            let [role, item, pid, run] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
            let (prompt, arguments) = (read(&format!("prompt-{pid}")), read(&format!("arguments-{pid}")));
            Some(Session {
                role: role.into(),
                item: item.parse().ok()?,
                pid: pid.parse().ok()?,
                run: run.into(),
                prompt,
                arguments,
            })
        };
        read("sessions").lines().filter_map(session).collect()
    }

    /// The sessions in short: "w1 c1 w2 c2", with the first letter of each role and its item, if it had one.
    pub fn story(&self) -> String {
        let word = |session: &Session| {
            format!(
                "{}{}",
                &session.role[..1],
                if session.item == 0 { String::new() } else { session.item.to_string() }
            )
        };
        self.sessions().iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// Lets a script past `await name`.
    pub fn mark(&self, name: &str) {
        std::fs::write(self.dir.join(format!("log/mark-{name}")), "").unwrap();
    }

    /// Waits for a script's `mark name`.
    pub async fn marked(&self, name: &str) {
        eventually(&format!("the mark {name}"), async || {
            self.dir.join(format!("log/mark-{name}")).exists().then_some(())
        })
        .await;
    }
}
