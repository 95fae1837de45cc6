//! The figures that sum up a track's errors.

use serde::Serialize;

use super::{Match, comparison::Tally};

/// Horizontal errors over the positions that have truth at their time. Shares run from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metrics {
    /// The mean Euclidean error.
    pub mee_m: f64,
    pub rmse_m: f64,
    /// The mean squared distance, not its average over the two axes.
    pub mse_m2: f64,
    /// Interpolated linearly between ranks.
    pub p95_m: f64,
    pub max_m: f64,
    pub max_x_m: f64,
    pub max_y_m: f64,
    /// The least sum of distances when estimates may pair with the truth up to 2 s away, summed over tags.
    pub dtw_m: f64,
    pub within_25cm: f64,
    pub within_50cm: f64,
    pub within_75cm: f64,
    /// The share inside the reported 50% ellipse; `None` if the track reports no covariance.
    pub inside50: Option<f64>,
    pub inside95: Option<f64>,
    /// The share of truth points with a compared position within 1 s.
    pub coverage: f64,
    pub positions: usize,
    /// Positions before or after the truth, in one of its dropouts, or of a tag that it lacks.
    pub positions_without_truth: usize,
}

impl Metrics {
    /// `matches` is not empty.
    pub(super) fn new<'a>(matches: impl Iterator<Item = &'a Match> + Clone, tally: Tally) -> Self {
        let mut errors_m: Vec<_> = matches.clone().map(Match::error_m).collect();
        let count = errors_m.len() as f64;
        let mse_m2 = errors_m.iter().map(|error_m| error_m * error_m).sum::<f64>() / count;
        let within = |limit_m| errors_m.iter().filter(|&&error_m| error_m <= limit_m).count() as f64 / count;
        let max_along = |axis: usize| {
            matches.clone().map(|pair| (pair.estimate_site_m - pair.truth_site_m)[axis].abs()).fold(0.0, f64::max)
        };
        let mahalanobis_squared = matches.clone().filter_map(|pair| pair.mahalanobis_squared);
        let inside = |probability: f64| {
            // The chi-squared quantile for two degrees of freedom.
            let limit = -2.0 * (1.0 - probability).ln();
            let share = mahalanobis_squared.clone().filter(|&squared| squared <= limit).count() as f64 / count;
            mahalanobis_squared.clone().next().map(|_| share)
        };
        Self {
            mee_m: errors_m.iter().sum::<f64>() / count,
            rmse_m: mse_m2.sqrt(),
            mse_m2,
            max_m: errors_m.iter().copied().fold(0.0, f64::max),
            max_x_m: max_along(0),
            max_y_m: max_along(1),
            dtw_m: tally.dtw_m,
            within_25cm: within(0.25),
            within_50cm: within(0.5),
            within_75cm: within(0.75),
            inside50: inside(0.5),
            inside95: inside(0.95),
            coverage: tally.covered_truth_points as f64 / tally.truth_points as f64,
            positions: errors_m.len(),
            positions_without_truth: tally.estimates - errors_m.len(),
            p95_m: quantile(&mut errors_m, 0.95),
        }
    }
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = share * (values.len() - 1) as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(below);
    below + rank.fract() * (above - below)
}
