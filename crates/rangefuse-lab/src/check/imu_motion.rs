//! Compares the IMU's acceleration with that of a track made from ranges alone, at a range of time shifts.

use std::sync::Arc;

use rangefuse_core::{
    Estimate, Imu, Sample, Site, Smoother, Status, Timestamp, Vec2,
    baselines::{BaselineKind, BaselineSmoother, level_accelerations_mps2},
    nalgebra::Complex,
};

use super::{Code, Finding};

const TICK_S: f64 = 0.05;
/// The start of a long recording is enough.
const COMPARED_S: f64 = 600.0;
/// Both accelerations are averaged over a triangle this many ticks to each side, which hides gait and range noise.
const HALF_WIDTH: usize = 12;
/// The IMU's yaw and tilt errors are taken as constant over this many ticks.
const BLOCK: usize = 160;
const MAX_SHIFT_S: f64 = 30.0;
const MAX_SHIFT: usize = (MAX_SHIFT_S / TICK_S) as usize;
/// A position less sure than this has an acceleration that is mostly error.
const SHARP_M: f64 = 0.5;
/// Below this acceleration, the track's is mostly range noise and tells nothing.
const LIVELY_MPS2: f64 = 0.2;
/// Unrelated accelerations correlate this well on average, since each block picks its yaw, and scatter this much in
/// one block. An IMU follows the tag when it beats that by `HELPFUL_SIGMAS`; the best of many shifts needs more.
const CHANCE: f64 = 0.35;
const CHANCE_SIGMA: f64 = 0.2;
const HELPFUL_SIGMAS: f64 = 3.0;
const SHIFTED_SIGMAS: f64 = 4.5;
/// A shift is believed when it leaves less than this share of what the correlation lacks of 1.
const SHIFTED_LACK: f64 = 0.9;
/// Smaller shifts are within the delays of the two measurements.
const LEAST_SHIFT_S: f64 = 0.175;
/// An IMU that covers less of the ranges' time than this has stopped.
const COVERED_SHARE: f64 = 0.75;

type Series = Vec<Option<Complex<f64>>>;

pub(super) fn inspect(
    imu: &[(Timestamp, &Imu)],
    ranges: &[&Sample],
    site: Option<&Site>,
    height_m: Option<f64>,
    unchecked: &mut Vec<String>,
) -> Option<Finding> {
    let (start, end) = (ranges.first()?.time, ranges.last()?.time);
    let (imu_start, imu_end) = (imu.first()?.0, imu.last()?.0);
    let unhelpful = |evidence: String, mend| {
        Some(Finding::new(Code::ImuUnhelpful, format!("{evidence}, so it cannot help the track. {mend}")))
    };
    if imu.len() > HALF_WIDTH && imu.iter().all(|(_, other)| other.acc_body_mps2 == imu[0].1.acc_body_mps2) {
        return unhelpful(
            "The IMU's acceleration never changes".to_owned(),
            "Check its wiring and that it is switched on.",
        );
    }
    let (late_start_s, late_end_s) = (imu_start.seconds_since(start), imu_end.seconds_since(end));
    if late_start_s.min(late_end_s) > MAX_SHIFT_S
        || late_start_s.max(late_end_s) < -MAX_SHIFT_S
        || imu_start > end
        || imu_end < start
    {
        let message = format!(
            "The IMU's times run from {imu_start} s to {imu_end} s and the ranges' from {start} s to {end} s, so they \
             seem to be on different clocks. Stamp both with one clock, or add about {:.1} s to the IMU's times.",
            -late_start_s
        );
        return Some(Finding::new(Code::ClockOffset, message));
    }
    let compared = site.and_then(|site| Accelerations::new(imu, ranges, site, height_m)?.judge());
    if compared.is_none() {
        unchecked.push(
            "The IMU was not compared with the motion: that needs anchor positions, a gyro or an attitude, and 20 s of \
             good track with turns or changes of speed."
.to_owned(),
        );
    }
    compared.flatten().or_else(|| {
        let second = |time: Timestamp| time.seconds_since(start).floor();
        let seconds: Vec<_> =
            ranges.chunk_by(|a, b| second(a.time) == second(b.time)).map(|within| within[0].time).collect();
        let has_imu = |time: &&Timestamp| {
            let next = imu.partition_point(|sample| sample.0.seconds_since(**time) < -1.0);
            imu.get(next).is_some_and(|sample| sample.0.seconds_since(**time) <= 1.0)
        };
        let share = seconds.iter().filter(has_imu).count() as f64 / seconds.len() as f64;
        let evidence = format!(
            "The IMU is missing for {:.0}% of the time, with its last sample at {:.0} s",
            100.0 * (1.0 - share),
            imu_end.seconds()
        );
        unhelpful(evidence, "Check its connection and its logger.").filter(|_| share < COVERED_SHARE)
    })
}

