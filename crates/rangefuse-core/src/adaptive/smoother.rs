//! Smoothing: one filter follows the guide, and expectation propagation reweighs each range against all the others.

use std::sync::Arc;

use super::{
    Adaptive, AdaptiveSettings, Judgement, LONGEST_STEP_S, REVIEW_S, STEP_S,
    blocking::Blocking,
    gaussian::{Correction, Projection},
    guide::{Guide, GuidePoint},
    hypothesis::Hypothesis,
    imu_feed::ImuFeed,
    matrix::Gradient,
    output::lost_sigma_m,
    state::{ATTITUDE, MAX_SLOTS, POSITION, VELOCITY},
    tape::{Adjoint, Step, Tape},
};
use crate::{Estimate, Mat3, Reading, Rotation, Sample, Site, Smoother, Status, Timestamp, Vec3};

const ROUNDS: usize = 4;
/// The share of the way to its new value that a range's weight moves in a round.
const DAMPING: f64 = 0.5;
/// The doubt about a range's prediction that the first round assumes.
const FIRST_DOUBT_M: f64 = 0.07;
/// The filter is tied to the guide, at each review, this many times more loosely than the guide's own variance.
const TETHER_LOOSENESS: f64 = 12.0;
const ENTRY_YAW_RAD: f64 = 0.2;
const SMOOTHED_COVARIANCE_FACTOR: f64 = 1.3;
/// The share of the passes' disagreement that is reported as doubt.
const DISAGREEMENT_SHARE: f64 = 0.25;

/// Smooths with the model of [`Adaptive`].
pub struct AdaptiveSmoother {
    tracker: Adaptive,
}

/// A range's likelihood as a Gaussian in y, the predicted less the measured range: exp(pull·y − precision·y²/2).
#[derive(Clone, Copy, Debug, Default)]
struct Factor {
    pull: f64,
    precision: f64,
}

/// y as all the other ranges would have it.
#[derive(Clone, Copy, Debug, Default)]
struct Cavity {
    mean_m: f64,
    variance_m2: f64,
}

impl AdaptiveSmoother {
    pub fn new(site: Arc<Site>, settings: AdaptiveSettings) -> Self {
        Self::of(Adaptive::new(site, settings))
    }

    /// `tracker` has seen nothing yet.
    pub fn of(tracker: Adaptive) -> Self {
        Self { tracker }
    }

    /// Like [`Smoother::smooth`], with a judgement for each sample.
    pub(super) fn smooth_judged(
        &self,
        samples: &[Sample],
        judgements: &[Judgement],
        times: &[Timestamp],
    ) -> Vec<Estimate> {
        let Some(run) = self.run(samples, judgements) else { return Vec::new() };
        times.iter().map(|&time| run.estimate(time, false)).collect()
    }

    /// Like [`Smoother::smooth`], but gives the z that it worked with even where the anchors hide it.
    pub(crate) fn smooth_in_space(&self, samples: &[Sample], times: &[Timestamp]) -> Vec<Estimate> {
        let Some(run) = self.run(samples, &vec![Judgement::default(); samples.len()]) else { return Vec::new() };
        times.iter().map(|&time| run.estimate(time, true)).collect()
    }

    fn run<'a>(&'a self, samples: &'a [Sample], judgements: &[Judgement]) -> Option<Run<'a>> {
        let guide = Guide::new(self.tracker.clone(), samples, judgements)?;
        let mut run = Run::new(&self.tracker, samples, guide);
        for _ in 0..ROUNDS {
            run.reweigh();
            run.pass();
        }
        Some(run)
    }
}

impl Smoother for AdaptiveSmoother {
    fn smooth(&self, samples: &[Sample], times: &[Timestamp]) -> Vec<Estimate> {
        self.smooth_judged(samples, &vec![Judgement::default(); samples.len()], times)
    }
}

/// The smoothed state at a point of the guide.
#[derive(Clone, Debug, Default)]
struct Smoothed {
    position_site_m: Vec3,
    covariance_m2: Mat3,
    velocity_site_mps: Vec3,
    velocity_covariance_m2ps2: Mat3,
    site_from_body: Option<Rotation>,
}

struct Run<'a> {
    tracker: &'a Adaptive,
    samples: &'a [Sample],
    guide: Guide,
    /// By point of the guide.
    track: Vec<Smoothed>,
    /// By range of the guide.
    factors: Vec<Option<Factor>>,
    judgements: Vec<Judgement>,
    cavities: Vec<Cavity>,
    feed: ImuFeed,
}

