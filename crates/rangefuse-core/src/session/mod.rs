//! What stands between any stream of samples and the trackers.
//!
//! Each tag has its own clock, tracker and rows. Its samples pass a [`timeline`], which puts them in order, then a
//! [`cadence`], which decides when an estimate is due.

mod blocks;
mod cadence;
mod dropped;
#[cfg(test)]
mod tests;
mod timeline;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use self::dropped::Dropped;
use self::{
    blocks::Blocks,
    cadence::{Cadence, Step},
    timeline::{Ordered, Timeline},
};
use crate::{Events, Imu, LinkReport, Range, Reading, Sample, Smoother, TagId, Timestamp, Tracker, Vec3};

/// No radio ranges this far; devices write such numbers for a failed exchange.
pub(crate) const MAX_RANGE_M: f64 = 1e5;
/// Beyond any IMU's scale in any unit, yet small enough to square safely.
const MAX_IMU_READING: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SessionSettings {
    /// A sample may come this much later than a newer one of its tag. Estimates are delayed by as much.
    pub late_horizon_s: f64,
    /// Samples of further tags are dropped.
    pub max_tags: usize,
    /// How much of a track is smoothed at once.
    pub smoothing_block_s: f64,
    /// How far a block sees past each of its ends. A longer gap in the ranges ends the block.
    pub smoothing_overlap_s: f64,
}

impl Default for SessionSettings {
    fn default() -> Self {
        Self { late_horizon_s: 1.0, max_tags: 4096, smoothing_block_s: 600.0, smoothing_overlap_s: 60.0 }
    }
}

type TrackerFactory = Box<dyn Fn(&TagId) -> Box<dyn Tracker> + Send>;

/// Turns samples of any tags, as they really arrive, into estimates.
pub struct Session {
    new_tracker: TrackerFactory,
    smoother: Option<Arc<dyn Smoother>>,
    settings: SessionSettings,
    tags: Vec<(Timeline, Follower)>,
    index_by_tag: FxHashMap<TagId, usize>,
    dropped: Dropped,
    opening_notices: Vec<String>,
}

impl Session {
    /// `new_tracker` is called for each new tag, and again whenever a tag's clock restarts.
    pub fn new(new_tracker: impl Fn(&TagId) -> Box<dyn Tracker> + Send + 'static, settings: SessionSettings) -> Self {
        Self {
            new_tracker: Box::new(new_tracker),
            smoother: None,
            settings,
            tags: Vec::new(),
            index_by_tag: FxHashMap::default(),
            dropped: Dropped::default(),
            opening_notices: Vec::new(),
        }
    }

    /// Takes the estimates from `smoother`, a block at a time. The trackers then run only to report on links.
    #[must_use]
    pub fn with_smoother(mut self, smoother: Arc<dyn Smoother>) -> Self {
        self.smoother = Some(smoother);
        self
    }

    /// What the user should know of how it was set up, which comes with the first sample's events.
    #[must_use]
    pub fn with_notices(self, opening_notices: Vec<String>) -> Self {
        Self { opening_notices, ..self }
    }

    pub fn push(&mut self, mut sample: Sample, events: &mut Events) {
        events.notices.append(&mut self.opening_notices);
        match &mut sample.reading {
            Reading::Range(range) => clear_bad_powers(range),
            Reading::Imu(imu) if is_readable(&imu.acc_body_mps2) => clear_bad_extras(imu),
            Reading::Imu(_) => return self.dropped.unreadable_imu += 1,
        }
        let Some(index) = self.index_of(&sample.tag, events) else { return };
        let (timeline, follower) = &mut self.tags[index];
        timeline.push(sample, &mut |ordered| follower.take(ordered, &self.new_tracker, &mut self.dropped, events));
    }

    /// Ends the input: gives the estimates still held back, and says what was dropped.
    pub fn finish(&mut self, events: &mut Events) {
        self.index_by_tag.clear();
        for (mut timeline, mut follower) in self.tags.drain(..) {
            timeline.finish(&mut |ordered| follower.take(ordered, &self.new_tracker, &mut self.dropped, events));
            follower.finish(events);
        }
        events.notices.extend(self.dropped.notice(&self.settings));
    }

    /// Stops waiting for a tag's samples up to `through`, for a caller that knows from its own clock that none will come.
    /// Where the samples come in order, this changes when the estimates come, and nothing else.
    pub fn release(&mut self, tag: &TagId, through: Timestamp, events: &mut Events) {
        let Some(&index) = self.index_by_tag.get(tag) else { return };
        let (timeline, follower) = &mut self.tags[index];
        timeline.release(through, &mut |ordered| follower.take(ordered, &self.new_tracker, &mut self.dropped, events));
    }

