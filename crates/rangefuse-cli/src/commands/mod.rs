//! A file for each command: its arguments, its help, and how its result is shown.

mod eval;
mod simulate;
mod track;

use clap::Subcommand;
use rangefuse::Error;

use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Command {
    Track(track::Arguments),
    Eval(eval::Arguments),
    Simulate(simulate::Arguments),
}

impl Command {
    pub fn run(self, terminal: &mut Terminal) -> Result<(), Error> {
        match self {
            Self::Track(arguments) => track::run(arguments, terminal),
            Self::Eval(arguments) => eval::run(arguments, terminal),
            Self::Simulate(arguments) => simulate::run(arguments, terminal),
        }
    }
}
