//! The paper's preprocessing: an adaptive robust Kalman filter on each link's range, before any method.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::robust::{LinkNoise, robust_noise_m2};
use crate::{AnchorId, Estimate, Events, Imu, Mat2, Range, Reading, Sample, Smoother, Timestamp, Tracker, Vec2};

/// A link starts afresh from a range that comes this long after the last one it accepted.
const RESTART_S: f64 = 1.0;
/// The density of a range's second derivative, which peaks as a tag passes an anchor.
const AGILITY_M2PS3: f64 = 2.0;
const START_SIGMA_M: f64 = 0.15;
const START_RATE_SIGMA_MPS: f64 = 2.0;
/// Beyond this many links, all start afresh, so that a stream of stray ids cannot fill the memory.
const MAX_LINKS: usize = 4096;
/// Trackers are promised positive ranges.
const MIN_RANGE_M: f64 = 0.001;

/// A [`Tracker`] or [`Smoother`] that is given smoothed ranges.
pub struct SmoothedRanges<T> {
    inner: T,
    links: Links,
}

impl<T> SmoothedRanges<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, links: Links::default() }
    }
}

impl Tracker for SmoothedRanges<Box<dyn Tracker>> {
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events) {
        let smoothed = Range { range_m: self.links.smooth(time, range), ..range.clone() };
        self.inner.fuse_range(time, &smoothed, events);
        if let Some(report) = events.links.as_mut().and_then(|links| links.last_mut()) {
            report.residual_m = report.residual_m.map(|residual_m| residual_m + range.range_m - smoothed.range_m);
            report.range_m = range.range_m;
        }
    }

    fn fuse_imu(&mut self, time: Timestamp, imu: &Imu, events: &mut Events) {
        self.inner.fuse_imu(time, imu, events);
    }

    fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
        self.inner.estimate(time)
    }
}

impl Smoother for SmoothedRanges<Arc<dyn Smoother>> {
    fn smooth(&self, samples: &[Sample], times: &[Timestamp]) -> Vec<Estimate> {
        let mut samples = samples.to_vec();
        smooth_ranges(&mut samples);
        self.inner.smooth(&samples, times)
    }
}

/// Smooths the ranges of any tags, causally. `samples` are in time order; failed ranges stay as they are.
pub fn smooth_ranges(samples: &mut [Sample]) {
    let mut links_by_tag = FxHashMap::<_, Links>::default();
    for Sample { time, tag, reading } in samples {
        if let Reading::Range(range) = reading
            && !range.is_failed()
        {
            range.range_m = links_by_tag.entry(tag.clone()).or_default().smooth(*time, range);
        }
    }
}

#[derive(Default)]
struct Links(FxHashMap<AnchorId, Link>);

impl Links {
    fn smooth(&mut self, time: Timestamp, range: &Range) -> f64 {
        if let Some(link) = self.0.get_mut(&range.anchor).filter(|link| time.seconds_since(link.accepted) <= RESTART_S)
        {
            return link.smooth(time, range.range_m).max(MIN_RANGE_M);
        }
        if self.0.len() >= MAX_LINKS {
            self.0.clear();
        }
        self.0.insert(range.anchor.clone(), Link::new(time, range.range_m));
        range.range_m
    }
}

/// A range and its rate, as of the last range accepted.
struct Link {
    accepted: Timestamp,
    mean: Vec2,
    covariance: Mat2,
    noise: LinkNoise,
}

impl Link {
    fn new(time: Timestamp, range_m: f64) -> Self {
        let covariance = Mat2::from_diagonal(&Vec2::new(START_SIGMA_M.powi(2), START_RATE_SIGMA_MPS.powi(2)));
        Self { accepted: time, mean: Vec2::new(range_m, 0.0), covariance, noise: LinkNoise::default() }
    }

    fn smooth(&mut self, time: Timestamp, range_m: f64) -> f64 {
        let dt = time.seconds_since(self.accepted);
        let transition = Mat2::new(1.0, dt, 0.0, 1.0);
        let noise = Mat2::new(dt.powi(3) / 3.0, dt * dt / 2.0, dt * dt / 2.0, dt) * AGILITY_M2PS3;
        let (mean, covariance) =
            (transition * self.mean, transition * self.covariance * transition.transpose() + noise);
        let noise_m2 = self.noise.learn(range_m - mean.x);
        let Some(noise_m2) = robust_noise_m2(range_m - mean.x, covariance.m11, noise_m2) else { return mean.x };
        let gain = covariance.column(0) / (covariance.m11 + noise_m2);
        (self.accepted, self.mean) = (time, mean + gain * (range_m - mean.x));
        self.covariance = covariance - gain * covariance.row(0);
        self.mean.x
    }
}
