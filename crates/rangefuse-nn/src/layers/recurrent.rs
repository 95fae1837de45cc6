//! Stacks of Elman or LSTM layers, equal to PyTorch's with its two biases added into one.

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};
use serde::{Deserialize, Serialize};

use super::Linear;
use crate::{
    limits::{Checked, WIDTHS, within},
    ops::{Cell, concat, recurrence},
    parameters::Init,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecurrentSettings {
    /// Of the input, and of the output in each direction.
    pub width: usize,
    pub layers: usize,
}

impl RecurrentSettings {
    pub fn check(&self) -> Checked {
        within("width", self.width, WIDTHS)?;
        within("layers", self.layers, 1..=32)
    }
}

#[derive(Module, Debug)]
pub struct RecurrentStack {
    /// Each has a forward direction, and may have a backward one.
    layers: Vec<Vec<Direction>>,
    #[module(skip)]
    cell: Cell,
}

#[derive(Module, Debug)]
struct Direction {
    input: Linear,
    /// `[1, width, gates × width]`
    recurrent: Param<Tensor<3>>,
}

impl RecurrentStack {
    /// The outputs of two `directions` are set side by side.
    pub fn new(settings: &RecurrentSettings, cell: Cell, directions: usize, init: &mut Init) -> Self {
        let (width, all) = (settings.width, cell.gates() * settings.width);
        let layer = |index| {
            let inputs = if index == 0 { width } else { directions * width };
            let direction = |_| Direction {
                input: Linear::new(inputs, all, init),
                recurrent: init.for_fan_in([1, width, all], width),
            };
            (0..directions).map(direction).collect()
        };
        Self { layers: (0..settings.layers).map(layer).collect(), cell }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        self.layers.iter().fold(x, |x, layer| {
            let outputs = layer.iter().zip([false, true]).map(|(direction, backwards)| {
                recurrence(self.cell, direction.input.forward(x.clone()), direction.recurrent.val(), backwards)
            });
            outputs.reduce(concat).expect("a layer has a direction")
        })
    }
}
