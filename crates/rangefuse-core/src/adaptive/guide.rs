//! A first smoothed track: the whole bank runs forwards, backwards and forwards again, and the last two are fused.
//!
//! It settles which of several places the tag was in, which a linear smoother cannot.

use super::{
    Adaptive, Judgement, STEP_S,
    hypothesis::{Hypothesis, Trust},
    knowledge::Prior,
    links::Observation,
    output::Widening,
    ranging::Finding,
    state::{GYRO_BIAS, POSITION, VELOCITY},
};
use crate::{Estimate, Events, Imu, Mat2, Reading, Rotation, Sample, Timestamp, Tracker, Vec2, Vec3};

pub const GUIDE_INTERVAL_S: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct GuidePoint {
    pub position_site_m: Vec3,
    pub covariance_m2: Mat2,
    /// What the two passes differ by.
    pub disagreement_m: Vec2,
    pub site_from_body: Option<Rotation>,
    pub height: Prior,
    /// What the last forward pass reported here.
    pub filtered: Estimate,
    pub widening: Widening,
}

/// A range as the last forward pass fused it.
#[derive(Clone, Debug)]
pub struct Fused {
    pub sample_index: usize,
    pub observation: Observation,
    pub finding: Finding,
}

pub struct Guide {
    pub start: Timestamp,
    /// One every `GUIDE_INTERVAL_S`.
    pub points: Vec<GuidePoint>,
    pub ranges: Vec<Fused>,
    /// The calibration that won in the end.
    pub trust: Trust,
    pub offset_spread_m: f64,
    pub reach_m: f64,
}

impl Guide {
    pub fn new(mut tracker: Adaptive, samples: &[Sample], judgements: &[Judgement]) -> Option<Self> {
        let events = &mut Events::default();
        let mut kept = Vec::new();
        for (index, sample) in samples.iter().enumerate() {
            // Backwards, a held value would come before the one that was measured, so they are weeded out here.
            if tracker.replay(sample.time, &sample.reading, &judgements[index], events).is_some()
                || sample.reading.is_imu()
            {
                kept.push(index);
            }
        }
        let is_range = |index: &usize| !samples[*index].reading.is_imu();
        let kept = &kept[kept.iter().position(is_range)?..=kept.iter().rposition(is_range)?];
        let (start, end) = (samples[kept[0]].time, samples[kept[kept.len() - 1]].time);
        let count = (end.seconds_since(start) / GUIDE_INTERVAL_S).ceil() as usize + 1;
        let span_s = (count - 1) as f64 * GUIDE_INTERVAL_S;
        // The tracker's clock runs on, through a mirror image of the recording and then the recording again.
        let mut now = start.plus_seconds(span_s).max(samples[samples.len() - 1].time);
        let (mut passes, mut ranges) = (Vec::new(), Vec::new());
        for is_backward in [true, false] {
            tracker.reverse(now, events);
            let mut points = Vec::with_capacity(count);
            let mut visit_until = |tracker: &mut Adaptive, elapsed_s: f64| {
                while points.len() < count && points.len() as f64 * GUIDE_INTERVAL_S < elapsed_s {
                    points.push(tracker.guide_point(now.plus_seconds(points.len() as f64 * GUIDE_INTERVAL_S)));
                }
            };
            for position in 0..kept.len() {
                let sample_index = kept[if is_backward { kept.len() - 1 - position } else { position }];
                let sample = &samples[sample_index];
                let forward_s = sample.time.seconds_since(start);
                let elapsed_s = if is_backward { (span_s - forward_s).max(0.0) } else { forward_s };
                visit_until(&mut tracker, elapsed_s);
                let reading = if is_backward { &reversed(&sample.reading) } else { &sample.reading };
                let fused = tracker.replay(now.plus_seconds(elapsed_s), reading, &judgements[sample_index], events);
                if let Some((observation, finding)) = fused.filter(|_| !is_backward) {
                    ranges.push(Fused { sample_index, observation, finding });
                }
            }
            visit_until(&mut tracker, f64::INFINITY);
            passes.push(points);
            now = now.plus_seconds(span_s);
        }
        let (forward, backward) = (passes.pop()?, passes.pop()?);
        let pairs = forward.into_iter().zip(backward.into_iter().rev());
        let points = pairs.map(|(forward, backward)| Some(forward?.fused_with(&backward?))).collect::<Option<_>>()?;
        let &Hypothesis { trust, offset_spread_m, .. } = tracker.bank.best()?;
        Some(Self { start, points, ranges, trust, offset_spread_m, reach_m: tracker.links.reach_m })
    }

