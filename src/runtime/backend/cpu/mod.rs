//! The CPU as a backend: our own kernels, on buffers' values where they lie.

mod attention;
pub mod census;
mod codes;
pub mod compact;
pub mod index;
pub mod matmul;
mod memory;
mod recurrence;

use std::sync::Arc;

use self::memory::{Memory, lend, lend_mut, lend_strided, map};
use super::buffer::{Allocation, Buffer, Device, require_shapes};
use super::elementwise::{Binary, Unary, sigmoid};
use super::interface::{AttentionArgs, Backend, Compaction, HeadRows, Index, Machine, Operand};
use super::recurrence::{Recurrence, StepInputs, Walk};
use super::rotation::Rotation;
use super::sample::Sampler;
use super::simd::instructions::Instructions;
use super::simd::vector;
use super::stored::Stored;
use super::top_k::{self, Ranked};
use super::tree::{self, Candidates, Trees};
use super::verify::{self, Coins, Verified};
use crate::error::Result;
use crate::pair::TreeShape;

#[derive(Debug)]
pub struct Cpu;

impl Device for Cpu {
    fn allocate(&self, values: usize, _: bool) -> Result<Allocation> {
        self.upload(vec![0.0; values])
    }

    fn upload(&self, values: Vec<f32>) -> Result<Allocation> {
        Ok(Arc::new(Memory::new(values)))
    }

    fn download(&self, from: &Buffer) -> Result<Vec<f32>> {
        lend_strided([from], |[from]| from.contiguous().into_owned())
    }

    fn copy(&self, from: &Buffer, to: &Buffer) -> Result<()> {
        lend_strided([from], |[from]| {
            lend_mut(to, |to, stride| {
                for (row, values) in from.rows().enumerate() {
                    to[row * stride..][..values.len()].copy_from_slice(values);
                }
            })
        })?
    }

    fn gather_rows(&self, from: &Buffer, rows: &[usize]) -> Result<Buffer> {
        let values = lend_strided([from], |[from]| {
            Vec::from_iter(rows.iter().map(|row| from.row(*row))).concat()
        })?;
        Buffer::new(&Cpu, [rows.len(), from.columns()], values)
    }

    fn gather_columns(&self, from: &Buffer, columns: &[u32]) -> Result<Buffer> {
        let mut values = Vec::with_capacity(from.rows() * columns.len());
        lend_strided([from], |[from]| {
            for row in from.rows() {
                values.extend(columns.iter().map(|column| row[*column as usize]));
            }
        })?;
        Buffer::new(&Cpu, [from.rows(), columns.len()], values)
    }

    fn add_rows(&self, sums: &Buffer, shares: &[(usize, f32)], values: &Buffer) -> Result<()> {
        lend_strided([values], |[values]| {
            lend_mut(sums, |sums, stride| {
                for ((row, weight), values) in shares.iter().zip(values.rows()) {
                    vector::add_weighted(&mut sums[row * stride..], *weight, values);
                }
            })
        })?
    }

    fn mix(&self, from: &Buffer, parts: usize, weights: &Buffer) -> Result<Buffer> {
        let size = from.columns() / parts;
        let shape = [from.rows(), weights.columns() / parts * size];
        let mut mixed = vec![0.0; shape[0] * shape[1]];
        let mut sums = mixed.chunks_mut(size);
        lend_strided([from, weights], |[from, weights]| {
            for (row, weights) in from.rows().zip(weights.rows()) {
                for (weights, sums) in weights.chunks(parts).zip(&mut sums) {
                    for (weight, part) in weights.iter().zip(row.chunks(size)) {
                        vector::add_weighted(sums, *weight, part);
                    }
                }
            }
        })?;
        Buffer::new(&Cpu, shape, mixed)
    }

    fn map(&self, operation: Unary, values: &Buffer) -> Result<Buffer> {
        map([values], |[values]| {
            let each = values.iter().copied();
            match operation {
                Unary::Affine { scale, offset } => each.map(|x| x * scale + offset).collect(),
                Unary::Sigmoid => each.map(sigmoid).collect(),
                Unary::SoftCap(cap) => each.map(|x| cap * (x / cap).tanh()).collect(),
                Unary::Relu => each.map(|x| x.max(0.0)).collect(),
            }
        })
    }

    fn combine(&self, operation: Binary, a: &Buffer, b: &Buffer) -> Result<Buffer> {
        map([a, b], |[a, b]| {
            let pairs = a.iter().zip(b);
            match operation {
                Binary::Add => vector::add(a, b),
                Binary::Multiply => pairs.map(|(a, b)| a * b).collect(),
                Binary::SigmoidGate => pairs.map(|(a, b)| sigmoid(*a) * b).collect(),
                Binary::Glu(activation) => vector::glu(activation, a, b),
            }
        })
    }
}

