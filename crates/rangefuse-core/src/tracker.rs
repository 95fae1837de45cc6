//! The interface of every tracking method.

use crate::{Estimate, Imu, LinkReport, Range, Sample, Timestamp};

/// What trackers have produced and the caller has not yet taken.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    pub estimates: Vec<Estimate>,
    /// Reports on single ranges are made only where this is `Some`.
    pub links: Option<Vec<LinkReport>>,
    /// Plain sentences for the user, such as that the IMU is no longer used.
    pub notices: Vec<String>,
}

impl Events {
    pub fn report_link(&mut self, report: impl FnOnce() -> LinkReport) {
        if let Some(links) = &mut self.links {
            links.push(report());
        }
    }
}

/// Follows one tag, causally and in bounded memory.
///
/// The caller orders samples and names the tag, so a tracker may rely on this: times never decrease from call to
/// call, though gaps may last hours; all numbers are finite; no range has failed; no sample comes twice.
pub trait Tracker: Send {
    /// Reports one link for each call. A range to an anchor that the tracker does not know goes unused.
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events);

    fn fuse_imu(&mut self, time: Timestamp, imu: &Imu, events: &mut Events);

    /// The estimate predicted to `time`, or `None` before the first position. Asking changes no later estimate.
    fn estimate(&mut self, time: Timestamp) -> Option<Estimate>;
}

/// Estimates a stretch of one tag's track from all of its samples, later ones too.
pub trait Smoother: Send + Sync {
    /// One estimate for each of the ascending `times`, or none if the samples give no position. The samples obey
    /// the rules of [`Tracker`].
    fn smooth(&self, samples: &[Sample], times: &[Timestamp]) -> Vec<Estimate>;
}
