//! DFlash2's causal convolutions along a block, whose kernels each row's input adjusts.

use candle_core::{IndexOp, Tensor};

use super::modules::linear;
use crate::checkpoint::spec::ConvolutionSpec;
use crate::error::Result;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Convolution {
    /// By side, distance back, group and channel.
    base_kernel: Tensor,
    kernel_projection: Linear,
}

impl Convolution {
    pub fn load(weights: &WeightStore, spec: &ConvolutionSpec) -> Result<Self> {
        let reach = spec.base_kernel.axes[1].size;
        let groups = spec.kernel_projection.outputs.size / (2 * reach);
        let values = weights.floats(&spec.base_kernel.name)?;
        let base_kernel = Tensor::from_iter(values, weights.backend.device())?;
        Ok(Self {
            base_kernel: base_kernel.reshape((2, reach, groups, ()))?,
            kernel_projection: linear(weights, &spec.kernel_projection)?,
        })
    }

    /// Convolves the input of `op` and its output. The rows are whole blocks of `block` each.
    pub fn around(
        &self,
        input: &Tensor,
        block: usize,
        op: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let (rows, hidden) = input.dims2()?;
        let (sides, reach, groups, _) = self.base_kernel.dims4()?;
        let changes = self.kernel_projection.forward(input)?;
        let kernels = changes
            .reshape((rows, sides, reach, groups, 1))?
            .broadcast_add(&self.base_kernel)?
            .reshape((rows / block, block, sides, reach, hidden))?;
        let output = op(&convolve(input, &kernels.i((.., .., 0))?)?)?;
        convolve(&output, &kernels.i((.., .., 1))?)
    }
}

/// `kernels` go by block, row, distance back and channel.
fn convolve(rows: &Tensor, kernels: &Tensor) -> Result<Tensor> {
    let (blocks, block, reach, hidden) = kernels.dims4()?;
    let by_block = rows.reshape((blocks, block, hidden))?;
    let mut sum = by_block.zeros_like()?;
    for back in 0..reach.min(block) {
        let earlier = by_block.narrow(1, 0, block - back)?;
        sum = (sum + (earlier.pad_with_zeros(1, back, 0)? * kernels.i((.., .., back))?)?)?;
    }
    Ok(sum.reshape(rows.shape())?)
}
