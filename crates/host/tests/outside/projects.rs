//! Real projects, with the user's real toolchains and no config: set up, test offline, add a dependency, test again.

use std::fs;
use std::path::Path;
use std::process::Command;

use agentloop_host::reach::Needs;
use agentloop_host::setup;

use crate::bench::{Bench, text, write};

struct Project {
    bench: Bench,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut bench = Bench::new();
        bench.env = std::env::vars().collect();
        // These are cargo's own, for running this test.
        bench.env.retain(|name, _| name != "LD_LIBRARY_PATH");
        files.iter().for_each(|(name, content)| _ = write(&bench.dir, name, content));
        Self { bench }
    }

    fn with_tools(mut self, folder: &Path) -> Self {
        self.bench.env.insert("PATH".into(), format!("{}:{}", self.bench.env["PATH"], text(folder)));
        self
    }

    /// As the project's developer would, outside the sandbox.
    fn prepare(&self, script: &str) -> String {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env_clear().envs(&self.bench.env).current_dir(&self.bench.dir);
        let output = command.output().unwrap();
        assert!(output.status.success(), "`{script}`: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    async fn fetch(&self, command: Option<String>) {
        self.bench.pass(Needs { fetching: true, ..self.bench.needs() }, &command.unwrap()).await;
        // A later job has another temp folder.
        agentloop_host::machine::remove_tree(&self.bench.temp).unwrap();
        fs::create_dir(&self.bench.temp).unwrap();
    }

    /// `lock` makes the lock file. `added` is a changed manifest, and a test that needs what it adds.
    async fn works(&self, lock: &str, added: [(&str, &str); 2]) {
        let Bench { dir, .. } = &self.bench;
        self.prepare(&format!("git init -q; {lock}"));
        write(dir, ".git/info/exclude", &setup::ARTEFACTS.join("\n"));
        self.prepare("git clean -qfdX; git add -A");
        let verify = setup::suggest_verify(dir).unwrap();
        let passes = async || self.bench.run(self.bench.needs(), &verify).await.result.passed;

        assert!(!passes().await, "it passes without its dependency");
        self.fetch(setup::infer(dir)).await;
        self.bench.pass(self.bench.needs(), &verify).await;
        assert_eq!(self.prepare("git diff --name-only; git ls-files --others --exclude-standard"), "");

        added.iter().for_each(|(name, content)| _ = write(dir, name, content));
        assert!(!passes().await, "it passes without the added dependency");
        self.fetch(setup::refetch(dir, &added.map(|(name, _)| name.to_owned()))).await;
        self.bench.pass(self.bench.needs(), &verify).await;
        assert!(!dir.join("installed").exists(), "an install script ran");
        // The next worktree starts from what the refetch left.
        self.fetch(setup::infer(dir)).await;
    }
}

#[tokio::test]
async fn cargo() {
    let manifest = "[package]\nname = 'sample'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.11'\n";
    let test = "#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(7), \"7\") }";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", test)]);
    let added = "#[test] fn formats() { assert_eq!(ryu::Buffer::new().format(0.5), \"0.5\") }";
    let manifest = format!("{manifest}ryu = '=1.0.18'\n");
    project.works("cargo generate-lockfile", [("Cargo.toml", &manifest), ("tests/added.rs", added)]).await;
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

async fn node(tools: bool, lock: &str) {
    let mut project = Project::new(&[("package.json", PACKAGE), ("server.test.js", SERVER_TEST)]);
    if tools {
        project = project.with_tools(Path::new(&std::env::var("AGENTLOOP_TEST_TOOLS").expect("AGENTLOOP_TEST_TOOLS")));
    }
    let manifest = PACKAGE.replace(r#""ms""#, r#""is-number":"7.0.0","ms""#);
    let manifest = manifest.replace(r#""test""#, r#""postinstall":"echo > installed","test""#);
    project.works(lock, [("package.json", &manifest), ("added.test.js", "require('is-number')")]).await;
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
async fn pnpm() {
    node(true, "pnpm install").await;
}

#[tokio::test]
async fn yarn() {
    node(true, "yarn install").await;
}

const PYTHON_TEST: (&str, &str) =
    ("tests/test_slug.py", "import inflection\ndef test_it(): assert inflection.pluralize('a')");
const ADDED_PYTHON_TEST: (&str, &str) =
    ("tests/test_added.py", "import roman\ndef test_it(): assert roman.toRoman(4) == 'IV'");
const PYPROJECT: &str = "[project]\nname = 'sample'\nversion = '1'\nrequires-python = '>=3.9'\n\
                         dependencies = ['inflection==0.5.1', 'pytest>=8,<9']\n";

#[tokio::test]
async fn pip() {
    let project = Project::new(&[("requirements.txt", "inflection==0.5.1"), PYTHON_TEST]);
    project.works("true", [("requirements.txt", "inflection==0.5.1\nroman==4.2"), ADDED_PYTHON_TEST]).await;
}

/// A packaged project, with `tool` installed in an environment of its own, as pipx would.
async fn packaged(tool: Option<&str>, lock: &str, tail: &str) {
    let manifest = format!("{PYPROJECT}{tail}");
    let files = [("pyproject.toml", &*manifest), ("src/sample/__init__.py", ""), ("conftest.py", "import sample")];
    let mut project = Project::new(&[&files[..], &[PYTHON_TEST]].concat());
    if let Some(tool) = tool {
        let venv = project.bench.root.join("tool");
        project.prepare(&format!("python3 -m venv '{0}'; '{0}/bin/pip' install --quiet '{tool}'", text(&venv)));
        project = project.with_tools(&venv.join("bin"));
    }
    let manifest = manifest.replace("'pytest", "'roman==4.2', 'pytest");
    project.works(lock, [("pyproject.toml", &manifest), ADDED_PYTHON_TEST]).await;
}

const SETUPTOOLS: &str = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";

#[tokio::test]
async fn pip_with_a_package() {
    packaged(None, "true", SETUPTOOLS).await;
}

#[tokio::test]
async fn uv() {
    packaged(Some("uv==0.14.0"), "uv lock", SETUPTOOLS).await;
}

#[tokio::test]
async fn poetry() {
    packaged(Some("poetry==2.5.4"), "POETRY_VIRTUALENVS_CREATE=false poetry lock", "[tool.poetry]\n").await;
}
