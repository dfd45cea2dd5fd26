//! Keeps one tunnel alive: start it, learn its address, test it, and start it again when it dies.

use std::time::Duration;

use agentloop_protocol::{Doing, Error, TunnelStatus};
use agentloop_runner::Runner;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::State;
use super::output::Output;
use super::probe::Probe;
use super::provider::Provider;

const ADDRESS_PATIENCE: Duration = Duration::from_secs(30);
/// A new name takes a while to reach DNS, and Tailscale's first certificate longer.
const TEST_PATIENCE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

pub struct Supervisor {
    pub runner: Runner,
    pub provider: Provider,
    pub probe: Probe,
    pub state: watch::Sender<State>,
    pub stop: CancellationToken,
}

impl Supervisor {
    pub async fn run(self) {
        let mut pause = FIRST_PAUSE;
        loop {
            let (started, output) = (Instant::now(), Output::default());
            let Err(error) = self.attempt(&output).await else { return };
            if !self.provider.is_lasting() {
                self.state.send_modify(|state| state.origin = None);
            }
            self.fail(&error, &output);
            pause = if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { longer(pause) };
            if self.stop.run_until_cancelled(sleep(pause)).await.is_none() {
                return;
            }
        }
    }

    /// One life of the program. It ends well only by being stopped.
    async fn attempt(&self, output: &Output) -> Result<(), Error> {
        let (spawn, metrics) = self.provider.command(self.probe.port)?;
        let mut child = self.runner.keep(spawn).await?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let life = async {
            let outcome = tokio::select! {
                code = child.wait() => return Err(self.ended(code?)),
                Err(error) = self.open(metrics, output) => Err(error),
                () = self.stop.cancelled() => Ok(()),
            };
            child.stop();
            let _ = child.wait().await;
            outcome
        };
        tokio::join!(life, output.read(stdout, &self.runner), output.read(stderr, &self.runner)).0
    }

    /// A failed test does not end the program: the fault may be this machine's DNS, and a restart can change the URL.
    async fn open(&self, metrics: u16, output: &Output) -> Result<(), Error> {
        let address = timeout(ADDRESS_PATIENCE, self.provider.address(metrics, output)).await;
        let origin = address.map_err(|_| {
            let cause = format!("{} did not connect in {} seconds.", self.provider.kind, ADDRESS_PATIENCE.as_secs());
            Error::unavailable(cause, "Check this machine's network, and the program's account.")
        })??;
        self.state.send_modify(|state| state.origin = Some(origin.clone()));

        let mut patience = TEST_PATIENCE;
        loop {
            let mut pause = FIRST_PAUSE;
            while let Err(error) = self.probe.test(&origin, std::mem::take(&mut patience)).await {
                self.fail(&error, output);
                pause = longer(pause);
                sleep(pause).await;
            }
            tracing::info!("the tunnel is up at {origin}");
            self.state.send_modify(|state| (state.status, state.problem) = (TunnelStatus::Up, None));
            // Nothing is sent while it is up, until a test that the user asked for fails.
            let mut changes = self.state.subscribe();
            changes.wait_for(|state| state.status == TunnelStatus::Down).await.map(drop).doing("watch the tunnel")?;
            sleep(FIRST_PAUSE).await;
        }
    }

    fn ended(&self, code: Option<i32>) -> Error {
        let how = code.map_or("on a signal".into(), |code| format!("with code {code}"));
        Error::unavailable(format!("{} ended {how}.", self.provider.kind), "If it keeps ending, fix what it reports.")
    }

    fn fail(&self, error: &Error, output: &Output) {
        let mut problem = format!("{} It will be tried again.", self.runner.redact(&error.to_string()));
        let last_words = output.last_words();
        if !last_words.is_empty() {
            problem.extend([" It last said: ", &last_words]);
        }
        tracing::warn!("the tunnel is down: {problem}");
        self.state.send_modify(|state| (state.status, state.problem) = (TunnelStatus::Down, Some(problem)));
    }
}

fn longer(pause: Duration) -> Duration {
    (pause * 2).min(LONGEST_PAUSE)
}
