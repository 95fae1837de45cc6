//! How much a range counts: outliers are weighed down, and the adaptive filter also learns each link's noise.

/// Cauchy scales, in sigmas. Blocking only ever lengthens a range, so a short one is believed much further out: it is
/// what pulls back a filter that has followed a blocked link, where a symmetric gate would lock it out.
const LONG_SCALE: f64 = 0.5;
const SHORT_SCALE: f64 = 10.0;
/// A range that would count for less than this is left out.
const LEAST_WEIGHT: f64 = 1e-3;
/// The learnt noise is that of a quiet link, slow bias included, plus the jitter of about its last ten ranges.
const QUIET_SIGMA_M: f64 = 0.12;
const JITTER_RENEWAL: f64 = 0.1;
const MAX_CHANGE_M: f64 = 1.0;

/// The variance to fuse a range with, or `None` to reject it. `predicted_m2` is the prediction's variance.
pub(super) fn robust_noise_m2(innovation_m: f64, predicted_m2: f64, noise_m2: f64) -> Option<f64> {
    let scale = if innovation_m > 0.0 { LONG_SCALE } else { SHORT_SCALE };
    let weight = 1.0 / (1.0 + innovation_m.powi(2) / (scale * scale * (predicted_m2 + noise_m2)));
    (weight >= LEAST_WEIGHT).then(|| noise_m2 / weight)
}

/// One link's noise, learnt from how its innovation changes. Learning it from the innovation itself would mistake a
/// steady offset for noise, and end by ignoring a good anchor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LinkNoise {
    last_innovation_m: Option<f64>,
    jitter_m2: f64,
}

impl LinkNoise {
    /// Takes an innovation, and gives the link's variance.
    pub fn learn(&mut self, innovation_m: f64) -> f64 {
        let change_m = self.last_innovation_m.replace(innovation_m).map_or(0.0, |last_m| innovation_m - last_m);
        self.jitter_m2 += JITTER_RENEWAL * (change_m.abs().min(MAX_CHANGE_M).powi(2) / 2.0 - self.jitter_m2);
        QUIET_SIGMA_M.powi(2) + self.jitter_m2
    }
}
