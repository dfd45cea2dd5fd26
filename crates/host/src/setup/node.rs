//! npm, pnpm and yarn.

use serde_json::Value;

use super::Folder;

pub const LOCKS: &[&str] = &["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"];

/// In the project, because the offline half of a later fetch has to write to it.
pub const PNPM_STORE: &str = ".pnpm-store";

fn manifest(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read("package.json")).unwrap_or_default()
}

pub fn heads_workspace(folder: &Folder) -> bool {
    is_outermost(folder) || !manifest(folder)["workspaces"].is_null()
}

pub fn is_outermost(folder: &Folder) -> bool {
    has_lock(folder) || folder.has("pnpm-workspace.yaml")
}

pub fn manager(folder: &Folder) -> &'static str {
    match manifest(folder)["packageManager"].as_str().and_then(|pinned| pinned.split('@').next()) {
        Some("npm") => "npm",
        Some("pnpm") => "pnpm",
        Some("yarn") => "yarn",
        _ if folder.has("pnpm-lock.yaml") || folder.has("pnpm-workspace.yaml") => "pnpm",
        _ if folder.has("yarn.lock") => "yarn",
        _ => "npm",
    }
}

pub fn has_needs(folder: &Folder) -> bool {
    let manifest = manifest(folder);
    let lists = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
    lists.iter().any(|list| manifest[list].as_object().is_some_and(|list| !list.is_empty()))
        || !manifest["workspaces"].is_null()
        || folder.has("pnpm-workspace.yaml")
}

pub fn has_lock(folder: &Folder) -> bool {
    LOCKS.iter().any(|lock| folder.has(lock))
}

pub fn is_modern_yarn(folder: &Folder) -> bool {
    let pins_classic = manifest(folder)["packageManager"].as_str().map(|pinned| pinned.starts_with("yarn@1."));
    pins_classic.map_or_else(|| folder.has(".yarnrc.yml"), |classic| !classic)
}

pub fn command(folder: &Folder) -> Option<String> {
    if !has_needs(folder) {
        return None;
    }
    let manager = manager(folder);
    let flags = match (manager, has_lock(folder)) {
        // Unlike `npm ci`, this also copes with a lock file that is missing or behind.
        ("npm", _) => "--no-save --no-audit --no-fund",
        ("yarn", true) if is_modern_yarn(folder) => "--immutable",
        ("yarn", false) if is_modern_yarn(folder) => "--no-immutable",
        (_, true) => "--frozen-lockfile",
        (_, false) => "--no-lockfile",
    };
    let store = if manager == "pnpm" { format!(" --store-dir {PNPM_STORE}") } else { String::new() };
    Some(format!("{manager} install {flags}{store}"))
}

pub fn verify(folder: &Folder, head: &Folder) -> Option<String> {
    let manifest = manifest(folder);
    // `npm init` writes a test script that only fails.
    manifest["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    Some(format!("{} test", manager(head)))
}
