use std::path::Path;

use agentloop_host::reach::{Needs, Reach};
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
        (&[("pyproject.toml", "project.dependencies = ['b']\ntool.uv.sources.b.path = 'b'")], "uv sync"),
        (&[("pyproject.toml", "[tool.poetry]")], "poetry install --no-interaction"),
        (&[("requirements/dev.txt", "a"), ("requirements-gpu.txt", "b")], "PIP -r requirements/dev.txt"),
        (&[("requirements.txt", "a"), ("tests/test_a.py", "def test_a(): pass")], "PIP -r requirements.txt pytest"),
        (&[("pyproject.toml", "[build-system]\n[dependency-groups]\ndev = ['a>1']")], "PIP -e . 'a>1'"),
        (&[("pyproject.toml", "project.dependencies = [\"a'; b\", '--pre', \"c\\nd\"]")], r"PIP 'a'\''; b'"),
    ];
    for (files, expected) in cases {
        let dir = &project(files).dir;
        assert_eq!(setup::infer(dir, dir).unwrap_or_default(), expected.replace("PIP", PIP), "{files:?}");
    }
    let dir = &project(&[CRATE, NODE]).dir;
    assert_eq!(setup::infer_in_place(dir, dir).unwrap(), "cargo fetch");
}

/// Each step's folder and program, with `*` where it has the network. Or why it was refused.
fn refetch(bench: &Bench, changed: &[&str]) -> String {
    refetch_for(bench, &bench.dir, &bench.dir, changed)
}

fn refetch_for(bench: &Bench, workspace: &Path, project: &Path, changed: &[&str]) -> String {
    let changed: Vec<_> = changed.iter().map(|path| path.to_string()).collect();
    let scratch = bench.root.join("scratch");
    let settings = bench.root.join("settings");
    let mut fetch = setup::Refetch::new(&bench.dir, workspace, project, &changed, &settings, &scratch);
    let mut steps = Vec::new();
    loop {
        let step = match fetch.next_step() {
            Ok(Some(step)) => step,
            Ok(None) => return steps.join(", "),
            Err(refusal) => return refusal.output.unwrap(),
        };
        let check = Needs { dir: project, writable: vec![workspace.into()], ..bench.needs() };
        let site = Reach::new(&bench.env, &bench.agentloop_home).refetch_site(check, &step);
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
}

#[test]
fn modern_yarn_fetches_with_the_users_own_release() {
    const RELEASE: &str = ".yarn/releases/a.cjs";
    let settings = (".yarnrc.yml", "yarnPath: '.yarn/releases/a.cjs' # pinned");
    let bench = project(&[NODE, ("yarn.lock", ""), (RELEASE, "the user's")]);
    write(&bench.dir, settings.0, settings.1);
    setup::keep_settings(&bench.dir, &bench.root.join("settings")).unwrap();
    [RELEASE, settings.0, ".yarn/plugins/b.cjs"].iter().for_each(|name| _ = write(&bench.dir, name, "a worker's"));
    assert_eq!(refetch(&bench, &["package.json"]), "node*, node");
    let staged = |name| std::fs::read_to_string(bench.root.join("scratch/0/tree").join(name)).unwrap_or_default();
    assert_eq!([RELEASE, settings.0, ".yarn/plugins/b.cjs"].map(staged), ["the user's", settings.1, ""]);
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
        let dir = &project(files).dir;
        assert_eq!(setup::suggest_verify(dir, dir).unwrap_or_default(), *expected, "{files:?}");
    }
}

#[test]
fn a_manifest_that_is_a_pipe_or_a_link_out_is_not_read() {
    let bench = Bench::new();
    let outside = write(&bench.home, "other.toml", "project.dependencies = ['private']");
    std::os::unix::fs::symlink(outside, bench.dir.join("pyproject.toml")).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(bench.dir.join("package.json")).status().unwrap().success());
    assert_eq!(setup::infer(&bench.dir, &bench.dir), None);
}

