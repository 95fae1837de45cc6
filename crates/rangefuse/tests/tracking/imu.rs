//! Every kind of IMU, simulated.

use rangefuse::{Mounting, Recording, Settings, Vec3};

use crate::support::{METHODS, ROOM, between, metrics, score, settings, simulate, track, with_imu};

fn walk(tag: &str) -> Recording {
    simulate(&format!("{ROOM}\narea_m = [[1, 1], [7, 5]]\ntags = [{{ wait_s = 5, {tag} }}]"))
}

#[test]
fn heading_is_empty_until_motion_shows_it_and_then_right() {
    let recording = walk("imu = {}");
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        assert!(between(&estimates, 0.0, 5.0).all(|estimate| estimate.heading_rad.is_none()), "{method}");
        for estimate in between(&estimates, 25.0, 59.0) {
            let truth = recording.truth.iter().find(|point| point.time >= estimate.time).unwrap();
            let forward = truth.site_from_body.unwrap() * Vec3::x();
            let error_rad = estimate.heading_rad.unwrap() - forward.y.atan2(forward.x);
            assert!(error_rad.cos() > 0.35_f64.cos(), "{method} at {}: {error_rad}", estimate.time.seconds());
        }
    }
}

#[test]
fn no_imu_does_worse_than_none() {
    for imu in ["mounting_deg = [130, -70, 20]", "rate_hz = 9", "gyro = false", "gyro = false, attitude = true"] {
        let recording = walk(&format!("imu = {{ {imu} }}"));
        for method in METHODS {
            let error_m = |recording: &Recording| score(&settings(method, Some(1.2)), recording).mee_m;
            let ratio = error_m(&recording) / error_m(&with_imu(&recording, |_, _| false));
            assert!(ratio < 1.1, "{method}, {imu}: {ratio}");
        }
    }
}

#[test]
fn an_imu_that_fails_is_dropped_with_a_notice() {
    let clean = walk("imu = {}");
    let in_degrees = with_imu(&clean, |_, imu| {
        imu.gyro_body_radps = imu.gyro_body_radps.map(|gyro| gyro.map(f64::to_degrees));
        true
    });
    let in_g = with_imu(&clean, |_, imu| {
        imu.acc_body_mps2 /= 9.81;
        true
    });
    let faults = [(with_imu(&clean, |t, _| t < 30.0), "stopped at 30.0"), (in_degrees, "disagrees"), (in_g, "9.8")];
    for method in METHODS {
        assert_eq!(track(&settings(method, Some(1.2)), &clean).notices, [""; 0]);
        for (recording, words) in &faults {
            let events = track(&settings(method, Some(1.2)), recording);
            assert!(events.notices.iter().any(|notice| notice.contains(words)), "{method}: {:?}", events.notices);
            assert!(metrics(&clean, &events.estimates, 3.0).mee_m < 0.15, "{method}, {words}");
            assert!(between(&events.estimates, 55.0, 60.0).all(|estimate| estimate.heading_rad.is_none()));
        }
    }
}

#[test]
fn each_tag_may_have_its_own_height_and_antenna_offset() {
    let recording = simulate(&format!(
        "{ROOM}\narea_m = [[1, 1], [7, 5]]
        tags = [{{ id = 'cart', carrier = 'robot', height_m = 0.3, lever_arm_m = [0.6, 0, 0], imu = {{}} }}, {{ id = 'ann' }}]"
    ));
    for (method, smooth) in METHODS.into_iter().flat_map(|method| [(method, false), (method, true)]) {
        let error_m = |antenna_body_m| {
            let tags = [("cart".into(), Mounting { height_m: Some(0.3), antenna_body_m })].into();
            let mut estimates = track(&Settings { tags, smooth, ..settings(method, Some(1.2)) }, &recording).estimates;
            assert!(
                estimates.iter().all(|each| each.z_site_m == Some(if each.tag.as_str() == "cart" { 0.3 } else { 1.2 }))
            );
            estimates.retain(|estimate| estimate.tag.as_str() == "cart");
            metrics(&recording, &estimates, 3.0).mee_m
        };
        let [right_m, wrong_m] = [0.6, -0.6].map(|ahead_m| error_m(Some(Vec3::x() * ahead_m)));
        assert!(right_m < 0.12 && right_m < wrong_m, "{method}: {right_m} {wrong_m}");
    }
}
