//! One Kalman filter of the bank: a belief about motion and range calibration, and its weight.

use std::sync::Arc;

use super::{
    blocking::Blocking,
    gaussian::Gaussian,
    imu_feed::Increment,
    knowledge::SiteKnowledge,
    matrix::Gradient,
    state::{ATTITUDE, HEIGHT, LEVER_ARM, MAX_SLOTS, POSITION, VELOCITY},
};
use crate::{Mat3, Rotation, Timestamp, Vec3};

/// Turning the antenna changes multipath as moving it does.
const TURN_M_PER_RAD: f64 = 0.16;

/// How far a hypothesis trusts the device's calibration to begin with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Antenna delays are about right.
    Usual,
    /// Ranges may be off by a metre, or by several per cent.
    Doubtful,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkState {
    pub blocking: Blocking,
    /// The hypothesis's odometer at the link's last range.
    pub odometer_m: f64,
    /// Nothing else is known of its offset, so the hypothesis's spread is its prior.
    pub shares_spread: bool,
}

#[derive(Clone, Debug)]
pub struct Hypothesis {
    pub belief: Gaussian,
    /// `Some` where the IMU drives the motion.
    pub site_from_body: Option<Rotation>,
    /// The attitude with which it began to follow the IMU. It fixes the axes of the antenna's pattern in the body.
    pub pattern_from_body: Rotation,
    pub links: [LinkState; MAX_SLOTS],
    pub log_weight: f64,
    /// The part of the weight that comes from where the hypothesis is now, rather than from past ranges.
    pub log_prior: f64,
    /// Likewise, from the scout on the trails of a trained site.
    pub log_scout_prior: f64,
    pub trust: Trust,
    /// The standard deviation of the links' offsets.
    pub offset_spread_m: f64,
    pub knowledge: Option<Arc<dyn SiteKnowledge>>,
    /// When its calibration last started afresh.
    pub calibrating_since: Timestamp,
    pub knows_height: bool,
    pub stated_antenna_body_m: Option<Vec3>,
    pub odometer_m: f64,
    /// The mean squared speed of the last several seconds.
    pub usual_speed_m2ps2: f64,
    /// The recent mean of the ranges' NLOS probability.
    pub misfit: f64,
    /// The recent mean of the squared innovations of clear ranges.
    pub scatter_m2: f64,
}

impl Hypothesis {
    pub fn is_inertial(&self) -> bool {
        self.site_from_body.is_some()
    }

    /// What was learnt of the site, unless this hypothesis doubts it.
    pub fn believed(&self) -> Option<&dyn SiteKnowledge> {
        self.knowledge.as_deref().filter(|_| self.trust == Trust::Usual)
    }

    pub fn velocity_site_mps(&self) -> Vec3 {
        self.belief.vector(VELOCITY)
    }

    /// The attitude, with the corrections since the last step.
    pub fn attitude(&self) -> Option<Rotation> {
        self.site_from_body.map(|attitude| Rotation::from_scaled_axis(self.belief.vector(ATTITUDE)) * attitude)
    }

    /// The antenna's position `ahead_s` after the last step, which is at most a few hundredths of a second.
    pub fn antenna_site_m(&self, ahead_s: f64) -> Vec3 {
        let lever_m = self.lever_site_m();
        let turned_m = lever_m + self.belief.vector(ATTITUDE).cross(&lever_m);
        self.belief.vector(POSITION) + self.velocity_site_mps() * ahead_s + turned_m
    }

    /// The gradient of the antenna's position along `direction`.
    pub fn antenna_gradient(&self, mut direction: Vec3, ahead_s: f64) -> Gradient {
        if self.knows_height {
            direction.z = 0.0;
        }
        let mut gradient = Gradient::default();
        gradient.push_vector(POSITION, direction);
        if ahead_s != 0.0 {
            gradient.push_vector(VELOCITY, direction * ahead_s);
        }
        if let Some(site_from_body) = self.site_from_body {
            gradient.push_vector(ATTITUDE, self.lever_site_m().cross(&direction));
            gradient.push_vector(LEVER_ARM, site_from_body.inverse_transform_vector(&direction));
        }
        gradient
    }

    pub fn horizontal_variance_m2(&self) -> f64 {
        self.belief.variance(POSITION) + self.belief.variance(POSITION + 1)
    }

    /// The axes along which the tag is free to move.
    pub fn free_axes(&self) -> std::ops::Range<usize> {
        0..if self.knows_height { 2 } else { 3 }
    }

    /// Advances the motion, by the IMU's increment if there is one and this hypothesis follows it.
    pub fn step(&mut self, duration_s: f64, increment: Option<&Increment>, shake_m2ps4: Option<f64>) {
        self.odometer_m += increment.map_or(0.0, |increment| TURN_M_PER_RAD * increment.rotation.angle().min(0.3));
        match increment.filter(|_| self.is_inertial()) {
            Some(increment) => self.follow(increment),
            None => {
                self.become_kinematic();
                self.coast(duration_s, shake_m2ps4);
            }
        }
    }

    /// Forgets where the tag was and how it moved.
    pub fn place(&mut self, position_site_m: Vec3, covariance_m2: &Mat3, speed_sigma_mps: f64) {
        self.belief.mean[HEIGHT] = position_site_m.z;
        for axis in self.free_axes() {
            self.belief.reset(POSITION + axis, position_site_m[axis], covariance_m2[(axis, axis)].sqrt());
            for other in 0..axis {
                self.belief.covariance.add_to_pair(POSITION + axis, POSITION + other, covariance_m2[(axis, other)]);
            }
            self.belief.reset(VELOCITY + axis, 0.0, if axis < 2 { speed_sigma_mps } else { 0.2 });
        }
    }

    fn lever_site_m(&self) -> Vec3 {
        let mut lever_m = self.site_from_body.map_or(Vec3::zeros(), |turn| turn * self.belief.vector(LEVER_ARM));
        if self.knows_height {
            lever_m.z = 0.0;
        }
        lever_m
    }
}
