//! The `rangefuse` command: arguments and presentation. The work is done by the `rangefuse` library.

mod commands;
mod input_options;
mod table;
mod terminal;
mod tracker_options;

use std::{io::ErrorKind, process::ExitCode};

use clap::Parser;
use rangefuse::Error;

use commands::Command;
use terminal::Terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What shells report for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Turns UWB ranges and IMU samples into indoor positions.
#[derive(Parser)]
#[command(
    name = "rangefuse",
    version,
    after_help = "Examples:
  rangefuse demo
  rangefuse track walk -o track.csv
  rangefuse eval track.csv --truth walk/truth.csv --report report.html"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let mut terminal = Terminal::default();
    match command.run(&mut terminal) {
        Ok(()) if terminal.was_stopped() => ExitCode::from(INTERRUPTED),
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(Error::Write(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            terminal.say(&format!("error: {error}"));
            if matches!(error, Error::Interrupted) { ExitCode::from(INTERRUPTED) } else { ExitCode::FAILURE }
        }
    }
}
