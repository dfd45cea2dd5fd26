//! The tunnel that makes the bridge's port, and no other, reachable by hosted chats.

mod output;
mod probe;
mod provider;
mod supervise;

use std::time::Duration;

use agentloop_protocol::{Doing, Result, TunnelProvider, TunnelStatus};
use agentloop_runner::Runner;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use probe::PROBE_PATH;
use probe::Probe;
use provider::Provider;
pub use provider::{check_tunnel, tunnel_program};
use supervise::Supervisor;

/// The provider that the user started and has not stopped, as JSON.
const SETTING: &str = "tunnel.started";
/// One lost request must not cost a quick tunnel its URL.
const RETEST_PATIENCE: Duration = Duration::from_secs(2);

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
    pub probe: Probe,
    state: watch::Sender<State>,
    running: Mutex<Option<(DropGuard, JoinHandle<()>)>>,
}

impl Tunnel {
    /// Starts, in the background, the configured tunnel, or else the one that the user started and did not stop.
    pub async fn resume(runner: Runner, port: u16) -> Result<Self> {
        let started = runner.setting(SETTING)?.and_then(|json| serde_json::from_str(&json).ok()).flatten();
        let wanted = runner.config().tunnel.as_ref().map(|tunnel| tunnel.provider).or(started);
        let tunnel = Self { runner, probe: Probe::new(port), state: Default::default(), running: Mutex::default() };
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

    /// Tests a tunnel that has an address, whatever its last test said. Its program can outlive its connection.
    pub async fn retest(&self) {
        let before = self.state();
        let Some(origin) = before.origin.as_ref().filter(|_| before.status != TunnelStatus::Starting) else { return };
        let outcome = self.probe.test(origin, RETEST_PATIENCE).await;
        self.state.send_modify(|state| match outcome {
            // What happened to it in the meantime is the later news.
            _ if (state.status, &state.origin) != (before.status, &before.origin) => {}
            Ok(()) => (state.status, state.problem) = (TunnelStatus::Up, None),
            Err(error) => {
                state.status = TunnelStatus::Down;
                state.problem.get_or_insert_with(|| error.to_string());
            }
        });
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
        let (runner, probe, state) = (self.runner.clone(), self.probe.clone(), self.state.clone());
        let stop = CancellationToken::new();
        let supervisor = Supervisor { runner, provider, probe, state, stop: stop.clone() };
        *running = Some((stop.drop_guard(), tokio::spawn(supervisor.run())));
    }
}
