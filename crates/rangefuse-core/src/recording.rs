//! A whole recording in memory, for training, simulation and analysis. Tracking streams samples instead.

use crate::{Rotation, Sample, Site, TagId, Timestamp, Vec2};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    pub site: Site,
    /// Ranges and IMU samples of all tags, in time order.
    pub samples: Vec<Sample>,
    /// In time order; empty where the recording has no labels.
    pub truth: Vec<TruthPoint>,
}

/// Where a tag's antenna really was.
#[derive(Clone, Debug, PartialEq)]
pub struct TruthPoint {
    pub time: Timestamp,
    pub tag: TagId,
    pub xy_site_m: Vec2,
    pub z_site_m: Option<f64>,
    pub site_from_body: Option<Rotation>,
}
