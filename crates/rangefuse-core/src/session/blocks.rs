//! Smooths one tag's track in overlapping blocks, so that memory does not grow with the recording.

use std::sync::Arc;

use super::{SessionSettings, is_range};
use crate::{Estimate, Sample, Smoother, Timestamp};

/// A block ends early at this size, which ten minutes reach only above 1.5 kHz.
const MAX_SAMPLES: usize = 1 << 20;

pub(super) struct Blocks {
    smoother: Arc<dyn Smoother>,
    block_s: f64,
    overlap_s: f64,
    samples: Vec<Sample>,
    /// Rows not yet given.
    times: Vec<Timestamp>,
    last_range: Option<Timestamp>,
}

impl Blocks {
    pub fn new(smoother: Arc<dyn Smoother>, settings: &SessionSettings) -> Self {
        let (block_s, overlap_s) = (settings.smoothing_block_s, settings.smoothing_overlap_s);
        Self { smoother, block_s, overlap_s, samples: Vec::new(), times: Vec::new(), last_range: None }
    }

    pub fn request(&mut self, time: Timestamp) {
        self.times.push(time);
    }

    pub fn push(&mut self, sample: Sample, estimates: &mut Vec<Estimate>) {
        let now = sample.time;
        let gap_s = self.last_range.map_or(0.0, |last| now.seconds_since(last));
        if self.samples.len() >= MAX_SAMPLES || is_range(&sample) && gap_s > self.overlap_s {
            self.finish(estimates);
        }
        if self.samples.first().is_some_and(|first| now.seconds_since(first.time) > self.block_s + 2.0 * self.overlap_s)
        {
            // No range to come bears on the rows of a long outage, so they need not wait.
            let end = if gap_s > self.overlap_s { now } else { now.plus_seconds(-self.overlap_s) };
            self.smooth(self.times.partition_point(|&time| time <= end), estimates);
            let start = end.plus_seconds(-self.overlap_s);
            self.samples.drain(..self.samples.partition_point(|sample| sample.time < start));
        }
        if is_range(&sample) {
            self.last_range = Some(now);
        }
        self.samples.push(sample);
    }

    pub fn finish(&mut self, estimates: &mut Vec<Estimate>) {
        self.smooth(self.times.len(), estimates);
        self.samples.clear();
        self.last_range = None;
    }

    fn smooth(&mut self, rows: usize, estimates: &mut Vec<Estimate>) {
        if let Some(first) = self.samples.first().filter(|_| rows > 0) {
            let smoothed = self.smoother.smooth(&self.samples, &self.times[..rows]);
            estimates.extend(smoothed.into_iter().map(|estimate| Estimate { tag: first.tag.clone(), ..estimate }));
        }
        self.times.drain(..rows);
    }
}
