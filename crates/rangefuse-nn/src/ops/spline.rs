//! The Kolmogorov-Arnold layer: a SiLU and a cubic B-spline on every edge.
//!
//! The knots are uniform, so each basis function is one bell, moved along:
//! `((2 - |u|)₊³ - 4 (1 - |u|)₊³) / 6`, with `u` in knot spacings from its centre.

use burn::tensor::{
    Tensor,
    activation::{relu, silu},
};

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run},
    matrix::Matrix,
    simd::{Isa, Lanes},
};

/// A grid of G intervals on [-1, 1] has this many more basis functions than G.
pub const SPLINE_DEGREE: usize = 3;

/// `y[o] = Σᵢ base[o, i] silu(xᵢ) + scaler[o, i] Σ_c spline[o, c, i] B_c(xᵢ)`
pub fn spline_layer(x: Tensor<3>, base: Tensor<2>, spline: Tensor<3>, scaler: Tensor<2>) -> Tensor<3> {
    let ([steps, batch, width], [outputs, bells, inputs]) = (x.dims(), spline.dims());
    assert_eq!(width, inputs, "the input's width is not the layer's");
    let kernel = Spline { inputs, bells };
    if has_kernels(&x) {
        let inputs = [x.into_dispatch(), base.into_dispatch(), spline.into_dispatch(), scaler.into_dispatch()];
        return run(kernel, inputs, [steps, batch, outputs]);
    }
    let cube = |x: Tensor<3>| relu(x).powi_scalar(3);
    let basis = (0..bells).map(|bell| {
        let distance = (x.clone() * kernel.knots_per_unit() - kernel.centre(bell)).abs();
        (cube(-distance.clone() + 2.0) - cube(-distance + 1.0) * 4.0) / 6.0
    });
    let features = Tensor::cat([silu(x.clone())].into_iter().chain(basis).collect(), 2);
    let weights = Tensor::cat(vec![base.unsqueeze_dim(1), spline * scaler.unsqueeze_dim(1)], 1);
    features.matmul(weights.reshape([1, outputs, kernel.features()]).transpose())
}

#[derive(Debug)]
struct Spline {
    inputs: usize,
    bells: usize,
}

impl Spline {
    fn features(&self) -> usize {
        (1 + self.bells) * self.inputs
    }

    fn knots_per_unit(&self) -> f32 {
        (self.bells - SPLINE_DEGREE) as f32 / 2.0
    }

    /// In knot spacings from zero.
    fn centre(&self, bell: usize) -> f32 {
        bell as f32 - 1.0 - self.knots_per_unit()
    }

    /// The value and slope of the SiLU (feature 0) or of a basis function.
    #[inline(always)]
    fn feature<S: Isa>(&self, index: usize, x: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
        if index == 0 {
            return x.silu();
        }
        let offset = x * self.knots_per_unit() - self.centre(index - 1);
        let (outer, inner) = ((2.0 - offset.abs()).relu(), (1.0 - offset.abs()).relu());
        let steepness = (outer * outer - inner * inner * 4.0) * (0.5 * self.knots_per_unit());
        ((outer * outer * outer - inner * inner * inner * 4.0) * (1.0 / 6.0), offset.if_positive(-steepness, steepness))
    }
}

impl Kernel for Spline {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [x, base, spline, scaler]: Inputs, _: Carry) -> Pass {
        let (width, len) = (self.inputs, self.features());
        let mut features = vec![0.0; x.len() / width * len];
        for (x, features) in x.chunks_exact(width).zip(features.chunks_exact_mut(len)) {
            for (index, feature) in features.chunks_exact_mut(width).enumerate() {
                for at in simd.starts(width) {
                    self.feature(index, simd.load(x, at)).0.store(feature, at);
                }
            }
        }
        let mut weights = vec![0.0; base.len() / width * len];
        for (output, weights) in weights.chunks_exact_mut(len).enumerate() {
            let (edges, (first, rest)) = (output * width..(output + 1) * width, weights.split_at_mut(width));
            first.copy_from_slice(&base[edges.clone()]);
            let spline = spline[output * self.bells * width..].chunks_exact(width);
            for (weights, spline) in rest.chunks_exact_mut(width).zip(spline) {
                for at in simd.starts(width) {
                    (simd.load(spline, at) * simd.load(&scaler[edges.clone()], at)).store(weights, at);
                }
            }
        }
        (Matrix::new(&features, len).times(Matrix::new(&weights, len).transposed()), vec![features, weights])
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let (width, len, [x, base, spline, scaler]) = (self.inputs, self.features(), tape.inputs);
        let gradient = Matrix::new(tape.output_gradient, base.len() / width);
        let feature_gradients = gradient.times(Matrix::new(&tape.saved[1], len));
        let weight_gradients = gradient.transposed().times(Matrix::new(&tape.saved[0], len));

        let mut x_gradient = vec![0.0; x.len()];
        for (row, sum) in x_gradient.chunks_exact_mut(width).enumerate() {
            let x = &x[row * width..][..width];
            for (index, gradient) in feature_gradients[row * len..][..len].chunks_exact(width).enumerate() {
                for at in simd.starts(width) {
                    (self.feature(index, simd.load(x, at)).1 * simd.load(gradient, at)).add_to(sum, at);
                }
            }
        }
        let mut sums = vec![x_gradient, Vec::new(), Vec::with_capacity(spline.len()), Vec::new()];
        let outputs = spline.chunks_exact(self.bells * width).zip(scaler.chunks_exact(width));
        for (gradients, (spline, scaler)) in weight_gradients.chunks_exact(len).zip(outputs) {
            let (first, rest) = gradients.split_at(width);
            sums[1].extend(first);
            sums[2].extend(rest.iter().zip(scaler.iter().cycle()).map(|(gradient, scaler)| gradient * scaler));
            sums[3].extend(simd.column_dots(rest, spline, width));
        }
        sums
    }
}
