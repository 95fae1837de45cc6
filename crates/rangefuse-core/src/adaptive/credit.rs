//! How the position error depends on each judgement: reverse-mode differentiation through the filter.
//!
//! It follows the mean and the covariance. It leaves out what a judgement does to later linearisations, to the
//! process noise, to the link's blocking chain and to the choice among hypotheses.

use super::{
    Judgement,
    blocking::Blocking,
    gaussian::{Correction, Projection},
    hypothesis::Hypothesis,
    links::Observation,
    matrix::{add_scaled, dot},
    state::link_multipath,
    steered::{FEWEST_JUDGED_LINKS, Judgements},
    tape::{Adjoint, Step},
};
use crate::Vec2;

/// The loss of a position is ln(1 + error / this): the error itself while small, and little more once lost.
pub const LOSS_UNIT_M: f64 = 0.2;
/// Between two levels of blocking a range can push the estimate away; over many ranges that would explode.
const LEAST_SLOPE_SHARE: f64 = -0.2;

/// How a range's correction changes with what it was computed from.
#[derive(Clone, Debug)]
pub struct Sensitivity {
    slot: usize,
    is_judged: bool,
    by_innovation: Correction,
    by_variance: Correction,
    by_log_odds: Correction,
    noise_m2: f64,
    /// The variance that the link's multipath state has just gained.
    multipath_gain_m2: f64,
}

impl Sensitivity {
    pub fn new(
        observation: &Observation,
        judgement: &Judgement,
        blocking: Blocking,
        [innovation_m, variance_m2, multipath_gain_m2]: [f64; 3],
    ) -> Self {
        const STEP: f64 = 1e-6;
        let at = |[innovation_step, variance_step, odds_step]: [f64; 3]| {
            let judgement = Judgement { nlos_log_odds: judgement.nlos_log_odds + odds_step, ..*judgement };
            judgement
                .verdict(observation, blocking, innovation_m + innovation_step, variance_m2 + variance_step)
                .correction
        };
        let here = at([0.0; 3]);
        let [by_innovation, by_variance, by_log_odds] =
            [[STEP, 0.0, 0.0], [0.0, STEP, 0.0], [0.0, 0.0, STEP]].map(at).map(|there| Correction {
                pull: (there.pull - here.pull) / STEP,
                information: (there.information - here.information) / STEP,
            });
        let noise_m2 = observation.noise_variance_m2() * judgement.log_noise_factor.exp();
        let by_innovation =
            Correction { pull: by_innovation.pull.max(LEAST_SLOPE_SHARE / (variance_m2 + noise_m2)), ..by_innovation };
        Self {
            slot: observation.slot,
            is_judged: observation.links_heard >= FEWEST_JUDGED_LINKS,
            by_innovation,
            by_variance,
            by_log_odds,
            noise_m2,
            multipath_gain_m2,
        }
    }
}

impl Hypothesis {
    /// Marks the end of a frame on the tape, with the gradient of the loss there if the truth is known.
    pub fn record_loss(&mut self, frame: usize, truth_site_m: Option<Vec2>, ahead_s: f64) {
        let error_m = truth_site_m.map_or(Vec2::zeros(), |truth_m| self.antenna_site_m(ahead_s).xy() - truth_m);
        let slope = error_m / ((error_m.norm() + 1e-3) * (LOSS_UNIT_M + error_m.norm()));
        let gradient = Box::new(self.antenna_gradient(slope.push(0.0), ahead_s));
        self.belief.record(|| Step::Loss { gradient, frame });
    }

    pub fn judgement_gradients(&self, frames: usize) -> Vec<Judgements> {
        let mut gradients = vec![Judgements::default(); frames];
        let (mut adjoint, mut open, mut range) =
            (Adjoint::zero(self.belief.covariance.size()), Judgements::default(), None);
        for step in self.belief.tape.iter().flat_map(|tape| tape.backwards()) {
            adjoint.undo_motion(step);
            match step {
                Step::Sensitivity(sensitivity) => range = Some(sensitivity),
                Step::Correct { projection, correction, .. } => match range.take() {
                    Some(range) => {
                        let credit = credit_range(&mut adjoint, projection, *correction, range);
                        if range.is_judged {
                            open[range.slot] = open[range.slot] + credit;
                        }
                    }
                    None => {
                        let Correction { pull, information } = *correction;
                        let by_innovation = Correction { pull: information, information: 0.0 };
                        let by_variance =
                            Correction { pull: -pull * information, information: -information * information };
                        let _ = differentiate(&mut adjoint, projection, *correction, [by_innovation, by_variance]);
                    }
                },
                Step::Loss { gradient, frame } => {
                    gradients[*frame] = std::mem::take(&mut open);
                    gradient.add_to(&mut adjoint.vector, 1.0);
                }
                Step::Scale { .. } | Step::Transform(_) | Step::Probe { .. } => {}
            }
        }
        gradients
    }
}

fn credit_range(
    adjoint: &mut Adjoint,
    projection: &Projection,
    correction: Correction,
    range: &Sensitivity,
) -> Judgement {
    let of = differentiate(adjoint, projection, correction, [range.by_innovation, range.by_variance]);
    let multipath = link_multipath(range.slot);
    Judgement {
        bias_m: -of(range.by_innovation),
        log_noise_factor: of(range.by_variance) * range.noise_m2,
        log_multipath_factor: adjoint.matrix.at(multipath, multipath) * range.multipath_gain_m2,
        nlos_log_odds: of(range.by_log_odds),
    }
}

/// Takes the loss's gradients by mean and covariance back through x += a·u, P −= g·u uᵀ with u = P h. Returns what
/// turns a change of (a, g) into a change of the loss.
fn differentiate(
    adjoint: &mut Adjoint,
    projection: &Projection,
    correction: Correction,
    [by_innovation, by_variance]: [Correction; 2],
) -> impl Fn(Correction) -> f64 + use<> {
    let Projection { gradient, cross_covariance, .. } = projection;
    let mut by_cross = adjoint.matrix.times(cross_covariance);
    let (by_pull, by_information) = (dot(&adjoint.vector, cross_covariance), -dot(&by_cross, cross_covariance));
    let of = move |change: Correction| by_pull * change.pull + by_information * change.information;
    // Halved throughout, as `add_cross` adds it and its transpose.
    by_cross.iter_mut().for_each(|value| *value *= -correction.information);
    add_scaled(&mut by_cross, &adjoint.vector, correction.pull / 2.0);
    gradient.add_to(&mut by_cross, of(by_variance) / 2.0);
    adjoint.matrix.add_cross(gradient, &by_cross);
    gradient.add_to(&mut adjoint.vector, -of(by_innovation));
    of
}
