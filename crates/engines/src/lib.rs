//! Adapters for agent CLIs: how to find, probe and start each, and how to read its stream.
//!
//! An adapter never runs a session. It describes the process, and hands over a [`Reader`] that does no I/O.

mod acp;
mod claude;
mod cli;
mod codex;
mod reach;
mod registry;
mod scripted;
mod stream;

use agentloop_protocol::{Confinement, EngineStatus, Entry, Result, SessionJob, SessionOutcome, Spawn};
use async_trait::async_trait;

pub use registry::Registry;

#[async_trait]
pub trait Engine: Send + Sync {
    fn traits(&self) -> Traits;

    /// Finds the CLI and checks its version, its login and its sandbox. It takes bounded time.
    async fn probe(&self) -> EngineStatus;

    /// Whether sessions get an inherited API key only because the last probe found no login.
    fn falls_back_on_key(&self) -> bool {
        false
    }

    fn check_effort(&self, effort: &str) -> Result<()>;

    /// Describes a session's process, from what the last probe learned. It starts nothing.
    fn start(&self, job: &SessionJob) -> Result<Start>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    pub reports_cost: bool,
    pub web_search: bool,
    /// It does not confine its own commands, so the whole process runs in agentloop's sandbox.
    pub needs_our_sandbox: bool,
}

pub struct Start {
    pub spawn: Spawn,
    /// If set, `spawn` must be wrapped in agentloop's sandbox with this.
    pub confinement: Option<Confinement>,
    /// For standard input.
    pub input: Vec<u8>,
    /// Standard input stays open until the reader has finished.
    pub interactive: bool,
    pub reader: Box<dyn Reader>,
}

pub trait Reader: Send {
    /// Takes one line of standard output, which may be cut or be no JSON at all.
    fn line(&mut self, line: &[u8], out: &mut Output);

    /// Whether the outcome is known, so that nothing is lost by ending the process.
    fn finished(&self) -> bool;

    /// Whether the engine is trying a request again, and its model has not answered since.
    fn retrying(&self) -> bool {
        false
    }

    /// The tokens used so far, where the engine tells before its end.
    fn tokens(&self) -> Option<u64> {
        None
    }

    fn finish(self: Box<Self>, exit: Option<i32>, stderr_tail: &str) -> SessionOutcome;
}

#[derive(Debug, Default)]
pub struct Output {
    pub entries: Vec<Entry>,
    /// For standard input.
    pub reply: Vec<u8>,
}
