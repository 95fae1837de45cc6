//! What is measured of each run.

use super::Spread;
use crate::metrics::Metrics;

/// One method with one seed, on that seed's test samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub metrics: Metrics,
    /// The MSE with each axis in standard deviations of the true positions.
    pub mse_normalised: f64,
    /// CPU time to track the recordings that hold the test samples.
    pub test_time_s: f64,
    /// CPU time for each position of those tracks.
    pub latency_ms: f64,
}

/// One column of a study's tables.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    /// In JSON and CSV.
    pub key: &'static str,
    /// For readers, with the unit.
    pub heading: &'static str,
    decimals: usize,
    /// From the value to what readers see.
    scale: f64,
    pub(super) value: fn(&Trial) -> f64,
}

impl Measure {
    pub const MEE: Self = Self::new("mee", "MEE (m)", 3, |it| it.metrics.mee_m);
    pub const MAX: Self = Self::new("max", "Max (m)", 2, |it| it.metrics.max_m);
    pub const MSE: Self = Self::new("mse", "MSE (m²)", 4, |it| it.metrics.mse_m2);
    pub const MSE_NORMALISED: Self = Self::new("mse_normalised", "MSE, normalised", 4, |it| it.mse_normalised);
    pub const DTW: Self = Self::new("dtw", "DTW (m)", 1, |it| it.metrics.dtw_m);
    pub const MAX_X: Self = Self::new("max_x", "Max x (m)", 2, |it| it.metrics.max_x_m);
    pub const MAX_Y: Self = Self::new("max_y", "Max y (m)", 2, |it| it.metrics.max_y_m);
    pub const WITHIN: [Self; 3] = [
        Self::percent("within_25cm", "≤ 0.25 m (%)", |it| it.metrics.within_25cm),
        Self::percent("within_50cm", "≤ 0.5 m (%)", |it| it.metrics.within_50cm),
        Self::percent("within_75cm", "≤ 0.75 m (%)", |it| it.metrics.within_75cm),
    ];
    pub const LATENCY: Self = Self::new("latency_ms", "Latency (ms)", 3, |it| it.latency_ms);
    pub const TEST_TIME: Self = Self::new("test_time_s", "Test time (s)", 2, |it| it.test_time_s);

    pub const ALL: [Self; 12] = [
        Self::MEE,
        Self::MAX,
        Self::MSE,
        Self::MSE_NORMALISED,
        Self::DTW,
        Self::MAX_X,
        Self::MAX_Y,
        Self::WITHIN[0],
        Self::WITHIN[1],
        Self::WITHIN[2],
        Self::LATENCY,
        Self::TEST_TIME,
    ];

    const fn new(key: &'static str, heading: &'static str, decimals: usize, value: fn(&Trial) -> f64) -> Self {
        Self { key, heading, decimals, scale: 1.0, value }
    }

    const fn percent(key: &'static str, heading: &'static str, share: fn(&Trial) -> f64) -> Self {
        Self { key, heading, decimals: 1, scale: 100.0, value: share }
    }

    /// Such as `0.181 ± 0.012`, or the mean alone where the runs do not differ.
    pub fn text(&self, Spread { mean, sd }: Spread) -> String {
        let [mean_text, sd_text] = [mean, sd].map(|value| format!("{:.*}", self.decimals, value * self.scale));
        if sd == 0.0 { mean_text } else { format!("{mean_text} ± {sd_text}") }
    }
}
