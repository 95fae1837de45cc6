//! Tags tend to go where tags have gone: a weak measurement of position from a trained site.

use super::{
    Adaptive, STARTING_S,
    gaussian::Correction,
    hypothesis::Hypothesis,
    knowledge::{Presence, Whereabouts},
    matrix::Gradient,
    scout::{Sighting, Sounding},
    state::{POSITION, VELOCITY},
};
use crate::{Mat3, Timestamp};

/// A tag's place among the known routes counts as one measurement in this time, less if it is slower than this:
/// standing beside a route is no new evidence.
const ROUTE_PRIOR_S: f64 = 1.3;
const ROUTE_SPEED_MPS: f64 = 0.5;
/// The share of that measurement by which it also weighs the hypothesis for good.
const ROUTE_EVIDENCE: f64 = 0.5;
/// The scout rests while more than this many links are heard and believed.
const FIXING_LINKS: f64 = 3.0;
const SCOUT_WEIGHT: f64 = 1.5;
/// The support that any place has, and the share of the chance of being off the trails that is added to it.
const LEAST_SUPPORT: f64 = 0.003;
const STRAY_SUPPORT: f64 = 0.3;
/// The scout's favourite place becomes a hypothesis if it has this many times the support of any other.
const RIVAL_SUPPORT_RATIO: f64 = 2.0;
/// The log odds against it, and the doubt about its velocity as a share of its speed.
const SCOUTED_PENALTY: f64 = 1.0;
const SCOUTED_SPEED_SHARE: f64 = 0.3;

impl Hypothesis {
    pub fn whereabouts(&self) -> Whereabouts {
        Whereabouts {
            position_site_m: self.antenna_site_m(0.0),
            velocity_site_mps: self.velocity_site_mps(),
            variance_m2: self.horizontal_variance_m2(),
        }
    }

    pub fn presence(&self) -> Option<Presence> {
        let xy_site_m = self.belief.vector(POSITION).xy();
        self.knowledge.as_ref()?.presence(xy_site_m, &self.belief.horizontal_covariance(POSITION))
    }

    /// Draws the position towards a route, across it only, with the weight of `duration_s`.
    pub fn keep_to_routes(&mut self, duration_s: f64) {
        let Some(presence) = self.presence() else { return };
        let speed_m2ps2 = self.velocity_site_mps().norm_squared();
        let share = (duration_s / ROUTE_PRIOR_S).min(1.0) * speed_m2ps2 / (speed_m2ps2 + ROUTE_SPEED_MPS.powi(2));
        self.log_weight += ROUTE_EVIDENCE * share * presence.log_ratio;
        let axes = presence.information.symmetric_eigen();
        let (axis, information) = axes.eigenvalues.argmax();
        if information > 0.0 && share > 0.0 {
            let (across, mut gradient) = (axes.eigenvectors.column(axis), Gradient::default());
            gradient.push_vector(POSITION, across.push(0.0));
            let projection = self.belief.project(gradient);
            // The same measurement with its variance divided by `share`.
            let settled = (information * projection.variance).min(1.0);
            let tempering = share / (1.0 - settled + share * settled);
            let information = tempering * information.min(1.0 / projection.variance);
            self.belief.correct(
                &projection,
                Correction { pull: tempering * across.dot(&presence.pull), information },
                None,
            );
        }
    }
}

impl Adaptive {
    /// While the ranges do not fix the tag, weighs each hypothesis by the scout's support, and adds its favourite.
    pub(super) fn consult_scout(&mut self, now: Timestamp, elapsed_s: f64) {
        let trails = self.settings.knowledge.as_ref().and_then(|knowledge| knowledge.trails());
        let Some((trails, best)) = trails.zip(self.bank.best()) else { return };
        let soundings = self.links.recent(now).map(|(_, link)| Sounding {
            anchor_index: link.anchor_index,
            anchor_site_m: link.anchor_site_m,
            range_m: link.range_m - best.bias_m(None, link.range_m),
            age_s: now.seconds_since(link.used_at),
        });
        let soundings: Vec<_> = soundings.collect();
        let is_starting = now.seconds_since(self.started_at) <= STARTING_S;
        let is_fixed = !is_starting && soundings.len() as f64 * (1.0 - best.misfit) > FIXING_LINKS;
        if is_starting || is_fixed {
            self.scout.rest();
        }
        if !is_fixed {
            let (position_site_m, velocity_site_mps) = (best.antenna_site_m(0.0), best.velocity_site_mps());
            let known = Sighting { position_site_m, covariance_m2: Mat3::zeros(), velocity_site_mps };
            self.scout.step(trails, elapsed_s, &soundings, &known, is_starting);
        }
        let floor = LEAST_SUPPORT + STRAY_SUPPORT * (1.0 - self.scout.on_trail());
        let support = |each: &Hypothesis| {
            let covariance_m2 = each.belief.horizontal_covariance(POSITION);
            1.0 + self.scout.support(trails, each.belief.vector(POSITION).xy(), &covariance_m2) / floor
        };
        let rival = self.scout.favourite(trails).map(|favourite| best.sighted(&favourite));
        let weigh = |hypothesis: &mut Hypothesis| {
            let support = support(hypothesis);
            let log_prior = SCOUT_WEIGHT * support.ln();
            hypothesis.log_weight += log_prior - std::mem::replace(&mut hypothesis.log_scout_prior, log_prior);
            support
        };
        let most = self.bank.hypotheses.iter_mut().map(weigh).fold(1.0, f64::max);
        if let Some(mut rival) = rival
            && weigh(&mut rival) > RIVAL_SUPPORT_RATIO * most
        {
            self.bank.add(rival);
        }
    }
}

impl Hypothesis {
    fn sighted(&self, sighting: &Sighting) -> Self {
        let mut rival = Self { log_weight: self.log_weight - SCOUTED_PENALTY, ..self.clone() };
        let (mut position_site_m, velocity_mps) = (sighting.position_site_m, sighting.velocity_site_mps);
        if self.knows_height {
            position_site_m.z = self.belief.vector(POSITION).z;
        }
        rival.place(position_site_m, &sighting.covariance_m2, 0.3 + SCOUTED_SPEED_SHARE * velocity_mps.norm());
        self.free_axes().for_each(|axis| rival.belief.mean[VELOCITY + axis] = velocity_mps[axis]);
        rival
    }
}
