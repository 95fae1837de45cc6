//! What the filter can be told beforehand: of a site by training, and of one range by a map or a network.

use std::{
    fmt::Debug,
    ops::{Add, Mul},
};

use super::{Trails, distance_shape};
use crate::{Mat2, Vec2, Vec3};

/// A Gaussian belief about one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prior {
    pub mean: f64,
    pub sigma: f64,
}

/// The biases that all links share. A range reads the distance d, plus `common_offset_m`, plus `scale` · d, plus
/// `distance_bias_m` · [`distance_shape`](super::distance_shape)(d), plus the link's own offset and multipath.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration {
    pub common_offset_m: Prior,
    pub scale: Prior,
    pub distance_bias_m: Prior,
}

impl Calibration {
    pub fn bias_m(&self, distance_m: f64) -> f64 {
        self.common_offset_m.mean
            + self.scale.mean * distance_m
            + self.distance_bias_m.mean * distance_shape(distance_m)
    }
}

/// Where a tag is thought to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Whereabouts {
    pub position_site_m: Vec3,
    pub velocity_site_mps: Vec3,
    /// Of x and y, summed.
    pub variance_m2: f64,
}

/// How well a belief about the horizontal position agrees with where tags go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Presence {
    /// The logarithm of how much likelier a tag is to be here than anywhere on the site.
    pub log_ratio: f64,
    /// The slope and the negated curvature of that logarithm in the position.
    pub pull: Vec2,
    pub information: Mat2,
}

/// Outside knowledge of one range. The default changes nothing, and two of them add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Judgement {
    /// Subtracted from the range.
    pub bias_m: f64,
    /// The logarithm of a factor on the variance of the white noise.
    pub log_noise_factor: f64,
    /// The logarithm of a factor on the variance of the slow multipath bias.
    pub log_multipath_factor: f64,
    /// Added to the log odds that the link is blocked.
    pub nlos_log_odds: f64,
}

impl Add for Judgement {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            bias_m: self.bias_m + other.bias_m,
            log_noise_factor: self.log_noise_factor + other.log_noise_factor,
            log_multipath_factor: self.log_multipath_factor + other.log_multipath_factor,
            nlos_log_odds: self.nlos_log_odds + other.nlos_log_odds,
        }
    }
}

impl Mul<f64> for Judgement {
    type Output = Self;

    fn mul(self, share: f64) -> Self {
        Self {
            bias_m: self.bias_m * share,
            log_noise_factor: self.log_noise_factor * share,
            log_multipath_factor: self.log_multipath_factor * share,
            nlos_log_odds: self.nlos_log_odds * share,
        }
    }
}

/// What was learnt of a site. Anchors are counted as in the site being tracked.
///
/// Hypotheses that believe it compete with ones that do not, so stale knowledge loses by itself.
pub trait SiteKnowledge: Debug + Send + Sync {
    fn calibration(&self) -> Calibration;

    /// `None` for an anchor of which nothing is known.
    fn link_offset_m(&self, anchor_index: usize) -> Option<Prior>;

    fn judge(&self, anchor_index: usize, range_m: f64, tag: &Whereabouts) -> Judgement;

    /// The height of tags here, if it is known.
    fn height_m(&self, xy_site_m: Vec2) -> Option<Prior>;

    /// `None` if nothing is known of where tags go.
    fn presence(&self, xy_site_m: Vec2, covariance_m2: &Mat2) -> Option<Presence>;

    fn trails(&self) -> Option<&Trails>;

    /// A factor on the process noise of motion that no IMU drives.
    fn agility(&self) -> f64;
}
