//! Motion driven by the IMU: the prediction of an error-state Kalman filter.

use super::{
    hypothesis::Hypothesis,
    imu_feed::Increment,
    matrix::{Gradient, Transition},
    state::{ACCELERATION, ATTITUDE, COMMON_OFFSET, GYRO_BIAS, LEVER_ARM, PATTERN, POSITION, VELOCITY, YAW},
};
use crate::{GRAVITY_MPS2, Rotation, Vec3};

const ACC_NOISE_MPS2_PER_SQRT_HZ: f64 = 0.02;
const GYRO_NOISE_RADPS_PER_SQRT_HZ: f64 = 0.0021;
/// The share of the jitter between samples that counts as noise.
const ACC_JITTER_SHARE: f64 = 0.13;
const GYRO_JITTER_SHARE: f64 = 0.05;
/// Errors of scale and alignment, as noise in proportion to the rate of turn.
const GYRO_SCALE_NOISE_SQRT_S: f64 = 0.005;
const ACC_BIAS_MPS2: f64 = 0.15;
const ACC_BIAS_WALK_MPS2_PER_SQRT_S: f64 = 0.003;
const GYRO_BIAS_RADPS: f64 = 0.008;
const GYRO_BIAS_WALK_RADPS_PER_SQRT_S: f64 = 0.0001;
const START_TILT_RAD: f64 = 0.06;
/// The spread of the antenna's offset from the IMU: where it is stated, and where it is not.
const STATED_LEVER_ARM_M: f64 = 0.01;
const LEVER_ARM_M: f64 = 0.04;
/// An antenna's delay varies round it. The first harmonic is the lever arm; those above the second gained nothing.
const PATTERN_M: f64 = 0.02;

impl Hypothesis {
    /// Starts to follow the IMU from the given attitude.
    pub fn become_inertial(&mut self, site_from_body: Rotation, yaw_sigma_rad: f64) {
        (self.site_from_body, self.pattern_from_body) = (Some(site_from_body), site_from_body);
        (PATTERN..PATTERN + 2).for_each(|index| self.belief.reset(index, 0.0, PATTERN_M));
        let sigmas = [
            (ACCELERATION, ACC_BIAS_MPS2),
            (ATTITUDE, START_TILT_RAD),
            (GYRO_BIAS, GYRO_BIAS_RADPS),
            (LEVER_ARM, if self.stated_antenna_body_m.is_some() { STATED_LEVER_ARM_M } else { LEVER_ARM_M }),
        ];
        for (first, sigma) in sigmas {
            (first..first + 3).for_each(|index| self.belief.reset(index, 0.0, sigma));
        }
        self.belief.reset(YAW, 0.0, yaw_sigma_rad);
        self.belief.set_vector(LEVER_ARM, self.stated_antenna_body_m.unwrap_or_default());
        // The antenna stays where it was: the IMU is wherever the lever arm puts it.
        self.move_by_lever_arm(site_from_body, -1.0);
    }

    /// Carries on without the IMU.
    pub fn become_kinematic(&mut self) {
        if let Some(site_from_body) = self.attitude() {
            self.move_by_lever_arm(site_from_body, 1.0);
            (ACCELERATION..COMMON_OFFSET)
                .chain(PATTERN..PATTERN + 2)
                .for_each(|index| self.belief.reset(index, 0.0, 0.0));
            self.site_from_body = None;
        }
    }

    /// Returns the antenna's bias along a unit vector in the site frame, which is zero while the attitude is unknown.
    pub fn push_pattern_gradient(&self, gradient: &mut Gradient, direction: Vec3) -> f64 {
        let Some(site_from_body) = self.site_from_body else { return 0.0 };
        let seen = self.pattern_from_body * site_from_body.inverse_transform_vector(&direction);
        let [cosine, sine] = [seen.x * seen.x - seen.y * seen.y, 2.0 * seen.x * seen.y];
        gradient.push(PATTERN, cosine);
        gradient.push(PATTERN + 1, sine);
        cosine * self.belief.mean[PATTERN] + sine * self.belief.mean[PATTERN + 1]
    }

