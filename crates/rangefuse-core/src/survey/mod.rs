//! Finds anchor positions and range offsets from ranges alone, with no ground truth.

mod adjustment;
mod calibrate;
mod from_nothing;
mod refine;
mod solution;
mod uncertainty;
mod walk;

pub use adjustment::{Adjustment, MISS_M, Unknown, usual_height_m};
pub use calibrate::{CalibratedAnchor, Calibration, CalibrationError, calibrate};
pub use walk::{Epoch, Link, Sighting, epochs, thinned};

/// The work grows with the cube of the anchors, and only linearly with the walk.
pub const MAX_ANCHORS: usize = 128;
/// A survey from nothing tries many first guesses, and finds the right one only among so many anchors.
pub const MAX_SURVEYED_ANCHORS: usize = 32;

/// The value below which `share` of the values lie, or `None` if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    let rank = ((values.len() as f64 * share) as usize).min(values.len().checked_sub(1)?);
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}