impl<'a> Run<'a> {
    fn new(tracker: &'a Adaptive, samples: &'a [Sample], guide: Guide) -> Self {
        let start = |point: &GuidePoint| Smoothed { position_site_m: point.position_site_m, ..Smoothed::default() };
        let (track, factors) = (guide.points.iter().map(start).collect(), vec![None; guide.ranges.len()]);
        let judgements = guide.ranges.iter().map(|range| range.finding.judgement).collect();
        let mut run = Self {
            tracker,
            samples,
            judgements,
            guide,
            track,
            factors,
            cavities: Vec::new(),
            feed: ImuFeed::default(),
        };
        let cavities = run.guide.ranges.iter().map(|range| {
            let time = samples[range.sample_index].time;
            let sight_m = run.position_site_m(time) - range.observation.anchor_site_m;
            let direction = sight_m.xy() / sight_m.norm().max(0.05);
            let doubt_m2 = direction.dot(&(run.guide.points[run.guide.around(time).0].covariance_m2 * direction));
            Cavity {
                mean_m: sight_m.norm() + range.finding.bias_m - range.observation.range_m,
                variance_m2: FIRST_DOUBT_M.powi(2) + doubt_m2,
            }
        });
        run.cavities = cavities.collect();
        run
    }

    fn position_site_m(&self, time: Timestamp) -> Vec3 {
        let (before, after, share) = self.guide.around(time);
        self.track[before].position_site_m.lerp(&self.track[after].position_site_m, share)
    }

    /// Fits each range's factor to its cavity, judging the link's blocking from both earlier and later ranges.
    fn reweigh(&mut self) {
        let ranges = &self.guide.ranges;
        let judge = |index: usize, blocking: Blocking| {
            let (cavity, judgement) = (self.cavities[index], &self.judgements[index]);
            judgement.verdict(&ranges[index].observation, blocking, -cavity.mean_m, cavity.variance_m2)
        };
        let (mut chains, mut from_later) = ([Blocking::default(); MAX_SLOTS], vec![Blocking::default(); ranges.len()]);
        for (index, range) in ranges.iter().enumerate().rev() {
            let (chain, observation) = (&mut chains[range.observation.slot], &range.observation);
            from_later[index] = *chain;
            *chain = judge(index, *chain).blocking.aged(observation.persistence);
        }
        for (index, range) in ranges.iter().enumerate() {
            let (chain, cavity) = (&mut chains[range.observation.slot], self.cavities[index]);
            let from_earlier = chain.aged(range.observation.persistence);
            *chain = judge(index, from_earlier).blocking;
            let fitted = cavity.factor(judge(index, from_earlier.combined(&from_later[index])).correction);
            let old = self.factors[index].unwrap_or(fitted);
            let damped = |old: f64, new: f64| old + DAMPING * (new - old);
            self.factors[index] = Some(Factor {
                pull: damped(old.pull, fitted.pull),
                precision: damped(old.precision, fitted.precision),
            });
        }
    }

    /// Filters forwards with the present factors, then walks the tape backwards to renew the track and cavities.
    fn pass(&mut self) {
        let (mut filter, filtered) = self.filter();
        let mut adjoint = Adjoint::zero(filter.belief.covariance.size());
        for step in filter.belief.tape.take().unwrap_or_default().backwards() {
            adjoint.undo_motion(step);
            match step {
                Step::Correct { projection, correction, label } => {
                    let (shift_m, variance_m2) = adjoint.smooth_through(projection, *correction);
                    if let Some(index) = *label {
                        let Factor { pull, precision } = self.factors[index].unwrap_or_default();
                        let (mean_m, rest) =
                            (filtered.predicted_m[index] + shift_m, (1.0 - precision * variance_m2).max(1e-3));
                        self.cavities[index] = Cavity {
                            mean_m: (mean_m - pull * variance_m2) / rest,
                            variance_m2: variance_m2.max(0.0) / rest,
                        };
                    }
                }
                Step::Probe { projections, label } => {
                    let shift = |first: usize| Vec3::from_fn(|axis, _| adjoint.shift(&projections[first + axis]));
                    let was = &filtered.track[*label];
                    self.track[*label] = Smoothed {
                        position_site_m: was.position_site_m + shift(0),
                        covariance_m2: adjoint.covariance(projections),
                        velocity_site_mps: was.velocity_site_mps + shift(3),
                        velocity_covariance_m2ps2: adjoint.covariance(&projections[3..]),
                        site_from_body: was
                            .site_from_body
                            .map(|attitude| Rotation::from_scaled_axis(shift(6)) * attitude),
                    };
                }
                _ => {}
            }
        }
    }

