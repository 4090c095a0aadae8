//! DFlash2's causal convolutions along a block, whose kernels each row's input adjusts.

use super::modules::linear;
use crate::checkpoint::spec::ConvolutionSpec;
use crate::error::Result;
use crate::runtime::backend::Buffer;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Convolution {
    /// A row for each distance back on the input's side, and then on the output's.
    base_kernel: Buffer,
    /// For each of those rows, a change for each group of channels.
    kernel_projection: Linear,
}

impl Convolution {
    pub fn load(weights: &WeightStore, spec: &ConvolutionSpec) -> Result<Self> {
        let rows = 2 * spec.base_kernel.axes[1].size;
        let values = weights.floats(&spec.base_kernel.name)?;
        Ok(Self {
            base_kernel: Buffer::new(weights.backend, [rows, values.len() / rows], values)?,
            kernel_projection: linear(weights, &spec.kernel_projection)?,
        })
    }

    /// Convolves the input of `op` and its output. The rows are whole blocks of `block` each.
    pub fn around(
        &self,
        input: &Buffer,
        block: usize,
        op: impl FnOnce(&Buffer) -> Result<Buffer>,
    ) -> Result<Buffer> {
        let changes = self.kernel_projection.forward(input)?;
        let changes = changes.split(self.base_kernel.rows())?;
        let output = op(&self.convolve(input, block, &changes, 0)?)?;
        self.convolve(&output, block, &changes, 1)
    }

    fn convolve(
        &self,
        values: &Buffer,
        block: usize,
        changes: &[Buffer],
        side: usize,
    ) -> Result<Buffer> {
        let [rows, hidden] = values.shape();
        let reach = changes.len() / 2;
        let zeros = Buffer::zeros(values.device(), [1, hidden])?;
        let then_zeros = Buffer::join_rows(&[values, &zeros])?;
        let mut sum = zeros;
        for back in 0..reach.min(block) {
            let in_its_block = |row: usize| if row % block < back { rows } else { row - back };
            let earlier = then_zeros.pick(&Vec::from_iter((0..rows).map(in_its_block)))?;
            let tap = side * reach + back;
            let by_group = earlier.reshape(hidden / changes[tap].columns())?;
            let changed = by_group.mix(1, &changes[tap].reshape(1)?)?;
            let based = earlier.times(&self.base_kernel.narrow_rows(tap, 1)?)?;
            sum = based.plus(&changed.reshape(hidden)?)?.plus(&sum)?;
        }
        Ok(sum)
    }
}
