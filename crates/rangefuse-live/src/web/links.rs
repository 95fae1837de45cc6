//! How one tag's links have fared over the last few seconds of its own clock.

use rangefuse_core::{AnchorId, LinkReport, Range, Timestamp};
use serde::Serialize;

/// Rate and loss are counted over this long, and over at least as many cycles.
const WINDOW_S: f64 = 3.0;
const WINDOW_CYCLES: u32 = 5;
/// A link that is silent for this many windows is out of reach.
const SILENT_WINDOWS: u8 = 10;
/// The weight of one range in the chance that its link is blocked.
const BLOCKED_GAIN: f64 = 0.3;

#[derive(Default)]
pub(super) struct Links {
    pub all: Vec<Link>,
    window_start: Option<Timestamp>,
    cycles: u32,
}

#[derive(Default, Serialize)]
pub(super) struct Link {
    #[serde(skip)]
    pub anchor: AnchorId,
    range: Option<f64>,
    rate: Option<f64>,
    /// The share of the tag's ranging cycles with no good range on this link.
    loss: Option<f64>,
    blocked: f64,
    #[serde(skip)]
    good_ranges: u32,
    #[serde(skip)]
    is_in_cycle: bool,
    #[serde(skip)]
    silent_windows: u8,
}

impl Link {
    pub fn is_blocked(&self) -> bool {
        self.blocked > 0.5 && self.silent_windows == 0
    }
}

impl Links {
    pub fn add(&mut self, report: &LinkReport) {
        let index = self.all.iter().position(|link| link.anchor == report.anchor).unwrap_or_else(|| {
            self.all.push(Link { anchor: report.anchor.clone(), ..Link::default() });
            self.all.len() - 1
        });
        let start = *self.window_start.get_or_insert(report.time);
        // A cycle ends when an anchor answers again.
        let has_cycle_ended = self.all[index].is_in_cycle;
        if has_cycle_ended {
            self.all.iter_mut().for_each(|link| link.is_in_cycle = false);
            self.cycles += 1;
        }
        let span_s = report.time.seconds_since(start);
        let has_window_ended = has_cycle_ended && span_s.abs() >= WINDOW_S && self.cycles >= WINDOW_CYCLES;
        if has_window_ended {
            self.end_window(span_s);
            self.window_start = Some(report.time);
        }
        let link = &mut self.all[index];
        link.is_in_cycle = true;
        if !Range::new(AnchorId::default(), report.range_m).is_failed() {
            link.good_ranges += 1;
            (link.range, link.silent_windows) = (Some(report.range_m), 0);
            link.blocked += BLOCKED_GAIN * (report.nlos_probability.unwrap_or(0.0) - link.blocked);
        }
        if has_window_ended {
            self.all.retain(|link| link.silent_windows < SILENT_WINDOWS);
        }
    }

    /// A negative span is a clock that restarted, and says nothing.
    fn end_window(&mut self, span_s: f64) {
        let cycles = f64::from(std::mem::take(&mut self.cycles));
        for link in &mut self.all {
            let good_ranges = f64::from(std::mem::take(&mut link.good_ranges));
            link.silent_windows += u8::from(good_ranges == 0.0);
            if span_s > 0.0 {
                (link.rate, link.loss) = (Some(good_ranges / span_s), Some(1.0 - good_ranges / cycles));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_missing_and_failed_ranges_as_loss() {
        let mut links = Links::default();
        for cycle in 0..=60 {
            let time = Timestamp::from_nanos(cycle * 100_000_000);
            let ranges = [("A", Some(3.0)), ("B", (cycle % 2 == 0).then_some(4.0)), ("C", Some((cycle % 5) as f64))];
            for (anchor, range_m) in ranges {
                range_m.inspect(|&range_m| links.add(&LinkReport::unused(time, anchor.into(), range_m)));
            }
        }
        let figures: Vec<_> =
            links.all.iter().map(|link| (link.rate.unwrap(), (100.0 * link.loss.unwrap()).round())).collect();
        assert_eq!(figures, [(10.0, 0.0), (5.0, 50.0), (8.0, 20.0)]);
    }
}
