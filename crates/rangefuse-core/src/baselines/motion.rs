//! The state and how it moves.
//!
//! The IMU's acceleration is known in a level frame of unknown yaw ψ. Keeping (cos ψ, sin ψ) in the state as two free
//! numbers makes the motion linear: they start at zero, need no first guess, and stay near zero if the IMU is no help.

use nalgebra::{SMatrix, SVector};

use crate::{Mat2, Mat3, Vec2, Vec3};

/// Position (3), velocity (3), horizontal acceleration bias (2) and the yaw's cosine and sine, in the site frame.
pub(super) const STATES: usize = 10;
const VELOCITY: usize = 3;
const BIAS: usize = 6;
const YAW: usize = 8;

pub(super) type StateVector = SVector<f64, STATES>;
pub(super) type StateMatrix = SMatrix<f64, STATES, STATES>;

/// Velocity fades, along x, y and z, so that an outage does not carry the tag away for ever.
const VELOCITY_MEMORY_S: [f64; 3] = [20.0, 20.0, 2.0];
const START_SPEED_SIGMA_MPS: [f64; 3] = [2.0, 2.0, 0.2];
/// Ranges to distant anchors hardly see z, and linearising them about a wide guess would throw it far off.
const MAX_START_Z_SIGMA_M: f64 = 2.0;
/// The bias is mostly gravity leaking through a tilt error.
const BIAS_SIGMA_MPS2: f64 = 0.25;
const BIAS_MEMORY_S: f64 = 5.0;
/// Covers an uncalibrated gyro's drift.
const YAW_WALK_RAD2PS: f64 = 4e-4;

#[derive(Clone, Debug)]
pub(super) struct Belief {
    pub mean: StateVector,
    pub covariance: StateMatrix,
}

/// A stretch of time, and the IMU's horizontal acceleration integrated over it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stride {
    pub elapsed_s: f64,
    /// The part of the time that the IMU covered.
    pub inertial_s: f64,
    pub velocity_level_mps: Vec2,
    pub displacement_level_m: Vec2,
}

/// The density of the acceleration that the model leaves out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Agility {
    pub horizontal_m2ps3: f64,
    pub vertical_m2ps3: f64,
}

impl Stride {
    pub fn extend(&mut self, elapsed_s: f64, acceleration_level_mps2: Option<Vec2>) {
        let gained_mps = acceleration_level_mps2.unwrap_or_default() * elapsed_s;
        self.displacement_level_m += (self.velocity_level_mps + gained_mps / 2.0) * elapsed_s;
        self.velocity_level_mps += gained_mps;
        self.elapsed_s += elapsed_s;
        self.inertial_s += acceleration_level_mps2.map_or(0.0, |_| elapsed_s);
    }

    pub fn transition(&self) -> StateMatrix {
        let mut transition = StateMatrix::identity();
        for (axis, memory_s) in VELOCITY_MEMORY_S.into_iter().enumerate() {
            let faded = -(-self.elapsed_s / memory_s).exp_m1();
            transition[(axis, VELOCITY + axis)] = memory_s * faded;
            transition[(VELOCITY + axis, VELOCITY + axis)] = 1.0 - faded;
        }
        for axis in 0..2 {
            transition[(axis, BIAS + axis)] = -self.inertial_s.powi(2) / 2.0;
            transition[(VELOCITY + axis, BIAS + axis)] = -self.inertial_s;
            transition[(BIAS + axis, BIAS + axis)] = self.bias_kept();
        }
        for (row, level) in [(0, self.displacement_level_m), (VELOCITY, self.velocity_level_mps)] {
            transition.fixed_view_mut::<2, 2>(row, YAW).copy_from(&Mat2::new(level.x, -level.y, level.y, level.x));
        }
        transition
    }

    fn bias_kept(&self) -> f64 {
        (-self.elapsed_s / BIAS_MEMORY_S).exp()
    }

