//! pip, uv and Poetry. With the network they only resolve and download wheels, which are then installed offline.

use std::collections::BTreeSet;
use std::path::Path;

use agentloop_protocol::{Doing, Result, text};
use toml::Value;

use super::pyproject::{self, NO_VERSION, not_by_name, strings};
use super::requirements::{self, Installed, Listed, Named, option};
use super::stage::{Stage, Take, word};
use super::{Phase, Task};
use crate::setup::Folder;
use crate::setup::python::{self, PYTHON, Tool, VENV_PYTHON, at};

/// The environment whose pip downloads. Nothing is installed into it: a wheel's `.pth` file would run.
const TOOLS_PYTHON: &str = if cfg!(windows) { "tools/Scripts/python" } else { "tools/bin/python" };
const INDEX_OPTIONS: &[&str] =
    &["--extra-index-url", "--find-links", "--index-url", "--pre", "--trusted-host", "-f", "-i"];

const ADVICE: &str = "A fetch builds nothing while it has the network: it takes only wheels, from the indexes that the \
    run started with. Choose a package and a version that has a wheel, and name it in pyproject.toml or \
    requirements.txt. One that only setup.py or setup.cfg names is not fetched.";

pub fn plan(stage: &Stage) -> Result<Vec<Task>> {
    let tool = python::tool(&Folder(&stage.workspace.join(&stage.folder)));
    stage.fill(|path| {
        Ok(match (tool, path.file_name().and_then(|name| name.to_str()).unwrap_or_default()) {
            (Tool::Uv | Tool::Poetry, "pyproject.toml") => match pyproject::staged(path, stage.versions(path)) {
                Ok(text) => Take::Text(text),
                // A fixture or an example that the tool never reads must not stop it. If it does, it shows why.
                Err(error) if path.parent() != Some(&stage.folder) => {
                    Take::Text(format!("! {}", text::line(&error.cause, 400)))
                }
                Err(error) => return Err(error),
            },
            (Tool::Uv, "uv.lock") | (Tool::Poetry, "poetry.lock") => Take::Copy,
            _ => Take::Nothing,
        })
    })?;
    let tools = stage.word("tools")?;
    let make_tools = format!("{} -m venv {tools}", interpreter(stage)?);
    match tool {
        Tool::Pip => pip(stage, &make_tools),
        Tool::Uv => {
            for file in stage.folder.ancestors().map(|folder| folder.join("uv.lock")) {
                if stage.tree().join(&file).exists() {
                    pyproject::check_uv_lock(
                        &file,
                        &stage.read(&file).ok_or("it is too large").doing("read uv.lock")?,
                    )?;
                }
            }
            let export = format!("uv export -q --frozen{} --no-emit-workspace", uv_scope(stage));
            let export = format!("{export} -o {}", stage.word("locked.txt")?);
            let command = format!("uv lock --no-build && {export} && uv venv -q --seed {tools}");
            Ok(vec![stage.step(Phase::Download, command, &[], ADVICE), Task::Then(after_uv)])
        }
        Tool::Poetry => {
            let tools = stage.root.join("tools");
            // Poetry has no switch against building a package to learn its needs. This fails the environment for it.
            let env = [("VIRTUALENV_CREATOR", "builds-are-off"), ("VIRTUAL_ENV", &*tools.to_string_lossy())];
            let command = format!("{make_tools} && poetry lock --no-interaction");
            Ok(vec![stage.step(Phase::Download, command, &env, ADVICE), Task::Then(after_poetry)])
        }
    }
}

/// The Python that setup made the environment from, whose version decides which wheels fit.
fn interpreter(stage: &Stage) -> Result<String> {
    let config = Folder(&stage.settings).read(stage.folder.join(".venv/pyvenv.cfg"));
    let mut values = config.lines().filter_map(|line| line.split_once(" = "));
    let found = values.find(|(key, _)| key.ends_with("executable")).map(|(_, path)| Path::new(path));
    let found = found.filter(|path| path.is_absolute() && !path.starts_with(&stage.workspace) && path.exists());
    found.map_or(Ok(PYTHON.into()), word)
}

