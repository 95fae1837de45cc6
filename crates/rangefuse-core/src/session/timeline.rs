//! Puts one tag's samples in time order, and tells a wild timestamp from a gap or a restart.
//!
//! A sample further than the horizon from the newest one is held until those after it show which it was.

use std::{cmp::Ordering, collections::VecDeque, mem};

use super::is_range;
use crate::{Reading, Sample, Timestamp};

/// A step forward this short is never doubted, however short the horizon.
const MIN_JUMP_S: f64 = 0.25;
/// Without two ranging cycles to vouch for it, a jump forward is believed once the clock has run on this long.
const JUMP_PROOF_S: f64 = 2.0;
/// Old samples are a restarted clock, not a late burst, once they have run on this long.
const RESTART_PROOF_S: f64 = 1.0;
/// At the end of the input nothing can vouch for a jump, so only one this short is believed.
const MAX_UNPROVEN_JUMP_S: f64 = 60.0;
/// A first sample this long before the second was stamped before the clock was set.
const MAX_FIRST_GAP_S: f64 = 86_400.0;
/// These bound time and memory where the clock stands still.
const MAX_DOUBTED: usize = 4096;
const MAX_WAITING: usize = 16_384;
const MAX_COMPARED: usize = 64;

pub(super) enum Ordered {
    Sample(Sample),
    /// Every sample before this time has been given.
    CompleteBefore(Timestamp),
    Duplicate,
    Late(Sample),
    Wild(Sample),
    Restart {
        from: Timestamp,
        to: Timestamp,
    },
}

pub(super) struct Timeline {
    horizon_s: f64,
    newest: Option<Timestamp>,
    /// No earlier sample can be put in order any more.
    floor: Timestamp,
    waiting: VecDeque<Sample>,
    /// After a gap, or wild.
    ahead: Vec<Sample>,
    /// After a restart, or late.
    behind: Vec<Sample>,
}

impl Timeline {
    pub fn new(horizon_s: f64) -> Self {
        let floor = Timestamp::from_nanos(i64::MIN);
        let horizon_s = horizon_s.max(0.0);
        Self { horizon_s, newest: None, floor, waiting: VecDeque::new(), ahead: Vec::new(), behind: Vec::new() }
    }

    pub fn push(&mut self, sample: Sample, out: &mut impl FnMut(Ordered)) {
        if sample.time < self.floor {
            return self.hold_behind(sample, out);
        }
        // An IMU on another clock must not outvote the ranges.
        if !self.behind.is_empty() && (is_range(&sample) || !self.behind.iter().any(is_range)) {
            self.behind.drain(..).map(Ordered::Late).for_each(&mut *out);
        }
        if !self.ahead.is_empty() {
            self.judge_ahead(&sample, out);
        }
        let is_near = self.newest.is_some_and(|newest| sample.time.seconds_since(newest) <= self.jump_s());
        if is_near { self.accept(sample, out) } else { self.ahead.push(sample) }
    }

    pub fn finish(&mut self, out: &mut impl FnMut(Ordered)) {
        self.behind.drain(..).map(Ordered::Late).for_each(&mut *out);
        for sample in mem::take(&mut self.ahead) {
            if self.newest.is_none_or(|newest| sample.time.seconds_since(newest) <= MAX_UNPROVEN_JUMP_S) {
                self.accept(sample, out);
            } else {
                out(Ordered::Wild(sample));
            }
        }
        self.waiting.drain(..).map(Ordered::Sample).for_each(out);
    }

    /// The newest instant stays open, so samples that come in order are never late.
    pub fn release(&mut self, through: Timestamp, out: &mut impl FnMut(Ordered)) {
        if let Some(newest) = self.newest {
            self.raise_floor(newest.min(through.plus_seconds(1e-9)), out);
        }
    }

