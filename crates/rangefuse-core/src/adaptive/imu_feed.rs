//! Sums IMU samples between the filter's steps, and keeps what every hypothesis needs to know of them.

use crate::{GRAVITY_MPS2, Imu, Rotation, Timestamp, Vec3};

/// A longer silence means that the IMU has stopped.
const MAX_SILENCE_S: f64 = 0.4;
const TILT_MEMORY_S: f64 = 1.5;
const SHAKE_MEMORY_S: f64 = 0.5;
const JITTER_MEMORY_S: f64 = 0.3;

/// The motion that the IMU felt over a short time, in the body frame at its start.
#[derive(Clone, Debug, Default)]
pub struct Increment {
    pub duration_s: f64,
    pub rotation: Rotation,
    pub velocity_mps: Vec3,
    pub displacement_m: Vec3,
    /// How much the readings jump from sample to sample, times the sample period. What happens between the samples
    /// of a slow IMU is noise of about this density.
    pub acc_jitter_m2ps3: f64,
    pub gyro_jitter_rad2ps: f64,
}

#[derive(Clone, Debug)]
struct Latest {
    time: Timestamp,
    acc_body_mps2: Vec3,
    gyro_body_radps: Option<Vec3>,
    level_from_body: Option<Rotation>,
}

#[derive(Clone, Debug, Default)]
pub struct ImuFeed {
    latest: Option<Latest>,
    running_for_s: f64,
    summed_to: Timestamp,
    increment: Increment,
    /// The recent mean of the specific force, carried along by the gyro.
    gravity_body_mps2: Vec3,
    /// The same over a shorter time, and the variance around it.
    steady_acc_body_mps2: Vec3,
    shake_m2ps4: f64,
    is_x_vertical: bool,
}

impl ImuFeed {
    pub fn push(&mut self, time: Timestamp, imu: &Imu) {
        let acc = imu.acc_body_mps2;
        let mut gyro = imu.gyro_body_radps;
        let is_x_vertical = if self.latest.is_some() { self.is_x_vertical } else { acc.x.abs() > 0.8 * acc.norm() };
        match self.latest.take().filter(|last| time.seconds_since(last.time) <= MAX_SILENCE_S) {
            Some(last) => {
                let period_s = time.seconds_since(last.time);
                if let (None, Some(before), Some(now)) = (gyro, last.level_from_body, imu.level_from_body) {
                    gyro = Some((before.inverse() * now).scaled_axis() / period_s.max(1e-3));
                }
                let (last_gyro, new_gyro) = (last.gyro_body_radps.unwrap_or_default(), gyro.unwrap_or_default());
                let mean_gyro = (last_gyro + new_gyro) / 2.0;
                self.sum(time, (last.acc_body_mps2 + acc) / 2.0, mean_gyro);
                self.running_for_s += period_s;

                let share = |memory_s: f64| period_s / (memory_s.min(self.running_for_s) + period_s).max(1e-9);
                let carried = self.gravity_body_mps2 - (mean_gyro * period_s).cross(&self.gravity_body_mps2);
                // Only its direction turns, however wild the gyro.
                let carried = carried * (self.gravity_body_mps2.norm() / carried.norm().max(1e-9));
                self.gravity_body_mps2 = carried.lerp(&acc, share(TILT_MEMORY_S));
                self.steady_acc_body_mps2 = self.steady_acc_body_mps2.lerp(&acc, share(SHAKE_MEMORY_S));
                let follow = |mean: &mut f64, value: f64, memory_s| *mean += share(memory_s) * (value - *mean);
                follow(&mut self.shake_m2ps4, (acc - self.steady_acc_body_mps2).norm_squared(), SHAKE_MEMORY_S);
                let jitter = |jump: Vec3| jump.norm_squared() * period_s;
                follow(&mut self.increment.acc_jitter_m2ps3, jitter(acc - last.acc_body_mps2), JITTER_MEMORY_S);
                follow(&mut self.increment.gyro_jitter_rad2ps, jitter(new_gyro - last_gyro), JITTER_MEMORY_S);
            }
            None => {
                let (gravity_body_mps2, steady_acc_body_mps2) = (acc, acc);
                *self =
                    Self { summed_to: time, gravity_body_mps2, steady_acc_body_mps2, is_x_vertical, ..Self::default() };
            }
        }
        let level_from_body = imu.level_from_body;
        self.latest = Some(Latest { time, acc_body_mps2: acc, gyro_body_radps: gyro, level_from_body });
    }

