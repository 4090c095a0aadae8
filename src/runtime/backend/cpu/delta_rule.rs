//! The gated delta rule: each value head keeps a matrix that maps keys to values.
//!
//! A token's arithmetic is the same whether it comes in a prompt, alone, in a tree or in a replay,
//! so the state that a path leaves is that of plain decoding to the bit.

use crate::checkpoint::spec::DeltaHeads;
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::simd::vector::{exp, sum_by};
use crate::runtime::backend::thread_pool;

const L2_EPSILON: f32 = 1e-6;

/// What the rule reads of one token.
#[derive(Debug)]
pub struct Step {
    /// The queries, keys and values, from `convolve`.
    pub qkv: Vec<f32>,
    /// For each value head, the share of its state that is kept.
    pub decay: Vec<f32>,
    /// For each value head, the share of its error at this key that is corrected.
    pub beta: Vec<f32>,
}

/// The causal convolution and SiLU, and then each query and key scaled to length 1. `taps` pairs a
/// weight for each channel with a token's inputs, from this token backwards.
pub fn convolve<'a>(
    heads: DeltaHeads,
    taps: impl Iterator<Item = (&'a Vec<f32>, &'a [f32])>,
) -> Vec<f32> {
    let mut qkv = vec![0.0; heads.conv_channels()];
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
            for head in qkv[..2 * heads.key_channels()].chunks_exact_mut(heads.key_size) {
                let factor = (sum_by(head, |value| value * value) + L2_EPSILON)
                    .sqrt()
                    .recip();
                head.iter_mut().for_each(|value| *value *= factor);
            }
        },
    );
    qkv
}

/// Takes `state` through the steps, and gives a row of outputs for each.
pub fn advance(heads: DeltaHeads, state: &mut [f32], steps: &[&Step]) -> Vec<f32> {
    let matrices = state.chunks_mut(heads.key_size * heads.value_size);
    for_each_head(heads, matrices, steps.len(), |head, matrix, outputs| {
        for (step, output) in steps.iter().zip(outputs.chunks_mut(heads.value_size)) {
            update(heads, head, matrix, step, output);
        }
    })
}

/// The row of outputs at the end of each path through `steps`. Every path starts from `state`.
pub fn branch(heads: DeltaHeads, state: &[f32], steps: &[&Step], paths: &[Vec<usize>]) -> Vec<f32> {
    // In this order a path often continues the one before it.
    let mut order: Vec<usize> = (0..paths.len()).collect();
    order.sort_by_key(|row| &paths[*row]);
    let matrices = state.chunks(heads.key_size * heads.value_size);
    for_each_head(heads, matrices, paths.len(), |head, start, outputs| {
        let mut matrix = start.to_vec();
        let mut taken: &[usize] = &[];
        for &row in &order {
            if !paths[row].starts_with(taken) {
                matrix.copy_from_slice(start);
                taken = &[];
            }
            let output = &mut outputs[row * heads.value_size..][..heads.value_size];
            for step in &paths[row][taken.len()..] {
                update(heads, head, &mut matrix, steps[*step], output);
            }
            taken = &paths[row];
        }
    })
}

/// Gives each head its matrix and a place for its outputs, and sets those side by side.
fn for_each_head<M: Send>(
    heads: DeltaHeads,
    matrices: impl Iterator<Item = M>,
    rows: usize,
    work: impl Fn(usize, &mut M, &mut [f32]) + Sync,
) -> Vec<f32> {
    let size = heads.value_size;
    let task = |(head, matrix)| (head, matrix, vec![0.0; rows * size]);
    let mut tasks: Vec<(usize, M, Vec<f32>)> = matrices.enumerate().map(task).collect();
    thread_pool::for_each(&mut tasks, |(head, matrix, outputs)| {
        work(*head, matrix, outputs)
    });

    let mut joined = Vec::with_capacity(rows * heads.value_channels());
    for row in 0..rows {
        for (_, _, outputs) in &tasks {
            joined.extend_from_slice(&outputs[row * size..][..size]);
        }
    }
    joined
}

/// One token on one head. `matrix` has a row for each value of a key.
fn update(heads: DeltaHeads, head: usize, matrix: &mut [f32], step: &Step, output: &mut [f32]) {
    let DeltaHeads {
        key_size,
        value_size,
        ..
    } = heads;
    let key_head = head / (heads.values / heads.keys);
    let query = &step.qkv[key_head * key_size..][..key_size];
    let key = &step.qkv[heads.key_channels() + key_head * key_size..][..key_size];
    let value = &step.qkv[2 * heads.key_channels() + head * value_size..][..value_size];
    let decay = step.decay[head];
    let beta = step.beta[head];
    let scale = (key_size as f32).sqrt().recip();

    let mut error = vec![0.0; value_size];
    vectorised(
        #[inline(always)]
        || {
            for (row, key) in matrix.chunks_exact(value_size).zip(key) {
                for (recalled, cell) in error.iter_mut().zip(row) {
                    *recalled += cell * key;
                }
            }
            for (error, value) in error.iter_mut().zip(value) {
                *error = (value - decay * *error) * beta;
            }
            output.fill(0.0);
            for ((row, key), query) in matrix.chunks_exact_mut(value_size).zip(key).zip(query) {
                let query = query * scale;
                for ((cell, error), output) in row.iter_mut().zip(&error).zip(&mut *output) {
                    *cell = decay * *cell + key * error;
                    *output += *cell * query;
                }
            }
        },
    );
}
