//! DeepSeek's multi-head latent attention.

use super::attention::Heads;
use super::rope::RopeSpec;
use super::tensor::Expected;

/// DeepSeek's multi-head latent attention, which is audited and not run.
#[derive(Clone, Debug)]
pub struct LatentSpec {
    /// With the size of the part that RoPE rotates.
    pub heads: Heads,
    pub rope: RopeSpec,
    pub tensors: Vec<Expected>,
}
