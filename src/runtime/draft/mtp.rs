//! An MTP layer norms the embedding and the hidden state, and projects the two to its residual.

use candle_core::Tensor;

use crate::error::Result;
use crate::runtime::layers::Batch;
use crate::runtime::weights::{Linear, RmsNorm};

#[derive(Clone)]
pub struct Mtp {
    pub embedding_norm: RmsNorm,
    pub hidden_norm: RmsNorm,
    pub projection: Linear,
    pub masks_first_embedding: bool,
}

impl Mtp {
    /// The embedding and then the hidden state.
    pub fn normalise(
        &self,
        embedded: &Tensor,
        states: &Tensor,
        batch: &Batch,
    ) -> Result<[Tensor; 2]> {
        let mut embedded = embedded.clone();
        if self.masks_first_embedding {
            let kept = batch.positions().map(|position| f32::from(position > 0));
            let kept = Tensor::from_iter(kept, embedded.device())?;
            embedded = embedded.broadcast_mul(&kept.unsqueeze(1)?)?;
        }
        Ok([
            self.embedding_norm.forward(&embedded)?,
            self.hidden_norm.forward(states)?,
        ])
    }
}
