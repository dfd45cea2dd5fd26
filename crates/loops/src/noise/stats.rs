//! Estimates that a few wild samples do not move. Higher is better throughout.

/// A sample this many standard deviations from the others is an outlier.
const WILD: f64 = 3.5;

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// The mean of the values near the median. Of two that are far apart it takes the better, as interference slows.
pub(super) fn centre(values: &[f64], sd: f64) -> f64 {
    let mut values = sorted(values);
    let median = values.get(values.len() / 2).copied().unwrap_or_default();
    values.retain(|value| (value - median).abs() <= WILD * sd);
    let mean = median + values.iter().map(|value| (value - median) / values.len() as f64).sum::<f64>();
    if mean.is_finite() { mean } else { median }
}

/// The distances between neighbours, which show the noise and hardly any of the drift.
pub(super) fn gaps(values: &[f64]) -> Vec<f64> {
    values.windows(2).map(|pair| (pair[1] - pair[0]).abs().min(f64::MAX)).collect()
}

/// The standard deviation of one sample, from [`gaps`].
pub(super) fn spread(gaps: &[f64]) -> f64 {
    let mut gaps = sorted(gaps);
    // A coarse timer repeats itself so often that the median gap is zero.
    let quantiles = [gaps.len() / 2, gaps.len() * 3 / 4].into_iter().filter_map(|index| gaps.get(index).copied());
    let Some(usual) = quantiles.into_iter().find(|gap| *gap > 0.0) else { return 0.0 };
    gaps.retain(|gap| *gap <= 4.0 * usual);
    usual * (gaps.iter().map(|gap| (gap / usual).powi(2)).sum::<f64>() / (2 * gaps.len()) as f64).sqrt()
}

/// The Mann-Whitney z score of `a` over `b`, without samples far worse than both. It assumes no shape of noise.
pub(super) fn lead(a: &[f64], b: &[f64], sd: f64) -> f64 {
    let floor = centre(a, sd).min(centre(b, sd)) - WILD * sd;
    let [a, b] = [a, b].map(|side| side.iter().filter(|value| **value >= floor).collect::<Vec<_>>());
    let wins: i32 = a.iter().flat_map(|a| b.iter().map(move |b| i32::from(a > b) - i32::from(a < b))).sum();
    let (n, m) = (a.len() as f64, b.len() as f64);
    f64::from(wins) / (n * m * (n + m + 1.0) / 3.0).sqrt()
}
