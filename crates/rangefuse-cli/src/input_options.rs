//! How to read an INPUT, alike on every command that has one.

use std::path::PathBuf;

use clap::Args;
use rangefuse::io::ReadOptions;

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// Anchor positions (anchor,x,y,z), in place of the input's own
    #[arg(long, value_name = "FILE")]
    anchors: Option<PathBuf>,
    /// IMU samples (t,ax,ay,az,gx,gy,gz), in place of the input's own
    #[arg(long, value_name = "FILE")]
    imu: Option<PathBuf>,
}

impl InputOptions {
    pub fn read_options(self) -> ReadOptions {
        ReadOptions { anchors: self.anchors, imu: self.imu, ..ReadOptions::default() }
    }
}
