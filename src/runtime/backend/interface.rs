//! All that the decoder asks of a device. Tensors are matrices of `f32` with a row for each token.

use candle_core::{Device, Tensor};

use super::mask::Visible;
use super::sample::Sampler;
use super::stored::Stored;
use super::top_k::Ranked;
use super::tree::{Candidates, Trees};
use super::verify::{Coins, Verified};
use crate::checkpoint::Precision;
use crate::checkpoint::spec::{Activation, Heads};
use crate::error::Result;
use crate::pair::TreeShape;

/// Where a model runs.
pub type BackendRef = &'static dyn Backend;

/// Bytes of a device's own memory.
pub struct Allocated {
    pub now: u64,
    /// The most since it was last asked.
    pub peak: u64,
}

pub trait Backend: std::fmt::Debug + Send + Sync {
    fn device(&self) -> &Device;
    fn machine(&self) -> Machine;
    /// Absent where models live in the host's memory.
    fn free_memory(&self) -> Result<Option<u64>>;
    fn allocated(&self) -> Result<Option<Allocated>> {
        Ok(None)
    }
    /// The share of its size by which a logit may differ between two passes over the same text.
    fn rounding(&self, weights: Precision) -> f32;

    /// The device's own copy of a matrix, if it needs one.
    fn place(&self, matrix: Stored) -> Result<Option<Tensor>>;
    /// `inputs` times the transpose of each matrix.
    fn multiply(&self, inputs: &Tensor, matrices: &[Operand]) -> Result<Vec<Tensor>>;
    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor>;
    fn glu(&self, activation: Activation, gate: &Tensor, up: &Tensor) -> Result<Tensor>;
    /// RMS norm of each stretch of a row that is as long as `scale`.
    fn normalise(&self, inputs: &Tensor, scale: &Tensor, epsilon: f32) -> Result<Tensor>;
    /// A row of `angles` has cosines and then sines, for as much of a head's start as RoPE turns.
    fn rotate(&self, heads: &Tensor, angles: &Tensor, head_size: usize) -> Result<Tensor>;
    /// A head of the values may differ in size from a head of the keys.
    fn attend(&self, how: AttentionArgs, queries: &Tensor, cache: [&Tensor; 2]) -> Result<Tensor>;

    /// The largest magnitude.
    fn peak(&self, values: &Tensor) -> Result<f32> {
        Ok(values.abs()?.max_all()?.to_scalar()?)
    }
    /// The `count` likeliest entries of each row, the best first.
    fn top_k(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<Ranked>>>;
    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees>;
    /// `logits` has a row for each node. With nothing to sample by, it is greedy.
    fn verify(
        &self,
        trees: &Trees,
        logits: &Tensor,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified>;
    fn compact(&self, batch: &[Compaction]) -> Result<()>;
}

/// How queries attend to a cache.
#[derive(Clone, Copy)]
pub struct AttentionArgs<'a> {
    pub heads: Heads,
    pub scale: f32,
    pub logit_cap: Option<f32>,
    /// None, or one for each query head.
    pub sinks: &'a [f32],
    pub visible: Visible<'a>,
}

/// A matrix in a product.
pub struct Operand<'a> {
    pub stored: Stored<'a>,
    /// What `place` gave for it.
    #[cfg_attr(not(any(test, feature = "cuda")), expect(dead_code))]
    pub placed: Option<&'a Tensor>,
}

/// One request's cache, and the nodes of its last tree that are to follow the rows before it.
pub struct Compaction<'a> {
    /// The keys and the values of every layer.
    pub buffers: Vec<&'a Tensor>,
    pub cached: usize,
    pub path: &'a [usize],
}

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub device: String,
    pub kernel: String,
    pub card: Option<String>,
    pub driver: Option<String>,
}
