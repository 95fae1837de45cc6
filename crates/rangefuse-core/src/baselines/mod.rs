//! The conventional filters that the paper compares itself with, over one motion and measurement model.

mod acquisition;
mod inertial;
mod motion;
mod ranging;
#[cfg(test)]
mod reference_tests;
mod robust;
mod smoothed_ranges;
mod smoother;
#[cfg(test)]
mod tests;
mod tracker;

pub use inertial::level_accelerations_mps2;
pub use smoothed_ranges::{SmoothedRanges, smooth_ranges};
pub use smoother::BaselineSmoother;
pub use tracker::Baseline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaselineKind {
    /// Extended Kalman filter.
    Ekf,
    /// Unscented Kalman filter.
    Ukf,
    /// Cubature Kalman filter.
    Ckf,
    /// Adaptive robust Kalman filter: an extended one that learns each link's noise and weighs outliers down.
    Arkf,
}

impl BaselineKind {
    pub const ALL: [Self; 4] = [Self::Ekf, Self::Ukf, Self::Ckf, Self::Arkf];
}

/// How far a running mean with this time constant moves towards a value that held for `elapsed_s`.
fn blend(elapsed_s: f64, time_constant_s: f64) -> f64 {
    elapsed_s / (elapsed_s + time_constant_s)
}
