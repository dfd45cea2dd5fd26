//! The one error type: a stable code, what went wrong, and what to do about it.

use macro_rules_attribute::apply;
use serde::{Deserialize, Deserializer, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[apply(words)]
pub enum Code {
    /// The request itself is wrong.
    Invalid,
    NotFound,
    /// The caller may not reach that.
    Forbidden,
    /// Right in itself, but not in the present state of a run or a repository.
    Conflict,
    /// Past a stated limit.
    Limit,
    /// Something that this machine must provide is missing.
    Unavailable,
    #[default]
    Internal,
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::Conflict => 409,
            Self::Limit => 413,
            Self::Internal => 500,
            Self::Unavailable => 503,
        }
    }
}

/// `cause` and `remedy` are whole sentences.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS, thiserror::Error)]
#[error("{cause} {remedy}")]
#[ts(rename = "ApiError")]
pub struct Error {
    pub code: Code,
    pub cause: String,
    pub remedy: String,
}

impl Error {
    pub fn new(code: Code, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { code, cause: cause.into(), remedy: remedy.into() }
    }

    pub fn invalid(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Code::Invalid, cause, remedy)
    }

    pub fn conflict(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Code::Conflict, cause, remedy)
    }

    pub fn unavailable(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, cause, remedy)
    }

    pub fn bad_cursor() -> Self {
        Self::invalid("`cursor` is not one that a page gave.", "Pass it unchanged, or leave it out for the first page.")
    }

    /// `action` completes "Could not ...".
    pub fn internal(action: impl std::fmt::Display, source: impl std::fmt::Display) -> Self {
        let cause = format!("Could not {action}: {}.", source.to_string().trim().trim_end_matches('.'));
        Self::new(Code::Internal, cause, "Fix that and try again; `agentloop doctor` checks this machine.")
    }
}

/// Names the action that a foreign error broke.
pub trait Doing<T> {
    /// `action` completes "Could not ...".
    fn doing(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Doing<T> for Result<T, E> {
    fn doing(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|source| Error::internal(action, source))
    }
}

/// serde's names for what it expected, and ours.
const TYPE_NAMES: [(&str, &str); 8] = [
    ("i64", "a whole number"),
    ("u16", "a whole number up to 65535"),
    ("u32", "a whole number from 0"),
    ("u64", "a whole number from 0"),
    ("usize", "a whole number from 0"),
    ("f64", "a number"),
    ("a sequence", "a list"),
    ("a map", "an object"),
];

/// Reads outside input, such as a `serde_json::Value`. An error names the field at fault.
pub fn decode<'de, T: Deserialize<'de>>(input: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(input).map_err(|error| {
        let plain =
            |text: String, (rust, words)| text.replace(&format!("expected {rust}"), &format!("expected {words}"));
        let problem = TYPE_NAMES.into_iter().fold(error.inner().to_string(), plain);
        let problem = crate::text::head(&problem, 1000);
        let cause = match error.path().to_string().as_str() {
            "." | "?" => format!("The input is not valid: {problem}."),
            path => format!("`{}` is not valid: {problem}.", crate::text::head(path, 200)),
        };
        Error::invalid(cause, "Correct it and try again.")
    })
}
