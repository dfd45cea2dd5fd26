use agentloop_host::reach::Reach;
use agentloop_host::setup;

use crate::bench::{Bench, write};

type Files = &'static [(&'static str, &'static str)];

const NODE: (&str, &str) = ("package.json", r#"{"dependencies":{"a":"1"},"scripts":{"test":"node --test"}}"#);
const CRATE: (&str, &str) = ("Cargo.toml", "[dependencies]\na = '1'");
const PIP: &str = "python3 -m venv .venv && .venv/bin/python -m pip install --quiet";

fn project(files: Files) -> Bench {
    let bench = Bench::new();
    files.iter().for_each(|(name, content)| _ = write(&bench.dir, name, content));
    bench
}

#[test]
fn setup_follows_the_manifests() {
    let cases: &[(Files, &str)] = &[
        (&[], ""),
        (&[("package.json", r#"{"dependencies":{}}"#), ("requirements.txt", "# none\n")], ""),
        (&[("package.json", "{broken"), ("pyproject.toml", "[broken")], ""),
        (&[("pyproject.toml", "[tool.ruff]"), ("go.mod", "module a"), ("Cargo.toml", "[package]")], ""),
        (&[NODE], "npm install --no-save --no-audit --no-fund"),
        (&[NODE, ("pnpm-lock.yaml", "")], "pnpm install --frozen-lockfile --store-dir .pnpm-store"),
        (&[NODE, ("yarn.lock", "")], "yarn install --frozen-lockfile"),
        (&[NODE, ("yarn.lock", ""), (".yarnrc.yml", "")], "yarn install --immutable"),
        (&[CRATE, ("go.mod", "require a v1")], "cargo fetch && go mod download"),
        (&[CRATE, ("Cargo.lock", "name = 'a'\nsource = 'b'")], "cargo fetch"),
        (&[("pyproject.toml", ""), ("uv.lock", "")], "uv sync --frozen"),
        (&[("pyproject.toml", "[tool.poetry]")], "poetry install --no-interaction"),
        (&[("requirements/dev.txt", "a"), ("requirements-gpu.txt", "b")], "PIP -r requirements/dev.txt"),
        (&[("requirements.txt", "a"), ("tests/test_a.py", "def test_a(): pass")], "PIP -r requirements.txt pytest"),
        (&[("pyproject.toml", "[build-system]\n[dependency-groups]\ndev = ['a>1']")], "PIP -e . 'a>1'"),
        (&[("pyproject.toml", "project.dependencies = [\"a'; b\", '--pre', \"c\\nd\"]")], r"PIP 'a'\''; b'"),
    ];
    for (files, expected) in cases {
        assert_eq!(setup::infer(&project(files).dir).unwrap_or_default(), expected.replace("PIP", PIP), "{files:?}");
    }
    assert_eq!(setup::infer_in_place(&project(&[CRATE, NODE]).dir).unwrap(), "cargo fetch");
}

/// Each step's folder and program, with `*` where it has the network. Or why it was refused.
fn refetch(bench: &Bench, changed: &[&str]) -> String {
    let changed: Vec<_> = changed.iter().map(|path| path.to_string()).collect();
    let scratch = bench.root.join("scratch");
    let mut fetch = setup::Refetch::new(&bench.dir, &bench.dir, &changed, &bench.root.join("settings"), &scratch);
    let mut steps = Vec::new();
    loop {
        let step = match fetch.next_step() {
            Ok(Some(step)) => step,
            Ok(None) => return steps.join(", "),
            Err(refusal) => return refusal.output.unwrap(),
        };
        let site = Reach::new(&bench.env, &bench.agentloop_home).refetch_site(bench.needs(), &step);
        let confinement = site.confinement.unwrap();
        let sees_workspace =
            confinement.writable.iter().chain(&confinement.readable).any(|at| bench.dir.starts_with(at));
        let fills_cache = confinement.writable.iter().any(|at| at.starts_with(bench.agentloop_home.join("work/cache")));
        assert_ne!(confinement.network, sees_workspace, "{}", step.command);
        assert_eq!(fills_cache, step.command.starts_with("cargo"), "{}", step.command);
        let top = if confinement.network { scratch.join("0/tree") } else { bench.dir.clone() };
        let program = step.command.split(' ').next().unwrap().rsplit('/').next().unwrap();
        let place = site.dir.strip_prefix(top).unwrap().join(program);
        steps.push(format!("{}{}", place.display(), if confinement.network { "*" } else { "" }));
    }
}

#[test]
fn a_refetch_has_either_the_network_or_the_workspace() {
    let cases: &[(Files, &[&str], &str)] = &[
        (&[NODE, CRATE], &["src/main.rs", "../Cargo.toml", "tests/fixtures/a/package.json", "gone/go.mod"], ""),
        (&[NODE, CRATE, ("package-lock.json", "")], &["package.json", "package-lock.json"], "npm*, npm"),
        (&[NODE, ("package-lock.json", ""), ("a/b/package.json", "{}")], &["a/b/package.json"], "npm*, npm"),
        (&[("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "")], &["a/Cargo.toml", "Cargo.toml"], "cargo*"),
        (&[("a/$(b)/Cargo.toml", "")], &["a/$(b)/Cargo.toml"], "a/$(b)/cargo*"),
        (&[("requirements/test.txt", "a")], &["requirements/test.txt"], "python3*, python*, python3"),
    ];
    for (files, changed, expected) in cases {
        assert_eq!(refetch(&project(files), changed), *expected, "{changed:?}");
    }
    assert!(["web/package.json", "dev-requirements.txt", "go.sum"].into_iter().all(setup::is_manifest));
    assert!(
        !["node_modules/a/package.json", "test.txt", "docs/requirements.md", ""].into_iter().any(setup::is_manifest)
    );
}

#[test]
fn what_cannot_be_fetched_safely_is_refused_with_a_remedy() {
    for line in ["--no-binary :all:", "-i file:index", "a @ file:a", "a.tar.gz"] {
        let bench = project(&[("requirements.txt", "a\n-r more/b.txt")]);
        write(&bench.dir, "more/b.txt", line);
        let refusal = refetch(&bench, &["requirements.txt"]);
        assert!(refusal.contains(line) && refusal.contains("name a package from the index"), "{refusal}");
    }
    let bench = project(&[NODE, ("yarn.lock", ""), (".yarnrc.yml", "")]);
    setup::keep_settings(&bench.dir, &bench.root.join("settings")).unwrap();
    assert!(refetch(&bench, &["package.json"]).contains("ask the user"));
}

#[test]
fn a_refetch_follows_no_link_out_of_the_workspace() {
    let bench = project(&[CRATE]);
    let (other, lock) = (bench.home.join("other"), write(&bench.home, "lock", "private"));
    write(&other, NODE.0, NODE.1);
    std::os::unix::fs::symlink(other, bench.dir.join("web")).unwrap();
    std::os::unix::fs::symlink(lock, bench.dir.join("Cargo.lock")).unwrap();
    assert_eq!(refetch(&bench, &["web/package.json", "Cargo.toml"]), "cargo*");
    let staged = bench.root.join("scratch/0/tree");
    assert!(staged.join("Cargo.toml").exists() && !staged.join("Cargo.lock").exists() && !staged.join("web").exists());
}

#[test]
fn a_check_is_suggested() {
    let cases: &[(Files, &str)] = &[
        (&[("package.json", r#"{"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}"#)], ""),
        (&[CRATE, NODE, ("pnpm-lock.yaml", "")], "cargo test && pnpm test"),
        (&[("conftest.py", "")], "python3 -m pytest"),
        (&[("test_a.py", "import unittest")], "python3 -m unittest"),
        (&[("tests/test_a.py", "import unittest")], "python3 -m unittest discover -s tests"),
        (&[("Makefile", "all:\ncheck: all\n")], "make check"),
    ];
    for (files, expected) in cases {
        assert_eq!(setup::suggest_verify(&project(files).dir).unwrap_or_default(), *expected, "{files:?}");
    }
}

#[test]
fn a_manifest_that_is_a_pipe_or_a_link_out_is_not_read() {
    let bench = Bench::new();
    let outside = write(&bench.home, "other.toml", "project.dependencies = ['private']");
    std::os::unix::fs::symlink(outside, bench.dir.join("pyproject.toml")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(bench.dir.join("package.json")).status().unwrap().success());
    assert_eq!(setup::infer(&bench.dir), None);
}