const MEMBER: &str = "parts/a";
const NODE_MEMBER: (&str, &str) = ("parts/a/package.json", NODE.1);
const UV_MEMBER: (&str, &str) = ("parts/a/pyproject.toml", "project.dependencies = ['b']");
const CRATE_MEMBER: (&str, &str) = ("parts/a/Cargo.toml", "[package]");
const NPM_HEAD: (&str, &str) = ("package.json", r#"{"workspaces":["./parts/*/"],"scripts":{"test":"a"}}"#);
const UV_HEAD: (&str, &str) = ("pyproject.toml", "tool.uv.workspace.members = ['parts/*']\n[tool.pytest]");
const CRATE_HEAD: (&str, &str) = ("Cargo.toml", "[workspace]");

#[test]
fn a_member_is_set_up_at_the_head_of_its_workspace() {
    const PNPM: &str = "(cd ../.. && pnpm install --no-lockfile --store-dir .pnpm-store)";
    const YAML: &str = "pnpm-workspace.yaml";
    let cases: &[(Files, &str)] = &[
        (&[NPM_HEAD, ("parts/a/package.json", "{}")], "(cd ../.. && NPM)"),
        (&[NPM_HEAD, ("parts/a/README", "")], ""),
        (&[NODE, ("package-lock.json", ""), NODE_MEMBER], "NPM"),
        (&[("package.json", r#"{"workspaces":["*"]}"#), NODE_MEMBER], "NPM"),
        (
            &[
                ("package.json", r#"{"workspaces":{"packages":["parts"]}}"#),
                ("yarn.lock", ""),
                ("parts/package.json", r#"{"workspaces":["a"]}"#),
                NODE_MEMBER,
            ],
            "(cd ../.. && yarn install --frozen-lockfile)",
        ),
        (&[(YAML, "a: b\npackages: # all\n\n  - 'parts/**' # ours\nc:\n  - '!parts/a'"), NODE_MEMBER], PNPM),
        (&[(YAML, "packages: [\n  b, \"{c,parts}/*\",\n]"), NODE_MEMBER], PNPM),
        (&[(YAML, "packages:\n- parts/*\n- '!**/a/**'"), NODE_MEMBER], "NPM"),
        (&[UV_HEAD, ("uv.lock", ""), UV_MEMBER], "(cd ../.. && uv sync --frozen --all-packages)"),
        (&[UV_HEAD, UV_MEMBER], "(cd ../.. && uv sync --all-packages)"),
        (&[("pyproject.toml", "tool.uv.workspace = { members = ['**'], exclude = ['*/a'] }"), UV_MEMBER], "PIP b"),
        (&[CRATE_HEAD, CRATE_MEMBER, NPM_HEAD, NODE_MEMBER], "cargo fetch && (cd ../.. && NPM)"),
        (&[("Cargo.toml", "workspace.exclude = ['parts']"), CRATE_MEMBER], ""),
        (&[("Cargo.toml", "workspace = { exclude = ['parts'], members = ['parts/a'] }"), CRATE_MEMBER], "cargo fetch"),
    ];
    for (files, expected) in cases {
        let top = &project(files).dir;
        let expected = expected.replace("NPM", "npm install --no-save --no-audit --no-fund").replace("PIP", PIP);
        assert_eq!(setup::infer(top, &top.join(MEMBER)).unwrap_or_default(), expected, "{files:?}");
    }
}

#[test]
fn nothing_above_the_repository_counts() {
    let bench = project(&[NPM_HEAD, ("parts/a/package.json", "{}"), CRATE_HEAD, CRATE_MEMBER]);
    let (top, dir) = (bench.dir.join("parts"), bench.dir.join(MEMBER));
    assert_eq!(setup::infer(&top, &dir), None);
    let path = &bench.site(Needs { dir: &dir, top: &top, ..bench.needs() }).env["PATH"];
    let folders = std::env::split_paths(path).filter(|entry| entry.ends_with("node_modules/.bin"));
    let folders: Vec<_> = folders.filter(|entry| entry.starts_with(&bench.root)).collect();
    assert_eq!(folders, [dir, top].map(|folder| folder.join("node_modules/.bin")));
}

#[test]
fn a_members_check_uses_the_tools_of_its_head() {
    let cases: &[(Files, &str)] = &[
        (&[("pnpm-workspace.yaml", "packages: [parts/*]"), NODE_MEMBER], "pnpm test"),
        (&[NPM_HEAD, ("parts/a/package.json", "{}")], "(cd ../.. && npm test)"),
        (&[UV_HEAD, UV_MEMBER, ("parts/a/test_a.py", "class TestA: pass")], "python3 -m pytest"),
        (&[UV_HEAD, UV_MEMBER], ""),
    ];
    for (files, expected) in cases {
        let top = &project(files).dir;
        assert_eq!(setup::suggest_verify(top, &top.join(MEMBER)).unwrap_or_default(), *expected, "{files:?}");
    }
}

#[test]
fn a_members_fetch_runs_at_its_head() {
    const SIBLING: (&str, &str) = ("parts/b/package.json", NODE.1);
    let cases: &[(Files, &[&str], &str)] = &[
        (&[NPM_HEAD, NODE_MEMBER], &["package.json", "../../package-lock.json"], "npm*, npm"),
        (&[NPM_HEAD, NODE_MEMBER, SIBLING], &["../b/package.json"], "npm*, npm"),
        (&[NODE, NODE_MEMBER, SIBLING], &["../b/package.json", "../../package.json", "../../../package.json"], ""),
        (&[NODE, ("package-lock.json", ""), NODE_MEMBER], &["package.json"], "parts/a/npm*, parts/a/npm"),
        (&[CRATE_HEAD, CRATE_MEMBER], &["Cargo.toml"], "cargo*"),
    ];
    for (files, changed, expected) in cases {
        let bench = project(files);
        assert_eq!(refetch_for(&bench, &bench.dir, &bench.dir.join(MEMBER), changed), *expected, "{changed:?}");
    }
}

#[test]
fn in_place_a_member_leaves_its_head_alone() {
    let bench = project(&[NPM_HEAD, NODE_MEMBER, UV_HEAD, UV_MEMBER, CRATE_HEAD, CRATE_MEMBER]);
    let dir = bench.dir.join(MEMBER);
    assert_eq!(setup::infer_in_place(&bench.dir, &dir), None);
    write(&bench.dir, "Cargo.lock", "");
    assert_eq!(setup::infer_in_place(&bench.dir, &dir).unwrap(), "cargo fetch --locked");

    setup::keep_settings(&dir, &bench.root.join("settings")).unwrap();
    let edits = [
        ("package.json", r#"{"devDependencies":{"b":"1"}}"#, r#"{"dependencies":{"a":"1"}}"#),
        ("pyproject.toml", "project.dependencies = ['c']", "project = { name = 'a', dependencies = ['b'] }"),
        ("Cargo.toml", CRATE.1, "package.name = 'a'"),
    ];
    for (name, adds, harmless) in edits {
        write(&dir, name, adds);
        assert!(refetch_for(&bench, &dir, &dir, &[name]).contains("not in place"), "{name}");
        write(&dir, name, harmless);
        assert_eq!(refetch_for(&bench, &dir, &dir, &[name]), "", "{name}");
    }
}
