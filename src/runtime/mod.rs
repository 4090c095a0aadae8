//! The embedded runtime: one decoder driven by config, the drafts, the tree and the kernels.

pub mod agreement;
mod attention;
mod backend;
mod cache;
mod cpu;
mod decoder;
mod decoding;
mod draft;
#[cfg(any(test, feature = "cuda"))]
mod gpu;
pub mod inspection;
mod kernels;
mod layer;
pub mod memory;
mod mlp;
mod pace;
pub mod peak;
pub mod plain;
pub mod predictor;
mod propose;
mod reading;
mod rope;
mod runnable;
pub mod speculate;
mod trace;
mod verifier;
mod weights;

#[cfg(test)]
mod tests;

use candle_core::Tensor;

pub use backend::{DeviceChoice, On};
pub use decoder::Decoder;
pub use decoding::{Decoding, Generation, Request, Stop};
pub use draft::{Draft, Variation};
pub use kernels::crew::threads;
pub use kernels::sample::Sampler;
pub use pace::{Length, Pace, chain};
pub use propose::Drafter;
pub use reading::{Reading, Text};
pub use runnable::Runnable;
pub use speculate::speculate;
pub use trace::{Trace, trace};
pub use verifier::{Live, Replay, Transcript};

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
