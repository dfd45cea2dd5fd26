//! Running the held-out scenarios. Only counts leave this file; names and output go to the local log.

use std::io::Write;
use std::path::{Path, PathBuf};

use agentloop_host::holdout::Scenarios;
use agentloop_host::machine;
use agentloop_loops::{Context, Desk, Flow, Halt};
use agentloop_protocol::{Doing, HoldoutResult, Result, SandboxMode};

use super::checks::Access;
use super::{Shift, into_error};
use crate::{clock, lock, now};

impl Shift {
    pub(super) async fn holdout_on(&self, desk: Desk) -> Flow<Option<HoldoutResult>> {
        let Some(folder) = &self.spec.holdout else { return Ok(None) };
        let copy = self.shared.home.scenario_copy(&self.run.id);
        let result = self.run_scenarios(desk, folder, &copy).await;
        blocking(move || machine::remove_tree(&copy)).await?;
        result.map(Some)
    }

    async fn run_scenarios(&self, desk: Desk, folder: &Path, copy: &Path) -> Flow<HoldoutResult> {
        let mut desk = self.desk(desk).await?;
        let tree = self.stage(&mut desk).await?;
        self.show("Running the held-out scenarios");
        self.log_holdout(&format!("# {}\n", clock::show(now())))?;
        let repository: Vec<PathBuf> =
            self.spec.git.iter().map(|git| git.repo.root.clone()).chain([desk.root.clone()]).collect();
        let (scenarios, before) =
            match Scenarios::open(folder, &repository).and_then(|set| Ok((set.fingerprint()?, set))) {
                Ok((before, scenarios)) => (scenarios, before),
                Err(error) => {
                    self.log_holdout(&format!("{error}\n\n"))?;
                    let void = Some("the held-out scenarios can no longer run".into());
                    return Ok(HoldoutResult { void, ..HoldoutResult::default() });
                }
            };
        let mut result = HoldoutResult::default();
        for (name, command) in scenarios.list() {
            // A scenario gets a copy, so that not even an ignored file can carry anything back to an agent.
            let (from, to) = (desk.root.clone(), copy.to_owned());
            blocking(move || machine::mirror(&from, &to)).await?;
            let access = Access::Scenario { copy, holdout: &scenarios.paths() };
            let check = match self.execute(&mut desk, command, access).await {
                Ok(outcome) => outcome.result,
                Err(Halt::Aborted) => return Err(Halt::Aborted),
                // Its words may name the scenario.
                Err(halt) => {
                    self.log_holdout(&format!("## {name}: could not run\n{}\n\n", into_error(halt)))?;
                    return Err(Halt::Retry("A held-out scenario could not run; the holdout's log says why.".into()));
                }
            };
            let end = match check.exit_code {
                _ if check.passed => "passed".into(),
                Some(code) if !check.timed_out => format!("FAILED with exit code {code}"),
                _ => "FAILED: it timed out or was killed".to_owned(),
            };
            self.log_holdout(&format!("## {name}: {end}\n{}\n", check.output.unwrap_or_default()))?;
            result.failing.extend((!check.passed).then_some(result.total));
            result.total += 1;
        }
        result.failed = result.failing.len() as u32;
        if self.shared.config.sandbox == SandboxMode::Off {
            desk.sync_index(&self.head()).await?;
        } else {
            self.unstage(&desk, &tree).await?;
        }

        let frozen = lock(&self.pending).position.holdout.clone().unwrap_or_else(|| before.clone());
        if frozen != before || scenarios.fingerprint().ok() != Some(frozen) {
            lock(&self.pending).position.holdout_changed = true;
            let void = format!(
                "the holdout folder changed during the run, at {}",
                clock::show(scenarios.last_change().unwrap_or_else(now))
            );
            self.note(format!("A pass of the held-out scenarios was void: {void}."));
            result.void = Some(void);
        }
        Ok(result)
    }

    fn log_holdout(&self, text: &str) -> Result<()> {
        let path = self.shared.home.holdout_log(&self.run.id);
        let log = std::fs::File::options().create(true).append(true).open(path);
        log.and_then(|mut log| log.write_all(text.as_bytes())).doing("write the holdout log")
    }
}

async fn blocking(work: impl FnOnce() -> std::io::Result<()> + Send + 'static) -> Result<()> {
    let action = "copy the workspace for the held-out scenarios";
    tokio::task::spawn_blocking(work).await.doing(action)?.doing(action)
}
