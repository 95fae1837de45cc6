//! The tables of a scene that describe its radios, their errors and its IMUs.

use std::ops::RangeInclusive;

use super::limits::{numbers, table};

const SHARE: RangeInclusive<f64> = 0.0..=1.0;
const SIGMA_M: RangeInclusive<f64> = 0.0..=10.0;
const SIGNED_M: RangeInclusive<f64> = -10.0..=10.0;
const LENGTH_M: RangeInclusive<f64> = 0.05..=1000.0;
const LEVEL_DB: RangeInclusive<f64> = -200.0..=200.0;

/// Which powers come with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Powers {
    None,
    Rx,
    Fp,
    Both,
}

table! {
    /// How the devices measure and report.
    Radio {
        /// Cycles a second; each ranges to every anchor heard.
        rate_hz: f64 = 10.0, 0.01..=1000.0;
        /// The share of a cycle over which its ranges are spread; at 0 they have one time.
        stagger: f64 = 0.0, SHARE;
        /// A cycle starts late by up to this share of its length.
        timing_jitter: f64 = 0.02, SHARE;
        /// A tag ranges to this many of the nearest anchors.
        heard: usize = 8, 1.0..=256.0;
        /// How much older a range is than its time says.
        latency_s: f64 = 0.0, 0.0..=1.0;
        /// The σ of a clear link's white noise.
        noise_m: f64 = 0.025, SIGMA_M;
        /// Ranges are rounded to this.
        step_m: f64 = 0.001, 1e-6..=10.0;
        /// The weight of the previous range in the device's own running mean.
        smoothing: f64 = 0.0, 0.0..=0.99;
        /// The share of cycles that only repeat the one before.
        repeat_share: f64 = 0.0, 0.0..=0.99;
        /// For so long after a link's last range, a lost one is reported as that value again.
        hold_s: f64 = 0.0, 0.0..=1e7;
        /// The share of ranges lost for no reason.
        loss_share: f64 = 0.01, SHARE;
        /// Spells in which one link is silent, a minute and link.
        dropouts_per_min: f64 = 0.0, 0.0..=600.0;
        /// Spells in which all of a tag's links are silent, a minute.
        blackouts_per_min: f64 = 0.0, 0.0..=600.0;
        /// The mean length of either spell.
        dropout_s: f64 = 1.0, 0.0..=1e6;
        /// The share of ranges that are wrong by metres, either way.
        outlier_share: f64 = 0.0, SHARE;
        /// Where a clear link fades out.
        reach_m: f64 = 150.0, 1.0..=1e5;
        powers: Powers = Powers::Both;
        /// The direct path's power at 1 m.
        power_at_1m_dbm: f64 = -60.0, LEVEL_DB;
        /// Reported powers level off here.
        power_ceiling_dbm: f64 = -78.5, LEVEL_DB;
        /// How many dB a reported power falls for each true one, below that.
        power_slope: f64 = 0.85, 0.0..=10.0;
        /// How far `fp_power` lies below `rx_power` without any multipath.
        power_gap_db: f64 = 2.0, -50.0..=50.0;
        power_noise_db: f64 = 0.6, 0.0..=20.0;
        power_step_db: f64 = 0.01, 1e-6..=20.0;
    }
}

