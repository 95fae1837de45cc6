//! Trajectories, and the IMU's agreement with them.

use std::f64::consts::TAU;

use rangefuse_core::{GRAVITY_MPS2, Rotation, Vec3};
use rangefuse_lab::sim::Scene;

use super::{imu_samples, mean, record, room};

const PERFECT: &str = "timing_jitter = 0, acc_noise_mps2 = 0, gyro_noise_radps = 0, acc_vibration_mps2 = 0, \
    gyro_vibration_radps = 0, acc_bias_mps2 = 0, gyro_bias_radps = 0, gain_sigma = 0";

#[test]
fn integrating_a_perfect_imu_retraces_the_truth() {
    const STEP_S: f64 = 0.001;
    for carrier in ["walker", "handheld", "robot", "drone", "still"] {
        let scene = room(&format!(
            "duration_s = 12\ntruth_rate_hz = 1000\n[[tags]]\ncarrier = '{carrier}'\nwait_s = -5\n\
             height_spread_m = 0.5\n\
             lever_arm_m = [0.3, -0.2, 0.1]\nimu = {{ rate_hz = 1000, mounting_deg = [100, -35, 60], {PERFECT} }}"
        ));
        let recording = record(&scene, 4);
        let (truth, imu) = (&recording.truth, imu_samples(&recording));
        let mounting = Rotation::from_euler_angles(100_f64.to_radians(), -35_f64.to_radians(), 60_f64.to_radians());
        let lever_body_m = mounting.inverse() * Vec3::new(0.3, -0.2, 0.1);
        let true_attitude = |index: usize| Rotation::new_normalize(*truth[index].site_from_body.unwrap());
        let true_m = |index: usize| {
            truth[index].xy_site_m.push(truth[index].z_site_m.unwrap()) - true_attitude(index) * lever_body_m
        };

        let (mut attitude, mut position_m) = (true_attitude(5), true_m(5));
        // Half a step before the start, as the leapfrog scheme needs.
        let mut velocity_mps = (true_m(9) - true_m(0)) / (9.0 * STEP_S);
        for pair in imu[5..].windows(2) {
            velocity_mps += STEP_S * (attitude * pair[0].acc_body_mps2 - GRAVITY_MPS2 * Vec3::z());
            position_m += STEP_S * velocity_mps;
            let turn_radps = 0.5 * (pair[0].gyro_body_radps.unwrap() + pair[1].gyro_body_radps.unwrap());
            attitude *= Rotation::new(STEP_S * turn_radps);
        }
        let last = truth.len() - 1;
        assert!((position_m - true_m(last)).norm() < 0.02, "{carrier}: {position_m} against {}", true_m(last));
        assert!(attitude.angle_to(&true_attitude(last)) < 1e-4, "{carrier}");
        assert_eq!((true_m(last) - true_m(0)).norm() > 0.5, carrier != "still");
    }
}

#[test]
fn a_walker_bounces_at_about_two_steps_a_second() {
    let scene =
        room("duration_s = 10\ntags = [{ route_m = [[0, 0], [99, 0]], speed_mps = 1.3, wait_s = -5, imu = {} }]");
    let recording = record(&scene, 1);
    let imu = imu_samples(&recording);
    let amplitude = |tenths_hz: u32| {
        let phase = |index: usize| TAU * 0.1 * f64::from(tenths_hz) * 0.01 * index as f64;
        let part =
            |wave: fn(f64) -> f64| mean(imu.iter().enumerate().map(|(i, at)| at.acc_body_mps2.z * wave(phase(i))));
        2.0 * part(f64::sin).hypot(part(f64::cos))
    };
    let peak = (3..100).max_by(|&a, &b| amplitude(a).total_cmp(&amplitude(b))).unwrap();
    assert!((16..=21).contains(&peak) && (1.0..4.0).contains(&amplitude(peak)), "{peak}: {}", amplitude(peak));
}

#[test]
fn a_drone_feels_little_force_across_its_thrust() {
    let sideways_mps2 = |carrier: &str| {
        let recording = record(&room(&format!("tags = [{{ carrier = '{carrier}', speed_mps = 3, imu = {{}} }}]")), 1);
        mean(imu_samples(&recording).iter().map(|imu| imu.acc_body_mps2.xy().norm()))
    };
    assert!(sideways_mps2("drone") < 0.5 * sideways_mps2("robot"));
}

#[test]
fn an_imu_has_the_rate_and_sensors_asked_for() {
    let slow = record(&room("tags = [{ imu = { rate_hz = 9, gyro = false } }]"), 1);
    assert_eq!(imu_samples(&slow).len(), 540);
    assert!(imu_samples(&slow).iter().all(|imu| imu.gyro_body_radps.is_none() && imu.heading_rad.is_none()));
    assert!(imu_samples(&record(&room(""), 1)).is_empty());
}

#[test]
fn the_devices_own_attitude_is_the_true_one_turned_about_the_vertical() {
    let imu = "{ rate_hz = 20, timing_jitter = 0, attitude = true, heading_sigma_deg = 0, mounting_deg = [90, 0, 0] }";
    let recording = record(&room(&format!("tags = [{{ imu = {imu} }}]")), 1);
    let imu = imu_samples(&recording);
    let zero = imu[0].level_from_body.unwrap() * recording.truth[0].site_from_body.unwrap().inverse();
    assert!((zero * Vec3::z() - Vec3::z()).norm() < 1e-5);
    for (imu, truth) in imu.iter().zip(&recording.truth) {
        let own = imu.level_from_body.unwrap();
        assert!(own.angle_to(&(zero * truth.site_from_body.unwrap())) < 1e-5);
        let forward = own * Vec3::x();
        assert!((forward.y.atan2(forward.x) - imu.heading_rad.unwrap()).cos() > 1.0 - 1e-9);
    }
}

#[test]
fn the_built_in_walks_go_once_round_the_papers_loops() {
    for (name, size_m, cycles) in [("hall", [24.8, 5.87], 1250.0), ("underpass", [38.4, 3.2], 1415.0)] {
        let scene = Scene::built_in(name).unwrap();
        assert!((scene.duration_s * scene.radio.rate_hz - cycles).abs() < 0.5);
        let truth = record(&scene, 2).truth;
        for (axis, side_m) in size_m.into_iter().enumerate() {
            let farthest_m = truth.iter().map(|point| point.xy_site_m[axis]).fold(0.0, f64::max);
            assert!((farthest_m - side_m).abs() < 0.3, "{name}: {farthest_m}");
        }
        assert!(truth.last().unwrap().xy_site_m.norm() < 6.0);
    }
}

#[test]
fn a_wanderer_covers_its_area_and_keeps_out_of_columns() {
    let scene = room("duration_s = 1200\ncolumns = [{ centre_m = [5, 5], radius_m = 1.5 }]\nradio.rate_hz = 0.1");
    let places_m: Vec<_> = record(&scene, 1).truth.iter().map(|point| point.xy_site_m).collect();
    assert!(places_m.iter().all(|at| at.min() > -0.2 && at.max() < 10.2 && at.add_scalar(-5.0).norm() > 1.3));
    for (east, north) in [(false, false), (false, true), (true, false), (true, true)] {
        assert!(places_m.iter().filter(|at| (at.x > 5.0, at.y > 5.0) == (east, north)).count() > places_m.len() / 10);
    }
}
