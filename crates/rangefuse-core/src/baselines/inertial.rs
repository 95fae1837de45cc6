//! Turns IMU samples, in any mounting, into horizontal acceleration in a level frame.

use super::blend;
use crate::{GRAVITY_MPS2, Imu, Rotation, Timestamp, Vec2, Vec3};

/// A sample stands for this long; after that the IMU has stopped.
const HOLD_S: f64 = 0.25;
/// Gravity corrects the tilt over this time, which is long enough for a walker's accelerations to cancel.
const TILT_MEMORY_S: f64 = 10.0;
const GYRO_BIAS_MEMORY_S: f64 = 20.0;
/// Over a second, no tag on a person or vehicle accelerates this much, so the units or the tilt are wrong.
const IMPLAUSIBLE_MPS2: f64 = 5.0;
const PLAUSIBILITY_MEMORY_S: f64 = 1.0;
const DISTRUST_S: f64 = 10.0;
const POWER_MEMORY_S: f64 = 1.0;

#[derive(Clone, Debug)]
pub(super) struct Inertial {
    first: Timestamp,
    last: Timestamp,
    level_from_body: Rotation,
    gyro_bias_body_radps: Vec3,
    /// An accelerometer alone shows how hard the tag moves, but not which way.
    knows_direction: bool,
    acceleration_level_mps2: Vec3,
    mean_level_mps2: Vec3,
    power_m2ps4: f64,
    last_implausible: Option<Timestamp>,
}

impl Inertial {
    pub fn new(time: Timestamp, imu: &Imu) -> Self {
        let upside_down = Rotation::from_scaled_axis(Vec3::x() * std::f64::consts::PI);
        Self {
            first: time,
            last: time,
            level_from_body: Rotation::rotation_between(&imu.acc_body_mps2, &Vec3::z()).unwrap_or(upside_down),
            gyro_bias_body_radps: Vec3::zeros(),
            knows_direction: false,
            acceleration_level_mps2: Vec3::zeros(),
            mean_level_mps2: Vec3::zeros(),
            power_m2ps4: 1.0,
            last_implausible: None,
        }
    }

    pub fn push(&mut self, time: Timestamp, imu: &Imu) {
        let elapsed_s = time.seconds_since(self.last).min(HOLD_S);
        self.last = time;
        self.knows_direction =
            imu.gyro_body_radps.is_some() || imu.level_from_body.is_some() || imu.heading_rad.is_some();
        match (imu.gyro_body_radps, imu.level_from_body) {
            (None, Some(level_from_body)) => self.level_from_body = level_from_body,
            _ => self.follow_gravity(elapsed_s, imu),
        }
        self.acceleration_level_mps2 = self.level_from_body * imu.acc_body_mps2 - Vec3::z() * GRAVITY_MPS2;
        self.mean_level_mps2 =
            self.mean_level_mps2.lerp(&self.acceleration_level_mps2, blend(elapsed_s, PLAUSIBILITY_MEMORY_S));
        self.power_m2ps4 +=
            blend(elapsed_s, POWER_MEMORY_S) * (self.acceleration_level_mps2.xy().norm_squared() - self.power_m2ps4);
        if self.mean_level_mps2.norm() > IMPLAUSIBLE_MPS2 {
            self.last_implausible = Some(time);
        }
    }

    /// Mahony's complementary filter. It starts as a plain mean, so that the first sample's error soon fades.
    fn follow_gravity(&mut self, elapsed_s: f64, imu: &Imu) {
        let memory_s = self.last.seconds_since(self.first).clamp(HOLD_S, TILT_MEMORY_S);
        let up_body = self.level_from_body.inverse_transform_vector(&Vec3::z());
        let tilt_error_rad = (imu.acc_body_mps2 / GRAVITY_MPS2).cross(&up_body).cap_magnitude(1.0);
        let mut turn_rad = tilt_error_rad * blend(elapsed_s, memory_s);
        if let Some(gyro_radps) = imu.gyro_body_radps {
            self.gyro_bias_body_radps -= tilt_error_rad * (elapsed_s / GYRO_BIAS_MEMORY_S.powi(2));
            turn_rad += (gyro_radps - self.gyro_bias_body_radps) * elapsed_s;
        }
        self.level_from_body *= Rotation::from_scaled_axis(turn_rad);
        if let (None, Some(heading_rad)) = (imu.gyro_body_radps, imu.heading_rad) {
            self.level_from_body = about_z(heading_rad - heading_of(&self.level_from_body)) * self.level_from_body;
        }
        self.level_from_body.renormalize_fast();
    }

    pub fn is_plausible(&self) -> bool {
        self.last_implausible.is_none_or(|time| self.last.seconds_since(time) > DISTRUST_S)
    }

    /// Until when the last sample stands, if it can be believed.
    pub fn valid_until(&self) -> Option<Timestamp> {
        self.is_plausible().then(|| self.last.plus_seconds(HOLD_S))
    }

    pub fn acceleration_level_mps2(&self) -> Option<Vec2> {
        self.knows_direction.then(|| self.acceleration_level_mps2.xy())
    }

    pub fn level_from_body(&self) -> Option<Rotation> {
        self.knows_direction.then_some(self.level_from_body)
    }

    /// The recent mean square of the horizontal acceleration.
    pub fn power_m2ps4(&self) -> f64 {
        self.power_m2ps4
    }
}

/// The horizontal acceleration of each sample that has a direction, in a level frame whose yaw is arbitrary and drifts.
pub fn level_accelerations_mps2<'a>(samples: impl IntoIterator<Item = (Timestamp, &'a Imu)>) -> Vec<(Timestamp, Vec2)> {
    let mut inertial = None;
    let level = |(time, imu)| {
        let inertial = inertial.get_or_insert_with(|| Inertial::new(time, imu));
        inertial.push(time, imu);
        Some((time, inertial.acceleration_level_mps2()?))
    };
    samples.into_iter().filter_map(level).collect()
}

pub(super) fn about_z(angle_rad: f64) -> Rotation {
    Rotation::from_axis_angle(&Vec3::z_axis(), angle_rad)
}

/// The direction of the body's x axis.
pub(super) fn heading_of(frame_from_body: &Rotation) -> f64 {
    let forward = frame_from_body * Vec3::x();
    forward.y.atan2(forward.x)
}
