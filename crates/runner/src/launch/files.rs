//! Reading the project's files at launch.

use std::io::Read;
use std::path::{Path, PathBuf};

use agentloop_host::machine;
use agentloop_loops::parse;
use agentloop_protocol::{Code, Doing, Error, Result, limits};

pub(super) fn too_long(name: &str) -> Error {
    let cause = format!("`{name}` is over the limit of {} KiB.", limits::TEXT_BYTES >> 10);
    Error::new(Code::Limit, cause, "Shorten it, or keep the detail in a file of the project and refer to that.")
}

pub(super) fn read(path: &Path, name: &str) -> Result<String> {
    if !path.is_file() {
        return Err(Error::new(
            Code::NotFound,
            format!("There is no file `{name}`."),
            "Give its path from the project's folder.",
        ));
    }
    // UTF-16 takes two bytes where the limit counts one.
    let most = 2 * limits::TEXT_BYTES as u64 + 2;
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(most + 2).read_to_end(&mut bytes))
        .doing(format_args!("read `{name}`"))?;
    if bytes.len() as u64 > most {
        return Err(too_long(name));
    }
    let text = parse::decode(&bytes).map_err(|error| Error { cause: format!("`{name}`: {}", error.cause), ..error })?;
    if text.len() > limits::TEXT_BYTES { Err(too_long(name)) } else { Ok(text) }
}

/// A memory file of the project's. A link that leads out of the project is not one.
pub(super) fn memory(folder: &Path, name: &str) -> Result<Option<String>> {
    let real = machine::canonical(&folder.join(name)).ok().filter(|real| real.starts_with(folder) && real.is_file());
    // A link may have come with a clone or from an agent, and lead to `.env`.
    let is_prose = |real: &PathBuf| {
        [".md", ".mdc", "rules"].iter().any(|end| real.to_string_lossy().to_lowercase().ends_with(end))
    };
    if real.as_ref().is_some_and(|real| !is_prose(real)) {
        return Err(Error::invalid(
            format!("`{name}` is a link to a file that is not Markdown."),
            "Replace the link with the text.",
        ));
    }
    real.map(|real| read(&real, name)).transpose()
}

/// The project's `CLAUDE.md` and `AGENTS.md`; one of them if they say the same.
pub(crate) fn instructions(folder: &Path) -> String {
    let mut texts: Vec<String> =
        ["CLAUDE.md", "AGENTS.md"].iter().filter_map(|name| memory(folder, name).ok()?).collect();
    texts.dedup();
    texts.join("\n\n")
}
