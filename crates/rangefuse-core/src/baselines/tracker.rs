//! The `ekf`, `ukf`, `ckf` and `arkf` methods.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    BaselineKind,
    acquisition::Acquisition,
    inertial::{Inertial, about_z, heading_of},
    motion::{Agility, Belief, Stride},
    ranging::Linearised,
    robust::{LinkNoise, robust_noise_m2},
    smoother::Entry,
};
use crate::{
    Estimate, Events, Imu, LinkReport, Mat3, Range, Rotation, Site, Timestamp, Tracker, Vec3,
    geometry::{RANGE_SIGMA_M, position_estimate},
};

/// Process noise without an IMU, with one that explains all of the motion, and along z.
const FREE_AGILITY_M2PS3: f64 = 0.3;
const AIDED_AGILITY_M2PS3: f64 = 0.02;
const VERTICAL_AGILITY_M2PS3: f64 = 0.03;
/// How long an acceleration lasts.
const MANOEUVRE_S: f64 = 0.5;
/// The IMU is integrated no longer than this between predictions.
const MAX_STRIDE_S: f64 = 0.1;
/// A filter this unsure of x and y is dropped when ranges return, because linearising about it means nothing.
const HOPELESS_M: f64 = 30.0;
/// Real range errors are slow, so they do not average out as the filter supposes. The reported covariance adds the
/// recent innovations, clipped, and a bias that the position absorbs unseen, which grows with distance.
const UNSEEN_BIAS_M: f64 = 0.03;
const UNSEEN_BIAS_SHARE: f64 = 0.01;
const MAX_MISFIT_BIASES: f64 = 15.0;
const MISFIT_RENEWAL: f64 = 0.02;

pub struct Baseline {
    site: Arc<Site>,
    height_m: Option<f64>,
    kind: BaselineKind,
    acquisition: Acquisition,
    /// As it was at the start of `stride`, which ends at `now`.
    belief: Option<Belief>,
    stride: Stride,
    now: Timestamp,
    inertial: Option<Inertial>,
    has_told_of_imu: bool,
    link_noise: FxHashMap<usize, LinkNoise>,
    misfit_m2: f64,
    /// Kept only for smoothing.
    pub(super) tape: Option<Vec<Entry>>,
}

/// What an estimate needs besides the belief.
#[derive(Clone, Debug)]
pub(super) struct Circumstances {
    time: Timestamp,
    is_ranging: bool,
    /// The position's error that the filter's white noise does not describe.
    unmodelled_m2: Mat3,
    level_from_body: Option<Rotation>,
}

impl Circumstances {
    pub fn estimate(&self, belief: &Belief) -> Estimate {
        let (position_m, covariance_m2) = belief.position_site_m();
        let (velocity_mps, velocity_covariance) = belief.velocity_site_mps();
        let site_from_body = belief.yaw_rad().zip(self.level_from_body).map(|(yaw_rad, tilt)| about_z(yaw_rad) * tilt);
        let estimate = position_estimate(self.time, position_m, covariance_m2 + self.unmodelled_m2, self.is_ranging);
        Estimate {
            velocity_xy_site_mps: Some(velocity_mps.xy()),
            velocity_z_site_mps: estimate.z_site_m.map(|_| velocity_mps.z),
            velocity_covariance_m2ps2: Some(velocity_covariance),
            heading_rad: site_from_body.as_ref().map(heading_of),
            site_from_body,
            ..estimate
        }
    }
}

impl Baseline {
    pub fn new(site: Arc<Site>, height_m: Option<f64>, kind: BaselineKind) -> Self {
        Self {
            acquisition: Acquisition::new(&site, height_m),
            site,
            height_m,
            kind,
            belief: None,
            stride: Stride::default(),
            now: Timestamp::default(),
            inertial: None,
            has_told_of_imu: false,
            link_noise: FxHashMap::default(),
            misfit_m2: RANGE_SIGMA_M.powi(2),
            tape: None,
        }
    }

    fn inertial_at(&self, time: Timestamp) -> Option<&Inertial> {
        self.inertial.as_ref().filter(|inertial| inertial.valid_until() >= Some(time))
    }

    fn stride_to(&self, time: Timestamp) -> Stride {
        let mut stride = self.stride;
        let acceleration_mps2 = self.inertial_at(time).and_then(Inertial::acceleration_level_mps2);
        stride.extend(time.seconds_since(self.now), acceleration_mps2);
        stride
    }

    /// The IMU lowers the process noise as far as it explains the motion, or shows that there is little.
    fn agility(&self, belief: &Belief, time: Timestamp) -> Agility {
        let aided_m2ps3 = self.inertial_at(time).map_or(f64::INFINITY, |inertial| {
            let unexplained = inertial.acceleration_level_mps2().map_or(1.0, |_| belief.unexplained_share());
            AIDED_AGILITY_M2PS3 + unexplained * inertial.power_m2ps4() * MANOEUVRE_S
        });
        Agility {
            horizontal_m2ps3: aided_m2ps3.min(FREE_AGILITY_M2PS3),
            vertical_m2ps3: if self.height_m.is_some() { 0.0 } else { VERTICAL_AGILITY_M2PS3 },
        }
    }

