//! The sLSTM recurrence (eq. 10 to 16 of the paper).
//!
//! The stabiliser cancels in the output, so both forms treat it as a constant of the gradient.

use burn::tensor::{
    Tensor,
    activation::{log_sigmoid, sigmoid},
};

use super::{
    block_diagonal::{self, BlockMaps, with_block_size},
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run_recurrent},
    simd::Isa,
};

/// Input, forget, cell and output, in that order.
const GATES: usize = 4;
/// Kept from each step: the four gates, the cell, the normaliser and the forget gate's slope.
const SAVED: usize = 7;

/// Values remembered for each stream: output, cell, normaliser and stabiliser.
pub fn slstm_memory(width: usize) -> usize {
    4 * width
}

/// `gates` is `[steps, batch, 4 × width]`, `recurrent` four block-diagonal maps and `bias` `[4 × width]`.
pub fn slstm_scan(gates: Tensor<3>, recurrent: Tensor<3>, bias: Tensor<1>, carry: Option<Carry>) -> Tensor<3> {
    let ([steps, batch, _], [_, size, width]) = (gates.dims(), recurrent.dims());
    if has_kernels(&gates) {
        let kernel = Slstm { batch, maps: BlockMaps { maps: GATES, size, width } };
        let inputs = [gates.into_dispatch(), recurrent.into_dispatch(), bias.into_dispatch()];
        return run_recurrent(kernel, inputs, [steps, batch, width], slstm_memory(width), carry);
    }
    assert!(carry.is_none(), "streams are stepped on the CPU");
    let zeros = gates.clone().narrow(0, 0, 1).narrow(2, 0, width).zeros_like();
    let (mut output, mut cell, mut normaliser, mut stabiliser) = (zeros.clone(), zeros.clone(), zeros.clone(), zeros);
    let mut outputs = Vec::with_capacity(steps);
    for (step, gates) in (gates + bias.unsqueeze()).chunk(steps, 0).into_iter().enumerate() {
        let gates = gates + block_diagonal::composed(output, recurrent.clone());
        let gate = |index| gates.clone().narrow(2, index * width, width);
        let log_keep = stabiliser + log_sigmoid(gate(1));
        stabiliser = if step == 0 { gate(0) } else { gate(0).max_pair(log_keep.clone()) }.detach();
        let write = (gate(0) - stabiliser.clone()).exp();
        let keep = if step == 0 { write.zeros_like() } else { (log_keep - stabiliser.clone()).exp() };
        cell = keep.clone() * cell + write.clone() * gate(2).tanh();
        normaliser = keep * normaliser + write;
        output = sigmoid(gate(3)) * cell.clone() / normaliser.clone();
        outputs.push(output.clone());
    }
    Tensor::cat(outputs, 0)
}

#[derive(Debug)]
struct Slstm {
    batch: usize,
    maps: BlockMaps,
}

#[inline(always)]
fn part(values: &[f32], index: usize, width: usize) -> &[f32] {
    &values[index * width..][..width]
}

#[inline(always)]
fn part_mut(values: &mut [f32], index: usize, width: usize) -> &mut [f32] {
    &mut values[index * width..][..width]
}

#[inline(always)]
fn scan<S: Isa>(simd: S, maps: BlockMaps, batch: usize, [gates, recurrent, bias, _]: Inputs, mut carry: Carry) -> Pass {
    let width = maps.width;
    let rows = gates.len() / (GATES * width);
    let (mut outputs, mut saved) = (vec![0.0; rows * width], vec![0.0; rows * SAVED * width]);
    for (row, stream) in (0..rows).zip((0..batch).cycle()) {
        let (gates, saved) = (part(gates, row, GATES * width), part_mut(&mut saved, row, SAVED * width));
        let (output, memory) = (part_mut(&mut outputs, row, width), carry.of_row(stream, slstm_memory(width)));
        for at in simd.starts(width) {
            let mut raw = [simd.splat(0.0); GATES];
            for (gate, raw) in raw.iter_mut().enumerate() {
                *raw = simd.load(part(gates, gate, width), at)
                    + simd.load(part(bias, gate, width), at)
                    + maps.apply(simd, recurrent, gate, memory, at);
            }
            let (cell, normaliser) = (simd.load(part(memory, 1, width), at), simd.load(part(memory, 2, width), at));
            let log_forget = raw[1].log_sigmoid();
            let log_keep = simd.load(part(memory, 3, width), at) + log_forget;
            // The normaliser is zero only before a stream's first step.
            let stabiliser = normaliser.if_positive(raw[0].max(log_keep), raw[0]);
            let (write, keep) = ((raw[0] - stabiliser).exp(), (log_keep - stabiliser).min(simd.splat(0.0)).exp());
            let (candidate, opening) = (raw[2].tanh(), raw[3].sigmoid());
            let (cell, normaliser) = (keep.mul_add(cell, write * candidate), keep.mul_add(normaliser, write));
            (opening * cell / normaliser).store(output, at);
            cell.store(part_mut(memory, 1, width), at);
            normaliser.store(part_mut(memory, 2, width), at);
            stabiliser.store(part_mut(memory, 3, width), at);
            let kept = [write, keep, candidate, opening, cell, normaliser, (log_forget - raw[1]).exp()];
            for (index, values) in kept.iter().enumerate() {
                values.store(part_mut(saved, index, width), at);
            }
        }
        for at in simd.starts(width) {
            simd.load(output, at).store(part_mut(memory, 0, width), at);
        }
    }
    (outputs, vec![saved])
}

