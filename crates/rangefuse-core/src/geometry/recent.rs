//! The latest range of each anchor heard lately, as if they had been measured at once.

use super::{Fix, Sphere, trilaterate};
use crate::{Mat3, Site, Timestamp, Vec3};

/// The spread of real ranges about the distance, slow bias included.
pub(crate) const RANGE_SIGMA_M: f64 = 0.15;
/// A range loses its worth as the tag walks on, until the tag could be anywhere in a site.
const WALKING_MPS: f64 = 2.0;
const MAX_STALENESS_M: f64 = 100.0;
/// A range counts as fresh this long, which spans a cycle of the slowest devices.
const FRESH_S: f64 = 1.5;
/// The longest wait for any range that is not yet an outage.
const OUTAGE_S: f64 = 1.0;
const MAX_ANCHORS: usize = 32;
/// Anchors are mostly hung above the tags, so of two mirror images the lower is the likelier.
const USUAL_DROP_M: f64 = 1.0;

#[derive(Clone, Debug)]
pub(crate) struct RecentRanges {
    height_m: Option<f64>,
    hint_site_m: Vec3,
    /// Oldest first.
    heard: Vec<Heard>,
}

#[derive(Clone, Copy, Debug)]
struct Heard {
    time: Timestamp,
    anchor: usize,
    anchor_site_m: Vec3,
    range_m: f64,
}

impl RecentRanges {
    /// The fewest anchors that fix x and y.
    pub const ENOUGH: usize = 3;

    pub fn new(site: &Site, height_m: Option<f64>) -> Self {
        let sum_m: Vec3 = site.anchors().iter().map(|anchor| anchor.position_site_m).sum();
        let hint_site_m = sum_m / site.anchors().len().max(1) as f64 - Vec3::z() * USUAL_DROP_M;
        Self { height_m, hint_site_m, heard: Vec::new() }
    }

    /// Stale ranges are kept only while a fix needs them.
    pub fn push(&mut self, time: Timestamp, anchor: usize, anchor_site_m: Vec3, range_m: f64) {
        self.heard.retain(|heard| heard.anchor != anchor);
        self.heard.push(Heard { time, anchor, anchor_site_m, range_m });
        let kept = self.fresh_anchors(time).clamp(Self::ENOUGH, MAX_ANCHORS);
        self.heard.drain(..self.heard.len().saturating_sub(kept));
    }

    pub fn fresh_anchors(&self, now: Timestamp) -> usize {
        self.heard.len() - self.heard.partition_point(|heard| now.seconds_since(heard.time) > FRESH_S)
    }

    /// Whether enough anchors are heard to fix x and y.
    pub fn is_ranging(&self, now: Timestamp) -> bool {
        self.fresh_anchors(now) >= Self::ENOUGH
            && self.heard.last().is_some_and(|last| now.seconds_since(last.time) <= OUTAGE_S)
    }

    /// The fix from some of the spheres.
    pub fn solve(&self, spheres: &[Sphere]) -> Option<Fix> {
        trilaterate(spheres, self.height_m, self.hint_site_m)
    }

    pub fn spheres(&self, now: Timestamp) -> Vec<Sphere> {
        let sphere = |heard: &Heard| Sphere {
            centre_site_m: heard.anchor_site_m,
            radius_m: heard.range_m,
            sigma_m: RANGE_SIGMA_M.hypot(staleness_m(now, heard.time)),
        };
        self.heard.iter().map(sphere).collect()
    }

    /// The fix at the last range, widened by how far the tag may have gone since. One anchor alone gives its own
    /// position, with a covariance as wide as the range.
    pub fn fix(&self, now: Timestamp) -> Option<Fix> {
        let last = self.heard.last()?;
        let free = Mat3::from_diagonal(&Vec3::new(1.0, 1.0, if self.height_m.is_some() { 0.0 } else { 1.0 }));
        let mut fix = self.solve(&self.spheres(last.time)).unwrap_or(Fix {
            position_site_m: last.anchor_site_m.xy().push(self.height_m.unwrap_or(last.anchor_site_m.z)),
            covariance_m2: free * (last.range_m.powi(2) / 2.0 + RANGE_SIGMA_M.powi(2)),
            mirror_site_m: None,
            chi2: 0.0,
        });
        fix.covariance_m2 += free * staleness_m(now, last.time).powi(2);
        Some(fix)
    }
}

fn staleness_m(now: Timestamp, then: Timestamp) -> f64 {
    (WALKING_MPS * now.seconds_since(then)).min(MAX_STALENESS_M)
}
