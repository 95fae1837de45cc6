//! The simulator, through its public interface.

mod difficulty;
mod motion;
mod ranges;
mod scene_file;

use rangefuse_core::{Imu, Range, Reading, Recording, Sample};
use rangefuse_lab::sim::{RangeLabel, Scene, Simulation};

const ROOM: &str = "anchor_grid = { count = [2, 2], spacing_m = 10, first_m = [0, 0, 1.2] }\n";

/// Four level anchors on a square of 10 m, and whatever else `toml` says.
fn room(toml: &str) -> Scene {
    Scene::from_toml(&format!("{ROOM}{toml}")).unwrap()
}

fn record(scene: &Scene, walk_seed: u64) -> Recording {
    Simulation::new(scene, walk_seed).unwrap().into_recording()
}

fn labelled_ranges(scene: &Scene, walk_seed: u64) -> Vec<(f64, Range, RangeLabel)> {
    let (recording, labels) = Simulation::new(scene, walk_seed).unwrap().into_labelled();
    let ranges: Vec<_> = recording
        .samples
        .into_iter()
        .filter_map(|sample| match sample.reading {
            Reading::Range(range) => Some((sample.time.seconds(), range)),
            Reading::Imu(_) => None,
        })
        .collect();
    assert_eq!(ranges.len(), labels.len());
    ranges.into_iter().zip(labels).map(|((time_s, range), label)| (time_s, range, label)).collect()
}

fn imu_samples(recording: &Recording) -> Vec<&Imu> {
    fn imu(sample: &Sample) -> Option<&Imu> {
        if let Reading::Imu(imu) = &sample.reading { Some(imu) } else { None }
    }
    recording.samples.iter().filter_map(imu).collect()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn share(values: impl IntoIterator<Item = bool>) -> f64 {
    mean(values.into_iter().map(f64::from))
}