fn pip(stage: &Stage, make_tools: &str) -> Result<Vec<Task>> {
    let list = |root: &Path| {
        let dir = root.join(&stage.folder);
        let files = python::requirement_files(&Folder(&dir));
        let mut listed = requirements::read(root, files.iter().map(|name| stage.folder.join(name)));
        listed.wanted.extend(python::dependencies(&Folder(&dir)).iter().map(|name| name.trim().to_owned()));
        listed
    };
    let (Listed { mut wanted, constraints }, users) = (list(&stage.workspace), list(&stage.settings));
    let mut users: BTreeSet<_> = users.wanted.into_iter().chain(users.constraints).collect();
    let dir = stage.workspace.join(&stage.folder);
    let (folder, installed) = (Folder(&dir), Installed::in_venv_of(&dir));
    let editable = python::editable(&folder);
    if wanted.is_empty() && editable.is_none() {
        return Ok(Vec::new());
    }
    if python::uses_pytest(&folder) {
        users.insert("pytest".into());
        wanted.push("pytest".into());
    }

    let options: Vec<_> = users.iter().filter(|line| option(line, INDEX_OPTIONS).is_some()).cloned().collect();
    let project = pyproject::parse(&folder.read("pyproject.toml"));
    let own_name = at(&project, &["project", "name"]).and_then(Value::as_str);
    let (mut missing, mut install) = (Vec::new(), Vec::new());
    for line in &wanted {
        let is_local = option(line, &["--editable", "-e"]).unwrap_or(line).starts_with('.');
        match Named::parse(line) {
            // An extra may name the project itself.
            Some(named) if own_name.is_some_and(|name| named.is(name)) => continue,
            // What setup installed may have no wheel.
            Some(named) if users.contains(line) && installed.has(&named) => {}
            Some(named) => missing.push(named.without_hashes()),
            None if users.contains(line) => continue,
            None if is_local => {}
            None => return Err(not_by_name(line)),
        }
        install.push(line.clone());
    }
    let limits = wanted.iter().chain(&constraints).filter_map(|line| Some(Named::parse(line)?.as_constraint()));
    let limits = format!("-c {}", stage.write("limits.txt", &limits.collect::<Vec<_>>().join("\n"))?);
    let builds = editable.is_some() || install.iter().any(|line| Named::parse(line).is_none());
    let downloads = [
        download(stage, "missing.txt", &options, &missing, &limits)?,
        download(stage, "build.txt", &options, &if builds { build_needs(stage) } else { Vec::new() }, "")?,
    ];
    let mut tasks: Vec<_> = downloads.into_iter().flatten().collect();
    if !tasks.is_empty() {
        tasks.insert(0, stage.step(Phase::Download, make_tools, &[], ADVICE));
    }
    let create = if folder.has(".venv/pyvenv.cfg") { String::new() } else { format!("{PYTHON} -m venv .venv && ") };
    let install = stage.write("install.txt", &install.join("\n"))?;
    let (from, editable) = (from_wheels(stage)?, editable.unwrap_or_default());
    let command = format!("{create}{VENV_PYTHON} -m pip install --quiet {from} {limits} -r {install} {editable}");
    tasks.push(stage.step(Phase::Install, command, &[], ADVICE));
    Ok(tasks)
}

fn uv_scope(stage: &Stage) -> &'static str {
    python::uv_scope(&Folder(&stage.tree().join(&stage.folder)))
}

fn after_uv(stage: &Stage) -> Result<Vec<Task>> {
    let lock = stage.read(&stage.folder.join("uv.lock")).ok_or("uv left none").doing("read uv.lock")?;
    let lock = lock.replace(&format!("\nversion = \"{NO_VERSION}\"\n"), "\n");
    stage.give(&stage.folder, "uv.lock", &lock)?;
    let indexes = strings("", &pyproject::parse(&lock)).into_iter().filter(|(key, _)| key == "registry");
    let indexes = extra_indexes(indexes.map(|(_, address)| address));
    let (mut tasks, pins) =
        download_locked(stage, requirements::lines(&Folder(&stage.root).read("locked.txt")), &indexes)?;
    tasks.extend(download(stage, "build.txt", &indexes, &build_needs(stage), "")?);
    let from = from_wheels(stage)?;
    // With `--frozen` uv would look for each missing wheel at its address in the lock file.
    let install = format!("uv pip install -q --no-deps {from} -r {pins} && uv sync --frozen{} {from}", uv_scope(stage));
    let has_venv = stage.workspace.join(&stage.folder).join(".venv/pyvenv.cfg").exists();
    let command = if has_venv { install } else { format!("uv venv -q && {install}") };
    tasks.push(stage.step(Phase::Install, command, &[], ADVICE));
    Ok(tasks)
}

fn after_poetry(stage: &Stage) -> Result<Vec<Task>> {
    stage.hand_back(&["poetry.lock"])?;
    let lock = pyproject::parse(&stage.read(&stage.folder.join("poetry.lock")).unwrap_or_default());
    let packages = lock.get("package").and_then(Value::as_array).into_iter().flatten();
    let text = |package: &Value, path: &[&str]| at(package, path).and_then(Value::as_str).map(str::to_owned);
    let from_index = |package: &&Value| text(package, &["source", "type"]).is_none_or(|kind| kind == "legacy");
    let packages = packages.filter(from_index);
    let indexes = extra_indexes(packages.clone().filter_map(|package| text(package, &["source", "url"])));
    let needed = packages.filter(|package| package.get("optional").and_then(Value::as_bool) != Some(true));
    let pins =
        needed.filter_map(|package| Some(poetry_pin(package, text(package, &["name"])?, text(package, &["version"])?)));
    let (mut tasks, pins) = download_locked(stage, pins.collect(), &indexes)?;
    // `poetry run` makes the environment if there is none.
    let install = format!("poetry run python -m pip install --quiet --no-deps {} -r {pins}", from_wheels(stage)?);
    tasks.push(stage.step(Phase::Install, format!("{install} && poetry install --no-interaction"), &[], ADVICE));
    Ok(tasks)
}

