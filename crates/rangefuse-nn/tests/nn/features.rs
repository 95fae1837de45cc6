use rangefuse_core::{GRAVITY_MPS2, Imu, Rotation, Timestamp, Vec3};
use rangefuse_nn::direct::{FeatureSettings, History};

const ONE_WINDOW: FeatureSettings = FeatureSettings { sample_period_s: 0.06, window: 10, window_step: 5, sequence: 1 };

fn features(history: &History, now_s: f64) -> Vec<f32> {
    let mut features = Vec::new();
    history.frames(Timestamp::from_seconds(now_s), &ONE_WINDOW, 3.0).append_features(&ONE_WINDOW, &mut features);
    features
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{found:?}, expected {expected:?}");
}

#[test]
fn statistics_are_numpys_and_ignore_the_future() {
    let mut history = History::new(1);
    for (index, range_m) in [3.0, 1.0, 4.0, 1.5, 5.0, 9.0, 2.0, 6.0, 5.5, 3.5, 100.0].into_iter().enumerate() {
        history.push_range(Timestamp::from_seconds(0.06 * index as f64), 0, range_m);
    }
    // np.percentile of the first ten at 50, 100, 0 and 25 gives 3.75, 9, 1 and 2.25.
    assert_near(&features(&history, 0.54), &[3.75, 5.25, -2.75, -1.5, 0.0]);
}

#[test]
fn a_missing_range_is_held_and_flagged_then_forgotten() {
    let mut history = History::new(1);
    history.push_range(Timestamp::from_seconds(0.0), 0, 7.0);
    assert_near(&features(&history, 1.77), &[7.0, 0.0, 0.0, 0.0, 0.5]);
    let late = features(&history, 4.0);
    assert!(late[..4].iter().all(|statistic| statistic.is_nan()) && late[4] == 1.0, "{late:?}");
}

#[test]
fn heading_is_the_same_from_every_source_in_any_mounting() {
    let level_from_mount = Rotation::from_euler_angles(0.4, -std::f64::consts::FRAC_PI_2, 0.0);
    let up_body = level_from_mount.inverse() * Vec3::z();
    for source in 0..3 {
        let mut history = History::new(0);
        for step in 0..=300 {
            // Two radians in the first two seconds, then still.
            let (heading_rad, rate_radps) = ((0.01 * f64::from(step)).min(2.0), f64::from(u8::from(step <= 200)));
            let imu = Imu {
                acc_body_mps2: up_body * GRAVITY_MPS2,
                gyro_body_radps: (source == 0).then_some(up_body * rate_radps),
                level_from_body: (source == 1).then(|| Rotation::new(Vec3::z() * heading_rad) * level_from_mount),
                heading_rad: (source == 2).then_some(heading_rad),
                mag_body: None,
            };
            history.push_imu(Timestamp::from_seconds(0.01 * f64::from(step)), &imu);
        }
        assert_near(&features(&history, 3.0)[13..], &[2f32.sin(), 0.0, 0.0, 0.0, 2f32.cos()]);
    }
}
