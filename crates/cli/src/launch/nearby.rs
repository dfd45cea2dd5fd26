//! The plan or goal that the user probably meant, when the folder that they launch in has none.

use std::path::Path;

use agentloop_protocol::{Error, Kind};

const PLAN: (&str, &str) = ("PLAN.md", "run");
const GOAL: (&str, &str) = ("GOAL.md", "goal");

pub struct Nearby {
    missing: &'static str,
    pub advice: String,
}

/// Looks from `project` up to the root of its repository, first for the file of this kind of loop.
pub fn find(kind: Kind, project: &Path) -> Option<Nearby> {
    let documents = match kind {
        Kind::Plan => [PLAN, GOAL],
        Kind::Goal => [GOAL, PLAN],
        Kind::Task | Kind::Metric => return None,
    };
    let (missing, _) = documents[0];
    if !project.is_dir() || project.join(missing).exists() {
        return None;
    }
    let root = project.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let advice = documents.into_iter().find_map(|(file, command)| {
        let folder = project.ancestors().take(root + 1).find(|folder| folder.join(file).is_file())?;
        Some(format!("There is a {file} in {}: `agentloop {command}` in that folder starts it.", folder.display()))
    })?;
    Some(Nearby { missing, advice })
}

impl Nearby {
    /// Leads with the advice, if `refusal` is about the missing file.
    pub fn mend(&self, refusal: Error) -> Error {
        if !refusal.cause.contains(self.missing) {
            return refusal;
        }
        Error { remedy: format!("{}\n{}", self.advice, refusal.remedy), ..refusal }
    }
}
