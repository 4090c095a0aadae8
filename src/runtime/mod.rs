//! The embedded runtime: one decoder driven by config, the drafts, the tree and the kernels.

pub mod agreement;
mod backend;
mod decode;
mod decoder;
mod draft;
mod layers;
pub mod memory;
pub mod peak;
mod reading;
mod runnable;
mod state;
mod weights;

#[cfg(test)]
mod tests;

use candle_core::Tensor;

pub use backend::BackendRef;
pub use backend::device::DeviceChoice;
pub use backend::sample::Sampler;
pub use backend::thread_pool::threads;
pub use decode::draft_length::{DraftLengthPolicy, Length, chain};
pub use decode::propose::Drafter;
pub use decode::speculate::speculate;
pub use decode::trace::{Trace, trace};
pub use decode::verifier::{Replay, TargetVerifier, Transcript};
pub use decode::{Decoding, Generation, Request, Stop, plain, predictor, speculate};
pub use decoder::{Decoder, Ends};
pub use draft::{Draft, Variation};
pub use reading::{Reading, Text};
pub use runnable::Runnable;
pub use weights::inspection;

use crate::error::Result;

/// Rows of a long text that go through a layer together, which bounds the scratch memory.
const CHUNK_ROWS: usize = 512;

fn pick_rows(tensor: &Tensor, rows: &[usize]) -> Result<Tensor> {
    let rows = Tensor::from_iter(rows.iter().map(|row| *row as u32), tensor.device())?;
    Ok(tensor.contiguous()?.index_select(&rows, 0)?)
}

/// `rows` rows in chunks, each as its first row and its length.
fn chunks(rows: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows)
        .step_by(most)
        .map(move |first| (first, most.min(rows - first)))
}
