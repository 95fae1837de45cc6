//! What a range should read, given the position and the calibration, and the update that follows.

use super::{
    blocking::{Blocking, Verdict},
    credit::Sensitivity,
    gaussian::{Correction, Projection},
    hypothesis::{Hypothesis, LinkState, Trust},
    knowledge::{Calibration, Judgement, Prior},
    links::Observation,
    matrix::{Gradient, Transition},
    state::{COMMON_OFFSET, DISTANCE_BIAS, POSITION, SCALE, VELOCITY, link_multipath, link_offset},
    tape::Step,
};
use crate::{Mat2, Mat3, Timestamp, Vec2, Vec3};

/// What all ranges of a device are expected to be too long by, and how sure that is under each [`Trust`].
pub const COMMON_OFFSET_M: f64 = 0.07;
const COMMON_OFFSET_SIGMA_M: f64 = 0.09;
const DOUBTFUL_OFFSET_SIGMA_M: f64 = 0.7;
const SCALE_SIGMA: f64 = 0.0012;
const DOUBTFUL_SCALE_SIGMA: f64 = 0.024;
/// Strong signals are timed early, so between `NEAR_M` and `FAR_M` the bias grows with the logarithm of distance.
const DISTANCE_BIAS_M: f64 = 0.078;
const DISTANCE_BIAS_SIGMA_M: f64 = 0.025;
const NEAR_M: f64 = 0.5;
const FAR_M: f64 = 120.0;
const UNBIASED_DISTANCE_M: f64 = 5.8;
/// Multipath is larger on a long link, and on one whose ranges jump about; so are the noise and the mean bias.
const MULTIPATH_SIGMA_M: f64 = 0.05;
const MULTIPATH_PER_DISTANCE: f64 = 0.00061;
const MULTIPATH_PER_JITTER: f64 = 0.48;
const NOISE_PER_JITTER: f64 = 0.17;
const BIAS_PER_JITTER: f64 = 0.19;
/// Multipath changes as the tag moves, and slowly by itself.
const MULTIPATH_MEMORY_M: f64 = 1.0;
const MULTIPATH_MEMORY_S: f64 = 40.0;
/// White noise: at least this, and this share of what the device has shown.
const NOISE_FLOOR_M: f64 = 0.04;
const NOISE_WEIGHT: f64 = 0.5;
/// Ranges closer in time than this share their noise.
const NOISE_MEMORY_S: f64 = 0.024;
/// On the second-order variance of a range, which is a half for a Gaussian position.
const CURVATURE_WEIGHT: f64 = 0.7;
/// Once the circle round an anchor bends this far within the uncertainty, corrections follow it.
const BENT_M: f64 = 0.01;
/// The running means of how well ranges fit: the most that one range may count, and its share.
const SCATTER_CAP_M2: f64 = 0.25;
const MISFIT_RATE: f64 = 0.03;

/// A range as one hypothesis expects it.
pub struct Expectation {
    pub projection: Projection,
    pub distance_m: f64,
    pub bias_m: f64,
    /// The variance of what the linearisation leaves out.
    pub curvature_m2: f64,
}

/// A range as one hypothesis found it.
#[derive(Clone, Copy, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub innovation_m: f64,
    pub bias_m: f64,
    pub predicted_variance_m2: f64,
    /// With what the maps added.
    pub judgement: Judgement,
}

/// What is expected of a device of which nothing is known.
impl Default for Calibration {
    fn default() -> Self {
        Self {
            common_offset_m: Prior { mean: COMMON_OFFSET_M, sigma: COMMON_OFFSET_SIGMA_M },
            scale: Prior { mean: 0.0, sigma: SCALE_SIGMA },
            distance_bias_m: Prior { mean: DISTANCE_BIAS_M, sigma: DISTANCE_BIAS_SIGMA_M },
        }
    }
}

