//! Puts a file's samples into time order, whatever order the file has them in.
//!
//! A first pass tells a clock that restarts, whose stretches must stay apart, from rows that are merely out of order.

mod sort;

use std::collections::hash_map::Entry;

use rangefuse_core::{AnchorId, Reading, Sample, TagId, Timestamp};
use rustc_hash::FxHashMap;
pub(crate) use sort::{Sorted, Sorter};

use crate::limits::{MAX_ANCHORS, MAX_LINKS, MAX_TAGS};

/// A link's time that falls back by more than this, and stays there, is a restart.
const RESTART_S: f64 = 1.0;
/// With fewer samples than this between restarts, the file is shuffled or runs backwards.
const MIN_STRETCH_SAMPLES: u64 = 12;

/// A sample's place: after how many restarts of its tag's clock it came, and when.
pub(crate) type Place = (u32, Timestamp);

/// What a first pass learns about a file.
#[derive(Default)]
pub(crate) struct Survey {
    pub ranges: u64,
    pub failed_ranges: u64,
    pub imu_samples: u64,
    pub range_sum_m: f64,
    /// The first and last times of the ranges, and of the IMU.
    pub spans: [Option<(Timestamp, Timestamp)>; 2],
    /// Whether the ranges, or the IMU's samples, are out of order among themselves.
    pub kind_out_of_order: bool,
    pub tags: FxHashMap<TagId, TagSurvey>,
    /// Each with a number of its own, like the tags, so that a link's size does not depend on the ids.
    pub anchors: FxHashMap<AnchorId, u32>,
    /// The IMU is the link without an anchor.
    links: FxHashMap<(u32, Option<u32>), Link>,
    count: u64,
    previous: Option<Timestamp>,
    out_of_order: bool,
    /// The numbers of the samples that begin a new stretch.
    restarts: Vec<u64>,
    steps_back: u64,
    /// Whether some link's samples are not all in one block.
    interleaved: bool,
}

#[derive(Default)]
pub(crate) struct TagSurvey {
    number: u32,
    pub has_ranges: bool,
    pub has_imu: bool,
    /// The sample that began the tag's present stretch.
    stretch_start: u64,
    /// The latest sample whose time fell back, on whichever link.
    step_back: u64,
    latest: Option<(u64, Timestamp)>,
}

struct Link {
    before_last: Option<Timestamp>,
    last: Timestamp,
    last_number: u64,
    /// A fall that the next sample must confirm: the time before it, and the sample where it began.
    fall: Option<(Timestamp, u64)>,
}

impl Survey {
    pub fn add(&mut self, sample: &Sample) -> Result<(), String> {
        let (number, time) = (self.count, sample.time);
        self.count += 1;
        self.out_of_order |= self.previous.replace(time) > Some(time);
        let (first, last) =
            self.spans[usize::from(matches!(sample.reading, Reading::Imu(_)))].get_or_insert((time, time));
        self.kind_out_of_order |= time < *last;
        (*first, *last) = (time.min(*first), time.max(*last));
        let (tag_count, anchor_count) = (self.tags.len() as u32, self.anchors.len() as u32);
        let tag = match self.tags.get_mut(&sample.tag) {
            Some(tag) => tag,
            None => {
                self.tags.entry(sample.tag.clone()).or_insert(TagSurvey { number: tag_count, ..TagSurvey::default() })
            }
        };
        let anchor = match &sample.reading {
            Reading::Range(range) => {
                *if range.is_failed() { &mut self.failed_ranges } else { &mut self.ranges } += 1;
                self.range_sum_m += range.range_m.max(0.0);
                tag.has_ranges = true;
                let known = self.anchors.get(&range.anchor).copied();
                known.or_else(|| Some(*self.anchors.entry(range.anchor.clone()).or_insert(anchor_count)))
            }
            Reading::Imu(_) => {
                self.imu_samples += 1;
                tag.has_imu = true;
                None
            }
        };
        let fell = |from: Timestamp| from.seconds_since(time) > RESTART_S;
        if tag.latest.replace((number, time)).is_some_and(|(_, latest)| fell(latest)) {
            tag.step_back = number;
        }
        match self.links.entry((tag.number, anchor)) {
            Entry::Occupied(mut entry) => {
                let link = entry.get_mut();
                self.interleaved |= link.last_number + 1 != number;
                self.steps_back += u64::from(time < link.last && !fell(link.last));
                if let Some((_, start)) =
                    link.fall.take().filter(|&(from, start)| fell(from) && start > tag.stretch_start)
                {
                    tag.stretch_start = start;
                    self.restarts.push(start);
                }
                // One time far ahead is a slip, not a clock.
                if fell(link.last) && link.before_last.is_some_and(fell) && link.last_number >= tag.stretch_start {
                    link.fall =
                        Some((link.last, if tag.step_back > link.last_number { tag.step_back } else { number }));
                }
                (link.before_last, link.last, link.last_number) = (Some(link.last), time, number);
                if link.last_number < tag.stretch_start || link.fall.is_some() {
                    link.before_last = None;
                }
                Ok(())
            }
            Entry::Vacant(entry) => {
                entry.insert(Link { before_last: None, last: time, last_number: number, fall: None });
                let counts = [
                    (self.anchors.len(), MAX_ANCHORS, "anchors"),
                    (self.tags.len(), MAX_TAGS, "tags"),
                    (self.links.len(), MAX_LINKS, "pairs of a tag and an anchor"),
                ];
                let exceeded = counts.iter().find(|(count, most, _)| count > most);
                exceeded.map_or(Ok(()), |(_, most, what)| Err(format!("more than {most} {what}")))
            }
        }
    }

    pub fn link_count(&self) -> usize {
        self.links.len()
    }

    pub fn into_stretches(self) -> Stretches {
        let mut restarts = self.restarts;
        if (restarts.len() as u64 + 1) * MIN_STRETCH_SAMPLES > self.count || 4 * self.steps_back > self.count {
            restarts.clear();
        }
        restarts.sort_unstable_by(|a, b| b.cmp(a));
        let in_blocks = !self.interleaved && self.links.len() > self.tags.len();
        Stretches { in_order: !self.out_of_order, restarts, in_blocks, ..Stretches::default() }
    }
}

/// Gives each sample of the second pass its place.
#[derive(Default)]
pub(crate) struct Stretches {
    pub in_order: bool,
    /// The last comes first.
    pub restarts: Vec<u64>,
    /// Whether the file lists one link after another, each with its own restarts.
    in_blocks: bool,
    block: Option<AnchorId>,
    count: u64,
    by_tag: FxHashMap<TagId, u32>,
}

impl Stretches {
    pub fn place(&mut self, sample: &Sample) -> Place {
        if let (true, Reading::Range(range)) = (self.in_blocks, &sample.reading)
            && self.block.replace(range.anchor.clone()).as_ref() != Some(&range.anchor)
        {
            self.by_tag.clear();
        }
        if self.restarts.pop_if(|number| *number == self.count).is_some() {
            *self.by_tag.entry(sample.tag.clone()).or_default() += 1;
        }
        self.count += 1;
        (self.by_tag.get(&sample.tag).copied().unwrap_or(0), sample.time)
    }
}
