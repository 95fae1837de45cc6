//! Draws labelled sequences: as recorded, or simulated in places that the recordings never visited.
//!
//! A simulated sequence moves a recorded stretch of motion, with its IMU, to a new place and direction. Each anchor's
//! ranges are the new distances plus the errors of another recorded stretch, which brings along that anchor's bias,
//! noise, bursts, timing and dropouts.

use std::f64::consts::TAU;

use rand::{
    RngExt, SeedableRng,
    seq::{IndexedRandom, SliceRandom},
};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rangefuse_core::{Rotation, Vec2, Vec3};

use super::{
    DirectSettings,
    dataset::{Dataset, Instant},
    features::Frames,
};

/// Of simulated sequences, those placed near the recorded path, with the errors seen there.
const NEARBY_SHARE: f64 = 0.4;
/// How far these stray, and how far the others reach beyond anchors and path, as shares of the site's extent.
const NEARBY_SIGMA: f64 = 0.04;
const MARGIN: f64 = 0.03;
/// Nearby errors come from up to this many instants earlier or later.
const NEARBY_INSTANTS: i64 = 50;
/// Elsewhere they come from the stretch, among this many, whose distance to the anchor is most alike.
const CANDIDATES: usize = 8;
/// This share of them come from another anchor, as on another day other anchors may be blocked.
const SWAPPED_SHARE: f64 = 0.4;
/// A tag of unknown height is not carried at quite the same one every time.
const HEIGHT_SIGMA_M: f64 = 0.3;
const KNOT_SPACING_S: f64 = 0.25;
/// The shares of sequences that lose anchors, and the IMU, as may happen in use.
const ANCHOR_LOSS_SHARE: f64 = 0.1;
const IMU_LOSS_SHARE: f64 = 0.1;
/// Fewer anchors leave the position ambiguous, and such sequences would swamp the loss.
pub(super) const ANCHORS_FOR_A_FIX: usize = 3;

#[derive(Clone)]
pub(super) struct Example {
    pub frames: Frames,
    pub xy_site_m: Vec2,
}

pub(super) struct Sampler<'a> {
    data: &'a Dataset,
    instants: &'a [Instant],
    settings: &'a DirectSettings,
    /// The lowest and highest corners of the box around the anchors and the training path.
    corners_site_m: [Vec2; 2],
    random: ChaCha8Rng,
}

impl<'a> Sampler<'a> {
    /// Samplers of different `stream`s draw independently.
    pub fn new(data: &'a Dataset, instants: &'a [Instant], settings: &'a DirectSettings, stream: u64) -> Self {
        let anchors = data.site.anchors().iter().map(|anchor| anchor.position_site_m);
        let points = anchors.chain(data.training.iter().map(|instant| instant.position_site_m));
        let empty = [Vec2::repeat(f64::INFINITY), Vec2::repeat(f64::NEG_INFINITY)];
        let corners_site_m = points.fold(empty, |[low, high], point| [low.inf(&point.xy()), high.sup(&point.xy())]);
        let mut random = ChaCha8Rng::seed_from_u64(settings.training.seed);
        random.set_stream(stream);
        Self { data, instants, settings, corners_site_m, random }
    }

    /// A sequence to train on.
    pub fn draw(&mut self) -> Example {
        let mut example = if self.random.random_bool(self.settings.training.simulated_share) {
            self.simulated()
        } else {
            let instant = self.any_instant();
            self.recorded(instant)
        };
        let heard = example.frames.heard().count();
        let fewest = ANCHORS_FOR_A_FIX.max(heard / 2);
        if heard > fewest && self.random.random_bool(ANCHOR_LOSS_SHARE) {
            let kept = self.random.random_range(fewest..heard);
            self.keep_anchors(&mut example.frames, kept);
        }
        if self.random.random_bool(IMU_LOSS_SHARE) {
            example.frames.inertial.fill(None);
        }
        example
    }

    /// Silences all but `count` of the anchors heard.
    pub fn keep_anchors(&mut self, frames: &mut Frames, count: usize) {
        let mut heard: Vec<_> = frames.heard().collect();
        heard.shuffle(&mut self.random);
        heard.into_iter().skip(count).for_each(|anchor| frames.ranges_m[anchor].fill(None));
    }

    pub fn recorded(&mut self, instant: Instant) -> Example {
        let history = &self.data.walks[instant.walk].history;
        let mut frames = history.frames(instant.time, &self.settings.features, self.data.hold_s);
        if !self.settings.training.heading_is_absolute {
            turn_heading(&mut frames, self.random.random_range(0.0..TAU));
        }
        Example { frames, xy_site_m: instant.position_site_m.xy() }
    }

