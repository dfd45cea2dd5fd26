//! What engines' sandboxes leave in a project when they are killed: the points that they mounted over.

use std::fs;
use std::path::Path;

const FILES: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];
const FOLDERS: &[&str] = &[".agents", ".aws", ".codex"];

/// A gitignore pattern for the notes that Claude Code keeps in a project.
pub(super) const NOTES: &str = "**/.claude/.cc-writes";

/// A real file of such a name has content, or at least can be written.
pub(super) fn is_placeholder(root: &Path, path: &Path) -> bool {
    (FILES.iter().any(|name| path.ends_with(name)) || path.iter().any(|part| part == ".claude"))
        && root
            .join(path)
            .symlink_metadata()
            .is_ok_and(|it| it.is_file() && it.len() == 0 && it.permissions().readonly())
}

/// Removes those at the root, where git may not list them: it skips ignored files and empty folders.
pub(super) fn clear(root: &Path) {
    for name in FILES.iter().filter(|name| is_placeholder(root, Path::new(name))) {
        let _ = fs::remove_file(root.join(name));
    }
    for name in FOLDERS {
        let _ = fs::remove_dir(root.join(name));
    }
}
