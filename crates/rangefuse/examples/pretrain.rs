//! Makes the weights that ship in the binary, from simulated sites alone:
//!
//! ```sh
//! cargo run --release --example pretrain -- crates/rangefuse-nn/weights/hybrid.safetensors [STEPS]
//! ```

use std::{env, error::Error, fs, sync::Arc};

use rangefuse_core::{
    Reading, Sample, TruthPath,
    adaptive::{Adaptive, AdaptiveSettings},
};
use rangefuse_lab::sim::{Event, Scene, Simulation};
use rangefuse_nn::{
    hybrid::{Episode, HybridModel, HybridSettings, HybridTrainer},
    training::Schedule,
};
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEED: u64 = 0;
const STEPS: usize = 1500;
const BATCH_EPISODES: u64 = 24;
const PEAK_RATE: f32 = 8e-3;
/// An episode ends at whichever comes first.
const EPISODE_S: f64 = 40.0;
const EPISODE_RANGES: usize = 3000;
/// Sites below this number are never trained on; the first few validate.
const FIRST_TRAINING_SITE: u64 = 1_000_000;
const VALIDATION_SITES: u64 = 96;
const VALIDATION_INTERVAL: usize = 100;

fn episode(site_seed: u64) -> Episode {
    let mut scene = Scene::random(site_seed);
    scene.duration_s = EPISODE_S;
    let simulation = Simulation::new(&scene, SEED).expect("random scenes are valid");
    // Users do not always give a height that they could.
    let tag = &scene.tags[0];
    let height_m = (tag.height_spread_m == 0.0 && !site_seed.is_multiple_of(3)).then_some(tag.height_m);
    let settings = AdaptiveSettings { height_m, ..AdaptiveSettings::default() };
    let filter = Adaptive::new(Arc::new(simulation.site().clone()), settings);
    let (mut samples, mut truth, mut ranges) = (Vec::new(), Vec::new(), 0);
    for event in simulation {
        match event {
            Event::Truth(point) => truth.push(point),
            Event::Sample(Sample { reading: Reading::Range(range), .. }, _) if range.is_failed() => {}
            Event::Sample(sample, _) => {
                ranges += usize::from(!sample.reading.is_imu());
                samples.push(sample);
            }
        }
        if ranges == EPISODE_RANGES {
            break;
        }
    }
    Episode { filter, samples, truth: TruthPath::new(truth) }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let output = arguments.next().ok_or("give the file to write")?;
    let steps = arguments.next().map_or(Ok(STEPS), |steps| steps.parse())?;
    let start = HybridModel::untrained(HybridSettings::default(), SEED);
    let validation: Vec<_> = (0..VALIDATION_SITES).map(episode).collect();
    println!(
        "{} parameters; validation error at first {:.4} m",
        start.parameters(),
        start.typical_error_m(&validation)
    );

    let mut trainer = HybridTrainer::new(&start);
    for (step, rate) in (1..).zip(Schedule::new(steps, PEAK_RATE)) {
        let first_site = FIRST_TRAINING_SITE + step as u64 * BATCH_EPISODES;
        let batch: Vec<_> = (first_site..first_site + BATCH_EPISODES).into_par_iter().map(episode).collect();
        (trainer, _) = trainer.step(&batch, rate);
        if step % VALIDATION_INTERVAL == 0 || step == steps {
            let model = trainer.model();
            println!("step {step} of {steps}: validation error {:.4} m", model.typical_error_m(&validation));
            fs::write(&output, model.to_file().to_bytes())?;
        }
    }
    Ok(())
}