    fn filter(&mut self) -> (Hypothesis, Filtered) {
        let (guide, first) = (&self.guide, &self.guide.points[0]);
        let mut filter =
            Hypothesis { offset_spread_m: guide.offset_spread_m, ..self.tracker.blank(guide.trust, guide.start) };
        let doubt_m2 = Mat3::identity() * (1.0 + TETHER_LOOSENESS * first.covariance_m2.trace());
        filter.place(
            first.position_site_m,
            &doubt_m2,
            1.0 + first.filtered.velocity_xy_site_mps.unwrap_or_default().norm(),
        );
        filter.belief.tape = Some(Tape::default());
        let mut follower =
            Follower { filter, feed: ImuFeed::default(), stepped_at: guide.start, reviewed_at: guide.start };
        let (mut filtered, mut is_started) = (Filtered::default(), [false; MAX_SLOTS]);
        let mut ranges = guide.ranges.iter().enumerate().peekable();
        for (sample_index, sample) in self.samples.iter().enumerate() {
            follower.probe_until(Some(sample.time), guide, &mut filtered.track);
            if let Reading::Imu(imu) = &sample.reading {
                follower.feed.push(sample.time, imu);
                follower.advance(sample.time, guide);
            } else if let Some((index, range)) = ranges.next_if(|(_, range)| range.sample_index == sample_index) {
                let (ahead_s, filter) = (follower.advance(sample.time, guide), &mut follower.filter);
                let (observation, judgement) = (&range.observation, &self.judgements[index]);
                if !std::mem::replace(&mut is_started[observation.slot], true) {
                    filter.restart_link(observation);
                }
                filter.age_link(observation, judgement);
                let expected = filter.expect(observation, ahead_s, Some(self.position_site_m(sample.time)));
                let predicted_m = expected.distance_m + expected.bias_m + judgement.bias_m - observation.range_m;
                let Factor { pull, precision } = self.factors[index].unwrap_or_default();
                let share = 1.0 / (1.0 + precision * expected.projection.variance);
                let correction =
                    Correction { pull: (pull - precision * predicted_m) * share, information: precision * share };
                filter.belief.correct(&expected.projection, correction, Some(index));
                filtered.predicted_m.push(predicted_m);
            }
        }
        follower.probe_until(None, guide, &mut filtered.track);
        self.feed = follower.feed;
        (follower.filter, filtered)
    }

    fn estimate(&self, time: Timestamp, guesses_z: bool) -> Estimate {
        let (before, after, share) = self.guide.around(time);
        let nearest = if share < 0.5 { before } else { after };
        let (point, smoothed) = (&self.guide.points[nearest], &self.track[nearest]);
        let position_site_m = self.position_site_m(time);
        let velocity_mps = self.track[before].velocity_site_mps.lerp(&self.track[after].velocity_site_mps, share);
        let beyond_s = time.seconds_since(self.guide.time_of(nearest)).abs();
        let doubt_m = DISAGREEMENT_SHARE * point.disagreement_m;
        let mut covariance_m2 =
            point.widening.apply(SMOOTHED_COVARIANCE_FACTOR * smoothed.covariance_m2.fixed_view::<2, 2>(0, 0));
        covariance_m2 += doubt_m * doubt_m.transpose() + crate::Mat2::identity() * (beyond_s - 0.1).max(0.0).powi(2);
        if point.filtered.status != Status::Tracking {
            // The linear model knows nothing of other places that fit as well.
            covariance_m2 += point.covariance_m2;
        }
        let links_status = point.filtered.status.min(Status::Coasting).max(if beyond_s > 1.0 {
            Status::Coasting
        } else {
            Status::Tracking
        });
        let status =
            if covariance_m2.trace().sqrt() > lost_sigma_m(self.guide.reach_m) { Status::Lost } else { links_status };
        let knows_z = guesses_z || point.filtered.z_site_m.is_some();
        Estimate {
            z_site_m: knows_z.then(|| self.tracker.settings.height_m.unwrap_or(position_site_m.z)),
            z_variance_m2: knows_z.then_some(point.widening.factor * smoothed.covariance_m2[(2, 2)]),
            velocity_xy_site_mps: Some(velocity_mps.xy()),
            velocity_z_site_mps: knows_z.then_some(velocity_mps.z),
            velocity_covariance_m2ps2: Some(smoothed.velocity_covariance_m2ps2),
            heading_rad: smoothed.site_from_body.map(|attitude| self.feed.heading_rad(attitude)),
            site_from_body: smoothed.site_from_body,
            ..Estimate::horizontal(time, position_site_m.xy(), covariance_m2, status)
        }
    }
}

