//! Tensors by their rows, one for each token.

use candle_core::Tensor;

use crate::error::Result;

/// Rows of a long text that go through a sublayer together, which bounds the scratch memory.
pub const CHUNK_ROWS: usize = 512;
/// Rows that go through an output head together.
pub const SCORED_ROWS: usize = 64;

pub fn pick(tensor: &Tensor, rows: &[usize]) -> Result<Tensor> {
    let rows = Tensor::from_iter(rows.iter().map(|row| *row as u32), tensor.device())?;
    Ok(tensor.contiguous()?.index_select(&rows, 0)?)
}

/// `rows` rows in chunks, each as its first row and its length.
pub fn chunks(rows: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows)
        .step_by(most)
        .map(move |first| (first, most.min(rows - first)))
}

pub fn map_chunks(inputs: &Tensor, op: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let chunks = chunks(inputs.dim(0)?, CHUNK_ROWS);
    let outputs = chunks.map(|(first, rows)| op(&inputs.narrow(0, first, rows)?));
    Ok(Tensor::cat(&outputs.collect::<Result<Vec<_>>>()?, 0)?)
}
