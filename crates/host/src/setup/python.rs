//! uv, Poetry and pip. Each ends with a `.venv` in the project or its head, whose programs come first on a job's `PATH`.

use toml::{Table, Value};

use super::Folder;
use crate::machine::quote;

pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
pub const VENV_PYTHON: &str = if cfg!(windows) { r".venv\Scripts\python" } else { ".venv/bin/python" };
/// What extras, groups and requirements files for development are called.
const FOR_TESTS: &[&str] = &["dev", "development", "test", "testing", "tests"];

/// `requirements.txt`, or a file beside it or under `requirements/` that is meant for development.
pub fn is_requirements(path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let Some(stem) = parts.next().and_then(|name| name.strip_suffix(".txt")) else { return false };
    let mut words: Vec<_> = stem.split(['-', '_', '.']).collect();
    let is_named_so = parts.next() == Some("requirements") || words.contains(&"requirements");
    words.retain(|word| !["requirements", "base", "common"].contains(word) && !FOR_TESTS.contains(word));
    is_named_so && words.is_empty()
}

#[derive(Clone, Copy)]
pub enum Tool {
    Pip,
    Poetry,
    Uv,
}

fn project(folder: &Folder) -> Value {
    Value::Table(folder.read("pyproject.toml").parse::<Table>().unwrap_or_default())
}

pub fn tool(folder: &Folder) -> Tool {
    if folder.has("uv.lock") {
        Tool::Uv
    } else if folder.has("poetry.lock") || at(&project(folder), &["tool", "poetry"]).is_some() {
        Tool::Poetry
    } else if heads_workspace(folder) || at(&project(folder), &["tool", "uv", "sources"]).is_some() {
        // pip would look in the index for the packages that these find elsewhere.
        Tool::Uv
    } else {
        Tool::Pip
    }
}

fn heads_workspace(folder: &Folder) -> bool {
    at(&project(folder), &["tool", "uv", "workspace"]).is_some()
}

/// The members of a workspace share one environment, and a sync for one would take the others' packages out.
pub fn uv_scope(folder: &Folder) -> &'static str {
    if heads_workspace(folder) { " --all-packages" } else { "" }
}

pub fn command(folder: &Folder) -> Option<String> {
    match tool(folder) {
        Tool::Uv if folder.has("uv.lock") => Some(format!("uv sync --frozen{}", uv_scope(folder))),
        Tool::Uv => Some(format!("uv sync{}", uv_scope(folder))),
        Tool::Poetry => Some("poetry install --no-interaction".into()),
        Tool::Pip => pip(folder),
    }
}

/// Those that are not empty.
pub fn requirement_files(folder: &Folder) -> Vec<String> {
    let files = folder.list("").into_iter().chain(folder.list("requirements/"));
    let has_entries =
        |name: &String| folder.read(name).lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'));
    files.filter(|name| is_requirements(name)).filter(has_entries).collect()
}

/// What `pyproject.toml` lists for running the project and its tests.
pub fn dependencies(folder: &Folder) -> Vec<String> {
    let project = project(folder);
    let mut lists = vec![at(&project, &["project", "dependencies"])];
    for name in FOR_TESTS {
        lists.extend([
            at(&project, &["project", "optional-dependencies", name]),
            at(&project, &["dependency-groups", name]),
        ]);
    }
    let named = lists.into_iter().flatten().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    // One that starts otherwise would be an option to pip.
    named.filter(|name| name.starts_with(char::is_alphanumeric)).map(str::to_owned).collect()
}

/// The arguments that install the project itself. Without a build system it is an application, which a backend refuses.
pub fn editable(folder: &Folder) -> Option<String> {
    if at(&project(folder), &["build-system"]).is_none() && !folder.read("setup.py").contains("setup(") {
        return None;
    }
    let settings = folder.read("setup.py") + &folder.read("setup.cfg");
    let extras = if settings.contains("extras_require") { "[dev,test,testing,tests]" } else { "" };
    Some(format!("-e {}", quote(&format!(".{extras}"))?))
}

fn pip(folder: &Folder) -> Option<String> {
    let files = requirement_files(folder).into_iter().filter_map(|name| Some(format!("-r {}", quote(&name)?)));
    // Markers take either kind of quote, and `cmd.exe` only one.
    let named = dependencies(folder).into_iter().map(|name| if cfg!(windows) { name.replace('"', "'") } else { name });
    let mut wanted: Vec<_> = editable(folder).into_iter().chain(files).chain(named.filter_map(|n| quote(&n))).collect();
    if wanted.is_empty() {
        return None;
    }
    // Many projects count on the one that their developers have installed, which cannot see into `.venv`.
    if uses_pytest(folder) {
        wanted.push("pytest".into());
    }
    Some(format!("{PYTHON} -m venv .venv && {VENV_PYTHON} -m pip install --quiet {}", wanted.join(" ")))
}

pub fn verify(folder: &Folder, head: &Folder) -> Option<String> {
    let start = format!("{PYTHON} -m");
    if uses_pytest(folder) || (uses_pytest(head) && tests(folder).next().is_some()) {
        return Some(format!("{start} pytest"));
    }
    let first = tests(folder).next()?;
    let subfolder =
        first.split_once('/').map(|(name, _)| name).filter(|name| !folder.has(&format!("{name}/__init__.py")));
    Some(format!("{start} unittest{}", subfolder.map(|name| format!(" discover -s {name}")).unwrap_or_default()))
}

fn tests(folder: &Folder) -> impl Iterator<Item = String> {
    let is_test =
        |path: &String| path.ends_with(".py") && path.rsplit('/').next().is_some_and(|name| name.starts_with("test"));
    ["", "tests/", "test/"].map(|subfolder| folder.list(subfolder)).into_iter().flatten().filter(is_test)
}

pub fn uses_pytest(folder: &Folder) -> bool {
    ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| folder.has(name))
        || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|name| folder.read(name).contains("pytest"))
        || tests(folder)
            .take(20)
            .map(|name| folder.read(&name))
            .any(|test| test.contains("import pytest") || test.lines().any(|line| line.starts_with("def test")))
}

pub fn at<'a>(value: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, key| value.get(key))
}
