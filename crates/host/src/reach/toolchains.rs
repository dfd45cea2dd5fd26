//! Where compilers and interpreters lie outside the system's folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agentloop_protocol::Env;

use super::real;
use crate::machine::{path_entries, var};

/// Variables that name a toolchain's folder.
pub const ROOTS: &str = "ASDF_DATA_DIR ASDF_DIR CONDA_PREFIX DOTNET_ROOT GOROOT JAVA_HOME MISE_DATA_DIR \
    PLAYWRIGHT_BROWSERS_PATH PYENV_ROOT RBENV_ROOT RUSTUP_HOME UV_PYTHON_INSTALL_DIR VOLTA_HOME";

/// Where version managers and installers keep programs under the home. None of them keeps a login there.
const IN_HOME: &str = ".asdf .cargo/bin .local/lib .local/pipx/shared .local/pipx/venvs .local/share/fnm \
    .local/share/mise .local/share/pipx .local/share/pypoetry/venv .local/share/uv/python .local/share/uv/tools \
    .nodenv .nvm/versions .pyenv .python-version .rbenv .rustup .sdkman/candidates .tool-versions .volta \
    .cache/ms-playwright Library/Caches/ms-playwright Library/Python";

/// Logins that may lie inside a toolchain's folder.
pub const CREDENTIALS: &[&str] = &[".condarc", ".npmrc", "credentials", "credentials.toml", "etc/npmrc", "pip.conf"];

/// A folder with one of these is a conda or Python environment, Go or a JDK, and needs all of itself.
const WHOLE: &[&str] = &["conda-meta", "pyvenv.cfg", "pkg/tool", "lib/modules"];

pub fn find(env: &Env, home: Option<&Path>) -> BTreeSet<PathBuf> {
    let mut found = real(ROOTS.split_whitespace().flat_map(|name| path_entries(var(env, name))));
    // A version manager is often a clone, and its folder a dot folder, so these two kinds get the lighter test.
    found.extend(real(home.iter().flat_map(|home| IN_HOME.split_whitespace().map(|name| home.join(name)))));
    found.retain(|folder| !is_out_of_place(folder, home));

    let on_path = path_entries(var(env, "PATH")).filter(|entry| !is_windows_drive(entry));
    for entry in real(on_path).into_iter().filter(|entry| is_modest(entry, home)) {
        if let Some(prefix) = entry.parent().filter(|prefix| entry.ends_with("bin") && Some(*prefix) != home) {
            let whole = WHOLE.iter().any(|mark| prefix.join(mark).exists());
            let parts: &[_] = if whole { &[""] } else { &["include", "lib", "lib64", "libexec"] };
            let parts = real(parts.iter().map(|part| prefix.join(part))).into_iter();
            found.extend(parts.filter(|part| is_modest(part, home) && !prefix.join(".git").exists()));
        }
        found.insert(entry);
    }
    found
}

/// Whether a path from a variable can be opened without opening much else: it is no project and no settings folder.
pub fn is_modest(path: &Path, home: Option<&Path>) -> bool {
    let is_dotted = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_settings = path.parent() == home && is_dotted && path.is_dir();
    !is_settings && !is_out_of_place(path, home) && !path.join(".git").exists()
}

/// Whether `path` is far more than a toolchain, or in the system's folders, which every sandbox has already.
fn is_out_of_place(path: &Path, home: Option<&Path>) -> bool {
    ["/", "/home", "/mnt", "/private/tmp", "/run", "/srv", "/tmp", "/var"].iter().any(|shared| path == *shared)
        || ["/bin", "/etc", "/lib", "/sbin", "/usr"].iter().any(|system| path.starts_with(system))
        || home.is_some_and(|home| home.starts_with(path))
}

/// WSL puts dozens of Windows folders on `PATH`, and each look at one is slow.
fn is_windows_drive(path: &Path) -> bool {
    path.strip_prefix("/mnt").is_ok_and(|rest| rest.iter().next().is_some_and(|drive| drive.len() == 1))
}
