//! Where compilers and interpreters lie outside the system's folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agentloop_protocol::Env;

use super::inside;
use crate::machine::{canonical, path_entries, trace, var};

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

const SHARED: &[&str] = &["/", "/home", "/mnt", "/private/tmp", "/run", "/srv", "/tmp", "/var"];
const SYSTEM: &[&str] = &["/bin", "/etc", "/lib", "/nix/store", "/opt/homebrew", "/sbin", "/usr"];

pub struct Toolchains<'a> {
    pub home: Option<&'a Path>,
    /// Workspaces and hidden folders. No toolchain lies in one, and no link in one is believed.
    pub closed: BTreeSet<PathBuf>,
}

impl Toolchains<'_> {
    /// What to open for the toolchains of `env` and for `files`. None of it lies inside another.
    pub fn find(&self, env: &Env, files: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let roots = ROOTS.split_whitespace().flat_map(|name| path_entries(var(env, name)));
        let usual = self.home.iter().flat_map(|home| IN_HOME.split_whitespace().map(|name| home.join(name)));
        // A version manager's folder is often a clone and a dot folder, so these are spared the test for that.
        let mut found: BTreeSet<_> = roots.chain(usual).filter_map(|path| self.resolve(&path)).collect();
        found.extend(files.filter_map(|path| self.modest(&path)));

        let on_path = path_entries(var(env, "PATH")).filter(|entry| !is_windows_drive(entry));
        let mut entries: BTreeSet<_> = on_path.filter_map(|entry| self.modest(&entry)).collect();
        let linked: BTreeSet<_> = entries.iter().flat_map(|entry| self.installed_from(entry)).collect();
        entries.extend(linked.iter().filter_map(|path| self.modest(path)));
        for entry in entries {
            let is_install = |prefix: &&Path| Some(*prefix) != self.home && !prefix.join(".git").exists();
            if let Some(prefix) = entry.parent().filter(|_| entry.ends_with("bin")).filter(is_install) {
                let whole = WHOLE.iter().any(|mark| prefix.join(mark).exists());
                let parts: &[_] = if whole { &[""] } else { &["include", "lib", "lib64", "libexec"] };
                found.extend(parts.iter().filter_map(|part| self.modest(&prefix.join(part))));
            }
            found.insert(entry);
        }
        found.iter().filter(|path| !path.parent().is_some_and(|up| inside(up, &found))).cloned().collect()
    }

    /// Installers leave a link in a folder such as `~/.local/bin`, and the program with its libraries somewhere else.
    fn installed_from(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        let programs = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let links = programs.filter(|program| program.file_type().is_ok_and(|kind| kind.is_symlink()));
        // A link to a neighbour leads nowhere new, and conda has hundreds of those.
        let links = links.map(|link| link.path()).filter(|link| link.read_link().is_ok_and(|to| to.iter().count() > 1));
        links.filter_map(|link| self.resolve(&link)).filter(|target| which::which(target).is_ok()).map(|target| {
            let packages = target.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            packages.or(target.parent().filter(|folder| folder.ends_with("bin"))).unwrap_or(&target).to_owned()
        })
    }

    /// The real path, if opening it opens little else: it is no project and no folder of settings.
    fn modest(&self, path: &Path) -> Option<PathBuf> {
        self.resolve(path).filter(|path| {
            let is_dotted = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_settings = path.parent() == self.home && is_dotted && path.is_dir();
            !is_settings && !path.join(".git").exists()
        })
    }

    /// The real path, unless it is missing, closed, far more than a toolchain, or open in every sandbox already.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let (real, (_, links)) = (canonical(path).ok()?, trace(path));
        let is_refused = links.iter().map(|(link, _)| link).chain([&real]).any(|step| inside(step, &self.closed))
            || SHARED.iter().any(|shared| real == Path::new(shared))
            || SYSTEM.iter().any(|system| real.starts_with(system))
            || self.home.is_some_and(|home| home.starts_with(&real));
        (!is_refused).then_some(real)
    }
}

/// WSL puts dozens of Windows folders on `PATH`, and each look at one is slow.
fn is_windows_drive(path: &Path) -> bool {
    path.strip_prefix("/mnt").is_ok_and(|rest| rest.iter().next().is_some_and(|drive| drive.len() == 1))
}
