//! The charts of error over time and of its distribution.

use super::{
    NamedTrack,
    axis::{Linear, SquareRoot, Tick, TimeAxis, round_step},
    path::Path,
};
use crate::metrics::{Comparison, Match};

const TIME_SLICES: usize = 1000;
const DISTRIBUTION_STEPS: usize = 400;
/// A line breaks where a track has no compared position for longer than this.
pub(super) const JOINED_GAP_S: f64 = 2.0;

pub(super) struct Chart {
    pub x_title: String,
    pub y_title: &'static str,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    /// One for each track.
    pub lines: Vec<Path>,
}

pub(super) fn over_time(tracks: &[NamedTrack], time: &TimeAxis) -> Chart {
    let scale = SquareRoot::new(1.05 * tracks.iter().map(|track| track.comparison.metrics.max_m).fold(0.0, f64::max));
    Chart {
        x_title: time.title(),
        y_title: "error (m)",
        x_ticks: time.ticks(),
        y_ticks: scale.ticks(),
        lines: tracks.iter().map(|track| peaks(track.comparison, time, &scale)).collect(),
    }
}

/// A line through the largest error in each slice of time.
fn peaks(comparison: &Comparison, time: &TimeAxis, scale: &SquareRoot) -> Path {
    let mut worst: Vec<Option<&Match>> = vec![None; TIME_SLICES];
    for pair in comparison.matches() {
        if let Some(slice) = time.slice(pair.time, TIME_SLICES)
            && worst[slice].is_none_or(|worst| worst.error_m() < pair.error_m())
        {
            worst[slice] = Some(pair);
        }
    }
    let joined_slices = time.slices_in(JOINED_GAP_S, TIME_SLICES);
    let (mut path, mut previous) = (Path::default(), None);
    for (slice, pair) in worst.into_iter().enumerate().filter_map(|(slice, pair)| Some((slice, pair?))) {
        let joined = previous.replace(slice).is_some_and(|previous| slice - previous <= joined_slices);
        path.draw_to([time.share(pair.time), scale.share(pair.error_m())], joined);
    }
    path
}

pub(super) fn distribution(tracks: &[NamedTrack]) -> Chart {
    let widest_p95_m = tracks.iter().map(|track| track.comparison.metrics.p95_m).fold(0.0, f64::max);
    let scale = Linear::new(0.0, 1.3 * widest_p95_m);
    Chart {
        x_title: "error (m)".to_owned(),
        y_title: "positions within (%)",
        x_ticks: scale.ticks(round_step(scale.span() / 8.0)),
        y_ticks: Linear::new(0.0, 100.0).ticks(25.0),
        lines: tracks.iter().map(|track| cumulative(track.comparison, scale)).collect(),
    }
}

fn cumulative(comparison: &Comparison, scale: Linear) -> Path {
    let mut counts = [0_usize; DISTRIBUTION_STEPS + 1];
    for pair in comparison.matches() {
        let step = (scale.share(pair.error_m()) * DISTRIBUTION_STEPS as f64).ceil() as usize;
        if let Some(count) = counts.get_mut(step) {
            *count += 1;
        }
    }
    let (mut path, mut within) = (Path::default(), 0);
    path.move_to([0.0, 0.0]);
    for (step, count) in counts.into_iter().enumerate() {
        within += count;
        path.line_to([step as f64 / DISTRIBUTION_STEPS as f64, within as f64 / comparison.metrics.positions as f64]);
    }
    path
}
