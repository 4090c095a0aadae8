//! An MTP layer norms the embedding and the hidden state, and projects the two to its residual.

use crate::error::Result;
use crate::runtime::backend::Buffer;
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
    pub fn project(&self, inputs: [Buffer; 2]) -> Result<Buffer> {
        let Some(embedding_projection) = &self.embedding_projection else {
            return self.projection.forward(&Buffer::join_columns(&inputs)?);
        };
        let by_stream = |linear: &Linear, input: &Buffer| -> Result<Buffer> {
            let projected = linear.forward(&input.reshape(linear.weight.columns())?)?;
            projected.reshape(input.columns())
        };
        let both = [
            by_stream(embedding_projection, &inputs[0])?,
            by_stream(&self.projection, &inputs[1])?,
        ];
        // With the inputs exchanged, it is the first that has the streams.
        let columns = both[0].columns().max(both[1].columns());
        let [first, second] =
            both.map(|own| Buffer::join_columns(&vec![&own; columns / own.columns()]));
        first?.plus(&second?)
    }

    /// The embedding and then the hidden state.
    pub fn normalise(
        &self,
        embedded: &Buffer,
        states: &Buffer,
        batch: &Batch,
    ) -> Result<[Buffer; 2]> {
        let mut embedded = embedded.clone();
        if self.masks_first_embedding {
            let kept = batch.positions().map(|position| f32::from(position > 0));
            let kept = Buffer::new(embedded.device(), [embedded.rows(), 1], kept.collect())?;
            embedded = embedded.mix(1, &kept)?;
        }
        Ok([
            self.embedding_norm.forward(&embedded)?,
            self.hidden_norm.forward(states)?,
        ])
    }
}