    pub fn time_of(&self, index: usize) -> Timestamp {
        self.start.plus_seconds(index as f64 * GUIDE_INTERVAL_S)
    }

    /// The points on either side of `time` and the share of the later; beyond the ends, the end.
    pub fn around(&self, time: Timestamp) -> (usize, usize, f64) {
        let place = (time.seconds_since(self.start) / GUIDE_INTERVAL_S).clamp(0.0, (self.points.len() - 1) as f64);
        (place as usize, place.ceil() as usize, place.fract())
    }
}

impl GuidePoint {
    fn fused_with(mut self, backward: &Self) -> Self {
        self.disagreement_m = (backward.position_site_m - self.position_site_m).xy();
        // A pass that is contradicted may be wrong by that much, and the vaguer one is the likelier to be.
        let doubt_m2 = self.disagreement_m * self.disagreement_m.transpose();
        let total_m2 = self.covariance_m2 + backward.covariance_m2;
        let share = self.covariance_m2.trace() / total_m2.trace();
        let gain = (self.covariance_m2 + doubt_m2 * share) * (total_m2 + doubt_m2).try_inverse().unwrap_or_default();
        self.position_site_m +=
            (gain * self.disagreement_m).push(share * (backward.position_site_m.z - self.position_site_m.z));
        let covariance_m2 = (Mat2::identity() - gain) * (self.covariance_m2 + doubt_m2 * share);
        self.covariance_m2 = (covariance_m2 + covariance_m2.transpose()) / 2.0;
        self.site_from_body = self.site_from_body.or(backward.site_from_body);
        self
    }
}

/// The same motion, played backwards, has the same accelerations and the opposite rates of turn.
fn reversed(reading: &Reading) -> Reading {
    match reading {
        Reading::Imu(imu) => {
            Reading::Imu(Imu { gyro_body_radps: imu.gyro_body_radps.map(|gyro| -gyro), ..imu.clone() })
        }
        Reading::Range(_) => reading.clone(),
    }
}

impl Adaptive {
    fn replay(
        &mut self,
        time: Timestamp,
        reading: &Reading,
        judgement: &Judgement,
        events: &mut Events,
    ) -> Option<(Observation, Finding)> {
        match reading {
            Reading::Range(range) => self.find(time, range, judgement, &mut events.notices),
            Reading::Imu(imu) => {
                self.fuse_imu(time, imu, events);
                None
            }
        }
    }

    /// Turns every hypothesis round at `now`, to retrace its way.
    fn reverse(&mut self, now: Timestamp, events: &mut Events) {
        self.advance(now, &mut events.notices);
        for hypothesis in &mut self.bank.hypotheses {
            let ahead_m = hypothesis.velocity_site_mps() * now.seconds_since(self.stepped_at).min(STEP_S);
            hypothesis.belief.set_vector(POSITION, hypothesis.belief.vector(POSITION) + 2.0 * ahead_m);
            for index in (VELOCITY..VELOCITY + 3).chain(GYRO_BIAS..GYRO_BIAS + 3) {
                hypothesis.belief.decay(index, -1.0, 0.0);
            }
        }
        self.links.forget_values();
    }

    fn guide_point(&mut self, time: Timestamp) -> Option<GuidePoint> {
        let filtered = self.estimate(time)?;
        let best = self.bank.best()?;
        Some(GuidePoint {
            position_site_m: filtered.xy_site_m.push(best.antenna_site_m(0.0).z),
            covariance_m2: filtered.xy_covariance_m2,
            disagreement_m: Vec2::zeros(),
            site_from_body: filtered.site_from_body,
            height: self.layout.height,
            widening: best.widening(),
            filtered,
        })
    }
}
