//! Ranges, their labels and their seeds.

use std::collections::{BTreeMap, BTreeSet};

use rangefuse_core::{Reading, TruthPath};
use rangefuse_lab::sim::{Scene, Simulation};

use super::{labelled_ranges, mean, record, room, share};

/// A still tag at (2, 2), whose line to `A4` is the diagonal.
const STILL: &str = "propagation.clutter_share = 0\n[[tags]]\ncarrier = 'still'\nroute_m = [[2, 2]]\n";

fn blocked_shares(scene: &Scene) -> [f64; 4] {
    let ranges = labelled_ranges(scene, 1);
    ["A1", "A2", "A3", "A4"].map(|id| {
        share(ranges.iter().filter(|(_, range, _)| range.anchor.as_str() == id).map(|(.., label)| label.blocked))
    })
}

#[test]
fn a_seed_repeats_a_walk_and_another_gives_another() {
    let scene = Scene::built_in("underpass").unwrap();
    assert_eq!(record(&scene, 1), record(&scene, 1));
    assert_ne!(record(&scene, 1).truth, record(&scene, 2).truth);
    assert_eq!(Scene::random(5), Scene::random(5));
}

#[test]
fn each_sensor_has_a_random_stream_of_its_own() {
    let ranges = |toml| labelled_ranges(&room(toml), 1);
    assert_eq!(
        ranges("people = [{}]"),
        ranges("people = [{}]\ntruth_rate_hz = 3\ntags = [{ imu = { rate_hz = 200 } }]")
    );
    let imu = |toml: &str| {
        let mut samples = record(&room(&format!("{toml}\ntags = [{{ imu = {{}} }}]")), 1).samples;
        samples.retain(|sample| matches!(sample.reading, Reading::Imu(_)));
        samples
    };
    assert_eq!(imu(""), imu("radio.rate_hz = 3"));
}

#[test]
fn two_walks_share_the_sites_biases_and_two_sites_do_not() {
    let biases_m = |site_seed: u64, walk_seed| {
        let scene = room(&format!(
            "site_seed = {site_seed}\nbias = {{ drift_m = 0, tag_pattern_m = 0 }}\n\
            tags = [{{ carrier = 'robot', sway = 0, route_spread_m = 0, route_m = [[2, 2], [8, 2]] }}]"
        ));
        labelled_ranges(&scene, walk_seed)
            .into_iter()
            .take(80)
            .map(|(_, range, label)| (range.anchor, label.bias_m))
            .collect()
    };
    let difference_m =
        |a: BTreeMap<_, f64>, b: BTreeMap<_, f64>| mean(a.iter().map(|(id, bias_m)| (bias_m - b[id]).abs()));
    assert!(difference_m(biases_m(1, 1), biases_m(1, 2)) < 0.005);
    assert!(difference_m(biases_m(1, 1), biases_m(2, 1)) > 0.03);
}

#[test]
fn labels_account_for_every_range_of_random_sites() {
    let mut squares = Vec::new();
    for seed in 0..150 {
        let scene = Scene { duration_s: 15.0, ..Scene::random(seed) };
        let recording = record(&scene, seed);
        assert!(recording.samples.is_sorted_by_key(|sample| sample.time));
        let truth = TruthPath::new(recording.truth);
        assert!(recording.samples.iter().all(|sample| truth.xy_site_m(sample.time).is_some()));
        let mut previous_m = BTreeMap::new();
        for (time_s, range, label) in labelled_ranges(&scene, seed) {
            let true_m = truth.xy_site_m(rangefuse_core::Timestamp::from_seconds(time_s)).unwrap();
            assert!((true_m - label.antenna_site_m.xy()).norm() < 0.01);
            let anchor_m = recording.site.anchor(range.anchor.as_str()).unwrap().position_site_m;
            assert_eq!(label.distance_m, (anchor_m - label.antenna_site_m).norm());
            assert!(!range.is_failed() && label.excess_m >= 0.0);
            assert!([range.rx_power_dbm, range.fp_power_dbm].into_iter().flatten().all(f64::is_finite));
            let before_m = previous_m.insert(range.anchor, range.range_m);
            if label.held {
                assert_eq!(before_m, Some(range.range_m));
            } else if !label.wild && range.range_m > 0.2 {
                let variance_m2 = label.noise_sigma_m.powi(2) + scene.radio.step_m.powi(2) / 12.0;
                squares.push((range.range_m - label.distance_m - label.bias_m - label.excess_m).powi(2) / variance_m2);
            }
        }
    }
    assert!(squares.iter().all(|&square| square < 36.0));
    assert!((mean(squares) - 1.0).abs() < 0.03);
}

