//! Rival hypotheses: their weights, and when they are dropped, merged and split.

use super::{
    gaussian::Correction,
    hypothesis::Hypothesis,
    knowledge::Judgement,
    links::Observation,
    ranging::{Finding, quarter_turn},
    state::{COMMON_OFFSET, HEIGHT, POSITION, SCALE, VELOCITY},
};
use crate::{Mat2, Timestamp, Vec2, Vec3};

pub const MAX_HYPOTHESES: usize = 16;
/// Errors of successive ranges are not independent, so their evidence counts for less, and for less still in a
/// link that is heard more often than once in `EVIDENCE_S`.
const TEMPERING: f64 = 0.54;
const EVIDENCE_S: f64 = 0.058;
/// A reflection can be off by any amount for seconds on end, so one link costs a hypothesis only so much.
const EVIDENCE_FLOOR_PER_M: f64 = 0.0007;
/// With fewer than three links any hypothesis can fit, and their likelihoods differ by little but luck.
const ONE_LINK_CEILING_PER_M: f64 = 0.05;
const TWO_LINKS_CEILING_PER_M: f64 = 0.5;
const EVIDENCE_MEMORY_S: f64 = 16.0;
const MEDIAN_STEPS: usize = 3;
/// The weights are surer than they should be, so the spread is taken over this power of them.
const DOUBT_POWER: f64 = 0.5;
/// A log weight.
const DROPPED_BELOW: f64 = -11.0;
/// Two calibrations are compared for at least this long.
const TRIAL_S: f64 = 3.0;
/// Hypotheses that differ by less are merged.
const SAME_OFFSET_M: f64 = 0.1;
const SAME_SCALE: f64 = 0.005;
const SAME_ATTITUDE_RAD: f64 = 0.25;
/// A hypothesis is split when an anchor's circle bends this far within it.
const SPLIT_BEND_M: f64 = 0.19;
/// Each half lies this many standard deviations from the middle.
const SPLIT_SHIFT: f64 = 0.7;

/// The heaviest hypothesis comes first, with a log weight of zero.
#[derive(Clone, Debug, Default)]
pub struct Bank {
    pub hypotheses: Vec<Hypothesis>,
}

impl Bank {
    pub fn best(&self) -> Option<&Hypothesis> {
        self.hypotheses.first()
    }

    /// Each hypothesis with its probability.
    pub fn weighted(&self) -> impl Iterator<Item = (f64, &Hypothesis)> + Clone {
        let total: f64 = self.hypotheses.iter().map(|hypothesis| hypothesis.log_weight.exp()).sum();
        self.hypotheses.iter().map(move |hypothesis| (hypothesis.log_weight.exp() / total, hypothesis))
    }

    /// The mean and covariance of the horizontal position over all hypotheses, with their own covariances scaled.
    pub fn horizontal(&self, ahead_s: f64, covariance_of: impl Fn(&Hypothesis) -> Mat2) -> (Vec2, Mat2) {
        let weighted = self.weighted();
        let parts: Vec<_> =
            weighted.map(|(share, each)| (share, each.antenna_site_m(ahead_s).xy(), covariance_of(each))).collect();
        // Steps from the mean towards the geometric median, which a light, distant hypothesis hardly moves.
        let mut centre_m: Vec2 = parts.iter().map(|(share, xy_m, _)| xy_m * *share).sum();
        for _ in 0..MEDIAN_STEPS {
            let pulls = parts.iter().map(|(share, xy_m, covariance_m2)| {
                xy_m.push(1.0) * *share
                    / ((xy_m - centre_m).norm_squared() + parts[0].2.trace().max(covariance_m2.trace()) + 1e-9).sqrt()
            });
            let pull: Vec3 = pulls.sum();
            centre_m = pull.xy() / pull.z;
        }
        let second_moments = parts.iter().map(|(share, xy_m, covariance_m2)| {
            (covariance_m2 + (xy_m - centre_m) * (xy_m - centre_m).transpose()) * share.powf(DOUBT_POWER)
        });
        (centre_m, second_moments.sum::<Mat2>() / parts.iter().map(|(share, ..)| share.powf(DOUBT_POWER)).sum::<f64>())
    }

    /// Returns what the hypothesis that led until now made of the range.
    pub fn fuse(&mut self, observation: &Observation, judgement: &Judgement, ahead_s: f64) -> Option<Finding> {
        let ceiling_per_m = match observation.links_heard {
            0 | 1 => ONE_LINK_CEILING_PER_M,
            2 => TWO_LINKS_CEILING_PER_M,
            _ => f64::INFINITY,
        };
        let tempering = TEMPERING * (observation.elapsed_s / EVIDENCE_S).min(1.0);
        let (mut first, has_rivals) = (None, self.hypotheses.len() > 1);
        for hypothesis in &mut self.hypotheses {
            let finding = hypothesis.fuse(observation, judgement, ahead_s);
            if has_rivals {
                hypothesis.log_weight +=
                    tempering * (finding.verdict.likelihood_per_m + EVIDENCE_FLOOR_PER_M).min(ceiling_per_m).ln();
            }
            first.get_or_insert(finding);
        }
        self.rank();
        first
    }

