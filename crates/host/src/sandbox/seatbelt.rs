//! The sandbox on macOS: a profile that denies by default. In a profile, the last rule that matches decides.

use std::collections::BTreeSet;

use agentloop_protocol::{Confinement, Result, system};

use super::{Access, rules, word};

pub const PROGRAM: &str = "/usr/bin/sandbox-exec";
pub const REMEDY: &str = "Sandboxes do not nest on macOS: run `agentloop serve` from an ordinary terminal.";

pub fn arguments(confinement: &Confinement) -> Result<Vec<String>> {
    let mut profile = include_str!("base.sb").to_owned();
    if confinement.network {
        profile.push_str(include_str!("network.sb"));
    }
    for port in &confinement.denied_ports {
        profile.push_str(&format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n"));
        profile.push_str(&format!("(deny network-bind (local ip \"*:{port}\"))\n"));
    }

    // Paths go in as parameters, so that no name can be read as a rule.
    let mut args = Vec::new();
    let mut parameter = |path: &std::path::Path| {
        let name = format!("P{}", args.len());
        args.push(format!("-D{name}={}", word(path)?));
        Result::<_>::Ok(format!("(param \"{name}\")"))
    };
    let rules = rules(confinement, system::MACOS);
    for (path, access) in &rules {
        let inside = format!("(subpath {})", parameter(path)?);
        let (read, write) = match access {
            Access::Write => ("allow", "allow"),
            Access::Read => ("allow", "deny"),
            Access::Hide => ("deny", "deny"),
        };
        profile
            .push_str(&format!("({read} file-read* file-map-executable {inside})\n({write} file-write* {inside})\n"));
        if *access == Access::Write {
            profile.push_str(&format!("(allow network-bind network-inbound (local unix-socket {inside}))\n"));
            profile.push_str(&format!("(allow network-outbound (remote unix-socket {inside}))\n"));
        }
    }
    // Resolving a path looks at each folder on the way. Renaming one would carry a protected path out of its rule.
    let on_the_way: BTreeSet<_> = rules.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    for folder in on_the_way {
        let folder = format!("(literal {})", parameter(folder)?);
        profile.push_str(&format!("(allow file-read-metadata {folder})\n(deny file-write-unlink {folder})\n"));
    }
    args.extend(["-p".into(), profile]);
    Ok(args)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deeper_rules_come_later_and_names_stay_out_of_the_profile() {
        let root = tempfile::tempdir().unwrap();
        let home = crate::machine::canonical(root.path()).unwrap();
        let work = home.join("work (allow default)");
        std::fs::create_dir_all(work.join(".git")).unwrap();
        let confinement = Confinement {
            writable: vec![work.clone()],
            readable: vec![work.join(".git")],
            hidden: vec![home.clone()],
            network: false,
            denied_ports: vec![5757],
        };
        let args = arguments(&confinement).unwrap();
        let profile = args.last().unwrap();
        let position = |rule: &str, path: &std::path::Path| {
            let number = args.iter().position(|arg| arg.ends_with(&format!("={}", path.display()))).unwrap();
            profile.find(&format!("({rule} file-write* (subpath (param \"P{number}\")))")).unwrap()
        };
        assert!(position("deny", &home) < position("allow", &work));
        assert!(position("allow", &work) < position("deny", &work.join(".git")));
        assert!(profile.find("\"localhost:*\"").unwrap() < profile.find("\"localhost:5757\"").unwrap());
        assert!(!profile.contains("allow default") && !profile.contains("mDNSResponder"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }
}
