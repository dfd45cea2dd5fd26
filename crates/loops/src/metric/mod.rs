//! The metric loop: workers propose, and the daemon measures and decides.
//!
//! | Phase | Goes to |
//! |---|---|
//! | Baseline | Next; `failed` if the metric cannot be read or a gate is red |
//! | Next | Work; an end; Baseline, if a new worktree does not give the best |
//! | Work | Measure; Next if there is nothing to measure |
//! | Measure | Decide; Next if the check or the evaluation fails |
//! | Decide | Next, with the change kept or discarded |

mod effort;
mod measure;

use agentloop_protocol::{CheckResult, Cycle, Error, LoopStatus, Outcome, Role, RunView, Status, text};
use serde::{Deserialize, Serialize};

use self::effort::Effort;
use self::measure::{BENCH, Measured, Retrial, figure};
use crate::gates::{self, Gates, describe, on_checkpoint, pause_if_void};
use crate::noise::{Gauge, Keep};
use crate::parse::ReportStatus;
use crate::prompt::Prompt;
use crate::work::{Handover, RULES, Turn, Work};
use crate::{Brief, Context, Desk, Flow, MetricBrief, Step};

/// Iterations that a worker hears of.
const DIGEST: usize = 8;
/// The standard deviations by which a branch that is measured afresh must beat the first baseline, to count as a gain.
const MARGIN: f64 = 1.5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Metric {
    phase: Phase,
    iteration: u32,
    baseline: Option<f64>,
    gauge: Option<Gauge>,
    gates: Gates,
    effort: Effort,
    /// It has kept a change for being better, not merely simpler.
    gained: bool,
    /// The tree that was last measured in a new worktree.
    proved: String,
    /// The evaluation fails in a new worktree until the check has run, so it measures what the check builds.
    #[serde(default)]
    check_builds: bool,
    handover: Handover,
    digest: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
enum Phase {
    #[default]
    Baseline,
    Next,
    Work,
    Measure(Work),
    Decide(Work, Option<CheckResult>, Measured),
}

impl Metric {
    pub(crate) async fn step(&mut self, cx: &dyn Context) -> Flow<Step> {
        let metric = cx.brief().metric.as_ref().ok_or_else(|| Error::internal("read the run", "it has no metric"))?;
        let Some(gauge) = self.gauge.clone() else { return on_checkpoint(cx, self.baseline(cx, metric)).await };
        match std::mem::replace(&mut self.phase, Phase::Next) {
            Phase::Baseline | Phase::Next => return self.next(cx, metric, &gauge).await,
            Phase::Work => self.work(cx, metric, &gauge).await?,
            Phase::Measure(work) => self.measure(cx, metric, &gauge, work).await?,
            Phase::Decide(work, check, measured) => self.decide(cx, metric, gauge, work, check, measured).await?,
        }
        Ok(Step::Continue)
    }

    /// Measures the last checkpoint: at the start, and again after a change from outside.
    async fn baseline(&mut self, cx: &dyn Context, metric: &MetricBrief) -> Flow<Step> {
        self.gates = Gates::baseline(cx).await?;
        if let Some(objection) = self.gates.settle_desk(cx).await? {
            let output =
                self.gates.check.as_ref().filter(|check| !check.passed).map(|check| format!(" It {}", describe(check)));
            let reason =
                format!("No change could be kept until this is fixed. {objection}{}", output.unwrap_or_default());
            return Ok(Step::end(Status::Failed, reason));
        }
        self.check_builds = measure::needs_check(cx, metric).await?;
        let (gauge, others) = match measure::baseline(cx, metric).await? {
            Ok(baseline) => baseline,
            Err(why) => return Ok(Step::end(Status::Failed, format!("There is no baseline. {why}"))),
        };
        let title = format!("baseline: {} {}", metric.name, figure(gauge.best()));
        let checkpoint = cx.checkpoint(&cx.head().tree, &title).await?;
        let (number, outcome, best) = (self.iteration, Outcome::Baseline, gauge.best());
        cx.record(Cycle { number, title, outcome, value: Some(best), metrics: others, checkpoint, ..Cycle::default() });
        let first = *self.baseline.get_or_insert(best);
        self.gained &= gauge.shortfall(first) > MARGIN * gauge.noise().unwrap_or(0.0);
        (self.gauge, self.proved, self.phase) = (Some(gauge), cx.head().tree, Phase::Next);
        Ok(Step::Continue)
    }

    async fn next(&mut self, cx: &dyn Context, metric: &MetricBrief, gauge: &Gauge) -> Flow<Step> {
        let spent = self.iteration >= cx.max_cycles();
        let reached = match metric.threshold {
            Some(threshold) => gauge.reached(threshold),
            None => self.gained && (spent || self.effort.is_exhausted()),
        };
        if reached && !self.prove(cx, metric, gauge).await? {
            self.doubt();
            return Ok(Step::Continue);
        }
        let against = metric.threshold.map(|threshold| format!(", against a threshold of {}", figure(threshold)));
        let best = format!("The best {} is {}{}.", metric.name, figure(gauge.best()), against.unwrap_or_default());
        Ok(if reached {
            let objection = self.gates.settle(cx).await?;
            objection.map_or(Step::success(Status::Passed), |objection| Step::end(Status::Incomplete, objection))
        } else if self.effort.is_exhausted() {
            let tried = self.digest.join("\n");
            Step::end(
                Status::Stuck,
                format!("Three pivots brought no gain. {best} What was tried last, and why it went:\n{tried}"),
            )
        } else if spent {
            Step::end(
                Status::Maxed,
                format!("It has spent its {}. {best}", text::count(self.iteration as usize, "iteration")),
            )
        } else {
            self.phase = Phase::Work;
            Step::Continue
        })
    }

    /// Whether a new worktree gives the best too, since a build can keep what a discarded change made.
    async fn prove(&mut self, cx: &dyn Context, metric: &MetricBrief, gauge: &Gauge) -> Flow<bool> {
        if self.proved == cx.head().tree {
            return Ok(true);
        }
        let best = figure(gauge.best());
        match measure::retrial(cx, metric, gauge, self.baseline.unwrap_or_default()).await? {
            Retrial::Holds => {
                self.proved = cx.head().tree;
                return Ok(true);
            }
            Retrial::FallsShort => {
                cx.note(format!("A new checkout did not give the best of {best}, so the branch was measured afresh."));
            }
            Retrial::Fails(why) => {
                cx.note(format!("The best of {best} cannot be measured in a new checkout, so it was reverted."));
                cx.checkpoint(&self.proved, &format!("revert: a new checkout cannot be measured\n\n{why}")).await?;
                cx.restore(Desk::Main, &self.proved).await?;
                self.digest
                    .push(format!("The kept changes were reverted. In a new checkout: {}", text::ends(&why, 500)));
            }
        }
        Ok(false)
    }

    async fn work(&mut self, cx: &dyn Context, metric: &MetricBrief, gauge: &Gauge) -> Flow<()> {
        let iteration = self.iteration + 1;
        let terms = format!(
            "`{}`: {} is better. The daemon measures it with:\n{}\n\nYou may change only:\n{}",
            metric.name,
            metric.direction,
            metric.command,
            metric.scope.join("\n")
        );
        let figures = [
            ("baseline", self.baseline),
            ("best", Some(gauge.best())),
            ("threshold", metric.threshold),
            ("noise", gauge.noise()),
        ];
        let figures: String =
            figures.iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", figure((*value)?)))).collect();
        let prompt = Prompt::new(cx, &[include_str!("../../prompts/metric.md"), RULES])
            .section("The goal", &cx.brief().text)
            .section("The metric", &terms)
            .section(&format!("Iteration {iteration}"), &figures)
            .evidence("The latest attempts", &self.digest.join("\n"))
            .section("Direction", &self.effort.advice(iteration));
        match Turn::main(Role::Worker, iteration, None).work(cx, prompt, &mut self.handover).await? {
            None => self.phase = Phase::Work,
            Some(work) if matches!(work.status(), Some(ReportStatus::Failed | ReportStatus::Question)) => {
                self.discard(cx, &work, "The worker gave up.", Cycle::default()).await?;
            }
            Some(work) if work.diffstat.files == 0 => {
                self.discard(cx, &work, "Nothing in scope changed.", Cycle::default()).await?;
            }
            Some(work) => self.phase = Phase::Measure(work),
        }
        Ok(())
    }

    async fn measure(&mut self, cx: &dyn Context, metric: &MetricBrief, gauge: &Gauge, work: Work) -> Flow<()> {
        cx.restore(BENCH, &work.tree).await?;
        let check = gates::verify(cx, BENCH).await?;
        let measured = match check.as_ref().filter(|check| !check.passed) {
            Some(check) => Err(format!("The check {}", describe(check))),
            None => measure::trial(cx, metric, gauge, &work, self.check_builds).await?,
        };
        match measured {
            Ok(measured) => self.phase = Phase::Decide(work, check, measured),
            Err(why) => self.discard(cx, &work, &why, Cycle { check, ..Cycle::default() }).await?,
        }
        Ok(())
    }

    async fn decide(
        &mut self,
        cx: &dyn Context,
        metric: &MetricBrief,
        mut gauge: Gauge,
        work: Work,
        check: Option<CheckResult>,
        measured: Measured,
    ) -> Flow<()> {
        let old = figure(gauge.best());
        let Measured { trial, decision, others } = measured;
        let mut cycle =
            Cycle { check: check.clone(), value: Some(decision.value), metrics: others, ..Cycle::default() };
        if decision.keep.is_some() {
            cx.restore(BENCH, &work.tree).await?;
            cycle.holdout = cx.holdout(BENCH).await?;
            pause_if_void(cycle.holdout.as_ref())?;
            if let Some(holdout) = cycle.holdout.clone().filter(|holdout| holdout.failed > 0) {
                return self.discard(cx, &work, &format!("{holdout}."), cycle).await;
            }
        }
        gauge.learn(&trial, &decision);
        let new = figure(gauge.best());
        self.gauge = Some(gauge);
        let Some(keep) = decision.keep else {
            return self
                .discard(cx, &work, &format!("{} is no better than {old}.", figure(decision.value)), cycle)
                .await;
        };
        let message = format!("improve: {} {old}->{new}\n\n{}", metric.name, work.words);
        cycle.checkpoint = cx.checkpoint(&work.tree, &message).await?;
        self.gates = Gates::with(check);
        self.gates.holdout.clone_from(&cycle.holdout);
        self.gained |= keep == Keep::Better;
        self.effort = Effort::default();
        let why = if keep == Keep::Better { "better" } else { "as good, with less code" };
        self.log(cx, &work, &format!("Kept: {why} ({old} to {new})."), cycle);
        Ok(())
    }

    async fn discard(&mut self, cx: &dyn Context, work: &Work, why: &str, mut cycle: Cycle) -> Flow<()> {
        cycle.outcome = Outcome::Unchanged;
        if work.diffstat.files > 0 {
            let name = format!("discarded-{}", self.iteration + 1);
            cycle.outcome = Outcome::Rejected;
            cycle.kept = cx.keep(&work.tree, &name, &format!("discarded: {}", work.words)).await?;
            cx.restore(Desk::Main, &cx.head().tree).await?;
        }
        self.effort.discard();
        self.log(cx, work, &format!("Discarded: {why}"), cycle);
        Ok(())
    }

    fn log(&mut self, cx: &dyn Context, work: &Work, result: &str, cycle: Cycle) {
        self.iteration += 1;
        let lessons = work.report.iter().flat_map(|report| [("Insight", &report.insight), ("Next idea", &report.next)]);
        let lessons =
            lessons.filter_map(|(label, text)| Some(format!("\n{label}: {}", text::line(text.as_ref()?, 300))));
        let lessons: String = lessons.collect();
        let detail = [result.to_owned(), work.remarks.join("\n")].join("\n").trim().to_owned();
        let title = text::line(&work.words, 200);
        self.digest.push(format!("{}. {title}\n{}{lessons}", self.iteration, text::ends(&detail, 500)));
        self.digest.drain(..self.digest.len().saturating_sub(DIGEST));
        cx.record(Cycle {
            number: self.iteration,
            title,
            worker: Some(format!("{}{lessons}", work.words)),
            detail: Some(detail),
            diffstat: Some(work.diffstat.clone()),
            ..cycle
        });
    }

    fn result(&self, brief: &Brief) -> Option<String> {
        let (name, best) = (&brief.metric.as_ref()?.name, self.gauge.as_ref()?.best());
        Some(format!("{name} {}->{} in {} iterations", figure(self.baseline?), figure(best), self.iteration))
    }

    pub(crate) async fn close(&self, cx: &dyn Context) -> Flow<()> {
        if let Some(result) = self.result(cx.brief()) {
            cx.checkpoint(&cx.head().tree, &format!("final: {result}")).await?;
        }
        Ok(())
    }

    pub(crate) fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Work)
    }

    pub(crate) fn doubt(&mut self) {
        (self.gauge, self.phase) = (None, Phase::Baseline);
    }

    pub(crate) fn is_deciding(&self) -> bool {
        matches!(self.phase, Phase::Next | Phase::Decide(..))
    }

    pub(crate) fn reopen(&mut self) {
        self.gates.doubt();
        self.effort = Effort::default();
    }

    pub(crate) fn show(&self, brief: &Brief, view: &mut RunView) {
        view.cycles = self.iteration;
        view.summary = self.result(brief).map(|result| result + ".");
        view.loop_status = brief.metric.as_ref().map(|metric| LoopStatus {
            iteration: self.iteration,
            metric: metric.name.clone(),
            direction: metric.direction,
            best: self.gauge.as_ref().map(Gauge::best),
            baseline: self.baseline,
            threshold: metric.threshold,
            noise: self.gauge.as_ref().and_then(Gauge::noise),
            status: view.status,
        });
        self.gates.show(view);
    }
}
