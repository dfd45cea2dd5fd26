//! The tunnel that makes the bridge's port, and no other, reachable by hosted chats.

mod output;
mod provider;
mod supervise;

use agentloop_protocol::{Doing, Result, TunnelProvider, TunnelStatus};
use agentloop_runner::Runner;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use provider::Provider;
use supervise::Supervisor;

/// The provider that the user started and has not stopped, as JSON.
const SETTING: &str = "tunnel.started";
/// Answers with this process's mark, so that a test cannot be passed by some other server.
pub const PROBE_PATH: &str = "/probe";

#[derive(Clone, Default)]
pub struct State {
    pub status: TunnelStatus,
    pub provider: Option<TunnelProvider>,
    pub origin: Option<String>,
    pub lasting: bool,
    pub problem: Option<String>,
}

pub struct Tunnel {
    runner: Runner,
    port: u16,
    pub mark: String,
    state: watch::Sender<State>,
    running: Mutex<Option<(DropGuard, JoinHandle<()>)>>,
}

impl Tunnel {
    /// Starts, in the background, the configured tunnel, or else the one that the user started and did not stop.
    pub async fn resume(runner: Runner, port: u16) -> Result<Self> {
        let started = runner.setting(SETTING)?.and_then(|json| serde_json::from_str(&json).ok()).flatten();
        let wanted = runner.config().tunnel.as_ref().map(|tunnel| tunnel.provider).or(started);
        let mark = format!("agentloop {:016x}", rand::random::<u64>());
        let tunnel = Self { runner, port, mark, state: Default::default(), running: Mutex::default() };
        if let Some(kind) = wanted {
            tunnel.replace(Some(Provider::new(kind, &tunnel.runner)?)).await;
        }
        Ok(tunnel)
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Returns once the tunnel is up and tested, or has failed. One that is already up is left alone.
    pub async fn start(&self, wanted: Option<TunnelProvider>) -> Result<()> {
        let provider = Provider::choose(wanted.or(self.state().provider), &self.runner)?;
        self.remember(Some(provider.kind)).await?;
        self.replace(Some(provider)).await;
        let mut changes = self.state.subscribe();
        changes.wait_for(|state| state.status != TunnelStatus::Starting).await.map(drop).doing("wait for the tunnel")
    }

    pub async fn stop(&self) -> Result<()> {
        // The way in closes even if the store cannot be written.
        self.shutdown().await;
        self.remember(None).await
    }

    pub async fn shutdown(&self) {
        self.replace(None).await;
    }

    async fn remember(&self, started: Option<TunnelProvider>) -> Result<()> {
        self.runner.set_setting(SETTING, serde_json::json!(started).to_string()).await
    }

    async fn replace(&self, provider: Option<Provider>) {
        let mut running = self.running.lock().await;
        let state = self.state();
        let healthy = running.is_some() && state.status != TunnelStatus::Down;
        if healthy && state.provider == provider.as_ref().map(|provider| provider.kind) {
            return;
        }
        if let Some((stop, task)) = running.take() {
            drop(stop);
            let _ = task.await;
        }
        let Some(provider) = provider else {
            self.state.send_replace(State::default());
            return;
        };
        self.state.send_replace(State {
            status: TunnelStatus::Starting,
            provider: Some(provider.kind),
            origin: provider.origin.clone(),
            lasting: provider.is_lasting(),
            problem: None,
        });
        let (runner, mark, state) = (self.runner.clone(), self.mark.clone(), self.state.clone());
        let stop = CancellationToken::new();
        let supervisor = Supervisor { runner, provider, port: self.port, mark, state, stop: stop.clone() };
        *running = Some((stop.drop_guard(), tokio::spawn(supervisor.run())));
    }
}