    /// Ends one tag's input and frees its place. If it comes again, it is a new tag.
    pub fn forget(&mut self, tag: &TagId, events: &mut Events) {
        let Some(index) = self.index_by_tag.remove(tag) else { return };
        let (mut timeline, mut follower) = self.tags.swap_remove(index);
        if let Some((_, moved)) = self.tags.get(index) {
            self.index_by_tag.insert(moved.method.tag.clone(), index);
        }
        timeline.finish(&mut |ordered| follower.take(ordered, &self.new_tracker, &mut self.dropped, events));
        follower.finish(events);
    }

    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    fn index_of(&mut self, tag: &TagId, events: &mut Events) -> Option<usize> {
        if let Some(&index) = self.index_by_tag.get(tag) {
            return Some(index);
        }
        let index = self.tags.len();
        if index >= self.settings.max_tags {
            if self.dropped.beyond_tag_limit == 0 {
                events.notices.push(format!("tag `{tag}` and later ones are not tracked: the limit is {index} tags"));
            }
            self.dropped.beyond_tag_limit += 1;
            return None;
        }
        let blocks = self.smoother.clone().map(|smoother| Blocks::new(smoother, &self.settings));
        let method = Method { tag: tag.clone(), tracker: (self.new_tracker)(tag), blocks };
        self.tags.push((Timeline::new(self.settings.late_horizon_s), Follower { cadence: Cadence::default(), method }));
        self.index_by_tag.insert(tag.clone(), index);
        Some(index)
    }
}

fn is_readable(reading: &Vec3) -> bool {
    reading.iter().all(|value| value.abs() <= MAX_IMU_READING)
}

fn clear_bad_powers(range: &mut Range) {
    range.rx_power_dbm.take_if(|power| !power.is_finite());
    range.fp_power_dbm.take_if(|power| !power.is_finite());
}

fn clear_bad_extras(imu: &mut Imu) {
    imu.gyro_body_radps.take_if(|gyro| !is_readable(gyro));
    imu.mag_body.take_if(|mag| !is_readable(mag));
    imu.level_from_body.take_if(|attitude| !attitude.norm().is_finite());
    imu.heading_rad.take_if(|heading| !heading.is_finite());
}

/// Follows one tag from its ordered samples.
struct Follower {
    cadence: Cadence,
    method: Method,
}

impl Follower {
    fn take(&mut self, ordered: Ordered, new_tracker: &TrackerFactory, dropped: &mut Dropped, events: &mut Events) {
        let method = &mut self.method;
        match ordered {
            Ordered::Sample(sample) if is_failed(&sample) => {
                dropped.failed_ranges += 1;
                report_unused(sample, events);
            }
            Ordered::Sample(sample) => self.cadence.push(sample, &mut |step| method.take(step, events)),
            Ordered::CompleteBefore(time) => self.cadence.advance(time, &mut |step| method.take(step, events)),
            Ordered::Duplicate => dropped.duplicates += 1,
            Ordered::Late(sample) => {
                dropped.late += 1;
                report_unused(sample, events);
            }
            Ordered::Wild(sample) => {
                dropped.wild_times += 1;
                report_unused(sample, events);
            }
            Ordered::Restart { from, to } => {
                self.finish(events);
                self.cadence = Cadence::default();
                self.method.tracker = new_tracker(&self.method.tag);
                let notice = format!("the clock went back from {from} s to {to} s, so tracking starts afresh");
                events.notices.push(about_tag(&self.method.tag, notice));
            }
        }
    }

    fn finish(&mut self, events: &mut Events) {
        self.cadence.finish(&mut |step| self.method.take(step, events));
        if let Some(blocks) = &mut self.method.blocks {
            blocks.finish(&mut events.estimates);
        }
    }
}

fn is_failed(sample: &Sample) -> bool {
    matches!(&sample.reading, Reading::Range(range) if range.is_failed() || range.range_m > MAX_RANGE_M)
}

fn is_range(sample: &Sample) -> bool {
    matches!(sample.reading, Reading::Range(_))
}

fn report_unused(sample: Sample, events: &mut Events) {
    if let Reading::Range(Range { anchor, range_m, .. }) = sample.reading {
        events.report_link(|| LinkReport { tag: sample.tag, ..LinkReport::unused(sample.time, anchor, range_m) });
    }
}

fn about_tag(tag: &TagId, notice: String) -> String {
    if tag.as_str().is_empty() { notice } else { format!("tag `{tag}`: {notice}") }
}

/// One tag's tracker and, when smoothing, its blocks.
struct Method {
    tag: TagId,
    tracker: Box<dyn Tracker>,
    blocks: Option<Blocks>,
}

impl Method {
    fn take(&mut self, step: Step, events: &mut Events) {
        match step {
            Step::Fuse(sample) => {
                if self.blocks.is_none() || events.links.is_some() {
                    self.fuse(&sample, events);
                }
                if let Some(blocks) = &mut self.blocks {
                    blocks.push(sample, &mut events.estimates);
                }
            }
            Step::Row(time) => match &mut self.blocks {
                Some(blocks) => blocks.request(time),
                None => events.estimates.extend(self.tracker.estimate(time).map(|mut estimate| {
                    estimate.tag = self.tag.clone();
                    estimate
                })),
            },
        }
    }

    fn fuse(&mut self, sample: &Sample, events: &mut Events) {
        let (known_links, known_notices) = (events.links.as_ref().map_or(0, Vec::len), events.notices.len());
        match &sample.reading {
            Reading::Range(range) => self.tracker.fuse_range(sample.time, range, events),
            Reading::Imu(imu) => self.tracker.fuse_imu(sample.time, imu, events),
        }
        if let Some(links) = &mut events.links {
            links[known_links..].iter_mut().for_each(|link| link.tag = self.tag.clone());
        }
        for notice in &mut events.notices[known_notices..] {
            *notice = about_tag(&self.tag, std::mem::take(notice));
        }
    }
}