    /// Advances an inertial hypothesis.
    pub fn follow(&mut self, increment: &Increment) {
        let Some(site_from_body) = self.attitude() else { return };
        let duration_s = increment.duration_s;
        let (acc_bias, gyro_bias) = (self.belief.vector(ACCELERATION), self.belief.vector(GYRO_BIAS));
        let rotation = site_from_body.to_rotation_matrix();
        let felt_mps = rotation * (increment.velocity_mps - acc_bias * duration_s);
        let felt_m = rotation * (increment.displacement_m - acc_bias * duration_s * duration_s / 2.0);
        let fall_mps = -Vec3::z() * GRAVITY_MPS2 * duration_s;

        let mut transition = Transition::default();
        let by_attitude = -felt_mps.cross_matrix();
        for axis in self.free_axes() {
            let velocity_mps = self.belief.mean[VELOCITY + axis];
            self.belief.mean[POSITION + axis] += (velocity_mps + fall_mps[axis] / 2.0) * duration_s + felt_m[axis];
            self.belief.mean[VELOCITY + axis] += felt_mps[axis] + fall_mps[axis];
            transition.push(POSITION + axis, VELOCITY + axis, duration_s);
            for other in 0..3 {
                transition.push(VELOCITY + axis, ATTITUDE + other, by_attitude[(axis, other)]);
                transition.push(VELOCITY + axis, ACCELERATION + other, -rotation[(axis, other)] * duration_s);
            }
        }
        for axis in 0..3 {
            for other in 0..3 {
                transition.push(ATTITUDE + axis, GYRO_BIAS + other, -rotation[(axis, other)] * duration_s);
            }
        }
        self.belief.transform_covariance(&transition);
        self.belief.set_vector(ATTITUDE, Vec3::zeros());
        let mut turned = site_from_body * increment.rotation * Rotation::from_scaled_axis(-gyro_bias * duration_s);
        turned.renormalize_fast();
        self.site_from_body = Some(turned);

        let turn_rate_radps = 2.0 * increment.rotation.imag().norm() / duration_s.max(1e-6);
        let gyro_density = GYRO_NOISE_RADPS_PER_SQRT_HZ.powi(2)
            + GYRO_JITTER_SHARE * increment.gyro_jitter_rad2ps
            + (GYRO_SCALE_NOISE_SQRT_S * turn_rate_radps).powi(2);
        let walks = [
            (ATTITUDE, gyro_density),
            (ACCELERATION, ACC_BIAS_WALK_MPS2_PER_SQRT_S.powi(2)),
            (GYRO_BIAS, GYRO_BIAS_WALK_RADPS_PER_SQRT_S.powi(2)),
        ];
        for (first, density) in walks {
            (first..first + 3).for_each(|index| self.belief.covariance.add_to_diagonal(index, density * duration_s));
        }
        let acc_density = ACC_NOISE_MPS2_PER_SQRT_HZ.powi(2) + ACC_JITTER_SHARE * increment.acc_jitter_m2ps3;
        self.finish_step(duration_s, [acc_density; 3]);
    }

    fn move_by_lever_arm(&mut self, site_from_body: Rotation, sign: f64) {
        let (rotation, mut transition) = (site_from_body.to_rotation_matrix(), Transition::default());
        for axis in self.free_axes() {
            (0..3)
                .for_each(|other| transition.push(POSITION + axis, LEVER_ARM + other, sign * rotation[(axis, other)]));
        }
        transition.apply(&mut self.belief.mean);
        let by_attitude = -sign * (rotation * self.belief.vector(LEVER_ARM)).cross_matrix();
        for axis in self.free_axes() {
            (0..3).for_each(|other| transition.push(POSITION + axis, ATTITUDE + other, by_attitude[(axis, other)]));
        }
        self.belief.transform_covariance(&transition);
    }
}
