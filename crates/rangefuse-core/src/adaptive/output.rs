//! Turns the bank into one estimate, with a covariance and a status that claim no more than is known.

use super::{
    Adaptive,
    hypothesis::Hypothesis,
    ranging::COMMON_OFFSET_M,
    state::{COMMON_OFFSET, HEIGHT, POSITION, VELOCITY, YAW},
};
use crate::{Estimate, Mat2, Mat3, Rotation, Status, Timestamp, Vec3};

/// A filter that picks among explanations is surer than it should be. These widen what it reports: by a factor,
/// by more while ranges are blocked, and by the scatter of its innovations and an unusual common offset, both of
/// which mark a device that is poorly calibrated.
const COVARIANCE_FACTOR: f64 = 1.1;
const MISFIT_FACTOR: f64 = 2.2;
const SCATTER_SHARE: f64 = 0.05;
const SCATTER_FACTOR_PER_M2: f64 = 20.0;
const OFFSET_FACTOR_PER_M2: f64 = 3.0;
const OFFSET_SHARE: f64 = 0.15;
/// With fewer than three links, the tag may have strayed by this share of the way it has gone.
const STRAY_SHARE: f64 = 0.2;
const HEADING_KNOWN_RAD: f64 = 0.25;
/// Without ranges for this long, or with fewer than three and this much doubt, the tag is lost.
const LOST_AFTER_S: f64 = 10.0;
const LOST_SIGMA_M: f64 = 2.0;
const LOST_SIGMA_PER_REACH: f64 = 0.05;
/// How fast a tag may have gone while nothing was measured.
const UNSEEN_SPEED_MPS: f64 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Widening {
    pub factor: f64,
    pub floor_m2: Mat2,
}

impl Widening {
    pub fn apply(self, covariance_m2: Mat2) -> Mat2 {
        covariance_m2 * self.factor + self.floor_m2
    }
}

impl Hypothesis {
    pub fn widening(&self) -> Widening {
        let surprise_m2 = (self.belief.mean[COMMON_OFFSET] - COMMON_OFFSET_M).powi(2).min(0.25);
        Widening {
            factor: COVARIANCE_FACTOR
                + MISFIT_FACTOR * self.misfit
                + SCATTER_FACTOR_PER_M2 * self.scatter_m2
                + OFFSET_FACTOR_PER_M2 * surprise_m2,
            floor_m2: Mat2::identity() * (SCATTER_SHARE * self.scatter_m2 + OFFSET_SHARE * surprise_m2)
                + self.offset_doubt_m2(),
        }
    }

    fn antenna_covariance_m2(&self) -> Mat2 {
        if !self.is_inertial() {
            return self.belief.horizontal_covariance(POSITION);
        }
        let [x, y] = [Vec3::x(), Vec3::y()].map(|axis| self.belief.project(self.antenna_gradient(axis, 0.0)));
        let xy = x.gradient.dot(&y.cross_covariance);
        Mat2::new(x.variance, xy, xy, y.variance)
    }
}

impl Adaptive {
    /// The estimate at `time`, which is at most one step ahead of the bank unless the filter has given up.
    pub(super) fn summarise(&self, time: Timestamp) -> Option<Estimate> {
        let best = self.bank.best()?;
        let given_up_s = self.given_up_for_s(time);
        let ahead_s = if given_up_s > 0.0 { 0.0 } else { time.seconds_since(self.stepped_at) };
        let (xy_site_m, mut xy_covariance_m2) =
            self.bank.horizontal(ahead_s, |each| each.widening().apply(each.antenna_covariance_m2()));
        let unseen_m = (UNSEEN_SPEED_MPS * self.links.held_for_s(time)).min(self.links.reach_m);
        xy_covariance_m2 +=
            Mat2::identity() * (unseen_m.powi(2) + (STRAY_SHARE * self.unfixed_m).min(self.links.reach_m).powi(2));

        let weighted = self.bank.weighted();
        let velocity_mps: Vec3 = weighted.clone().map(|(share, each)| each.velocity_site_mps() * share).sum();
        let velocity_moments = weighted.clone().map(|(share, each)| {
            let offset_mps = each.velocity_site_mps() - velocity_mps;
            let covariance = Mat3::from_fn(|row, column| each.belief.covariance.at(VELOCITY + row, VELOCITY + column));
            (covariance + offset_mps * offset_mps.transpose()) * share
        });
        let z_m = self
            .settings
            .height_m
            .unwrap_or_else(|| weighted.clone().map(|(share, each)| each.antenna_site_m(ahead_s).z * share).sum());
        let z_moments = weighted.map(|(share, each)| {
            (each.widening().factor * each.belief.variance(HEIGHT) + (each.antenna_site_m(ahead_s).z - z_m).powi(2))
                * share
        });
        let z_variance_m2 = if best.knows_height { 0.0 } else { z_moments.sum() };
        let (knows_z, knows_motion) = (!self.layout.hides_height, given_up_s == 0.0);
        let site_from_body = self.agreed_attitude();
        Some(Estimate {
            z_site_m: knows_z.then_some(z_m),
            z_variance_m2: knows_z.then_some(z_variance_m2),
            velocity_xy_site_mps: knows_motion.then_some(velocity_mps.xy()),
            velocity_z_site_mps: (knows_z && knows_motion).then_some(velocity_mps.z),
            velocity_covariance_m2ps2: knows_motion.then(|| velocity_moments.sum()),
            heading_rad: site_from_body.map(|attitude| self.feed.heading_rad(attitude)),
            site_from_body,
            ..Estimate::horizontal(time, xy_site_m, xy_covariance_m2, self.status(time, &xy_covariance_m2))
        })
    }

    fn status(&self, time: Timestamp, covariance_m2: &Mat2) -> Status {
        let sigma_m = covariance_m2.trace().sqrt();
        let is_vague = sigma_m > lost_sigma_m(self.links.reach_m);
        let held_s = self.links.held_for_s(time);
        match self.links.recent(time).count() {
            _ if is_vague || held_s > LOST_AFTER_S || time.seconds_since(self.ranged_at) > LOST_AFTER_S => Status::Lost,
            3.. if held_s == 0.0 => Status::Tracking,
            _ => Status::Coasting,
        }
    }

    /// The attitude, if the hypotheses that follow the IMU carry weight and agree on it.
    fn agreed_attitude(&self) -> Option<Rotation> {
        let leader =
            self.bank.hypotheses.iter().find(|each| each.is_inertial()).filter(|each| each.log_weight > -3.0)?;
        let attitude = leader.attitude()?;
        let (mut total, mut variance_rad2) = (0.0, 0.0);
        for each in &self.bank.hypotheses {
            if let Some(other) = each.attitude() {
                total += each.log_weight.exp();
                variance_rad2 +=
                    each.log_weight.exp() * (each.belief.variance(YAW) + other.angle_to(&attitude).powi(2));
            }
        }
        (variance_rad2 < total * HEADING_KNOWN_RAD.powi(2)).then_some(attitude)
    }
}

pub fn lost_sigma_m(reach_m: f64) -> f64 {
    LOST_SIGMA_M.max(LOST_SIGMA_PER_REACH * reach_m)
}
