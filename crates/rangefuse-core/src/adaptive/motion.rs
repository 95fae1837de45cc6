//! How a tag moves when no IMU says how, and the weak priors that keep any hypothesis from running away.

use super::{
    hypothesis::Hypothesis,
    knowledge::Prior,
    matrix::Transition,
    state::{ACCELERATION, COMMON_OFFSET, HEIGHT, POSITION, VELOCITY},
};

const ACCELERATION_MEMORY_S: f64 = 0.51;
/// The spread of the lasting part of the acceleration: at rest, and more for each m/s of speed.
const STILL_ACCELERATION_MPS2: f64 = 0.042;
const ACCELERATION_PER_SPEED_HZ: f64 = 0.21;
/// The density of the white part: at rest, for each m/s of speed, and for each (m/s²)² of lasting acceleration.
const STILL_NOISE_M2PS3: f64 = 0.01;
const NOISE_PER_SPEED_MPS2: f64 = 0.097;
const NOISE_PER_ACCELERATION_S: f64 = 0.24;
/// Vertical noise as a share of horizontal.
const VERTICAL_SHARE: f64 = 0.11;
const VERTICAL_MOST_M2PS3: f64 = 0.3;
/// An accelerometer that varies this little halves the process noise.
const QUIET_SHAKE_M2PS4: f64 = 0.02;
const SPEED_MEMORY_S: f64 = 10.0;
/// The common offset drifts with temperature, but only so far.
const OFFSET_WALK_M_PER_SQRT_S: f64 = 0.0035;
const OFFSET_WALK_LIMIT_M: f64 = 0.15;

/// Each prior counts as one measurement in this time.
const SPEED_PRIOR_S: f64 = 7.3;
const SLOW_SPEED_MPS: f64 = 0.3;
const SPEED_PRIOR_RATIO: f64 = 1.0;
const CLIMB_MPS: f64 = 0.3;
const HEIGHT_YIELD: f64 = 0.1;
const HEIGHT_PRIOR_S: f64 = 9.8;

impl Hypothesis {
    /// Advances a hypothesis that does not use the IMU's directions. `shake_m2ps4` is how lively it reads.
    pub fn coast(&mut self, duration_s: f64, shake_m2ps4: Option<f64>) {
        let kept = (-duration_s / ACCELERATION_MEMORY_S).exp();
        let to_velocity_s = ACCELERATION_MEMORY_S * (1.0 - kept);
        let mut transition = Transition::default();
        for axis in self.free_axes() {
            transition.push(POSITION + axis, VELOCITY + axis, duration_s);
        }
        for axis in 0..2 {
            transition.push(POSITION + axis, ACCELERATION + axis, ACCELERATION_MEMORY_S * (duration_s - to_velocity_s));
            transition.push(VELOCITY + axis, ACCELERATION + axis, to_velocity_s);
            transition.push(ACCELERATION + axis, ACCELERATION + axis, kept - 1.0);
        }
        transition.apply(&mut self.belief.mean);
        self.belief.transform_covariance(&transition);

        let speed_mps = self.velocity_site_mps().norm();
        let liveliness = shake_m2ps4.map_or(1.0, |shake| 0.1 + 0.9 * shake / (shake + QUIET_SHAKE_M2PS4));
        let liveliness = liveliness * self.knowledge.as_ref().map_or(1.0, |site| site.agility());
        let lasting_mps2 = STILL_ACCELERATION_MPS2 + ACCELERATION_PER_SPEED_HZ * speed_mps.min(3.0);
        for axis in 0..2 {
            let variance = liveliness * (1.0 - kept * kept) * lasting_mps2 * lasting_mps2;
            self.belief.covariance.add_to_diagonal(ACCELERATION + axis, variance);
        }
        let turning_m2ps3 = NOISE_PER_ACCELERATION_S * self.belief.vector(ACCELERATION).norm_squared();
        let density_m2ps3 = liveliness * (STILL_NOISE_M2PS3 + NOISE_PER_SPEED_MPS2 * speed_mps) + turning_m2ps3;
        self.finish_step(
            duration_s,
            [density_m2ps3, density_m2ps3, VERTICAL_SHARE * density_m2ps3.min(VERTICAL_MOST_M2PS3)],
        );
    }

    /// Adds white acceleration of the given densities, and does the bookkeeping of any step.
    pub fn finish_step(&mut self, duration_s: f64, densities_m2ps3: [f64; 3]) {
        for axis in self.free_axes() {
            let (covariance, variance) = (&mut self.belief.covariance, densities_m2ps3[axis] * duration_s);
            covariance.add_to_diagonal(POSITION + axis, variance * duration_s * duration_s / 3.0);
            covariance.add_to_pair(POSITION + axis, VELOCITY + axis, variance * duration_s / 2.0);
            covariance.add_to_diagonal(VELOCITY + axis, variance);
        }
        if self.belief.variance(COMMON_OFFSET) < OFFSET_WALK_LIMIT_M.powi(2) {
            self.belief.covariance.add_to_diagonal(COMMON_OFFSET, OFFSET_WALK_M_PER_SQRT_S.powi(2) * duration_s);
        }
        let speed_mps = self.velocity_site_mps().norm();
        self.odometer_m += speed_mps * duration_s;
        let share = duration_s / (duration_s + SPEED_MEMORY_S);
        self.usual_speed_m2ps2 += share * (speed_mps * speed_mps - self.usual_speed_m2ps2);
    }

    /// Says, with the weight of `duration_s`, that the tag keeps to its usual speed and to a likely height.
    pub fn restrain(&mut self, duration_s: f64, height: Prior) {
        let speed_m2ps2 = self.usual_speed_m2ps2.max(self.velocity_site_mps().norm_squared());
        let variance_m2ps2 = SLOW_SPEED_MPS.powi(2) + SPEED_PRIOR_RATIO.powi(2) * speed_m2ps2;
        for axis in 0..2 {
            self.belief.observe(VELOCITY + axis, 0.0, variance_m2ps2 * SPEED_PRIOR_S / duration_s);
        }
        self.keep_to_routes(duration_s);
        if !self.knows_height {
            let known = self.knowledge.as_ref().and_then(|site| site.height_m(self.belief.vector(POSITION).xy()));
            let height = known.unwrap_or(height);
            let climb_m2ps2 = CLIMB_MPS.powi(2) + self.belief.mean[VELOCITY + 2].powi(2);
            self.belief.observe(VELOCITY + 2, 0.0, climb_m2ps2 * SPEED_PRIOR_S / duration_s);
            let variance_m2 = height.sigma.powi(2) + HEIGHT_YIELD * (self.belief.mean[HEIGHT] - height.mean).powi(2);
            self.belief.observe(HEIGHT, height.mean, variance_m2 * HEIGHT_PRIOR_S / duration_s);
        }
    }
}
