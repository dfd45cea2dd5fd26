//! npm, pnpm and yarn.

use serde_json::Value;

use super::{Folder, Occasion};

pub const LOCKS: &[&str] = &["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"];

fn manifest(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("package.json")).unwrap_or_default()
}

pub fn heads_workspace(folder: &Folder) -> bool {
    LOCKS.iter().chain(&["pnpm-workspace.yaml"]).any(|name| folder.has(name))
        || !manifest(folder)["workspaces"].is_null()
}

fn manager(folder: &Folder, manifest: &Value) -> &'static str {
    match manifest["packageManager"].as_str().and_then(|pinned| pinned.split('@').next()) {
        Some("npm") => "npm",
        Some("pnpm") => "pnpm",
        Some("yarn") => "yarn",
        _ if folder.has("pnpm-lock.yaml") || folder.has("pnpm-workspace.yaml") => "pnpm",
        _ if folder.has("yarn.lock") => "yarn",
        _ => "npm",
    }
}

pub fn command(folder: &Folder, occasion: Occasion) -> Option<String> {
    let manifest = manifest(folder);
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
    let has_needs = lists.iter().any(|list| manifest[list].as_object().is_some_and(|list| !list.is_empty()))
        || !manifest["workspaces"].is_null()
        || folder.has("pnpm-workspace.yaml");
    let refetch = occasion == Occasion::Refetch;
    let has_lock = LOCKS.iter().any(|lock| folder.has(lock));
    // Taking the last dependency away still has to reach the lock file.
    if !(has_needs || (refetch && has_lock && folder.has("package.json"))) {
        return None;
    }
    let pins_classic = manifest["packageManager"].as_str().map(|pinned| pinned.starts_with("yarn@1."));
    let is_modern_yarn = pins_classic.map_or_else(|| folder.has(".yarnrc.yml"), |classic| !classic);
    let manager = manager(folder, &manifest);
    let flags = match (manager, refetch, has_lock) {
        // Unlike `npm ci`, this also copes with a lock file that is missing or behind.
        ("npm", false, _) => "--no-save --no-audit --no-fund",
        ("npm", true, true) => "--ignore-scripts --no-audit --no-fund",
        ("npm", true, false) => "--ignore-scripts --no-save --no-audit --no-fund",
        ("yarn", false, true) if is_modern_yarn => "--immutable",
        ("yarn", false, false) if is_modern_yarn => "--no-immutable",
        ("yarn", true, _) if is_modern_yarn => "--no-immutable --mode=skip-build",
        (_, false, true) => "--frozen-lockfile",
        (_, false, false) => "--no-lockfile",
        (_, true, true) => "--ignore-scripts",
        (_, true, false) => "--ignore-scripts --no-lockfile",
    };
    Some(format!("{manager} install {flags}"))
}

pub fn verify(folder: &Folder) -> Option<String> {
    let manifest = manifest(folder);
    // `npm init` writes a test script that only fails.
    manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    Some(format!("{} test", manager(folder, &manifest)))
}
