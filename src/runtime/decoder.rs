//! A language model that stays in memory.

use candle_core::Tensor;

use super::backend::BackendRef;
use super::layers::Layer;
use super::layers::rope::Rope;
use super::state::{KvCache, Segment};
use super::weights::{Linear, RmsNorm, Weight, WeightStore};
use super::{CHUNK_ROWS, chunks};
use crate::checkpoint::{Block, Model};
use crate::error::Result;

/// What comes before a model's layers and after them. A draft may borrow these.
pub struct Ends {
    pub embedding: Weight,
    pub norm: RmsNorm,
    pub head: Linear,
}

pub struct Decoder {
    pub on: BackendRef,
    pub ends: Ends,
    rope: Rope,
    layers: Vec<Layer>,
    /// The layers whose inputs a draft reads, ascending.
    pub(super) taps: Vec<usize>,
}

/// What a forward pass leaves at each row.
pub struct Pass {
    /// After the final norm: what the head reads.
    pub states: Tensor,
    /// The inputs of the layers that were asked for.
    pub tapped: Vec<Tensor>,
}

impl Ends {
    pub fn load(weights: &WeightStore, model: &Model, block: &Block) -> Result<Self> {
        Ok(Self {
            head: weights.place(weights.weight(&model.output_head())?)?,
            embedding: weights.weight(&model.names.embedding())?,
            norm: weights.norm(&model.names.top("norm.weight"), block.norm_epsilon)?,
        })
    }
}

impl Pass {
    /// What a draft reads: the taps side by side, or with none the final states.
    pub fn features(&self) -> Result<Tensor> {
        match self.tapped.is_empty() {
            true => Ok(self.states.clone()),
            false => Ok(Tensor::cat(&self.tapped, 1)?),
        }
    }
}

impl Decoder {
    pub fn load(
        weights: &WeightStore,
        model: &Model,
        block: &Block,
        taps: Vec<usize>,
    ) -> Result<Self> {
        let layer = |index| {
            Layer::load(
                weights,
                &model.names.in_layer(index, ""),
                block,
                index,
                true,
            )
        };
        Ok(Self {
            on: weights.on,
            ends: Ends::load(weights, model, block)?,
            rope: Rope::new(weights.on, block),
            layers: (0..model.layers).map(layer).collect::<Result<_>>()?,
            taps,
        })
    }

    pub fn new_cache(&self) -> KvCache {
        KvCache::new(self.layers.len())
    }

    /// `tokens` holds the rows of each segment in turn.
    pub fn forward(&self, tokens: &[u32], batch: &mut [Segment]) -> Result<Pass> {
        self.forward_tapping(tokens, batch, &self.taps)
    }

    /// The tap that counts the layers is the last one's output.
    fn forward_tapping(
        &self,
        tokens: &[u32],
        batch: &mut [Segment],
        taps: &[usize],
    ) -> Result<Pass> {
        let angles = self.rope.angles(batch)?;
        let mut stream = self.ends.embedding.rows(self.on, tokens)?;
        let mut tapped = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            tapped.extend(taps.contains(&index).then(|| stream.clone()));
            stream = layer.forward(&stream, &angles, batch, index)?;
        }
        let states = self.ends.norm.forward(&stream)?;
        tapped.extend(taps.contains(&self.layers.len()).then_some(stream));
        Ok(Pass { states, tapped })
    }

    /// Takes in a prompt: the logits after it, and what it leaves at every position.
    pub fn prefill(
        &self,
        prompt: &[u32],
        cache: &mut KvCache,
        taps: &[usize],
    ) -> Result<(Tensor, Pass)> {
        let pass = self.take_in(prompt, cache, taps)?;
        let last = pass.states.narrow(0, prompt.len() - 1, 1)?;
        Ok((self.ends.head.forward(&last)?, pass))
    }

    /// One causal pass over a text of any length.
    pub fn take_in(&self, tokens: &[u32], cache: &mut KvCache, taps: &[usize]) -> Result<Pass> {
        let pass = |(first, rows)| {
            self.forward_tapping(
                &tokens[first..first + rows],
                &mut [cache.causal(rows)],
                taps,
            )
        };
        let passes: Vec<Pass> = chunks(tokens.len(), CHUNK_ROWS)
            .map(pass)
            .collect::<Result<_>>()?;
        let joined = |part: &dyn Fn(&Pass) -> &Tensor| {
            Ok(Tensor::cat(
                &passes.iter().map(part).collect::<Vec<_>>(),
                0,
            )?)
        };
        Ok(Pass {
            states: joined(&|pass| &pass.states)?,
            tapped: (0..taps.len())
                .map(|tap| joined(&|pass| &pass.tapped[tap]))
                .collect::<Result<_>>()?,
        })
    }
}
