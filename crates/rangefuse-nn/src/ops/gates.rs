//! The element-wise gates of the xLSTM blocks.

use burn::tensor::{
    Tensor,
    activation::{gelu, silu},
};

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run},
    simd::Isa,
};

/// GELU of the first half of the channels, times the second half.
pub fn gated_gelu(x: Tensor<3>) -> Tensor<3> {
    let [steps, batch, both] = x.dims();
    let width = both / 2;
    if has_kernels(&x) {
        return run(GatedGelu { width }, [x.into_dispatch()], [steps, batch, width]);
    }
    gelu(x.clone().narrow(2, 0, width)) * x.narrow(2, width, width)
}

#[derive(Debug)]
struct GatedGelu {
    width: usize,
}

impl Kernel for GatedGelu {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [x, ..]: Inputs, _: Carry) -> Pass {
        let mut y = vec![0.0; x.len() / 2];
        for (y, x) in y.chunks_exact_mut(self.width).zip(x.chunks_exact(2 * self.width)) {
            let (gate, value) = x.split_at(self.width);
            for at in simd.starts(self.width) {
                (simd.load(gate, at).gelu().0 * simd.load(value, at)).store(y, at);
            }
        }
        (y, Vec::new())
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let mut x = tape.inputs[0].to_vec();
        for (x, gradient) in x.chunks_exact_mut(2 * self.width).zip(tape.output_gradient.chunks_exact(self.width)) {
            let (gate, value) = x.split_at_mut(self.width);
            for at in simd.starts(self.width) {
                let ((opening, slope), gradient) = (simd.load(gate, at).gelu(), simd.load(gradient, at));
                (gradient * slope * simd.load(value, at)).store(gate, at);
                (gradient * opening).store(value, at);
            }
        }
        vec![x]
    }
}

/// `(hidden + skip ⊙ convolved) ⊙ silu(gate)`, which ends the mLSTM layer.
pub fn output_gate(hidden: Tensor<3>, convolved: Tensor<3>, gate: Tensor<3>, skip: Tensor<1>) -> Tensor<3> {
    let shape @ [.., width] = hidden.dims();
    if has_kernels(&hidden) {
        let inputs = [hidden.into_dispatch(), convolved.into_dispatch(), gate.into_dispatch(), skip.into_dispatch()];
        return run(OutputGate { width }, inputs, shape);
    }
    (hidden + convolved * skip.unsqueeze()) * silu(gate)
}

#[derive(Debug)]
struct OutputGate {
    width: usize,
}

impl OutputGate {
    #[inline(always)]
    fn add_skip<S: Isa>(&self, simd: S, sum: &mut [f32], values: &[f32], skip: &[f32]) {
        for (sum, values) in sum.chunks_exact_mut(self.width).zip(values.chunks_exact(self.width)) {
            for at in simd.starts(self.width) {
                (simd.load(values, at) * simd.load(skip, at)).add_to(sum, at);
            }
        }
    }
}

impl Kernel for OutputGate {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [hidden, convolved, gate, skip]: Inputs, _: Carry) -> Pass {
        let mut y = hidden.to_vec();
        self.add_skip(simd, &mut y, convolved, skip);
        for at in simd.starts(y.len()) {
            (simd.load(&y, at) * simd.load(gate, at).silu().0).store(&mut y, at);
        }
        (y, Vec::new())
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let [hidden, convolved, gate, skip] = tape.inputs;
        let (mut hidden_gradient, mut gate_gradient) = (vec![0.0; hidden.len()], hidden.to_vec());
        self.add_skip(simd, &mut gate_gradient, convolved, skip);
        for at in simd.starts(hidden.len()) {
            let ((opening, slope), gradient) = (simd.load(gate, at).silu(), simd.load(tape.output_gradient, at));
            (gradient * opening).store(&mut hidden_gradient, at);
            (gradient * slope * simd.load(&gate_gradient, at)).store(&mut gate_gradient, at);
        }
        let mut convolved_gradient = vec![0.0; hidden.len()];
        self.add_skip(simd, &mut convolved_gradient, &hidden_gradient, skip);
        let skip_gradient = simd.column_dots(&hidden_gradient, convolved, self.width);
        vec![hidden_gradient, convolved_gradient, gate_gradient, skip_gradient]
    }
}
