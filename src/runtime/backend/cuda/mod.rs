//! A GPU as a backend: candle's operations for the layers, and our own kernels for the tree.
//!
//! Products are in the weights' own precision, as on an engine, and all else is in `f32`. Nothing
//! here names CUDA but the launcher, so the tests run all the rest on the host.

#[cfg(feature = "cuda")]
pub mod driver;
#[cfg(test)]
pub mod host;
mod launches;
#[cfg(test)]
mod tests;

use candle_core::{D, DType, Device, Tensor};

use self::launches::{Gpu, Launcher};
use super::cpu::Cpu;
use super::interface::{Allocated, AttentionArgs, Backend, Compaction, Machine, Operand};
use super::mask::{Mask, Visible};
use super::sample::Sampler;
use super::stored::Stored;
use super::top_k::Ranked;
use super::tree::{Candidates, Trees};
use super::verify::{Coins, Verified};
use crate::checkpoint::Precision;
use crate::checkpoint::spec::Activation;
use crate::error::Result;
use crate::pair::TreeShape;
use crate::runtime::rows::chunks;

/// Attention scores that are held at once. candle's kernels index with 32 bits.
const MOST_SCORES: usize = 1 << 25;

impl<L> Gpu<L> {
    /// For what only the CPU has a kernel.
    fn on_the_host<const N: usize>(
        &self,
        tensors: [&Tensor; N],
        kernel: impl FnOnce([&Tensor; N]) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let copies = tensors.iter().map(|tensor| tensor.to_device(&Device::Cpu));
        let copies = copies.collect::<candle_core::Result<Vec<_>>>()?;
        Ok(kernel(std::array::from_fn(|at| &copies[at]))?.to_device(&self.device)?)
    }

    /// What is added to the scores of these new rows: minus infinity at the slots that each does not
    /// see. Absent if they see all.
    fn mask_bias(&self, mask: Mask, first: usize, rows: usize) -> Result<Option<Tensor>> {
        let mut mask_bias = vec![f32::NEG_INFINITY; rows * mask.slots];
        for (row, mask_bias) in (first..).zip(mask_bias.chunks_mut(mask.slots)) {
            mask.of(row)
                .into_iter()
                .for_each(|slot| mask_bias[slot] = 0.0);
        }
        let is_needed = mask_bias.contains(&f32::NEG_INFINITY);
        Ok(is_needed
            .then(|| Tensor::from_vec(mask_bias, (rows, mask.slots), &self.device))
            .transpose()?)
    }
}

