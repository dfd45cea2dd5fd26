//! Jobs and their outcomes: all that an executor needs to run a session or a check.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{CheckResult, Env, Error, Millis, Role};

/// What agents' code may touch. Whatever is not named here, the system's own folders aside, is out of reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    pub writable: Vec<PathBuf>,
    /// Readable, and never writable, even inside a writable folder.
    pub readable: Vec<PathBuf>,
    /// Unreadable, but for the readable and writable paths inside them. The deepest entry decides.
    pub hidden: Vec<PathBuf>,
    /// Without it there is a private loopback and nothing else.
    pub network: bool,
    /// The daemon's own ports, for platforms that have no private loopback.
    pub denied_ports: Vec<u16>,
}

/// Where a job runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The working directory.
    pub dir: PathBuf,
    /// A private, existing folder that goes when the job ends. `env` names it as the temp folder.
    pub temp: PathBuf,
    /// The whole environment of agents' code. An engine adds what it needs itself.
    pub env: Env,
    /// Missing with `"sandbox": "off"`.
    pub confinement: Option<Confinement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionJob {
    pub site: Site,
    pub engine: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub role: Role,
    pub prompt: String,
    /// The session may not change `site.dir`, which is then readable in its confinement.
    pub read_only: bool,
    pub web_search: bool,
    pub max_cost_usd: Option<f64>,
    pub timeout_ms: u64,
    pub idle_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionOutcome {
    pub end: SessionEnd,
    /// The final message, or the last one before a cut.
    pub message: String,
    pub cost_usd: Option<f64>,
    /// Input, cached input and output together.
    pub tokens: Option<u64>,
    /// Each of the subscription's windows.
    pub quota: Vec<Quota>,
    pub denials: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum SessionEnd {
    #[default]
    Finished,
    /// A timeout, a full context or a refusal, as a sentence: what it did so far stands.
    CutShort(String),
    /// It reached `max_cost_usd`.
    OverBudget,
    Limited {
        resets_at: Option<Millis>,
    },
    /// Overload, the network, silence or a crash, as a sentence: worth another go.
    Transient(String),
    /// Only the user can mend this.
    Blocked(Error),
}

/// A window of a subscription.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    pub used_percent: Option<f64>,
    pub resets_at: Option<Millis>,
    /// Requests are being paid for as overage.
    pub overage: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckJob {
    pub site: Site,
    pub command: CheckCommand,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckCommand {
    /// For the platform's shell.
    Shell(String),
    /// A program and its arguments.
    Argv(Vec<String>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckOutcome {
    pub result: CheckResult,
    /// The lines of standard output that hold `METRIC`, bounded to the last ones.
    pub metric_lines: String,
    /// The command, or its sandbox, could not start.
    pub unstartable: bool,
}

/// A process to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// Its whole environment.
    pub env: Env,
    pub dir: PathBuf,
}