#[inline(always)]
fn gradients<S: Isa>(simd: S, maps: BlockMaps, batch: usize, tape: Tape) -> Vec<Vec<f32>> {
    let (width, [gates, recurrent, ..]) = (maps.width, tape.inputs);
    let transposed = maps.transposed(recurrent);
    let (mut gate_gradients, mut recurrent_gradient) = (vec![0.0; gates.len()], vec![0.0; recurrent.len()]);
    // What later steps ask of each stream's output, cell and normaliser.
    let mut later = vec![0.0; batch * 3 * width];
    let before_start = vec![0.0; SAVED * width];
    for (row, stream) in (0..tape.output.len() / width).rev().zip((0..batch).rev().cycle()) {
        let (later, saved) = (part_mut(&mut later, stream, 3 * width), part(&tape.saved[0], row, SAVED * width));
        let previous = if row < batch { &before_start } else { part(&tape.saved[0], row - batch, SAVED * width) };
        let gradients = part_mut(&mut gate_gradients, row, GATES * width);
        for at in simd.starts(width) {
            let mut kept = [simd.splat(0.0); SAVED];
            for (index, values) in kept.iter_mut().enumerate() {
                *values = simd.load(part(saved, index, width), at);
            }
            let [write, keep, candidate, opening, cell, normaliser, forget_slope] = kept;
            let by_output =
                simd.load(part(tape.output_gradient, row, width), at) + simd.load(part(later, 0, width), at);
            let through = by_output * opening / normaliser;
            let by_cell = simd.load(part(later, 1, width), at) + through;
            let by_normaliser = simd.load(part(later, 2, width), at) - through * cell / normaliser;
            let by_keep = by_cell * simd.load(part(previous, 4, width), at)
                + by_normaliser * simd.load(part(previous, 5, width), at);
            (by_cell.mul_add(candidate, by_normaliser) * write).store(part_mut(gradients, 0, width), at);
            (by_keep * keep * forget_slope).store(part_mut(gradients, 1, width), at);
            (by_cell * write * (1.0 - candidate * candidate)).store(part_mut(gradients, 2, width), at);
            (through * cell * (1.0 - opening)).store(part_mut(gradients, 3, width), at);
            (by_cell * keep).store(part_mut(later, 1, width), at);
            (by_normaliser * keep).store(part_mut(later, 2, width), at);
        }
        if row < batch {
            continue;
        }
        for at in simd.starts(width) {
            let mut sum = simd.splat(0.0);
            for gate in 0..GATES {
                sum = sum + maps.apply(simd, &transposed, gate, part(gradients, gate, width), at);
            }
            sum.store(part_mut(later, 0, width), at);
        }
        for gate in 0..GATES {
            let previous_output = part(tape.output, row - batch, width);
            maps.add_gradient(simd, &mut recurrent_gradient, gate, previous_output, part(gradients, gate, width));
        }
    }
    let bias_gradient = simd.column_sums(&gate_gradients, GATES * width);
    vec![gate_gradients, recurrent_gradient, bias_gradient]
}

impl Kernel for Slstm {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, inputs: Inputs, carry: Carry) -> Pass {
        with_block_size!(self.maps, |maps| scan(simd, maps, self.batch, inputs, carry))
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        with_block_size!(self.maps, |maps| gradients(simd, maps, self.batch, tape))
    }
}