#[test]
fn each_kind_of_obstacle_blocks_only_the_link_that_it_crosses() {
    for (before, after) in [
        ("walls = [{ from_m = [4, 8], to_m = [8, 4], delay_m = 0.4 }]", ""),
        ("columns = [{ centre_m = [6, 6], radius_m = 1 }]", ""),
        ("people = [{ route_m = [[3, 3]] }]\npropagation.person_delay_m = 0.4", ""),
        ("propagation.person_delay_m = 0.4", "escort = { anchor = 'A4', stray_m = 0.02 }"),
    ] {
        let [a1, a2, a3, a4] = blocked_shares(&room(&format!("{before}\n{STILL}{after}")));
        assert!(a1.max(a2).max(a3) < 0.02 && a4 > 0.9, "{before} {after}: {a1} {a2} {a3} {a4}");
    }
    let low_wall = room(&format!("walls = [{{ from_m = [4, 8], to_m = [8, 4], height_m = 0.5 }}]\n{STILL}"));
    assert!(blocked_shares(&low_wall)[3] < 0.02);
}

#[test]
fn the_body_blocks_and_weakens_the_anchors_behind_a_walker() {
    let scene =
        room("duration_s = 600\n[[tags]]\nroute_m = [[4, 5], [6, 5]]\nspeed_mps = 0.2\nbody.half_width_deg = 70");
    let recording = record(&scene, 1);
    let ranges = labelled_ranges(&scene, 1);
    let [behind, ahead] = [-1.0, 1.0].map(|side| {
        let on_side = ranges.iter().filter(|(time_s, range, label)| {
            let to_body = recording.truth[(time_s * 20.0) as usize].site_from_body.unwrap().inverse();
            let sight_m = recording.site.anchor(range.anchor.as_str()).unwrap().position_site_m - label.antenna_site_m;
            side * (to_body * sight_m.normalize()).x > 0.6
        });
        let gap_db =
            mean(on_side.clone().map(|(_, range, _)| range.rx_power_dbm.unwrap() - range.fp_power_dbm.unwrap()));
        (share(on_side.map(|(.., label)| label.blocked)), gap_db)
    });
    assert!(behind.0 > 0.7 && ahead.0 < 0.1 && behind.1 > ahead.1 + 3.0, "{behind:?} {ahead:?}");
}

#[test]
fn the_device_repeats_loses_rounds_and_staggers_as_told() {
    let ranges = |radio: &str| labelled_ranges(&room(&format!("duration_s = 300\nradio = {{ {radio} }}")), 1);
    let kept = |radio| ranges(radio).len() as f64 / 12_000.0;
    let held = |radio| share(ranges(radio).iter().map(|(.., label)| label.held));
    assert!((kept("loss_share = 0.3") - 0.7).abs() < 0.02);
    assert!((kept("loss_share = 0, dropouts_per_min = 60") - 0.5).abs() < 0.05);
    assert!((kept("loss_share = 0, blackouts_per_min = 60") - 0.5).abs() < 0.1);
    assert!(kept("reach_m = 2") < 0.4);
    assert!((held("repeat_share = 0.45") - 0.45).abs() < 0.02);
    assert!((held("loss_share = 0.3, hold_s = 9") - 0.3).abs() < 0.02);
    assert!(
        ranges("step_m = 0.1").iter().all(|(_, range, _)| format!("{:.1}", range.range_m).parse() == Ok(range.range_m))
    );
    let times_s = |radio| ranges(radio).iter().take(5).map(|(time_s, ..)| *time_s).collect::<Vec<_>>();
    assert_eq!(times_s("loss_share = 0, timing_jitter = 0"), [0.0, 0.0, 0.0, 0.0, 0.1]);
    assert_eq!(times_s("loss_share = 0, timing_jitter = 0, stagger = 1"), [0.0, 0.025, 0.05, 0.075, 0.1]);
}

#[test]
fn many_tags_each_hear_the_nearest_of_many_anchors() {
    let toml = "anchor_grid = { count = [25, 20] }\ntags = [{ id = 'cart', count = 20 }]\nduration_s = 30";
    let scene = Scene::from_toml(toml).unwrap();
    let recording = record(&scene, 1);
    assert_eq!(recording.site.anchors().len(), 500);
    let mut cycles = BTreeMap::<_, usize>::new();
    recording.samples.iter().for_each(|sample| *cycles.entry((sample.tag.as_str(), sample.time)).or_default() += 1);
    assert_eq!(cycles.values().max(), Some(&8));
    let tags: BTreeSet<_> = cycles.keys().map(|(tag, _)| *tag).collect();
    assert!(tags.len() == 20 && tags.contains("cart20"));
    assert!(labelled_ranges(&scene, 1).iter().all(|(.., label)| label.distance_m < 25.0));
}

#[test]
fn a_month_long_run_is_made_as_it_is_read() {
    let scene = Scene { duration_s: 30.0 * 86_400.0, ..Scene::built_in("hall").unwrap() };
    let start = |scene| Simulation::new(scene, 1).unwrap().take(1000).collect::<Vec<_>>();
    assert_eq!(start(&scene), start(&Scene::built_in("hall").unwrap()));
}
