//! Where new hypotheses come from: the start, other places that fit, and another calibration.

use super::{
    Adaptive,
    acquire::{self, Place, Sphere},
    gaussian::Gaussian,
    hypothesis::{Hypothesis, Trust},
    layout::Hull,
    state::{HEIGHT, POSITION},
    tape::Tape,
};
use crate::{Mat2, Timestamp, Vec3};

/// The log odds against a rival to a hypothesis that is doing well.
pub const RIVAL_PENALTY: f64 = 6.0;
/// The log odds against a badly calibrated device.
const DOUBT_PENALTY: f64 = 2.5;
const DOUBT_INTERVAL_S: f64 = 2.0;
/// A hypothesis that finds more than this share of the ranges blocked may be the one at fault.
const SUSPECT_MISFIT: f64 = 0.48;
/// How well a range is taken to be known when looking for places.
const SPHERE_SIGMA_M: f64 = 0.25;
const SPHERE_SIGMA_PER_M: f64 = 0.005;
/// A place is worth a hypothesis if it fits the latest ranges at most this much worse than the best position.
const FIT_MARGIN: f64 = 1.5;
/// A hypothesis covers a place within this squared Mahalanobis distance, unless it is this much lighter than a new one.
const COVERED_WITHIN: f64 = 2.0;
const COVER_MARGIN: f64 = 1.5;
/// On a place's squared Mahalanobis distance from the bank. Below a half, as the bank is surer than it should be.
const SURPRISE_WEIGHT: f64 = 0.35;
/// A rival pays this for each factor of e by which it lies beyond the bank's spread and this distance.
const LEAP_PENALTY: f64 = 1.4;
const LEAP_M: f64 = 3.0;
/// The log odds against standing at an anchor that is not heard.
const SILENCE_PENALTY: f64 = 2.7;
/// The log odds against lying outside the anchors by more than this share of their extent.
const OUTSIDE_PENALTY: f64 = 1.5;
const OUTSIDE_MARGIN: f64 = 0.15;
const PRESENCE_WEIGHT: f64 = 0.5;

impl Adaptive {
    /// A hypothesis that knows nothing yet, and is nowhere.
    pub(super) fn blank(&self, trust: Trust, now: Timestamp) -> Hypothesis {
        let mut blank = Hypothesis {
            belief: Gaussian { tape: self.is_taping.then(Tape::default), ..Gaussian::zero() },
            site_from_body: None,
            pattern_from_body: Default::default(),
            links: Default::default(),
            log_weight: 0.0,
            log_prior: 0.0,
            log_scout_prior: 0.0,
            trust,
            offset_spread_m: trust.offset_spread_m(),
            knowledge: self.settings.knowledge.clone(),
            calibrating_since: now,
            knows_height: self.settings.height_m.is_some(),
            stated_antenna_body_m: self.antenna_body_m,
            odometer_m: 0.0,
            usual_speed_m2ps2: 0.0,
            misfit: 0.0,
            scatter_m2: 0.0,
        };
        self.recalibrate(&mut blank, trust, now);
        blank
    }

    /// Replaces the bank with the places that fit the ranges so far.
    pub(super) fn start(&mut self, now: Timestamp) {
        let blank = self.blank(Trust::Usual, now);
        let places = acquire::places(&self.spheres(&blank, now), self.layout.height, &self.layout.start_heights_m());
        self.bank.hypotheses = places.iter().map(|place| self.moved(&blank, place, place.log_fit)).collect();
        self.bank.rank();
        self.doubted_at = None;
    }

    /// Adds the places that fit about as well as the best hypothesis does, and that no hypothesis covers.
    pub(super) fn add_rival_places(&mut self, now: Timestamp) {
        let Some(best) = self.bank.best().filter(|_| self.links.recent(now).count() >= 2) else { return };
        let mut parent = best.clone();
        if best.misfit > SUSPECT_MISFIT {
            parent.become_kinematic();
            self.recalibrate(&mut parent, Trust::Usual, now);
        }
        let best_fit = acquire::log_fit(&self.spheres(best, now), best.antenna_site_m(0.0));
        let (mean_m, spread_m2) = self.bank.horizontal(0.0, |each| each.belief.horizontal_covariance(POSITION));
        let information = (spread_m2 + Mat2::identity() * 1e-4).try_inverse().unwrap_or_default();
        let places = acquire::places(&self.spheres(&parent, now), self.layout.height, &self.layout.start_heights_m());
        for place in places.iter().filter(|place| place.log_fit > best_fit - FIT_MARGIN).take(3) {
            // Where the bank is unsure, or two links leave the side open, a place within its spread needs little evidence.
            let offset_m = place.position_site_m.xy() - mean_m;
            let is_unsure = self.links.recent(now).count() < 3
                || spread_m2.trace() > 4.0 * place.covariance_m2.fixed_view::<2, 2>(0, 0).trace();
            let surprise =
                if is_unsure { SURPRISE_WEIGHT * offset_m.dot(&(information * offset_m)) } else { RIVAL_PENALTY };
            let leap = LEAP_PENALTY * (offset_m.norm() / (LEAP_M + spread_m2.trace().sqrt())).ln_1p();
            let log_weight = -surprise.min(RIVAL_PENALTY) - leap;
            let covers = |each: &Hypothesis| {
                place.distance_to(each.antenna_site_m(0.0)) <= COVERED_WITHIN
                    && each.log_weight > log_weight - COVER_MARGIN
            };
            if !self.bank.hypotheses.iter().any(covers) {
                self.bank.add(self.moved(&parent, place, log_weight));
            }
        }
    }

