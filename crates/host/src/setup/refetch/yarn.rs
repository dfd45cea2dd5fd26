//! Yarn 2 and later. The release and the plugins that run with the network are the user's own.

use std::path::PathBuf;

use agentloop_protocol::{Doing, Result};

use super::node::{ADVICE, no_programs};
use super::stage::{Stage, word};
use super::{Phase, Task};
use crate::setup::Folder;
use crate::setup::node::LOCKS;

/// In the project, because Plug'n'Play loads packages from their archives for as long as they are installed.
const STORE: &str = ".yarn/fetched";

/// The stage must be filled.
pub fn plan(stage: &Stage) -> Result<Vec<Task>> {
    let is_yarn_2 = stage.read(&stage.folder.join("yarn.lock")).is_some_and(|lock| lock.contains("\n  version: 4\n"));
    let install = format!("install {}", if is_yarn_2 { "--skip-builds" } else { "--mode=skip-build" });
    // `yarn` would start the project's release as a program, which the guard forbids.
    let yarn = release(stage).map_or(Ok("yarn".into()), |release| word(&release).map(|word| format!("node {word}")))?;
    let (downloads, guard) = (stage.root.join("store"), no_programs(stage)?);
    std::fs::create_dir_all(&downloads).doing("make a store for Yarn")?;
    let store = stage.workspace.join(&stage.folder).join(STORE);
    let (downloads, store) = (downloads.to_string_lossy(), store.to_string_lossy());

    // With the mirror on, a project that has a cache of its own fills that from the global folder.
    let both = [("YARN_ENABLE_MIRROR", "1"), ("YARN_ENABLE_IMMUTABLE_INSTALLS", "0"), ("YARN_ENABLE_TELEMETRY", "0")];
    let online = [
        ("YARN_GLOBAL_FOLDER", &*downloads),
        ("YARN_IGNORE_PATH", "1"),
        ("NODE_OPTIONS", &guard),
        // Yarn and its plugins lie in the stage, and would find a worker's packages in a `node_modules` there.
        ("YARN_NODE_LINKER", "pnp"),
    ];
    let offline = [("YARN_GLOBAL_FOLDER", &*store)];
    let merge =
        format!("node -e \"fs.cpSync(process.argv[1], '{STORE}', {{recursive: true}})\" {}", stage.word("store")?);
    Ok(vec![
        stage.step(Phase::Download, format!("{yarn} {install}"), &[&both[..], &online].concat(), ADVICE),
        Task::Then(|stage| stage.hand_back(LOCKS).map(|()| Vec::new())),
        stage.step(Phase::Install, format!("{merge} && yarn {install}"), &[&both[..], &offline].concat(), ADVICE),
    ])
}

/// The file in the stage that the user's `yarnPath` names.
fn release(stage: &Stage) -> Option<PathBuf> {
    stage.folder.ancestors().find_map(|folder| {
        let settings = Folder(&stage.settings).read(folder.join(".yarnrc.yml"));
        let value = settings.lines().find_map(|line| line.strip_prefix("yarnPath:"))?.split(" #").next()?;
        Some(stage.tree().join(folder).join(value.trim().trim_matches(['"', '\''])))
    })
}
