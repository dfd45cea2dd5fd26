//! The shape of `config.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use macro_rules_attribute::apply;
use serde::{Deserialize, Serialize};

/// Environment variables, passed in by the binary: no library reads its own.
pub type Env = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Config {
    /// 0 takes any free port.
    pub dashboard_port: u16,
    pub mcp_bridge: BridgeConfig,
    pub tunnel: Option<TunnelConfig>,
    pub max_concurrent: usize,
    pub task_timeout_min: f64,
    pub idle_timeout_min: f64,
    /// For one run of `verify`, `setup` or an evaluation.
    pub check_timeout_min: f64,
    /// For one held-out scenario.
    pub holdout_timeout_sec: f64,
    /// Runs pause when the disk has less room than this.
    pub min_free_mb: u64,
    pub default_engine: Option<String>,
    pub models: BTreeMap<String, String>,
    pub engine_paths: BTreeMap<String, PathBuf>,
    pub engine_args: BTreeMap<String, Vec<String>>,
    pub engines: BTreeMap<String, EngineConfig>,
    pub project_roots: Vec<PathBuf>,
    /// No key: the roots before their links were followed, which chat must not see either.
    #[serde(skip)]
    pub roots_as_written: Vec<PathBuf>,
    pub projects: BTreeMap<PathBuf, ProjectConfig>,
    pub sandbox: SandboxMode,
    pub billing: Billing,
    pub notify: Notify,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            dashboard_port: 5757,
            mcp_bridge: BridgeConfig::default(),
            tunnel: None,
            max_concurrent: 2,
            task_timeout_min: 45.0,
            idle_timeout_min: 15.0,
            check_timeout_min: 30.0,
            holdout_timeout_sec: 120.0,
            min_free_mb: 200,
            default_engine: None,
            models: BTreeMap::new(),
            engine_paths: BTreeMap::new(),
            engine_args: BTreeMap::new(),
            engines: BTreeMap::new(),
            project_roots: Vec::new(),
            roots_as_written: Vec::new(),
            projects: BTreeMap::new(),
            sandbox: SandboxMode::Required,
            billing: Billing::default(),
            notify: Notify::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct BridgeConfig {
    /// 0 takes any free port.
    pub port: u16,
    pub auth: BridgeAuth,
    pub public_url: Option<String>,
}

impl Default for BridgeConfig {
    fn default() -> Self {
        Self { port: 5758, auth: BridgeAuth::Auto, public_url: None }
    }
}

#[apply(words)]
pub enum BridgeAuth {
    /// OAuth beside the key, once a public URL is known.
    #[default]
    Auto,
    Key,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TunnelConfig {
    pub provider: TunnelProvider,
    /// The program, if it is not on `PATH`.
    pub path: Option<PathBuf>,
    /// The lasting name of an ngrok domain or a named Cloudflare tunnel.
    pub hostname: Option<String>,
    /// The token of a named Cloudflare tunnel.
    pub token_file: Option<PathBuf>,
}

#[apply(words)]
pub enum TunnelProvider {
    #[default]
    Cloudflared,
    Ngrok,
    Tailscale,
}

/// An engine that speaks the Agent Client Protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct EngineConfig {
    /// The opt-in: this engine's commands share its network access.
    pub allow_network: bool,
    /// The program and its arguments. Built-in engines need none.
    pub command: Vec<String>,
    /// Names of the daemon's variables that it needs, such as its API key.
    pub env: Vec<String>,
    pub readable_paths: Vec<PathBuf>,
    pub writable_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ProjectConfig {
    pub verify: Option<String>,
    /// An empty command turns inferred setup off.
    pub setup: Option<String>,
    pub holdout: Option<PathBuf>,
    pub protect: Vec<String>,
    pub readable_paths: Vec<PathBuf>,
    pub writable_paths: Vec<PathBuf>,
    pub network: bool,
}

#[apply(words)]
pub enum SandboxMode {
    #[default]
    Required,
    Off,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Billing {
    /// Pass an inherited API key even to an engine that has a stored login.
    pub use_api_key: bool,
    /// Go on when a subscription moves to paid overage.
    pub allow_overage: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Notify {
    pub webhook: Option<String>,
    /// The webhook's dialect, where its URL does not tell.
    pub format: Option<WebhookFormat>,
    /// A shell command. It gets the notice in `AGENTLOOP_*` variables.
    pub command: Option<String>,
}

#[apply(words)]
pub enum WebhookFormat {
    #[default]
    Json,
    Ntfy,
    Slack,
    Discord,
}