    /// Adds a hypothesis, in place of the lightest if the bank is full and it is heavier.
    pub fn add(&mut self, hypothesis: Hypothesis) {
        self.hypotheses.push(hypothesis);
        self.rank();
        self.hypotheses.truncate(MAX_HYPOTHESES);
    }

    pub fn rank(&mut self) {
        if !self.hypotheses.is_sorted_by(|a, b| a.log_weight >= b.log_weight) {
            self.hypotheses.sort_by(|a, b| b.log_weight.total_cmp(&a.log_weight));
        }
        let top = self.best().map_or(0.0, |best| best.log_weight);
        self.hypotheses.iter_mut().for_each(|hypothesis| hypothesis.log_weight -= top);
    }

    /// Lets old evidence fade, drops the hopeless and merges those that have come to agree.
    pub fn thin(&mut self, elapsed_s: f64, now: Timestamp) {
        self.hypotheses.retain(|each| each.log_weight.is_finite() && each.horizontal_variance_m2().is_finite());
        self.rank();
        let faded = 1.0 - (-elapsed_s / EVIDENCE_MEMORY_S).exp();
        let mut kept: Vec<Hypothesis> = Vec::with_capacity(self.hypotheses.len());
        for mut hypothesis in self.hypotheses.drain(..).filter(|hypothesis| hypothesis.log_weight > DROPPED_BELOW) {
            hypothesis.log_weight -=
                faded * (hypothesis.log_weight - hypothesis.log_prior - hypothesis.log_scout_prior);
            match kept.iter_mut().find(|heavier| agree(heavier, &hypothesis, now)) {
                Some(heavier) => heavier.log_weight += (hypothesis.log_weight - heavier.log_weight).exp().ln_1p(),
                None => kept.push(hypothesis),
            }
        }
        self.hypotheses = kept;
        self.rank();
    }

    /// Halves the hypotheses that are too wide for a range to the anchor to be linear in them.
    pub fn split_round(&mut self, anchor_site_m: Vec2) {
        for index in 0..self.hypotheses.len() {
            let has_room = self.hypotheses.len() + 4 < MAX_HYPOTHESES;
            let hypothesis = &mut self.hypotheses[index];
            let arm_m = hypothesis.belief.vector(POSITION).xy() - anchor_site_m;
            if has_room
                && hypothesis.log_weight > -4.0
                && arm_m.norm() > 0.5
                && hypothesis.bend_m(anchor_site_m) > SPLIT_BEND_M
            {
                let across = hypothesis.belief.project(hypothesis.antenna_gradient(quarter_turn(arm_m).push(0.0), 0.0));
                let (pull, information) = (SPLIT_SHIFT / across.variance.sqrt(), SPLIT_SHIFT.powi(2) / across.variance);
                hypothesis.log_weight -= std::f64::consts::LN_2;
                let mut twin = hypothesis.clone();
                hypothesis.correct_round(anchor_site_m, &across, Correction { pull, information }, None);
                twin.correct_round(anchor_site_m, &across, Correction { pull: -pull, information }, None);
                self.hypotheses.push(twin);
            }
        }
        self.rank();
    }
}

fn agree(heavier: &Hypothesis, lighter: &Hypothesis, now: Timestamp) -> bool {
    let gap = |index: usize| heavier.belief.mean[index] - lighter.belief.mean[index];
    let overlap = |first: usize, floor: f64| {
        let (offset, covariance) = (Vec2::new(gap(first), gap(first + 1)), heavier.belief.horizontal_covariance(first));
        let information = (covariance + Mat2::identity() * floor * floor).try_inverse();
        information.is_some_and(|information| offset.dot(&(information * offset)) < 1.0)
    };
    let same_motion = match (heavier.site_from_body, lighter.site_from_body) {
        (Some(first), Some(second)) => first.angle_to(&second) < SAME_ATTITUDE_RAD,
        (first, second) => first.is_none() && second.is_none(),
    };
    let same_calibration = (heavier.calibrating_since, heavier.trust) == (lighter.calibrating_since, lighter.trust)
        || now.seconds_since(heavier.calibrating_since.max(lighter.calibrating_since)) > TRIAL_S
            && gap(COMMON_OFFSET).abs() < SAME_OFFSET_M
            && gap(SCALE).abs() < SAME_SCALE;
    same_motion
        && same_calibration
        && overlap(POSITION, 0.05)
        && overlap(VELOCITY, 0.2)
        && gap(HEIGHT).powi(2) < heavier.belief.variance(HEIGHT) + 0.04
}
