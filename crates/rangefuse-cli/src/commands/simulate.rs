use std::path::PathBuf;

use rangefuse::{Error, Simulate};

use crate::terminal::Terminal;

/// Write a simulated recording, with its truth
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse simulate hall --seed 2 -o walk
  rangefuse simulate warehouse.toml --duration 3600 -o shift")]
pub struct Arguments {
    /// hall, underpass, random, or a scene file
    scene: PathBuf,
    /// The recording's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Chooses the walk and the noise, and with `random` the site too
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// In place of the scene's own
    #[arg(long, value_name = "SECONDS")]
    duration: Option<f64>,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    let Arguments { scene, output, seed, duration } = arguments;
    let simulate = Simulate { scene: scene.as_path().into(), seed, duration_s: duration, output };
    simulate.run(terminal)?;
    terminal.print(&format!("Simulated recording: {}", simulate.output.display()))
}
