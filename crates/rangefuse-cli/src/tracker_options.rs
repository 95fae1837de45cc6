//! How to choose a tracker, alike on every command that needs one.

use std::{collections::BTreeMap, path::PathBuf};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use rangefuse::{Device, Error, Method, Model, Mounting, Settings, TagId, Vec3};

#[derive(Args)]
#[command(next_help_heading = "Tracker")]
pub struct TrackerOptions {
    /// The tracking method [default: the model's, or else the first of these]
    #[arg(long, value_parser = methods(&Method::ALL), ignore_case = true)]
    method: Option<Method>,
    /// A model from `rangefuse train`; it implies its method
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Smooth each link's ranges with an adaptive robust Kalman filter (ARKF) first
    #[arg(long)]
    smooth_ranges: bool,
    /// One tag's z, in place of --height; may be repeated
    #[arg(long, value_name = "TAG=Z", value_parser = tag_height)]
    tag_height: Vec<(TagId, f64)>,
    /// From the IMU to the antenna, in metres along the IMU's axes, for all tags or for one; may be repeated
    #[arg(long, value_name = "[TAG=]X,Y,Z", value_parser = antenna_offset, allow_hyphen_values = true)]
    antenna_offset: Vec<(Option<TagId>, Vec3)>,
    #[command(flatten)]
    pub shared: MethodOptions,
}

impl TrackerOptions {
    pub fn settings(self) -> Result<Settings, Error> {
        let (mut tags, mut antenna_body_m) = (BTreeMap::<_, Mounting>::new(), None);
        for (tag, height_m) in self.tag_height {
            tags.entry(tag).or_default().height_m = Some(height_m);
        }
        for (tag, offset_m) in self.antenna_offset {
            *tag.map_or(&mut antenna_body_m, |tag| &mut tags.entry(tag).or_default().antenna_body_m) = Some(offset_m);
        }
        Ok(Settings {
            method: self.method,
            model: self.model.map(|path| Model::load(&path, self.shared.device())).transpose()?,
            height_m: self.shared.height,
            antenna_body_m,
            tags,
            smooth_ranges: self.smooth_ranges,
            ..Settings::default()
        })
    }
}

fn tag_height(text: &str) -> Result<(TagId, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(tag, height_m)| Some((tag.into(), height_m.trim().parse().ok()?)));
    parsed.ok_or("expected a tag and its z in metres, such as cart=0.4")
}

fn antenna_offset(text: &str) -> Result<(Option<TagId>, Vec3), &'static str> {
    let (tag, numbers) = text.rsplit_once('=').map_or((None, text), |(tag, numbers)| (Some(tag.into()), numbers));
    match numbers.split(',').map(|number| number.trim().parse()).collect::<Result<Vec<f64>, _>>().as_deref() {
        Ok(&[x, y, z]) => Ok((tag, Vec3::new(x, y, z))),
        _ => Err("expected three lengths in metres, such as 0.3,0,0.1 or cart=0.3,0,0.1"),
    }
}

/// Of tracking and training alike.
#[derive(Args)]
pub struct MethodOptions {
    /// The tag's z in metres, where it is known and constant; it may be negative
    #[arg(long, value_name = "Z", allow_negative_numbers = true)]
    pub height: Option<f64>,
    /// Where a network runs; gpu needs a build with `--features gpu`
    #[arg(long, default_value = "cpu", ignore_case = true)]
    device: DeviceName,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    Cpu,
    Gpu,
}

impl MethodOptions {
    pub fn device(&self) -> Device {
        match self.device {
            DeviceName::Cpu => Device::Cpu,
            DeviceName::Gpu => Device::Gpu,
        }
    }
}

/// Parses one of `methods`, and lists them in the help.
pub fn methods(methods: &[Method]) -> impl TypedValueParser<Value = Method> + use<> {
    let values = methods.iter().map(|method| PossibleValue::new(method.name()).help(method.summary()));
    PossibleValuesParser::new(values).try_map(|name| name.parse::<Method>())
}
