//! Draws the radios, the errors and the IMU of a random site. `span_m` is the site's longer side.

use super::{Bias, Carrier, ImuDevice, Powers, Propagation, Radio, noise::Stream};

/// A value between `low` and `high` at the share `share` of sites, and zero at the others.
fn sometimes(share: f64, low: f64, high: f64, random: &mut Stream) -> f64 {
    if random.chance(share) { random.log_uniform(low, high) } else { 0.0 }
}

/// What a path gains by bending round a body or a column. In real rooms a weakened first path is seldom much later.
pub(super) fn detour_m(random: &mut Stream) -> f64 {
    random.log_uniform(0.005, 0.22)
}

pub(super) fn radio(span_m: f64, random: &mut Stream) -> Radio {
    let (slowest_hz, fastest_hz) = random.pick(&[(0.12, (1.0, 5.0)), (0.73, (5.0, 27.0)), (0.15, (27.0, 100.0))]);
    let reach_m = (30.0 + span_m) * random.log_uniform(0.8, 10.0);
    // Most devices report the DW1000's estimates, which level off near -80 dBm; others have a scale of their own.
    let ceiling_dbm = if random.chance(0.7) { random.uniform(-80.0, -77.0) } else { random.uniform(-85.0, -20.0) };
    let saturated_within_m = if random.chance(0.88) { span_m * random.log_uniform(0.25, 2.2) } else { 0.05 * span_m };
    Radio {
        rate_hz: random.log_uniform(slowest_hz, fastest_hz),
        stagger: random.pick(&[(0.5, 0.0), (0.15, 0.1), (0.1, 0.5), (0.25, 1.0)]),
        timing_jitter: random.log_uniform(0.002, 0.4),
        heard: random.pick(&[(0.08, 4), (0.22, 8), (0.7, 16)]),
        latency_s: sometimes(0.5, 0.003, 0.06, random),
        noise_m: if random.chance(0.07) { random.log_uniform(0.05, 0.2) } else { random.log_uniform(0.011, 0.042) },
        step_m: random.pick(&[(0.45, 0.001), (0.2, 0.004_69), (0.32, 0.01), (0.03, 0.1)]),
        smoothing: sometimes(0.15, 0.25, 0.8, random),
        repeat_share: sometimes(0.18, 0.1, 0.65, random),
        hold_s: sometimes(0.2, 0.2, 5.0, random),
        loss_share: sometimes(0.85, 0.002, 0.3, random),
        dropouts_per_min: sometimes(0.4, 0.1, 4.0, random),
        blackouts_per_min: sometimes(0.15, 0.2, 2.0, random),
        dropout_s: random.log_uniform(0.3, 4.0),
        outlier_share: sometimes(0.4, 1e-4, 0.015, random),
        reach_m,
        powers: random.pick(&[(0.45, Powers::None), (0.3, Powers::Both), (0.15, Powers::Fp), (0.1, Powers::Rx)]),
        power_at_1m_dbm: ceiling_dbm + 20.0 * saturated_within_m.log10(),
        power_ceiling_dbm: ceiling_dbm,
        power_slope: random.uniform(0.65, 1.1),
        power_gap_db: random.uniform(0.0, 3.0),
        power_noise_db: random.log_uniform(0.25, 1.3),
        power_step_db: random.pick(&[(0.7, 0.01), (0.15, 0.5), (0.15, 1.0)]),
    }
}

