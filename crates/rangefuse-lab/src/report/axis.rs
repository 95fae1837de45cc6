//! Scales from values to shares of a chart's side, with round ticks.

use rangefuse_core::Timestamp;

/// Keeps scales finite whatever a track holds.
const LARGEST: f64 = 1e12;

pub(super) struct Tick {
    pub share: f64,
    pub label: String,
}

#[derive(Clone, Copy)]
pub(super) struct Linear {
    low: f64,
    high: f64,
}

impl Linear {
    pub fn new(low: f64, high: f64) -> Self {
        let low = low.clamp(-LARGEST, LARGEST);
        Self { low, high: high.min(2.0 * LARGEST).max(low + 0.01) }
    }

    pub fn span(self) -> f64 {
        self.high - self.low
    }

    pub fn share(self, value: f64) -> f64 {
        (value - self.low) / self.span()
    }

    /// A tick at each multiple of `step`.
    pub fn ticks(self, step: f64) -> Vec<Tick> {
        let decimals = (-step.log10()).ceil().max(0.0) as usize;
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        let tick = |value: f64| Tick { share: self.share(value), label: format!("{value:.decimals$}") };
        multiples.map(|multiple| tick(multiple as f64 * step)).collect()
    }
}

/// The smallest of 1, 2 or 5 times a power of ten that is at least `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

/// Square-root scale from zero, on which centimetres stay readable beside a peak of metres.
pub(super) struct SquareRoot {
    high: f64,
}

impl SquareRoot {
    const LEAST_TICK_SHARE: f64 = 0.1;

    pub fn new(high: f64) -> Self {
        Self { high: high.clamp(0.01, LARGEST) }
    }

    pub fn share(&self, value: f64) -> f64 {
        (value / self.high).sqrt()
    }

    pub fn ticks(&self) -> Vec<Tick> {
        let mut ticks = vec![Tick { share: 0.0, label: "0".to_owned() }];
        loop {
            let least_share = ticks[ticks.len() - 1].share + Self::LEAST_TICK_SHARE;
            let value = round_step(least_share * least_share * self.high);
            if value > self.high {
                return ticks;
            }
            ticks.push(Tick { share: self.share(value), label: (value as f32).to_string() });
        }
    }
}

/// Time since the first compared position, in a unit that suits the length.
pub(super) struct TimeAxis {
    start: Timestamp,
    unit: &'static str,
    unit_s: f64,
    scale: Linear,
}

impl TimeAxis {
    pub fn new([start, end]: [Timestamp; 2]) -> Self {
        let span_s = end.seconds_since(start);
        let (unit, unit_s) = match span_s {
            ..600.0 => ("s", 1.0),
            ..14_400.0 => ("min", 60.0),
            _ => ("h", 3600.0),
        };
        Self { start, unit, unit_s, scale: Linear::new(0.0, span_s / unit_s) }
    }

    pub fn share(&self, time: Timestamp) -> f64 {
        self.scale.share(time.seconds_since(self.start) / self.unit_s)
    }

    /// Which of `slices` equal parts of the axis holds `time`.
    pub fn slice(&self, time: Timestamp, slices: usize) -> Option<usize> {
        let share = self.share(time);
        (0.0..=1.0).contains(&share).then(|| ((share * slices as f64) as usize).min(slices - 1))
    }

    /// How many of `slices` equal parts a stretch of time can touch.
    pub fn slices_in(&self, seconds: f64, slices: usize) -> usize {
        (seconds / self.unit_s / self.scale.span() * slices as f64).ceil() as usize
    }

    pub fn ticks(&self) -> Vec<Tick> {
        self.scale.ticks(round_step(self.scale.span() / 8.0))
    }

    pub fn title(&self) -> String {
        format!("time ({}) from t = {:.2}", self.unit, self.start.seconds())
    }
}
