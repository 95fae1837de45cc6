//! The mLSTM cell (eq. 17 to 20 of the paper): recurrent in the kernel, parallel in the tensor form.
//!
//! The stabiliser cancels in the output, but for the 1e-6 in the divisor, so both forms treat it as a constant of the
//! gradient. The kernel's gradient scans the sequence again, forwards and then backwards, and so stores no matrices.

use burn::tensor::{Tensor, activation::log_sigmoid};

use super::{
    fused::{Carry, Inputs, Kernel, Pass, Tape, has_kernels, run_recurrent},
    simd::Isa,
};

const EPSILON: f32 = 1e-6;

/// Values remembered for each stream: every head's matrix and normaliser, then the stabilisers.
pub fn mlstm_memory(width: usize, heads: usize) -> usize {
    width * (width / heads + 1) + heads
}

/// `qkv` is `[steps, batch, 3 × width]`; `gates` is `[steps, batch, 2 × heads]`, input gates before forget gates.
pub fn mlstm_scan(qkv: Tensor<3>, gates: Tensor<3>, carry: Option<Carry>) -> Tensor<3> {
    let [steps, batch, three_widths] = qkv.dims();
    let (width, heads) = (three_widths / 3, gates.dims()[2] / 2);
    let size = width / heads;
    if has_kernels(&qkv) {
        let (kernel, inputs) = (Mlstm { steps, batch, heads, size }, [qkv.into_dispatch(), gates.into_dispatch()]);
        return run_recurrent(kernel, inputs, [steps, batch, width], mlstm_memory(width, heads), carry);
    }
    assert!(carry.is_none(), "streams are stepped on the CPU");
    let by_head = |x: &Tensor<3>, index, size| {
        x.clone().narrow(2, index * heads * size, heads * size).reshape([steps, batch * heads, size]).swap_dims(0, 1)
    };
    let log_kept = log_sigmoid(by_head(&gates, 1, 1)).cumsum(1); // [batch × heads, steps, 1]
    let log_weights = log_kept.clone() + (by_head(&gates, 0, 1) - log_kept).transpose(); // [batch × heads, to, from]
    let is_future = log_weights.ones_like().triu(1).greater_elem(0.5);
    let log_weights = log_weights.mask_fill(is_future, -1e30);
    let stabiliser = log_weights.clone().detach().max_dim(2);
    let scores = by_head(&qkv, 0, size).matmul(by_head(&qkv, 1, size).transpose()) / (size as f64).sqrt();
    let weights = scores * (log_weights - stabiliser.clone()).exp();
    let divisor = weights.clone().sum_dim(2).abs().max_pair((-stabiliser).clamp_max(60.0).exp()) + EPSILON;
    (weights / divisor).matmul(by_head(&qkv, 2, size)).swap_dims(0, 1).reshape([steps, batch, width])
}

#[derive(Clone, Copy, Debug)]
struct Mlstm {
    steps: usize,
    batch: usize,
    heads: usize,
    size: usize,
}

/// `matrix = keep · matrix + write · key valueᵀ`
#[derive(Clone, Copy)]
struct Update<'a> {
    keep: f32,
    write: f32,
    key: &'a [f32],
    value: &'a [f32],
}

impl Update<'_> {
    /// Updates the matrix, then adds `scale · queryᵀ matrix` to `sum`.
    #[inline(always)]
    fn then_read<S: Isa>(self, simd: S, matrix: &mut [f32], query: &[f32], scale: f32, sum: &mut [f32]) {
        let size = self.key.len();
        let (matrix, query) = (&mut matrix[..size * size], &query[..size]);
        for at in simd.starts(size) {
            let value = simd.load(self.value, at) * self.write;
            // Two sums, so that neither waits on its own last addition.
            let (mut read, mut other) = (simd.splat(0.0), simd.splat(0.0));
            for index in 0..size {
                let row = &mut matrix[index * size..][..size];
                let entries = simd.load(row, at).mul_add(simd.splat(self.keep), value * self.key[index]);
                entries.store(row, at);
                (read, other) = (other, entries.mul_add(simd.splat(query[index]), read));
            }
            ((read + other) * scale).add_to(sum, at);
        }
    }
}

