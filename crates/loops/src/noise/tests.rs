//! Whole simulated runs, from the baseline on. `--nocapture` prints the table of `docs/noise.md`.

use agentloop_protocol::Direction;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Decision, Gauge, Keep, Next, Side, Trial};

/// Not one that the rule's constants were tuned on.
const SEED: u64 = 500;

/// Noise with a standard deviation of 1, on a time that should be lower.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Noise {
    Normal,
    /// The machine gets faster, or slower, by 0.05 at every evaluation.
    DriftDown,
    DriftUp,
    /// One evaluation in twenty takes 5 to 20 longer.
    Outliers,
    /// A timer so coarse that rounding is a quarter of the variance.
    Coarse,
}

struct Machine {
    noise: Noise,
    random: Xoshiro256PlusPlus,
    evaluations: u32,
}

impl Machine {
    fn new(noise: Noise, run: u64) -> Self {
        Self {
            noise,
            random: Xoshiro256PlusPlus::seed_from_u64(SEED << 32 | (noise as u64) << 16 | run),
            evaluations: 0,
        }
    }

    fn measure(&mut self, truth: f64) -> f64 {
        let [a, b, c, d]: [f64; 4] = std::array::from_fn(|_| self.random.random());
        let value = truth + (-2.0 * (1.0 - a).ln()).sqrt() * (std::f64::consts::TAU * b).cos();
        self.evaluations += 1;
        match self.noise {
            Noise::DriftDown => value - 0.05 * f64::from(self.evaluations),
            Noise::DriftUp => value + 0.05 * f64::from(self.evaluations),
            Noise::Outliers if c < 0.05 => value + 5.0 + 15.0 * d,
            Noise::Coarse => (truth / 3f64.sqrt() + (value - truth) / 2.0).round() * 3f64.sqrt(),
            _ => value,
        }
    }
}

fn baseline(direction: Direction, mut measure: impl FnMut() -> f64) -> (Gauge, usize) {
    let mut samples = vec![];
    loop {
        if let Some(gauge) = Gauge::from_baseline(&samples, direction) {
            return (gauge, samples.len());
        }
        samples.push(measure());
    }
}

/// One iteration, and the number of its evaluations.
fn iterate(gauge: &mut Gauge, less_code: bool, mut measure: impl FnMut(Side) -> f64) -> (Decision, usize) {
    let mut trial = Trial { less_code, samples: vec![] };
    loop {
        match gauge.next(&trial) {
            Next::Sample(side) => trial.samples.push((side, measure(side))),
            Next::Decide(decision) => {
                gauge.learn(&trial, &decision);
                return (decision, trial.samples.len());
            }
        }
    }
}

struct Outcome {
    gain: f64,
    kept: bool,
    evaluations: usize,
    /// The reported value less the true one.
    error: f64,
}

fn run(mut machine: Machine, gains: &[f64], less_code: bool) -> Vec<Outcome> {
    let mut best = 500.0;
    let (mut gauge, _) = baseline(Direction::Lower, || machine.measure(best));
    let outcomes = gains.iter().map(|&gain| {
        let candidate = best - gain;
        let measure = |side| machine.measure(if side == Side::Best { best } else { candidate });
        let (decision, evaluations) = iterate(&mut gauge, less_code, measure);
        best = if decision.keep.is_some() { candidate } else { best };
        Outcome { gain, kept: decision.keep.is_some(), evaluations, error: decision.value - candidate }
    });
    outcomes.collect()
}

/// The rule to beat: keep whatever one sample says is better than the best sample so far.
fn single_sample_run(mut machine: Machine, gains: &[f64]) -> Vec<Outcome> {
    let (mut best, mut record) = (500.0, machine.measure(500.0));
    let outcomes = gains.iter().map(|&gain| {
        let value = machine.measure(best - gain);
        let outcome = Outcome { gain, kept: value < record, evaluations: 1, error: value - (best - gain) };
        if outcome.kept {
            (best, record) = (best - gain, value);
        }
        outcome
    });
    outcomes.collect()
}

fn mean(outcomes: &[Outcome], gain: f64, of: fn(&Outcome) -> Option<f64>) -> f64 {
    let values: Vec<_> = outcomes.iter().filter(|outcome| outcome.gain == gain).filter_map(of).collect();
    values.iter().sum::<f64>() / values.len() as f64
}

fn percent_kept(outcomes: &[Outcome], gain: f64) -> f64 {
    mean(outcomes, gain, |outcome| Some(if outcome.kept { 100.0 } else { 0.0 }))
}

