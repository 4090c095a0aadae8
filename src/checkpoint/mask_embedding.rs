//! `mask_embedding.pt`: the embedding that a block draft learnt for its masked positions.

use super::container::torch;
use super::fault::Fault;
use super::file_names::MASK_EMBEDDING;
use crate::error::Result;
use crate::finding::Side;
use crate::source::Source;

#[derive(Clone, Debug)]
pub struct MaskEmbedding {
    /// The id that the file says it is for.
    pub token: Option<i64>,
    pub values: Vec<f32>,
}

impl MaskEmbedding {
    /// Absent unless the file holds one vector of `size` floats.
    pub(super) fn read(side: Side, source: &Source, size: usize) -> Result<Option<Self>> {
        let file = (side, source, MASK_EMBEDDING);
        let (tensor, token) = match torch::single(file, "embedding", "mask_token_id") {
            Ok(found) => found,
            Err(Fault::Environment(error)) => return Err(error),
            Err(Fault::Checkpoint(_)) => return Ok(None),
        };
        let precision = tensor.dtype.precision().filter(|_| tensor.dtype.is_float());
        let Some(precision) = precision.filter(|own| tensor.size() == (size * own.bytes()) as u64)
        else {
            return Ok(None);
        };
        let bytes = source.read_range(MASK_EMBEDDING, tensor.bytes)?;
        let values = bytes.chunks_exact(precision.bytes());
        Ok(Some(Self {
            token,
            values: values.map(|stored| precision.widen(stored)).collect(),
        }))
    }
}
