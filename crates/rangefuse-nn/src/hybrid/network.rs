//! The network: from frames of the filter's recent past to a judgement of each link.

use burn::{
    module::Module,
    tensor::{Device, Tensor, TensorData},
};
use rangefuse_core::adaptive::{HEADING_FEATURES, Judgement, LINK_FEATURES, MOTION_FEATURES};
use serde::{Deserialize, Serialize};

use crate::{
    layers::{
        AttentionSettings, Fusion, FusionSettings, Head, HeadSettings, Linear, StageSettings, TwoWayAttention,
        XlstmSettings, XlstmStack, XlstmState,
    },
    limits::{Checked, require},
    parameters::Init,
};

/// Links, acceleration and heading: the order of the branches everywhere.
pub const BRANCH_INPUTS: [usize; 3] = [LINK_FEATURES, MOTION_FEATURES, HEADING_FEATURES];
pub const OUTPUTS: usize = 4;
/// What each output means near zero, and where it saturates, so that no input can make the filter unsound.
const OUTPUT_UNITS: [f64; OUTPUTS] = [0.05, 1.0, 1.0, 1.0];
const OUTPUT_LIMITS: [f64; OUTPUTS] = [1.0, 4.0, 4.0, 5.0];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HybridSettings {
    /// Shared by all links.
    pub link: XlstmSettings,
    /// Of the acceleration branch and of the heading branch.
    pub imu: XlstmSettings,
    pub fusion: FusionSettings,
    pub attention: AttentionSettings,
    pub head: HeadSettings,
}

impl Default for HybridSettings {
    fn default() -> Self {
        Self {
            link: XlstmSettings { width: 16, blocks: 2, slstm_at: vec![0], heads: 2, inner_multiple: 16 },
            imu: XlstmSettings { width: 8, blocks: 1, slstm_at: vec![0], heads: 1, inner_multiple: 16 },
            fusion: FusionSettings { stages: vec![StageSettings { width: 16, blocks: 1 }], kernel_sizes: vec![1] },
            attention: AttentionSettings { width: 8, heads: 1, fixed_weights: None },
            head: HeadSettings::default(),
        }
    }
}

impl HybridSettings {
    pub fn check(&self) -> Checked {
        let is_causal = self.fusion.kernel_sizes == [1];
        require(is_causal, "kernel_sizes", format_args!("{:?}", self.fusion.kernel_sizes), "[1]")?;
        self.link.check().and(self.imu.check()).and(self.fusion.check()).and(self.attention.check())?;
        self.head.check()
    }
}

#[derive(Module, Debug)]
struct Recurrent {
    input: Linear,
    xlstm: XlstmStack,
}

#[derive(Module, Debug)]
pub struct HybridNetwork {
    branches: [Recurrent; 3],
    fusion: Fusion,
    attention: TwoWayAttention,
    head: Head,
}

impl HybridNetwork {
    pub fn new(settings: &HybridSettings, init: &mut Init) -> Self {
        let branches = std::array::from_fn(|branch| {
            let xlstm = if branch == 0 { &settings.link } else { &settings.imu };
            Recurrent {
                input: Linear::new(BRANCH_INPUTS[branch], xlstm.width, init),
                xlstm: XlstmStack::new(xlstm, init),
            }
        });
        let widths = [settings.link.width, 2 * settings.imu.width];
        let fused_widths = settings.fusion.output_widths(widths);
        Self {
            branches,
            // Without batch norm: a batch is one walk, whose statistics would tell the network of the future.
            fusion: Fusion::new(&settings.fusion, widths, init).folded(),
            attention: TwoWayAttention::new(&settings.attention, fused_widths, init),
            head: Head::new(&settings.head, fused_widths[0] + settings.attention.output_width(), OUTPUTS, init),
        }
    }

    pub fn states(&self) -> [XlstmState; 3] {
        self.branches.each_ref().map(|branch| branch.xlstm.state(0))
    }

