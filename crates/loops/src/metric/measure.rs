//! Taking the samples that the noise rule asks for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::gates::{self, bounded, describe};
use crate::noise::{Decision, Gauge, Next, Side, Trial};
use crate::work::Work;
use crate::{Context, Desk, Flow, MetricBrief, parse};

/// No agent works here, so nothing that one built or left among ignored files is measured.
pub(super) const BENCH: Desk = Desk::Slot(0);
/// A noisy best is borne out by any of this many samples that falls short by less than this many standard deviations.
const RETRIAL: (usize, f64) = (3, 3.0);

/// The other metrics that an evaluation printed.
type Others = Option<BTreeMap<String, f64>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Measured {
    pub trial: Trial,
    pub decision: Decision,
    pub others: Others,
}

/// One evaluation of a tree, or why it gave no value.
async fn sample(cx: &dyn Context, metric: &MetricBrief, tree: &str) -> Flow<Result<(f64, Others), String>> {
    cx.restore(BENCH, tree).await?;
    let outcome = cx.evaluate(BENCH, &metric.command).await?;
    let mut values = parse::metrics(&outcome.metric_lines);
    values.remove(&metric.name);
    Ok(match parse::metric(&outcome.metric_lines, &metric.name) {
        Some(value) if outcome.result.passed => Ok((value, (!values.is_empty()).then_some(values))),
        None if outcome.result.passed => Err(format!(
            "The evaluation printed no line `METRIC {}=<number>` on standard output. It {}",
            metric.name,
            describe(&bounded(outcome.result))
        )),
        _ => Err(format!("The evaluation {}", describe(&bounded(outcome.result)))),
    })
}

/// Makes the bench new, and says whether the evaluation fails there for want of what the check builds.
pub(super) async fn needs_check(cx: &dyn Context, metric: &MetricBrief) -> Flow<bool> {
    cx.renew(BENCH).await?;
    Ok(cx.brief().verify.is_some() && sample(cx, metric, &cx.head().tree).await?.is_err())
}

/// The check runs first, as it does for each change.
pub(super) async fn baseline(cx: &dyn Context, metric: &MetricBrief) -> Flow<Result<(Gauge, Others), String>> {
    gates::verify(cx, BENCH).await?;
    let mut samples = Vec::new();
    loop {
        let (value, others) = match sample(cx, metric, &cx.head().tree).await? {
            Ok(sample) => sample,
            Err(why) => return Ok(Err(why)),
        };
        samples.push(value);
        if let Some(gauge) = Gauge::from_baseline(&samples, metric.direction) {
            return Ok(Ok((gauge, others)));
        }
    }
}

/// Both sides are measured in the same folder, so that nothing but the change differs.
pub(super) async fn trial(
    cx: &dyn Context,
    metric: &MetricBrief,
    gauge: &Gauge,
    work: &Work,
    check_builds: bool,
) -> Flow<Result<Measured, String>> {
    let mut trial = Trial { less_code: work.diffstat.removed > work.diffstat.added, samples: Vec::new() };
    let mut others = None;
    let best = cx.head().tree;
    loop {
        let side = match gauge.next(&trial) {
            Next::Decide(decision) => return Ok(Ok(Measured { trial, decision, others })),
            Next::Sample(side) => side,
        };
        let tree = if side == Side::Best { &best } else { &work.tree };
        if check_builds && trial.samples.last().is_some_and(|(last, _)| *last != side) {
            cx.restore(BENCH, tree).await?;
            gates::verify(cx, BENCH).await?;
        }
        match sample(cx, metric, tree).await? {
            Ok((value, printed)) => {
                trial.samples.push((side, value));
                others = if side == Side::Candidate { printed } else { others };
            }
            Err(why) => return Ok(Err(why)),
        }
    }
}

pub(super) enum Retrial {
    Holds,
    FallsShort,
    Fails(String),
}

/// Measures the best again, in a new worktree.
pub(super) async fn retrial(cx: &dyn Context, metric: &MetricBrief, gauge: &Gauge, baseline: f64) -> Flow<Retrial> {
    cx.renew(BENCH).await?;
    gates::verify(cx, BENCH).await?;
    // Under noise, a machine that has drifted since may take away half of the gain, if that still meets the threshold.
    let spare = metric.threshold.map_or(f64::INFINITY, |threshold| gauge.shortfall(threshold));
    let slack = gauge.noise().map(|sd| RETRIAL.1 * sd + spare.min((gauge.best() - baseline).abs() / 2.0));
    let (mut measured, mut failure) = (false, String::new());
    for _ in 0..RETRIAL.0 {
        match sample(cx, metric, &cx.head().tree).await? {
            Ok((value, _)) if gauge.shortfall(value) <= slack.unwrap_or(0.0) => return Ok(Retrial::Holds),
            Ok(_) if slack.is_none() => return Ok(Retrial::FallsShort),
            Ok(_) => measured = true,
            Err(why) => failure = why,
        }
    }
    Ok(if measured { Retrial::FallsShort } else { Retrial::Fails(failure) })
}

/// A value without the noise of floating point: whole numbers in full, others to six significant digits.
pub(super) fn figure(value: f64) -> String {
    let rounded = if value.abs() >= 1e5 { value.round() } else { format!("{value:.5e}").parse().unwrap_or(value) };
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_are_short_and_exact_where_they_can_be() {
        let shown = [100.0, 0.1 + 0.2, -12.345_678_9, 123_456_789.0, 1.5e-9].map(super::figure);
        assert_eq!(shown, ["100", "0.3", "-12.3457", "123456789", "1.5e-9"]);
    }
}
