//! Awkward layouts and ranges, simulated.

use rangefuse::{Status, Vec2};

use crate::support::{METHODS, ROOM, between, metrics, score, settings, simulate, track, with_ranges};

#[test]
fn z_is_tracked_where_the_anchors_show_it_and_is_empty_under_level_ones() {
    let tag = "area_m = [[1, 1], [7, 5]]\ntags = [{ carrier = 'drone', height_m = 1.4, height_spread_m = 0.5 }]";
    let (spread, level) =
        (simulate(&format!("{ROOM}\n{tag}")), simulate(&format!("{}\n{tag}", ROOM.replace("0.4", "2.6"))));
    for method in METHODS {
        let estimates = track(&settings(method, None), &spread).estimates;
        let misses = between(&estimates, 5.0, 59.0).filter(|estimate| {
            let truth = spread.truth.iter().find(|point| point.time >= estimate.time).unwrap();
            (estimate.z_site_m.unwrap() - truth.z_site_m.unwrap()).powi(2) > 9.0 * estimate.z_variance_m2.unwrap()
        });
        assert!(misses.count() < estimates.len() / 20, "{method}");

        let estimates = track(&settings(method, None), &level).estimates;
        assert!(estimates.iter().all(|estimate| estimate.z_site_m.is_none() && estimate.z_variance_m2.is_none()));
        assert!(metrics(&level, &estimates, 3.0).mee_m < 0.2, "{method}");
    }
}

#[test]
fn corridors_clusters_and_three_anchors_are_tracked_with_an_honest_covariance() {
    for (anchors, area, bound_m) in [
        ("[0, 0, 2], [15, 2, 2], [30, 0, 2], [45, 2, 2]", "[2, 0.4], [43, 1.6]", 0.6),
        ("[0, 0, 2], [2, 0, 0.5], [2, 2, 2], [0, 2, 0.5]", "[4, -5], [12, 5]", 0.9),
        ("[0, 0, 2], [9, 0, 2], [4, 8, 2]", "[2, 1], [7, 5]", 0.2),
    ] {
        let anchors = anchors.replace('[', "{ position_m = [").replace(']', "] }");
        let recording = simulate(&format!("anchors = [{anchors}]\narea_m = [{area}]"));
        for method in METHODS {
            let found = score(&settings(method, Some(1.2)), &recording);
            assert!(found.mee_m < bound_m && found.inside95.unwrap() > 0.85, "{method}, {anchors}: {found:?}");
        }
    }
}

#[test]
fn anchors_on_one_line_leave_the_side_open() {
    let recording = simulate(
        "anchors = [{ position_m = [0, 0, 2] }, { position_m = [6, 0, 2] }, { position_m = [12, 0, 2] }]
         area_m = [[2, 3], [10, 5]]",
    );
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        let is_open = |covariance: &rangefuse::Mat2| covariance.m22 > 4.0 && covariance.m11 < 0.5;
        assert!(between(&estimates, 3.0, 60.0).all(|estimate| is_open(&estimate.xy_covariance_m2)), "{method}");
    }
}

#[test]
fn with_one_anchor_left_the_covariance_grows_as_the_error_does() {
    let recording = simulate(&format!("{ROOM}\nduration_s = 100\narea_m = [[1, 1], [7, 5]]"));
    let recording = with_ranges(&recording, |t, range| !(20.0..80.0).contains(&t) || range.anchor.as_str() == "A1");
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        assert!(between(&estimates, 22.0, 80.0).all(|estimate| estimate.status != Status::Tracking), "{method}");
        assert!(between(&estimates, 20.0, 80.0).all(|estimate| estimate.xy_site_m.norm() < 12.0), "{method}");
        let (all, after) = (metrics(&recording, &estimates, 3.0), metrics(&recording, &estimates, 85.0));
        assert!(all.inside95.unwrap() > 0.85 && after.mee_m < 0.2, "{method}: {all:?} {after:?}");
    }
}

#[test]
fn ranges_that_are_seven_per_cent_long_are_calibrated_away() {
    let recording = simulate(
        "anchors = [
            { position_m = [0, 0, 2] }, { position_m = [60, 0, 2] }, { position_m = [60, 50, 2] }, { position_m = [0, 50, 2] },
        ]
        duration_s = 120
        area_m = [[5, 5], [55, 45]]
        bias = { scale = 0.07 }",
    );
    for method in METHODS {
        let estimates = track(&settings(method, Some(1.2)), &recording).estimates;
        assert!(metrics(&recording, &estimates, 20.0).mee_m < 0.4, "{method}");
    }
}

#[test]
fn a_burst_of_long_ranges_is_reported_as_blocked_and_hardly_moves_a_still_tag() {
    let clean = simulate(&format!(
        "{ROOM}\ntags = [{{ carrier = 'still', route_m = [[3, 2]] }}]\npropagation = {{ clutter_share = 0 }}"
    ));
    let is_blocked = |t: f64, anchor: &str| (20.0..50.0).contains(&t) && anchor == "A2";
    let recording = with_ranges(&clean, |t, range| {
        range.range_m += if is_blocked(t, range.anchor.as_str()) { 1.5 + 0.3 * (7.0 * t).sin() } else { 0.0 };
        true
    });
    for method in METHODS {
        let events = track(&settings(method, Some(1.2)), &recording);
        let links = events.links.unwrap();
        let wrong = links.iter().filter(|link| {
            link.nlos_probability.is_some_and(|p| (p > 0.5) != is_blocked(link.time.seconds(), link.anchor.as_str()))
        });
        assert!(wrong.count() < links.len() / 20, "{method}");
        let mean_m = |from_s, to_s| {
            let estimates = between(&events.estimates, from_s, to_s);
            estimates.clone().map(|estimate| estimate.xy_site_m).sum::<Vec2>() / estimates.count() as f64
        };
        assert!((mean_m(30.0, 50.0) - mean_m(10.0, 20.0)).norm() < 0.08, "{method}");
    }
}

#[test]
fn a_tag_is_followed_through_500_anchors() {
    let recording = simulate(
        "duration_s = 200
        anchor_grid = { count = [25, 20], spacing_m = 10 }
        tags = [{ carrier = 'robot', speed_mps = 2, route_m = [[5, 5], [235, 15], [235, 185]] }]",
    );
    for method in METHODS {
        let found = score(&settings(method, Some(1.2)), &recording);
        assert!(found.mee_m < 0.15 && found.max_m < 1.0, "{method}: {found:?}");
    }
}
