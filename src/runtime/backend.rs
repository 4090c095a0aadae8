//! All that the decoder asks of a device. Tensors are matrices of `f32` with a row for each token.

use candle_core::{Device, Tensor};

use super::cpu::Cpu;
use super::kernels::attention::{Heads, Sight};
use super::kernels::matmul::Precision;
use super::kernels::sample::Sampler;
use super::kernels::top_k::Ranked;
use super::kernels::tree::{Candidates, Trees};
use super::kernels::verify::{Coins, Verified};
use super::weights::{Matrix, Table};
use crate::error::{Error, Result};
use crate::pair::TreeShape;

/// Where a model runs.
pub type On = &'static dyn Backend;

pub trait Backend: std::fmt::Debug + Send + Sync {
    fn device(&self) -> &Device;
    fn machine(&self) -> Machine;
    /// Absent where models live in the host's memory.
    fn free_memory(&self) -> Result<Option<u64>>;
    /// The share of its size by which a logit may differ between two passes over the same text.
    fn rounding(&self, weights: Precision) -> f32;

    /// The device's own copy of a matrix, if it needs one.
    fn place(&self, table: &Table) -> Result<Option<Tensor>>;
    /// `inputs` times the transpose of each matrix.
    fn multiply(&self, inputs: &Tensor, matrices: &[&Matrix]) -> Result<Vec<Tensor>>;
    fn add(&self, a: &Tensor, b: &Tensor) -> Result<Tensor>;
    fn swiglu(&self, gate: &Tensor, up: &Tensor) -> Result<Tensor>;
    /// RMS norm of each stretch of a row that is as long as `scale`.
    fn normalise(&self, inputs: &Tensor, scale: &Tensor, epsilon: f32) -> Result<Tensor>;
    /// A row of `angles` has a head's cosines and then its sines.
    fn rotate(&self, heads: &Tensor, angles: &Tensor) -> Result<Tensor>;
    fn attend(
        &self,
        heads: Heads,
        queries: &Tensor,
        cache: [&Tensor; 2],
        sight: Sight,
    ) -> Result<Tensor>;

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

/// One request's cache, and the nodes of its last tree that are to follow the rows before it.
pub struct Compaction<'a> {
    /// The keys and the values of every layer.
    pub planes: Vec<&'a Tensor>,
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

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

impl DeviceChoice {
    pub fn open(self) -> Result<On> {
        match self {
            Self::Cpu => Ok(&Cpu),
            Self::Auto => Ok(cuda().unwrap_or(&Cpu)),
            Self::Cuda => cuda(),
        }
    }
}

#[cfg(feature = "cuda")]
fn cuda() -> Result<On> {
    super::gpu::cuda::open().map_err(|cause| {
        Error::environment(format!("there is no usable CUDA device: {cause}"))
            .help("see what `nvidia-smi` says, and CUDA_VISIBLE_DEVICES; or use `--device cpu`")
    })
}

#[cfg(not(feature = "cuda"))]
fn cuda() -> Result<On> {
    Err(Error::environment("this draftlock was built without CUDA")
        .help("build it with `--features cuda`, or use `--device cpu`"))
}
