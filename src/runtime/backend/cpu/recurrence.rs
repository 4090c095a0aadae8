//! Gated DeltaNet and Mamba-2, with a thread for each head.

use super::memory::{Strided, lend_mut, lend_strided};
use crate::checkpoint::spec::RecurrentHeads;
use crate::error::Result;
use crate::runtime::backend::buffer::Buffer;
use crate::runtime::backend::elementwise::{sigmoid, softplus};
use crate::runtime::backend::recurrence::{Recurrence, Rule, StepInputs, Walk};
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::simd::vector::{exp, sum_by};
use crate::runtime::backend::thread_pool;

const L2_EPSILON: f32 = 1e-6;
/// A smaller share of a state is lost in rounding, and would be slow: its products are subnormal.
const LEAST_DECAY: f32 = 1e-20;
/// Columns of a matrix whose values and outputs stay in registers while its rows go by.
const COLUMNS: usize = 32;

/// One step after another.
pub fn convolve(how: &Recurrence, inputs: &StepInputs) -> Result<Vec<f32>> {
    let StepInputs { dt, b, taps, .. } = *inputs;
    let mut steps = vec![0.0; taps.len() * how.step_size()];
    let channels = how.heads.conv_channels();

    let lent = [&how.conv, &how.conv_bias, inputs.conv_inputs];
    lend_strided(lent, |[conv, bias, from]| {
        for (step, taps) in steps.chunks_mut(how.step_size()).zip(taps) {
            let qkv = &mut step[..channels];
            qkv.copy_from_slice(bias.row(0));
            vectorised(
                #[inline(always)]
                || {
                    for (weights, row) in conv.rows().zip(taps) {
                        for ((sum, weight), input) in
                            qkv.iter_mut().zip(weights).zip(from.row(*row))
                        {
                            *sum += weight * input;
                        }
                    }
                    for value in &mut *qkv {
                        *value /= 1.0 + exp(-*value);
                    }
                    if how.rule == Rule::Delta {
                        normalise(how.heads, qkv);
                    }
                },
            );
        }
    })?;

    let lent = [&how.log_decay, &how.dt_bias, dt, b];
    lend_strided(lent, |[log_decay, dt_bias, dt, b]| {
        for (row, step) in steps.chunks_mut(how.step_size()).enumerate() {
            let (decays, rates) = step[channels..].split_at_mut(how.heads.values);
            for (head, (decay, rate)) in decays.iter_mut().zip(rates).enumerate() {
                let time = softplus(dt.row(row)[head] + dt_bias.row(0)[head]);
                *decay = (log_decay.row(0)[head] * time).exp();
                *rate = match how.rule {
                    Rule::Delta => sigmoid(b.row(row)[head]),
                    Rule::Mamba => time,
                };
            }
        }
    })?;
    Ok(steps)
}

/// The walk's rows of outputs.
pub fn recur(how: &Recurrence, state: &Buffer, steps: &Buffer, walk: &Walk) -> Result<Vec<f32>> {
    let size = how.heads.value_size;
    let skip = how.skip.to_vec()?;
    let mut by_head = vec![vec![0.0; walk.rows * size]; how.heads.values];
    lend_strided([steps], |[steps]| {
        lend_mut(state, |state, _| {
            let matrices = state.chunks_mut(how.heads.key_size * size);
            let mut tasks = Vec::from_iter(matrices.zip(&mut by_head).enumerate());
            thread_pool::for_each(&mut tasks, |(head, (matrix, outputs))| {
                let token = |step| Token::new(how, steps, step, *head, skip[*head]);
                walk_one_head(walk, token, matrix, outputs);
            });
        })
    })??;

    let mut joined = Vec::with_capacity(walk.rows * how.heads.value_channels());
    for row in 0..walk.rows {
        for outputs in &by_head {
            joined.extend_from_slice(&outputs[row * size..][..size]);
        }
    }
    Ok(joined)
}

/// `kept` has a row for each value of a key.
fn walk_one_head<'a>(
    walk: &Walk,
    token: impl Fn(usize) -> Token<'a>,
    kept: &mut [f32],
    outputs: &mut [f32],
) {
    let size = outputs.len() / walk.rows;
    let mut copy = Vec::new();
    for visit in &walk.visits {
        if visit.restarts && !walk.keeps {
            kept.clone_into(&mut copy);
        }
        let matrix = if walk.keeps { &mut *kept } else { &mut copy };
        let token = token(visit.step);
        let output = &mut outputs[visit.row * size..][..size];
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

impl<'a> Token<'a> {
    fn new(how: &Recurrence, steps: Strided<'a>, step: usize, head: usize, skip: f32) -> Self {
        let heads = how.heads;
        let (qkv, gates) = steps.row(step).split_at(heads.conv_channels());
        let key_head = head / (heads.values / heads.keys);
        let of_key_head = |first| &qkv[first + key_head * heads.key_size..][..heads.key_size];
        let decay = gates[head];
        Self {
            query: of_key_head(0),
            key: of_key_head(heads.key_channels()),
            value: &qkv[2 * heads.key_channels() + head * heads.value_size..][..heads.value_size],
            decay: if decay < LEAST_DECAY { 0.0 } else { decay },
            rate: gates[heads.values + head],
            skip: (how.rule == Rule::Mamba).then_some(skip),
        }
    }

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
