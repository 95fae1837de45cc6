use std::path::Path;

use rangefuse::{
    Estimate, Events, Imu, Method, Range, Reading, Recording, Settings,
    io::{ReadOptions, read_recording},
    metrics::{Metrics, Truth},
    sim::{Scene, Simulation},
};

pub const METHODS: [Method; 2] = [Method::Hybrid, Method::Adaptive];

/// Four anchors at different heights round a room of 8 by 6 m.
pub const ROOM: &str = "anchors = [
    { position_m = [0, 0, 2.6] }, { position_m = [8, 0, 0.4] }, { position_m = [8, 6, 2.6] }, { position_m = [0, 6, 0.4] },
]";

pub fn simulate(scene: &str) -> Recording {
    Simulation::new(&Scene::from_toml(scene).unwrap(), 1).unwrap().into_recording()
}

/// `None`, saying so, where the public recordings are missing.
pub fn real(name: &str) -> Option<Recording> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    if !data.is_dir() {
        eprintln!("skipped: {} is missing", data.display());
        return None;
    }
    Some(read_recording(&data.join(name), &ReadOptions::default()).unwrap())
}

pub fn settings(method: Method, height_m: Option<f64>) -> Settings {
    Settings { method: Some(method), height_m, ..Settings::default() }
}

/// Notices included.
pub fn track(settings: &Settings, recording: &Recording) -> Events {
    let mut session = settings.session(&recording.site).unwrap();
    let mut events = Events { links: Some(Vec::new()), ..Events::default() };
    recording.samples.iter().for_each(|sample| session.push(sample.clone(), &mut events));
    session.finish(&mut events);
    events
}

pub fn between(estimates: &[Estimate], from_s: f64, to_s: f64) -> impl Iterator<Item = &Estimate> + Clone {
    estimates.iter().filter(move |estimate| (from_s..to_s).contains(&estimate.time.seconds()))
}

/// Of the estimates from `from_s` on.
pub fn metrics(recording: &Recording, estimates: &[Estimate], from_s: f64) -> Metrics {
    let truth = Truth::new(recording.truth.clone());
    truth.compare(between(estimates, from_s, f64::INFINITY)).unwrap().metrics
}

/// Leaves out the first three seconds.
pub fn score(settings: &Settings, recording: &Recording) -> Metrics {
    metrics(recording, &track(settings, recording).estimates, recording.samples[0].time.seconds() + 3.0)
}

/// `edit` gets each range with its time, and says whether to keep it.
pub fn with_ranges(recording: &Recording, mut edit: impl FnMut(f64, &mut Range) -> bool) -> Recording {
    let mut edited = recording.clone();
    edited.samples.retain_mut(|sample| match &mut sample.reading {
        Reading::Range(range) => edit(sample.time.seconds(), range),
        Reading::Imu(_) => true,
    });
    edited
}

/// Like [`with_ranges`].
pub fn with_imu(recording: &Recording, mut edit: impl FnMut(f64, &mut Imu) -> bool) -> Recording {
    let mut edited = recording.clone();
    edited.samples.retain_mut(|sample| match &mut sample.reading {
        Reading::Imu(imu) => edit(sample.time.seconds(), imu),
        Reading::Range(_) => true,
    });
    edited
}