    fn raise_floor(&mut self, floor: Timestamp, out: &mut impl FnMut(Ordered)) {
        self.floor = self.floor.max(floor);
        while let Some(due) = self.waiting.pop_front_if(|waiting| waiting.time < self.floor) {
            out(Ordered::Sample(due));
        }
        out(Ordered::CompleteBefore(self.floor));
    }

    fn jump_s(&self) -> f64 {
        self.horizon_s.max(MIN_JUMP_S)
    }

    fn judge_ahead(&mut self, next: &Sample, out: &mut impl FnMut(Ordered)) {
        let jump_s = self.jump_s();
        while let Some(wild) = self.ahead.pop_if(|held| held.time.seconds_since(next.time) > jump_s) {
            out(Ordered::Wild(wild));
        }
        let Some(first) = self.ahead.first() else { return };
        let run_s = next.time.seconds_since(first.time);
        if self.newest.is_none() && run_s > MAX_FIRST_GAP_S {
            return self.ahead.drain(..).map(Ordered::Wild).for_each(out);
        }
        // One bad stamp may be shared by a whole cycle, so only another cycle vouches for it.
        let is_vouched = is_range(next) && self.ahead.iter().any(|held| is_range(held) && held.time != next.time);
        if is_vouched || run_s >= JUMP_PROOF_S || self.ahead.len() >= MAX_DOUBTED {
            for sample in mem::take(&mut self.ahead) {
                self.accept(sample, out);
            }
        }
    }

    fn hold_behind(&mut self, sample: Sample, out: &mut impl FnMut(Ordered)) {
        let time = sample.time;
        let is_other_run = self.behind.last().is_some_and(|last| last.time.seconds_since(time) > self.jump_s());
        if is_other_run || self.behind.len() >= MAX_DOUBTED {
            self.behind.drain(..).map(Ordered::Late).for_each(&mut *out);
        }
        self.behind.push(sample);
        let to = self.behind[0].time;
        let is_between = |held: &Sample| to < held.time && held.time < time;
        let has_run_on = time.seconds_since(to) >= RESTART_PROOF_S || self.behind.len() == MAX_DOUBTED;
        if has_run_on && self.behind.iter().any(is_between) {
            let restarted = mem::take(&mut self.behind);
            self.finish(out);
            out(Ordered::Restart { from: self.newest.unwrap_or(to), to });
            *self = Self::new(self.horizon_s);
            for sample in restarted {
                self.push(sample, out);
            }
        }
    }

    fn accept(&mut self, sample: Sample, out: &mut impl FnMut(Ordered)) {
        let time = sample.time;
        if time < self.floor {
            return out(Ordered::Late(sample));
        }
        let place = match self.waiting.back() {
            Some(last) if order(last, &sample).is_gt() => {
                self.waiting.partition_point(|waiting| order(waiting, &sample).is_le())
            }
            _ => self.waiting.len(),
        };
        let before = self.waiting.range(..place).rev().take(MAX_COMPARED);
        if before.take_while(|waiting| order(waiting, &sample).is_eq()).any(|twin| twin.reading == sample.reading) {
            return out(Ordered::Duplicate);
        }
        self.waiting.insert(place, sample);
        if self.newest < Some(time) {
            self.newest = Some(time);
            self.raise_floor(time.plus_seconds(-self.horizon_s), out);
        } else if self.waiting.len() > MAX_WAITING
            && let Some(oldest) = self.waiting.pop_front()
        {
            self.floor = oldest.time;
            out(Ordered::Sample(oldest));
        }
    }
}

/// By time, then ranges by anchor, then the IMU, so that the order of arrival leaves no trace.
fn order(a: &Sample, b: &Sample) -> Ordering {
    a.time.cmp(&b.time).then_with(|| match (&a.reading, &b.reading) {
        (Reading::Range(a), Reading::Range(b)) => a.anchor.cmp(&b.anchor),
        _ => is_range(b).cmp(&is_range(a)),
    })
}
