//! What agentloop's parts say to each other and to the outside: requests, views, jobs, config and errors.
//!
//! Tool schemas and the web page's TypeScript are generated from these types. Nothing here does I/O.

/// A struct as it travels: camelCase names, and unknown values left out.
macro_rules! record {
    ($($item:tt)*) => {
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, ts_rs::TS)]
        #[serde(rename_all = "camelCase")]
        #[ts(optional_fields)]
        $($item)*
    };
}

/// A record that comes from outside: it has a schema, and a name that it does not know is an error.
macro_rules! request {
    ($($item:tt)*) => {
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[derive(schemars::JsonSchema, ts_rs::TS)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[ts(optional_fields)]
        $($item)*
    };
}

/// A closed set of words. It displays as it is serialised.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident $body:tt) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[derive(schemars::JsonSchema, ts_rs::TS)]
        #[serde(rename_all = "camelCase")]
        pub enum $name $body

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}

mod config;
mod connector;
mod error;
mod evidence;
mod job;
mod launch;
pub mod limits;
mod message;
mod overview;
mod request;
mod run;
pub mod system;
pub mod text;
mod transcript;

pub use config::*;
pub use connector::*;
pub use error::*;
pub use evidence::*;
pub use job::*;
pub use launch::*;
pub use message::*;
pub use overview::*;
pub use request::*;
pub use run::*;
pub use transcript::*;

/// A time, in milliseconds since the Unix epoch.
pub type Millis = i64;