/// `vector = keep · vector + write · values`
#[inline(always)]
fn blend<S: Isa>(simd: S, vector: &mut [f32], keep: f32, write: f32, values: &[f32]) {
    for at in simd.starts(vector.len()) {
        simd.load(vector, at).mul_add(simd.splat(keep), simd.load(values, at) * write).store(vector, at);
    }
}

impl Mlstm {
    /// Where a head's query (0), key (1) or value (2) starts.
    #[inline(always)]
    fn start(self, row: usize, head: usize, which: usize) -> usize {
        ((3 * row + which) * self.heads + head) * self.size
    }

    #[inline(always)]
    fn query_key_value(self, qkv: &[f32], row: usize, head: usize) -> [&[f32]; 3] {
        [
            &qkv[self.start(row, head, 0)..][..self.size],
            &qkv[self.start(row, head, 1)..][..self.size],
            &qkv[self.start(row, head, 2)..][..self.size],
        ]
    }

    /// The stabilised forget gates, the input gates times the keys' scale, and the divisors' floors.
    #[inline(always)]
    fn stabilise<S: Isa>(self, simd: S, gates: &[f32], carry: &mut Carry) -> [Vec<f32>; 3] {
        let (heads, len) = (self.heads, gates.len() / 2);
        let (mut keeps, mut writes, mut floors) = (vec![0.0; len], vec![0.0; len], vec![0.0; len]);
        let memory_len = mlstm_memory(heads * self.size, heads);
        for row in 0..self.steps * self.batch {
            for head in 0..heads {
                writes[row * heads + head] = gates[2 * row * heads + head];
                keeps[row * heads + head] = gates[(2 * row + 1) * heads + head];
            }
        }
        for at in simd.starts(len) {
            simd.load(&keeps, at).log_sigmoid().store(&mut keeps, at);
        }
        for (first, stream) in (0..len).step_by(heads).zip((0..self.batch).cycle()) {
            for (at, stabiliser) in (first..).zip(&mut carry.of_row(stream, memory_len)[memory_len - heads..]) {
                let log_keep = keeps[at] + *stabiliser;
                *stabiliser = log_keep.max(writes[at]);
                (keeps[at], writes[at], floors[at]) = (log_keep - *stabiliser, writes[at] - *stabiliser, -*stabiliser);
            }
        }
        for at in simd.starts(len) {
            simd.load(&keeps, at).exp().store(&mut keeps, at);
            (simd.load(&writes, at).exp() * (self.size as f32).sqrt().recip()).store(&mut writes, at);
            simd.load(&floors, at).exp().store(&mut floors, at);
        }
        [keeps, writes, floors]
    }

    #[inline(always)]
    fn scan<S: Isa>(self, simd: S, [qkv, gates, ..]: Inputs, mut carry: Carry) -> Pass {
        let Self { steps, batch, heads, size } = self;
        let [keeps, writes, floors] = self.stabilise(simd, gates, &mut carry);
        let (mut y, mut scales) = (vec![0.0; qkv.len() / 3], vec![0.0; keeps.len()]);
        // The divisor's slope by the query's dot product with the normaliser.
        let mut slopes = vec![0.0; keeps.len()];
        for stream in 0..batch {
            let memory = carry.of_row(stream, mlstm_memory(heads * size, heads));
            for step in 0..steps {
                for head in 0..heads {
                    let (row, memory) = (step * batch + stream, &mut memory[head * size * (size + 1)..]);
                    let (at, [query, key, value]) = (row * heads + head, self.query_key_value(qkv, row, head));
                    let (matrix, normaliser) = memory[..size * (size + 1)].split_at_mut(size * size);
                    blend(simd, normaliser, keeps[at], writes[at], key);
                    let dot = simd.dot(query, normaliser);
                    scales[at] = (dot.abs().max(floors[at]) + EPSILON).recip();
                    slopes[at] = f32::from(u8::from(dot.abs() > floors[at])).copysign(dot);
                    let update = Update { keep: keeps[at], write: writes[at], key, value };
                    update.then_read(simd, matrix, query, scales[at], &mut y[at * size..][..size]);
                }
            }
        }
        (y, vec![keeps, writes, scales, slopes])
    }