impl Cavity {
    /// The factor that has the given effect on this cavity.
    fn factor(self, correction: Correction) -> Factor {
        // A pull with no precision behind it would drag an unsure filter without end.
        let least = (correction.pull.powi(2) / 8.0).min(0.5 / self.variance_m2.max(1e-9));
        let information = correction.information.max(least);
        let kept = (1.0 - information * self.variance_m2).max(1e-4);
        Factor { pull: (correction.pull + information * self.mean_m) / kept, precision: information / kept }
    }
}

#[derive(Default)]
struct Filtered {
    track: Vec<Smoothed>,
    /// y before each range was fused.
    predicted_m: Vec<f64>,
}

/// One filter that keeps near the guide and uses the IMU where the guide did.
struct Follower {
    filter: Hypothesis,
    feed: ImuFeed,
    stepped_at: Timestamp,
    reviewed_at: Timestamp,
}

impl Follower {
    /// Returns how far `time` is still ahead.
    fn advance(&mut self, time: Timestamp, guide: &Guide) -> f64 {
        let span_s = time.seconds_since(self.stepped_at);
        if span_s < STEP_S || self.stepped_at > guide.time_of(guide.points.len()) {
            return span_s;
        }
        let increment = self.feed.take(time, span_s);
        self.filter.step(span_s.min(LONGEST_STEP_S), increment.as_ref(), self.feed.shake_m2ps4(time));
        self.stepped_at = time;
        0.0
    }

    /// Visits the guide's points before `end`.
    fn probe_until(&mut self, end: Option<Timestamp>, guide: &Guide, track: &mut Vec<Smoothed>) {
        while let Some(point) = guide.points.get(track.len()) {
            let time = guide.time_of(track.len());
            if end.is_some_and(|end| time >= end) {
                break;
            }
            let ahead_s = self.advance(time, guide);
            self.review(time, point);
            let filter = &mut self.filter;
            let antenna = [Vec3::x(), Vec3::y(), Vec3::z()].map(|axis| filter.antenna_gradient(axis, ahead_s));
            let rest = (VELOCITY..VELOCITY + 3).chain(ATTITUDE..ATTITUDE + 3).map(Gradient::of);
            let gradients = antenna.into_iter().chain(rest).take(if filter.is_inertial() { 9 } else { 6 });
            let projections: Vec<Projection> = gradients.map(|gradient| filter.belief.project(gradient)).collect();
            filter.belief.record(|| Step::Probe { projections, label: track.len() });
            track.push(Smoothed {
                position_site_m: filter.antenna_site_m(ahead_s),
                velocity_site_mps: filter.velocity_site_mps(),
                site_from_body: filter.attitude(),
                ..Smoothed::default()
            });
        }
    }

    fn review(&mut self, time: Timestamp, point: &GuidePoint) {
        match point.site_from_body {
            Some(attitude) if !self.filter.is_inertial() => self.filter.become_inertial(attitude, ENTRY_YAW_RAD),
            Some(_) => {}
            None => self.filter.become_kinematic(),
        }
        let elapsed_s = time.seconds_since(self.reviewed_at);
        if elapsed_s >= REVIEW_S {
            self.reviewed_at = time;
            self.filter.restrain(elapsed_s, point.height);
            let lever_m = self.filter.antenna_site_m(0.0) - self.filter.belief.vector(POSITION);
            for axis in 0..2 {
                let variance_m2 = TETHER_LOOSENESS * point.covariance_m2.trace();
                self.filter.belief.observe(POSITION + axis, point.position_site_m[axis] - lever_m[axis], variance_m2);
            }
        }
    }
}