    /// At the start, and while many ranges seem blocked, tries the idea that the calibration is wrong instead.
    pub(super) fn add_doubtful_rival(&mut self, now: Timestamp) {
        let Some(best) = self.bank.best().filter(|_| self.links.recent(now).count() >= 3) else { return };
        let penalty = match self.doubted_at {
            None => DOUBT_PENALTY,
            Some(then) if best.misfit > SUSPECT_MISFIT && now.seconds_since(then) > DOUBT_INTERVAL_S => RIVAL_PENALTY,
            Some(_) => return,
        };
        let mut rival = best.clone();
        rival.become_kinematic();
        self.recalibrate(&mut rival, Trust::Doubtful, now);
        let nearest_m = self.links.recent(now).map(|(_, link)| link.range_m).fold(f64::INFINITY, f64::min);
        for axis in rival.free_axes() {
            rival.belief.covariance.add_to_diagonal(POSITION + axis, (0.3 + 0.05 * nearest_m).powi(2));
        }
        rival.log_weight = -penalty;
        self.bank.add(rival);
        self.doubted_at = Some(now);
    }

    /// Ranges cannot tell a place from its mirror image, but an anchor close to one of them would have been heard.
    pub(super) fn weigh_whereabouts(&mut self, now: Timestamp) {
        let nearest = self.links.recent(now).map(|(_, link)| link).min_by(|a, b| a.range_m.total_cmp(&b.range_m));
        let Some(nearest) = nearest.filter(|_| self.bank.hypotheses.len() > 1) else { return };
        let reach_m = self.links.reach_m.max(nearest.range_m);
        let neighbours = self.neighbours.of(&self.site, nearest.anchor_index);
        let anchor_m = |index: usize| self.site.anchors()[index].position_site_m.xy();
        let hull = Hull::of(neighbours.iter().map(|&other| anchor_m(other)).collect());
        let margin_m = OUTSIDE_MARGIN * hull.diameter_m() + 1.0;
        for hypothesis in &mut self.bank.hypotheses {
            let xy_m = hypothesis.belief.vector(POSITION).xy();
            let silent = neighbours.iter().filter(|&&other| self.links.is_silent(other, now));
            let nearness: f64 = silent.map(|&other| (1.0 - (xy_m - anchor_m(other)).norm() / reach_m).max(0.0)).sum();
            let outside = hull.distance_m(xy_m) / margin_m;
            let presence = hypothesis.presence().map_or(0.0, |presence| PRESENCE_WEIGHT * presence.log_ratio);
            let log_prior = presence - SILENCE_PENALTY * nearness - OUTSIDE_PENALTY * (outside * outside).ln_1p();
            hypothesis.log_weight += log_prior - std::mem::replace(&mut hypothesis.log_prior, log_prior);
        }
    }

    fn recalibrate(&self, hypothesis: &mut Hypothesis, trust: Trust, now: Timestamp) {
        hypothesis.restart_calibration(trust, now);
        hypothesis.misfit = 0.0;
        self.links.restarts(&self.site).for_each(|observation| hypothesis.restart_link(&observation));
    }

    /// The recent ranges as `hypothesis` would correct them, the shortest first.
    fn spheres(&self, hypothesis: &Hypothesis, now: Timestamp) -> Vec<Sphere> {
        let speed_mps = self.likely_speed_mps(hypothesis);
        let sphere = |link: &super::links::Link| Sphere {
            anchor_site_m: link.anchor_site_m,
            radius_m: link.range_m - hypothesis.bias_m(None, link.range_m),
            sigma_m: SPHERE_SIGMA_M
                + SPHERE_SIGMA_PER_M * link.range_m
                + 0.7 * speed_mps * now.seconds_since(link.used_at),
        };
        let mut spheres: Vec<_> = self.links.recent(now).map(|(_, link)| sphere(link)).collect();
        spheres.sort_by(|a, b| a.radius_m.total_cmp(&b.radius_m));
        spheres
    }

    /// Tags move faster in larger sites.
    fn likely_speed_mps(&self, hypothesis: &Hypothesis) -> f64 {
        let longest_m = self.links.slots().iter().map(|link| link.range_m).fold(0.0, f64::max);
        (longest_m / 40.0).clamp(0.7, 3.0).max(hypothesis.usual_speed_m2ps2.sqrt())
    }

    fn moved(&self, parent: &Hypothesis, place: &Place, log_weight: f64) -> Hypothesis {
        let mut child = Hypothesis { log_weight, ..parent.clone() };
        let mut position_site_m: Vec3 = place.position_site_m;
        position_site_m[HEIGHT] = self.settings.height_m.unwrap_or(position_site_m[HEIGHT]);
        child.place(position_site_m, &place.covariance_m2, self.likely_speed_mps(parent));
        child
    }
}