    #[inline(always)]
    fn gradients<S: Isa>(self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        let (Self { steps, batch, heads, size }, [qkv, gates, ..]) = (self, tape.inputs);
        let [keeps, writes, scales, slopes] = tape.saved else { unreachable!("the scan saves four tables") };
        let (mut sums, mut gate_sums, mut by_dots) = (vec![0.0; qkv.len()], vec![0.0; gates.len()], vec![0.0; steps]);
        let mut forget_slopes = vec![0.0; gates.len()];
        for at in simd.starts(gates.len()) {
            (-simd.load(gates, at)).sigmoid().store(&mut forget_slopes, at);
        }
        let mut memory = vec![0.0; size * (2 * size + 1)];
        let (matrices, vector) = memory.split_at_mut(2 * size * size);
        let (matrix, transposed) = matrices.split_at_mut(size * size);
        for stream in 0..batch {
            for head in 0..heads {
                // A first `keep` of zero clears what the last head left in the memory.
                for (step, by_dot) in by_dots.iter_mut().enumerate() {
                    let row = step * batch + stream;
                    let (at, [_, key, value]) = (row * heads + head, self.query_key_value(qkv, row, head));
                    let (keep, write) = (if step == 0 { 0.0 } else { keeps[at] }, writes[at]);
                    let gradient = &tape.output_gradient[at * size..][..size];
                    *by_dot = -simd.dot(gradient, &tape.output[at * size..][..size]) * scales[at] * slopes[at];
                    let by_query = &mut sums[self.start(row, head, 0)..][..size];
                    blend(simd, vector, keep, write, key);
                    simd.add_scaled(by_query, *by_dot, vector);
                    let update = Update { keep, write, key: value, value: key };
                    update.then_read(simd, transposed, gradient, scales[at], by_query);
                }
                let (mut keep, mut by_log_keep) = (0.0, 0.0);
                for (step, &by_dot) in by_dots.iter().enumerate().rev() {
                    let row = step * batch + stream;
                    let (at, [query, key, value]) = (row * heads + head, self.query_key_value(qkv, row, head));
                    let (gradient, write) = (&tape.output_gradient[at * size..][..size], scales[at]);
                    let by_value = &mut sums[self.start(row, head, 2)..][..size];
                    Update { keep, write, key: query, value: gradient }
                        .then_read(simd, matrix, key, writes[at], by_value);
                    let by_key = &mut sums[self.start(row, head, 1)..][..size];
                    blend(simd, vector, keep, by_dot, query);
                    simd.add_scaled(by_key, writes[at], vector);
                    let update = Update { keep, write, key: gradient, value: query };
                    update.then_read(simd, transposed, value, writes[at], by_key);
                    // A gate scales a key, or every later query against every earlier key.
                    let by_log_write = simd.dot(key, by_key);
                    by_log_keep += simd.dot(query, &sums[self.start(row, head, 0)..][..size]) - by_log_write;
                    let (input, forget) = (2 * row * heads + head, (2 * row + 1) * heads + head);
                    (gate_sums[input], gate_sums[forget]) = (by_log_write, by_log_keep * forget_slopes[forget]);
                    keep = keeps[at];
                }
            }
        }
        vec![sums, gate_sums]
    }
}

/// The usual head size is spelt out so that its loops unroll.
impl Kernel for Mlstm {
    #[inline(always)]
    fn forward<S: Isa>(&self, simd: S, inputs: Inputs, carry: Carry) -> Pass {
        match self.size {
            16 => Self { size: 16, ..*self }.scan(simd, inputs, carry),
            _ => self.scan(simd, inputs, carry),
        }
    }

    #[inline(always)]
    fn backward<S: Isa>(&self, simd: S, tape: Tape) -> Vec<Vec<f32>> {
        match self.size {
            16 => Self { size: 16, ..*self }.gradients(simd, tape),
            _ => self.gradients(simd, tape),
        }
    }
}
