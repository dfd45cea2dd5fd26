//! The allow-list of environment variables.

use std::path::PathBuf;

use agentloop_protocol::Env;

use super::{Needs, registries, set, toolchains};
use crate::machine::{find, path_entries, var};

const GENERAL: &str = "HOME LANG LANGUAGE LOGNAME SHELL TZ USER \
    AR ASDF_NODEJS_VERSION ASDF_PYTHON_VERSION CARGO_BUILD_JOBS CC CFLAGS CGO_ENABLED CPPFLAGS CXX CXXFLAGS \
    DEVELOPER_DIR GOTOOLCHAIN LDFLAGS MACOSX_DEPLOYMENT_TARGET NIX_LD PYENV_VERSION PYTHONUTF8 RBENV_VERSION \
    RUSTFLAGS RUSTUP_TOOLCHAIN RUST_BACKTRACE SDKROOT";
const WINDOWS: &str = "ALLUSERSPROFILE APPDATA CommonProgramFiles ComSpec HOMEDRIVE HOMEPATH INCLUDE LIB LIBPATH \
    LOCALAPPDATA NUMBER_OF_PROCESSORS OS PATHEXT PROCESSOR_ARCHITECTURE PSModulePath ProgramData ProgramFiles \
    ProgramFiles(x86) ProgramW6432 SystemDrive SystemRoot USERNAME USERPROFILE windir";
const SEARCH_PATHS: &str = "CPATH LD_LIBRARY_PATH LIBRARY_PATH NIX_LD_LIBRARY_PATH PKG_CONFIG_PATH";
/// Where the user's own caches are. A confined job gets agentloop's in their place.
const CACHES: &str = "CARGO_HOME COREPACK_HOME GOMODCACHE GOPATH XDG_CACHE_HOME";
const PROXIES: &str = "ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy http_proxy https_proxy no_proxy";
/// These name files or folders, which must then be readable.
const CERTIFICATES: &str = "CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS \
    NPM_CONFIG_CAFILE PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE npm_config_cafile";
const REGISTRIES: &str = "CARGO_HTTP_PROXY COREPACK_INTEGRITY_KEYS COREPACK_NPM_REGISTRY GOINSECURE GONOPROXY \
    GONOSUMDB GOPRIVATE GOPROXY GOSUMDB NPM_CONFIG_REGISTRY PIP_DEFAULT_TIMEOUT PIP_EXTRA_INDEX_URL PIP_FIND_LINKS \
    PIP_INDEX_URL PIP_NO_INDEX PIP_TRUSTED_HOST UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL \
    UV_NATIVE_TLS YARN_NPM_REGISTRY_SERVER YARN_REGISTRY npm_config_registry";

const ALWAYS: &[(&str, &str)] = &[
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("POETRY_KEYRING_ENABLED", "false"),
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    // Python trusts a cached module by size and whole seconds, which a quick revert can leave the same.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("TERM", "dumb"),
    ("npm_config_update_notifier", "false"),
];
/// Tools then use what setup fetched, or fail at once, instead of retrying a network that is not there.
pub const OFFLINE: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOPROXY", "off"),
    ("PIP_RETRIES", "0"),
    ("UV_NO_SYNC", "1"),
    ("UV_OFFLINE", "1"),
    ("YARN_ENABLE_NETWORK", "0"),
    ("npm_config_offline", "true"),
];

pub fn allowed(daemon: &Env, needs: &Needs) -> Env {
    let online = needs.network || needs.fetching || !needs.confined;
    let lists = [
        (GENERAL, true),
        (toolchains::ROOTS, true),
        (WINDOWS, cfg!(windows)),
        (CACHES, !needs.confined),
        (PROXIES, online),
        (CERTIFICATES, online),
        (REGISTRIES, online),
    ];
    let names = lists.iter().filter(|(_, wanted)| *wanted).flat_map(|(list, _)| list.split_whitespace());
    let is_pattern =
        |name: &&str| name.starts_with("LC_") || (name.starts_with("CARGO_REGISTRIES_") && name.ends_with("_INDEX"));
    let mut env = pick(daemon, names.chain(daemon.keys().map(String::as_str).filter(is_pattern)));

    let mut set_list = |name: &str, first: Vec<PathBuf>, last: Option<PathBuf>| {
        // A folder whose name holds the separator cannot be on a list.
        let entries = first.into_iter().filter(|entry| std::env::join_paths([entry]).is_ok());
        match std::env::join_paths(entries.chain(path_entries(var(daemon, name))).chain(last)) {
            Ok(list) if !list.is_empty() => set(&mut env, name, list),
            _ => {}
        }
    };
    let scripts = if cfg!(windows) { "Scripts" } else { "bin" };
    let own = [(".venv", scripts), ("venv", scripts), ("node_modules", ".bin")];
    // A member of a workspace has its tools at the workspace's head.
    let above = needs.dir.ancestors().skip(1).take_while(|folder| folder.starts_with(needs.top));
    let folders = [needs.dir].into_iter().chain(above);
    let installed = folders.flat_map(|dir| own.map(|(folder, bin)| dir.join(folder).join(bin)));
    set_list("PATH", installed.collect(), git_shell_folder(daemon));
    SEARCH_PATHS.split_whitespace().for_each(|name| set_list(name, Vec::new(), None));

    for name in ["TMPDIR", "TMP", "TEMP"] {
        set(&mut env, name, needs.temp);
    }
    for (name, value) in ALWAYS.iter().chain(if online { &[] } else { OFFLINE }) {
        set(&mut env, name, value);
    }
    env
}

/// Git for Windows brings an `sh`, but leaves it off `PATH`.
fn git_shell_folder(env: &Env) -> Option<PathBuf> {
    let git = cfg!(windows).then(|| find("git", env))??;
    git.ancestors().skip(2).take(2).map(|root| root.join("bin")).find(|bin| bin.join("sh.exe").is_file())
}

/// What a service must take over from the user's shell to find the same tools, settings and network. No secret is here.
pub fn lasting(shell: &Env) -> Env {
    const ENGINES: &str = "CLAUDE_CONFIG_DIR CODEX_HOME PATH XDG_CONFIG_HOME XDG_DATA_HOME";
    let lists = [GENERAL, toolchains::ROOTS, SEARCH_PATHS, CACHES, PROXIES, CERTIFICATES, REGISTRIES, ENGINES];
    pick(shell, lists.iter().flat_map(|list| list.split_whitespace()))
}

fn pick<'a>(env: &Env, names: impl Iterator<Item = &'a str>) -> Env {
    names.filter_map(|name| Some((name.to_owned(), registries::without_logins(var(env, name)?)))).collect()
}

/// The certificates, wheels and libraries that the variables of `env` name.
pub fn files(env: &Env) -> impl Iterator<Item = PathBuf> {
    let names = CERTIFICATES.split_whitespace().chain(SEARCH_PATHS.split_whitespace()).chain(["PIP_FIND_LINKS"]);
    names.flat_map(|name| path_entries(var(env, name)))
}
