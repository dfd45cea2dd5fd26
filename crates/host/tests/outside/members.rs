//! Real workspaces, with one member as the project. It needs a sibling that no registry has, and a tool of the head's.

use crate::project::Project;
use crate::projects::{ADDED_NODE_TEST, ADDED_PYTHON_TEST, SETUPTOOLS, UV};

const MEMBER: &str = "packages/a";

#[tokio::test]
async fn cargo() {
    let manifest = "package.name = 'a'\npackage.edition = '2021'\n[dependencies]\nb.path = '../b'\n";
    let files = [
        ("Cargo.toml", "workspace = { members = ['packages/*'], resolver = '2', dependencies.itoa = '=1.0.11' }"),
        ("packages/a/Cargo.toml", manifest),
        ("packages/a/src/lib.rs", "pub use b::Buffer;"),
        ("packages/b/Cargo.toml", "package.name = 'b'\npackage.edition = '2021'\ndependencies.itoa.workspace = true"),
        ("packages/b/src/lib.rs", "pub use itoa::Buffer;"),
    ];
    let project = Project::new(&files).in_folder(MEMBER);
    let added = [("Cargo.toml", &*format!("{manifest}ryu = '=1.0.18'")), ("tests/added.rs", "pub use ryu::Buffer;")];
    project.gains_a_dependency("cargo generate-lockfile", added).await;
    assert_eq!(project.prepare("git grep -l --untracked ryu -- '*.lock'"), "Cargo.lock\n");
}

async fn node(head: &[(&str, &str)], sibling: &str, lock: &str) -> Project {
    let manifest = r#"{"name":"a","scripts":{"test":"node --test"},"dependencies":{"@agentloop-test/b":"SIBLING"}}"#;
    let manifest = manifest.replace("SIBLING", sibling);
    let test = "require('@agentloop-test/b')";
    let files = [
        ("packages/a/package.json", &*manifest),
        ("packages/a/a.test.js", test),
        ("packages/b/package.json", r#"{"name":"@agentloop-test/b","version":"1.0.0","dependencies":{"ms":"2.1.3"}}"#),
        ("packages/b/index.js", "require('ms')"),
    ];
    let project = Project::new(&[head, &files].concat()).in_folder(MEMBER).with_node_tools();
    let manifest = manifest.replace(r#""@"#, r#""is-number":"7.0.0","@"#);
    project.gains_a_dependency(lock, [("package.json", &manifest), ADDED_NODE_TEST]).await;
    assert_eq!(project.offline("semver 1.0.0").await, "1.0.0");
    project
}

#[tokio::test]
async fn npm() {
    let head = [("package.json", r#"{"workspaces":["packages/*"],"devDependencies":{"semver":"7.6.3"}}"#)];
    let project = node(&head, "*", "npm install").await;
    assert_eq!(project.prepare("git grep -l --untracked is-number -- '*lock*'"), "package-lock.json\n");
}

#[tokio::test]
async fn pnpm() {
    let head = [
        ("package.json", r#"{"devDependencies":{"semver":"7.6.3"}}"#),
        ("pnpm-workspace.yaml", "packages:\n  - packages/*\n"),
    ];
    let project = node(&head, "workspace:*", "pnpm install").await;
    assert_eq!(project.prepare("git grep -l --untracked is-number -- '*lock*'"), "pnpm-lock.yaml\n");
}

#[tokio::test]
async fn uv() {
    let package = |name: &str, needs: &str| {
        format!("[project]\nname = '{name}'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = [{needs}]\n")
    };
    let head = package("head", "")
        + "[dependency-groups]\ndev = ['pytest>=8,<9']\n\
           [tool.uv]\nworkspace.members = ['packages/*']\nsources.agentloop-test-b.workspace = true";
    let files = [
        ("pyproject.toml", &*head),
        ("packages/a/pyproject.toml", &package("a", "'agentloop-test-b'")),
        ("packages/a/tests/test_a.py", "import sibling\ndef test_it(): pass"),
        ("packages/b/pyproject.toml", &(package("agentloop-test-b", "'inflection==0.5.1'") + SETUPTOOLS)),
        ("packages/b/src/sibling/__init__.py", "import inflection"),
    ];
    let project = Project::new(&files).in_folder(MEMBER).with_python_tool(UV);
    let manifest = package("a", "'agentloop-test-b', 'roman==4.2'");
    project.gains_a_dependency("uv lock", [("pyproject.toml", &manifest), ADDED_PYTHON_TEST]).await;
    assert_eq!(project.prepare("git grep -l --untracked roman -- '*.lock'"), "uv.lock\n");
}
