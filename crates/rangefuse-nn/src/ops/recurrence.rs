//! The Elman and LSTM recurrences, for the branches that xLSTM is compared with.

use std::ops::Range;

use burn::tensor::{Tensor, activation::sigmoid};

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run},
    matrix::Matrix,
    simd::Isa,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// One gate, through tanh.
    Elman,
    /// Input, forget, cell and output gates, in that order.
    Lstm,
}

impl Cell {
    pub fn gates(self) -> usize {
        match self {
            Self::Elman => 1,
            Self::Lstm => 4,
        }
    }
}

/// Runs `cell` from a state of zeros, from the first step or `backwards` from the last. `gates` is the inputs' part of
/// the gates, `[steps, batch, gates × width]`, and `recurrent` is `[1, width, gates × width]`.
pub fn recurrence(cell: Cell, gates: Tensor<3>, recurrent: Tensor<3>, backwards: bool) -> Tensor<3> {
    let ([steps, batch, all], [_, width, columns]) = (gates.dims(), recurrent.dims());
    assert!(all == cell.gates() * width && columns == all, "the gates do not fit the cell");
    let kernel = Recurrence { cell, steps, batch, width, backwards };
    if has_kernels(&gates) {
        return run(kernel, [gates.into_dispatch(), recurrent.into_dispatch()], [steps, batch, width]);
    }
    let zeros = gates.clone().narrow(0, 0, 1).narrow(2, 0, width).zeros_like();
    let (mut output, mut memory, mut outputs) = (zeros.clone(), zeros.clone(), vec![zeros; steps]);
    for step in (0..steps).map(|turn| kernel.step(turn)) {
        let raw = gates.clone().narrow(0, step, 1) + output.matmul(recurrent.clone());
        let gate = |index| raw.clone().narrow(2, index * width, width);
        output = match cell {
            Cell::Elman => gate(0).tanh(),
            Cell::Lstm => {
                memory = sigmoid(gate(1)) * memory + sigmoid(gate(0)) * gate(2).tanh();
                sigmoid(gate(3)) * memory.clone().tanh()
            }
        };
        outputs[step] = output.clone();
    }
    Tensor::cat(outputs, 0)
}

#[derive(Debug)]
struct Recurrence {
    cell: Cell,
    steps: usize,
    batch: usize,
    width: usize,
    backwards: bool,
}

impl Recurrence {
    /// The step that is taken in the given turn.
    fn step(&self, turn: usize) -> usize {
        if self.backwards { self.steps - 1 - turn } else { turn }
    }

    /// Where a turn's outputs lie, and where its gates do.
    fn spans(&self, turn: usize) -> [Range<usize>; 2] {
        [1, self.cell.gates()].map(|gates| {
            let len = self.batch * self.width * gates;
            self.step(turn) * len..(self.step(turn) + 1) * len
        })
    }

    /// Where the LSTM memories from before a turn lie: they are kept by turn, after a first block of zeros.
    fn memories(&self, turn: usize) -> Range<usize> {
        turn * self.batch * self.width..(turn + 1) * self.batch * self.width
    }

    /// Activates `gates` in place, and moves `memory` on by one step.
    #[inline(always)]
    fn lstm_step<S: Isa>(&self, simd: S, gates: &mut [f32], memory: &mut [f32], output: &mut [f32]) {
        let width = self.width;
        let rows = memory.chunks_exact_mut(width).zip(output.chunks_exact_mut(width));
        for (gates, (memory, output)) in gates.chunks_exact_mut(4 * width).zip(rows) {
            for at in simd.starts(width) {
                let mut active = [simd.splat(0.0); 4];
                for (index, active) in active.iter_mut().enumerate() {
                    let gate = &mut gates[index * width..][..width];
                    *active = if index == 2 { simd.load(gate, at).tanh() } else { simd.load(gate, at).sigmoid() };
                    active.store(gate, at);
                }
                let [write, keep, candidate, opening] = active;
                let value = keep.mul_add(simd.load(memory, at), write * candidate);
                value.store(memory, at);
                (opening * value.tanh()).store(output, at);
            }
        }
    }

