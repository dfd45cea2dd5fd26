//! Reading `config.json`.

mod check;
mod roots;

use std::io::ErrorKind;
use std::path::Path;

use agentloop_protocol::{Config, Doing, Error, Result, decode};
use serde_json::Value;

pub use roots::{save_roots, wide_root};

use crate::home::Home;

/// The config, validated and with absolute paths. With no file, the defaults.
pub fn load(home: &Home) -> Result<Config> {
    parse(&read(&home.config_file())?, home)
}

fn read(file: &Path) -> Result<String> {
    let text = match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        bytes => crate::input::text(&bytes.doing(format_args!("read {}", file.display()))?, &file.display())?,
    };
    Ok(if text.trim().is_empty() { "{}\n".to_owned() } else { text })
}

fn parse(text: &str, home: &Home) -> Result<Config> {
    let checked = || {
        // Read twice: a `Value` forgives a repeated key, and a struct would take an array for an object.
        let not_json = |error| {
            let remedy = "JSON allows no comments or trailing commas, and a backslash is written `\\\\`.";
            Error::invalid(format!("It is not valid JSON: {error}."), remedy)
        };
        if !serde_json::from_str::<Value>(text).map_err(not_json)?.is_object() {
            return Err(Error::invalid("It is not a JSON object.", "Put the settings between `{` and `}`."));
        }
        let mut config: Config = decode(&mut serde_json::Deserializer::from_str(text))?;
        check::values(&config)?;
        check::engine_names(&config)?;
        check::paths(&mut config, home)?;
        Ok(config)
    };
    checked().map_err(|error| Error { cause: format!("{}: {}", home.config_file().display(), error.cause), ..error })
}
