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
    /// With one, `projection` reads each stream of the state, and the embedding's is added to all.
    pub embedding_projection: Option<Linear>,
    pub masks_first_embedding: bool,
}

impl Mtp {
    /// From the normed embedding and state, in the order in which they are read, to the residual.
    pub fn project(&self, inputs: [Tensor; 2]) -> Result<Tensor> {
        let Some(embedding_projection) = &self.embedding_projection else {
            return self.projection.forward(&Tensor::cat(&inputs, 1)?);
        };
        let rows = inputs[0].dim(0)?;
        let by_stream = |linear: &Linear, input: &Tensor| -> Result<Tensor> {
            let hidden = linear.weight.columns();
            let projected = linear.forward(&input.reshape(((), hidden))?)?;
            Ok(projected.reshape((rows, (), hidden))?)
        };
        let first = by_stream(embedding_projection, &inputs[0])?;
        let sums = first.broadcast_add(&by_stream(&self.projection, &inputs[1])?)?;
        Ok(sums.reshape((rows, ()))?)
    }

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
