use std::path::PathBuf;

use rangefuse::{Error, Monitor, io::Input};
use rangefuse_live::Replay;

use crate::{
    input_options::InputOptions,
    service::{self, TlsOptions},
    terminal::Terminal,
};

/// Send a recording to a running service, as JSON lines
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse replay walk --to tcp://localhost:9000
  rangefuse replay walk --to mqtt://localhost --speed 10
  rangefuse replay walk --to - --speed max > samples.jsonl")]
pub struct Arguments {
    /// A recording's folder, or a file of ranges
    input: PathBuf,
    /// -, tcp://, udp://, serial:, mqtt://, mqtts://, nats:// or nats+tls://
    #[arg(long, value_name = "URL")]
    to: String,
    /// How many times faster than real time, or max
    #[arg(long, value_name = "X", default_value = "1", value_parser = speed)]
    speed: f64,
    #[command(flatten)]
    read: InputOptions,
    #[command(flatten)]
    tls: TlsOptions,
}

fn speed(text: &str) -> Result<f64, &'static str> {
    if text == "max" { Ok(f64::INFINITY) } else { text.parse().map_err(|_| "expected a number, or max") }
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    let input = Input::open(&arguments.input, &arguments.read.read_options())?;
    input.notices().iter().for_each(|notice| terminal.notice(notice));
    let mut read = Ok(());
    let samples = input.map_while(|sample| sample.map_err(|error| read = Err(error)).ok());
    Replay { to: arguments.to, speed: arguments.speed, tls: arguments.tls.files() }
        .run(samples)
        .map_err(service::failure)?;
    Ok(read?)
}
