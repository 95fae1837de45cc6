//! Accuracy and honesty on public recordings.

use rangefuse::Settings;

use crate::support::{METHODS, real, score, settings};

#[test]
fn real_recordings_are_tracked_better_than_by_the_best_tuned_conventional_filter() {
    // Each bound is the best of four filters that were tuned on that recording and told the true start.
    for (name, height_m, peer_m) in [
        ("inrol/env1_filter", None, 0.0678),
        ("isas/walk2", None, 0.1071),
        ("starloc/loop-2d-fast_s2_tag1", None, 0.1958),
        ("carleton/diagonals", Some(0.0), 1.1622),
    ] {
        let Some(recording) = real(name) else { return };
        for method in METHODS {
            let causal = score(&settings(method, height_m), &recording);
            let smoothed = score(&Settings { smooth: true, ..settings(method, height_m) }, &recording);
            assert!(
                causal.mee_m < peer_m && smoothed.mee_m < 1.05 * causal.mee_m,
                "{method}, {name}: {causal:?} {smoothed:?}"
            );
            assert!([causal, smoothed].iter().all(|each| each.inside95.unwrap() > 0.85), "{method}, {name}");
        }
    }
}

#[test]
fn hard_recordings_keep_a_bounded_error_and_a_covariance_to_match() {
    for (name, height_m, bound_m) in [
        ("nguyen_walls/wall1", 0.015, 0.5),
        // One anchor is left for over a minute.
        ("nguyen_walls/nlos1", 0.015, 1.5),
        // The anchors are all on one vehicle.
        ("hanyang/nlos_A1", 1.0, 0.8),
        // The ranges are 7% too long.
        ("plaza/plaza2", 0.0, 4.0),
        // One anchor is heard for the first 17 s.
        ("mcd/day_02_tag0", f64::NAN, 3.5),
    ] {
        let Some(recording) = real(name) else { return };
        for method in METHODS {
            let found = score(&settings(method, Some(height_m).filter(|height_m| height_m.is_finite())), &recording);
            assert!(found.mee_m < bound_m && found.inside95.unwrap() > 0.85, "{method}, {name}: {found:?}");
        }
    }
}

#[test]
fn a_still_tag_with_a_blocked_anchor_is_placed_better_than_by_a_plain_filter() {
    let Some(recordings) =
        (0..4).map(|anchor| real(&format!("bielefeld/p1_block{anchor}"))).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let total_m = |method| recordings.iter().map(|each| score(&settings(method, Some(-2.44)), each).mee_m).sum::<f64>();
    let plain_m = total_m(rangefuse::Method::Ekf);
    METHODS.into_iter().for_each(|method| assert!(total_m(method) < plain_m, "{method}: {plain_m}"));
}
