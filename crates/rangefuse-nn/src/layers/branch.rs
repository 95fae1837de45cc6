//! One sensor's path from window statistics to features.

use burn::{module::Module, tensor::Tensor};
use serde::{Deserialize, Serialize};

use super::{Linear, RecurrentSettings, RecurrentStack, Transformer, TransformerSettings, XlstmSettings, XlstmStack};
use crate::{
    limits::{Checked, WIDTHS, within},
    ops::Cell,
    parameters::Init,
};

const OUTPUT_TAPS: usize = 4;
const CNN_TAPS: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BranchSettings {
    pub encoder: EncoderSettings,
    pub output_width: usize,
}

/// The part of a branch that relates the steps of a sequence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EncoderSettings {
    Xlstm(XlstmSettings),
    Rnn(RecurrentSettings),
    Transformer(TransformerSettings),
    Bilstm(RecurrentSettings),
    /// A causal convolution with a ReLU, then LSTM layers.
    CnnLstm(RecurrentSettings),
}

impl EncoderSettings {
    /// Of the input and of the output.
    pub fn widths(&self) -> [usize; 2] {
        match self {
            Self::Xlstm(XlstmSettings { width, .. })
            | Self::Transformer(TransformerSettings { width, .. })
            | Self::Rnn(RecurrentSettings { width, .. })
            | Self::CnnLstm(RecurrentSettings { width, .. }) => [*width; 2],
            Self::Bilstm(RecurrentSettings { width, .. }) => [*width, 2 * width],
        }
    }
}

impl BranchSettings {
    pub fn check(&self) -> Checked {
        within("output_width", self.output_width, WIDTHS)?;
        match &self.encoder {
            EncoderSettings::Xlstm(xlstm) => xlstm.check(),
            EncoderSettings::Transformer(transformer) => transformer.check(),
            EncoderSettings::Rnn(stack) | EncoderSettings::Bilstm(stack) | EncoderSettings::CnnLstm(stack) => {
                stack.check()
            }
        }
    }
}

#[derive(Module, Debug)]
#[allow(clippy::large_enum_variant)]
pub enum Encoder {
    Xlstm(XlstmStack),
    Recurrent(RecurrentStack),
    Transformer(Transformer),
    Convolved((Linear, RecurrentStack)),
}

impl Encoder {
    pub fn new(settings: &EncoderSettings, init: &mut Init) -> Self {
        match settings {
            EncoderSettings::Xlstm(xlstm) => Self::Xlstm(XlstmStack::new(xlstm, init)),
            EncoderSettings::Rnn(stack) => Self::Recurrent(RecurrentStack::new(stack, Cell::Elman, 1, init)),
            EncoderSettings::Transformer(transformer) => Self::Transformer(Transformer::new(transformer, init)),
            EncoderSettings::Bilstm(stack) => Self::Recurrent(RecurrentStack::new(stack, Cell::Lstm, 2, init)),
            EncoderSettings::CnnLstm(stack) => Self::Convolved((
                Linear::causal(CNN_TAPS, stack.width, stack.width, init),
                RecurrentStack::new(stack, Cell::Lstm, 1, init),
            )),
        }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Xlstm(stack) => stack.forward(x),
            Self::Recurrent(stack) => stack.forward(x),
            Self::Transformer(transformer) => transformer.forward(x),
            Self::Convolved((convolution, stack)) => stack.forward(convolution.forward_relu(x)),
        }
    }
}

#[derive(Module, Debug)]
pub struct Branch {
    input: Linear,
    encoder: Encoder,
    output: Linear,
}

impl Branch {
    pub fn new(settings: &BranchSettings, inputs: usize, init: &mut Init) -> Self {
        let [taken, given] = settings.encoder.widths();
        Self {
            input: Linear::new(inputs, taken, init),
            encoder: Encoder::new(&settings.encoder, init),
            output: Linear::causal(OUTPUT_TAPS, given, settings.output_width, init),
        }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        self.output.forward(self.encoder.forward(self.input.forward(x)))
    }
}
