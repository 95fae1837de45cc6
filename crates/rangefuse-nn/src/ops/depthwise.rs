//! The causal depthwise convolution and SiLU in front of both xLSTM cells.

use burn::tensor::{Tensor, activation::silu};

use super::{
    convolution::shifted_copies,
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run_recurrent},
    simd::Isa,
};

pub const DEPTHWISE_TAPS: usize = 4;
const PAST_STEPS: usize = DEPTHWISE_TAPS - 1;

/// Values remembered for each stream.
pub fn depthwise_memory(width: usize) -> usize {
    PAST_STEPS * width
}

/// `weight` is `[taps, channels]`, and its last tap meets the newest input.
pub fn depthwise_silu(x: Tensor<3>, weight: Tensor<2>, bias: Tensor<1>, carry: Option<Carry>) -> Tensor<3> {
    let shape @ [_, batch, width] = x.dims();
    if has_kernels(&x) {
        let inputs = [x.into_dispatch(), weight.into_dispatch(), bias.into_dispatch()];
        return run_recurrent(Depthwise { batch, width }, inputs, shape, depthwise_memory(width), carry);
    }
    assert!(carry.is_none(), "streams are stepped on the CPU");
    let taps = shifted_copies(x, DEPTHWISE_TAPS, PAST_STEPS).into_iter().zip(weight.chunk(DEPTHWISE_TAPS, 0));
    silu(taps.fold(bias.unsqueeze(), |sum, (x, weight)| sum + x * weight.unsqueeze()))
}

#[derive(Debug)]
struct Depthwise {
    batch: usize,
    width: usize,
}

impl Kernel for Depthwise {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [x, weight, bias, _]: Inputs, mut carry: Carry) -> Pass {
        let &Self { batch, width } = self;
        let step_len = batch * width;
        let mut history = vec![0.0; PAST_STEPS * step_len + x.len()];
        history[PAST_STEPS * step_len..].copy_from_slice(x);
        for row in 0..batch {
            for (step, past) in carry.of_row(row, PAST_STEPS * width).chunks_exact_mut(width).enumerate() {
                let start = step * step_len + row * width;
                for at in simd.starts(width) {
                    simd.load(past, at).store(&mut history[start..][..width], at);
                }
            }
            for (step, past) in carry.of_row(row, PAST_STEPS * width).chunks_exact_mut(width).enumerate() {
                let start = x.len() + step * step_len + row * width;
                for at in simd.starts(width) {
                    simd.load(&history[start..][..width], at).store(past, at);
                }
            }
        }
        let (mut y, mut slopes) = (vec![0.0; x.len()], vec![0.0; x.len()]);
        for (row, (y, slopes)) in y.chunks_exact_mut(width).zip(slopes.chunks_exact_mut(width)).enumerate() {
            for at in simd.starts(width) {
                let mut sum = simd.load(bias, at);
                for tap in 0..DEPTHWISE_TAPS {
                    let input = simd.load(&history[tap * step_len + row * width..][..width], at);
                    sum = input.mul_add(simd.load(&weight[tap * width..][..width], at), sum);
                }
                let (value, slope) = sum.silu();
                value.store(y, at);
                slope.store(slopes, at);
            }
        }
        (y, vec![slopes])
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let ([x, weight, ..], width) = (tape.inputs, self.width);
        let mut gradient = vec![0.0; x.len()];
        for at in simd.starts(x.len()) {
            (simd.load(tape.output_gradient, at) * simd.load(&tape.saved[0], at)).store(&mut gradient, at);
        }
        let (mut x_gradient, mut weight_gradient) = (vec![0.0; x.len()], Vec::with_capacity(weight.len()));
        for (tap, weight) in weight.chunks_exact(width).enumerate() {
            let later = &gradient[x.len().min((PAST_STEPS - tap) * self.batch * width)..];
            weight_gradient.extend(simd.column_dots(x, later, width));
            for (sum, later) in x_gradient.chunks_exact_mut(width).zip(later.chunks_exact(width)) {
                for at in simd.starts(width) {
                    (simd.load(later, at) * simd.load(weight, at)).add_to(sum, at);
                }
            }
        }
        vec![x_gradient, weight_gradient, simd.column_sums(&gradient, width)]
    }
}
