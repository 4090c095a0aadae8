//! The CPU as a backend: our own kernels, on tensors' values where they lie.

pub mod attention;
pub mod census;
mod codes;
pub mod compact;
pub mod index;
pub mod matmul;
pub mod recurrence;

use candle_core::{CpuStorage, Device, InplaceOp1, Layout, Storage, Tensor};

use super::interface::{AttentionArgs, Backend, Compaction, Machine, Operand};
use super::sample::Sampler;
use super::simd::instructions::Instructions;
use super::simd::vector;
use super::stored::Stored;
use super::top_k::{self, Ranked};
use super::tree::{self, Candidates, Trees};
use super::verify::{self, Coins, Verified};
use crate::checkpoint::Precision;
use crate::checkpoint::spec::Activation;
use crate::error::{Error, Result};
use crate::pair::TreeShape;

#[derive(Debug)]
pub struct Cpu;

impl Backend for Cpu {
    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn machine(&self) -> Machine {
        Machine {
            device: "cpu".to_owned(),
            kernel: Instructions::best().name(),
            ..Machine::default()
        }
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn rounding(&self, _: Precision) -> f32 {
        0.0
    }

    fn place(&self, _: Stored) -> Result<Option<Tensor>> {
        Ok(None)
    }

    fn multiply(&self, inputs: &Tensor, matrices: &[Operand]) -> Result<Vec<Tensor>> {
        let (rows, columns) = inputs.dims2()?;
        let stored: Vec<Stored> = matrices.iter().map(|matrix| matrix.stored).collect();
        if let Some(other) = stored.iter().find(|matrix| matrix.columns != columns) {
            let message = format!(
                "a layer with {} inputs got rows of {columns}",
                other.columns
            );
            return Err(Error::environment(message));
        }
        let results = lend([inputs], |[x]| {
            matmul::multiply(Instructions::best(), x, &stored)
        })?;
        let tensor = |(result, matrix): (Vec<f32>, Stored)| {
            Ok(Tensor::from_vec(
                result,
                (rows, matrix.height()),
                &Device::Cpu,
            )?)
        };
        results.into_iter().zip(stored).map(tensor).collect()
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        map([a, b], |[a, b]| vector::add(a, b))
    }

    fn glu(&self, activation: Activation, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        map([gate, up], |[gate, up]| vector::glu(activation, gate, up))
    }

    fn normalise(&self, inputs: &Tensor, scale: &Tensor, epsilon: f32) -> Result<Tensor> {
        map([inputs, scale], |[x, scale]| {
            vector::normalise(x, scale, epsilon)
        })
    }

    fn rotate(&self, heads: &Tensor, angles: &Tensor, head_size: usize) -> Result<Tensor> {
        let size = angles.dim(1)?;
        map([heads, angles], |[heads, angles]| {
            vector::rotate(heads, angles, size, head_size)
        })
    }

    fn attend(
        &self,
        how: AttentionArgs,
        queries: &Tensor,
        [keys, values]: [&Tensor; 2],
    ) -> Result<Tensor> {
        let mixed = lend([queries, keys, values], |[queries, keys, values]| {
            attention::attend(Instructions::best(), how, queries, [keys, values])
        })?;
        Ok(Tensor::from_vec(
            mixed,
            (queries.dim(0)?, ()),
            &Device::Cpu,
        )?)
    }

    fn peak(&self, values: &Tensor) -> Result<f32> {
        let magnitude = |value: &f32| value.abs().to_bits();
        let largest = lend([values], |[values]| values.iter().map(magnitude).max())?;
        Ok(f32::from_bits(largest.unwrap_or(0)))
    }

    fn top_k(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<Ranked>>> {
        let columns = logits.dim(1)?;
        lend([logits], |[logits]| {
            let rows = logits.chunks(columns);
            rows.map(|row| top_k::likeliest(row, count)).collect()
        })
    }

    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        Ok(tree::build(requests, shape))
    }

    fn verify(
        &self,
        trees: &Trees,
        logits: &Tensor,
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
            request
                .buffers
                .iter()
                .try_for_each(|buffer| buffer.inplace_op1(request))?;
        }
        Ok(())
    }
}

/// candle lends a tensor's values for writing only to one of these.
impl InplaceOp1 for Compaction<'_> {
    fn name(&self) -> &'static str {
        "compact"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> candle_core::Result<()> {
        let (CpuStorage::F32(values), Some((from, to))) = (storage, layout.contiguous_offsets())
        else {
            candle_core::bail!("a cache is not a plain matrix of f32");
        };
        compact::compact(
            &mut values[from..to],
            layout.dims()[1],
            self.cached,
            self.path,
        );
        Ok(())
    }
}

/// Lends a kernel the values of tensors.
fn lend<const N: usize, T>(
    tensors: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> T,
) -> Result<T> {
    let tensors = tensors.map(Tensor::contiguous).into_iter();
    let tensors = tensors.collect::<candle_core::Result<Vec<_>>>()?;
    let guards: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut values = [&[][..]; N];
    for (values, (storage, layout)) in values.iter_mut().zip(&guards) {
        let (Storage::Cpu(storage), Some((from, to))) = (&**storage, layout.contiguous_offsets())
        else {
            return Err(Error::environment(
                "a CPU kernel got a tensor of another device",
            ));
        };
        *values = &storage.as_slice()?[from..to];
    }
    Ok(kernel(values))
}

/// Applies a kernel whose result has the shape of the first tensor.
fn map<const N: usize>(
    tensors: [&Tensor; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Tensor> {
    Ok(Tensor::from_vec(
        lend(tensors, kernel)?,
        tensors[0].shape(),
        &Device::Cpu,
    )?)
}
