//! One description of a model, which the audit, the runtime and the memory estimate all read.
//! Every part of it names its own tensors.

mod layer;
mod model;
mod rope;
mod tensor;

pub use layer::{
    AttentionSpec, DeltaHeads, DeltaProjections, DeltaSpec, ExpertsSpec, Heads, LatentSpec,
    MlpSpec, MoeSpec, Op, Routing, Scoring, Sublayer,
};
pub use model::{InputSpec, ModelSpec, TapsSpec};
pub use rope::{RopeScaling, RopeSpec, Yarn};
pub use tensor::{Axis, Expected, LinearSpec, NormSpec, axis};