impl<L: Launcher> Backend for Gpu<L> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn machine(&self) -> Machine {
        self.launcher.machine()
    }

    fn free_memory(&self) -> Result<Option<u64>> {
        self.launcher.free_memory().map(Some)
    }

    fn allocated(&self) -> Result<Option<Allocated>> {
        self.launcher.allocated()
    }

    /// cuBLAS sums in an order that depends on the number of rows. In half precision this is about
    /// three units in the last place.
    fn rounding(&self, weights: Precision) -> f32 {
        match weights {
            Precision::F16 => 1.0 / 512.0,
            Precision::F32 => 1e-5,
            _ => 1.0 / 64.0,
        }
    }

    fn place(&self, stored: Stored) -> Result<Option<Tensor>> {
        let shape = [stored.height(), stored.columns];
        let dtype = match stored.precision {
            Precision::Bf16 => DType::BF16,
            Precision::F16 => DType::F16,
            Precision::F32 => DType::F32,
            // cuBLAS takes no scales. The weights are rounded on the host, where there is room.
            _ => {
                let values = Tensor::from_vec(stored.widen(), &shape, &Device::Cpu)?;
                return Ok(Some(values.to_dtype(DType::BF16)?.to_device(&self.device)?));
            }
        };
        Ok(Some(Tensor::from_raw_buffer(
            stored.bytes,
            dtype,
            &shape,
            &self.device,
        )?))
    }

    fn multiply(&self, inputs: &Tensor, matrices: &[Operand]) -> Result<Vec<Tensor>> {
        let product = |matrix: &Operand| {
            let weights = matrix.placed.expect("`place` gives every matrix a copy");
            let inputs = inputs.contiguous()?.to_dtype(weights.dtype())?;
            Ok(inputs.matmul(&weights.t()?)?.to_dtype(DType::F32)?)
        };
        matrices.iter().map(product).collect()
    }

    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        Ok((a + b)?)
    }

    fn glu(&self, activation: Activation, gate: &Tensor, up: &Tensor) -> Result<Tensor> {
        match activation {
            Activation::Silu => Ok((gate.silu()? * up)?),
            _ => self.on_the_host([gate, up], |[gate, up]| Cpu.glu(activation, gate, up)),
        }
    }

    fn normalise(&self, inputs: &Tensor, scale: &Tensor, epsilon: f32) -> Result<Tensor> {
        let length = scale.elem_count();
        let groups = inputs.reshape(((), length))?;
        let squares = groups.sqr()?.sum_keepdim(1)?;
        let size = squares
            .affine(1.0 / length as f64, epsilon.into())?
            .sqrt()?;
        Ok(groups
            .broadcast_div(&size)?
            .broadcast_mul(scale)?
            .reshape(inputs.shape())?)
    }

    fn rotate(&self, heads: &Tensor, angles: &Tensor, head_size: usize) -> Result<Tensor> {
        let (rows, size) = angles.dims2()?;
        let halves = |all: &Tensor| -> Result<[Tensor; 2]> {
            let half = size / 2;
            Ok([all.narrow(2, 0, half)?, all.narrow(2, half, half)?])
        };
        let by_head = heads.reshape((rows, (), head_size))?;
        let [a, b] = halves(&by_head)?;
        let [cos, sin] = halves(&angles.unsqueeze(1)?)?;
        let mut parts = vec![
            (a.broadcast_mul(&cos)? - b.broadcast_mul(&sin)?)?,
            (b.broadcast_mul(&cos)? + a.broadcast_mul(&sin)?)?,
        ];
        if size < head_size {
            parts.push(by_head.narrow(2, size, head_size - size)?);
        }
        Ok(Tensor::cat(&parts, 2)?.reshape(heads.shape())?)
    }

    fn attend(
        &self,
        how: AttentionArgs,
        queries: &Tensor,
        [keys, values]: [&Tensor; 2],
    ) -> Result<Tensor> {
        let heads = how.heads;
        let is_plain =
            how.logit_cap.is_none() && how.sinks.is_empty() && keys.dims() == values.dims();
        let (Visible::Mask(mask), true) = (how.visible, is_plain) else {
            return self.on_the_host([queries, keys, values], |[queries, keys, values]| {
                Cpu.attend(how, queries, [keys, values])
            });
        };
        // The query heads that share a key head are stacked, as more rows.
        let by_key_head = |all: &Tensor| {
            let heads_first = all
                .reshape((all.dim(0)?, (), heads.size))?
                .transpose(0, 1)?;
            heads_first
                .contiguous()?
                .reshape((heads.keys, (), heads.size))
        };
        let keys = by_key_head(keys)?.t()?;
        let values = by_key_head(values)?;
        let slots = mask.slots;
        let mut mixed = Vec::new();
        for (first, rows) in chunks(mask.rows, MOST_SCORES.div_ceil(heads.queries * slots)) {
            let scores = by_key_head(&queries.narrow(0, first, rows)?)?.matmul(&keys)?;
            let mut scores = (scores * f64::from(how.scale))?.reshape(((), rows, slots))?;
            if let Some(mask_bias) = self.mask_bias(mask, first, rows)? {
                scores = scores.broadcast_add(&mask_bias)?;
            }
            let weights = scores
                .broadcast_sub(&scores.max_keepdim(D::Minus1)?)?
                .exp()?;
            let weights = weights.broadcast_div(&weights.sum_keepdim(D::Minus1)?)?;
            let sums = weights.reshape((heads.keys, (), slots))?.matmul(&values)?;
            let rows_first = sums.reshape(((), rows, heads.size))?.transpose(0, 1)?;
            mixed.push(rows_first.contiguous()?.reshape((rows, ()))?);
        }
        Ok(Tensor::cat(&mixed, 0)?)
    }

    fn top_k(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<Ranked>>> {
        self.launch_top_k(&logits.contiguous()?, count)
    }

    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees> {
        self.launch_build(requests, shape)
    }

    fn verify(
        &self,
        trees: &Trees,
        logits: &Tensor,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified> {
        self.launch_verify(trees, &logits.contiguous()?, steps, sampling)
    }

    fn compact(&self, batch: &[Compaction]) -> Result<()> {
        self.launch_compact(batch)
    }
}
