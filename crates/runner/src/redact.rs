//! Keeping secrets and this machine's paths out of what leaves it.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::{Runner, lock};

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
            for find in [native.replace('\\', "/"), native.replace('\\', "\\\\"), native.into_owned()] {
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

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let rules = lock(&self.rules).clone();
        let has_path = text.contains(['/', '\\']);
        let fitting = rules.iter().filter(|rule| rule.find.len() <= text.len() && (has_path || rule.folder.is_none()));
        fitting.fold(text.into(), |text, rule| if text.contains(&rule.find) { rule.apply(&text).into() } else { text })
    }
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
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
        redactor.secret("s3cret");
        for (given, shown) in [
            ("at /ann/.al/work/runs/abc/slot-1/src/a.rs:3", "at ./src/a.rs:3"),
            ("cc -I/ann/code/shop/inc file:///ann/x", "cc -Ishop/inc file://~/x"),
            ("/ann/code/shopping /annex src/ann/a", "~/code/shopping /annex src/ann/a"),
            ("?key=s3cret&", "?key=<secret>&"),
        ] {
            assert_eq!(redactor.apply(given), shown);
        }
    }
}
