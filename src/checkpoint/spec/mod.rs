//! One description of a model, which the audit, the runtime and the memory estimate all read.
//! Every part of it names its own tensors.

mod assistant;
mod attention;
mod block;
mod compressed;
mod delta;
mod embedding;
mod experts;
mod hyper_connection;
mod irope;
mod latent;
mod layer;
mod mamba;
mod mlp;
mod model;
mod moe;
mod recurrence;
mod rope;
mod shared_attention;
mod tensor;

pub use assistant::{AssistantSpec, CentroidsSpec};
pub use attention::{AttentionSpec, Heads};
pub use block::{BlockSpec, Candidates, ConvolutionSpec, CorrectionSpec, Mix};
pub use compressed::{CompressedSpec, CompressorSpec, EntryIndexerSpec};
pub use delta::{DeltaProjections, DeltaSpec};
pub use embedding::{EmbeddingSpec, PerLayerEmbedding, PerLayerGate};
pub use experts::{ExpertLinear, ExpertsSpec, Fused};
pub use hyper_connection::HyperConnectionSpec;
pub use irope::{Irope, Temperature};
pub use latent::{IndexerSpec, LatentSpec};
pub use layer::{Op, Sublayer};
pub use mamba::MambaSpec;
pub use mlp::{Activation, MlpSpec};
pub use model::{InputSpec, ModelSpec, TapsSpec};
pub use moe::{BesideMlp, MoeSpec, Routing, Scoring};
pub use recurrence::{RecurrenceSpec, RecurrentHeads};
pub use rope::{RopeScaling, RopeSpec, Yarn};
pub use shared_attention::{SHARED_KV, SharedAttentionSpec};
pub use tensor::{Axis, Expected, LinearSpec, NormSpec, axis};