    fn noise(&self, agility: Agility) -> StateMatrix {
        let mut noise = StateMatrix::zeros();
        let densities = [agility.horizontal_m2ps3, agility.horizontal_m2ps3, agility.vertical_m2ps3];
        for (axis, density) in densities.into_iter().enumerate() {
            // Fading velocity stops gaining variance at half its memory.
            let (velocity, gaining_s) = (VELOCITY + axis, self.elapsed_s.min(VELOCITY_MEMORY_S[axis] / 2.0));
            noise[(axis, axis)] = density * self.elapsed_s * self.elapsed_s.min(VELOCITY_MEMORY_S[axis]).powi(2) / 3.0;
            noise[(axis, velocity)] = density * gaining_s.powi(2) / 2.0;
            noise[(velocity, axis)] = noise[(axis, velocity)];
            noise[(velocity, velocity)] = density * gaining_s;
        }
        for axis in 0..2 {
            noise[(BIAS + axis, BIAS + axis)] = BIAS_SIGMA_MPS2.powi(2) * (1.0 - self.bias_kept().powi(2));
            noise[(YAW + axis, YAW + axis)] = (YAW_WALK_RAD2PS * self.elapsed_s).min(0.5);
        }
        noise
    }
}

impl Belief {
    /// At rest, with any yaw. A position with no variance along z stays at its height.
    pub fn new(position_site_m: Vec3, covariance_m2: Mat3) -> Self {
        let mut belief = Self { mean: StateVector::zeros(), covariance: StateMatrix::zeros() };
        belief.mean.fixed_rows_mut::<3>(0).copy_from(&position_site_m);
        belief.covariance.fixed_view_mut::<3, 3>(0, 0).copy_from(&covariance_m2);
        let narrowing = (MAX_START_Z_SIGMA_M / covariance_m2.m33.sqrt()).min(1.0);
        belief.covariance.row_mut(2).scale_mut(narrowing);
        belief.covariance.column_mut(2).scale_mut(narrowing);
        let free_axes = if covariance_m2.m33 > 0.0 { 3 } else { 2 };
        for (axis, sigma_mps) in START_SPEED_SIGMA_MPS.into_iter().enumerate().take(free_axes) {
            belief.covariance[(VELOCITY + axis, VELOCITY + axis)] = sigma_mps.powi(2);
        }
        for axis in 0..2 {
            belief.covariance[(BIAS + axis, BIAS + axis)] = BIAS_SIGMA_MPS2.powi(2);
            belief.covariance[(YAW + axis, YAW + axis)] = 0.5;
        }
        belief
    }

    pub fn predict(&mut self, stride: &Stride, agility: Agility) {
        let transition = stride.transition();
        self.mean = transition * self.mean;
        self.covariance = times_transposed(&times_transposed(&self.covariance, &transition).transpose(), &transition);
        self.covariance += stride.noise(agility);
        self.covariance.fill_upper_triangle_with_lower_triangle();
    }

    pub fn position_site_m(&self) -> (Vec3, Mat3) {
        self.part(0)
    }

    pub fn velocity_site_mps(&self) -> (Vec3, Mat3) {
        self.part(VELOCITY)
    }

    fn part(&self, first: usize) -> (Vec3, Mat3) {
        (self.mean.fixed_rows::<3>(first).into_owned(), self.covariance.fixed_view::<3, 3>(first, first).into_owned())
    }

    /// The mean squared error of the IMU's acceleration in the site frame, as a share of its square: 1 before the yaw
    /// is known or if the IMU does not move with the tag, and near 0 once it does.
    pub fn unexplained_share(&self) -> f64 {
        let variance = self.covariance.fixed_view::<2, 2>(YAW, YAW).trace();
        (variance + (1.0 - self.mean.fixed_rows::<2>(YAW).norm()).powi(2)).min(1.0)
    }

    /// The turn from the IMU's level frame to the site's, once motion has shown it.
    pub fn yaw_rad(&self) -> Option<f64> {
        (self.unexplained_share() < 0.1).then(|| self.mean[YAW + 1].atan2(self.mean[YAW]))
    }
}

/// `dense * sparse.transpose()`, skipping the three quarters of a transition that are zero.
pub(super) fn times_transposed(dense: &StateMatrix, sparse: &StateMatrix) -> StateMatrix {
    let mut product = [[0.0; STATES]; STATES];
    for (dense_column, sparse_column) in dense.data.0.iter().zip(&sparse.data.0) {
        for (column, &factor) in product.iter_mut().zip(sparse_column).filter(|(_, factor)| **factor != 0.0) {
            column.iter_mut().zip(dense_column).for_each(|(sum, value)| *sum += factor * value);
        }
    }
    product.into()
}
