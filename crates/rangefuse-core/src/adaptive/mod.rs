//! `adaptive`: a bank of Kalman filters that calibrate their ranges as they run. See `docs/adaptive.md`.

mod acquire;
mod bank;
mod blocking;
mod credit;
mod frame;
mod gaussian;
mod guide;
mod hypothesis;
mod imu_feed;
mod imu_trials;
mod inertial;
mod knowledge;
mod layout;
mod links;
mod matrix;
mod motion;
mod offsets;
mod output;
mod ranging;
mod rivals;
mod routes;
mod scout;
mod smoother;
mod state;
mod steered;
mod tape;
#[cfg(test)]
mod tests;
mod trails;

use std::sync::Arc;

pub use frame::{Frame, HEADING_FEATURES, LINK_FEATURES, LinkFrame, MOTION_FEATURES};
pub use knowledge::{Calibration, Judgement, Presence, Prior, SiteKnowledge, Whereabouts};
pub(crate) use offsets::USUAL_SPREAD_M;
pub use ranging::distance_shape;
pub use smoother::AdaptiveSmoother;
pub use state::MAX_SLOTS;
pub use steered::{Judge, Judgements, Steered, SteeredSmoother};
pub use trails::{Footstep, Trails};
pub(crate) use trails::{cell_of, cells_round};

use self::{
    bank::Bank,
    imu_feed::ImuFeed,
    imu_trials::ImuTrials,
    layout::{Layout, Neighbours},
    links::{Links, Observation},
    ranging::Finding,
    scout::Scout,
};
use crate::{Estimate, Events, Imu, LinkReport, Range, Site, Timestamp, Tracker, Vec3};

/// The motion is advanced at most this often; ranges in between are related to it through the velocity.
const STEP_S: f64 = 0.03;
const LONGEST_STEP_S: f64 = 0.25;
/// How often the bank is thinned and the priors applied, and how often rivals are sought.
const REVIEW_S: f64 = 0.25;
const SEARCH_S: f64 = 0.5;
/// For this long after a start, each newly heard anchor starts the bank again from all ranges so far.
const STARTING_S: f64 = 1.0;
/// After this long without a range the past says nothing, and the next range is a new start.
const GIVE_UP_S: f64 = 30.0;
/// No radio ranges this far; the bound keeps squares and products finite.
const LONGEST_RANGE_M: f64 = 100_000.0;

#[derive(Clone, Debug, Default)]
pub struct AdaptiveSettings {
    /// The antenna's z, where it is known and constant.
    pub height_m: Option<f64>,
    pub knowledge: Option<Arc<dyn SiteKnowledge>>,
}

#[derive(Clone, Debug)]
pub struct Adaptive {
    site: Arc<Site>,
    settings: AdaptiveSettings,
    antenna_body_m: Option<Vec3>,
    links: Links,
    layout: Layout,
    neighbours: Neighbours,
    feed: ImuFeed,
    trials: ImuTrials,
    bank: Bank,
    scout: Scout,
    started_at: Timestamp,
    stepped_at: Timestamp,
    ranged_at: Timestamp,
    reviewed_at: Timestamp,
    searched_at: Timestamp,
    doubted_at: Option<Timestamp>,
    /// How far the tag has gone since three links last fixed it.
    unfixed_m: f64,
    is_taping: bool,
}

impl Adaptive {
    pub fn new(site: Arc<Site>, settings: AdaptiveSettings) -> Self {
        Self {
            layout: Layout::new([].iter(), settings.height_m),
            site,
            settings,
            antenna_body_m: None,
            links: Links::default(),
            neighbours: Neighbours::default(),
            feed: ImuFeed::default(),
            trials: ImuTrials::default(),
            bank: Bank::default(),
            scout: Scout::default(),
            started_at: Timestamp::default(),
            stepped_at: Timestamp::default(),
            ranged_at: Timestamp::default(),
            reviewed_at: Timestamp::default(),
            searched_at: Timestamp::default(),
            doubted_at: None,
            unfixed_m: 0.0,
            is_taping: false,
        }
    }

    /// Tells it where the antenna is from the IMU, along the IMU's axes.
    #[must_use]
    pub fn with_antenna_at(self, antenna_body_m: Option<Vec3>) -> Self {
        Self { antenna_body_m, ..self }
    }

    pub fn site(&self) -> &Site {
        &self.site
    }

    /// Like [`Tracker::fuse_range`], with outside knowledge of the range.
    fn fuse_judged(
        &mut self,
        time: Timestamp,
        range: &Range,
        judgement: &Judgement,
        events: &mut Events,
    ) -> Option<(Observation, Finding)> {
        let finding = self.find(time, range, judgement, &mut events.notices);
        events.report_link(|| {
            let unused = LinkReport::unused(time, range.anchor.clone(), range.range_m);
            finding.as_ref().map_or(unused.clone(), |(_, finding)| LinkReport {
                residual_m: Some(finding.innovation_m),
                bias_m: Some(finding.bias_m),
                nlos_probability: Some(finding.verdict.nlos_probability),
                used: finding.is_used(),
                ..unused
            })
        });
        finding
    }

