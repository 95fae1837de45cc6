//! The block with a scalar memory, and its feed-forward.

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};

use super::{Carries, CausalConv, XlstmSettings, project};
use crate::{
    ops::{Finish, block_diagonal, depthwise_memory, gated_gelu, group_norm, slstm_memory, slstm_scan},
    parameters::Init,
};

/// The gates' order is input, forget, cell, output.
#[derive(Module, Debug)]
pub(super) struct SlstmBlock {
    norm: Param<Tensor<1>>,
    conv: CausalConv,
    gates: Param<Tensor<3>>,
    recurrent: Param<Tensor<3>>,
    gate_bias: Param<Tensor<1>>,
    head_norm: Param<Tensor<1>>,
    feed_forward_norm: Param<Tensor<1>>,
    up: Param<Tensor<3>>,
    down: Param<Tensor<3>>,
    heads: usize,
}

impl SlstmBlock {
    pub fn new(settings: &XlstmSettings, index: usize, init: &mut Init) -> Self {
        let (width, inner, heads) = (settings.width, settings.feed_forward_width(), settings.heads);
        let size = width / heads;
        // The units of a head range from long memories to short, with more long ones deeper in the stack.
        let power = 0.3 + 1.3 * index as f32 / (settings.blocks - 1).max(1) as f32;
        let forget_bias = move |unit| 5.0 - 12.0 * (unit as f32 / (size - 1).max(1) as f32).powf(power);
        Self {
            norm: init.constant([width], 0.0),
            conv: CausalConv::new(width, init),
            gates: init.normal([4, size, width], settings.input_sigma()),
            recurrent: init.constant([4, size, width], 0.0),
            gate_bias: init.with([4 * width], move |at, _| if at / width == 1 { forget_bias(at % size) } else { 0.0 }),
            head_norm: init.constant([width], 0.0),
            feed_forward_norm: init.constant([width], 0.0),
            up: init.normal([1, width, 2 * inner], settings.input_sigma()),
            down: init.normal([1, inner, width], settings.output_sigma()),
            heads,
        }
    }

    pub fn memory_lens(&self) -> [usize; 2] {
        let [width] = self.norm.dims();
        [depthwise_memory(width), slstm_memory(width)]
    }

    pub fn forward(&self, x: Tensor<3>, [conv, cell]: Carries) -> Tensor<3> {
        let normed = group_norm(x.clone(), self.norm.val(), 1, None);
        let gates = block_diagonal(self.conv.forward(normed.clone(), conv), normed, self.gates.val());
        let hidden = slstm_scan(gates, self.recurrent.val(), self.gate_bias.val(), cell);
        let x = group_norm(hidden, self.head_norm.val(), self.heads, Some(x));
        let normed = group_norm(x.clone(), self.feed_forward_norm.val(), 1, None);
        project(gated_gelu(project(normed, &self.up, Finish::Nothing)), &self.down, Finish::Residual(x))
    }
}
