//! Which files of a project chat may see.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use agentloop_protocol::{Code, Error, Result};

use super::command::{Git, fields};
use super::diff::GITLINK;
use super::disk;
use super::repo::Repo;

const MEMORY: [&str; 6] = ["AGENTS.md", "CLAUDE.md", "GOAL.md", "GUIDELINES.md", "PLAN.md", "STATE.md"];

/// The most entries that are walked outside git, where nothing says which folders are build output.
const WALKED: usize = 200_000;

/// The files that are `scope` or lie under it, sorted. Paths are from the project's folder; `scope` has no links.
pub(super) async fn files(git: &Git, project: &Path, scope: &str) -> Result<Vec<String>> {
    let mut files = match git.discover(project).await? {
        Some(repo) => tracked(&repo, project, scope).await?,
        None if lies_among_keys(project) => Vec::new(),
        None => outside_git(git, project, scope).await?,
    };
    files.sort_unstable();
    files.dedup();
    Ok(files)
}

async fn tracked(repo: &Repo, dir: &Path, scope: &str) -> Result<Vec<String>> {
    let prefix = repo.prefix_of(dir)?;
    let memory = MEMORY.iter().filter(|&&name| (scope.is_empty() || scope == name) && dir.join(name).is_file());
    let mut memory: Vec<_> = memory.map(|name| format!("{prefix}{name}")).collect();
    let list = repo.call().args(["ls-files", "-z", "--stage", "--", &format!("./{prefix}{scope}")]).bytes();
    let (listed, ignored) = tokio::try_join!(list, repo.ignored(&memory))?;
    memory.retain(|path| !ignored.contains(path));
    let entries = fields(&listed).filter_map(|entry| str::from_utf8(entry).ok());
    let paths = entries.filter(|entry| !entry.starts_with(GITLINK)).filter_map(|entry| Some(entry.split_once('\t')?.1));
    let paths = paths.chain(memory.iter().map(String::as_str));
    Ok(paths.filter_map(|path| path.strip_prefix(&prefix)).map(Into::into).collect())
}

/// A folder outside git may hold repositories, whose ignored files stay hidden.
async fn outside_git(git: &Git, project: &Path, scope: &str) -> Result<Vec<String>> {
    let (top, wanted) = (project.to_owned(), PathBuf::from(scope));
    let Some(Walk { mut files, repositories }) =
        disk::blocking("list the project", move || walk(&top, &wanted)).await?
    else {
        let cause = format!("This folder is outside git and holds more than {WALKED} files.");
        return Err(Error::new(Code::Limit, cause, "Name a folder inside it as `path`."));
    };
    for folder in repositories {
        let dir = project.join(&folder);
        let Ok(Some(repo)) = git.discover(&dir).await else { continue };
        let inner = scope.strip_prefix(&folder).unwrap_or_default();
        files.extend(tracked(&repo, &dir, inner).await?.into_iter().map(|path| format!("{folder}{path}")));
    }
    Ok(files)
}

#[derive(Default)]
struct Walk {
    files: Vec<String>,
    /// Each with a final `/`.
    repositories: Vec<String>,
}

/// Nothing, if there is too much.
fn walk(project: &Path, scope: &Path) -> io::Result<Option<Walk>> {
    let (mut found, mut pending, mut seen) = (Walk::default(), vec![String::new()], 0);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(project.join(&folder)).into_iter().flatten() {
            let entry = entry?;
            let Some(name) = entry.file_name().into_string().ok().filter(|name| !is_private(name)) else { continue };
            let path = format!("{folder}{name}");
            if !Path::new(&path).starts_with(scope) && !scope.starts_with(&path) {
                continue;
            }
            seen += 1;
            match entry.file_type()? {
                _ if seen > WALKED => return Ok(None),
                kind if kind.is_file() => found.files.push(path),
                kind if kind.is_dir() && entry.path().join(".git").exists() => found.repositories.push(path + "/"),
                kind if kind.is_dir() => pending.push(path + "/"),
                _ => {}
            }
        }
    }
    Ok(Some(found))
}

/// Outside git, only its name can say that a file or folder is not for chat.
pub(super) fn is_private(name: &str) -> bool {
    name.starts_with('.') || lies_among_keys(Path::new(name))
}

/// Naming a hidden folder as the project does not uncover it.
pub(super) fn lies_among_keys(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case("secrets") || is_key(&name.to_string_lossy()))
}

pub(super) fn is_key(name: &str) -> bool {
    const NAMES: &[&str] = &[
        ".aws",
        ".envrc",
        ".git-credentials",
        ".gnupg",
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".ssh",
        "credentials",
        "deploy_key",
        "private_key",
        "token.json",
    ];
    const STARTS: &[&str] = &[".env.", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
    const ENDS: &[&str] =
        &[".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".p8", ".pem", ".pfx", ".ppk", ".tfstate", ".tfvars"];
    const SETTINGS: &[&str] = &["ini", "json", "toml", "txt", "yaml", "yml"];
    const SECRETS: &[&str] = &["client_secret", "credentials", "secrets", "service-account", "service_account"];
    let name = name.to_lowercase();
    let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
    NAMES.contains(&name.as_str())
        || STARTS.iter().any(|start| name.starts_with(start))
        || ENDS.iter().any(|end| name.ends_with(end))
        || SETTINGS.contains(&extension) && SECRETS.iter().any(|secret| stem.starts_with(secret))
}