    /// Replaces the activated `gates` by their gradient, and moves `by_memory` back by one step.
    #[inline(always)]
    fn lstm_gradient<S: Isa>(&self, simd: S, gates: &mut [f32], given: [&[f32]; 3], by_memory: &mut [f32]) {
        let (width, [before, after, by_output]) = (self.width, given);
        for (start, gates) in (0..).step_by(width).zip(gates.chunks_exact_mut(4 * width)) {
            let row = start..start + width;
            for at in simd.starts(width) {
                let mut active = [simd.splat(0.0); 4];
                for (index, active) in active.iter_mut().enumerate() {
                    *active = simd.load(&gates[index * width..][..width], at);
                }
                let [write, keep, candidate, opening] = active;
                let squashed = simd.load(&after[row.clone()], at).tanh();
                let through = simd.load(&by_output[row.clone()], at) * opening;
                let by_value = through.mul_add(1.0 - squashed * squashed, simd.load(&by_memory[row.clone()], at));
                (by_value * keep).store(&mut by_memory[row.clone()], at);
                let gradients = [
                    by_value * candidate * write * (1.0 - write),
                    by_value * simd.load(&before[row.clone()], at) * keep * (1.0 - keep),
                    by_value * write * (1.0 - candidate * candidate),
                    through * squashed * (1.0 - opening),
                ];
                for (index, gradient) in gradients.into_iter().enumerate() {
                    gradient.store(&mut gates[index * width..][..width], at);
                }
            }
        }
    }
}

impl Kernel for Recurrence {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, [gates, recurrent, ..]: Inputs, _: Carry) -> Pass {
        let recurrent = Matrix::new(recurrent, self.cell.gates() * self.width);
        let (mut gates, mut y) = (gates.to_vec(), vec![0.0; self.steps * self.batch * self.width]);
        let mut memories = vec![0.0; self.batch * self.width];
        for turn in 0..self.steps {
            let [outputs, own_gates] = self.spans(turn);
            let gates = &mut gates[own_gates];
            if turn > 0 {
                let [previous, _] = self.spans(turn - 1);
                Matrix::new(&y[previous], self.width).add_product(recurrent, gates);
            }
            let y = &mut y[outputs];
            if self.cell == Cell::Lstm {
                memories.extend_from_within(self.memories(turn));
                self.lstm_step(simd, gates, &mut memories[self.memories(turn + 1)], y);
            } else {
                for at in simd.starts(y.len()) {
                    simd.load(gates, at).tanh().store(y, at);
                }
            }
        }
        (y, vec![gates, memories])
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let (all, recurrent, memories) = (self.cell.gates() * self.width, tape.inputs[1], &tape.saved[1]);
        let (mut by_gates, mut by_recurrent) = (tape.saved[0].clone(), vec![0.0; recurrent.len()]);
        let (mut by_outputs, mut by_memory) = (tape.output_gradient.to_vec(), vec![0.0; self.batch * self.width]);
        for turn in (0..self.steps).rev() {
            let [outputs, own_gates] = self.spans(turn);
            let (by_gates, y, by_output) =
                (&mut by_gates[own_gates], &tape.output[outputs.clone()], &by_outputs[outputs]);
            if self.cell == Cell::Lstm {
                let given = [&memories[self.memories(turn)], &memories[self.memories(turn + 1)], by_output];
                self.lstm_gradient(simd, by_gates, given, &mut by_memory);
            } else {
                for at in simd.starts(y.len()) {
                    let y = simd.load(y, at);
                    (simd.load(by_output, at) * (1.0 - y * y)).store(by_gates, at);
                }
            }
            if turn > 0 {
                let ([previous, _], by_gates) = (self.spans(turn - 1), Matrix::new(by_gates, all));
                by_gates.add_product(Matrix::new(recurrent, all).transposed(), &mut by_outputs[previous.clone()]);
                Matrix::new(&tape.output[previous], self.width).transposed().add_product(by_gates, &mut by_recurrent);
            }
        }
        vec![by_gates, by_recurrent]
    }
}
