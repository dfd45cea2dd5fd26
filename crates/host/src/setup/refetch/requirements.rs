//! Lines of a requirements file. Only those that name a package in an index ever reach a pip that has the network.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::setup::Folder;

/// A package by name: no address, no path and no option but its hashes.
#[derive(Debug, PartialEq)]
pub struct Named<'a> {
    name: &'a str,
    extras: &'a str,
    versions: &'a str,
    marker: &'a str,
}

impl<'a> Named<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let parts = [
                r"^([A-Za-z0-9][A-Za-z0-9_.-]*) *(\[[A-Za-z0-9_., -]*\])? *",
                r"([(<>=!~][A-Za-z0-9_.*+!<>=~,() ]*?)? *",
                r#"(;(?:[A-Za-z0-9_.*+!<>=~,()'" ]|[A-Za-z0-9]-)*?)?(?: +--hash=[a-z0-9]+:[0-9a-f]+)*$"#,
            ];
            Regex::new(&parts.concat()).ok()
        });
        let found = SHAPE.as_ref()?.captures(line)?;
        let [name, extras, versions, marker] = [1, 2, 3, 4].map(|part| found.get(part).map_or("", |m| m.as_str()));
        // pip takes such a name for a file, and builds it.
        let endings = [".bz2", ".gz", ".lz", ".lzma", ".tar", ".tbz", ".tgz", ".tlz", ".txz", ".whl", ".xz", ".zip"];
        let whole = format!("{name}{versions}").to_lowercase();
        let is_file = endings.iter().any(|ending| whole.ends_with(ending));
        (!is_file).then_some(Self { name, extras, versions, marker })
    }

    pub fn is(&self, name: &str) -> bool {
        normal(self.name) == normal(name)
    }

    pub fn without_hashes(&self) -> String {
        format!("{}{}{} {}", self.name, self.extras, self.versions, self.marker)
    }

    pub fn as_constraint(&self) -> String {
        format!("{}{} {}", self.name, self.versions, self.marker)
    }
}

/// The packages of an environment, read from its folders' names.
pub struct Installed(BTreeMap<String, String>);

impl Installed {
    pub fn in_venv_of(project: &Path) -> Self {
        let folder = Folder(project);
        let sites = folder.list(".venv/lib/").into_iter().chain([".venv/Lib".into()]);
        let entries = sites.flat_map(|lib| folder.list(&format!("{lib}/site-packages/")));
        let packages = entries.filter_map(|path| {
            let (name, version) = path.rsplit('/').next()?.strip_suffix(".dist-info")?.rsplit_once('-')?;
            Some((normal(name), version.to_owned()))
        });
        Self(packages.collect())
    }

    /// Whether the package is there, and at its version if it is pinned to one.
    pub fn has(&self, wanted: &Named) -> bool {
        let pin = wanted.versions.strip_prefix("==").map(str::trim).filter(|pin| !pin.contains(['*', ',']));
        self.0.get(&normal(wanted.name)).is_some_and(|version| pin.is_none_or(|pin| pin == version))
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.contains_key(&normal(name))
    }
}

fn normal(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}

/// Whole lines, without comments.
pub fn lines(text: &str) -> Vec<String> {
    let joined = text.replace("\r\n", "\n").replace("\\\n", " ");
    let words = |line: &str| line.split_whitespace().take_while(|w| !w.starts_with('#')).collect::<Vec<_>>().join(" ");
    joined.lines().map(words).filter(|line| !line.is_empty()).collect()
}

/// The value of an option that has one of these names.
pub fn option<'a>(line: &'a str, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| line.strip_prefix(name)).map(|value| value.trim_start_matches([' ', '=']))
}

#[derive(Default)]
pub struct Listed {
    pub wanted: Vec<String>,
    pub constraints: Vec<String>,
}

/// The lines of `files` and of those that they include, as far as they lie under `root`.
pub fn read(root: &Path, files: impl Iterator<Item = PathBuf>) -> Listed {
    let mut pending: Vec<_> = files.map(|file| (file, false)).collect();
    let (mut listed, mut seen) = (Listed::default(), BTreeSet::new());
    while let Some((file, constrains)) = pending.pop() {
        if !seen.insert((crate::machine::canonical(&root.join(&file)).ok(), constrains)) {
            continue;
        }
        for line in lines(&Folder(root).read(&file)) {
            if let Some(name) = option(&line, &["--requirement", "-r"]) {
                pending.push((file.with_file_name(name), constrains));
            } else if let Some(name) = option(&line, &["--constraint", "-c"]) {
                pending.push((file.with_file_name(name), true));
            } else if constrains {
                listed.constraints.push(line);
            } else {
                listed.wanted.push(line);
            }
        }
    }
    listed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packages_by_name_are_named() {
        let named = [
            ("a", "a"),
            ("A.b-c [x, y] >=1, <2", "A.b-c[x, y]>=1, <2"),
            ("a (==1.*) ; extra == 'x-y'", "a(==1.*) ; extra == 'x-y'"),
            ("a==1 ; os_name != \"nt\" --hash=sha256:0f --hash=sha256:1e", "a==1 ; os_name != \"nt\""),
        ];
        for (line, expected) in named {
            assert_eq!(Named::parse(line).unwrap().without_hashes().trim(), expected);
        }
        let others = ["--no-binary a", "-e .", ".", "a/b", "a @ file:b", "a.tar.gz", "a==1.ZIP", "a\n-e .", "${A}"];
        for line in others.into_iter().chain(["a --global-option=b", "a; os_name=='' --no-binary=a"]) {
            assert_eq!(Named::parse(line), None, "{line}");
        }
    }
}
