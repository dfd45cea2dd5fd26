//! Yarn 4, in the two ways that projects install it and the two ways that it installs packages.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::json;

use crate::bench::{text, write};
use crate::planted;
use crate::project::{MARKER, Project, node_tools};
use crate::projects::ADDED_NODE_TEST;

const PACKAGE: &str = r#"{"name":"sample","scripts":{"test":"node --test"},"dependencies":{"ms":"2.1.3"}}"#;
/// Where `CI` is set, Yarn writes no lock file unless it is told to.
const LOCK: &str = "yarn install --no-immutable";
const RELEASE: &str = ".yarn/releases/yarn.cjs";

fn release() -> PathBuf {
    node_tools().join("../yarn-modern/bin/yarn.js")
}

/// Yarn reads none of npm's settings, and the developer's own store is the test's too.
fn project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::new(files);
    let registry = project.prepare("npm config get registry").trim().trim_end_matches('/').to_owned();
    project.bench.env.insert("YARN_NPM_REGISTRY_SERVER".into(), registry);
    project.bench.env.insert("YARN_GLOBAL_FOLDER".into(), text(&project.bench.root.join("developer")));
    project
}

/// Yarn 1 is on `PATH`, and hands over to the release in the repository.
fn with_own_release(files: &[(&str, &str)]) -> Project {
    let project = project(files).with_node_tools();
    write(&project.dir, ".yarnrc.yml", &format!("yarnPath: {RELEASE}\nenableScripts: true\nenableTelemetry: false\n"));
    write(&project.dir, RELEASE, &fs::read_to_string(release()).unwrap());
    project
}

#[tokio::test]
async fn plug_and_play_with_the_projects_own_release() {
    let project = with_own_release(&[("package.json", PACKAGE), ("a.test.js", "require('ms')")]);
    let manifest = PACKAGE.replace(r#""ms""#, r#""is-number":"7.0.0","ms""#);
    project.works(LOCK, [("package.json", &manifest), ADDED_NODE_TEST], planted::yarn_release).await;
    assert!(project.prepare("git diff -- yarn.lock").contains("is-number"));
    assert_eq!(project.prepare("git ls-files -o --exclude-standard .yarn"), "");
}

#[tokio::test]
async fn a_member_with_node_modules_and_a_cache_of_its_own() {
    let project = project(&[
        ("package.json", r#"{"workspaces":["packages/*"]}"#),
        (".yarnrc.yml", "nodeLinker: node-modules\nenableGlobalCache: false\nenableTelemetry: false"),
        (".gitignore", ".yarn/cache"),
        ("packages/a/package.json", PACKAGE),
        ("packages/a/a.test.js", "require('ms')"),
    ]);
    let tools = project.bench.root.join("tools");
    fs::create_dir(&tools).unwrap();
    symlink(release(), tools.join("yarn")).unwrap();
    let project = project.with_tools(&tools).in_folder("packages/a");
    let manifest = PACKAGE.replace(r#""ms""#, r#""is-number":"7.0.0","ms""#);
    project.works(LOCK, [("package.json", &manifest), ADDED_NODE_TEST], planted::yarn_plugin).await;
}

#[tokio::test]
async fn a_package_that_a_script_makes_is_not_fetched() {
    let project = with_own_release(&[("package.json", "{}"), ("yarn.lock", "")]);
    project.keep_settings();
    let code = format!("fs.writeFileSync(process.env.TMPDIR + '/{MARKER}', '')");
    let generator = text(&write(&project.bench.root, "open/generator.js", &code));
    write(&project.dir, "package.json", &json!({"dependencies": {"a": format!("exec:{generator}")}}).to_string());
    let output = project.refetch(&["package.json"]).await.unwrap_err();
    assert!(output.contains("No program may be started") && output.contains("Name a version"), "{output}");
}
