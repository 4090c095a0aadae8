//! A draft's forward pass.

use std::sync::Arc;

use super::block::Block;
use super::input::InputProjection;
use crate::error::Result;
use crate::runtime::backend::{BackendRef, Buffer};
use crate::runtime::layers::{Batch, FinalNorm, Layer};
use crate::runtime::state::{Segment, SequenceState};
use crate::runtime::weights::{Linear, Table};

/// Cheap to clone: the weights are shared.
#[derive(Clone)]
pub struct Draft {
    pub backend: BackendRef,
    pub(super) embed_tokens: Table,
    /// Where a head ships an embedding and could borrow its target's: the one that is not in use.
    pub(super) other_embedding: Option<Table>,
    pub(super) input: InputProjection,
    /// The order in which the embedding and the hidden state are joined.
    pub(super) puts_hidden_state_first: bool,
    pub(super) layers: Arc<[Layer]>,
    /// Before the output head.
    pub(super) norm: Option<FinalNorm>,
    /// Whether the state that goes on to the next step has been through `norm`.
    pub(super) passes_on_normed_state: bool,
    pub(super) lm_head: Linear,
    /// The target id that each row of the head stands for.
    pub target_ids: Arc<[u32]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Guess {
    /// A target id.
    pub token: u32,
    pub probability: f32,
}

impl Draft {
    /// A head pairs the target's hidden state at each position with the token after it.
    pub fn reads_hidden_states(&self) -> bool {
        !matches!(self.input, InputProjection::Standalone(_))
    }

    /// Present if it fills a whole block in one pass.
    pub fn block(&self) -> Option<&Block> {
        match &self.input {
            InputProjection::Block(block) => Some(block),
            _ => None,
        }
    }

    pub fn new_state(&self) -> SequenceState {
        SequenceState::new(self.layers.len())
    }

    /// Turns the target's hidden states into states of the draft's own hidden size.
    pub fn states_from(&self, hidden_states: &Buffer) -> Result<Buffer> {
        match &self.input {
            InputProjection::Eagle3(head) => hidden_states.map_chunks(|taps| head.project(taps)),
            InputProjection::Block(block) => hidden_states.map_chunks(|taps| block.context(taps)),
            // Keys and values for an assistant may follow the state.
            InputProjection::Eagle { fc } => hidden_states.narrow_columns(0, fc.weight.height()),
            _ => Ok(hidden_states.clone()),
        }
    }

    /// Each token comes with the state from which it was chosen. Returns the states after them.
    /// A block draft only caches the states, for its blocks to attend to.
    pub fn forward<'a>(
        &self,
        tokens: &[u32],
        states: &Buffer,
        segments: impl IntoIterator<Item = Segment<'a>>,
    ) -> Result<Buffer> {
        let batch = &mut Batch::new(segments).with_tokens(tokens);
        if self.block().is_some() {
            let mut layers = self.layers.iter();
            layers.try_for_each(|layer| layer.remember(states, batch))?;
            return Ok(states.clone());
        }
        let mut residual = self.first_layer(tokens, states, batch)?;
        for layer in &self.layers[1..] {
            residual = layer.forward(&residual, batch)?;
        }
        self.passed_on(residual)
    }

    /// The state that comes of the last layer's output.
    pub(super) fn passed_on(&self, residual: Buffer) -> Result<Buffer> {
        match self.norm.as_ref().filter(|_| self.passes_on_normed_state) {
            Some(norm) => norm.forward(&residual),
            None => Ok(residual),
        }
    }

    fn first_layer(&self, tokens: &[u32], states: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let embedded = self.embed_tokens.rows(self.backend, tokens)?;
        let layer = &self.layers[0];
        let residual = match &self.input {
            InputProjection::Block(_) => embedded,
            InputProjection::Standalone(embedder) => embedder.forward(tokens, embedded, batch)?,
            InputProjection::Assistant(own) => own
                .pre_projection
                .forward(&self.join(own.inputs(embedded, states, batch)?)?)?,
            InputProjection::Eagle { fc } => fc.forward(&self.join([embedded, states.clone()])?)?,
            InputProjection::Mtp(mtp) => {
                mtp.project(self.in_order(mtp.normalise(&embedded, states, batch)?))?
            }
            InputProjection::Eagle3(head) => {
                let normed = head.hidden_norm.forward(states)?;
                let input = self.join([layer.input_norm(&embedded)?, normed.clone()])?;
                let residual = if head.norm_before_residual {
                    &normed
                } else {
                    states
                };
                return layer.forward_reading(&input, residual, batch);
            }
        };
        layer.forward(&residual, batch)
    }

    fn join(&self, embedding_and_state: [Buffer; 2]) -> Result<Buffer> {
        Buffer::join_columns(&self.in_order(embedding_and_state))
    }

    fn in_order(&self, mut embedding_and_state: [Buffer; 2]) -> [Buffer; 2] {
        if self.puts_hidden_state_first {
            embedding_and_state.reverse();
        }
        embedding_and_state
    }

    /// One pass over the tokens, each with its row of the target's hidden states.
    pub fn prefill(
        &self,
        tokens: &[u32],
        hidden_states: &Buffer,
        state: &mut SequenceState,
    ) -> Result<Buffer> {
        let states = self.states_from(&hidden_states.narrow_rows(0, tokens.len())?)?;
        self.forward(tokens, &states, [state.extend(tokens.len())])
    }

    /// Over the draft's own vocabulary.
    pub fn logits(&self, states: &Buffer) -> Result<Buffer> {
        let logits = match self.norm.as_ref().filter(|_| !self.passes_on_normed_state) {
            Some(norm) => self.lm_head.forward(&norm.forward(states)?)?,
            None => self.lm_head.forward(states)?,
        };
        match &self.input {
            InputProjection::Assistant(own) => own.masked(states, logits),
            _ => Ok(logits),
        }
    }

    /// The `count` likeliest next tokens for each row of `logits`, the best first.
    pub fn best_of(&self, logits: &Buffer, count: usize) -> Result<Vec<Vec<Guess>>> {
        let rows = self.backend.top_k(logits, count)?.into_iter();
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
