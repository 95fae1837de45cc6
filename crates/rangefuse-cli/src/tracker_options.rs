//! How to choose a tracker, alike on every command that needs one.

use clap::{
    Args,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use rangefuse::{Error, Method, Settings};

#[derive(Args)]
#[command(next_help_heading = "Tracker")]
pub struct TrackerOptions {
    /// The tracking method [default: the model's, or else the first of these]
    #[arg(long, value_parser = methods(&Method::ALL), ignore_case = true)]
    method: Option<Method>,
    /// Smooth each link's ranges with an adaptive robust Kalman filter (ARKF) first
    #[arg(long)]
    smooth_ranges: bool,
    #[command(flatten)]
    pub shared: MethodOptions,
}

impl TrackerOptions {
    pub fn settings(self) -> Result<Settings, Error> {
        Ok(Settings {
            method: self.method,
            height_m: self.shared.height,
            smooth_ranges: self.smooth_ranges,
            ..Settings::default()
        })
    }
}

/// Of tracking and training alike.
#[derive(Args)]
pub struct MethodOptions {
    /// The tag's z in metres, where it is known and constant; it may be negative
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    pub height: Option<f64>,
}

/// Parses one of `methods`, and lists them in the help.
pub fn methods(methods: &[Method]) -> impl TypedValueParser<Value = Method> + use<> {
    let values = methods.iter().map(|method| PossibleValue::new(method.name()).help(method.summary()));
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Method>())
}
