//! Telling a gain from noise.
//!
//! A steady metric is measured once. A noisy one goes through three stages, and no sample serves in two of them:
//! a screen that drops what shows no promise, a comparison of interleaved samples that decides, and a last
//! measurement of what was kept. `docs/noise.md` has the error rates.

mod stats;
#[cfg(test)]
mod tests;

use agentloop_protocol::Direction;
use serde::{Deserialize, Serialize};

use stats::{centre, gaps, lead, spread};

const NOISY_BASELINE: usize = 10;
/// How many samples of the best, and how many gaps between samples, are remembered.
const RECENT: usize = 5;
const GAPS: usize = 60;
/// The best is measured again after this many trials without it, so that drift cannot hide every gain.
const STALE: u32 = 2;
const PAIRS: std::ops::RangeInclusive<usize> = 4..=8;
/// The rank score that proves a difference. Four pairs reach it only if they do not overlap.
const PROOF: f64 = 2.3;
const FINAL_SAMPLES: usize = 3;
// The rest are in standard deviations of one sample.
/// The apparent gain that is worth another pair of samples.
const PROMISE: f64 = 0.6;
/// The apparent loss that is sampled again, since one bad sample may be a hiccup of the machine.
const HICCUP: f64 = 1.25;
/// The apparent loss at which a change with less code is dropped early.
const CLEAR_LOSS: f64 = 2.5;
/// The measured loss that counts as equal, for one change and for a run of them together.
const EQUAL: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    Candidate,
    Best,
}

/// The measurements of one change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub less_code: bool,
    /// As [`Gauge::next`] asked for them.
    pub samples: Vec<(Side, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Sample(Side),
    Decide(Decision),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Keep {
    Better,
    /// Equal, with less code.
    Simpler,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub keep: Option<Keep>,
    /// The candidate's value; for a keep, from samples that did not select it.
    pub value: f64,
}

/// What is known of the best and of the noise. Inside, values are scores: signed so that higher is better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gauge {
    direction: Direction,
    best: f64,
    /// Empty for a steady metric.
    gaps: Vec<f64>,
    /// The latest samples of the best, which follow drift.
    recent: Vec<f64>,
    /// Trials since the best was last sampled.
    age: u32,
    /// Where the best stood before the changes that were kept as equal, until a gain is clearly past it.
    mark: Option<f64>,
}

impl Gauge {
    /// None means that another sample is needed.
    pub fn from_baseline(samples: &[f64], direction: Direction) -> Option<Self> {
        let first = *samples.first()?;
        let steady = samples.iter().all(|sample| same(*sample, first));
        // A coarse timer repeats by luck. A long whole number, such as a size, is unlikely to come from one.
        let digits = format!("{first:e}").bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
        let needed = match (steady, digits >= 4 && first.fract() == 0.0) {
            (false, _) => NOISY_BASELINE,
            (true, true) => 3,
            (true, false) => 6,
        };
        if samples.len() < needed {
            return None;
        }
        let scores: Vec<_> = samples.iter().map(|sample| signed(direction, *sample)).collect();
        let gaps = if steady { vec![] } else { gaps(&scores) };
        let best = centre(&scores, spread(&gaps));
        Some(Self { direction, best, gaps, recent: last(&scores, RECENT).to_vec(), age: 0, mark: None })
    }

    /// The value of the baseline or of the last keep.
    pub fn best(&self) -> f64 {
        signed(self.direction, self.best)
    }

    /// The standard deviation of one sample, outliers apart. None if the metric is steady.
    pub fn noise(&self) -> Option<f64> {
        (!self.gaps.is_empty()).then(|| spread(&self.gaps))
    }

    pub fn reached(&self, threshold: f64) -> bool {
        let threshold = signed(self.direction, threshold);
        self.best >= threshold || same(self.best, threshold)
    }

    /// How much worse than the best a value is.
    pub fn shortfall(&self, value: f64) -> f64 {
        let score = signed(self.direction, value);
        if same(score, self.best) { 0.0 } else { self.best - score }
    }

    /// What to do, given the samples so far. It depends on nothing else, so a trial can go on after a restart.
    pub fn next(&self, trial: &Trial) -> Next {
        let mut samples = [Side::Candidate, Side::Best].map(|side| self.scores(trial, side).into_iter());
        let mut take = |side| samples[usize::from(side == Side::Best)].next().ok_or(side);
        match self.decide(trial.less_code, &mut take) {
            Ok((keep, score)) => Next::Decide(Decision { keep, value: signed(self.direction, score) }),
            Err(side) => Next::Sample(side),
        }
    }

