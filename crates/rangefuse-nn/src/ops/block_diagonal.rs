//! Maps that mix channels only within contiguous blocks.
//!
//! A map is stored as `[size, channels]`: entry `[j, c]` is what output `c` takes from member `j` of its block.

use burn::tensor::Tensor;

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run},
    simd::{Isa, Lanes},
};

/// Both xLSTM cells take their first two maps from the convolved input, and the others from the plain one.
const CONVOLVED_MAPS: usize = 2;

/// Applies the maps of `weight`, `[maps, size, channels]`, and sets their outputs side by side.
pub fn block_diagonal(convolved: Tensor<3>, plain: Tensor<3>, weight: Tensor<3>) -> Tensor<3> {
    let ([steps, batch, _], [maps, size, width]) = (plain.dims(), weight.dims());
    if has_kernels(&plain) {
        let inputs = [convolved.into_dispatch(), plain.into_dispatch(), weight.into_dispatch()];
        return run(BlockMaps { maps, size, width }, inputs, [steps, batch, maps * width]);
    }
    let first = composed(convolved, weight.clone().narrow(0, 0, CONVOLVED_MAPS));
    Tensor::cat(vec![first, composed(plain, weight.narrow(0, CONVOLVED_MAPS, maps - CONVOLVED_MAPS))], 2)
}

/// All the maps of `weight` on one input.
pub(super) fn composed(x: Tensor<3>, weight: Tensor<3>) -> Tensor<3> {
    let ([steps, batch, _], [maps, size, width]) = (x.dims(), weight.dims());
    let x = x.reshape([1, steps * batch, width / size, size]).swap_dims(1, 2); // [1, blocks, rows, in]
    let weight = weight.reshape([maps, size, width / size, size]).swap_dims(1, 2); // [maps, blocks, in, out]
    x.matmul(weight).permute([2, 0, 1, 3]).reshape([steps, batch, maps * width])
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BlockMaps {
    pub maps: usize,
    pub size: usize,
    pub width: usize,
}

impl BlockMaps {
    /// The outputs from `at` on of map number `map` on the row `x`.
    #[inline(always)]
    pub fn apply<S: Isa>(self, simd: S, weight: &[f32], map: usize, x: &[f32], at: usize) -> Lanes<S> {
        let Self { size, width, .. } = self;
        let (weight, x) = (&weight[map * size * width..][..size * width], &x[..width]);
        let mut sum = simd.splat(0.0);
        for member in 0..size {
            let weight = simd.load(&weight[member * width..][..width], at);
            sum = simd.spread(x, at, size, member).mul_add(weight, sum);
        }
        sum
    }

    /// Adds one row's part of the gradient of map number `map`.
    #[inline(always)]
    pub fn add_gradient<S: Isa>(self, simd: S, sum: &mut [f32], map: usize, x: &[f32], output_gradient: &[f32]) {
        let Self { size, width, .. } = self;
        let (sum, x) = (&mut sum[map * size * width..][..size * width], &x[..width]);
        for at in simd.starts(width) {
            let gradient = simd.load(output_gradient, at);
            for member in 0..size {
                (simd.spread(x, at, size, member) * gradient).add_to(&mut sum[member * width..][..width], at);
            }
        }
    }

    pub fn transposed(self, weight: &[f32]) -> Vec<f32> {
        let Self { size, width, .. } = self;
        let mut transposed = Vec::with_capacity(weight.len());
        for map in weight.chunks_exact(size * width) {
            for member in 0..size {
                for block in (0..width).step_by(size) {
                    transposed.extend((0..size).map(|output| map[output * width + block + member]));
                }
            }
        }
        transposed
    }

    #[inline(always)]
    fn map_rows<S: Isa>(self, simd: S, [convolved, plain, weight, _]: Inputs) -> Vec<f32> {
        let Self { maps, width, .. } = self;
        let mut y = vec![0.0; plain.len() * maps];
        for (row, y) in y.chunks_exact_mut(maps * width).enumerate() {
            for map in 0..maps {
                let x = &(if map < CONVOLVED_MAPS { convolved } else { plain })[row * width..];
                for at in simd.starts(width) {
                    self.apply(simd, weight, map, x, at).store(&mut y[map * width..][..width], at);
                }
            }
        }
        y
    }

    #[inline(always)]
    fn gradients<S: Isa>(self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let (Self { maps, width, .. }, [_, plain, weight, _]) = (self, tape.inputs);
        let transposed = self.transposed(weight);
        let mut sums = vec![vec![0.0; plain.len()], vec![0.0; plain.len()], vec![0.0; weight.len()]];
        for (row, gradient) in tape.output_gradient.chunks_exact(maps * width).enumerate() {
            for map in 0..maps {
                let (source, gradient) = (usize::from(map >= CONVOLVED_MAPS), &gradient[map * width..][..width]);
                self.add_gradient(simd, &mut sums[2], map, &tape.inputs[source][row * width..], gradient);
                let sum = &mut sums[source][row * width..][..width];
                for at in simd.starts(width) {
                    self.apply(simd, &transposed, map, gradient, at).add_to(sum, at);
                }
            }
        }
        sums
    }
}

/// Evaluates the body with the usual block size as a constant, which unrolls its loops.
macro_rules! with_block_size {
    ($maps:expr, |$name:ident| $body:expr) => {
        match $maps {
            BlockMaps { size: 4, maps, width } => {
                let $name = BlockMaps { size: 4, maps, width };
                $body
            }
            $name => $body,
        }
    };
}
pub(super) use with_block_size;

impl Kernel for BlockMaps {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, inputs: Inputs, _: Carry) -> Pass {
        (with_block_size!(*self, |maps| maps.map_rows(simd, inputs)), Vec::new())
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        with_block_size!(*self, |maps| maps.gradients(simd, tape))
    }
}
