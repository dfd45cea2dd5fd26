//! What a config's types do not say: ranges, URLs and paths.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentloop_bridge::{check_tunnel, parse_origin};
use agentloop_engines::Registry;
use agentloop_protocol::{Config, Env, Error, Result};
use reqwest::Url;

use crate::home::{Home, absolute, resolve};

const MOST_CONCURRENT: usize = 256;
const WEEK_MINUTES: f64 = 7.0 * 24.0 * 60.0;

fn require(holds: bool, key: &str, problem: &str, remedy: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::invalid(format!("`{key}` {problem}."), remedy)) }
}

pub fn values(config: &Config) -> Result<()> {
    let slots = config.max_concurrent;
    let remedy = format!("Give a number from 1 to {MOST_CONCURRENT}.");
    require((1..=MOST_CONCURRENT).contains(&slots), "maxConcurrent", &format!("is {slots}"), &remedy)?;
    for (key, value, most) in [
        ("taskTimeoutMin", config.task_timeout_min, WEEK_MINUTES),
        ("idleTimeoutMin", config.idle_timeout_min, WEEK_MINUTES),
        ("checkTimeoutMin", config.check_timeout_min, WEEK_MINUTES),
        ("holdoutTimeoutSec", config.holdout_timeout_sec, WEEK_MINUTES * 60.0),
    ] {
        let remedy = format!("Give a number above 0, and at most {most} (a week).");
        require(value > 0.0 && value <= most, key, &format!("is {value}"), &remedy)?;
    }
    let port = config.dashboard_port;
    let apart = port == 0 || port != config.mcp_bridge.port;
    require(apart, "dashboardPort", "is the same as `mcpBridge.port`", "Give each its own port, or 0 for any.")?;

    if let Some(url) = &config.mcp_bridge.public_url {
        parse_origin("`mcpBridge.publicUrl`", url)?;
    }
    config.tunnel.as_ref().map(check_tunnel).transpose()?;
    if let Some(url) = &config.notify.webhook {
        // The URL is a secret, so the error does not repeat it.
        let web = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        require(web, "notify.webhook", "is not a web address", "Give one that starts with https://.")?;
    }
    let models = config.models.iter().map(|(engine, model)| (format!("models.{engine}"), Some(model)));
    for (key, text) in models.chain([("notify.command".to_owned(), config.notify.command.as_ref())]) {
        require(text.is_none_or(|text| !text.trim().is_empty()), &key, "is empty", "Fill it in, or remove the key.")?;
    }
    Ok(())
}

/// A misspelt engine's settings would otherwise be ignored in silence.
pub fn engine_names(config: &Config) -> Result<()> {
    let registry = Registry::new(config, &Env::new(), None);
    let keyed: [(&str, Vec<&String>); 4] = [
        ("defaultEngine", config.default_engine.iter().collect()),
        ("models", config.models.keys().collect()),
        ("enginePaths", config.engine_paths.keys().collect()),
        ("engineArgs", config.engine_args.keys().collect()),
    ];
    for (key, names) in keyed {
        let named = |error: Error| Error { cause: format!("`{key}`: {}", error.cause), ..error };
        names.into_iter().try_for_each(|name| registry.get(name).map(drop)).map_err(named)?;
    }
    Ok(())
}

/// Makes every path absolute. A relative one starts from the folder of `config.json`.
pub fn paths(config: &mut Config, home: &Home) -> Result<()> {
    let given = |key: &str, path: &Path| {
        let text = path.to_string_lossy();
        require(!text.trim().is_empty(), key, "holds an empty path", "Fill it in, or remove it.")?;
        // `"C:\temp\new"` is valid JSON, and holds a tab and a line break.
        let remedy = "Write a backslash as `\\\\`, or use `/`.";
        require(!text.contains(char::is_control), key, "holds a path with a control character", remedy)
    };
    let place = |key: &str, path: &mut PathBuf| {
        given(key, path)?;
        *path = resolve(path, &home.dir, &home.env);
        Ok::<_, Error>(())
    };
    let places = |key: &str, paths: &mut [PathBuf]| paths.iter_mut().try_for_each(|path| place(key, path));
    // A program's link is not followed: upgrades move its target, and shims go by the name that they are called.
    let program = |key: &str, path: &mut PathBuf| {
        given(key, path)?;
        if path.components().count() > 1 {
            *path = absolute(path, &home.dir, &home.env);
        }
        Ok::<_, Error>(())
    };

    config.roots_as_written = config.project_roots.iter().map(|root| absolute(root, &home.dir, &home.env)).collect();
    places("projectRoots", &mut config.project_roots)?;
    for (name, path) in &mut config.engine_paths {
        program(&format!("enginePaths.{name}"), path)?;
    }
    for (name, engine) in &mut config.engines {
        places(&format!("engines.{name}.readablePaths"), &mut engine.readable_paths)?;
        places(&format!("engines.{name}.writablePaths"), &mut engine.writable_paths)?;
        if let Some(first) = engine.command.first_mut() {
            let mut path = PathBuf::from(&first);
            program(&format!("engines.{name}.command"), &mut path)?;
            *first = path.to_string_lossy().into_owned();
        }
    }
    if let Some(tunnel) = &mut config.tunnel {
        tunnel.path.as_mut().map_or(Ok(()), |path| program("tunnel.path", path))?;
        places("tunnel.tokenFile", tunnel.token_file.as_mut_slice())?;
    }
    let mut projects = BTreeMap::new();
    for (mut folder, mut project) in std::mem::take(&mut config.projects) {
        let key = format!("projects.{}", folder.display());
        place("projects", &mut folder)?;
        places(&format!("{key}.holdout"), project.holdout.as_mut_slice())?;
        places(&format!("{key}.readablePaths"), &mut project.readable_paths)?;
        places(&format!("{key}.writablePaths"), &mut project.writable_paths)?;
        let first = projects.insert(folder, project).is_none();
        require(first, &key, "names the same folder as another entry", "Merge the two.")?;
    }
    config.projects = projects;
    Ok(())
}
