//! A job's confinement as a Codex permission profile.
//!
//! It is an allow-list, because in Codex a readable path under a denied one stays closed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_protocol::{Error, Result};

use crate::reach::{Reach, SYSTEM};

pub const NAME: &str = "agentloop";

pub fn args(reach: &Reach, network: bool) -> Result<Vec<String>> {
    let system = SYSTEM.iter().map(Path::new).filter(|path| path.is_dir() && !path.is_symlink());
    let mut access = BTreeMap::from([(PathBuf::from(":minimal"), "read")]);
    access.extend(system.map(|path| (path.into(), "read")));
    access.extend(reach.writable.iter().map(|path| (path.clone(), "write")));
    access.extend(reach.readable.iter().map(|path| (path.clone(), "read")));
    access.extend(reach.holes().into_iter().map(|path| (path, "deny")));

    let mut entries = Vec::new();
    for (path, access) in access {
        if let Some(name) =
            path.iter().map(|name| name.to_string_lossy()).find(|name| name.contains(['*', '?', '[', ']']))
        {
            let cause = format!("Codex's sandbox would read the name `{name}` as a pattern.");
            return Err(Error::invalid(cause, "Rename it without `*`, `?` and brackets, or use another engine."));
        }
        entries.push(format!("{}=\"{access}\"", quote(path.to_string_lossy())));
    }

    // With the network off, a command cannot even reach a server of its own. With it on behind a proxy that allows
    // no host, it gets a private loopback; local binding keeps HTTP clients from sending that to the proxy too.
    let mut overrides = vec![
        format!("default_permissions={}", quote(NAME)),
        format!("permissions.{NAME}.filesystem={{{}}}", entries.join(",")),
        format!("permissions.{NAME}.network={{enabled=true,allow_local_binding=true}}"),
        format!("features.network_proxy={}", !network),
    ];
    // The unelevated sandbox cannot restrict reads.
    overrides.extend(cfg!(windows).then(|| r#"windows.sandbox="elevated""#.into()));
    Ok(overrides.into_iter().flat_map(|text| ["-c".into(), text]).collect())
}

/// A TOML string. JSON's escapes are all TOML's, which also wants DEL escaped.
pub fn quote(text: impl AsRef<str>) -> String {
    serde_json::Value::from(text.as_ref()).to_string().replace('\u{7f}', r"\u007f")
}
