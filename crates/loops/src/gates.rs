//! What the daemon knows of the checks on the last checkpoint.

use agentloop_protocol::{CheckResult, Error, HoldoutResult, RunView, text};
use serde::{Deserialize, Serialize};

use crate::{Context, Desk, Flow, Halt, Proof};

/// How much of a check's output is kept, and shown to agents.
const OUTPUT_BYTES: usize = 6_000;
const UNPROVED: &str = "The check was green in the run's workspace, but red in a new checkout of the same commit. \
    It may need a file that git ignores or an empty folder, or be flaky.";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gates {
    pub check: Option<CheckResult>,
    /// Missing if the scenarios have not run on this checkpoint.
    pub holdout: Option<HoldoutResult>,
    /// `check` is from before a change from outside, or from before the run ended and was resumed.
    stale: bool,
    /// The gates are known to be green in a new checkout.
    pub proved: bool,
}

/// Runs `verify`, if the run has one.
pub(crate) async fn verify(cx: &dyn Context, desk: Desk) -> Flow<Option<CheckResult>> {
    let Some(command) = &cx.brief().verify else { return Ok(None) };
    Ok(Some(bounded(cx.check(desk, command).await?.result)))
}

/// The output of a check that passed tells nobody anything.
pub(crate) fn bounded(check: CheckResult) -> CheckResult {
    let most = if check.passed { OUTPUT_BYTES / 10 } else { OUTPUT_BYTES };
    CheckResult { output: check.output.map(|output| text::ends(&output, most).into_owned()), ..check }
}

pub(crate) fn is_red(check: Option<&CheckResult>) -> bool {
    check.is_some_and(|check| !check.passed)
}

/// "exited with 1", then its output.
pub(crate) fn describe(check: &CheckResult) -> String {
    let end = match check.exit_code {
        _ if check.timed_out => "timed out".to_owned(),
        Some(code) => format!("exited with {code}"),
        None => "was killed".to_owned(),
    };
    match check.output.as_deref().map(str::trim) {
        None | Some("") => format!("{end}."),
        Some(output) => format!("{end}.\n{output}"),
    }
}

/// No worker can mend a void pass, and going on would take the edited set on trust.
pub(crate) fn pause_if_void(holdout: Option<&HoldoutResult>) -> Flow<()> {
    let Some(why) = holdout.and_then(|holdout| holdout.void.as_ref()) else { return Ok(()) };
    Err(Halt::Pause(Error::conflict(
        format!("The run cannot pass: {why}."),
        "Restore the holdout folder, or check that the change is yours; resuming runs it as it then stands.",
    )))
}

/// Does `work` with the last checkpoint on the main desk, and then puts back what lay there.
pub(crate) async fn on_checkpoint<T>(cx: &dyn Context, work: impl Future<Output = Flow<T>>) -> Flow<T> {
    let in_hand = cx.snapshot(Desk::Main).await?;
    cx.restore(Desk::Main, &cx.head().tree).await?;
    let result = work.await?;
    cx.restore(Desk::Main, &in_hand).await?;
    Ok(result)
}

impl Gates {
    /// The first run of the check, before any session.
    pub async fn baseline(cx: &dyn Context) -> Flow<Self> {
        let Some(command) = &cx.brief().verify else { return Ok(Self::default()) };
        let outcome = cx.check(Desk::Main, command).await?;
        let check = bounded(outcome.result);
        if outcome.unstartable {
            return Err(Halt::Pause(Error::unavailable(
                format!("The check `{}` cannot start. It {}", text::line(command, 200), describe(&check)),
                "Install what it needs or add its folder to the project's `readablePaths`, then resume. \
                 If the command is wrong, cancel and launch again with another `verify`.",
            )));
        }
        Ok(Self::with(Some(check)))
    }

    pub fn with(check: Option<CheckResult>) -> Self {
        Self { check, holdout: None, stale: false, proved: false }
    }

    pub fn doubt(&mut self) {
        self.stale = true;
        self.holdout = None;
    }

    pub fn is_stale(&self) -> bool {
        self.stale
    }

    /// Runs the check on the last checkpoint, so that no worker gets the blame or the credit for a change from outside.
    pub async fn refresh(&mut self, cx: &dyn Context) -> Flow<()> {
        if cx.brief().verify.is_some() {
            self.check = on_checkpoint(cx, verify(cx, Desk::Main)).await?;
        }
        (self.stale, self.proved) = (false, false);
        Ok(())
    }

    pub fn is_red(&self) -> bool {
        is_red(self.check.as_ref())
    }

    /// The check's result on `tree`: the known one if that is the checkpoint's and green, else a new one.
    pub async fn verify(&self, cx: &dyn Context, tree: &str) -> Flow<Option<CheckResult>> {
        let known = !tree.is_empty() && tree == cx.head().tree && !self.stale && !self.is_red();
        if known { Ok(self.check.clone()) } else { verify(cx, Desk::Main).await }
    }

    /// Completes the evidence on the last checkpoint, whatever else lies on the desk. Gives what stands against a pass.
    pub async fn settle(&mut self, cx: &dyn Context) -> Flow<Option<String>> {
        on_checkpoint(cx, self.settle_desk(cx)).await
    }

    /// The same for the main desk as it stands.
    pub async fn settle_desk(&mut self, cx: &dyn Context) -> Flow<Option<String>> {
        if self.stale {
            *self = Self::with(verify(cx, Desk::Main).await?);
        }
        // An earlier pass is not enough: the scenarios may have changed since.
        let failed = self.holdout.as_ref().is_some_and(|holdout| holdout.failed > 0 && holdout.void.is_none());
        if !self.is_red() && !failed {
            if self.proved || !self.prove(cx).await? {
                self.holdout = cx.holdout(Desk::Main).await?;
            }
            self.proved = self.objection().is_none();
            pause_if_void(self.holdout.as_ref())?;
        }
        Ok(self.objection())
    }

    /// Takes the gates' results on the main desk's tree in a new checkout, and says whether there are any.
    pub async fn prove(&mut self, cx: &dyn Context) -> Flow<bool> {
        let Some(Proof { check, holdout }) = cx.prove().await? else { return Ok(false) };
        (self.check, self.holdout) = (check.map(bounded), holdout);
        if let Some(check) = self.check.as_mut().filter(|check| !check.passed) {
            check.output = Some(format!("{UNPROVED}\n{}", check.output.take().unwrap_or_default()));
            cx.note(UNPROVED.into());
        }
        Ok(true)
    }

    /// One sentence on what is red.
    pub fn objection(&self) -> Option<String> {
        if self.is_red() {
            return Some("The check is red.".into());
        }
        let holdout = self.holdout.as_ref().filter(|holdout| !holdout.passed())?;
        Some(match self.check {
            Some(_) => format!("THE CHECK IS GREEN BUT THE HOLDOUT IS RED: {holdout}."),
            None => format!("The holdout is red: {holdout}."),
        })
    }

    /// What an agent may know of what is red.
    pub fn for_agents(&self) -> String {
        match (&self.check, &self.holdout) {
            (Some(check), _) if !check.passed => format!("The check {}", describe(check)),
            (_, Some(holdout)) if !holdout.passed() => format!(
                "{holdout}. These are acceptance tests that you cannot see: compare the behaviour with what was asked for, \
                 edge cases included."
            ),
            _ => String::new(),
        }
    }

    pub fn show(&self, view: &mut RunView) {
        view.check = self.check.clone().map(|check| CheckResult { output: None, ..check });
        view.holdout.clone_from(&self.holdout);
    }
}