struct Accelerations {
    of_track: Series,
    /// It starts `MAX_SHIFT` ticks earlier, and ends as much later.
    of_imu: Series,
}

impl Accelerations {
    fn new(imu: &[(Timestamp, &Imu)], ranges: &[&Sample], site: &Site, height_m: Option<f64>) -> Option<Self> {
        let start = ranges[0].time;
        let samples: Vec<_> = ranges
            .iter()
            .take_while(|sample| sample.time.seconds_since(start) <= COMPARED_S)
            .map(|&sample| sample.clone())
            .collect();
        let ticks = (samples.last()?.time.seconds_since(start) / TICK_S) as usize;
        let times: Vec<_> = (0..ticks).map(|tick| start.plus_seconds(tick as f64 * TICK_S)).collect();
        let track = BaselineSmoother::new(Arc::new(site.clone()), height_m, BaselineKind::Ekf).smooth(&samples, &times);
        let is_sharp =
            |row: &Estimate| row.status == Status::Tracking && row.xy_covariance_m2.trace() <= SHARP_M * SHARP_M;
        let positions_m: Series = track.iter().map(|row| is_sharp(row).then(|| complex(row.xy_site_m))).collect();
        // The second difference of a position is its acceleration averaged over a triangle.
        let bend = |tick: usize| {
            let [before, at, after] =
                [tick.checked_sub(HALF_WIDTH)?, tick, tick + HALF_WIDTH].map(|tick| *positions_m.get(tick)?);
            Some((before? + after? - at? * 2.0) / (HALF_WIDTH as f64 * TICK_S).powi(2))
        };
        let of_track: Series = (0..ticks).map(bend).collect();

        let level = level_accelerations_mps2(
            imu.iter().copied().take_while(|sample| sample.0.seconds_since(start) <= COMPARED_S + MAX_SHIFT_S),
        );
        let of_imu: Series = (0..ticks + 2 * MAX_SHIFT)
            .map(|tick| triangle_mean(&level, start.plus_seconds((tick as f64 - MAX_SHIFT as f64) * TICK_S)))
            .collect();
        Some(Self { of_track, of_imu })
    }

    /// `None` if the motion is too little to tell.
    fn judge(&self) -> Option<Option<Finding>> {
        let at_shift = |shift: usize| Agreement::new(&self.of_track, &self.of_imu[shift..]);
        let seconds = |shift: usize| (shift as f64 - MAX_SHIFT as f64) * TICK_S;
        let unshifted = at_shift(MAX_SHIFT).unwrap_or_default();
        // Motion often repeats, so a longer shift must correlate better to be preferred.
        let merit = |(shift, at): &(usize, Agreement)| {
            (at.correlation - 1.05) * (1.0 + 0.15 * seconds(*shift).abs().max(1.0).ln())
        };
        let all = (0..=2 * MAX_SHIFT).filter_map(|shift| Some((shift, at_shift(shift)?)));
        let (shift, best) = all.max_by(|a, b| merit(a).total_cmp(&merit(b)))?;
        let mirror_image: Series = self.of_track.iter().map(|mps2| Some(mps2.as_ref()?.conj())).collect();
        let mirrored = Agreement::new(&mirror_image, &self.of_imu[MAX_SHIFT..]).unwrap_or_default();
        let (shift_s, was) = (seconds(shift), unshifted.correlation);
        let is_shifted = shift_s.abs() > LEAST_SHIFT_S && 1.0 - best.correlation < SHIFTED_LACK * (1.0 - was);
        let (code, message) = if mirrored.beats_chance(SHIFTED_SIGMAS)
            && mirrored.correlation > best.correlation.max(was + 0.15)
        {
            let message = format!(
                "The IMU follows the track's mirror image (correlation {:.2}) and not the track ({was:.2}). Check \
                 that the anchors' axes are right-handed with z up, that no two opposite anchors are swapped, and \
                 that the IMU's axes are right-handed.",
                mirrored.correlation
            );
            (Code::ImuUnhelpful, message)
        } else if is_shifted && best.beats_chance(if shift_s.abs() < 1.0 { HELPFUL_SIGMAS } else { SHIFTED_SIGMAS }) {
            let message = format!(
                "The IMU's clock is {:.2} s {} the ranges': shifting it raises the correlation of their accelerations \
                 from {was:.2} to {:.2}. Add {:.2} s to the IMU's times, or stamp both with one clock.",
                shift_s.abs(),
                if shift_s > 0.0 { "ahead of" } else { "behind" },
                best.correlation,
                -shift_s
            );
            (Code::ClockOffset, message)
        } else if unshifted.beats_chance(HELPFUL_SIGMAS) {
            return Some(None);
        } else if best.track_mps2 >= LIVELY_MPS2 {
            let message = format!(
                "The IMU's acceleration follows the tag's no better than chance (correlation {was:.2}), so it cannot \
                 help the track. Check that it is fixed to the tag, and that the accelerometer and gyro share their \
                 axes."
            );
            (Code::ImuUnhelpful, message)
        } else {
            return None;
        };
        Some(Some(Finding::new(code, message)))
    }
}

