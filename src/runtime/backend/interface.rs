//! All that the decoder asks of a device. Every operation is batch-invariant: a row's result is the
//! same to the bit whichever rows go with it.

use super::buffer::{Allocation, Buffer, Device, require_shapes};
use super::mask::Visible;
use super::recurrence::{Recurrence, StepInputs, Walk};
use super::rotation::Rotation;
use super::sample::Sampler;
use super::stored::Stored;
use super::top_k::Ranked;
use super::tree::{Candidates, Trees};
use super::verify::{Coins, Verified};
use crate::checkpoint::spec::Heads;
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

pub trait Backend: Device {
    fn machine(&self) -> Machine;
    /// Absent where models live in the host's memory.
    fn free_memory(&self) -> Result<Option<u64>> {
        Ok(None)
    }
    fn allocated(&self) -> Option<Allocated> {
        None
    }
    /// Waits for what it has been asked to do.
    fn synchronise(&self) -> Result<()> {
        Ok(())
    }

    /// The device's own copy of a matrix, if it needs one.
    fn place(&self, _: Stored) -> Result<Option<Allocation>> {
        Ok(None)
    }
    /// `inputs` times the transpose of each matrix.
    fn multiply(&self, inputs: &Buffer, matrices: &[Operand]) -> Result<Vec<Buffer>>;
    /// Each head of `inputs` times the transpose of its own rows of the matrix, side by side.
    fn multiply_heads(&self, inputs: &Buffer, matrix: &Operand, heads: HeadRows) -> Result<Buffer>;
    /// RMS norm of each stretch of a row that is as long as `scale`.
    fn normalise(&self, inputs: &Buffer, scale: &Buffer, epsilon: f32) -> Result<Buffer>;
    /// A row of `angles` has cosines and then sines, for as much of a head as RoPE turns.
    fn rotate(&self, heads: &Buffer, angles: &Buffer, how: Rotation) -> Result<Buffer>;
    /// A head of the values may differ in size from a head of the keys.
    fn attend(&self, how: AttentionArgs, queries: &Buffer, cache: [&Buffer; 2]) -> Result<Buffer>;
    /// For each row, the `count` best of the slots that it has seen, ascending.
    fn best_slots(&self, index: &Index, count: usize) -> Result<Vec<Vec<usize>>>;
    /// The causal convolution and the gates, which give a step for each token.
    fn convolve(&self, how: &Recurrence, inputs: &StepInputs) -> Result<Buffer>;
    /// Takes `state` through `steps`, and gives the outputs.
    fn recur(
        &self,
        how: &Recurrence,
        state: &Buffer,
        steps: &Buffer,
        walk: &Walk,
    ) -> Result<Buffer>;

    /// The largest magnitude.
    fn peak(&self, values: &Buffer) -> Result<f32>;
    /// The `count` likeliest entries of each row, the best first.
    fn top_k(&self, logits: &Buffer, count: usize) -> Result<Vec<Vec<Ranked>>>;
    fn build(&self, requests: &[Candidates], shape: TreeShape) -> Result<Trees>;
    /// `logits` has a row for each node. With nothing to sample by, it is greedy.
    fn verify(
        &self,
        trees: &Trees,
        logits: &Buffer,
        steps: usize,
        sampling: Option<(Sampler, &Coins)>,
    ) -> Result<Verified>;
    fn compact(&self, batch: &[Compaction]) -> Result<()>;
}

/// A matrix in a product.
pub struct Operand<'a> {
    pub stored: Stored<'a>,
    /// What `place` gave for it.
    pub placed: Option<&'a Allocation>,
}

/// Each of `count` heads has `height` rows of a matrix, `step` rows after the one before.
#[derive(Clone, Copy, Debug)]
pub struct HeadRows {
    pub count: usize,
    pub first: usize,
    pub height: usize,
    pub step: usize,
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

/// Sparse attention's indexer scores a slot by a weighted sum of its key's positive products with a
/// row's query heads.
pub struct Index<'a> {
    pub queries: &'a Buffer,
    pub head_weights: &'a Buffer,
    pub keys: &'a Buffer,
    /// The slots that a row may choose among, ascending.
    pub seen: &'a (dyn Fn(usize) -> Vec<usize> + Sync),
}

/// One request's cache, and the nodes of its last tree that are to follow the rows before it.
pub struct Compaction<'a> {
    /// The keys and the values of every layer.
    pub buffers: Vec<&'a Buffer>,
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

impl HeadRows {
    /// One head, with all the rows.
    pub fn whole(height: usize) -> Self {
        Self {
            count: 1,
            first: 0,
            height,
            step: 0,
        }
    }

    pub fn first_of(self, head: usize) -> usize {
        self.first + head * self.step
    }

    pub fn require(self, inputs: &Buffer, [height, columns]: [usize; 2]) -> Result<()> {
        let fit = self.count > 0
            && self.first_of(self.count - 1) + self.height <= height
            && inputs.columns() == self.count * columns;
        require_shapes(fit, "a product with a layer's weights", &[inputs])
    }
}

impl AttentionArgs<'_> {
    /// The size of a head of the values, if the shapes fit.
    pub fn value_size(&self, queries: &Buffer, [keys, values]: [&Buffer; 2]) -> Result<usize> {
        let heads = self.heads;
        let fit = queries.shape() == [self.visible.rows(), heads.queries * heads.size]
            && keys.shape() == [values.rows(), heads.keys * heads.size]
            && heads.queries.is_multiple_of(heads.keys)
            && values.columns().is_multiple_of(heads.keys)
            && [0, heads.queries].contains(&self.sinks.len());
        require_shapes(fit, "attention", &[queries, keys, values])?;
        Ok(values.columns() / heads.keys)
    }
}