pub(super) fn bias(span_m: f64, random: &mut Stream) -> Bias {
    let (mean_m, sigma_m) = random.pick(&[(0.3, (0.0, 0.05)), (0.55, (0.1, 0.15)), (0.15, (0.2, 0.4))]);
    let scale_sigma = random.pick(&[(0.87, 0.001), (0.1, 0.008), (0.03, 0.04)]);
    Bias {
        common_m: mean_m + sigma_m * random.normal(),
        anchor_sigma_m: random.log_uniform(0.015, 0.14),
        tag_sigma_m: 0.0,
        survey_sigma_m: random.log_uniform(0.002, 0.03) * (1.0 + span_m / 40.0),
        scale: scale_sigma * random.normal(),
        // Some firmware corrects this curve.
        per_decade_m: if random.chance(0.8) { 0.16 + 0.06 * random.normal() } else { 0.04 * random.normal() },
        short_range_m: random.pick(&[(0.7, -1.0), (0.3, 1.0)]) * sometimes(0.3, 0.02, 0.12, random),
        // Reflections close behind the first path change its strength and its timing together; rooms have more.
        per_db_m: random.uniform(0.0, 0.036) / (1.0 + span_m / 50.0),
        tag_pattern_m: random.log_uniform(0.008, 0.07),
        anchor_pattern_m: random.log_uniform(0.008, 0.06),
        elevation_m: 0.04 + 0.08 * random.normal(),
        multipath_m: random.log_uniform(0.012, 0.07),
        multipath_length_m: random.log_uniform(0.3, 1.6) * (1.0 + span_m / 25.0),
        multipath_fine_share: random.uniform(0.12, 0.75) / (1.0 + span_m / 60.0),
        drift_m: random.log_uniform(0.003, 0.025),
        drift_s: random.log_uniform(3.0, 200.0),
    }
}

pub(super) fn propagation(span_m: f64, random: &mut Stream) -> Propagation {
    let indoors = Propagation {
        fading_db: random.uniform(2.0, 5.8),
        reflections_db: random.uniform(5.0, 15.0),
        margin_db: random.uniform(8.0, 18.0),
        echo_m: random.log_uniform(0.22, 0.9 + 0.14 * span_m.min(30.0)),
        echo_spread: random.uniform(0.35, 1.1),
        clutter_share: sometimes(0.85, 0.015, 0.5, random),
        clutter_length_m: random.log_uniform(0.08, 0.35) * span_m.max(6.0).powf(0.9),
        clutter_loss_db: random.uniform(2.0, 22.0),
        clutter_delay_m: detour_m(random),
        person_loss_db: random.uniform(7.0, 20.0),
        person_delay_m: detour_m(random),
    };
    if !random.chance((span_m / 120.0).min(0.9)) {
        return indoors;
    }
    // Outdoors, reflections are few and far away, and buildings and trees hide anchors altogether.
    Propagation {
        reflections_db: random.uniform(17.0, 32.0),
        echo_m: random.log_uniform(0.4, 4.0),
        echo_spread: random.uniform(0.7, 1.4),
        clutter_share: if random.chance(0.8) { random.uniform(0.1, 0.65) } else { 0.01 },
        clutter_loss_db: random.uniform(10.0, 42.0),
        clutter_delay_m: random.log_uniform(0.04, 0.7),
        ..indoors
    }
}

pub(super) fn imu(carrier: Carrier, random: &mut Stream) -> ImuDevice {
    let slow = random.chance(0.2);
    let shaking = if matches!(carrier, Carrier::Robot | Carrier::Drone) { 4.0 } else { 1.0 };
    let square = random.chance(0.6);
    let mut angle_deg = || {
        let angle_deg = random.uniform(-180.0, 180.0);
        if square { 90.0 * (angle_deg / 90.0).round() + 2.0 * random.normal() } else { angle_deg }
    };
    ImuDevice {
        mounting_deg: [angle_deg(), angle_deg(), angle_deg()],
        rate_hz: if slow { random.log_uniform(9.0, 40.0) } else { random.log_uniform(40.0, 200.0) },
        timing_jitter: random.log_uniform(0.005, 0.9),
        gyro: random.chance(if slow { 0.5 } else { 0.92 }),
        attitude: random.chance(0.15),
        acc_noise_mps2: random.log_uniform(0.008, 0.06),
        gyro_noise_radps: random.log_uniform(0.0007, 0.006),
        acc_vibration_mps2: shaking * random.log_uniform(0.02, 0.3),
        gyro_vibration_radps: random.log_uniform(0.003, 0.03),
        acc_bias_mps2: random.log_uniform(0.015, 0.3),
        gyro_bias_radps: random.log_uniform(0.0003, 0.015),
        gain_sigma: random.log_uniform(0.001, 0.02),
        heading_sigma_deg: random.log_uniform(1.0, 15.0),
    }
}