    /// Takes in a decided trial.
    pub fn learn(&mut self, trial: &Trial, decision: &Decision) {
        if decision.keep.is_some() {
            self.best = signed(self.direction, decision.value);
        }
        let Some(sd) = self.noise() else { return };
        let [candidate, best] = [Side::Candidate, Side::Best].map(|side| self.scores(trial, side));
        self.age = if best.is_empty() { self.age + 1 } else { 0 };
        let known = self.recent.len();
        self.recent.extend(&best);
        self.gaps.extend(gaps(&self.recent[known.saturating_sub(1)..]));
        // A candidate's first sample is left out: it has more only if that one was unusual.
        let own = gaps(candidate.get(1..).unwrap_or_default());
        if let Some(keep) = decision.keep {
            self.recent = candidate;
            self.mark = match keep {
                Keep::Simpler => self.mark.or(Some(centre(&best, sd))),
                Keep::Better => self.mark.filter(|mark| self.best < mark + sd),
            };
            // A program that got ten times faster has a tenth of the noise.
            if !own.is_empty() && !(sd / 3.0..=sd * 3.0).contains(&spread(&own)) {
                self.gaps.clear();
            }
            self.gaps.extend(own);
        }
        self.recent = last(&self.recent, RECENT).to_vec();
        self.gaps = last(&self.gaps, GAPS).to_vec();
    }

    fn scores(&self, trial: &Trial, side: Side) -> Vec<f64> {
        trial.samples.iter().filter(|(own, _)| *own == side).map(|(_, value)| signed(self.direction, *value)).collect()
    }

    /// The whole rule. `take` gives the next sample of a side, or fails with the side that must be measured first.
    fn decide(&self, less_code: bool, take: &mut Take) -> Result<(Option<Keep>, f64), Side> {
        let first = take(Side::Candidate)?;
        let Some(sd) = self.noise() else {
            let equal = same(first, self.best);
            let keep =
                if equal { less_code.then_some(Keep::Simpler) } else { (first > self.best).then_some(Keep::Better) };
            return Ok((keep, first));
        };
        let bar = if less_code { -CLEAR_LOSS * sd } else { PROMISE * sd };
        let promising = |gain: f64| gain > bar || (less_code && gain >= 0.0);

        let (mut candidate, mut best) = (vec![first], self.recent.clone());
        if !promising(first - centre(&best, sd)) && self.age >= STALE {
            best = [last(&best, 2), &[take(Side::Best)?]].concat();
        }
        let level = centre(&best, sd);
        if first < level - HICCUP * sd {
            candidate.push(take(Side::Candidate)?);
        }
        if !promising(centre(&candidate, sd) - level) {
            return Ok((None, centre(&candidate, sd)));
        }

        let (screened, mut best) = (candidate.len(), vec![]);
        let mut keep = None;
        for pair in 1..=*PAIRS.end() {
            // Each side goes first in turn, so that a steady drift cancels.
            for side in if pair % 2 == 1 { [Side::Candidate, Side::Best] } else { [Side::Best, Side::Candidate] } {
                if side == Side::Best { &mut best } else { &mut candidate }.push(take(side)?);
                // Giving up may use every sample; only keeping needs fresh ones.
                let reference =
                    if best.len() < 3 { centre(&[&best[..], &[level]].concat(), sd) } else { centre(&best, sd) };
                if !promising(centre(&candidate, sd) - reference) {
                    return Ok((None, centre(&candidate, sd)));
                }
            }
            if PAIRS.contains(&pair) && lead(&candidate[screened..], &best, sd) >= PROOF {
                keep = Some(Keep::Better);
                break;
            }
        }
        if keep.is_none() && less_code && self.is_equal(&candidate[screened..], &best, sd) {
            keep = Some(Keep::Simpler);
        }
        if keep.is_some() {
            candidate = (0..FINAL_SAMPLES).map(|_| take(Side::Candidate)).collect::<Result<_, _>>()?;
        }
        Ok((keep, centre(&candidate, sd)))
    }

    /// The mark keeps losses that are each too small to see from adding up.
    fn is_equal(&self, candidate: &[f64], best: &[f64], sd: f64) -> bool {
        let value = centre(candidate, sd);
        value >= centre(best, sd) - EQUAL * sd
            && self.mark.is_none_or(|mark| value >= mark - EQUAL * sd)
            && lead(best, candidate, sd) < PROOF
    }
}

type Take<'a> = dyn FnMut(Side) -> Result<f64, Side> + 'a;

/// From a value to a score, and back. Subtracting from zero, unlike negating, never gives "-0".
fn signed(direction: Direction, value: f64) -> f64 {
    if direction == Direction::Lower { 0.0 - value } else { value }
}

/// Equal but for floating-point rounding.
fn same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-13 * a.abs().max(b.abs())
}

fn last(values: &[f64], count: usize) -> &[f64] {
    &values[values.len().saturating_sub(count)..]
}
