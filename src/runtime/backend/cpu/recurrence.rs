//! The recurrences of Gated DeltaNet and Mamba-2: each value head keeps a matrix that maps keys to
//! values.
//!
//! A token's arithmetic is the same whether it comes in a prompt, alone, in a tree or in a replay,
//! so the state that a path leaves is that of plain decoding to the bit.

use std::sync::Arc;

use crate::checkpoint::spec::RecurrentHeads;
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::simd::vector::{exp, sum_by};
use crate::runtime::backend::thread_pool;

const L2_EPSILON: f32 = 1e-6;
/// A smaller share of a state is lost in rounding, and would be slow: its products are subnormal.
const LEAST_DECAY: f32 = 1e-20;
/// Columns of a matrix whose values and outputs stay in registers while its rows go by.
const COLUMNS: usize = 32;

#[derive(Clone, Debug)]
pub struct Recurrence {
    pub heads: RecurrentHeads,
    pub rule: Rule,
}

/// What a token writes at its key.
#[derive(Clone, Debug)]
pub enum Rule {
    /// The difference between its value and what the key recalls.
    Delta,
    /// Its value, of which each head's `skip` also goes straight to the output.
    Mamba { skip: Arc<[f32]> },
}

/// What a recurrence reads of one token.
#[derive(Debug)]
pub struct Step {
    /// The queries, keys and values, from `convolve`.
    pub qkv: Vec<f32>,
    /// For each value head, the share of its state that is kept.
    pub decay: Vec<f32>,
    /// For each value head, what it writes is multiplied by this.
    pub rate: Vec<f32>,
}

impl Recurrence {
    /// The causal convolution and SiLU, which give the queries, keys and values. `taps` pairs a
    /// weight for each channel with a token's inputs, from this token backwards.
    pub fn convolve<'a>(
        &self,
        bias: &[f32],
        taps: impl Iterator<Item = (&'a Vec<f32>, &'a [f32])>,
    ) -> Vec<f32> {
        let mut qkv = bias.to_vec();
        vectorised(
            #[inline(always)]
            || {
                for (weights, inputs) in taps {
                    for ((sum, weight), input) in qkv.iter_mut().zip(weights).zip(inputs) {
                        *sum += weight * input;
                    }
                }
                for value in &mut qkv {
                    *value /= 1.0 + exp(-*value);
                }
                if let Rule::Delta = self.rule {
                    normalise(self.heads, &mut qkv);
                }
            },
        );
        qkv
    }

    /// Takes `state` through the steps, and gives a row of outputs for each.
    pub fn advance(&self, state: &mut [f32], steps: &[&Step]) -> Vec<f32> {
        let size = self.heads.value_size;
        let matrices = state.chunks_mut(self.heads.key_size * size);
        self.for_each_head(matrices, steps.len(), |head, matrix, outputs| {
            for (step, output) in steps.iter().zip(outputs.chunks_mut(size)) {
                self.update(head, matrix, step, output);
            }
        })
    }

    /// The row of outputs at the end of each path through `steps`. Every path starts from `state`.
    pub fn branch(&self, state: &[f32], steps: &[Step], paths: &[Vec<usize>]) -> Vec<f32> {
        // In this order a path often continues the one before it.
        let mut order: Vec<usize> = (0..paths.len()).collect();
        order.sort_by_key(|row| &paths[*row]);
        let size = self.heads.value_size;
        let matrices = state.chunks(self.heads.key_size * size);
        self.for_each_head(matrices, paths.len(), |head, start, outputs| {
            let mut matrix = start.to_vec();
            let mut taken: &[usize] = &[];
            for &row in &order {
                if !paths[row].starts_with(taken) {
                    matrix.copy_from_slice(start);
                    taken = &[];
                }
                let output = &mut outputs[row * size..][..size];
                for step in &paths[row][taken.len()..] {
                    self.update(head, &mut matrix, &steps[*step], output);
                }
                taken = &paths[row];
            }
        })
    }

    /// Gives each head its matrix and a place for its outputs, and sets those side by side.
    fn for_each_head<M: Send>(
        &self,
        matrices: impl Iterator<Item = M>,
        rows: usize,
        work: impl Fn(usize, &mut M, &mut [f32]) + Sync,
    ) -> Vec<f32> {
        let size = self.heads.value_size;
        let task = |(head, matrix)| (head, matrix, vec![0.0; rows * size]);
        let mut tasks: Vec<(usize, M, Vec<f32>)> = matrices.enumerate().map(task).collect();
        thread_pool::for_each(&mut tasks, |(head, matrix, outputs)| {
            work(*head, matrix, outputs)
        });

        let mut joined = Vec::with_capacity(rows * self.heads.value_channels());
        for row in 0..rows {
            for (_, _, outputs) in &tasks {
                joined.extend_from_slice(&outputs[row * size..][..size]);
            }
        }
        joined
    }

    /// One token on one head. `matrix` has a row for each value of a key.
    fn update(&self, head: usize, matrix: &mut [f32], step: &Step, output: &mut [f32]) {
        let heads = self.heads;
        let key_head = head / (heads.values / heads.keys);
        let of_key_head = |first| &step.qkv[first + key_head * heads.key_size..][..heads.key_size];
        let decay = step.decay[head];
        let token = Token {
            query: of_key_head(0),
            key: of_key_head(heads.key_channels()),
            value: &step.qkv[2 * heads.key_channels() + head * heads.value_size..][..output.len()],
            decay: if decay < LEAST_DECAY { 0.0 } else { decay },
            rate: step.rate[head],
            skip: match &self.rule {
                Rule::Delta => None,
                Rule::Mamba { skip } => Some(skip[head]),
            },
        };
        vectorised(
            #[inline(always)]
            || {
                let (blocks, rest) = output.as_chunks_mut::<COLUMNS>();
                for (block, output) in blocks.iter_mut().enumerate() {
                    *output = token.update(matrix, block * COLUMNS);
                }
                for (column, output) in (blocks.len() * COLUMNS..).zip(rest) {
                    [*output] = token.update(matrix, column);
                }
            },
        );
    }
}

