//! Judges a model by the causal tracker's error on blocks that it was not fitted to.

use super::{Episode, MakeTracker, SiteModel, folds::Block};
use crate::{Events, Reading, adaptive::AdaptiveSettings};

/// A tracker is not judged while it starts.
const WARM_UP_S: f64 = 2.0;

/// The horizontal distances from the labels, or from those that are truth.
pub fn errors_m(
    block: &Block,
    episodes: &[Episode],
    model: &SiteModel,
    (make_tracker, height_m): (&MakeTracker<'_>, Option<f64>),
    only_truth: bool,
) -> Vec<f64> {
    let site = &episodes[block.episode].site;
    let mut tracker = make_tracker(site.clone(), AdaptiveSettings { height_m, knowledge: model.knowledge(site).0 });
    let (mut samples, events) = (block.samples(episodes).iter().peekable(), &mut Events::default());
    let labels = block.labels(episodes).filter(|(_, label)| label.is_truth || !only_truth);
    let errors_m =
        labels.filter(|(time, _)| time.seconds_since(block.times.start) >= WARM_UP_S).map(|(time, label)| {
            while let Some(sample) = samples.next_if(|sample| sample.time <= time) {
                match &sample.reading {
                    Reading::Range(range) => tracker.fuse_range(sample.time, range, events),
                    Reading::Imu(imu) => tracker.fuse_imu(sample.time, imu, events),
                }
            }
            Some((tracker.estimate(time)?.xy_site_m - label.position_site_m.xy()).norm())
        });
    errors_m.flatten().collect()
}
