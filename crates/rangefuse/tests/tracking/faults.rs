//! Faults planted in real recordings.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rangefuse::{Recording, Vec3};

use crate::support::{METHODS, metrics, real, settings, track, with_imu, with_ranges};

const ONSET_S: f64 = 12.0;

/// Each with the time from which it is judged.
fn planted(clean: &Recording) -> Vec<(String, Recording, f64)> {
    let (frozen, mut held_m) = (&clean.site.anchors()[1].id, None);
    let mut faults = vec![
        ("outage", with_ranges(clean, |t, _| !(ONSET_S..ONSET_S + 15.0).contains(&t)), ONSET_S + 20.0),
        (
            "frozen",
            with_ranges(clean, |t, range| {
                if t > ONSET_S && range.anchor == *frozen {
                    range.range_m = *held_m.get_or_insert(range.range_m);
                }
                true
            }),
            ONSET_S,
        ),
        (
            "long",
            with_ranges(clean, |_, range| {
                range.range_m += 0.75;
                true
            }),
            6.0,
        ),
        ("IMU stops", with_imu(clean, |t, _| t < ONSET_S), ONSET_S),
        (
            "IMU on its side",
            with_imu(clean, |_, imu| {
                let turned = |body: Vec3| Vec3::new(body.z, body.y, -body.x);
                (imu.acc_body_mps2, imu.gyro_body_radps) = (turned(imu.acc_body_mps2), imu.gyro_body_radps.map(turned));
                true
            }),
            6.0,
        ),
        (
            "gyro in degrees",
            with_imu(clean, |_, imu| {
                imu.gyro_body_radps = imu.gyro_body_radps.map(|gyro| gyro.map(f64::to_degrees));
                true
            }),
            6.0,
        ),
    ]
    .into_iter()
    .map(|(name, recording, from_s)| (name.to_owned(), recording, from_s))
    .collect::<Vec<_>>();
    for wrong_m in [0.0, -1.0, f64::NAN, 33.0] {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let garbled = with_ranges(clean, |_, range| {
            range.range_m = if random.random_bool(0.1) { wrong_m } else { range.range_m };
            true
        });
        faults.push((format!("a tenth read {wrong_m}"), garbled, 6.0));
    }
    faults
}

#[test]
fn no_planted_fault_costs_more_than_two_and_a_half_times_the_clean_error() {
    for name in ["inrol/env1_filter", "isas/walk2", "starloc/loop-2d-fast_s2_tag1"] {
        let Some(mut clean) = real(name) else { return };
        clean.samples.retain(|sample| sample.time.seconds() < 80.0);
        for method in METHODS {
            let clean_track = track(&settings(method, None), &clean).estimates;
            for (fault, recording, from_s) in planted(&clean) {
                let faulty_track = track(&settings(method, None), &recording).estimates;
                let ratio = metrics(&clean, &faulty_track, from_s).mee_m / metrics(&clean, &clean_track, from_s).mee_m;
                assert!(ratio < 2.5, "{method}, {name}, {fault}: {ratio}");
            }
        }
    }
}
