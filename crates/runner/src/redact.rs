//! Keeping secrets and this machine's paths out of what leaves it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use agentloop_state::transcript::Cutter;
use serde_json::Value;

use crate::{Runner, lock};

/// Enough for the further parts that go with a folder, such as a run's id and a worktree's name.
const DEEPER_BYTES: usize = 40;

#[derive(Default)]
pub(crate) struct Redactor {
    /// Longest first, so that a folder goes before the one that holds it.
    rules: Mutex<Arc<Vec<Rule>>>,
}

#[derive(Clone)]
struct Rule {
    find: String,
    with: String,
    /// For a folder: how many further parts of the path go with it.
    folder: Option<usize>,
}

impl Redactor {
    pub fn secret(&self, secret: &str) {
        self.add(Rule { find: secret.into(), with: "<secret>".into(), folder: None });
    }

    /// Shows `folder`, with the next `deeper` parts of a path, as `with`.
    pub fn folder(&self, folder: &Path, deeper: usize, with: &str) {
        if folder.parent().is_some() {
            let native = folder.to_string_lossy();
            for find in spellings(&native) {
                self.add(Rule { find, with: with.into(), folder: Some(deeper) });
            }
        }
    }

    /// Shows `folder` as its last part.
    pub fn project(&self, folder: &Path) {
        self.folder(folder, 0, &crate::projects::name_of(folder));
    }

    fn add(&self, rule: Rule) {
        let mut rules = lock(&self.rules);
        if rules.iter().all(|known| known.find != rule.find) {
            let at = rules.partition_point(|known| known.find.len() >= rule.find.len());
            Arc::make_mut(&mut rules).insert(at, rule);
        }
    }

    /// Moves a cut in a text back until it parts no secret or path, which could then no longer be found.
    pub fn cutter(&self) -> Cutter {
        let rules = lock(&self.rules).clone();
        Box::new(move |text, at| {
            let starts = rules.iter().filter_map(|rule| {
                let from = text.floor_char_boundary(at.saturating_sub(rule.find.len() + DEEPER_BYTES));
                text[from..text.ceil_char_boundary(at + rule.find.len())].find(&rule.find).map(|found| from + found)
            });
            starts.filter(|start| *start > 0).fold(at, usize::min)
        })
    }

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let rules = lock(&self.rules).clone();
        let has_path = text.contains(['/', '\\']);
        let fitting = rules.iter().filter(|rule| rule.find.len() <= text.len() && (has_path || rule.folder.is_none()));
        fitting.fold(text.into(), |text, rule| if text.contains(&rule.find) { rule.apply(&text).into() } else { text })
    }
}

/// A path as programs print it: plain, in a URL, in JSON, as Python's bytes and as a shell word.
fn spellings(path: &str) -> [String; 7] {
    let (slashed, doubled) = (path.replace('\\', "/"), path.replace('\\', "\\\\"));
    let escaped = |text: &str, escape: fn(char) -> String| -> String {
        text.chars().map(|c| if c.is_ascii() { c.into() } else { escape(c) }).collect()
    };
    [
        escaped(&slashed.replace(' ', "%20"), |c| c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect()),
        escaped(&doubled, |c| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()),
        escaped(&doubled, |c| c.to_string().as_bytes().escape_ascii().to_string()),
        path.replace(' ', "\\ "),
        slashed,
        doubled,
        path.into(),
    ]
}

/// ASCII only, since Chinese and Japanese put no space after a path.
fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

impl Rule {
    fn apply(&self, text: &str) -> String {
        let Some(deeper) = self.folder else { return text.replace(&self.find, &self.with) };
        // A short path such as `/root` is also a common tail of relative ones. A longer one is ours wherever it stands.
        let short = self.find.matches(['/', '\\']).count() == 1;
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, mut after)) = rest.split_once(&self.find) {
            out += before;
            if after.starts_with(is_name) || (short && out.ends_with(|c| is_name(c) || c == '.')) {
                out += &self.find;
            } else {
                out += &self.with;
                for _ in 0..deeper {
                    after = after.strip_prefix(['/', '\\']).map_or(after, |part| part.trim_start_matches(is_name));
                }
            }
            rest = after;
        }
        out + rest
    }
}

impl Runner {
    /// Replaces tokens and this machine's paths.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.redactor.apply(text)
    }

    /// Redacts every string in `value`.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(redacted) = self.redact(text) {
                    *text = redacted;
                }
            }
            Value::Array(values) => values.iter_mut().for_each(|value| self.redact_json(value)),
            Value::Object(values) => values.values_mut().for_each(|value| self.redact_json(value)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_shrink_to_names_and_lookalikes_stay() {
        let redactor = Redactor::default();
        redactor.folder(Path::new("/ann"), 0, "~");
        redactor.folder(Path::new("/ann/.al/work/runs"), 2, ".");
        redactor.project(Path::new("/ann/code/shop"));
        redactor.folder(Path::new("/Zoë B"), 0, "z");
        redactor.secret("s3cret");
        for (given, shown) in [
            ("at /ann/.al/work/runs/abc/slot-1/src/a.rs:3", "at ./src/a.rs:3"),
            ("cc -I/ann/code/shop/inc file:///ann/x", "cc -Ishop/inc file://~/x"),
            ("/ann/code/shopping /annex src/ann/a", "~/code/shopping /annex src/ann/a"),
            ("?key=s3cret&", "?key=<secret>&"),
            ("在/ann/.al/work/runs/abc/main中没有通过", "在.中没有通过"),
            (r"file:///Zo%C3%AB%20B/a /Zo\u00eb B/a /Zo\xc3\xab B/a /Zoë\ B/a", "file://z/a z/a z/a z/a"),
        ] {
            assert_eq!(redactor.apply(given), shown);
        }
        let text = format!("{0}s3cret{0}", "é".repeat(50));
        assert_eq!([50, 102, 200].map(|at| redactor.cutter()(&text, at)), [50, 100, 200]);
    }
}
