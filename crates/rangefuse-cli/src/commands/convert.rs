use std::path::PathBuf;

use rangefuse::{Convert, Error};

use crate::{input_options::InputOptions, terminal::Terminal};

/// Write a device log, table or bag as a recording's folder
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rangefuse convert serial.log -o walk
  rangefuse convert log.txt --columns 't=1:ms,range.A0=2:mm,range.A1=3:mm,range.A2=4:mm' -o walk
  rangefuse convert run.bag --truth-topic /mocap/pose -o walk")]
pub struct Arguments {
    /// A recording's folder, a device log, a table or a bag
    input: PathBuf,
    /// The recording's folder
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    input_options: InputOptions,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<(), Error> {
    let Arguments { input, output, input_options } = arguments;
    let convert = Convert { input, read: input_options.read_options(), output };
    let summary = convert.run(terminal)?;
    let duration_s = summary.span.map_or(0.0, |(first, last)| last.seconds_since(first));
    terminal.print(&format!(
        "Recording: {} (ranges: {}, IMU samples: {}, anchors: {}, tags: {}, {duration_s:.1} s)",
        convert.output.display(),
        summary.ranges,
        summary.imu_samples,
        summary.anchors,
        summary.tags,
    ))
}
