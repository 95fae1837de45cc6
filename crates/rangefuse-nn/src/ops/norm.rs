//! Layer norm and head norm, which differ only in the number of groups.

use burn::tensor::Tensor;

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run},
    simd::Isa,
};

const EPSILON: f32 = 1e-5;

/// Standardises each of `groups` runs of channels, multiplies by `1 + weight` and adds `residual`.
pub fn group_norm(x: Tensor<3>, weight: Tensor<1>, groups: usize, residual: Option<Tensor<3>>) -> Tensor<3> {
    let shape @ [steps, batch, width] = x.dims();
    if has_kernels(&x) {
        let (kernel, x, weight) = (Norm { width, size: width / groups }, x.into_dispatch(), weight.into_dispatch());
        return match residual {
            Some(residual) => run(kernel, [x, weight, residual.into_dispatch()], shape),
            None => run(kernel, [x, weight], shape),
        };
    }
    let x = x.reshape([steps * batch * groups, width / groups]);
    let centred = x.clone() - x.mean_dim(1);
    let standard = centred.clone() / (centred.square().mean_dim(1) + EPSILON).sqrt();
    residual.into_iter().fold(standard.reshape(shape) * (weight + 1.0).unsqueeze(), Tensor::add)
}

#[derive(Debug)]
struct Norm {
    width: usize,
    size: usize,
}

impl Norm {
    /// Replaces each value by the mean of its group.
    #[inline(always)]
    fn average<S: Isa>(&self, simd: S, values: &mut [f32]) {
        let share = 1.0 / self.size as f32;
        if self.size.is_power_of_two() && self.size <= S::F32_LANES {
            for at in simd.starts(values.len()) {
                (simd.load(values, at).block_sums(self.size) * share).store(values, at);
            }
            return;
        }
        for group in values.chunks_exact_mut(self.size) {
            let mut sum = simd.splat(0.0);
            for at in simd.starts(self.size) {
                sum = sum + simd.load(group, at);
            }
            let mean = simd.splat(sum.sum() * share);
            for at in simd.starts(self.size) {
                mean.store(group, at);
            }
        }
    }
}

impl Kernel for Norm {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [x, weight, residual, _]: Inputs, _: Carry) -> Pass {
        let (mut standard, mut scales) = (x.to_vec(), vec![0.0; x.len()]);
        self.average(simd, &mut standard);
        for at in simd.starts(x.len()) {
            let centred = simd.load(x, at) - simd.load(&standard, at);
            centred.store(&mut standard, at);
            (centred * centred).store(&mut scales, at);
        }
        self.average(simd, &mut scales);
        for at in simd.starts(x.len()) {
            let scale = 1.0 / (simd.load(&scales, at) + EPSILON).sqrt();
            scale.store(&mut scales, at);
            (simd.load(&standard, at) * scale).store(&mut standard, at);
        }
        let mut y = if residual.is_empty() { vec![0.0; x.len()] } else { residual.to_vec() };
        for (y, standard) in y.chunks_exact_mut(self.width).zip(standard.chunks_exact(self.width)) {
            for at in simd.starts(self.width) {
                (simd.load(standard, at) * (simd.load(weight, at) + 1.0)).add_to(y, at);
            }
        }
        (y, vec![standard, scales])
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let ([_, weight, residual, _], standard, scales) = (tape.inputs, &tape.saved[0], &tape.saved[1]);
        let mut gradient = tape.output_gradient.to_vec();
        for row in gradient.chunks_exact_mut(self.width) {
            for at in simd.starts(self.width) {
                (simd.load(row, at) * (simd.load(weight, at) + 1.0)).store(row, at);
            }
        }
        let (mut means, mut alignments) = (gradient.clone(), vec![0.0; gradient.len()]);
        for at in simd.starts(gradient.len()) {
            (simd.load(&gradient, at) * simd.load(standard, at)).store(&mut alignments, at);
        }
        self.average(simd, &mut means);
        self.average(simd, &mut alignments);
        for at in simd.starts(gradient.len()) {
            let removed = simd.load(standard, at).mul_add(simd.load(&alignments, at), simd.load(&means, at));
            ((simd.load(&gradient, at) - removed) * simd.load(scales, at)).store(&mut gradient, at);
        }
        let weight_gradient = simd.column_dots(tape.output_gradient, standard, self.width);
        vec![gradient, weight_gradient, tape.output_gradient[..residual.len()].to_vec()]
    }
}
