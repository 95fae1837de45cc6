//! The block with a matrix memory.

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};

use super::{Carries, CausalConv, XlstmSettings, project};
use crate::{
    ops::{Finish, block_diagonal, depthwise_memory, group_norm, mlstm_memory, mlstm_scan, output_gate},
    parameters::Init,
};

pub(super) const QKV_BLOCK: usize = 4;

#[derive(Module, Debug)]
pub(super) struct MlstmBlock {
    norm: Param<Tensor<1>>,
    up: Param<Tensor<3>>,
    up_gate: Param<Tensor<3>>,
    conv: CausalConv,
    qkv: Param<Tensor<3>>,
    /// The heads' input gates, then their forget gates.
    gates: Param<Tensor<3>>,
    gate_bias: Param<Tensor<1>>,
    head_norm: Param<Tensor<1>>,
    skip: Param<Tensor<1>>,
    down: Param<Tensor<3>>,
    heads: usize,
}

impl MlstmBlock {
    pub fn new(settings: &XlstmSettings, init: &mut Init) -> Self {
        let (width, inner, heads) = (settings.width, settings.mlstm_width(), settings.heads);
        let forget_bias = move |head| 3.0 + 3.0 * head as f32 / (heads - 1).max(1) as f32;
        Self {
            norm: init.constant([width], 0.0),
            up: init.normal([1, width, inner], settings.input_sigma()),
            up_gate: init.normal([1, width, inner], settings.input_sigma()),
            conv: CausalConv::new(inner, init),
            qkv: init.normal([3, QKV_BLOCK, inner], settings.input_sigma()),
            gates: init.constant([1, 3 * inner, 2 * heads], 0.0),
            gate_bias: init.with([2 * heads], move |gate, _| gate.checked_sub(heads).map_or(0.0, forget_bias)),
            head_norm: init.constant([inner], 0.0),
            skip: init.constant([inner], 1.0),
            down: init.normal([1, inner, width], settings.output_sigma()),
            heads,
        }
    }

    pub fn memory_lens(&self) -> [usize; 2] {
        let [inner] = self.skip.dims();
        [depthwise_memory(inner), mlstm_memory(inner, self.heads)]
    }

    pub fn forward(&self, x: Tensor<3>, [conv, cell]: Carries) -> Tensor<3> {
        let normed = group_norm(x.clone(), self.norm.val(), 1, None);
        let inner = project(normed.clone(), &self.up, Finish::Nothing);
        let convolved = self.conv.forward(inner.clone(), conv);
        let qkv = block_diagonal(convolved.clone(), inner, self.qkv.val());
        let gates = project(qkv.clone(), &self.gates, Finish::Bias(self.gate_bias.val()));
        let hidden = group_norm(mlstm_scan(qkv, gates, cell), self.head_norm.val(), self.heads, None);
        let gated = output_gate(hidden, convolved, project(normed, &self.up_gate, Finish::Nothing), self.skip.val());
        project(gated, &self.down, Finish::Residual(x))
    }
}