    /// One frame each of several tags with equally many links. The links' rows are ordered by link and then by tag,
    /// in `features[0]`, in `streams[0]` and in the result.
    pub fn step(&self, features: [Vec<f32>; 3], states: &mut [XlstmState; 3], streams: [&[usize]; 3]) -> Vec<f32> {
        let (tags, mut features) = (streams[1].len(), features.into_iter());
        let [links, motion, heading] = std::array::from_fn(|index| {
            let (branch, shape) = (&self.branches[index], [1, streams[index].len(), BRANCH_INPUTS[index]]);
            let x = tensor(features.next().unwrap_or_default(), shape);
            branch.xlstm.step(branch.input.forward(x), &mut states[index], streams[index])
        });
        let links = links.reshape([(streams[0].len() / tags) as isize, tags as isize, -1]);
        self.judge(links, Tensor::cat(vec![motion, heading], 2)).into_data().iter().collect()
    }

    /// All the frames of one tag, each input as `[frames, streams, features]`. Returns `[links, frames, OUTPUTS]`.
    pub fn forward(&self, inputs: [Tensor<3>; 3]) -> Tensor<3> {
        let mut branches = self.branches.iter();
        let [links, motion, heading] = inputs.map(|x| {
            let branch = branches.next().expect("there is a branch for each input");
            branch.xlstm.forward(branch.input.forward(x))
        });
        let frames = links.dims()[0] as isize;
        self.judge(links.swap_dims(0, 1), Tensor::cat(vec![motion, heading], 2).reshape([1, frames, -1]))
    }

    /// `links` is `[links, batch, width]` and `imu` is `[1, batch, width]`. Fusion and attention work along the first
    /// axis, across the links, and neither depends on their order.
    fn judge(&self, links: Tensor<3>, imu: Tensor<3>) -> Tensor<3> {
        let imu = imu.repeat_dim(0, links.dims()[0]);
        let (links, imu) = self.fusion.forward(links, imu);
        let context = self.attention.forward(links.clone(), imu);
        self.head.forward(Tensor::cat(vec![links, context], 2))
    }
}

/// On the CPU: the filter waits for each answer, and a GPU would only add to the wait.
pub fn tensor(values: Vec<f32>, shape: [usize; 3]) -> Tensor<3> {
    Tensor::from_data(TensorData::new(values, shape), &Device::flex())
}

/// What an output means, and its slope.
pub fn meaning(index: usize, output: f32) -> (f64, f64) {
    let (unit, limit) = (OUTPUT_UNITS[index], OUTPUT_LIMITS[index]);
    let share = if output.is_finite() { (f64::from(output) * unit / limit).tanh() } else { 0.0 };
    (limit * share, unit * (1.0 - share * share))
}

pub fn judgement(outputs: &[f32; OUTPUTS]) -> Judgement {
    let [bias_m, log_noise_factor, log_multipath_factor, nlos_log_odds] =
        std::array::from_fn(|index| meaning(index, outputs[index]).0);
    Judgement { bias_m, log_noise_factor, log_multipath_factor, nlos_log_odds }
}

pub fn by_output(judgement: &Judgement) -> [f64; OUTPUTS] {
    [judgement.bias_m, judgement.log_noise_factor, judgement.log_multipath_factor, judgement.nlos_log_odds]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stepping_through_reordered_links_agrees_with_the_sequence_form() {
        const FRAMES: usize = 9;
        const ORDER: [usize; 3] = [2, 0, 1];
        let init = &mut Init::new(1, &Device::flex());
        let network = HybridNetwork::new(&HybridSettings::default(), init);
        let inputs = [0, 1, 2].map(|branch| {
            let streams = if branch == 0 { ORDER.len() } else { 1 };
            init.normal([FRAMES, streams, BRANCH_INPUTS[branch]], 1.0).val()
        });
        let expected: Vec<f32> = network.forward(inputs.clone()).into_data().iter().collect();

        let values = inputs.map(|input| input.into_data().iter().collect::<Vec<f32>>());
        let row =
            |branch: usize, row: usize| values[branch][row * BRANCH_INPUTS[branch]..][..BRANCH_INPUTS[branch]].to_vec();
        let mut states = network.states();
        states.iter_mut().for_each(|state| state.resize(ORDER.len()));
        for frame in 0..FRAMES {
            let features =
                [ORDER.map(|link| row(0, frame * ORDER.len() + link)).concat(), row(1, frame), row(2, frame)];
            let found = network.step(features, &mut states, [&ORDER, &[0], &[0]]);
            for (link, found) in ORDER.iter().zip(found.chunks(OUTPUTS)) {
                let expected = &expected[(link * FRAMES + frame) * OUTPUTS..];
                assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "frame {frame}, link {link}");
            }
        }
    }
}
