//! The sandbox on Linux: an empty root, with the system's folders and the job's own mounted into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use agentloop_protocol::system::{LINUX, ROOT_SECRETS};
use agentloop_protocol::{Confinement, Env, Error, Result, Spawn};

use super::{Access, rules, word};
use crate::machine;

/// Often a link into `/run`.
const RESOLVER: &str = "/etc/resolv.conf";

pub fn find(confinement: &Confinement, dir: &Path, env: &Env) -> Result<PathBuf> {
    let writable: Vec<_> = confinement.writable.iter().filter_map(|path| machine::canonical(path).ok()).collect();
    // The workspace counts even when this job only reads it: an earlier one wrote it.
    let planted = |path: &Path| {
        path.starts_with(dir) || confinement.writable.iter().chain(&writable).any(|folder| path.starts_with(folder))
    };
    let mut folders = machine::path_entries(machine::var(env, "PATH")).filter(|folder| !planted(folder));
    let found = folders.find_map(|folder| {
        let program = which::which(folder.join("bwrap")).ok()?;
        machine::canonical(&program).ok().filter(|program| !planted(program))
    });
    found.ok_or_else(|| {
        let managers = [("dnf", "dnf install"), ("pacman", "pacman -S"), ("zypper", "zypper in"), ("apk", "apk add")];
        let manager = managers.iter().find(|(name, _)| machine::find(name, env).is_some());
        let install = manager.map_or("apt install", |(_, install)| install);
        let remedy = format!("Run `sudo {install} bubblewrap socat`.");
        Error::unavailable("The sandbox needs bubblewrap, and `bwrap` is not on PATH.", remedy)
    })
}

/// What to do when bubblewrap is there but fails.
pub fn remedy(program: &Path) -> String {
    let setting = |name| std::fs::read_to_string(Path::new("/proc/sys").join(name)).unwrap_or_default();
    if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        format!(
            "AppArmor keeps it from making user namespaces. Run `echo 'abi <abi/4.0>, profile bwrap {} \
             flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor`.",
            program.display()
        )
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "Allow user namespaces: run `sudo sysctl kernel.unprivileged_userns_clone=1`.".into()
    } else {
        "Allow user namespaces: run `sudo sysctl user.max_user_namespaces=16384`. In a container that forbids them and \
         is itself your boundary, set \"sandbox\": \"off\" in config.json."
            .into()
    }
}

pub fn arguments(spawn: &Spawn, confinement: &Confinement) -> Result<Vec<String>> {
    let mut confinement = confinement.clone();
    #[cfg(unix)]
    let is_root = rustix::process::geteuid().is_root();
    #[cfg(not(unix))]
    let is_root = false;
    confinement.hidden.extend(ROOT_SECRETS.iter().filter(|_| is_root).map(PathBuf::from));
    let system: Vec<_> = LINUX.iter().copied().chain(confinement.network.then_some(RESOLVER)).collect();
    let rules = rules(&confinement, &system);
    let home = machine::user_home(&spawn.env).and_then(|home| machine::canonical(&home).ok());

    let mut args: Vec<String> = Vec::new();
    let mut add = |words: &[&str]| args.extend(words.iter().map(|word| word.to_string()));
    // Root keeps its capabilities unless told otherwise, and could unmount whatever covers a hidden folder.
    add(&["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]);
    if confinement.network {
        add(&["--share-net"]);
    }
    let mut mounted = BTreeMap::new();
    // It would cover the private folders that come next.
    if let Some((root, access)) = rules.first().filter(|(path, access)| path == "/" && *access != Access::Hide) {
        add(&[if *access == Access::Write { "--bind" } else { "--ro-bind" }, "/", "/"]);
        mounted.insert(root.as_path(), *access);
    }
    add(&["--proc", "/proc", "--dev", "/dev"]);
    for private in ["/tmp", "/var/tmp", "/run"] {
        add(&["--tmpfs", private]);
        mounted.insert(Path::new(private), Access::Hide);
    }

    let mut sealed = if mounted.contains_key(Path::new("/")) { vec![] } else { vec!["/".to_owned()] };
    for (index, (path, access)) in rules.iter().enumerate().filter(|(_, (path, _))| path != "/") {
        let (name, around) = (word(path)?, access_at(&mounted, path));
        let holds_more = rules.get(index + 1).is_some_and(|(next, _)| next.starts_with(path));
        if around == Access::Write && *access != Access::Write {
            // A mount point cannot be renamed. Renaming a folder on the way would hide this path from later jobs' rules.
            let on_the_way: Vec<_> = path.ancestors().skip(1).take_while(|up| !mounted.contains_key(up)).collect();
            for folder in on_the_way.into_iter().rev() {
                add(&["--bind", &word(folder)?, &word(folder)?]);
                mounted.insert(folder, Access::Write);
            }
        }
        match access {
            Access::Write => add(&["--bind", &name, &name]),
            Access::Read if around == Access::Read => continue,
            Access::Read => add(&["--ro-bind", &name, &name]),
            // Programs expect to write under their home. What they write there goes with the job.
            Access::Hide if home.as_ref() == Some(path) => add(&["--tmpfs", &name]),
            // Covering what is not there would only give its name away.
            Access::Hide if around == Access::Hide && (!holds_more || mounted.contains_key(&**path)) => continue,
            Access::Hide if !path.is_dir() => add(&["--ro-bind", "/dev/null", &name]),
            Access::Hide => {
                add(&["--tmpfs", &name]);
                sealed.push(name);
            }
        }
        mounted.insert(path, *access);
    }

    // Mounts lie at their real paths, while scripts and variables may name them through links, as `/bin/sh` does.
    let named = spawn.env.values().flat_map(|value| machine::path_entries(Some(value)));
    let named = named.chain(system.iter().map(PathBuf::from)).chain([spawn.dir.clone(), spawn.program.clone()]);
    let named: BTreeSet<_> = named.chain(confinement.readable).chain(confinement.writable).collect();
    let is_mounted = |path: &Path| {
        machine::canonical(path)
            .is_ok_and(|real| access_at(&mounted, &real) != Access::Hide || mounted.contains_key(&*real))
    };
    let reachable = named.iter().filter(|path| path.is_absolute() && is_mounted(path));
    let links: BTreeMap<_, _> = reachable.flat_map(|path| machine::trace(path).1).collect();
    for (link, target) in links {
        let is_private =
            link.starts_with("/dev") || link.starts_with("/proc") || mounted.keys().any(|at| at.starts_with(&link));
        if access_at(&mounted, &link) == Access::Hide && !is_private {
            add(&["--symlink", &word(&target)?, &word(&link)?]);
        }
    }
    for folder in sealed {
        add(&["--remount-ro", &folder]);
    }
    add(&["--chdir", &word(&spawn.dir)?]);
    Ok(args)
}

fn access_at(mounted: &BTreeMap<&Path, Access>, path: &Path) -> Access {
    path.ancestors().find_map(|folder| mounted.get(folder)).copied().unwrap_or(Access::Hide)
}