fn complex(xy: Vec2) -> Complex<f64> {
    Complex::new(xy.x, xy.y)
}

fn triangle_mean(level: &[(Timestamp, Vec2)], time: Timestamp) -> Option<Complex<f64>> {
    let half_s = HALF_WIDTH as f64 * TICK_S;
    let near = &level[level.partition_point(|sample| sample.0.seconds_since(time) <= -half_s)..];
    let weighted = near
        .iter()
        .map(|(at, mps2)| (1.0 - at.seconds_since(time).abs() / half_s, mps2))
        .take_while(|(weight, _)| *weight > 0.0);
    let (total, sum) =
        weighted.fold((0.0, Vec2::zeros()), |(total, sum), (weight, mps2)| (total + weight, sum + mps2 * weight));
    (total >= 1.0).then(|| complex(sum / total))
}

/// How two accelerations agree, with each block free to have its own yaw and mean.
#[derive(Default)]
struct Agreement {
    correlation: f64,
    /// Root mean square.
    track_mps2: f64,
    blocks: f64,
}

impl Agreement {
    /// `None` unless the IMU's `b` overlaps two blocks and a third of the track's `a`.
    fn new(a: &[Option<Complex<f64>>], b: &[Option<Complex<f64>>]) -> Option<Self> {
        let (mut shared, mut possible, mut power, mut count) = (0.0, 0.0, 0.0, 0.0);
        for (a, b) in a.chunks(BLOCK).zip(b.chunks(BLOCK)) {
            let pairs = || a.iter().zip(b).filter_map(|(a, b)| a.zip(*b));
            let size = pairs().count() as f64;
            if size >= BLOCK as f64 / 2.0 {
                let (mean_a, mean_b) = pairs().fold(Default::default(), |sum: (Complex<f64>, Complex<f64>), (a, b)| {
                    (sum.0 + a / size, sum.1 + b / size)
                });
                let centred = || pairs().map(|(a, b)| (a - mean_a, b - mean_b));
                let (power_a, power_b) =
                    centred().fold((0.0, 0.0), |sum, (a, b)| (sum.0 + a.norm_sqr(), sum.1 + b.norm_sqr()));
                shared += centred().map(|(a, b)| a * b.conj()).sum::<Complex<f64>>().norm_sqr().sqrt();
                (possible, power, count) = (possible + (power_a * power_b).sqrt(), power + power_a, count + size);
            }
        }
        (count >= (2 * BLOCK).max(a.len() / 3) as f64 && possible > 0.0).then(|| Self {
            correlation: shared / possible,
            track_mps2: (power / count).sqrt(),
            blocks: count / BLOCK as f64,
        })
    }

    fn beats_chance(&self, sigmas: f64) -> bool {
        self.correlation > (CHANCE + sigmas * CHANCE_SIGMA / self.blocks.sqrt()).clamp(0.45, 0.9)
    }
}