/// Scales each query and key to length 1, and then the queries as attention does.
#[inline(always)]
fn normalise(heads: RecurrentHeads, qkv: &mut [f32]) {
    for head in qkv[..2 * heads.key_channels()].chunks_exact_mut(heads.key_size) {
        let length = (sum_by(head, |value| value * value) + L2_EPSILON).sqrt();
        let factor = length.recip();
        head.iter_mut().for_each(|value| *value *= factor);
    }
    let scale = (heads.key_size as f32).sqrt().recip();
    let queries = qkv[..heads.key_channels()].iter_mut();
    queries.for_each(|value| *value *= scale);
}

/// A step, as one head sees it.
struct Token<'a> {
    query: &'a [f32],
    key: &'a [f32],
    value: &'a [f32],
    decay: f32,
    rate: f32,
    /// Absent under the delta rule.
    skip: Option<f32>,
}

impl Token<'_> {
    /// Writes to `N` columns of the matrix, and gives their outputs.
    #[inline(always)]
    fn update<const N: usize>(&self, matrix: &mut [f32], first: usize) -> [f32; N] {
        let width = self.value.len();
        let mut written = [0.0; N];
        written.copy_from_slice(&self.value[first..][..N]);
        let mut output = [0.0; N];
        if let Some(skip) = self.skip {
            for i in 0..N {
                output[i] = skip * written[i];
            }
        } else {
            let mut recalled = [0.0; N];
            for (row, key) in matrix.chunks_exact(width).zip(self.key) {
                let cells = &row[first..][..N];
                for i in 0..N {
                    recalled[i] += cells[i] * key;
                }
            }
            for i in 0..N {
                written[i] -= self.decay * recalled[i];
            }
        }
        written.iter_mut().for_each(|value| *value *= self.rate);
        let decay = self.decay;
        for ((row, &key), &query) in matrix.chunks_exact_mut(width).zip(self.key).zip(self.query) {
            // On a copy, the compiler can see that the cells overlap nothing else.
            let stored = &mut row[first..][..N];
            let mut cells = [0.0; N];
            cells.copy_from_slice(stored);
            for i in 0..N {
                cells[i] = decay * cells[i] + key * written[i];
                output[i] += cells[i] * query;
            }
            stored.copy_from_slice(&cells);
        }
        output
    }
}
