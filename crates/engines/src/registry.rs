//! Every engine, by name.

use std::path::PathBuf;
use std::sync::Arc;

use agentloop_protocol::{Config, Env, Error, Result, text};

use crate::Engine;
use crate::acp::{self, Acp};
use crate::claude::{self, Claude};
use crate::codex::{self, Codex};
use crate::scripted::{self, Scripted};

pub struct Registry {
    engines: Vec<(String, Arc<dyn Engine>)>,
}

impl Registry {
    /// `scripted` is the program and the arguments of the demo's engine. This does no I/O.
    pub fn new(config: &Config, daemon_env: &Env, scripted: Option<(PathBuf, Vec<String>)>) -> Self {
        let env = Arc::new(daemon_env.clone());
        let mut engines: Vec<(String, Arc<dyn Engine>)> = Vec::new();
        if let Some((program, args)) = scripted {
            engines.push((scripted::NAME.into(), Arc::new(Scripted { program, args })));
        }
        engines.push((codex::NAME.into(), Arc::new(Codex::new(config, &env))));
        engines.push((claude::NAME.into(), Arc::new(Claude::new(config, &env))));
        for name in acp::BUILT_IN.map(|agent| agent.name).into_iter().chain(config.engines.keys().map(String::as_str)) {
            if engines.iter().all(|(known, _)| known != name) {
                engines.push((name.into(), Arc::new(Acp::new(name, config, &env))));
            }
        }
        Self { engines }
    }

    /// In the order in which a default is chosen.
    pub fn names(&self) -> Vec<String> {
        self.engines.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn get(&self, name: &str) -> Result<Arc<dyn Engine>> {
        self.engines.iter().find(|(known, _)| known == name).map(|(_, engine)| engine.clone()).ok_or_else(|| {
            let cause = format!("There is no engine `{}`.", text::line(name, 80));
            Error::invalid(cause, format!("Use one of: {}.", self.names().join(", ")))
        })
    }
}
