//! From resampled frames to the statistics of sliding windows.

use rangefuse_core::{Site, Vec3};
use serde::{Deserialize, Serialize};

use crate::limits::{Checked, within};

const MAX_WINDOW: usize = 64;
/// The median, then the maximum, minimum and 25th percentile less the median.
pub(super) const STATISTICS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FeatureSettings {
    /// The time between frames.
    pub sample_period_s: f64,
    /// Frames a window.
    pub window: usize,
    /// Frames from one window to the next.
    pub window_step: usize,
    /// Windows a sequence.
    pub sequence: usize,
}

impl Default for FeatureSettings {
    fn default() -> Self {
        Self { sample_period_s: 0.06, window: 10, window_step: 5, sequence: 4 }
    }
}

impl FeatureSettings {
    pub fn check(&self) -> Checked {
        within("sample_period_s", self.sample_period_s, 0.001..=10.0)?;
        within("window", self.window, 1..=MAX_WINDOW)?;
        within("window_step", self.window_step, 1..=MAX_WINDOW)?;
        within("sequence", self.sequence, 1..=128)
    }

    pub(super) fn frames(&self) -> usize {
        self.window + (self.sequence - 1) * self.window_step
    }

    /// From the first frame of a sequence to its last.
    pub fn span_s(&self) -> f64 {
        (self.frames() - 1) as f64 * self.sample_period_s
    }
}

/// The features a window of the range, acceleration and heading branches.
pub fn input_widths(anchors: usize) -> [usize; 3] {
    [anchors * (STATISTICS + 1), 3 * STATISTICS + 1, 2 * STATISTICS + 1]
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Held<T> {
    pub value: T,
    pub age_s: f32,
}

/// One source's frames, oldest first.
pub(super) type Channel<T> = Vec<Option<Held<T>>>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Inertial {
    pub acc_body_mps2: [f32; 3],
    pub heading_rad: Option<f32>,
}

/// What one sequence of windows is made from.
#[derive(Clone, Debug)]
pub struct Frames {
    pub(super) ranges_m: Vec<Channel<f32>>,
    pub(super) inertial: Channel<Inertial>,
    pub(super) hold_s: f32,
}

impl Frames {
    /// The anchors with a recent range at the last frame.
    pub(super) fn heard(&self) -> impl Iterator<Item = usize> {
        let is_recent = |channel: &Channel<f32>| {
            channel.last().copied().flatten().is_some_and(|held| held.age_s <= self.hold_s / 2.0)
        };
        (0..self.ranges_m.len()).filter(move |&anchor| is_recent(&self.ranges_m[anchor]))
    }

    /// The median difference between the recent ranges and the distances from `position_site_m`.
    pub(super) fn misfit_m(&self, site: &Site, position_site_m: Vec3) -> f64 {
        let misfits_m = self.heard().filter_map(|anchor| {
            let distance_m = position_site_m.metric_distance(&site.anchors()[anchor].position_site_m);
            Some((self.ranges_m[anchor].last().copied()??.value - distance_m as f32).abs())
        });
        median(misfits_m.collect()).into()
    }

    /// Appends each window's unscaled features: for every anchor, then the acceleration, then the heading's sine and
    /// cosine, the statistics of each axis and a flag from 0 (fresh) to 1 (missing). Statistics of nothing are NaN.
    pub fn append_features(&self, settings: &FeatureSettings, features: &mut Vec<f32>) {
        let acceleration = map_channel(&self.inertial, |inertial| Some(inertial.acc_body_mps2));
        let heading = map_channel(&self.inertial, |inertial| Some(<[f32; 2]>::from(inertial.heading_rad?.sin_cos())));
        for start in (0..settings.sequence).map(|index| index * settings.window_step) {
            let window = start..start + settings.window;
            for channel in &self.ranges_m {
                self.append_window(&channel[window.clone()], |range_m| [range_m], features);
            }
            self.append_window(&acceleration[window.clone()], |axes| axes, features);
            self.append_window(&heading[window], |axes| axes, features);
        }
    }

    fn append_window<T: Copy, const AXES: usize>(
        &self,
        window: &[Option<Held<T>>],
        axes: impl Fn(T) -> [f32; AXES],
        features: &mut Vec<f32>,
    ) {
        let mut values = [0.0; MAX_WINDOW];
        for axis in 0..AXES {
            let present = values.iter_mut().zip(window.iter().flatten());
            let count = present.map(|(value, held)| *value = axes(held.value)[axis]).count();
            features.extend(statistics(&mut values[..count]));
        }
        let staleness = window.iter().map(|frame| frame.map_or(1.0, |held| held.age_s / self.hold_s));
        features.push(staleness.sum::<f32>() / window.len() as f32);
    }
}

fn map_channel<T: Copy, U>(channel: &Channel<T>, map: impl Fn(T) -> Option<U>) -> Channel<U> {
    channel
        .iter()
        .map(|frame| frame.and_then(|held| Some(Held { value: map(held.value)?, age_s: held.age_s })))
        .collect()
}

/// The four statistics nearly coincide, so three are given by their distance from the median, where the network can
/// see them.
fn statistics(values: &mut [f32]) -> [f32; STATISTICS] {
    values.sort_unstable_by(f32::total_cmp);
    let [median, max, min, quartile] = [0.5, 1.0, 0.0, 0.25].map(|share| quantile(values, share));
    [median, max - median, min - median, quartile - median]
}

/// Interpolates linearly, as NumPy does; NaN of no values.
pub(super) fn quantile(sorted: &[f32], share: f32) -> f32 {
    let Some(last) = sorted.len().checked_sub(1) else { return f32::NAN };
    let place = share * last as f32;
    let below = (place as usize).min(last);
    sorted[below] + (place - below as f32) * (sorted[last.min(below + 1)] - sorted[below])
}

/// Sorts `values` to find it.
pub(super) fn median(mut values: Vec<f32>) -> f32 {
    statistics(&mut values)[0]
}
