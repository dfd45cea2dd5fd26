//! Real projects with a dependency and no config. A worker, offline in its CLI's sandbox, adds another.

use agentloop_protocol::Status;
use agentloop_testkit::model::{Reply, Turn};
use serde_json::json;

use crate::machine::{DONE, follow, is_critic, machine, model};

struct Project {
    files: &'static [(&'static str, &'static str)],
    /// Makes the lock file, as the project's developer would have.
    lock: &'static str,
    test: &'static str,
    /// Adds a dependency to the manifest, and a test that needs it.
    add: &'static str,
    changed: &'static str,
}

const CARGO: Project = Project {
    files: &[
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n\n[dependencies]\nitoa = '=1.0.11'\n"),
        ("src/lib.rs", "#[test]\nfn old() { assert_eq!(itoa::Buffer::new().format(1), \"1\") }\n"),
    ],
    lock: "cargo generate-lockfile",
    test: "cargo test --lib",
    add: r#"echo "hex = '=0.4.3'" >> Cargo.toml; echo '#[test] fn new() { assert_eq!(hex::encode("a"), "61") }' >> src/lib.rs"#,
    changed: "Cargo.lock\nCargo.toml\nsrc/lib.rs",
};

const NPM: Project = Project {
    files: &[
        ("package.json", r#"{"name":"app","scripts":{"test":"node test.js"},"dependencies":{"ms":"2.1.3"}}"#),
        ("test.js", "require('assert').equal(require('ms')('1s'), 1000);\n"),
    ],
    lock: "npm install --package-lock-only --no-audit",
    test: "npm test",
    add: r#"npm pkg set dependencies.bytes=3.1.2; echo "require('assert').equal(require('bytes')('1kb'), 1024);" >> test.js"#,
    changed: "package-lock.json\npackage.json\ntest.js",
};

const PYTHON: Project = Project {
    files: &[("requirements.txt", "six==1.16.0\n"), ("check.py", "import six\nassert '.venv' in six.__file__\n")],
    lock: "true",
    test: "python3 check.py",
    add: "echo roman==4.2 >> requirements.txt; echo 'import roman' >> check.py",
    changed: "check.py\nrequirements.txt",
};

/// Each worker first runs the tests. The first finds them green and adds the dependency, and the next finds it there.
fn play(project: &Project, turn: &Turn) -> Reply {
    if is_critic(turn) {
        return Reply::Say("VERDICT: PASS".into());
    }
    let look = format!("{} 2>&1 && echo tests:$((1+1)); git diff --quiet HEAD || echo changed:$((1+1))", project.test);
    let Some(seen) = turn.results.first() else { return Reply::Run(look) };
    let result =
        |status: &str, summary: &str| format!("LOOP_RESULT {}", json!({ "status": status, "summary": summary }));
    match (seen.contains("tests:2"), seen.contains("changed:2")) {
        (false, _) => Reply::Say(result("failed", seen)),
        (true, true) => Reply::Say(DONE.into()),
        (true, false) => follow(
            turn,
            &[Reply::Run(look), Reply::Run(project.add.into())],
            &result("failed", "It needs a dependency."),
        ),
    }
}

async fn adds_a_dependency(engine: &str, project: &'static Project) {
    let mut daemon = machine();
    let repo = daemon.project("app", project.files);
    let mut lock = std::process::Command::new("sh");
    let lock = lock.args(["-c", project.lock]).env_clear().envs(&daemon.env).current_dir(&repo.path).output().unwrap();
    assert!(lock.status.success(), "{lock:?}");
    repo.commit("lock");
    let _model = model(&mut daemon, engine, |turn| play(project, turn));
    daemon.start().await;

    let launch =
        json!({ "project": "app", "plan": "- [ ] Use another library", "verify": project.test, "taskRetries": 1 });
    let run = daemon.run("start_loop", launch).await;
    assert_eq!((run.status, run.items[0].tries), (Status::Passed, 1), "{:?}", daemon.detail(&run.id).await);
    assert_eq!(repo.git(&["diff", "--name-only", "main", &run.branch.unwrap()]), project.changed);
}

#[tokio::test]
async fn cargo_under_claude() {
    adds_a_dependency("claude", &CARGO).await;
}

#[tokio::test]
async fn cargo_under_codex() {
    adds_a_dependency("codex", &CARGO).await;
}

#[tokio::test]
async fn npm_under_claude() {
    adds_a_dependency("claude", &NPM).await;
}

#[tokio::test]
async fn npm_under_codex() {
    adds_a_dependency("codex", &NPM).await;
}

#[tokio::test]
async fn python_under_claude() {
    adds_a_dependency("claude", &PYTHON).await;
}

#[tokio::test]
async fn python_under_codex() {
    adds_a_dependency("codex", &PYTHON).await;
}
