//! The `trilateration` method: a fresh fix from the latest ranges, with no motion model and no IMU.

use std::sync::Arc;

use super::{Fix, RecentRanges};
use crate::{Estimate, Events, Imu, LinkReport, Mat2, Mat3, Range, Site, Status, Timestamp, Tracker, Vec3};

/// Beyond this standard deviation z is left empty.
const UNKNOWN_Z_M: f64 = 1.0;
/// Beyond this horizontal standard deviation the position is little more than a guess.
const LOST_M: f64 = 5.0;

pub struct Trilateration {
    site: Arc<Site>,
    recent: RecentRanges,
}

impl Trilateration {
    pub fn new(site: Arc<Site>, height_m: Option<f64>) -> Self {
        Self { recent: RecentRanges::new(&site, height_m), site }
    }
}

impl Tracker for Trilateration {
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events) {
        let unused = || LinkReport::unused(time, range.anchor.clone(), range.range_m);
        let Some(index) = self.site.index_of(range.anchor.as_str()) else { return events.report_link(unused) };
        let anchor = &self.site.anchors()[index];
        let range_m = range.range_m - anchor.offset_m;
        self.recent.push(time, index, anchor.position_site_m, range_m);
        events.report_link(|| {
            let fix = self.recent.fix(time).filter(|_| self.recent.is_ranging(time));
            let residual_m = fix.map(|fix| range_m - (fix.position_site_m - anchor.position_site_m).norm());
            LinkReport { residual_m, used: true, ..unused() }
        });
    }

    fn fuse_imu(&mut self, _: Timestamp, _: &Imu, _: &mut Events) {}

    fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
        let Fix { position_site_m, covariance_m2, .. } = self.recent.fix(time)?;
        Some(position_estimate(time, position_site_m, covariance_m2, self.recent.is_ranging(time)))
    }
}

/// An estimate whose status and z say no more than the covariance allows.
pub(crate) fn position_estimate(
    time: Timestamp,
    position_site_m: Vec3,
    covariance_m2: Mat3,
    is_ranging: bool,
) -> Estimate {
    let xy_covariance_m2 = covariance_m2.fixed_view::<2, 2>(0, 0).into_owned();
    let status = status_of(&xy_covariance_m2, is_ranging);
    let is_z_known = covariance_m2.m33 <= UNKNOWN_Z_M * UNKNOWN_Z_M;
    Estimate {
        z_site_m: is_z_known.then_some(position_site_m.z),
        z_variance_m2: is_z_known.then_some(covariance_m2.m33),
        ..Estimate::horizontal(time, position_site_m.xy(), xy_covariance_m2, status)
    }
}

pub(crate) fn status_of(xy_covariance_m2: &Mat2, is_ranging: bool) -> Status {
    match (xy_covariance_m2.trace() > LOST_M * LOST_M, is_ranging) {
        (true, _) => Status::Lost,
        (false, true) => Status::Tracking,
        (false, false) => Status::Coasting,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Anchor;

    #[test]
    fn level_anchors_give_x_and_y_then_an_outage_loses_them() {
        let corners = [("a", 0.0, 0.0), ("b", 8.0, 0.0), ("c", 8.0, 6.0), ("d", 0.0, 6.0)];
        let anchors =
            corners.map(|(id, x, y)| Anchor { offset_m: 0.3, ..Anchor::new(id.into(), Vec3::new(x, y, 2.5)) });
        let tag_m = Vec3::new(3.0, 2.0, 1.0);
        for height_m in [None, Some(1.0)] {
            let mut tracker = Trilateration::new(Arc::new(Site::new(anchors.to_vec()).unwrap()), height_m);
            let (start, mut events) = (Timestamp::default(), Events { links: Some(Vec::new()), ..Events::default() });
            tracker.fuse_range(start, &Range::new("stranger".into(), 1.0), &mut events);
            assert_eq!(tracker.estimate(start), None);
            for anchor in &anchors {
                let range_m = (tag_m - anchor.position_site_m).norm() + 0.3;
                tracker.fuse_range(start, &Range::new(anchor.id.clone(), range_m), &mut events);
            }
            let estimate = tracker.estimate(start).unwrap();
            assert!((estimate.xy_site_m - tag_m.xy()).norm() < 1e-4);
            assert_eq!(estimate.z_site_m, height_m);
            let statuses = [0.1, 1.2, 60.0].map(|t| tracker.estimate(start.plus_seconds(t)).unwrap().status);
            assert_eq!(statuses, Status::ALL);
            let links = events.links.unwrap();
            assert!(!links[0].used && links[4].used && links[4].residual_m.unwrap().abs() < 1e-4);
        }
    }
}
