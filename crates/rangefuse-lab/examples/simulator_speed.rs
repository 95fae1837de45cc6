//! Times the simulator on one thread: `cargo run --release -p rangefuse-lab --example simulator_speed`.

use std::time::Instant;

use rangefuse_lab::sim::{Event, Scene, SceneError, Simulation};

const WAREHOUSE: &str = "anchor_grid = { count = [25, 20] }\ntags = [{ count = 100 }]\nduration_s = 300";

fn time(name: &str, scenes: impl IntoIterator<Item = Scene>) -> Result<(), SceneError> {
    let (start, mut ranges, mut imu_samples) = (Instant::now(), 0.0, 0.0);
    for scene in scenes {
        for event in Simulation::new(&scene, 1)? {
            match std::hint::black_box(event) {
                Event::Sample(_, Some(_)) => ranges += 1e-6,
                Event::Sample(_, None) => imu_samples += 1e-6,
                Event::Truth(_) => {}
            }
        }
    }
    let seconds = start.elapsed().as_secs_f64();
    let rate = (ranges + imu_samples) / seconds;
    println!("{name}: {ranges:.1} M ranges and {imu_samples:.1} M IMU samples in {seconds:.2} s, {rate:.1} M a second");
    Ok(())
}

fn main() -> Result<(), SceneError> {
    let hall = Scene::built_in("hall").expect("the hall is built in");
    time("500 random sites", (0..500).map(Scene::random))?;
    time("the hall for 24 hours", [Scene { duration_s: 86_400.0, ..hall }])?;
    time("500 anchors and 100 tags for 5 minutes", [Scene::from_toml(WAREHOUSE)?])
}