    fn predicted(&self, time: Timestamp) -> Option<(Stride, Belief)> {
        let (mut belief, stride) = (self.belief.clone()?, self.stride_to(time));
        belief.predict(&stride, self.agility(&belief, time));
        Some((stride, belief))
    }

    pub(super) fn predict_to(&mut self, time: Timestamp) {
        if (time > self.now || self.stride.elapsed_s > 0.0)
            && let Some((stride, belief)) = self.predicted(time)
        {
            self.belief = Some(belief);
            self.record(|| Entry::Moved(stride));
        }
        (self.stride, self.now) = (Stride::default(), time);
    }

    fn record(&mut self, entry: impl FnOnce() -> Entry) {
        if let Some(tape) = &mut self.tape {
            tape.push(entry());
        }
    }

    /// The innovation, and whether the range was used.
    fn correct(&mut self, anchor: usize, anchor_site_m: Vec3, range_m: f64) -> Option<(f64, bool)> {
        let belief = self.belief.as_mut()?;
        let linearised = Linearised::new(self.kind, belief, anchor_site_m);
        let innovation_m = range_m - linearised.distance_m;
        let noise_m2 = match self.kind {
            BaselineKind::Arkf => self.link_noise.entry(anchor).or_default().learn(innovation_m),
            _ => RANGE_SIGMA_M.powi(2),
        };
        let noise_m2 = robust_noise_m2(innovation_m, linearised.variance_m2, noise_m2);
        let unseen_m = UNSEEN_BIAS_M + UNSEEN_BIAS_SHARE * linearised.distance_m;
        let misfit_m = innovation_m.abs().min(MAX_MISFIT_BIASES * unseen_m).hypot(unseen_m);
        self.misfit_m2 += MISFIT_RENEWAL * (misfit_m.powi(2) - self.misfit_m2);
        if let Some(noise_m2) = noise_m2 {
            let correction = linearised.correct(belief, range_m, noise_m2);
            self.record(|| Entry::Corrected(correction));
        }
        Some((innovation_m, noise_m2.is_some()))
    }

    /// The belief predicted to `time`, or `None` while no filter runs.
    pub(super) fn outlook(&self, time: Timestamp) -> Option<(Belief, Circumstances)> {
        let (_, belief) = self.predicted(time)?;
        let free_axes = Mat3::from_diagonal(&Vec3::new(1.0, 1.0, if self.height_m.is_some() { 0.0 } else { 1.0 }));
        let bias_m2 = self.misfit_m2 / 2.0;
        let circumstances = Circumstances {
            time,
            is_ranging: self.acquisition.is_ranging(time),
            unmodelled_m2: free_axes * bias_m2 + self.acquisition.side_covariance_m2(),
            level_from_body: self.inertial_at(time).and_then(Inertial::level_from_body),
        };
        Some((belief, circumstances))
    }
}

impl Tracker for Baseline {
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events) {
        let unused = || LinkReport::unused(time, range.anchor.clone(), range.range_m);
        let Some(index) = self.site.index_of(range.anchor.as_str()) else { return events.report_link(unused) };
        let anchor = &self.site.anchors()[index];
        let (anchor_site_m, range_m) = (anchor.position_site_m, range.range_m - anchor.offset_m);
        self.predict_to(time);
        self.belief.take_if(|belief| belief.position_site_m().1.fixed_view::<2, 2>(0, 0).trace() > HOPELESS_M.powi(2));
        let outcome = self.correct(index, anchor_site_m, range_m);
        let position = self.belief.as_ref().map(Belief::position_site_m);
        if let Some(fix) = self.acquisition.push(time, index, anchor_site_m, range_m, position) {
            self.belief = Some(Belief::new(fix.position_site_m, fix.covariance_m2));
            self.record(|| Entry::Started);
        }
        let (residual_m, used) = outcome.map_or((None, true), |(innovation_m, used)| (Some(innovation_m), used));
        events.report_link(|| LinkReport { residual_m, used, ..unused() });
    }

    fn fuse_imu(&mut self, time: Timestamp, imu: &Imu, events: &mut Events) {
        (self.stride, self.now) = (self.stride_to(time), time);
        if self.stride.elapsed_s > MAX_STRIDE_S {
            self.predict_to(time);
        }
        let inertial = self.inertial.get_or_insert_with(|| Inertial::new(time, imu));
        inertial.push(time, imu);
        if !inertial.is_plausible() && !std::mem::replace(&mut self.has_told_of_imu, true) {
            let notice = format!(
                "at {time} s the IMU disagrees with gravity, and is left out while it does; are its units m/s² and rad/s?"
            );
            events.notices.push(notice);
        }
    }

    fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
        self.outlook(time).map(|(belief, circumstances)| circumstances.estimate(&belief)).or_else(|| {
            let fix = self.acquisition.fix(time)?;
            Some(position_estimate(time, fix.position_site_m, fix.covariance_m2, self.acquisition.is_ranging(time)))
        })
    }
}