table! {
    /// The slow errors of a clear link.
    Bias {
        /// Added to all ranges.
        common_m: f64 = 0.1, SIGNED_M;
        /// The σ of each anchor's own offset.
        anchor_sigma_m: f64 = 0.06, SIGMA_M;
        /// The σ of each tag's own offset.
        tag_sigma_m: f64 = 0.02, SIGMA_M;
        /// The σ of each coordinate of an anchor about the stated one.
        survey_sigma_m: f64 = 0.01, SIGMA_M;
        /// Added for each metre of distance.
        scale: f64 = 0.0, -0.5..=0.5;
        /// Added for each tenfold of distance beyond 5 m, and taken off nearer by.
        per_decade_m: f64 = 0.15, SIGNED_M;
        /// Added close to an anchor; half of it is left at 3 m.
        short_range_m: f64 = 0.0, SIGNED_M;
        /// Added for each dB by which multipath strengthens the first path.
        per_db_m: f64 = 0.005, -1.0..=1.0;
        /// The σ over the bearings seen from a tag.
        tag_pattern_m: f64 = 0.03, SIGMA_M;
        /// The σ over the bearings seen from an anchor.
        anchor_pattern_m: f64 = 0.02, SIGMA_M;
        /// Added straight above or below an anchor.
        elevation_m: f64 = 0.0, SIGNED_M;
        /// The σ of the part that depends on the place.
        multipath_m: f64 = 0.04, SIGMA_M;
        /// The distance over which most of that part changes.
        multipath_length_m: f64 = 1.0, LENGTH_M;
        /// The share of its variance that changes within a hand's breadth instead.
        multipath_fine_share: f64 = 0.3, SHARE;
        /// The σ of a link's drift in time.
        drift_m: f64 = 0.01, SIGMA_M;
        drift_s: f64 = 30.0, 0.01..=1e7;
    }
}

table! {
    /// How the site weakens, hides and reflects a signal.
    Propagation {
        /// The σ of the first path's power from place to place.
        fading_db: f64 = 3.0, 0.0..=20.0;
        /// How far all reflections together lie below the direct path at 1 m. They fall off more slowly.
        reflections_db: f64 = 9.0, -20.0..=100.0;
        /// A direct path this far below the reflections is missed, and a reflection is measured in its place.
        margin_db: f64 = 12.0, 0.0..=100.0;
        /// The median detour of that reflection on a link of 5 m.
        echo_m: f64 = 0.5, 0.0..=100.0;
        /// The σ of the detour's logarithm.
        echo_spread: f64 = 0.6, 0.0..=2.0;
        /// Roughly the share of the floor that things not in the scene hide from each anchor.
        clutter_share: f64 = 0.02, 0.0..=0.95;
        /// The size of their shadows.
        clutter_length_m: f64 = 3.0, LENGTH_M;
        clutter_loss_db: f64 = 12.0, 0.0..=200.0;
        clutter_delay_m: f64 = 0.15, 0.0..=100.0;
        person_loss_db: f64 = 14.0, 0.0..=200.0;
        person_delay_m: f64 = 0.15, 0.0..=100.0;
    }
}

table! {
    /// Each sample is the value at one instant, so a slow rate aliases the gait as real devices do.
    ImuDevice {
        rate_hz: f64 = 100.0, 0.1..=2000.0;
        /// A sample is taken late by up to this share of the period.
        timing_jitter: f64 = 0.02, SHARE;
        gyro: bool = true;
        /// Whether it reports a heading and a quaternion of its own.
        attitude: bool = false;
        /// Roll, pitch and yaw from the carrier's forward, left and up.
        #[serde(deserialize_with = "numbers")]
        mounting_deg: [f64; 3] = [0.0; 3], -360.0..=360.0;
        /// The σ of one sample, as are the next three.
        acc_noise_mps2: f64 = 0.02, 0.0..=10.0;
        gyro_noise_radps: f64 = 0.002, 0.0..=1.0;
        /// Further noise while under way.
        acc_vibration_mps2: f64 = 0.08, 0.0..=20.0;
        gyro_vibration_radps: f64 = 0.008, 0.0..=2.0;
        /// The σ of each axis's bias. A further fifth of it drifts over minutes.
        acc_bias_mps2: f64 = 0.06, 0.0..=10.0;
        gyro_bias_radps: f64 = 0.003, 0.0..=1.0;
        /// The σ of each axis's gain.
        gain_sigma: f64 = 0.004, 0.0..=0.2;
        /// The σ of the slow error of its own heading.
        heading_sigma_deg: f64 = 3.0, 0.0..=180.0;
    }
}
