//! A tag's radio: when it ranges to which anchor, what it loses, and how it reports the rest.

use rangefuse_core::{Range, Vec3};

use super::{
    Powers, Radio,
    channel::{Arrival, Channel, Path, Surroundings, decibels, linear},
    noise::{Seed, Stream},
    obstacles::Sight,
    six_decimals,
    trajectory::Pose,
};

/// What a simulated range is made of: `distance_m + bias_m + excess_m` and white noise, unless it is held or wild.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RangeLabel {
    /// Where the tag's antenna was at the range's time.
    pub antenna_site_m: Vec3,
    /// From there to the anchor's stated position.
    pub distance_m: f64,
    /// The slow error that a clear link has too: offsets, patterns, multipath, survey error and the device's lag.
    pub bias_m: f64,
    /// What obstacles and reflections add; never negative.
    pub excess_m: f64,
    pub noise_sigma_m: f64,
    /// Whether the excess is above [`RangeLabel::BLOCKED_M`].
    pub blocked: bool,
    /// A repeat of the link's last range, whose bias and excess it keeps.
    pub held: bool,
    /// A glitch that has nothing to do with the distance.
    pub wild: bool,
}

impl RangeLabel {
    pub const BLOCKED_M: f64 = 0.1;
}

/// Silences of random length at random times.
struct Outages {
    from_s: f64,
    until_s: f64,
}

impl Outages {
    fn new(time_s: f64) -> Self {
        Self { from_s: time_s, until_s: time_s }
    }

    fn covers(&mut self, time_s: f64, per_min: f64, mean_s: f64, random: &mut Stream) -> bool {
        while per_min > 0.0 && time_s >= self.until_s {
            self.from_s = self.until_s + random.exponential(60.0 / per_min);
            self.until_s = self.from_s + random.exponential(mean_s);
        }
        (self.from_s..self.until_s).contains(&time_s)
    }
}

struct Report {
    time_s: f64,
    range: Range,
    label: RangeLabel,
    /// The device's running means of the clear range, the excess and the noise.
    parts_m: Vec3,
}

struct Link {
    path: Path,
    outages: Outages,
    last: Option<Report>,
    answered_last_cycle: bool,
}

pub(super) struct Ranger {
    radio: Radio,
    channel: Channel,
    random: Stream,
    clock: Stream,
    /// To the anchors heard, in the site's order.
    links: Vec<Link>,
    /// Where the tag was when they were chosen.
    chosen_at_m: Option<Vec3>,
    blackouts: Outages,
    /// The share of a cycle by which this tag's cycles start late.
    phase: f64,
    cycle: u64,
    lateness: f64,
    slot: usize,
    /// Whether this cycle only repeats the last, and how far the device is towards a fresh one.
    repeating: bool,
    freshness: f64,
}

impl Ranger {
    /// Anchors and obstacles are looked up again after the tag has moved so far.
    const SLACK_M: f64 = 1.0;

    pub fn new(radio: Radio, channel: Channel, phase: f64, seed: Seed) -> Self {
        Self {
            radio,
            channel,
            random: seed.of("ranges").stream(),
            clock: seed.of("cycles").stream(),
            links: Vec::new(),
            chosen_at_m: None,
            blackouts: Outages::new(0.0),
            phase,
            cycle: 0,
            lateness: 0.0,
            slot: 0,
            repeating: false,
            freshness: 0.0,
        }
    }

    /// When the next exchange is due.
    pub fn due_s(&self) -> f64 {
        let within = self.radio.stagger * self.slot as f64 / self.links.len().max(1) as f64;
        // A late cycle hurries, so that it ends before the next can begin.
        (self.cycle as f64 + self.phase + self.lateness + (1.0 - self.lateness) * within) / self.radio.rate_hz
    }

    /// Makes the exchange that is due, and moves on to the next.
    pub fn range(&mut self, time_s: f64, pose: &Pose, around: &mut Surroundings) -> Option<(Range, RangeLabel)> {
        if self.slot == 0 {
            self.begin_cycle(time_s, pose.antenna_site_m, around);
        }
        let report = self.report(time_s, pose, around);
        self.slot = (self.slot + 1) % self.links.len();
        if self.slot == 0 {
            self.cycle += 1;
            self.lateness = self.clock.uniform(0.0, 0.99 * self.radio.timing_jitter);
        }
        report
    }

    fn begin_cycle(&mut self, time_s: f64, antenna_m: Vec3, around: &Surroundings) {
        // A device that is read faster than it measures repeats itself at an almost even beat.
        self.freshness +=
            1.0 - self.radio.repeat_share * self.clock.uniform(0.9, 1.1).min(1.0 / self.radio.repeat_share);
        self.repeating = self.cycle > 0 && self.freshness < 1.0;
        self.freshness %= 1.0;
        // Within one slow cycle a tag can leave the slack, so half of it is kept in hand.
        if self.chosen_at_m.is_none_or(|at_m| (at_m - antenna_m).norm() > 0.5 * Self::SLACK_M) {
            self.chosen_at_m = Some(antenna_m);
            self.choose_anchors(time_s, antenna_m, around);
        }
    }

