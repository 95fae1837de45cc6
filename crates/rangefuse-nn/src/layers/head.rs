//! The last layer.

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};
use serde::{Deserialize, Serialize};

use super::Linear;
use crate::{
    limits::{Checked, WIDTHS, within},
    ops::{SPLINE_DEGREE, spline_layer},
    parameters::Init,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum HeadSettings {
    /// `grid` is the number of spline intervals between -1 and 1.
    Kan { grid: usize },
    /// Two fully connected layers with a ReLU between them.
    Dense { hidden: usize },
}

impl Default for HeadSettings {
    fn default() -> Self {
        Self::Kan { grid: 5 }
    }
}

impl HeadSettings {
    pub fn check(&self) -> Checked {
        match *self {
            Self::Kan { grid } => within("grid", grid, 1..=64),
            Self::Dense { hidden } => within("hidden", hidden, WIDTHS),
        }
    }
}

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant)]
pub enum Head {
    Kan(Kan),
    Dense([Linear; 2]),
}

impl Head {
    pub fn new(settings: &HeadSettings, inputs: usize, outputs: usize, init: &mut Init) -> Self {
        match *settings {
            HeadSettings::Kan { grid } => Self::Kan(Kan::new(inputs, outputs, grid, init)),
            HeadSettings::Dense { hidden } => {
                Self::Dense([Linear::new(inputs, hidden, init), Linear::new(hidden, outputs, init)])
            }
        }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Kan(kan) => kan.forward(x),
            Self::Dense([first, second]) => second.forward(first.forward_relu(x)),
        }
    }
}

/// A Kolmogorov-Arnold layer. Its splines fade out beyond ±1, where only the SiLU path remains.
#[derive(Module, Debug)]
pub struct Kan {
    /// `[outputs, inputs]`
    base: Param<Tensor<2>>,
    /// `[outputs, grid + 3, inputs]`
    spline: Param<Tensor<3>>,
    /// `[outputs, inputs]`
    scaler: Param<Tensor<2>>,
}

impl Kan {
    pub fn new(inputs: usize, outputs: usize, grid: usize, init: &mut Init) -> Self {
        Self {
            base: init.for_fan_in([outputs, inputs], inputs),
            spline: init.normal([outputs, grid + SPLINE_DEGREE, inputs], 0.05 / grid as f32),
            scaler: init.for_fan_in([outputs, inputs], inputs),
        }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        spline_layer(x, self.base.val(), self.spline.val(), self.scaler.val())
    }
}