impl Backend for Cpu {
    fn machine(&self) -> Machine {
        Machine {
            device: "cpu".to_owned(),
            kernel: Instructions::best().name(),
            ..Machine::default()
        }
    }

    fn multiply(&self, inputs: &Buffer, matrices: &[Operand]) -> Result<Vec<Buffer>> {
        let stored: Vec<Stored> = matrices.iter().map(|matrix| matrix.stored).collect();
        for matrix in &stored {
            HeadRows::whole(matrix.height()).require(inputs, matrix.shape())?;
        }
        let results = lend([inputs], |[x]| {
            matmul::multiply(Instructions::best(), x, &stored)
        })?;
        let buffer = |(result, matrix): (Vec<f32>, Stored)| {
            Buffer::new(&Cpu, [inputs.rows(), matrix.height()], result)
        };
        results.into_iter().zip(stored).map(buffer).collect()
    }

    fn multiply_heads(&self, inputs: &Buffer, matrix: &Operand, heads: HeadRows) -> Result<Buffer> {
        heads.require(inputs, matrix.stored.shape())?;
        let mut products = Vec::new();
        for (head, inputs) in inputs.split(heads.count)?.iter().enumerate() {
            let own = Operand {
                stored: matrix.stored.part(heads.first_of(head), heads.height),
                placed: None,
            };
            products.extend(self.multiply(inputs, &[own])?);
        }
        Buffer::join_columns(&products)
    }

    fn normalise(&self, inputs: &Buffer, scale: &Buffer, epsilon: f32) -> Result<Buffer> {
        let divides = inputs.columns().is_multiple_of(scale.columns());
        require_shapes(divides, "a norm", &[inputs, scale])?;
        map([inputs, scale], |[x, scale]| {
            vector::normalise(x, scale, epsilon)
        })
    }

    fn rotate(&self, heads: &Buffer, angles: &Buffer, how: Rotation) -> Result<Buffer> {
        how.require(heads, angles)?;
        let sizes = [heads.columns(), angles.columns()];
        map([heads, angles], |[heads, angles]| {
            vector::rotate(heads, angles, sizes, how)
        })
    }

    fn attend(&self, how: AttentionArgs, queries: &Buffer, cache: [&Buffer; 2]) -> Result<Buffer> {
        let shape = [
            queries.rows(),
            how.heads.queries * how.value_size(queries, cache)?,
        ];
        let mixed = lend_strided([queries, cache[0], cache[1]], |[queries, keys, values]| {
            let queries = queries.contiguous();
            attention::attend(Instructions::best(), how, &queries, [keys, values])
        })?;
        Buffer::new(&Cpu, shape, mixed)
    }

    fn best_slots(&self, index: &Index, count: usize) -> Result<Vec<Vec<usize>>> {
        lend_strided([index.queries, index.head_weights, index.keys], |lent| {
            index::best_slots(lent, index.seen, count)
        })
    }

    fn convolve(&self, how: &Recurrence, inputs: &StepInputs) -> Result<Buffer> {
        how.require_inputs(inputs)?;
        let steps = recurrence::convolve(how, inputs)?;
        Buffer::new(&Cpu, [inputs.taps.len(), how.step_size()], steps)
    }

    fn recur(
        &self,
        how: &Recurrence,
        state: &Buffer,
        steps: &Buffer,
        walk: &Walk,
    ) -> Result<Buffer> {
        how.require_walk(state, steps, walk)?;
        let outputs = recurrence::recur(how, state, steps, walk)?;
        Buffer::new(&Cpu, [walk.rows, how.heads.value_channels()], outputs)
    }

    fn peak(&self, values: &Buffer) -> Result<f32> {
        let magnitude = |value: &f32| value.abs().to_bits();
        let largest = lend([values], |[values]| values.iter().map(magnitude).max())?;
        Ok(f32::from_bits(largest.unwrap_or(0)))
    }

    fn top_k(&self, logits: &Buffer, count: usize) -> Result<Vec<Vec<Ranked>>> {
        lend_strided([logits], |[logits]| {
            let rows = logits.rows();
            rows.map(|row| top_k::likeliest(row, count)).collect()
        })
    }

    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        Ok(tree::build(requests, shape))
    }

    fn verify(
        &self,
        trees: &Trees,
        logits: &Buffer,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified> {
        lend([logits], |[logits]| match sampling {
            Some((sampler, coins)) => verify::sampled(trees, logits, steps, sampler, coins),
            None => verify::greedy(trees, logits, steps),
        })
    }

    fn compact(&self, batch: &[Compaction]) -> Result<()> {
        for request in batch {
            for buffer in &request.buffers {
                lend_mut(buffer, |rows, columns| {
                    compact::compact(rows, columns, request.cached, request.path)
                })?;
            }
        }
        Ok(())
    }
}