    fn find(
        &mut self,
        time: Timestamp,
        range: &Range,
        judgement: &Judgement,
        notices: &mut Vec<String>,
    ) -> Option<(Observation, Finding)> {
        let anchor_index = self.site.index_of(range.anchor.as_str()).filter(|_| range.range_m < LONGEST_RANGE_M)?;
        if self.bank.best().is_none() || self.given_up_for_s(time) > 0.0 {
            self.bank.hypotheses.clear();
            self.links = Links::default();
            (self.started_at, self.stepped_at, self.reviewed_at, self.searched_at) = (time, time, time, time);
        }
        self.advance(time, notices);
        let ahead_s = time.seconds_since(self.stepped_at);
        let tag_site_m = self.bank.best().map(|best| best.antenna_site_m(ahead_s));
        let anchor = &self.site.anchors()[anchor_index];
        let was_silent = self.links.is_silent(anchor_index, time);
        let observation =
            self.links.admit(time, (anchor_index, anchor), range.range_m - anchor.offset_m, tag_site_m)?;
        self.ranged_at = time;
        if observation.is_new {
            self.layout = Layout::new(self.links.slots().iter(), self.settings.height_m);
            if time.seconds_since(self.started_at) <= STARTING_S {
                self.start(time);
                return Some((observation, Finding::at_start()));
            }
        }
        if was_silent || time.seconds_since(self.searched_at) >= SEARCH_S {
            self.searched_at = time;
            self.layout = Layout::new(self.links.slots().iter(), self.settings.height_m);
            self.add_rival_places(time);
            self.add_doubtful_rival(time);
        }
        let finding = self.bank.fuse(&observation, judgement, ahead_s)?;
        self.links.note_finding(&observation, &finding);
        Some((observation, finding))
    }

    fn given_up_for_s(&self, time: Timestamp) -> f64 {
        (time.seconds_since(self.ranged_at) - GIVE_UP_S).max(0.0)
    }

    /// Brings the bank to within a step of `time`.
    fn advance(&mut self, time: Timestamp, notices: &mut Vec<String>) {
        let time = time.min(self.ranged_at.plus_seconds(GIVE_UP_S));
        if self.bank.best().is_none() || time.seconds_since(self.stepped_at) < STEP_S {
            return;
        }
        let span_s = time.seconds_since(self.stepped_at);
        let increment = self.feed.take(time, span_s);
        let shake_m2ps4 = self.feed.shake_m2ps4(time);
        while self.stepped_at < time {
            let next = if increment.is_some() { time } else { time.min(self.stepped_at.plus_seconds(LONGEST_STEP_S)) };
            for hypothesis in &mut self.bank.hypotheses {
                hypothesis.step(next.seconds_since(self.stepped_at), increment.as_ref(), shake_m2ps4);
            }
            self.stepped_at = next;
            if next.seconds_since(self.reviewed_at) >= REVIEW_S {
                self.review(next, notices);
            }
        }
    }

    fn review(&mut self, now: Timestamp, notices: &mut Vec<String>) {
        let elapsed_s = now.seconds_since(std::mem::replace(&mut self.reviewed_at, now));
        for hypothesis in &mut self.bank.hypotheses {
            hypothesis.restrain(elapsed_s, self.layout.height);
            hypothesis.learn_offset_spread();
        }
        let gone_m = self.bank.best().map_or(0.0, |best| best.velocity_site_mps().norm() * elapsed_s);
        let links_heard = self.links.recent(now).count();
        self.unfixed_m = match links_heard {
            0 | 1 => self.unfixed_m + gone_m,
            2 => self.unfixed_m * 0.9,
            _ => 0.0,
        };
        self.weigh_whereabouts(now);
        self.consult_scout(now, elapsed_s);
        // Old evidence gives way to new, and one link brings none.
        self.bank.thin(if links_heard > 1 { elapsed_s } else { 0.0 }, now);
        self.trials.review(&mut self.bank, &self.feed, now, notices);
        if let Some((_, nearest)) = self.links.recent(now).min_by(|a, b| a.1.range_m.total_cmp(&b.1.range_m)) {
            self.bank.split_round(nearest.anchor_site_m.xy());
        }
    }
}

impl Tracker for Adaptive {
    fn fuse_range(&mut self, time: Timestamp, range: &Range, events: &mut Events) {
        self.fuse_judged(time, range, &Judgement::default(), events);
    }

    fn fuse_imu(&mut self, time: Timestamp, imu: &Imu, events: &mut Events) {
        if self.given_up_for_s(time) > 0.0 {
            self.advance(time, &mut events.notices);
        }
        self.feed.push(time, imu);
        self.advance(time, &mut events.notices);
    }

    fn estimate(&mut self, time: Timestamp) -> Option<Estimate> {
        if time.seconds_since(self.stepped_at) < 2.0 * STEP_S {
            return self.summarise(time);
        }
        let mut ahead = self.clone();
        ahead.advance(time, &mut Vec::new());
        ahead.summarise(time)
    }
}
