//! One decoder layer, which targets and drafts of every family share.

pub mod attention;
mod mlp;
pub mod rope;

use candle_core::Tensor;

use self::attention::Attention;
use self::mlp::FeedForward;
use super::backend::BackendRef;
use super::state::Segment;
use super::weights::{RmsNorm, WeightStore};
use crate::checkpoint::Block;
use crate::error::Result;

#[derive(Clone)]
pub struct Layer {
    on: BackendRef,
    /// An EAGLE head's first layer has none.
    input_norm: Option<RmsNorm>,
    attention: Attention,
    mlp_norm: RmsNorm,
    mlp: FeedForward,
}

impl Layer {
    /// The layer with this `index` in its stack, whose tensors' names begin with `prefix`.
    pub fn load(
        weights: &WeightStore,
        prefix: &str,
        block: &Block,
        index: usize,
        input_norm: bool,
    ) -> Result<Self> {
        let norm = |name| weights.norm(&format!("{prefix}{name}.weight"), block.norm_epsilon);
        Ok(Self {
            on: weights.on,
            input_norm: input_norm.then(|| norm("input_layernorm")).transpose()?,
            attention: Attention::load(weights, &format!("{prefix}self_attn."), block, index)?,
            mlp_norm: norm("post_attention_layernorm")?,
            mlp: FeedForward::load(weights, &format!("{prefix}mlp."), block, index)?,
        })
    }

    pub fn set_norm_epsilon(&mut self, epsilon: f32) {
        let of_heads = self.attention.norms.iter_mut().flatten();
        for norm in of_heads
            .chain(&mut self.input_norm)
            .chain([&mut self.mlp_norm])
        {
            norm.epsilon = epsilon;
        }
    }

    pub fn interleave_rope(&mut self) {
        self.attention.is_interleaved = true;
    }

    pub fn normalise(&self, stream: &Tensor) -> Result<Tensor> {
        match &self.input_norm {
            Some(norm) => norm.forward(stream),
            None => Ok(stream.clone()),
        }
    }

    /// `slot` is this layer's in the segments' caches.
    pub fn forward(
        &self,
        stream: &Tensor,
        angles: &Tensor,
        batch: &mut [Segment],
        slot: usize,
    ) -> Result<Tensor> {
        self.forward_reading(&self.normalise(stream)?, stream, angles, batch, slot)
    }

    /// Attention reads `input`, which for EAGLE3 is more than the normed `stream`.
    pub fn forward_reading(
        &self,
        input: &Tensor,
        stream: &Tensor,
        angles: &Tensor,
        batch: &mut [Segment],
        slot: usize,
    ) -> Result<Tensor> {
        let stream = self
            .on
            .add(stream, &self.attention.forward(input, angles, batch, slot)?)?;
        self.on.add(
            &stream,
            &self.mlp.forward(&self.mlp_norm.forward(&stream)?)?,
        )
    }
}
