//! One sensor's path from window statistics to features.

use burn::{module::Module, tensor::Tensor};
use serde::{Deserialize, Serialize};

use super::{Linear, XlstmSettings, XlstmStack};
use crate::{
    limits::{Checked, WIDTHS, within},
    parameters::Init,
};

const OUTPUT_TAPS: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BranchSettings {
    pub encoder: Encoder,
    pub output_width: usize,
}

/// The recurrent part of a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Encoder {
    Xlstm(XlstmSettings),
}

impl BranchSettings {
    pub fn check(&self) -> Checked {
        let Encoder::Xlstm(xlstm) = &self.encoder;
        within("output_width", self.output_width, WIDTHS)?;
        xlstm.check()
    }
}

#[derive(Module, Debug)]
pub struct Branch {
    input: Linear,
    xlstm: XlstmStack,
    output: Linear,
}

impl Branch {
    pub fn new(settings: &BranchSettings, inputs: usize, init: &mut Init) -> Self {
        let Encoder::Xlstm(xlstm) = &settings.encoder;
        Self {
            input: Linear::new(inputs, xlstm.width, init),
            xlstm: XlstmStack::new(xlstm, init),
            output: Linear::causal(OUTPUT_TAPS, xlstm.width, settings.output_width, init),
        }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        self.output.forward(self.xlstm.forward(self.input.forward(x)))
    }
}
