//! A Llama language model: a target, or a STANDALONE draft.

use candle_core::Tensor;

use super::cache::{KvCache, Segment};
use super::kernels::top_k;
use super::layer::Layer;
use super::values;
use super::weights::{RmsNorm, Table, Weights};
use crate::checkpoint::{Block, Model, Names};
use crate::error::Result;

#[derive(Clone)]
pub struct Decoder {
    pub embedding: Table,
    pub head: Table,
    layers: Vec<Layer>,
    norm: RmsNorm,
    /// The layers whose inputs are captured, ascending.
    taps: Vec<usize>,
}

/// What a forward pass leaves at each row.
pub struct Pass {
    /// After the final norm: what the head reads.
    pub states: Tensor,
    /// What a draft reads: the taps side by side, or with none the final states.
    pub features: Tensor,
}

/// The top token of one row of logits.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub token: u32,
    pub finite: bool,
}

impl Decoder {
    pub fn load(weights: &Weights, model: &Model, block: &Block, taps: Vec<usize>) -> Result<Self> {
        let names = &model.names;
        let embedding = weights.table(&names.embedding())?;
        let layer = |index| Layer::load(weights, names, block, index, true);
        Ok(Self {
            head: match model.tied {
                true => embedding.clone(),
                false => weights.table(Names::HEAD)?,
            },
            embedding,
            layers: (0..model.layers).map(layer).collect::<Result<_>>()?,
            norm: weights.norm(&names.top("norm.weight"), block.norm_epsilon)?,
            taps,
        })
    }

    pub fn new_cache(&self) -> KvCache {
        Layer::cache_for(&self.layers)
    }

    /// `tokens` holds the rows of each segment in turn.
    pub fn forward(&self, tokens: &[u32], batch: &mut [Segment]) -> Result<Pass> {
        let mut stream = self.embedding.rows(tokens)?;
        let mut tapped = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            if self.taps.contains(&index) {
                tapped.push(stream.clone());
            }
            stream = layer.forward(&stream, batch)?;
        }
        let states = self.norm.forward(&stream)?;
        let features = match tapped.is_empty() {
            true => states.clone(),
            false => Tensor::cat(&tapped, 1)?,
        };
        Ok(Pass { states, features })
    }

    /// Takes in a prompt: the token that follows it, and the features at every position.
    pub fn prefill(&self, prompt: &[u32], cache: &mut KvCache) -> Result<(Choice, Tensor)> {
        let pass = self.forward(prompt, &mut [cache.causal(prompt.len())])?;
        let last = pass.states.narrow(0, prompt.len() - 1, 1)?;
        Ok((self.choose(&last)?[0], pass.features))
    }

    pub fn choose(&self, states: &Tensor) -> Result<Vec<Choice>> {
        let choice = |logits: &[f32]| Choice {
            token: top_k::best(logits, 1)[0] as u32,
            finite: logits.iter().all(|logit| logit.is_finite()),
        };
        values(&self.head.apply(states)?, |logits| {
            logits.chunks(self.head.height()).map(choice).collect()
        })
    }
}
