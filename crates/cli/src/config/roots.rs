//! Adding project roots to `config.json`, leaving the rest of its text as the user wrote it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_host::machine;
use agentloop_protocol::{Doing, Result};
use serde_json::value::RawValue;

use crate::home::{Home, resolve};

/// Saves those of `roots` that the file lacks.
pub fn save_roots(home: &Home, roots: &[PathBuf]) -> Result<()> {
    // Through any link, so that a file which is kept with the user's dotfiles stays there.
    let file = resolve(&home.config_file(), &home.dir, &home.env);
    let before = super::read(&file)?;
    let mut text = before.clone();
    for root in roots {
        if !super::parse(&text, home)?.project_roots.contains(root) {
            text = with_root(&text, root).doing(format_args!("add {} to the config", root.display()))?;
        }
    }
    if text == before {
        return Ok(());
    }
    super::parse(&text, home)?;
    std::fs::create_dir_all(&home.dir).doing(format_args!("create {}", home.dir.display()))?;
    agentloop_runner::write_atomically(&file, text.as_bytes())
}

/// For a root that holds far more than projects: what it opens to chat, and how to take that back.
pub fn wide_root(home: &Home, root: &Path) -> Option<(String, String)> {
    let own = machine::user_home(&home.env).map(|own| resolve(&own, &home.dir, &home.env));
    let what = match own {
        _ if root.parent().is_none() => "the whole disk",
        Some(own) if own.starts_with(root) => "all of your home folder",
        _ => return None,
    };
    let reach = format!(
        "{}, which holds {what}: chat can read, and run agents in, every folder there but the hidden ones, \
         documents and downloads included",
        root.display()
    );
    let removal = format!(
        "To remove it, delete it from `projectRoots` in {}, and run `agentloop serve --restart`.",
        home.config_file().display()
    );
    Some((reach, removal))
}

/// `text` is a valid config.
fn with_root(text: &str, root: &Path) -> serde_json::Result<String> {
    let root = serde_json::to_string(root)?;
    let keys: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    let (at, addition) = match keys.get("projectRoots").map(|list| list.get()) {
        Some(list) => {
            let entries = list[..list.len() - 1].trim_end();
            let at = list.as_ptr().addr() - text.as_ptr().addr() + entries.len();
            (at, if entries == "[" { root } else { format!(", {root}") })
        }
        None => {
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let at = text.find('{').map_or(0, |brace| brace + 1);
            (at, format!("{newline}  \"projectRoots\": [{root}]{}", if keys.is_empty() { newline } else { "," }))
        }
    };
    Ok([&text[..at], &addition, &text[at..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_list_changes() {
        for (before, after) in [
            ("{}\n", "{\n  \"projectRoots\": [\"/a\\\"b\"]\n}\n"),
            ("{\r\n  \"z\": 1.50\r\n}", "{\r\n  \"projectRoots\": [\"/a\\\"b\"],\r\n  \"z\": 1.50\r\n}"),
            (r#"{"z": "projectRoots", "projectRoots": [ ]}"#, r#"{"z": "projectRoots", "projectRoots": ["/a\"b" ]}"#),
            (
                "{\"projectRoots\": [\n \"~/é\"\n], \"a\": []}",
                "{\"projectRoots\": [\n \"~/é\", \"/a\\\"b\"\n], \"a\": []}",
            ),
        ] {
            assert_eq!(with_root(before, Path::new("/a\"b")).unwrap(), after);
        }
    }
}
