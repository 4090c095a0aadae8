//! iRoPE: the steps that Llama 4 adds to attention.

use crate::checkpoint::spec::Irope;
use crate::error::Result;
use crate::runtime::backend::mask::Mask;
use crate::runtime::backend::{BackendRef, Buffer};

impl Irope {
    /// The queries or the keys.
    pub(super) fn normed(self, backend: BackendRef, heads: Buffer, size: usize) -> Result<Buffer> {
        let Some(epsilon) = self.qk_norm_epsilon else {
            return Ok(heads);
        };
        let ones = Buffer::row(backend, vec![1.0; size])?;
        backend.normalise(&heads, &ones, epsilon)
    }

    pub(super) fn tempered(self, queries: Buffer, mask: Mask) -> Result<Buffer> {
        let Some(temperature) = self.temperature else {
            return Ok(queries);
        };
        let gains = (0..mask.rows).map(|row| {
            let step = (mask.position(row) + 1) / temperature.positions;
            1.0 + temperature.scale * (step as f32).ln_1p()
        });
        queries.mix(
            1,
            &Buffer::new(queries.device(), [mask.rows, 1], gains.collect())?,
        )
    }

    /// The slots that each row sees. Absent while they are all those of the mask.
    pub(super) fn within_chunks(self, mask: Mask) -> Option<Vec<Vec<usize>>> {
        let chunk = self.chunk.filter(|chunk| mask.slots > *chunk)?;
        let of_row = |row| mask.of(row).split_off(mask.position(row) / chunk * chunk);
        Some((0..mask.rows).map(of_row).collect())
    }
}
