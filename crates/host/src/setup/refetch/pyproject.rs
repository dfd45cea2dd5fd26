//! The `pyproject.toml` that uv and Poetry see while they have the network: dependencies, and nothing to build.

use std::path::{Component, Path};

use agentloop_protocol::{Error, Result, text};
use toml::{Table, Value};

use crate::setup::python::at;

/// What a worker decides.
const WORKERS: &str = "dependency-groups project.dependencies project.name project.optional-dependencies \
    project.requires-python project.version tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.extras \
    tool.poetry.group tool.poetry.name tool.poetry.package-mode tool.poetry.version tool.uv.constraint-dependencies \
    tool.uv.dev-dependencies tool.uv.override-dependencies tool.uv.package tool.uv.sources tool.uv.workspace";
/// What is taken from the user's version, under the worker's.
const USERS: &str = "tool.poetry.authors tool.poetry.description tool.poetry.source tool.uv";
/// Stands in for a version that only a build could tell.
pub const NO_VERSION: &str = "0+unbuilt";

pub fn parse(text: &str) -> Value {
    Value::Table(text.parse().unwrap_or_default())
}

/// `file` is where it lies in the workspace.
pub fn staged(file: &Path, (workers, users): (String, String)) -> Result<String> {
    let workers = Value::Table(
        workers
            .parse()
            .map_err(|error| Error::invalid(format!("{} is not valid TOML: {error}", file.display()), "Mend it."))?,
    );
    let (users, mut merged) = (parse(&users), Table::new());
    let get = |from: &Value, key: &str| at(from, &key.split('.').collect::<Vec<_>>()).cloned();
    USERS.split_whitespace().for_each(|key| put(&mut merged, key, get(&users, key)));
    for key in WORKERS.split_whitespace() {
        let value = get(&workers, key);
        let known = get(&users, key).map(|value| strings("", &value)).unwrap_or_default();
        let added = value.iter().flat_map(|value| strings("", value)).filter(|entry| !known.contains(entry));
        for (key, value) in added {
            let is_address = ["git", "url"].contains(&&*key) || value.contains(['@', ':']);
            let is_path = ["file", "members", "path"].contains(&&*key);
            if is_address || (is_path && !stays_inside(file, &value)) {
                return Err(not_by_name(&value));
            }
        }
        put(&mut merged, key, value);
    }
    let dynamic = get(&workers, "project.dynamic").map(|names| strings("", &names)).unwrap_or_default();
    if dynamic.iter().any(|(_, name)| name == "version") {
        put(&mut merged, "project.version", Some(NO_VERSION.into()));
    }
    if dynamic.iter().any(|(_, name)| name.ends_with("dependencies")) && get(&workers, "tool.poetry").is_none() {
        let cause = format!("{} has dynamic dependencies, which only a build could tell.", file.display());
        return Err(Error::invalid(cause, "List them under [project]."));
    }
    // uv builds a workspace's own members even with builds off, and a lock file records which are packages.
    if get(&workers, "build-system").is_some() {
        put(&mut merged, "build-system.requires", Some(Value::Array(Vec::new())));
        put(&mut merged, "build-system.build-backend", Some("builds_are_off".into()));
    }
    Ok(merged.to_string())
}

/// uv would build an editable folder that its lock file names, wherever that lies.
pub fn check_uv_lock(file: &Path, lock: &str) -> Result<()> {
    let is_folder = |key: &str| ["directory", "editable", "virtual"].contains(&key);
    let mut folders = strings("", &parse(lock)).into_iter().filter(|(key, _)| is_folder(key));
    folders.find(|(_, path)| !stays_inside(file, path)).map_or(Ok(()), |(_, path)| Err(not_by_name(&path)))
}

pub fn not_by_name(what: &str) -> Error {
    Error::invalid(
        format!(
            "`{}` was not fetched: an address, an outside path or an option could run code.",
            text::line(what, 200)
        ),
        "Take it out, and name a package from the index, such as `name==1.2`.",
    )
}

/// Every string in `value`, with the key that it stands under.
pub fn strings(key: &str, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::String(text) => vec![(key.into(), text.clone())],
        Value::Array(values) => values.iter().flat_map(|value| strings(key, value)).collect(),
        Value::Table(table) => table.iter().flat_map(|(key, value)| strings(key, value)).collect(),
        _ => Vec::new(),
    }
}

/// Whether a path or a pattern that `file` names stays in the workspace.
fn stays_inside(file: &Path, named: &str) -> bool {
    let path = file.with_file_name("").join(named);
    let depth = path.components().try_fold(0_usize, |depth, part| match part {
        Component::Normal(name) if name != "**" => Some(depth + 1),
        Component::Normal(_) | Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        _ => None,
    });
    // The tools expand variables and decode addresses.
    depth.is_some() && !named.contains(['$', '%', ':', '\\', '~'])
}

/// Sets or removes the value at a dotted path.
fn put(table: &mut Table, path: &str, value: Option<Value>) {
    match (path.split_once('.'), value) {
        (None, Some(value)) => _ = table.insert(path.into(), value),
        (None, None) => _ = table.remove(path),
        (Some((first, _)), None) if !table.contains_key(first) => {}
        (Some((first, rest)), value) => {
            if let Value::Table(inner) = table.entry(first).or_insert_with(|| Table::new().into()) {
                put(inner, rest, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_be_built_is_left_out_or_refused() {
        let stage = |workers: &str, users: &str| staged("a/pyproject.toml".as_ref(), (workers.into(), users.into()));
        let workers = "project = { dynamic = ['version'], dependencies = ['b @ x:y', 'c'] }\n\
            build-system.backend-path = ['.']\ntool.uv = { no-build = false, sources.c.path = '../c' }";
        let expected = "project = { version = '0+unbuilt', dependencies = ['b @ x:y', 'c'] }\n\
            build-system = { requires = [], build-backend = 'builds_are_off' }\n\
            tool.uv = { prerelease = 'allow', sources.c.path = '../c' }";
        let users = "project.dependencies = ['b @ x:y']\ntool.uv.prerelease = 'allow'";
        assert_eq!(parse(&stage(workers, users).unwrap()), parse(expected));

        for refused in [
            "project.dependencies = ['b @ x:y']",
            "project.dynamic = ['dependencies']",
            "tool.poetry.dependencies.b.git = 'b'",
            "tool.uv.sources.b.path = '/b'",
            "tool.uv.workspace.members = ['**/../../b']",
        ] {
            assert!(stage(refused, "").is_err(), "{refused}");
        }
        let lock = |path| check_uv_lock("uv.lock".as_ref(), &format!("[[package]]\nsource.editable = '{path}'"));
        assert!(lock(".").is_ok() && lock("../b").is_err());
    }
}