fn poetry_pin(package: &Value, name: String, version: String) -> String {
    let all = |key: &str| package.get(key).map(|value| strings("", value)).unwrap_or_default();
    let mut pin = format!("{name}=={version}");
    // One marker for all groups, or one for each group that has any.
    let markers: Vec<_> = all("markers").iter().map(|(_, marker)| format!("({marker})")).collect();
    if package.get("markers").is_some_and(|found| found.is_str() || markers.len() >= all("groups").len()) {
        pin += &format!(" ; {}", markers.join(" or "));
    }
    all("files").iter().filter(|(key, _)| key == "hash").for_each(|(_, hash)| pin += &format!(" --hash={hash}"));
    pin
}

/// The download of those `pins` that are not installed, and the file that lists them.
fn download_locked(stage: &Stage, pins: Vec<String>, indexes: &[String]) -> Result<(Vec<Task>, String)> {
    let installed = Installed::in_venv_of(&stage.workspace.join(&stage.folder));
    let mut missing = Vec::new();
    for pin in pins {
        match (Named::parse(&pin), pin.split_once(" @ ")) {
            (Some(named), _) if !installed.has(&named) => missing.push(pin),
            (None, Some((name, _))) if !installed.has_name(name) => return Err(not_by_name(&pin)),
            _ => {}
        }
    }
    let task = download(stage, "missing.txt", indexes, &missing, "--no-deps")?;
    Ok((task.into_iter().collect(), stage.write("install.txt", &missing.join("\n"))?))
}

/// Each of `named` must have passed [`Named::parse`].
fn download(stage: &Stage, file: &str, options: &[String], named: &[String], flags: &str) -> Result<Option<Task>> {
    if named.is_empty() {
        return Ok(None);
    }
    let list = stage.write(file, &[options, named].concat().join("\n"))?;
    let (python, wheels) = (stage.word(TOOLS_PYTHON)?, stage.word("wheels")?);
    let command = format!("{python} -I -m pip download --quiet --only-binary :all: -d {wheels} {flags} -r {list}");
    Ok(Some(stage.step(Phase::Download, command, &[], ADVICE)))
}

fn from_wheels(stage: &Stage) -> Result<String> {
    std::fs::create_dir_all(stage.root.join("wheels")).doing("make a folder for wheels")?;
    Ok(format!("--no-index --find-links {}", stage.word("wheels")?))
}

fn extra_indexes(addresses: impl Iterator<Item = String>) -> Vec<String> {
    let is_plain = |address: &String| {
        address.starts_with("http") && address.chars().all(|c| c.is_ascii_alphanumeric() || "%+-./:_~".contains(c))
    };
    let addresses: BTreeSet<_> = addresses.filter(is_plain).collect();
    addresses.iter().map(|address| format!("--extra-index-url {address}")).collect()
}

/// What the offline builds of the project's own packages will ask for.
fn build_needs(stage: &Stage) -> Vec<String> {
    let own = stage.folder.join("pyproject.toml");
    let lock = pyproject::parse(&stage.read(&stage.folder.join("uv.lock")).unwrap_or_default());
    let members = strings("", &lock).into_iter().filter(|(key, _)| key == "editable");
    let members: Vec<_> = members.map(|(_, path)| stage.folder.join(path).join("pyproject.toml")).collect();
    let is_uv = lock.get("version").is_some();
    let mut needs = BTreeSet::new();
    for file in if is_uv { members } else { vec![own] } {
        let project = pyproject::parse(&stage.versions(&file).0);
        match at(&project, &["build-system", "requires"]) {
            Some(named) => needs.extend(strings("", named).into_iter().map(|(_, name)| name)),
            None => _ = needs.insert("setuptools".to_owned()),
        }
    }
    // Backends ask for these only once they run.
    for (backend, more) in [("hatchling", "editables"), ("pdm", "editables"), ("setuptools", "wheel")] {
        if needs.iter().any(|name| name.starts_with(backend)) {
            needs.insert(more.into());
        }
    }
    needs.iter().filter_map(|line| Some(Named::parse(line)?.without_hashes())).collect()
}