/// How the bias varies with distance: its logarithm, levelling off at both ends.
pub fn distance_shape(distance_m: f64) -> f64 {
    let level = |distance_m: f64| (distance_m + NEAR_M) / (distance_m + FAR_M);
    (level(distance_m.max(0.0)) / level(UNBIASED_DISTANCE_M)).ln()
}

impl Judgement {
    /// `variance_m2` is that of the prediction.
    pub(super) fn verdict(
        &self,
        observation: &Observation,
        blocking: Blocking,
        innovation_m: f64,
        variance_m2: f64,
    ) -> Verdict {
        let noise_m2 = observation.noise_variance_m2() * self.log_noise_factor.exp();
        blocking.with_odds_times(self.nlos_log_odds.exp()).judge(innovation_m, variance_m2 + noise_m2)
    }
}

impl Finding {
    /// Of a range that placed the first hypotheses, before there was anything to compare it with.
    pub fn at_start() -> Self {
        let blocking = Blocking::default();
        let verdict = Verdict { nlos_probability: blocking.probability(), ..blocking.judge(0.0, 0.01) };
        Self {
            verdict,
            innovation_m: 0.0,
            bias_m: COMMON_OFFSET_M,
            predicted_variance_m2: 1.0,
            judgement: Judgement::default(),
        }
    }

    /// Whether the range had any say in the position.
    pub fn is_used(&self) -> bool {
        self.verdict.nlos_probability < 0.99
    }
}

impl Observation {
    pub fn noise_variance_m2(&self) -> f64 {
        let variance_m2 =
            NOISE_FLOOR_M.powi(2) + (NOISE_WEIGHT * self.noise_m).powi(2) + (NOISE_PER_JITTER * self.jitter_m).powi(2);
        variance_m2 * (NOISE_MEMORY_S / self.elapsed_s.max(1e-3)).max(1.0)
    }

    fn multipath_variance_m2(&self) -> f64 {
        MULTIPATH_SIGMA_M.powi(2)
            + (MULTIPATH_PER_DISTANCE * self.range_m.min(500.0)).powi(2)
            + (MULTIPATH_PER_JITTER * self.jitter_m).powi(2)
    }
}

impl Hypothesis {
    /// Forgets the calibration that is common to all links.
    pub fn restart_calibration(&mut self, trust: Trust, now: Timestamp) {
        let Calibration { common_offset_m, scale, distance_bias_m } = match (trust, &self.knowledge) {
            (Trust::Usual, Some(knowledge)) => knowledge.calibration(),
            (Trust::Usual, None) => Calibration::default(),
            (Trust::Doubtful, _) => Calibration {
                common_offset_m: Prior { mean: COMMON_OFFSET_M, sigma: DOUBTFUL_OFFSET_SIGMA_M },
                scale: Prior { mean: 0.0, sigma: DOUBTFUL_SCALE_SIGMA },
                ..Calibration::default()
            },
        };
        for (index, prior) in [(COMMON_OFFSET, common_offset_m), (SCALE, scale), (DISTANCE_BIAS, distance_bias_m)] {
            self.belief.reset(index, prior.mean, prior.sigma);
        }
        (self.trust, self.offset_spread_m, self.calibrating_since) = (trust, trust.offset_spread_m(), now);
    }

    /// Forgets what was learnt in the observation's slot.
    pub fn restart_link(&mut self, observation: &Observation) {
        let known = self.believed().and_then(|knowledge| knowledge.link_offset_m(observation.anchor_index));
        let offset_m =
            known.unwrap_or(Prior { mean: 0.0, sigma: self.offset_spread_m.hypot(observation.anchor_sigma_m) });
        self.belief.reset(link_offset(observation.slot), offset_m.mean, offset_m.sigma);
        self.belief.reset(link_multipath(observation.slot), 0.0, observation.multipath_variance_m2().sqrt());
        let shares_spread = known.is_none() && observation.anchor_sigma_m == 0.0;
        self.links[observation.slot] =
            LinkState { blocking: Blocking::default(), odometer_m: self.odometer_m, shares_spread };
    }

