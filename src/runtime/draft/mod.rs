//! Every kind of draft, behind one forward pass.

mod load;
mod variation;

use std::sync::Arc;

use candle_core::Tensor;

pub use variation::Variation;

use super::backend::BackendRef;
use super::layers::Layer;
use super::layers::rope::Rope;
use super::state::{KvCache, Segment};
use super::weights::{Linear, RmsNorm, Weight};
use super::{CHUNK_ROWS, chunks};
use crate::error::Result;

/// Cheap to clone: the weights are shared.
#[derive(Clone)]
pub struct Draft {
    pub on: BackendRef,
    embedding: Weight,
    /// Where a head ships an embedding and could borrow its target's: the one that is not in use.
    other_embedding: Option<Weight>,
    intake: InputProjection,
    /// Whether the embedding and the state are joined in the other order than the method's.
    swaps_inputs: bool,
    rope: Rope,
    layers: Arc<[Layer]>,
    /// Before the output head.
    norm: Option<RmsNorm>,
    /// Whether the state that goes on to the next step has been through `norm`.
    passes_on_normed: bool,
    head: Linear,
    /// The target id that each row of the head stands for.
    pub target_ids: Arc<[u32]>,
}

/// How a token's embedding and the state before it become the input of the first layer.
#[derive(Clone)]
enum InputProjection {
    /// An ordinary model reads no state.
    Standalone,
    Eagle {
        fc: Linear,
    },
    Eagle3(Eagle3),
    Mtp {
        token_norm: RmsNorm,
        state_norm: RmsNorm,
        projection: Linear,
    },
}

#[derive(Clone)]
struct Eagle3 {
    /// Over all the taps together.
    norm_before_fc: Option<RmsNorm>,
    /// One for each tap, or none.
    tap_norms: Vec<RmsNorm>,
    fc: Linear,
    hidden_norm: RmsNorm,
    norm_before_residual: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    /// A target id.
    pub token: u32,
    pub probability: f32,
}

impl Draft {
    /// A head pairs the target's state at each position with the token after it.
    pub fn reads_features(&self) -> bool {
        !matches!(self.intake, InputProjection::Standalone)
    }

    pub fn new_cache(&self) -> KvCache {
        KvCache::new(self.layers.len())
    }

    /// Turns the target's features into states of the draft's own width.
    pub fn states_from(&self, features: &Tensor) -> Result<Tensor> {
        let InputProjection::Eagle3(head) = &self.intake else {
            return Ok(features.clone());
        };
        let mut taps = match &head.norm_before_fc {
            Some(norm) => norm.forward(features)?,
            None => features.clone(),
        };
        if !head.tap_norms.is_empty() {
            let each = taps
                .chunk(head.tap_norms.len(), 1)?
                .into_iter()
                .zip(&head.tap_norms);
            let normed = each.map(|(tap, norm)| norm.forward(&tap));
            taps = Tensor::cat(&normed.collect::<Result<Vec<_>>>()?, 1)?;
        }
        head.fc.forward(&taps)
    }

    /// Each token comes with the state from which it was chosen. Returns the states after them.
    pub fn forward(
        &self,
        tokens: &[u32],
        states: &Tensor,
        batch: &mut [Segment],
    ) -> Result<Tensor> {
        let angles = self.rope.angles(batch)?;
        let embedded = self.embedding.rows(self.on, tokens)?;
        let joined = |mut both: [&Tensor; 2]| {
            both.rotate_left(self.swaps_inputs.into());
            Tensor::cat(&both, 1)
        };
        let (mut stream, layers_done) = match &self.intake {
            InputProjection::Standalone => (embedded, 0),
            InputProjection::Eagle { fc } => (fc.forward(&joined([&embedded, states])?)?, 0),
            InputProjection::Mtp {
                token_norm,
                state_norm,
                projection,
            } => {
                // Engines give the first position no embedding.
                let positions = batch.iter().flat_map(|segment| &segment.positions);
                let kept =
                    Tensor::from_iter(positions.map(|at| f32::from(*at > 0)), self.on.device())?;
                let embedded = embedded.broadcast_mul(&kept.unsqueeze(1)?)?;
                let both = [state_norm.forward(states)?, token_norm.forward(&embedded)?];
                (projection.forward(&joined(both.each_ref())?)?, 0)
            }
            InputProjection::Eagle3(head) => {
                let (first, normed) = (&self.layers[0], head.hidden_norm.forward(states)?);
                let input = joined([&first.normalise(&embedded)?, &normed])?;
                let residual = if head.norm_before_residual {
                    &normed
                } else {
                    states
                };
                (
                    first.forward_reading(&input, residual, &angles, batch, 0)?,
                    1,
                )
            }
        };
        for (index, layer) in self.layers.iter().enumerate().skip(layers_done) {
            stream = layer.forward(&stream, &angles, batch, index)?;
        }
        match self.norm.as_ref().filter(|_| self.passes_on_normed) {
            Some(norm) => norm.forward(&stream),
            None => Ok(stream),
        }
    }

    /// One causal pass over any number of tokens, each with its row of the target's features.
    pub fn take_in(
        &self,
        tokens: &[u32],
        features: &Tensor,
        cache: &mut KvCache,
    ) -> Result<Tensor> {
        let pass = |(first, rows)| {
            let states = self.states_from(&features.narrow(0, first, rows)?)?;
            self.forward(
                &tokens[first..first + rows],
                &states,
                &mut [cache.causal(rows)],
            )
        };
        let states: Vec<Tensor> = chunks(tokens.len(), CHUNK_ROWS)
            .map(pass)
            .collect::<Result<_>>()?;
        Ok(Tensor::cat(&states, 0)?)
    }

    /// Over the draft's own vocabulary.
    pub fn logits(&self, states: &Tensor) -> Result<Tensor> {
        match self.norm.as_ref().filter(|_| !self.passes_on_normed) {
            Some(norm) => self.head.forward(&norm.forward(states)?),
            None => self.head.forward(states),
        }
    }

    /// The `count` likeliest next tokens for each row of `logits`, the best first.
    pub fn best_of(&self, logits: &Tensor, count: usize) -> Result<Vec<Vec<Guess>>> {
        let rows = self.on.top_k(logits, count)?.into_iter();
        let guesses = rows.map(|best| {
            let guesses = best.iter().map(|entry| Guess {
                token: self.target_ids[entry.index],
                probability: entry.probability,
            });
            guesses.collect()
        });
        Ok(guesses.collect())
    }
}
