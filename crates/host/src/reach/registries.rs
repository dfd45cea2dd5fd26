//! The user's mirrors and proxies, copied out of their settings files without the logins that stand beside them.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use agentloop_protocol::Env;
use toml::{Table, Value};

use super::{inside, real, set};
use crate::machine::{self, var};

const NPM_KEYS: &str = "https-proxy legacy-peer-deps ignore-scripts noproxy proxy registry strict-ssl";
const PIP_KEYS: &str = "extra-index-url index-url proxy timeout trusted-host";
/// Dotted paths, where `*` is any name. An array is as deep as its tables.
const CARGO_KEYS: &str = "http.check-revoke http.multiplexing http.proxy http.timeout net.retry registries.*.index \
    registries.*.protocol source.*.registry source.*.replace-with";
const UV_KEYS: &str = "extra-index-url index-strategy index-url index.default index.explicit index.name index.url \
    native-tls";

pub struct Settings<'a> {
    pub env: &'a Env,
    /// A settings file that the user made readable is used as it is, logins and all.
    pub opened: &'a BTreeSet<PathBuf>,
}

impl Settings<'_> {
    pub fn cargo(&self) -> String {
        let home = var(self.env, "CARGO_HOME").map(PathBuf::from).or_else(|| self.in_home(".cargo"));
        let text = home
            .and_then(|home| ["config", "config.toml"].iter().find_map(|name| machine::read_small(&home.join(name))));
        filter_toml(&text.unwrap_or_default(), CARGO_KEYS)
    }

    /// Writes the settings of npm, pip and uv into `temp`, and points `env` at them.
    pub fn hand_over(&self, temp: &Path, env: &mut Env) -> io::Result<()> {
        let pip = [".config/pip/pip.conf", "Library/Application Support/pip/pip.conf", ".pip/pip.conf"];
        let mut hand_over = |variable: &str, usual: &[&str], name: &str, filter: &dyn Fn(&str) -> String| {
            let named = var(self.env, variable).or_else(|| var(self.env, &variable.to_lowercase())).map(PathBuf::from);
            let mut candidates = named.into_iter().chain(usual.iter().filter_map(|name| self.in_home(name)));
            let Some((text, file)) = candidates.find_map(|file| Some((machine::read_small(&file)?, file))) else {
                return Ok(());
            };
            if let Some(opened) = real([file]).into_iter().find(|file| inside(file, self.opened)) {
                set(env, variable, opened);
                return Ok(());
            }
            // A new file under a new name: an earlier job may have left a link in this folder.
            let mut copy = tempfile::Builder::new().suffix(name).disable_cleanup(true).tempfile_in(temp)?;
            set(env, variable, copy.path());
            io::Write::write_all(&mut copy, filter(&text).as_bytes())
        };
        hand_over("NPM_CONFIG_USERCONFIG", &[".npmrc"], "-npmrc", &|text| filter_ini(text, NPM_KEYS))?;
        hand_over("PIP_CONFIG_FILE", &pip, "-pip.conf", &|text| filter_ini(text, PIP_KEYS))?;
        hand_over("UV_CONFIG_FILE", &[".config/uv/uv.toml"], "-uv.toml", &|text| filter_toml(text, UV_KEYS))
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        machine::user_home(self.env).map(|home| home.join(name))
    }
}

/// Takes `user:password@` out of every address in `text`.
pub fn without_logins(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let authority = piece.split(['/', ' ', '\t', '\n']).next().unwrap_or_default();
        clean.push_str("://");
        clean.push_str(&piece[authority.rfind('@').map_or(0, |at| at + 1)..]);
    }
    clean
}

/// Keeps headings, and the given keys with the addresses that continue them on further lines.
fn filter_ini(text: &str, keys: &str) -> String {
    let mut continues = false;
    let wanted = |line: &&str| {
        let key = line.split('=').next().unwrap_or_default().trim();
        let is_continuation = line.starts_with([' ', '\t']) && !line.contains('=') && !key.starts_with(['#', ';']);
        if !is_continuation {
            let key = key.strip_prefix('@').and_then(|scoped| scoped.split_once(':')).map_or(key, |(_, key)| key);
            continues = line.contains('=') && keys.split_whitespace().any(|wanted| wanted == key.replace('_', "-"));
        }
        continues || (line.starts_with('[') && line.trim_end().ends_with(']'))
    };
    text.lines().filter(wanted).map(|line| without_logins(line) + "\n").collect()
}

fn filter_toml(text: &str, keys: &str) -> String {
    fn keep(value: &Value, paths: &[&str]) -> Option<Value> {
        match value {
            Value::Table(table) => {
                let entries = table.iter().filter_map(|(key, value)| {
                    let steps = paths.iter().map(|path| path.split_once('.').unwrap_or((path, "")));
                    let rest: Vec<_> =
                        steps.filter(|(step, _)| step == key || *step == "*").map(|step| step.1).collect();
                    Some((key.clone(), keep(value, &rest)?))
                });
                Some(entries.collect::<Table>()).filter(|kept| !kept.is_empty()).map(Value::Table)
            }
            Value::Array(values) => Some(values.iter().filter_map(|value| keep(value, paths)).collect::<Vec<_>>())
                .filter(|kept| !kept.is_empty())
                .map(Value::Array),
            _ if !paths.contains(&"") => None,
            Value::String(text) => Some(Value::String(without_logins(text))),
            other => Some(other.clone()),
        }
    }
    let paths: Vec<_> = keys.split_whitespace().collect();
    let kept = text.parse().ok().and_then(|table| keep(&Value::Table(table), &paths));
    kept.as_ref().and_then(Value::as_table).map(Table::to_string).unwrap_or_default()
}
