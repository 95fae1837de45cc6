//! The built-in scenes are as hard for a conventional filter as the paper's recordings were.

use std::sync::Arc;

use rangefuse_core::{
    Events, TruthPath,
    baselines::{Baseline, BaselineKind},
    session::{Session, SessionSettings},
};
use rangefuse_lab::sim::Scene;

use super::{record, share};

fn ckf_errors_m(scene: &Scene, walk_seed: u64) -> Vec<f64> {
    let recording = record(scene, walk_seed);
    let (site, truth) = (Arc::new(recording.site), TruthPath::new(recording.truth));
    let height_m = Some(scene.tags[0].height_m);
    let mut session = Session::new(
        move |_| Box::new(Baseline::new(site.clone(), height_m, BaselineKind::Ckf)),
        SessionSettings::default(),
    );
    let mut events = Events::default();
    recording.samples.into_iter().for_each(|sample| session.push(sample, &mut events));
    session.finish(&mut events);
    events.estimates.iter().map(|at| (at.xy_site_m - truth.xy_site_m(at.time).unwrap()).norm()).collect()
}

#[test]
fn the_ckf_has_about_the_papers_share_of_errors_within_a_quarter_of_a_metre() {
    for (name, papers_share) in [("hall", 0.444), ("underpass", 0.479)] {
        let scene = Scene::built_in(name).unwrap();
        let errors_m: Vec<_> = (1..=10).flat_map(|walk_seed| ckf_errors_m(&scene, walk_seed)).collect();
        let within = |limit_m: f64| share(errors_m.iter().map(|&error_m| error_m <= limit_m));
        assert!((within(0.25) - papers_share).abs() < 0.08, "{name}: {}", within(0.25));
        assert!(within(0.75) > 0.9, "{name}: {}", within(0.75));
    }
}
