//! The end of a residual block in training.

use burn::tensor::{Tensor, TensorData, activation::relu};

use super::{
    convolution::through_relu,
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run_with},
    simd::Isa,
};

pub const BATCH_NORM_EPSILON: f32 = 1e-5;

/// `relu(batch_norm(x) + residual)`, and the batch's mean and biased variance as `[2, channels]`, outside the graph.
pub fn batch_norm_residual(
    x: Tensor<3>,
    residual: Tensor<3>,
    gain: Tensor<1>,
    bias: Tensor<1>,
) -> (Tensor<3>, Tensor<2>) {
    let shape @ [steps, batch, width] = x.dims();
    if has_kernels(&x) {
        let (device, mut statistics) = (x.device().without_autodiff(), vec![0.0; 2 * width]);
        let inputs = [x.into_dispatch(), residual.into_dispatch(), gain.into_dispatch(), bias.into_dispatch()];
        let y = run_with(BatchNorm { width }, inputs, shape, Carry { memory: &mut statistics, streams: &[] });
        return (y, Tensor::from_data(TensorData::new(statistics, [2, width]), &device));
    }
    let rows = x.reshape([steps * batch, width]);
    let mean = rows.clone().mean_dim(0);
    let centred = rows - mean.clone();
    let variance = centred.clone().square().mean_dim(0);
    let y = centred / (variance.clone() + BATCH_NORM_EPSILON).sqrt() * gain.unsqueeze() + bias.unsqueeze();
    (relu(y.reshape(shape) + residual), Tensor::cat(vec![mean.without_autodiff(), variance.without_autodiff()], 0))
}

#[derive(Debug)]
struct BatchNorm {
    width: usize,
}

impl Kernel for BatchNorm {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [x, residual, gain, bias]: Inputs, statistics: Carry) -> Pass {
        let width = self.width;
        let share = width as f32 / x.len() as f32;
        let (means, variances) = statistics.memory.split_at_mut(width);
        simd.add_scaled(means, share, &simd.column_sums(x, width));
        let mut standard = x.to_vec();
        for row in standard.chunks_exact_mut(width) {
            simd.add_scaled(row, -1.0, means);
        }
        simd.add_scaled(variances, share, &simd.column_dots(&standard, &standard, width));
        let scales: Vec<_> = variances.iter().map(|variance| (variance + BATCH_NORM_EPSILON).sqrt().recip()).collect();
        let mut y = residual.to_vec();
        for (y, standard) in y.chunks_exact_mut(width).zip(standard.chunks_exact_mut(width)) {
            for at in simd.starts(width) {
                let value = simd.load(standard, at) * simd.load(&scales, at);
                value.store(standard, at);
                (value.mul_add(simd.load(gain, at), simd.load(bias, at)) + simd.load(y, at)).relu().store(y, at);
            }
        }
        (y, vec![standard, scales])
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let (width, [x, _, gain, _], standard, scales) = (self.width, tape.inputs, &tape.saved[0], &tape.saved[1]);
        let share = width as f32 / x.len() as f32;
        let gradient = through_relu(simd, &tape);
        let (gain_gradient, bias_gradient) =
            (simd.column_dots(&gradient, standard, width), simd.column_sums(&gradient, width));
        let mut x_gradient = gradient.clone();
        for (row, standard) in x_gradient.chunks_exact_mut(width).zip(standard.chunks_exact(width)) {
            for at in simd.starts(width) {
                let removed =
                    simd.load(standard, at).mul_add(simd.load(&gain_gradient, at), simd.load(&bias_gradient, at));
                ((simd.load(row, at) - removed * share) * simd.load(gain, at) * simd.load(scales, at)).store(row, at);
            }
        }
        vec![x_gradient, gradient, gain_gradient, bias_gradient]
    }
}