    /// Brings the link's own states up to the observation. Nothing else depends on them, so they age only now.
    /// Returns the variance that the multipath state gained.
    pub fn age_link(&mut self, observation: &Observation, judgement: &Judgement) -> f64 {
        if observation.is_new {
            self.restart_link(observation);
            return 0.0;
        }
        let link = &mut self.links[observation.slot];
        let travelled_m = self.odometer_m - link.odometer_m;
        (link.blocking, link.odometer_m) = (link.blocking.aged(observation.persistence), self.odometer_m);
        let kept = (-travelled_m / MULTIPATH_MEMORY_M - observation.elapsed_s / MULTIPATH_MEMORY_S).exp();
        let variance_m2 = observation.multipath_variance_m2() * judgement.log_multipath_factor.exp();
        self.belief.decay(link_multipath(observation.slot), kept, variance_m2);
        (1.0 - kept * kept) * variance_m2
    }

    /// The bias of a range as a linear function of the state.
    pub fn push_bias_gradient(gradient: &mut Gradient, slot: Option<usize>, distance_m: f64) {
        gradient.push(COMMON_OFFSET, 1.0);
        gradient.push(SCALE, distance_m);
        gradient.push(DISTANCE_BIAS, distance_shape(distance_m));
        if let Some(slot) = slot {
            gradient.push(link_offset(slot), 1.0);
            gradient.push(link_multipath(slot), 1.0);
        }
    }

    pub fn bias_m(&self, slot: Option<usize>, distance_m: f64) -> f64 {
        let mut gradient = Gradient::default();
        Self::push_bias_gradient(&mut gradient, slot, distance_m);
        gradient.dot(&self.belief.mean)
    }

    /// Linearises about `about_site_m`, or else about the hypothesis's own position.
    pub fn expect(&self, observation: &Observation, ahead_s: f64, about_site_m: Option<Vec3>) -> Expectation {
        let from_anchor_m = self.antenna_site_m(ahead_s) - observation.anchor_site_m;
        let sight_m = about_site_m.map_or(from_anchor_m, |about_m| about_m - observation.anchor_site_m);
        let radius_m = sight_m.norm().max(0.05);
        let direction = sight_m / radius_m;
        let mut gradient = self.antenna_gradient(direction, ahead_s);
        Self::push_bias_gradient(&mut gradient, Some(observation.slot), radius_m);
        let pattern_m = self.push_pattern_gradient(&mut gradient, direction);
        let covariance = Mat3::from_fn(|row, column| self.belief.covariance.at(POSITION + row, POSITION + column));
        let bent = (covariance - direction * (direction.transpose() * covariance)) / radius_m;
        Expectation {
            projection: self.belief.project(gradient),
            distance_m: direction.dot(&from_anchor_m),
            bias_m: self.bias_m(Some(observation.slot), radius_m)
                + pattern_m
                + BIAS_PER_JITTER * (observation.jitter_m - observation.noise_m),
            curvature_m2: (CURVATURE_WEIGHT * bent.dot(&bent.transpose())).min(covariance.trace()),
        }
    }

