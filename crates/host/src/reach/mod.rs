//! What agents' code may touch and which variables it gets, decided once for checks and for engines.

mod caches;
mod refetch;
mod registries;
mod toolchains;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agentloop_protocol::{Confinement, Env, Site};

pub(crate) use variables::lasting as lasting_variables;

use self::toolchains::Toolchains;
use crate::machine;

#[derive(Clone, Debug)]
pub struct Reach {
    env: Env,
    agentloop_home: PathBuf,
}

/// What one job needs beyond toolchains. Paths that do not exist yet are left out.
#[derive(Clone, Debug)]
pub struct Needs<'a> {
    /// The working directory. It is writable unless `readable` or `writable` covers it.
    pub dir: &'a Path,
    /// The root of the repository that holds `dir`. Programs that are installed between the two come first on `PATH`.
    pub top: &'a Path,
    pub temp: &'a Path,
    pub writable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub network: bool,
    /// Setup: the network, the user's registry settings and a writable package cache.
    pub fetching: bool,
    pub denied_ports: Vec<u16>,
    pub confined: bool,
}

impl Reach {
    pub fn new(daemon_env: &Env, agentloop_home: &Path) -> Self {
        Self { env: daemon_env.clone(), agentloop_home: agentloop_home.to_owned() }
    }

    /// The site's `PATH` starts with folders of the workspace, so only confined code may look programs up on it.
    pub fn site(&self, needs: Needs) -> Site {
        let mut env = variables::allowed(&self.env, &needs);
        let confinement = needs.confined.then(|| self.confinement(&needs, &mut env));
        Site { dir: needs.dir.to_owned(), temp: needs.temp.to_owned(), env, confinement }
    }

    fn cache(&self) -> PathBuf {
        self.agentloop_home.join("work").join("cache")
    }

    fn confinement(&self, needs: &Needs, env: &mut Env) -> Confinement {
        let network = needs.network || needs.fetching;
        let workspaces = real(needs.writable.iter().map(PathBuf::as_path).chain([needs.dir]));
        // An agent may have swapped a path in its workspace for a link to something that it must not have.
        let honest = |path: &&PathBuf| {
            let (end, links) = machine::trace(path);
            let mut passed = workspaces.iter().filter(|folder| links.iter().any(|(link, _)| link.starts_with(folder)));
            passed.all(|folder| end.starts_with(folder))
        };
        let mut writable = real(needs.writable.iter().filter(honest));
        let mut readable = real(needs.readable.iter().filter(honest));
        let dir = real([needs.dir]);
        if !dir.iter().any(|dir| inside(dir, &writable) || inside(dir, &readable)) {
            writable.extend(dir.iter().cloned());
        }
        writable.extend(real([needs.temp]));

        // A service account's home may be `/`, which holds the system too.
        let home = real(machine::user_home(&self.env)).into_iter().find(|home| home.parent().is_some());
        let mut hidden = &real(&needs.hidden) - &dir;
        hidden.retain(|folder| folder.parent().is_some());
        hidden.extend(real([&self.agentloop_home]));
        let holds_home = |folder: &&PathBuf| home.as_ref().is_some_and(|home| home.starts_with(folder));
        let projects = hidden.iter().filter(|folder| !holds_home(folder)).chain(&writable).chain(&dir);
        let toolchains = Toolchains { home: home.as_deref(), closed: projects.cloned().collect() };
        let tools = toolchains.find(&self.env, variables::files(env));
        hidden.extend(home.iter().filter(|home| !readable.contains(*home) && !writable.contains(*home)).cloned());
        hidden.extend(real(tools.iter().flat_map(|tool| toolchains::CREDENTIALS.iter().map(|name| tool.join(name)))));

        let settings = registries::Settings { env: &self.env, opened: &readable };
        let cache = self.cache();
        match caches::open(&cache, needs, &settings, env) {
            Ok(fillable) if needs.fetching => writable.extend(real(fillable)),
            Ok(_) => {}
            Err(error) => tracing::warn!("Could not prepare the package cache in {}: {error}.", cache.display()),
        }
        if needs.fetching
            && let Err(error) = settings.hand_over(needs.temp, env)
        {
            tracing::warn!("Could not pass the registry settings on to setup: {error}.");
        }
        readable.extend(tools.into_iter().chain(real([cache])));

        Confinement {
            writable: (&(&writable - &readable) - &hidden).into_iter().collect(),
            readable: (&readable - &hidden).into_iter().collect(),
            hidden: hidden.into_iter().collect(),
            network,
            denied_ports: needs.denied_ports.clone(),
        }
    }
}

/// Those of `paths` that exist, with links resolved.
fn real(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> BTreeSet<PathBuf> {
    paths.into_iter().filter_map(|path| machine::canonical(path.as_ref()).ok()).collect()
}

fn inside(path: &Path, folders: &BTreeSet<PathBuf>) -> bool {
    path.ancestors().any(|folder| folders.contains(folder))
}

fn set(env: &mut Env, name: &str, value: impl AsRef<std::ffi::OsStr>) {
    env.insert(name.into(), value.as_ref().to_string_lossy().into_owned());
}
