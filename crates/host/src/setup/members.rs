//! Which workspace of cargo, npm, pnpm, yarn or uv a package belongs to.

use std::path::Path;

use globset::GlobBuilder;
use serde_json::Value;

use super::{Ecosystem, Folder, node};

impl Ecosystem {
    /// The head of the workspace that lists `package`, else `package` itself. Both are relative to `top`.
    pub(super) fn head<'a>(self, top: &Path, package: &'a Path) -> &'a Path {
        let mut head = package;
        for folder in package.ancestors() {
            let Some(members) = self.members(&Folder(top), folder) else { continue };
            if members.include(head.strip_prefix(folder).unwrap_or(head)) {
                head = folder;
            }
            // Yarn's workspaces nest, and the outermost has the lock file.
            if head == folder && (self != Self::Node || node::is_outermost(&Folder(&top.join(folder)))) {
                break;
            }
        }
        head
    }

    pub(super) fn manifest(self) -> &'static str {
        match self {
            Self::Cargo => "Cargo.toml",
            Self::Go => "go.mod",
            Self::Node => "package.json",
            Self::Python => "pyproject.toml",
        }
    }

    fn members(self, top: &Folder, folder: &Path) -> Option<Members> {
        let manifest = self.parse(&top.read(folder.join(self.manifest())));
        match self {
            Self::Cargo => manifest.get("workspace").map(|workspace| {
                let (listed, excluded) = (strings(&workspace["members"]), strings(&workspace["exclude"]));
                // A path dependency is a member without being listed, and a listed folder cannot be excluded.
                Members {
                    always: listed.into_iter().filter(|pattern| !pattern.contains('*')).collect(),
                    listed: vec!["**".into()],
                    excluded: excluded.iter().map(|path| format!("{}/**", path.trim_end_matches('/'))).collect(),
                }
            }),
            // Each module of a `go.work` has its own sums, and fetches for itself.
            Self::Go => None,
            Self::Node => {
                let pnpm = top.read(folder.join("pnpm-workspace.yaml"));
                let patterns = match manifest.get("workspaces") {
                    _ if !pnpm.is_empty() => pnpm_packages(&pnpm),
                    workspaces => strings(workspaces?.get("packages").or(workspaces)?),
                };
                let excluded = patterns.iter().filter_map(|pattern| Some(pattern.strip_prefix('!')?.into())).collect();
                Some(Members { always: Vec::new(), listed: patterns, excluded })
            }
            Self::Python => manifest.pointer("/tool/uv/workspace").map(|workspace| Members {
                always: Vec::new(),
                listed: strings(&workspace["members"]),
                excluded: strings(&workspace["exclude"]),
            }),
        }
    }

    /// The text of a [`Self::manifest`], or null.
    pub(super) fn parse(self, text: &str) -> Value {
        match self {
            Self::Node => serde_json::from_str(text).unwrap_or_default(),
            _ => toml::from_str(text).unwrap_or_default(),
        }
    }
}

/// Patterns for folders, relative to a workspace's head.
struct Members {
    always: Vec<String>,
    listed: Vec<String>,
    excluded: Vec<String>,
}

impl Members {
    fn include(&self, folder: &Path) -> bool {
        // The tools match a manifest's path, so `a/**` takes in `a` itself.
        let matches = |pattern: &String| {
            let pattern = format!("{}/manifest", pattern.trim_start_matches("./").trim_end_matches('/'));
            let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(folder.join("manifest")))
        };
        self.always.iter().any(matches) || (self.listed.iter().any(matches) && !self.excluded.iter().any(matches))
    }
}

fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The list under `packages:`, with an entry a line or in brackets.
fn pnpm_packages(yaml: &str) -> Vec<String> {
    let mut lines = yaml.lines().map(|line| line.split('#').next().unwrap_or_default());
    let Some(first) = lines.find_map(|line| line.strip_prefix("packages:")) else { return Vec::new() };
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-', ']']));
    let block = [first].into_iter().chain(rest).collect::<Vec<_>>().join("\n");
    let entries: Vec<_> = match block.trim().strip_prefix('[') {
        Some(list) => {
            let mut braces = 0;
            let ends_entry = |c| {
                braces += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && braces == 0
            };
            list.trim_end_matches(']').split(ends_entry).collect()
        }
        None => block.lines().filter_map(|line| line.trim().strip_prefix('-')).collect(),
    };
    entries.iter().map(|entry| entry.trim().trim_matches(['"', '\'']).to_owned()).collect()
}
