use std::path::PathBuf;

use rangefuse::{Demo, Error, metrics::Figure};

use crate::{service, table, terminal::Terminal};

/// Simulate a hall, train on one walk, track another with every method, and write a report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse demo
  rangefuse demo --live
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
    /// Instead, show simulated walkers on the web map until Ctrl-C
    #[arg(long, conflicts_with_all = ["output", "steps"])]
    live: bool,
    /// The map's port on this machine; 0 is any free one
    #[arg(long, default_value_t = 8080, requires = "live")]
    port: u16,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    if arguments.live {
        let demo = rangefuse_live::Demo { port: arguments.port, seed: arguments.seed };
        terminal.say("Simulating four tags in a workshop; Ctrl-C ends it.");
        return service::run(|new_session| demo.start(new_session), Default::default(), terminal);
    }
    let demo = Demo { output: arguments.output, seed: arguments.seed, training_steps: arguments.steps };
    terminal.say("Simulating two walks round a hall, training `direct` on one and tracking the other.");
    let scores = demo.run(terminal)?;
    terminal.print(&format!(
        "Horizontal error on a simulated walk that no method was trained on:\n\n{}\n\nReport: {}",
        table::row_per_score(&scores, &Figure::HEADLINE),
        demo.output.join(Demo::REPORT).display()
    ))
}