#[test]
fn gains_are_kept_and_no_ops_are_not() {
    // 200 runs of 30 iterations: 4,000 no-ops, 1,000 gains and 1,000 losses for each kind of noise.
    let gains = [0.0, 0.0, -5.0, 0.0, 0.0, 3.0].repeat(5);
    println!(
        "| Noise | No-ops kept | Gains kept | Evaluations: no-op | loss | gain | One sample: no-ops kept | gains kept |"
    );
    for noise in [Noise::Normal, Noise::DriftDown, Noise::DriftUp, Noise::Outliers, Noise::Coarse] {
        let ours: Vec<_> = (0..200).flat_map(|n| run(Machine::new(noise, n), &gains, false)).collect();
        let single: Vec<_> = (0..200).flat_map(|n| single_sample_run(Machine::new(noise, n), &gains)).collect();
        let [no_ops, found] = [0.0, 3.0].map(|gain| percent_kept(&ours, gain));
        let [no_op, loss, gain] =
            [0.0, -5.0, 3.0].map(|gain| mean(&ours, gain, |outcome| Some(outcome.evaluations as f64)));
        let [lucky, seen] = [0.0, 3.0].map(|gain| percent_kept(&single, gain));
        println!(
            "| {noise:?} | {no_ops:.1}% | {found:.1}% | {no_op:.1} | {loss:.1} | {gain:.1} | {lucky:.1}% | {seen:.1}% |"
        );
        assert!(no_ops <= 1.5 && found >= 90.0 && no_op <= 3.0 && loss <= 3.0, "{noise:?}");
        if noise == Noise::Normal {
            let bias = mean(&ours, 3.0, |outcome| outcome.kept.then_some(outcome.error));
            assert!(bias.abs() < 0.06, "the reported best is off by {bias}");
        }
    }
}

#[test]
fn less_code_is_kept_when_equal_and_does_not_ratchet_downhill() {
    let simplify = |gain, times| -> Vec<_> {
        (0..200).flat_map(|n| run(Machine::new(Noise::Normal, n), &vec![gain; times], true)).collect()
    };
    let equal = simplify(0.0, 5);
    assert!(equal.iter().all(|outcome| !outcome.kept || outcome.evaluations >= 12));
    let (equal, worse) = (percent_kept(&equal, 0.0), percent_kept(&simplify(-2.0, 5), -2.0));
    let lost = percent_kept(&simplify(-0.3, 50), -0.3) / 100.0 * 50.0 * 0.3;
    println!("Less code: {equal:.1}% kept if equal, {worse:.1}% if 2 worse; 50 losses of 0.3 add up to {lost:.1}");
    assert!(equal >= 75.0 && worse <= 3.0 && lost <= 2.0);
}

#[test]
fn a_steady_metric_costs_one_evaluation() {
    for (direction, step) in [(Direction::Higher, 1.0), (Direction::Lower, -1.0)] {
        let (mut gauge, samples) = baseline(direction, || 1234.0);
        assert_eq!((samples, gauge.noise(), gauge.best()), (3, None, 1234.0));
        for (steps, less_code, keep) in [
            (0.0, false, None),
            (-1.0, true, None),
            (0.0, true, Some(Keep::Simpler)),
            (2.0, true, Some(Keep::Better)),
            (1.0, false, None),
        ] {
            let value = 1234.0 + steps * step;
            assert_eq!(iterate(&mut gauge, less_code, |_| value), (Decision { keep, value }, 1));
        }
        assert!(gauge.reached(1234.0 + 2.0 * step) && !gauge.reached(1234.0 + 3.0 * step));
    }
}

#[test]
fn a_coarse_timer_that_repeats_is_not_taken_for_steady() {
    let mut ticks = [0.12, 0.12, 0.12, 0.12, 0.11].into_iter().cycle();
    let (mut gauge, _) = baseline(Direction::Lower, || ticks.next().unwrap());
    assert!(gauge.noise().is_some());
    assert!((0..20).all(|_| iterate(&mut gauge, false, |_| ticks.next().unwrap()).0.keep.is_none()));
}

#[test]
fn the_noise_is_learned_again_after_a_large_gain() {
    let mut machine = Machine::new(Noise::Normal, 0);
    let (mut gauge, _) = baseline(Direction::Lower, || machine.measure(100.0));
    for (best, candidate) in [(1.0, 0.01), (0.01, 0.009)] {
        let measure = |side| machine.measure(100.0) * if side == Side::Best { best } else { candidate };
        assert_eq!(iterate(&mut gauge, false, measure).0.keep, Some(Keep::Better));
    }
}

#[test]
fn extreme_values_end_in_a_decision_and_a_state_that_can_be_stored() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(SEED);
    let mut measure = || [f64::MAX, f64::MIN, 0.0, 1.0, 5e-324][random.random_range(0..5)];
    for _ in 0..100 {
        let (mut gauge, _) = baseline(Direction::Higher, &mut measure);
        for less_code in [false, true].repeat(5) {
            let (decision, evaluations) = iterate(&mut gauge, less_code, |_| measure());
            assert!(decision.value.is_finite() && evaluations <= 22);
            gauge = serde_json::from_value(serde_json::to_value(&gauge).unwrap()).unwrap();
        }
    }
}
