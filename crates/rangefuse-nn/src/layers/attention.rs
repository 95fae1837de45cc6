//! Attention between the global and local features, then within them (eq. 25 to 28 of the paper).

use burn::{
    module::{Module, Param},
    tensor::Tensor,
};
use serde::{Deserialize, Serialize};

use super::Linear;
use crate::{
    limits::{Checked, WIDTHS, heads_divide, within},
    ops::{attention, scaled_concat},
    parameters::Init,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AttentionSettings {
    pub width: usize,
    pub heads: usize,
    /// α and β where they are not to be learnt.
    pub fixed_weights: Option<[f32; 2]>,
}

impl Default for AttentionSettings {
    fn default() -> Self {
        Self { width: 64, heads: 4, fixed_weights: None }
    }
}

impl AttentionSettings {
    pub fn check(&self) -> Checked {
        within("width", self.width, WIDTHS)?;
        self.fixed_weights.iter().flatten().try_for_each(|&weight| within("fixed_weights", weight, 0.0..=10.0))?;
        heads_divide(self.heads, self.width)
    }

    pub fn output_width(&self) -> usize {
        2 * self.width
    }
}

/// Multi-head attention along the first axis.
#[derive(Module, Debug)]
pub struct CrossAttention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    heads: usize,
}

impl CrossAttention {
    pub fn new(width: usize, heads: usize, init: &mut Init) -> Self {
        let [query, key, value, output] = [(); 4].map(|()| Linear::new(width, width, init));
        Self { query, key, value, output, heads }
    }

    /// The two may differ in length; the result is as long as `asking`.
    pub fn forward(&self, asking: Tensor<3>, source: Tensor<3>) -> Tensor<3> {
        let (key, value) = (self.key.forward(source.clone()), self.value.forward(source));
        self.output.forward(attention(self.query.forward(asking), key, value, self.heads))
    }
}

#[derive(Module, Debug)]
pub struct TwoWayAttention {
    align_global: Linear,
    align_local: Linear,
    global_to_local: CrossAttention,
    local_to_global: CrossAttention,
    /// α and β.
    weights: Param<Tensor<1>>,
    learns_weights: bool,
}

impl TwoWayAttention {
    pub fn new(settings: &AttentionSettings, [global, local]: [usize; 2], init: &mut Init) -> Self {
        let &AttentionSettings { width, heads, fixed_weights } = settings;
        Self {
            align_global: Linear::new(global, width, init),
            align_local: Linear::new(local, width, init),
            global_to_local: CrossAttention::new(width, heads, init),
            local_to_global: CrossAttention::new(width, heads, init),
            weights: init.with([2], move |side, _| fixed_weights.map_or(1.0, |weights| weights[side])),
            learns_weights: fixed_weights.is_none(),
        }
    }

    pub fn forward(&self, global: Tensor<3>, local: Tensor<3>) -> Tensor<3> {
        let (global, local) = (self.align_global.forward(global), self.align_local.forward(local));
        let from_global = self.global_to_local.forward(local.clone(), global.clone());
        let from_local = self.local_to_global.forward(global, local);
        let weights = if self.learns_weights { self.weights.val() } else { self.weights.val().without_autodiff() };
        let both = scaled_concat(from_global, from_local, weights);
        attention(both.clone(), both.clone(), both, 1)
    }
}
