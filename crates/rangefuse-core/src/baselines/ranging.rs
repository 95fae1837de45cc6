//! A range as a measurement of the state. The EKF, UKF and CKF differ only in how they linearise it.

use super::{
    BaselineKind,
    motion::{Belief, STATES, StateVector},
};
use crate::{Mat3, Vec3};

/// The distance to an anchor as a linear function of the position, about the belief.
pub(super) struct Linearised {
    pub distance_m: f64,
    pub gradient: Vec3,
    /// The distance's variance, with the part that is not linear.
    pub variance_m2: f64,
}

/// One update, as a smoother needs it.
#[derive(Clone, Debug)]
pub(super) struct Correction {
    pub gradient: Vec3,
    pub gain: StateVector,
    pub innovation_m: f64,
    pub variance_m2: f64,
}

impl Linearised {
    pub fn new(kind: BaselineKind, belief: &Belief, anchor_site_m: Vec3) -> Self {
        let (position_m, covariance_m2) = belief.position_site_m();
        let sight_m = position_m - anchor_site_m;
        match kind {
            BaselineKind::Ekf | BaselineKind::Arkf => Self::tangent(sight_m, covariance_m2),
            // Van der Merwe's points with α = 1, β = 2 and κ = 3 − n.
            BaselineKind::Ukf => Self::by_sigma_points(sight_m, covariance_m2, 3.0, 2.0),
            BaselineKind::Ckf => Self::by_sigma_points(sight_m, covariance_m2, STATES as f64, 0.0),
        }
    }

    fn tangent(sight_m: Vec3, covariance_m2: Mat3) -> Self {
        let gradient = sight_m.try_normalize(1e-9).unwrap_or_default();
        Self { distance_m: sight_m.norm(), gradient, variance_m2: gradient.dot(&(covariance_m2 * gradient)) }
    }

    /// The position leads the state, so only three columns of the Cholesky factor move it. The other points have the
    /// centre's distance and pool their weights with it, which gives exactly the full transform.
    fn by_sigma_points(sight_m: Vec3, covariance_m2: Mat3, spread_squared: f64, beta: f64) -> Self {
        // A known height has no variance.
        let Some(root) = (covariance_m2 + Mat3::identity() * 1e-14).cholesky().map(|factor| factor.unpack()) else {
            return Self::tangent(sight_m, covariance_m2);
        };
        let (spread, weight) = (spread_squared.sqrt(), 0.5 / spread_squared);
        let distances_m = |side: f64| Vec3::from_fn(|axis, _| (sight_m + root.column(axis) * (side * spread)).norm());
        let (ahead_m, behind_m, centre_m) = (distances_m(1.0), distances_m(-1.0), sight_m.norm());
        let centre_weight = 1.0 - 6.0 * weight;
        let distance_m = centre_weight * centre_m + weight * (ahead_m + behind_m).sum();
        let scatter_m2 = |distances_m: Vec3| distances_m.add_scalar(-distance_m).norm_squared();
        let variance_m2 = (centre_weight + beta) * (centre_m - distance_m).powi(2)
            + weight * (scatter_m2(ahead_m) + scatter_m2(behind_m));
        let gradient = root.tr_solve_lower_triangular_unchecked(&((ahead_m - behind_m) / (2.0 * spread)));
        Self { distance_m, gradient, variance_m2 }
    }

    pub fn correct(&self, belief: &mut Belief, range_m: f64, noise_m2: f64) -> Correction {
        let (innovation_m, variance_m2) = (range_m - self.distance_m, self.variance_m2 + noise_m2);
        let shared = belief.covariance.fixed_columns::<3>(0) * self.gradient;
        let gain = shared / variance_m2;
        belief.mean += gain * innovation_m;
        belief.covariance -= gain * shared.transpose();
        Correction { gradient: self.gradient, gain, innovation_m, variance_m2 }
    }
}
