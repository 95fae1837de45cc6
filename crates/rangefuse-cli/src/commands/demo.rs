use std::path::PathBuf;

use rangefuse::{Demo, Error, metrics::Figure};

use crate::{table, terminal::Terminal};

/// Simulate a hall, train on one walk, track another with every method, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse demo
  rangefuse demo --seed 7 -o another-walk")]
pub struct Arguments {
    /// The folder for the recordings, the model, the tracks and the report
    #[arg(short, long, value_name = "DIR", default_value = "rangefuse-demo")]
    output: PathBuf,
    /// Chooses the walks and the training
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The most training steps
    #[arg(long, value_name = "N", default_value_t = Demo::TRAINING_STEPS)]
    steps: usize,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    let demo = Demo { output: arguments.output, seed: arguments.seed, training_steps: arguments.steps };
    terminal.say("Simulating two walks round a hall, training `direct` on one and tracking the other.");
    let scores = demo.run(terminal)?;
    terminal.print(&format!(
        "Horizontal error on a simulated walk that no method was trained on:\n\n{}\n\nReport: {}",
        table::row_per_score(&scores, &Figure::HEADLINE),
        demo.output.join(Demo::REPORT).display()
    ))
}
