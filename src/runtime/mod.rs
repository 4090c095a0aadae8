//! The embedded runtime: one decoder driven by config, the drafts, the tree and the kernels.

mod cache;
mod decoder;
mod draft;
mod kernels;
mod layer;
pub mod memory;
pub mod plain;
mod propose;
mod speculate;
mod verifier;
mod weights;

#[cfg(test)]
mod golden_tests;

use candle_core::{Device, Storage, Tensor};

pub use decoder::Decoder;
pub use draft::Draft;
pub use kernels::matmul::Kernel;
pub use speculate::{Generation, Stop, speculate};
pub use verifier::Live;

use self::weights::Weights;
use crate::checkpoint::{Block, Checkpoint, Model, Tensors, layout};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::support::text;

/// A checkpoint that the runtime can run, once the rules have found no fault in it.
#[derive(Clone)]
pub struct Runnable<'a> {
    checkpoint: &'a Checkpoint,
    source: &'a Source,
    pub model: &'a Model,
    block: &'a Block,
    tensors: &'a Tensors,
    taps: Vec<usize>,
}

impl<'a> Runnable<'a> {
    /// The error says what is unsupported.
    pub fn new(
        checkpoint: &'a Checkpoint,
        source: &'a Source,
    ) -> std::result::Result<Self, String> {
        let side = checkpoint.side;
        let (Some(model), Some(tensors)) = (&checkpoint.model, &checkpoint.tensors) else {
            return Err(format!("the {side}'s layout is not known"));
        };
        let (Some(block), []) = (&model.block, &model.unsupported[..]) else {
            return Err(format!("the {side} has {}", text::join(&model.unsupported)));
        };
        weights::require_contiguous(side, tensors)?;
        let runnable = Self {
            checkpoint,
            source,
            model,
            block,
            tensors,
            taps: Vec::new(),
        };
        match (runnable.dtypes().into_iter()).find(|dtype| weights::precision(*dtype).is_none()) {
            Some(dtype) => Err(format!("the {side} has {dtype} weights")),
            None => Ok(runnable),
        }
    }

    /// How the weights are stored.
    pub fn dtypes(&self) -> Vec<safetensors::Dtype> {
        let expected = layout::expected(self.model, self.block).into_iter();
        let stored = expected.filter_map(|tensor| self.tensors.get(&tensor.name));
        let mut dtypes: Vec<_> = stored.map(|info| info.dtype).collect();
        dtypes.sort();
        dtypes.dedup();
        dtypes
    }

    /// Has a target capture the inputs of these layers.
    pub fn tapped(self, taps: Vec<usize>) -> Self {
        Self { taps, ..self }
    }

    pub fn load_target(&self) -> Result<Decoder> {
        let weights = Weights::open(self.source, self.tensors)?;
        Decoder::load(&weights, self.model, self.block, self.taps.clone())
    }

    pub fn load_draft(&self, target: &Decoder) -> Result<Draft> {
        let weights = Weights::open(self.source, self.tensors)?;
        let token_map = &self.checkpoint.token_map;
        Draft::load(&weights, (self.model, self.block), token_map, target)
    }
}

/// Runs `work` on a thread of the kernels' pool. Called from outside it, each of the hundreds of
/// kernels in a step would have to wake the pool and then sleep.
pub fn on_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// Lends a kernel the values of a tensor.
fn values<T>(tensor: &Tensor, kernel: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    match (&*storage, layout.contiguous_offsets()) {
        (Storage::Cpu(storage), Some((from, to))) => Ok(kernel(&storage.as_slice()?[from..to])),
        _ => Err(Error::environment(
            "a CPU kernel got a tensor of another device",
        )),
    }
}

/// Applies a kernel that takes rows of `width` values and gives as many rows.
fn map_values(
    tensor: &Tensor,
    width: usize,
    kernel: impl FnOnce(&[f32]) -> Vec<f32>,
) -> Result<Tensor> {
    let (rows, columns) = tensor.dims2()?;
    if columns != width {
        let message = format!("a layer of width {width} got rows of width {columns}");
        return Err(Error::environment(message));
    }
    let result = values(tensor, kernel)?;
    let shape = (rows, result.len() / rows);
    Ok(Tensor::from_vec(result, shape, &Device::Cpu)?)
}

fn pick_rows(tensor: &Tensor, rows: &[usize]) -> Result<Tensor> {
    let rows = Tensor::from_iter(rows.iter().map(|row| *row as u32), &Device::Cpu)?;
    Ok(tensor.contiguous()?.index_select(&rows, 0)?)
}
