//! npm, pnpm and yarn. A lock file decides where they unpack, so they never get the shared cache to write.

use agentloop_protocol::{Doing, Result};
use serde_json::{Map, Value};

use super::stage::{Stage, Take};
use super::{Phase, Task, yarn};
use crate::setup::Folder;
use crate::setup::node::{self, LOCKS, PNPM_STORE};

/// What a worker decides in `package.json`. The rest is the user's.
const FIELDS: &str = "bin bundleDependencies bundledDependencies cpu dependencies dependenciesMeta devDependencies \
    engines funding license name optionalDependencies os overrides peerDependencies peerDependenciesMeta private \
    resolutions version workspaces";
/// The same for `pnpm-workspace.yaml`.
const BLOCKS: &[&str] = &["catalog:", "catalogs:", "overrides:", "packages:"];

pub const ADVICE: &str = "A fetch runs no scripts, builds no git dependency, and uses the tool settings that the run \
    started with. Name a version from the registry in package.json, and leave those settings as they were.";

pub fn plan(stage: &Stage) -> Result<Vec<Task>> {
    let dir = stage.workspace.join(&stage.folder);
    let has_lock = node::has_lock(&Folder(&dir));
    // Taking the last dependency away still has to reach the lock file.
    if !(node::has_needs(&Folder(&dir)) || (has_lock && dir.join("package.json").exists())) {
        return Ok(Vec::new());
    }
    stage.fill(|path| {
        Ok(match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            // A fixture may be broken on purpose. If the tool needs the file, it says so.
            "package.json" => Take::Text(package(stage.versions(path)).unwrap_or_else(|| "not JSON".into())),
            "pnpm-workspace.yaml" => Take::Text(pnpm_workspace(stage.versions(path))),
            name if LOCKS.contains(&name) => Take::Copy,
            _ => Take::Nothing,
        })
    })?;

    let manager = node::manager(&Folder(&stage.tree().join(&stage.folder)));
    if manager == "yarn" && node::is_modern_yarn(&Folder(&stage.settings.join(&stage.folder))) {
        return yarn::plan(stage);
    }
    let flags = match (manager, has_lock) {
        ("npm", true) => " --no-audit --no-fund",
        ("npm", false) => " --no-audit --no-fund --no-save",
        (_, true) => "",
        (_, false) => " --no-lockfile",
    };
    let mut download = format!("{manager} install --ignore-scripts{flags}");
    let mut install = format!("{download} --offline");
    let yarn_cache = stage.root.join("cache/yarn");
    let yarn_cache = ("YARN_CACHE_FOLDER", &*yarn_cache.to_string_lossy());
    let mut env = vec![yarn_cache, ("YARN_IGNORE_PATH", "1")];
    let guard = no_programs(stage)?;
    if manager == "pnpm" {
        // It starts the version of itself that the user pinned, and with scripts off it prepares no git dependency.
        let store = stage.word("store")?;
        download += &format!(" --store-dir {store}");
        // With any other store than setup's it would start afresh, and lose what install scripts built.
        // Its `projects` folder holds links to the stage.
        let options = "{recursive: true, filter: (from) => path.basename(from) != 'projects'}";
        let merge = format!("node -e \"fs.cpSync(process.argv[1], '{PNPM_STORE}', {options})\" {store}");
        std::fs::create_dir_all(stage.root.join("store")).doing("make a store for pnpm")?;
        install = format!("{merge} && {install} --store-dir {PNPM_STORE} --config.confirmModulesPurge=false");
    } else {
        env.push(("NODE_OPTIONS", &guard));
    }
    Ok(vec![
        stage.step(Phase::Download, download, &env, ADVICE),
        Task::Then(|stage| stage.hand_back(LOCKS).map(|()| Vec::new())),
        stage.step(Phase::Install, install, &[yarn_cache], ADVICE),
    ])
}

/// The `NODE_OPTIONS` under which a tool cannot start a program.
pub fn no_programs(stage: &Stage) -> Result<String> {
    stage.write("no-programs.cjs", include_str!("no-programs.cjs"))?;
    Ok(format!("--require {}", Value::from(stage.root.join("no-programs.cjs").to_string_lossy())))
}

fn package((workers, users): (String, String)) -> Option<String> {
    let workers: Map<String, Value> = serde_json::from_str(&workers).ok()?;
    let mut merged: Map<String, Value> = serde_json::from_str(&users).unwrap_or_default();
    merged.remove("scripts");
    for field in FIELDS.split_whitespace() {
        merged.remove(field);
        merged.extend(workers.get(field).map(|value| (field.to_owned(), value.clone())));
    }
    if let Some(overrides) = workers.get("pnpm").and_then(|pnpm| pnpm.get("overrides")) {
        let pnpm = merged.entry("pnpm").or_insert_with(|| Map::new().into());
        pnpm.as_object_mut()?.insert("overrides".into(), overrides.clone());
    }
    // npm indents the lock file as the manifest is, if that is new.
    serde_json::to_string_pretty(&merged).ok().map(|text| text + "\n")
}

/// The worker's blocks come last, so that a quote left open in one swallows none of the user's.
fn pnpm_workspace((workers, users): (String, String)) -> String {
    let blocks = |text: &str, of_worker: bool| {
        let mut is_workers = false;
        let wanted = |line: &&str| {
            if !line.is_empty() && !line.starts_with([' ', '#']) && !line.starts_with("- ") {
                is_workers = BLOCKS.iter().any(|key| *line == *key || line.starts_with(&format!("{key} ")));
            }
            is_workers == of_worker
        };
        text.split(['\n', '\r']).filter(wanted).map(|line| format!("{line}\n")).collect::<String>()
    };
    blocks(&users, false) + &blocks(&workers, true)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_worker_decides_dependencies_and_the_user_the_rest() {
        let users = json!({"packageManager": "pnpm@1", "scripts": {"a": "b"}, "devDependencies": {"gone": "1"}});
        let workers = json!({"packageManager": "pnpm@2", "main": "x", "dependencies": {"new": "1"},
            "pnpm": {"overrides": {"new": "2"}, "configDependencies": {"x": "1"}}});
        let merged = package((workers.to_string(), users.to_string())).unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&merged).unwrap(),
            json!({"packageManager": "pnpm@1", "dependencies": {"new": "1"}, "pnpm": {"overrides": {"new": "2"}}})
        );

        let workers = "pnpmfile: x\npackages:\n- a\ncatalog:\n  b: 1\rscriptShell: x\n  more\npackages:x: y";
        let merged = pnpm_workspace((workers.into(), "packages:\n  - old\nnodeLinker: hoisted".into()));
        assert_eq!(merged, "nodeLinker: hoisted\npackages:\n- a\ncatalog:\n  b: 1\n");
    }
}
