//! Real projects, with the user's real toolchains and no config: set up, test offline, add a dependency, test again.

use crate::bench::{text, write};
use crate::planted;
use crate::project::Project;

#[tokio::test]
async fn cargo() {
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.11'\n";
    let test = "#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(7), \"7\") }";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", test)]);
    let added = "#[test] fn formats() { assert_eq!(ryu::Buffer::new().format(0.5), \"0.5\") }";
    let manifest = format!("{manifest}ryu = '=1.0.18'\n");
    // The user's lock file is behind the manifest.
    let lock = "cargo generate-lockfile; sed -i.old s/=1.0.11/=1.0.10/ Cargo.toml; rm Cargo.toml.old";
    project.works(lock, [("Cargo.toml", &manifest), ("tests/added.rs", added)], planted::cargo).await;
    assert!(project.prepare("cat Cargo.lock").contains("ryu"));
}

const PACKAGE: &str = r#"{"name":"sample","scripts":{"test":"node --test"},"dependencies":{"ms":"2.1.3"}}"#;
const SERVER_TEST: &str = r#"
const ms = require('ms');
require('node:test')('serves on loopback', async () => {
  const server = require('http').createServer((_, reply) => reply.end(String(ms('2s'))));
  await new Promise((listening) => server.listen(0, 'localhost', listening));
  server.unref();
  require('assert').equal(await (await fetch(`http://localhost:${server.address().port}`)).text(), '2000');
});"#;

pub const ADDED_NODE_TEST: (&str, &str) = ("added.test.js", "require('is-number')");

async fn node(tools: bool, lock: &str) {
    let mut project = Project::new(&[("package.json", PACKAGE), ("server.test.js", SERVER_TEST)]);
    if tools {
        project = project.with_node_tools();
    }
    let manifest = PACKAGE.replace(r#""ms""#, r#""is-number":"7.0.0","ms""#);
    project.works(lock, [("package.json", &manifest), ADDED_NODE_TEST], planted::node).await;
    assert!(lock == "true" || project.prepare("git diff -- '*lock*'").contains("is-number"));
}

#[tokio::test]
async fn npm() {
    node(false, "npm install").await;
}

#[tokio::test]
async fn npm_without_a_lock_file() {
    node(false, "true").await;
}

#[tokio::test]
async fn npm_workspaces() {
    let top = r#"{"workspaces":["parts/*"],"scripts":{"test":"node --test"}}"#;
    let files = [("package.json", top), ("parts/a/package.json", PACKAGE), ("a.test.js", "require('ms')")];
    let added = r#"{"name":"b","dependencies":{"is-number":"7.0.0","sample":"*"}}"#;
    Project::new(&files).works("npm install", [("parts/b/package.json", added), ADDED_NODE_TEST], planted::node).await;
}

/// The repository lies where the fetch can read it, as one on the network would.
#[tokio::test]
async fn a_git_dependency_is_not_prepared() {
    let mut project = Project::new(&[("package.json", "{}")]);
    project.keep_settings();
    let (repo, program) = (project.bench.root.join("open/repo"), planted::program(&project));
    let manifest = serde_json::json!({"name": "a", "version": "1.0.0", "scripts": {"prepare": program}});
    write(&repo, "package.json", &manifest.to_string());
    project.prepare(&format!(
        "cd {}; git init -q; git add .; git -c user.name=a -c user.email=a commit -m a",
        text(&repo)
    ));
    write(&project.bench.dir, "package.json", &format!(r#"{{"dependencies":{{"a":"git+file://{}"}}}}"#, text(&repo)));
    project = project.with_node_tools();
    for lock in ["package-lock.json", "pnpm-lock.yaml", "yarn.lock"] {
        let lock = write(&project.bench.dir, lock, if lock == "package-lock.json" { "{}" } else { "" });
        let output = project.refetch(&["package.json"]).await.unwrap_err();
        assert!(output.contains("Name a version from the registry"), "{output}");
        assert!(!output.starts_with("`npm") || output.contains("No program may be started"), "{output}");
        std::fs::remove_file(lock).unwrap();
    }
}

#[tokio::test]
async fn pnpm() {
    node(true, "pnpm install").await;
}

#[tokio::test]
async fn yarn() {
    node(true, "yarn install").await;
}

const PYTHON_TEST: (&str, &str) =
    ("tests/test_slug.py", "import inflection\ndef test_it(): assert inflection.pluralize('a')");
pub const ADDED_PYTHON_TEST: (&str, &str) =
    ("tests/test_added.py", "import roman\ndef test_it(): assert roman.toRoman(4) == 'IV'");
const PYPROJECT: &str = "[project]\nname = 'sample'\nversion = '1'\nrequires-python = '>=3.9'\n\
                         dependencies = ['inflection==0.5.1', 'pytest>=8,<9']\n";

#[tokio::test]
async fn pip() {
    let project = Project::new(&[("requirements.txt", "inflection==0.5.1"), PYTHON_TEST]);
    project
        .works("true", [("requirements.txt", "inflection==0.5.1\nroman==4.2"), ADDED_PYTHON_TEST], planted::python)
        .await;
}

async fn packaged(tool: Option<&str>, lock: &str, tail: &str) {
    let manifest = format!("{PYPROJECT}{tail}");
    let files = [("pyproject.toml", &*manifest), ("src/sample/__init__.py", ""), ("conftest.py", "import sample")];
    let mut project = Project::new(&[&files[..], &[PYTHON_TEST]].concat());
    if let Some(tool) = tool {
        project = project.with_python_tool(tool);
    }
    let manifest = manifest.replace("'pytest", "'roman==4.2', 'pytest");
    project.works(lock, [("pyproject.toml", &manifest), ADDED_PYTHON_TEST], planted::python).await;

    // The index has only this package's source.
    write(&project.bench.dir, "pyproject.toml", &manifest.replace("'pytest", "'docopt==0.6.2', 'pytest"));
    let output = project.refetch(&["pyproject.toml"]).await.unwrap_err();
    assert!(output.contains("a version that has a wheel"), "{output}");
    assert!(tool.is_none_or(|tool| !tool.starts_with("poetry")) || output.contains("builds-are-off"), "{output}");
}

pub const UV: &str = "uv==0.14.0";
pub const SETUPTOOLS: &str = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";

#[tokio::test]
async fn pip_with_a_package() {
    packaged(None, "true", SETUPTOOLS).await;
}

#[tokio::test]
async fn uv() {
    packaged(Some(UV), "uv lock", SETUPTOOLS).await;
}

#[tokio::test]
async fn poetry() {
    packaged(Some("poetry==2.5.4"), "POETRY_VIRTUALENVS_CREATE=false poetry lock", "[tool.poetry]\n").await;
}
