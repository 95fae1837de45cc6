//! What the network adds to the filter, on simulated sites.

use std::sync::Arc;

use rangefuse::{
    Method,
    sim::{Scene, Simulation},
};
use rangefuse_core::{
    TruthPath,
    adaptive::{Adaptive, AdaptiveSettings},
};
use rangefuse_nn::hybrid::{Episode, HybridModel, HybridSettings, HybridTrainer};

use crate::support::{ROOM, metrics, score, settings, simulate, track, with_ranges};

#[test]
fn the_shipped_weights_are_small_and_beat_the_filter_alone_on_new_sites() {
    assert!(HybridModel::shipped().to_file().to_bytes().len() < 1_000_000);
    let log_ratios = (500..560).map(|site_seed| {
        let scene = Scene { duration_s: 30.0, ..Scene::random(site_seed) };
        let recording = Simulation::new(&scene, 0).unwrap().into_recording();
        let [hybrid, adaptive] =
            [Method::Hybrid, Method::Adaptive].map(|each| score(&settings(each, None), &recording));
        (hybrid.mee_m / adaptive.mee_m).ln()
    });
    let ratio = (log_ratios.sum::<f64>() / 60.0).exp();
    assert!(ratio < 0.99, "{ratio}");
}

#[test]
fn training_through_the_filter_learns_that_fades_shorten_ranges() {
    let episodes = |seeds: std::ops::Range<u64>| -> Vec<_> {
        let episode = |seed| {
            let rest = "duration_s = 10\narea_m = [[1, 1], [7, 5]]\nradio = { loss_share = 0, power_ceiling_dbm = -40 }
                bias = { per_db_m = 0.04, anchor_sigma_m = 0.01, multipath_m = 0.01 }\ntags = [{ wait_s = -10 }]";
            let scene = Scene::from_toml(&format!("site_seed = {seed}\n{ROOM}\n{rest}")).unwrap();
            let recording = Simulation::new(&scene, seed).unwrap().into_recording();
            let settings = AdaptiveSettings { height_m: Some(1.2), knowledge: None };
            let filter = Adaptive::new(Arc::new(recording.site), settings);
            Episode { filter, samples: recording.samples, truth: TruthPath::new(recording.truth) }
        };
        seeds.map(episode).collect()
    };
    let (untrained, held_out) = (HybridModel::untrained(HybridSettings::default(), 0), episodes(1000..1016));
    let trained = |steps: u64| {
        let step = |trainer: HybridTrainer, step: u64| trainer.step(&episodes(8 * step..8 * step + 8), 0.01).0;
        (0..steps).fold(HybridTrainer::new(&untrained), step).model()
    };
    let ratio = trained(40).typical_error_m(&held_out) / untrained.typical_error_m(&held_out);
    assert!(ratio < 0.9, "{ratio}");
    assert_eq!(trained(2).to_file(), trained(2).to_file());
}

#[test]
fn absurd_powers_do_little_harm() {
    let clean = simulate(&format!("{ROOM}\narea_m = [[1, 1], [7, 5]]"));
    let mut powers_dbm = [1e300, -1e300, 0.0, -80.0, 255.0, -3e4, -85.0].into_iter().cycle();
    let garbled = with_ranges(&clean, |t, range| {
        if t < 20.0 {
            (range.rx_power_dbm, range.fp_power_dbm) = (powers_dbm.next(), powers_dbm.next());
        }
        true
    });
    let [clean_m, garbled_m] = [&clean, &garbled]
        .map(|each| metrics(&clean, &track(&settings(Method::Hybrid, Some(1.2)), each).estimates, 3.0).mee_m);
    assert!(garbled_m < 1.5 * clean_m, "{garbled_m} {clean_m}");
}
