//! `check` and `calibrate`, on simulated recordings and on the public ones in `../shared/data`.

mod calibrating;
mod checking;
mod faults;

use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rangefuse_core::{Anchor, Recording, Site, Vec3};
use rangefuse_io::{ReadOptions, read_recording};
use rangefuse_lab::sim::{Scene, Simulation};

/// `None`, saying so, where the public recordings are missing.
fn data() -> Option<PathBuf> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data");
    if !data.is_dir() {
        eprintln!("skipped: {} is missing", data.display());
    }
    data.is_dir().then_some(data)
}

fn read(folder: &Path) -> Recording {
    read_recording(folder, &ReadOptions::default()).unwrap()
}

fn simulate(scene: &str) -> Recording {
    Simulation::new(&Scene::built_in(scene).unwrap(), 1).unwrap().into_recording()
}

fn edited(site: &Site, edit: impl FnOnce(&mut Vec<Anchor>)) -> Site {
    let mut anchors = site.anchors().to_vec();
    edit(&mut anchors);
    Site::new(anchors).unwrap()
}

/// Endless vectors of standard normal numbers.
fn noise(seed: u64) -> impl FnMut() -> Vec3 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move || Vec3::from_fn(|_, _| rng.sample(rand_distr::StandardNormal))
}