    pub fn fuse(&mut self, observation: &Observation, judgement: &Judgement, ahead_s: f64) -> Finding {
        let mapped =
            self.believed().map(|site| site.judge(observation.anchor_index, observation.range_m, &self.whereabouts()));
        let judgement = &(*judgement + mapped.unwrap_or_default());
        let multipath_gain_m2 = self.age_link(observation, judgement);
        let expected = self.expect(observation, ahead_s, None);
        let bias_m = expected.bias_m + judgement.bias_m;
        let innovation_m = observation.range_m - expected.distance_m - bias_m;
        let (blocking, variance_m2) =
            (self.links[observation.slot].blocking, expected.projection.variance + expected.curvature_m2);
        let verdict = judgement.verdict(observation, blocking, innovation_m, variance_m2);
        self.correct_round(observation.anchor_site_m.xy(), &expected.projection, verdict.correction, None);
        let sensitivity =
            || Sensitivity::new(observation, judgement, blocking, [innovation_m, variance_m2, multipath_gain_m2]);
        self.belief.record(|| Step::Sensitivity(Box::new(sensitivity())));
        self.links[observation.slot].blocking = verdict.blocking;
        self.misfit += MISFIT_RATE * (verdict.nlos_probability - self.misfit);
        let link_bias_m =
            self.belief.mean[link_offset(observation.slot)] + self.belief.mean[link_multipath(observation.slot)];
        self.scatter_m2 += MISFIT_RATE * ((innovation_m + link_bias_m).powi(2).min(SCATTER_CAP_M2) - self.scatter_m2);
        Finding { verdict, innovation_m, bias_m, predicted_variance_m2: variance_m2, judgement: *judgement }
    }

    /// How far the circle round `pivot_site_m` departs from its tangent within one standard deviation.
    pub fn bend_m(&self, pivot_site_m: Vec2) -> f64 {
        let arm_m = self.belief.vector(POSITION).xy() - pivot_site_m;
        let across_m = quarter_turn(arm_m);
        across_m.dot(&(self.belief.horizontal_covariance(POSITION) * across_m)) / (2.0 * arm_m.norm().max(0.3).powi(3))
    }

    /// Applies a correction in polar coordinates round an anchor. Ranges to one anchor say nothing of the bearing
    /// from it; in Cartesian coordinates each new linearisation would seem to, and the filter would grow sure of a
    /// position that drifts.
    pub fn correct_round(
        &mut self,
        pivot_site_m: Vec2,
        projection: &Projection,
        correction: Correction,
        label: Option<usize>,
    ) {
        let is_bent = self.bend_m(pivot_site_m) > BENT_M;
        let (arm_m, velocity_mps) = (self.belief.vector(POSITION).xy() - pivot_site_m, self.velocity_site_mps().xy());
        self.belief.correct(projection, correction, label);
        let radius_m = arm_m.norm();
        if !is_bent || radius_m < 0.5 {
            return;
        }
        let (outward, bearing_per_m) = (arm_m / radius_m, quarter_turn(arm_m) / (radius_m * radius_m));
        let straight_m = self.belief.vector(POSITION).xy() - pivot_site_m;
        let (turn_rad, new_radius_m) = (bearing_per_m.dot(&straight_m), outward.dot(&straight_m));
        if new_radius_m < 0.5 * radius_m || turn_rad.abs() > 1.0 {
            return;
        }
        let turn = nalgebra::Rotation2::new(turn_rad).into_inner();
        let new_arm_m = turn * outward * new_radius_m;
        let new_velocity_mps = turn * (self.velocity_site_mps().xy() - turn_rad * quarter_turn(velocity_mps));
        let position_by_position = turn * outward * outward.transpose()
            + quarter_turn(new_arm_m) * bearing_per_m.transpose()
            - Mat2::identity();
        let velocity_by_position = quarter_turn(new_velocity_mps - turn * velocity_mps) * bearing_per_m.transpose();
        let velocity_by_velocity = turn - Mat2::identity();
        let mut transition = Transition::default();
        for row in 0..2 {
            self.belief.mean[POSITION + row] = pivot_site_m[row] + new_arm_m[row];
            self.belief.mean[VELOCITY + row] = new_velocity_mps[row];
            for column in 0..2 {
                transition.push(POSITION + row, POSITION + column, position_by_position[(row, column)]);
                transition.push(VELOCITY + row, POSITION + column, velocity_by_position[(row, column)]);
                transition.push(VELOCITY + row, VELOCITY + column, velocity_by_velocity[(row, column)]);
            }
        }
        self.belief.transform_covariance(&transition);
    }
}

pub fn quarter_turn(vector: Vec2) -> Vec2 {
    Vec2::new(-vector.y, vector.x)
}
