//! Watches a filter by trilateration: where to start it, when it has lost the tag, and whether its side is in doubt.

use crate::{
    Mat3, Site, Timestamp, Vec3,
    geometry::{Fix, RecentRanges, Sphere},
};

const REVIEW_INTERVAL_S: f64 = 0.25;
/// With too few anchors for a proper fix, the filter starts from two after this long.
const PATIENCE_S: f64 = 2.0;
/// A range further than three sigmas from a position counts no more against it.
const OUTLIER_CHI2: f64 = 9.0;
const MAX_OUTLIERS: usize = 2;
/// The filter is trusted to stay on its side of a line or plane of anchors for this long.
const SIDE_MEMORY_S: f64 = 3.0;
/// The filter restarts when the fix fits better by more than one outlier's worth, for this long.
const CONTRADICTION_CHI2: f64 = 12.0;
const CONTRADICTION_S: f64 = 1.0;
/// It also restarts when its variance is this many times the fix's plus `SHARP_M2`, as after an outage.
const VAGUER_RATIO: f64 = 10.0;
const SHARP_M2: f64 = 1.0;

pub(super) struct Acquisition {
    recent: RecentRanges,
    /// When ranges began to come without a pause.
    heard_since: Option<Timestamp>,
    last_review: Timestamp,
    contradicted_since: Option<Timestamp>,
    /// From the last fix that had a mirror image to that image.
    to_mirror_m: Vec3,
    last_sure_of_side: Option<Timestamp>,
}

impl Acquisition {
    pub fn new(site: &Site, height_m: Option<f64>) -> Self {
        Self {
            recent: RecentRanges::new(site, height_m),
            heard_since: None,
            last_review: Timestamp::default(),
            contradicted_since: None,
            to_mirror_m: Vec3::zeros(),
            last_sure_of_side: None,
        }
    }

    /// Takes a range, and gives a fix if the filter should start from there. `filter` is its position and covariance.
    pub fn push(
        &mut self,
        time: Timestamp,
        anchor: usize,
        anchor_site_m: Vec3,
        range_m: f64,
        filter: Option<(Vec3, Mat3)>,
    ) -> Option<Fix> {
        if self.heard_since.is_none() || self.recent.fresh_anchors(time) == 0 {
            (self.heard_since, self.last_review) = (Some(time), time);
        }
        self.recent.push(time, anchor, anchor_site_m, range_m);
        let needed = if self.heard_since < Some(time.plus_seconds(-PATIENCE_S)) { 2 } else { RecentRanges::ENOUGH };
        if time.seconds_since(self.last_review) < REVIEW_INTERVAL_S || self.recent.fresh_anchors(time) < needed {
            return None;
        }
        self.last_review = time;
        let spheres = self.recent.spheres(time);
        let fix = self.consensus(spheres.clone())?;
        let starts = filter.is_none_or(|filter| self.has_lost(&spheres, filter, &fix));
        self.last_sure_of_side.take_if(|_| starts);
        match fix.mirror_site_m {
            Some(mirror_m) => self.to_mirror_m = mirror_m - fix.position_site_m,
            None if self.is_ranging(time) && fix.chi2 < OUTLIER_CHI2 * spheres.len() as f64 => {
                (self.to_mirror_m, self.last_sure_of_side) = (Vec3::zeros(), Some(time));
            }
            None => {}
        }
        self.contradicted_since.take_if(|_| starts);
        starts.then_some(fix)
    }

    /// The fix left after dropping, one by one, the ranges that the others contradict.
    fn consensus(&self, mut spheres: Vec<Sphere>) -> Option<Fix> {
        let mut fix = self.recent.solve(&spheres)?;
        for _ in 0..MAX_OUTLIERS.min(spheres.len().saturating_sub(RecentRanges::ENOUGH)) {
            if fix.chi2 < OUTLIER_CHI2 * spheres.len() as f64 {
                break;
            }
            let without =
                |index: usize| Some((index, self.recent.solve(&[&spheres[..index], &spheres[index + 1..]].concat())?));
            let (outlier, better) =
                (0..spheres.len()).filter_map(without).min_by(|a, b| a.1.chi2.total_cmp(&b.1.chi2))?;
            spheres.remove(outlier);
            fix = better;
        }
        Some(fix)
    }

    fn has_lost(&mut self, spheres: &[Sphere], (position_m, covariance_m2): (Vec3, Mat3), fix: &Fix) -> bool {
        let now = self.last_review;
        let is_contradicted = misfit(spheres, position_m) > misfit(spheres, fix.position_site_m) + CONTRADICTION_CHI2;
        self.contradicted_since = is_contradicted.then(|| self.contradicted_since.unwrap_or(now));
        let is_vaguer = covariance_m2.trace() > VAGUER_RATIO * (fix.covariance_m2.trace() + SHARP_M2);
        is_vaguer || self.contradicted_since.is_some_and(|since| now.seconds_since(since) >= CONTRADICTION_S)
    }

    /// The best guess while no filter runs.
    pub fn fix(&self, now: Timestamp) -> Option<Fix> {
        self.recent.fix(now)
    }

    pub fn is_ranging(&self, now: Timestamp) -> bool {
        self.recent.is_ranging(now)
    }

    /// What the chance of being on the wrong side adds to the position's covariance.
    pub fn side_covariance_m2(&self) -> Mat3 {
        let is_sure = self.last_sure_of_side > Some(self.last_review.plus_seconds(-SIDE_MEMORY_S));
        if is_sure { Mat3::zeros() } else { self.to_mirror_m * self.to_mirror_m.transpose() / 2.0 }
    }
}

fn misfit(spheres: &[Sphere], position_m: Vec3) -> f64 {
    let sigmas = |sphere: &Sphere| ((position_m - sphere.centre_site_m).norm() - sphere.radius_m) / sphere.sigma_m;
    spheres.iter().map(|sphere| sigmas(sphere).powi(2).min(OUTLIER_CHI2)).sum()
}
