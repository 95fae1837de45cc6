//! One tag's samples, from which the frames before any instant are read. Training keeps a whole recording in it and
//! tracking only the last seconds, so both see the same features.

use std::f64::consts::TAU;

use rangefuse_core::{Imu, Rotation, Timestamp, Vec3};

use super::features::{Channel, FeatureSettings, Frames, Held, Inertial};

/// Values in time order.
#[derive(Clone, Debug, Default)]
pub(super) struct Series<T>(Vec<(Timestamp, T)>);

impl<T: Copy> Series<T> {
    pub fn push(&mut self, time: Timestamp, value: T) {
        self.0.pop_if(|last| last.0 == time);
        self.0.push((time, value));
    }

    pub fn samples(&self) -> &[(Timestamp, T)] {
        &self.0
    }

    fn up_to(&self, now: Timestamp) -> &[(Timestamp, T)] {
        &self.0[..self.0.partition_point(|sample| sample.0 <= now)]
    }

    pub fn newest(&self, now: Timestamp) -> Option<T> {
        self.up_to(now).last().map(|sample| sample.1)
    }

    /// The value held at each frame up to `now`. Frames before the first value repeat it, as if the tag had stood still.
    pub fn frames(&self, now: Timestamp, settings: &FeatureSettings, hold_s: f64) -> Channel<T> {
        let mut known = self.up_to(now);
        let mut frames = vec![None; settings.frames()];
        for (back, frame) in frames.iter_mut().rev().enumerate() {
            let before_s = back as f64 * settings.sample_period_s;
            while let Some((&(time, value), earlier)) = known.split_last() {
                let age_s = now.seconds_since(time) - before_s;
                if age_s > -1e-9 {
                    *frame = (age_s <= hold_s).then_some(Held { value, age_s: age_s as f32 });
                    break;
                }
                known = earlier;
            }
        }
        if let Some(first) = frames.iter().position(Option::is_some) {
            let earliest = frames[first];
            frames[..first].fill(earliest);
        }
        frames
    }

    fn forget_before(&mut self, time: Timestamp) {
        // Waiting until half can go makes the cost constant a sample.
        if self.0.get(self.0.len() / 2).is_some_and(|sample| sample.0 < time) {
            self.0.drain(..self.0.partition_point(|sample| sample.0 < time));
        }
    }
}

#[derive(Clone, Debug)]
pub struct History {
    pub(super) ranges_m: Vec<Series<f32>>,
    pub(super) inertial: Series<Inertial>,
    heading: HeadingFilter,
}

impl History {
    pub fn new(anchors: usize) -> Self {
        Self { ranges_m: vec![Series::default(); anchors], inertial: Series::default(), heading: Default::default() }
    }

    pub fn push_range(&mut self, time: Timestamp, anchor: usize, range_m: f64) {
        self.ranges_m[anchor].push(time, range_m as f32);
    }

    pub fn push_imu(&mut self, time: Timestamp, imu: &Imu) {
        let heading_rad = self.heading.update(time, imu).map(|heading_rad| (heading_rad % TAU) as f32);
        self.inertial.push(time, Inertial { acc_body_mps2: imu.acc_body_mps2.cast().into(), heading_rad });
    }

    /// Nothing later than `now` is read, and a value is held for at most `hold_s`.
    pub fn frames(&self, now: Timestamp, settings: &FeatureSettings, hold_s: f64) -> Frames {
        Frames {
            ranges_m: self.ranges_m.iter().map(|series| series.frames(now, settings, hold_s)).collect(),
            inertial: self.inertial.frames(now, settings, hold_s),
            hold_s: hold_s as f32,
        }
    }

    pub(super) fn forget_before(&mut self, time: Timestamp) {
        self.ranges_m.iter_mut().for_each(|series| series.forget_before(time));
        self.inertial.forget_before(time);
    }
}

/// The turn about the vertical, in any mounting: the device's heading, else its attitude's, else its gyro's.
#[derive(Clone, Debug, Default)]
struct HeadingFilter {
    time: Option<Timestamp>,
    level_from_body: Option<Rotation>,
    up_body_mps2: Vec3,
    heading_rad: f64,
}

impl HeadingFilter {
    /// Long enough to average out a gait.
    const LEVELLING_S: f64 = 1.0;
    const LONGEST_INTEGRATION_S: f64 = 0.5;

    fn update(&mut self, time: Timestamp, imu: &Imu) -> Option<f64> {
        let elapsed_s = self.time.replace(time).map_or(f64::INFINITY, |before| time.seconds_since(before));
        let turn_body_rad = imu.gyro_body_radps.filter(|_| elapsed_s <= Self::LONGEST_INTEGRATION_S);
        let turn_body_rad = turn_body_rad.map_or(Vec3::zeros(), |rate| rate * elapsed_s);
        let up = Rotation::from_scaled_axis(-turn_body_rad) * self.up_body_mps2;
        let up = up.lerp(&imu.acc_body_mps2, (elapsed_s / Self::LEVELLING_S).min(1.0));
        self.up_body_mps2 = if up.norm().is_finite() { up } else { Vec3::zeros() };

        let attitude_before = std::mem::replace(&mut self.level_from_body, imu.level_from_body);
        if let Some(heading_rad) = imu.heading_rad {
            self.heading_rad = heading_rad;
        } else if let Some(attitude) = imu.level_from_body {
            self.heading_rad += attitude_before.map_or(0.0, |before| (attitude / before).scaled_axis().z);
        } else {
            imu.gyro_body_radps?;
            self.heading_rad += self.up_body_mps2.try_normalize(1e-6).map_or(0.0, |up| up.dot(&turn_body_rad));
        }
        Some(self.heading_rad)
    }
}
