//! Tags tend to go where tags have gone: a weak measurement of position from a trained site.

use super::{
    gaussian::Correction,
    hypothesis::Hypothesis,
    knowledge::{Presence, Whereabouts},
    matrix::Gradient,
    state::POSITION,
};

/// A tag's place among the known routes counts as one measurement in this time.
const ROUTE_PRIOR_S: f64 = 2.0;
/// The share of that measurement by which it also weighs the hypothesis for good.
const ROUTE_EVIDENCE: f64 = 0.5;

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
        let share = (duration_s / ROUTE_PRIOR_S).min(1.0);
        self.log_weight += ROUTE_EVIDENCE * share * presence.log_ratio;
        let axes = presence.information.symmetric_eigen();
        let (axis, information) = axes.eigenvalues.argmax();
        if information > 0.0 {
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