    fn choose_anchors(&mut self, time_s: f64, antenna_m: Vec3, around: &Surroundings) {
        let stations = around.stations;
        if self.links.is_empty() || stations.len() > self.radio.heard {
            let squares = stations.iter().map(|station| (station.position_m - antenna_m).norm_squared().to_bits());
            let mut nearest: Vec<_> = squares.zip(0..).collect();
            let heard = self.radio.heard.min(stations.len());
            nearest.select_nth_unstable(heard - 1);
            nearest.truncate(heard);
            nearest.sort_unstable_by_key(|&(_, station)| station);
            self.links.retain(|link| nearest.binary_search_by_key(&link.path.station, |near| near.1).is_ok());
            for (place, &(_, station)) in nearest.iter().enumerate() {
                if self.links.get(place).is_none_or(|link| link.path.station != station) {
                    let (path, outages) = (Path::new(station, time_s, &mut self.random), Outages::new(time_s));
                    self.links.insert(place, Link { path, outages, last: None, answered_last_cycle: false });
                }
            }
        }
        for Link { path, .. } in &mut self.links {
            let sight = Sight::new(antenna_m, stations[path.station].position_m);
            path.nearby.clear();
            path.nearby
                .extend((0..around.obstacles.len()).filter(|&i| around.obstacles[i].may_shade(&sight, Self::SLACK_M)));
        }
    }

    fn report(&mut self, time_s: f64, pose: &Pose, around: &mut Surroundings) -> Option<(Range, RangeLabel)> {
        let (radio, random, link) = (&self.radio, &mut self.random, &mut self.links[self.slot]);
        if self.blackouts.covers(time_s, radio.blackouts_per_min, radio.dropout_s, random) {
            return None;
        }
        let station = &around.stations[link.path.station];
        let (antenna_site_m, distance_m) = (pose.antenna_site_m, (station.stated_m - pose.antenna_site_m).norm());
        if !self.repeating {
            let lost = link.outages.covers(time_s, radio.dropouts_per_min, radio.dropout_s, random)
                || random.chance(radio.loss_share);
            let arrival = if lost { None } else { self.channel.exchange(time_s, pose, &mut link.path, around, random) };
            link.answered_last_cycle = arrival.is_some();
            if let Some(arrival) = arrival {
                let (parts_m, noise_sigma_m) = smoothed_parts(radio, &arrival, time_s, link.last.as_ref(), random);
                let wild = random.chance(radio.outlier_share);
                let range_m = if wild { wild_range_m(distance_m, random) } else { parts_m.sum() };
                let (rx_power_dbm, fp_power_dbm) = reported_powers(radio, &arrival, random);
                let range_m = rounded(range_m, radio.step_m).max(radio.step_m);
                let range = Range { anchor: station.id.clone(), range_m, rx_power_dbm, fp_power_dbm };
                let label = RangeLabel {
                    antenna_site_m,
                    distance_m,
                    bias_m: parts_m.x - distance_m,
                    excess_m: parts_m.y,
                    noise_sigma_m,
                    blocked: parts_m.y > RangeLabel::BLOCKED_M,
                    held: false,
                    wild,
                };
                link.last = Some(Report { time_s, range: range.clone(), label, parts_m });
                return Some((range, label));
            }
        }
        let last = link.last.as_ref().filter(|last| link.answered_last_cycle || time_s - last.time_s < radio.hold_s)?;
        Some((last.range.clone(), RangeLabel { antenna_site_m, distance_m, held: true, ..last.label }))
    }
}

/// The parts of the range after the device's running mean, and the σ of the noise among them.
fn smoothed_parts(
    radio: &Radio,
    new: &Arrival,
    time_s: f64,
    last: Option<&Report>,
    random: &mut Stream,
) -> (Vec3, f64) {
    /// The mean starts again after so many cycles of silence.
    const MEMORY_CYCLES: f64 = 10.0;
    let sigma_m = radio.noise_m * new.roughness;
    let parts_m = Vec3::new(new.clear_m, new.excess_m, sigma_m * random.normal());
    match last.filter(|last| radio.smoothing > 0.0 && (time_s - last.time_s) * radio.rate_hz < MEMORY_CYCLES) {
        Some(last) => {
            let kept = radio.smoothing;
            (parts_m.lerp(&last.parts_m, kept), (kept * last.label.noise_sigma_m).hypot((1.0 - kept) * sigma_m))
        }
        None => (parts_m, sigma_m),
    }
}

fn wild_range_m(distance_m: f64, random: &mut Stream) -> f64 {
    if random.chance(0.5) {
        distance_m * random.uniform(0.02, 0.95)
    } else {
        distance_m + random.log_uniform(1.0, 150.0)
    }
}

fn rounded(value: f64, step: f64) -> f64 {
    six_decimals((value / step).round() * step)
}

/// The total and the first-path power, each levelling off at the device's ceiling.
fn reported_powers(radio: &Radio, arrival: &Arrival, random: &mut Stream) -> (Option<f64>, Option<f64>) {
    // Drawn whatever is reported, so that the choice of powers leaves the ranges alone.
    let (shared_db, own_db) = (radio.power_noise_db * random.normal(), radio.power_noise_db * random.normal());
    if radio.powers == Powers::None {
        return (None, None);
    }
    let ceiling = linear(radio.power_ceiling_dbm - radio.power_at_1m_dbm);
    let report = |power: f64, shift_db: f64| {
        rounded(
            radio.power_ceiling_dbm - radio.power_slope * decibels(1.0 + ceiling / power) + shift_db,
            radio.power_step_db,
        )
    };
    let first_shift_db = 0.6 * shared_db + 0.8 * arrival.roughness * own_db - radio.power_gap_db;
    (
        (radio.powers != Powers::Fp).then(|| report(arrival.total_power, 0.6 * shared_db)),
        (radio.powers != Powers::Rx).then(|| report(0.6 * arrival.first_power, first_shift_db)),
    )
}
