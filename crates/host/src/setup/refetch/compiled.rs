//! Cargo and Go. Neither runs a package's code to fetch it, and both build straight from the shared cache.

use agentloop_protocol::Result;

use super::stage::{Stage, Take, has_extension, is_one_of};
use super::{Phase, Task};

const ADVICE: &str = "A fetch uses the toolchain and the tool settings that the run started with. Name a dependency \
    that works with those.";

pub fn cargo(stage: &Stage) -> Result<Vec<Task>> {
    if !stage.workspace.join(&stage.folder).join("Cargo.toml").exists() {
        return Ok(Vec::new());
    }
    stage.fill(|path| {
        Ok(match path {
            _ if is_one_of(path, "Cargo.toml Cargo.lock") => Take::Copy,
            // Cargo finds a package's targets by their files' names.
            _ if has_extension(path, "rs") => Take::Text(String::new()),
            _ => Take::Nothing,
        })
    })?;
    Ok(vec![
        stage.step(Phase::FillCache, "cargo fetch", &[], ADVICE),
        Task::Then(|stage| stage.hand_back(&["Cargo.lock"]).map(|()| Vec::new())),
    ])
}

pub fn go(stage: &Stage) -> Result<Vec<Task>> {
    const FILES: &[&str] = &["go.mod", "go.sum", "go.work", "go.work.sum"];
    if !stage.workspace.join(&stage.folder).join("go.mod").exists() {
        return Ok(Vec::new());
    }
    // Go reads the sources for their imports, and compiles none.
    stage.fill(|path| {
        let wanted = has_extension(path, "go") || FILES.iter().any(|name| path.ends_with(name));
        Ok(if wanted { Take::Copy } else { Take::Nothing })
    })?;
    let mut choosers = stage.folder.ancestors().flat_map(|folder| ["go.mod", "go.work"].map(|name| folder.join(name)));
    let same_toolchain = choosers.all(|path| {
        let (workers, users) = stage.versions(&path);
        toolchain_lines(&workers).eq(toolchain_lines(&users))
    });
    let env: &[_] = if same_toolchain { &[] } else { &[("GOTOOLCHAIN", "local")] };
    Ok(vec![
        // `go mod tidy` would drop a module that the worker has named but not yet imported.
        stage.step(Phase::FillCache, "go mod download all && go get -t ./...", env, ADVICE),
        Task::Then(|stage| stage.hand_back(FILES).map(|()| Vec::new())),
    ])
}

fn toolchain_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| matches!(line.split_whitespace().next(), Some("go" | "toolchain")))
}
