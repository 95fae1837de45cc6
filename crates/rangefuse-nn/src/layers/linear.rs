//! A dense map of the channels of one step, or of the last few.

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};

use crate::{
    ops::{Finish, convolution},
    parameters::Init,
};

#[derive(Module, Debug)]
pub struct Linear {
    /// `[taps, inputs, outputs]`
    weight: Param<Tensor<3>>,
    bias: Param<Tensor<1>>,
    taps: usize,
}

impl Linear {
    pub fn new(inputs: usize, outputs: usize, init: &mut Init) -> Self {
        Self::causal(1, inputs, outputs, init)
    }

    /// A convolution whose last tap meets the newest step.
    pub fn causal(taps: usize, inputs: usize, outputs: usize, init: &mut Init) -> Self {
        let weight = init.for_fan_in([taps, inputs, outputs], taps * inputs);
        Self { weight, bias: init.for_fan_in([outputs], taps * inputs), taps }
    }

    pub fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        convolution(x, self.weight.val(), self.taps - 1, Finish::Bias(self.bias.val()))
    }

    pub fn forward_relu(&self, x: Tensor<3>) -> Tensor<3> {
        convolution(x, self.weight.val(), self.taps - 1, Finish::BiasThenRelu(self.bias.val()))
    }
}