    pub fn simulated(&mut self) -> Example {
        let (features, hold_s) = (&self.settings.features, self.data.hold_s);
        let (motion, turn_rad) = (self.any_instant(), self.random.random_range(0.0..TAU));
        let origin = self.random.random_range(0..self.instants.len());
        let is_nearby = self.random.random_bool(NEARBY_SHARE);
        let end_site_m = self.place(self.instants[origin].position_site_m, is_nearby);
        let path = self.path(motion, turn_rad, end_site_m);
        let channels = self.data.site.anchors().iter().enumerate().map(|(index, anchor)| {
            let distance_m = |position: Vec3| position.metric_distance(&anchor.position_site_m);
            let (donor, lender) = match is_nearby {
                true => (self.instant_near(origin), index),
                false => self.errors_for(index, distance_m(end_site_m)),
            };
            let mut channel = self.data.walks[donor.walk].errors_m[lender].frames(donor.time, features, hold_s);
            let rebias_m = self.data.biases_m[index] - self.data.biases_m[lender];
            for (back, frame) in channel.iter_mut().rev().enumerate() {
                if let Some(held) = frame {
                    let knots = (back as f64 * features.sample_period_s + f64::from(held.age_s)) / KNOT_SPACING_S;
                    let knot = knots as usize;
                    held.value += rebias_m + distance_m(path[knot].lerp(&path[knot + 1], knots - knot as f64)) as f32;
                }
            }
            channel
        });
        let ranges_m = channels.collect();
        let inertial = self.data.walks[motion.walk].history.inertial.frames(motion.time, features, hold_s);
        let mut frames = Frames { ranges_m, inertial, hold_s: hold_s as f32 };
        if frames.heard().count() < ANCHORS_FOR_A_FIX.min(frames.ranges_m.len()) {
            return self.recorded(motion);
        }
        let is_absolute = self.settings.training.heading_is_absolute;
        turn_heading(&mut frames, if is_absolute { turn_rad } else { self.random.random_range(0.0..TAU) });
        Example { frames, xy_site_m: end_site_m.xy() }
    }

    fn any_instant(&mut self) -> Instant {
        *self.instants.choose(&mut self.random).expect("a dataset has instants")
    }

    fn instant_near(&mut self, origin: usize) -> Instant {
        let shift = self.random.random_range(-NEARBY_INSTANTS..=NEARBY_INSTANTS) as isize;
        self.instants[origin.saturating_add_signed(shift).min(self.instants.len() - 1)]
    }

    /// The instant and the anchor whose errors will stand for those of `anchor` at `distance_m`.
    fn errors_for(&mut self, anchor: usize, distance_m: f64) -> (Instant, usize) {
        let anchors = self.data.site.anchors();
        let is_swapped = self.random.random_bool(SWAPPED_SHARE);
        let lender = if is_swapped { self.random.random_range(0..anchors.len()) } else { anchor };
        let mismatch_m = |donor: &Instant| {
            (donor.position_site_m.metric_distance(&anchors[lender].position_site_m) - distance_m).abs()
        };
        let candidates = (0..CANDIDATES).map(|_| self.any_instant());
        (candidates.min_by(|a, b| mismatch_m(a).total_cmp(&mismatch_m(b))).expect("there are candidates"), lender)
    }

    /// A place near `origin_site_m`, or anywhere on the site at about its height.
    fn place(&mut self, origin_site_m: Vec3, is_nearby: bool) -> Vec3 {
        let [low, high] = self.corners_site_m;
        let xy_site_m = if is_nearby {
            let stray = Vec2::from_fn(|_, _| self.random.sample::<f64, _>(StandardNormal) * NEARBY_SIGMA);
            origin_site_m.xy() + (high - low).component_mul(&stray)
        } else {
            low + (high - low).component_mul(&Vec2::from_fn(|_, _| self.random.random_range(-MARGIN..1.0 + MARGIN)))
        };
        let height_sigma_m = if self.settings.training.height_m.is_some() { 0.0 } else { HEIGHT_SIGMA_M };
        xy_site_m.push(origin_site_m.z + height_sigma_m * self.random.sample::<f64, _>(StandardNormal))
    }

    /// The motion before `motion`, turned, sped up or slowed, and led to `end_site_m`; the newest knot comes first.
    fn path(&mut self, motion: Instant, turn_rad: f64, end_site_m: Vec3) -> Vec<Vec3> {
        let (turn, pace) = (Rotation::from_scaled_axis(Vec3::z() * turn_rad), self.random.random_range(0.5..1.5));
        let knots = ((self.settings.features.span_s() + self.data.hold_s) / KNOT_SPACING_S) as usize + 3;
        let mut position_site_m = motion.position_site_m;
        let knot = |back| {
            let time = motion.time.plus_seconds(-KNOT_SPACING_S * back as f64);
            position_site_m = self.data.walks[motion.walk].position_site_m(time).unwrap_or(position_site_m);
            end_site_m + turn * (position_site_m - motion.position_site_m) * pace
        };
        (0..knots).map(knot).collect()
    }
}

fn turn_heading(frames: &mut Frames, turn_rad: f64) {
    let headings = frames.inertial.iter_mut().flatten().filter_map(|held| held.value.heading_rad.as_mut());
    headings.for_each(|heading_rad| *heading_rad += turn_rad as f32);
}
