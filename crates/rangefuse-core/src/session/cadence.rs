//! Decides at which times a tag gets a row: once per ranging cycle, and now and then in an outage.
//!
//! A decision is taken only when no later sample could change it, so cutting the input short changes no row.

use std::mem;

use crate::{AnchorId, Reading, Sample, Timestamp};

/// The mean time between rows is at least this; one gap may be half of it, to allow for jitter.
const ROW_INTERVAL_S: f64 = 0.05;
/// A cycle ends when an anchor answers again, at a pause this long, or at one of the two limits below.
const CYCLE_PAUSE_S: f64 = 0.05;
const MAX_CYCLE_S: f64 = 0.25;
const MAX_CYCLE_ANCHORS: usize = 64;
/// Predicted rows start this long after the last range.
const OUTAGE_S: f64 = 0.4;
const OUTAGE_INTERVAL_S: f64 = 0.1;
/// Past this length of outage, the rows' spacing grows by a tenth each time: 450 rows cover a week.
const DENSE_OUTAGE_S: f64 = 30.0;
const THINNING: f64 = 0.1;
/// The last row of a thinned outage comes this long before the next range.
const RESUME_LEAD_S: f64 = 0.001;

pub(super) enum Step {
    Fuse(Sample),
    Row(Timestamp),
}

#[derive(Default)]
pub(super) struct Cadence {
    cycle: Vec<AnchorId>,
    cycle_start: Timestamp,
    /// How many anchors the last few cycles had.
    recent_sizes: [usize; 3],
    last_range: Timestamp,
    last_sample: Timestamp,
    last_row: Timestamp,
    /// More ranges may yet come with the time of the last one.
    is_instant_open: bool,
    /// The last range gets a row if it proves to be the last of its cycle.
    is_row_possible: bool,
    /// IMU samples wait here meanwhile, because a tracker cannot look back.
    held_imu: Vec<Sample>,
    earliest_row: Option<Timestamp>,
    next_predicted_row: Option<Timestamp>,
}

impl Cadence {
    pub fn push(&mut self, sample: Sample, out: &mut impl FnMut(Step)) {
        let time = sample.time;
        self.advance(time, out);
        match &sample.reading {
            Reading::Range(range) => self.note_range(time, &range.anchor, out),
            Reading::Imu(_) if self.is_row_possible && time > self.last_range => return self.held_imu.push(sample),
            Reading::Imu(_) => {}
        }
        self.last_sample = time;
        out(Step::Fuse(sample));
    }

    /// No sample will come with a time before `now`.
    pub fn advance(&mut self, now: Timestamp, out: &mut impl FnMut(Step)) {
        if now <= self.last_range {
            return;
        }
        self.close_instant(out);
        if !self.cycle.is_empty() && now.seconds_since(self.last_range) > CYCLE_PAUSE_S {
            self.end_cycle(out);
        }
        while let Some(time) = self.next_predicted_row.filter(|&time| time < now) {
            self.row(time, out);
            let thinned_s = THINNING * (time.seconds_since(self.last_range) - DENSE_OUTAGE_S);
            self.next_predicted_row = Some(time.plus_seconds(OUTAGE_INTERVAL_S + thinned_s.max(0.0)));
        }
    }

    pub fn finish(&mut self, out: &mut impl FnMut(Step)) {
        self.close_instant(out);
        self.release_imu(out);
    }

    fn note_range(&mut self, time: Timestamp, anchor: &AnchorId, out: &mut impl FnMut(Step)) {
        if !self.is_instant_open {
            let is_full = self.cycle.len() >= MAX_CYCLE_ANCHORS || time.seconds_since(self.cycle_start) > MAX_CYCLE_S;
            if !self.cycle.is_empty() && (is_full || self.cycle.contains(anchor)) {
                self.end_cycle(out);
            }
            self.release_imu(out);
            if self.last_row > self.last_range && time.seconds_since(self.last_row) > OUTAGE_INTERVAL_S {
                let just_before = time.plus_seconds(-RESUME_LEAD_S).max(self.last_sample);
                if self.next_predicted_row.is_some() && just_before < time {
                    self.row(just_before, out);
                }
            }
            self.is_instant_open = true;
            self.is_row_possible = self.is_first_cycle() || self.earliest_row <= Some(time);
            self.last_range = time;
            self.next_predicted_row = Some(time.plus_seconds(OUTAGE_S));
        }
        if self.cycle.is_empty() {
            self.cycle_start = time;
        }
        if self.cycle.len() < MAX_CYCLE_ANCHORS && !self.cycle.contains(anchor) {
            self.cycle.push(anchor.clone());
        }
    }

    /// A cycle as large as the recent ones is taken to be complete. In the first cycle that holds for every range,
    /// so the shortest recording still gets a row.
    fn close_instant(&mut self, out: &mut impl FnMut(Step)) {
        if mem::take(&mut self.is_instant_open) && self.recent_sizes.iter().all(|&size| self.cycle.len() >= size) {
            self.cycle_row(out);
        }
    }

    fn end_cycle(&mut self, out: &mut impl FnMut(Step)) {
        self.cycle_row(out);
        self.release_imu(out);
        self.recent_sizes.rotate_right(1);
        self.recent_sizes[0] = self.cycle.len();
        self.cycle.clear();
    }

    fn cycle_row(&mut self, out: &mut impl FnMut(Step)) {
        if mem::take(&mut self.is_row_possible) {
            self.row(self.last_range, out);
            let on_average = self.earliest_row.filter(|_| !self.is_first_cycle());
            let after_this = self.last_range.plus_seconds(ROW_INTERVAL_S / 2.0);
            self.earliest_row = on_average.map(|time| time.plus_seconds(ROW_INTERVAL_S)).max(Some(after_this));
        }
    }

    fn row(&mut self, time: Timestamp, out: &mut impl FnMut(Step)) {
        self.last_row = time;
        out(Step::Row(time));
    }

    fn release_imu(&mut self, out: &mut impl FnMut(Step)) {
        self.held_imu.drain(..).map(Step::Fuse).for_each(out);
    }

    fn is_first_cycle(&self) -> bool {
        self.recent_sizes[0] == 0
    }
}
