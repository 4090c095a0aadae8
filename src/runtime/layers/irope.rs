//! iRoPE: the steps that Llama 4 adds to attention.

use candle_core::{DType, Tensor};

use crate::checkpoint::spec::Irope;
use crate::error::Result;
use crate::runtime::backend::BackendRef;
use crate::runtime::backend::mask::Mask;

impl Irope {
    /// The queries or the keys.
    pub(super) fn normed(self, backend: BackendRef, heads: Tensor, size: usize) -> Result<Tensor> {
        let Some(epsilon) = self.qk_norm_epsilon else {
            return Ok(heads);
        };
        let ones = Tensor::ones((1, size), DType::F32, backend.device())?;
        backend.normalise(&heads, &ones, epsilon)
    }

    pub(super) fn tempered(self, queries: Tensor, mask: Mask) -> Result<Tensor> {
        let Some(temperature) = self.temperature else {
            return Ok(queries);
        };
        let gains = (0..mask.rows).map(|row| {
            let step = (mask.position(row) + 1) / temperature.positions;
            1.0 + temperature.scale * (step as f32).ln_1p()
        });
        let gains = Tensor::from_iter(gains, queries.device())?;
        Ok(queries.broadcast_mul(&gains.unsqueeze(1)?)?)
    }

    /// The slots that each row sees. Absent while they are all those of the mask.
    pub(super) fn within_chunks(self, mask: Mask) -> Option<Vec<Vec<usize>>> {
        let chunk = self.chunk.filter(|chunk| mask.slots > *chunk)?;
        let of_row = |row| mask.of(row).split_off(mask.position(row) / chunk * chunk);
        Some((0..mask.rows).map(of_row).collect())
    }
}
