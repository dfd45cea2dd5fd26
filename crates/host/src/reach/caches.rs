//! agentloop's own package caches. Setup fills them and other jobs read them, so the user's are never written.

use std::path::{Path, PathBuf};
use std::{fs, io};

use agentloop_protocol::Env;

use super::registries::Settings;
use super::{Needs, set};
use crate::machine;

/// Cargo's home also holds its settings and subcommands, which no job may write.
const FOLDERS: &[&str] = &["cargo/git", "cargo/registry", "packages"];
/// The locks that keep two fetches from unpacking one crate at once.
const LOCKS: &[&str] = &["cargo/.package-cache", "cargo/.package-cache-mutate"];
/// What builds read from, under `packages`.
const STORES: &[(&str, &str)] =
    &[("COREPACK_HOME", "corepack"), ("GOPATH", "go"), ("PNPM_HOME", "pnpm"), ("YARN_GLOBAL_FOLDER", "yarn")];
/// What tools write on every run: kept when fetching, and otherwise gone with the job.
const SCRATCH: &[(&str, &str)] = &[
    ("GOCACHE", "go-build"),
    ("PIP_CACHE_DIR", "pip"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("XDG_CACHE_HOME", "xdg"),
    ("npm_config_cache", "npm"),
];

pub fn keep_scratch_in(scratch: &Path, env: &mut Env) {
    SCRATCH.iter().for_each(|(name, folder)| set(env, name, scratch.join(folder)));
}

/// Points `env` at the caches, creates them if need be, and gives the parts that a fetch may write.
pub fn open(cache: &Path, needs: &Needs, settings: &Settings, env: &mut Env) -> io::Result<Vec<PathBuf>> {
    let packages = cache.join("packages");
    let scratch = if needs.fetching { packages.clone() } else { needs.temp.join("cache") };
    set(env, "CARGO_HOME", cache.join("cargo"));
    STORES.iter().for_each(|(name, folder)| set(env, name, packages.join(folder)));
    keep_scratch_in(&scratch, env);
    // A hard link from the workspace would be a way to write into the cache.
    set(env, "UV_LINK_MODE", "copy");
    set(env, "npm_config_package_import_method", "clone-or-copy");
    // On macOS a hidden file answers with an error that git takes as fatal.
    set(env, "GIT_CONFIG_GLOBAL", "/dev/null");
    if cfg!(target_os = "macos") {
        // Without a cache that it can write, each call of Apple's `cc` or `git` takes seconds.
        set(env, "xcrun_db", needs.temp.join("xcrun_db"));
    }

    let in_home =
        |name: &str| machine::user_home(settings.env).map(|home| home.join(name)).filter(|path| path.is_dir());
    let mut default = |name: &str, folder: Option<PathBuf>| {
        folder.filter(|_| !env.contains_key(name)).into_iter().for_each(|folder| set(env, name, folder));
    };
    // Playwright would look for the user's browsers under the cache folder that was just moved.
    default("PLAYWRIGHT_BROWSERS_PATH", in_home(".cache/ms-playwright"));
    default("UV_PYTHON_INSTALL_DIR", in_home(".local/share/uv/python").or(Some(packages.join("python"))));
    // An engine may give its commands another home.
    default("RUSTUP_HOME", in_home(".rustup"));
    default("PYENV_ROOT", in_home(".pyenv"));

    for folder in FOLDERS {
        fs::create_dir_all(cache.join(folder))?;
    }
    for lock in LOCKS.iter().map(|lock| cache.join(lock)).filter(|lock| !lock.exists()) {
        fs::File::create(lock)?;
    }
    // Every job needs these, because a mirror's address decides where in the cache its crates lie.
    let (config, wanted) = (cache.join("cargo/config.toml"), settings.cargo());
    if machine::read_small(&config).unwrap_or_default() != wanted {
        let fresh = tempfile::NamedTempFile::new_in(cache)?;
        fs::write(&fresh, wanted)?;
        fresh.persist(config)?;
    }
    Ok(FOLDERS.iter().chain(LOCKS).map(|part| cache.join(part)).collect())
}
