//! Brings features and positions to the size that a network learns best.

use rangefuse_core::Vec2;
use serde::{Deserialize, Serialize};

use super::features::{STATISTICS, quantile};

/// A scaled feature is cut off here, so that a wild range cannot swamp the others.
const LIMIT: f32 = 5.0;
/// From the 5th percentile of a normal distribution to its 95th.
const SIGMAS_IN_90_PERCENT: f32 = 3.29;
/// In metres, m/s² or plain numbers: less than this is noise in all of them.
const LEAST_SPREAD: f32 = 0.05;
/// The statistics other than the median are mostly noise, and would drown it at the start of training.
const DETAIL_GAIN: f32 = 0.2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scaling {
    /// For each feature of a window, its centre and its gain.
    pub features: Vec<[f32; 2]>,
    pub centre_site_m: [f64; 2],
    /// The same along both axes, so that the loss weighs them alike.
    pub unit_m: f64,
}

impl Scaling {
    pub fn fit(features: &[f32], anchors: usize, positions_site_m: &[Vec2]) -> Self {
        let axes_by_source = std::iter::repeat_n(1, anchors).chain([3, 2]);
        let gains: Vec<_> = axes_by_source
            .flat_map(|axes| {
                let gain = |index| Some(if index % STATISTICS == 0 { 1.0 } else { DETAIL_GAIN });
                (0..axes * STATISTICS).map(gain).chain([None])
            })
            .collect();
        let fit_column = |(column, gain): (usize, &Option<f32>)| {
            let values = features[column..].iter().step_by(gains.len());
            let mut values: Vec<_> = values.copied().filter(|value| value.is_finite()).collect();
            values.sort_unstable_by(f32::total_cmp);
            let spread = (quantile(&values, 0.95) - quantile(&values, 0.05)) / SIGMAS_IN_90_PERCENT;
            match gain {
                Some(gain) if spread.is_finite() => [quantile(&values, 0.5), gain / spread.max(LEAST_SPREAD)],
                // A sensor that training never saw is ignored when tracking.
                Some(_) => [0.0, 0.0],
                None => [0.0, f32::from(u8::from(values.first() != values.last()))],
            }
        };
        let count = positions_site_m.len() as f64;
        let centre = positions_site_m.iter().sum::<Vec2>() / count;
        let variance_m2 = positions_site_m.iter().map(|xy| (xy - centre).norm_squared()).sum::<f64>() / count;
        Self {
            features: gains.iter().enumerate().map(fit_column).collect(),
            centre_site_m: centre.into(),
            unit_m: variance_m2.sqrt().max(LEAST_SPREAD.into()),
        }
    }

    /// A missing feature becomes its centre.
    pub fn scale_features(&self, features: &mut [f32]) {
        for window in features.chunks_exact_mut(self.features.len()) {
            for (value, [centre, gain]) in window.iter_mut().zip(&self.features) {
                let scaled = (*value - centre) * gain;
                *value = if scaled.is_nan() { 0.0 } else { scaled.clamp(-LIMIT, LIMIT) };
            }
        }
    }

    pub fn scale_position(&self, xy_site_m: Vec2) -> [f32; 2] {
        ((xy_site_m - Vec2::from(self.centre_site_m)) / self.unit_m).cast().into()
    }

    pub fn position_site_m(&self, scaled: [f32; 2]) -> Vec2 {
        Vec2::from(scaled.map(f64::from)) * self.unit_m + Vec2::from(self.centre_site_m)
    }
}
