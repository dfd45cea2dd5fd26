//! One line of the doctor's report.

use agentloop_protocol::Result;
use console::style;
use serde::{Deserialize, Serialize};

use crate::out::{hang, safe, say};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Ok,
    /// Something optional is missing.
    Note,
    /// No run could start.
    Problem,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub level: Level,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self { name: name.to_owned(), level: Level::Ok, detail: detail.into(), remedy: None }
    }

    pub fn note(name: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { level: Level::Note, remedy: Some(remedy.into()), ..Self::ok(name, detail) }
    }

    pub fn of(name: &str, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self::ok(name, detail),
            Err(error) => Self { level: Level::Problem, ..Self::note(name, error.cause, error.remedy) },
        }
    }

    pub fn print(&self) {
        let mark = match self.level {
            Level::Ok => style("ok").green(),
            Level::Note => style("note").yellow(),
            Level::Problem => style("FIX").red().bold(),
        };
        say!("{mark:<4}  {:<9} {}", safe(&self.name), hang(&safe(&self.detail), 16));
        self.remedy.iter().for_each(|remedy| say!("{:16}{}", "", style(hang(&safe(remedy), 16)).cyan()));
    }
}