    /// The motion since the last call, holding the latest sample until `time`; `None` unless a gyro covered
    /// all of `span_s`.
    pub fn take(&mut self, time: Timestamp, span_s: f64) -> Option<Increment> {
        let held = self.running(time).and_then(|last| Some((last.acc_body_mps2, last.gyro_body_radps?)));
        if let Some((acc, gyro)) = held {
            self.sum(time, acc, gyro);
        }
        let Increment { acc_jitter_m2ps3, gyro_jitter_rad2ps, .. } = self.increment;
        let next = Increment { acc_jitter_m2ps3, gyro_jitter_rad2ps, ..Increment::default() };
        self.summed_to = time;
        held.and(Some(std::mem::replace(&mut self.increment, next)))
            .filter(|sum| (sum.duration_s - span_s).abs() < 1e-6)
    }

    /// The variance of the acceleration over the last moment, which needs no gyro and no known mounting.
    pub fn shake_m2ps4(&self, now: Timestamp) -> Option<f64> {
        self.running(now).filter(|_| self.feels_gravity() == Some(true)).map(|_| self.shake_m2ps4)
    }

    /// Whether the readings are of the size that gravity gives them in m/s²; `None` until there are enough.
    pub fn feels_gravity(&self) -> Option<bool> {
        (self.running_for_s >= 0.3).then(|| (0.6..1.6).contains(&(self.steady_acc_body_mps2.norm() / GRAVITY_MPS2)))
    }

    /// The attitude up to yaw, once there is a gyro to keep it.
    pub fn level_from_body(&self, now: Timestamp) -> Option<Rotation> {
        self.shake_m2ps4(now).and(self.running(now)?.gyro_body_radps)?;
        let upside_down = || Rotation::from_axis_angle(&Vec3::x_axis(), std::f64::consts::PI);
        Some(Rotation::rotation_between(&self.gravity_body_mps2, &Vec3::z()).unwrap_or_else(upside_down))
    }

    /// The bearing of the body's x axis, or of its z axis where x pointed up or down when the IMU started.
    pub fn heading_rad(&self, site_from_body: Rotation) -> f64 {
        let forward = site_from_body * if self.is_x_vertical { Vec3::z() } else { Vec3::x() };
        forward.y.atan2(forward.x)
    }

    /// The rate of turn about the vertical, and about all axes.
    pub fn turn_rates_radps(&self, now: Timestamp) -> Option<[f64; 2]> {
        let gyro = self.running(now)?.gyro_body_radps?;
        Some([gyro.dot(&self.gravity_body_mps2.try_normalize(1e-6)?), gyro.norm()])
    }

    pub fn silent_for_s(&self, now: Timestamp) -> Option<f64> {
        self.latest.as_ref().map(|last| now.seconds_since(last.time))
    }

    fn running(&self, now: Timestamp) -> Option<&Latest> {
        self.latest.as_ref().filter(|last| now.seconds_since(last.time) <= MAX_SILENCE_S)
    }

    fn sum(&mut self, time: Timestamp, acc_body_mps2: Vec3, gyro_body_radps: Vec3) {
        let (duration_s, sum) = (time.seconds_since(self.summed_to), &mut self.increment);
        let turn = gyro_body_radps * duration_s;
        let acc_mps2 = sum.rotation * (acc_body_mps2 + turn.cross(&acc_body_mps2) / 2.0);
        sum.displacement_m += (sum.velocity_mps + acc_mps2 * duration_s / 2.0) * duration_s;
        sum.velocity_mps += acc_mps2 * duration_s;
        sum.rotation *= Rotation::from_scaled_axis(turn);
        sum.duration_s += duration_s;
        self.summed_to = time;
    }
}
