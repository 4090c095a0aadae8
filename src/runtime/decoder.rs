//! A language model.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::backend::{BackendRef, Buffer};
use super::layers::{Batch, Embedder, FinalNorm, Layer, mean_of_streams};
use super::lender::Lender;
use super::runnable::Runnable;
use super::state::{Segment, SequenceState};
use super::weights::{Linear, Table, Weight, WeightStore};
use crate::checkpoint::spec::SHARED_KV;
use crate::error::Result;

/// A model's input and output embeddings, which a draft may borrow.
#[derive(Clone)]
pub struct Embeddings {
    pub embed_tokens: Weight,
    pub lm_head: Linear,
}

/// It stays in memory, and a clone shares its weights.
#[derive(Clone)]
pub struct Decoder {
    pub backend: BackendRef,
    pub embeddings: Embeddings,
    embedder: Embedder,
    layers: Arc<[Layer]>,
    norm: FinalNorm,
    /// The layers whose inputs a draft reads, ascending.
    pub taps: Vec<usize>,
}

/// What a forward pass leaves at each row.
pub struct Pass {
    /// After the final norm: what the head reads.
    pub states: Buffer,
    /// The last residual, where it has several streams.
    pub streams: Option<Buffer>,
    /// The keys and values that an assistant attends to.
    shared_kv: Vec<Buffer>,
    /// The inputs of the layers that were asked for.
    pub tapped: Vec<Buffer>,
}

/// The one loop over a model's layers, whether they are resident or loaded in turn. `watch` sees
/// the input of each by its number, and under the number that counts them the last one's output.
pub(super) fn run_layers(
    layers: impl Iterator<Item = Result<impl Borrow<Layer>>>,
    mut residual: Buffer,
    batch: &mut Batch,
    mut watch: impl FnMut(usize, &Buffer, &mut Batch) -> Result<()>,
) -> Result<Buffer> {
    watch(0, &residual, batch)?;
    for (index, layer) in layers.enumerate() {
        residual = layer?.borrow().forward(&residual, batch)?;
        watch(index + 1, &residual, batch)?;
    }
    Ok(residual)
}

pub(super) fn load_layers(
    weights: &WeightStore,
    runnable: &Runnable,
) -> impl Iterator<Item = Result<Layer>> {
    let layers = runnable.spec.layers.iter().enumerate();
    layers.map(|(index, sublayers)| Layer::load(weights, index, sublayers))
}

pub(super) fn load_final_norm(weights: &WeightStore, runnable: &Runnable) -> Result<FinalNorm> {
    Ok(FinalNorm::load(weights, runnable.spec)?.expect("a language model has a final norm"))
}

pub(super) fn load_lm_head(weights: &WeightStore, runnable: &Runnable) -> Result<Linear> {
    let lm_head = weights.place(weights.weight(runnable.output_head())?)?;
    Ok(lm_head.capped(runnable.spec.logit_cap))
}

impl Embeddings {
    pub(super) fn load(weights: &WeightStore, runnable: &Runnable) -> Result<Self> {
        Ok(Self {
            embed_tokens: weights.weight(&runnable.spec.embed_tokens.name)?,
            lm_head: load_lm_head(weights, runnable)?,
        })
    }
}

impl Lender for Embeddings {
    fn embed_tokens(&self) -> Result<Table> {
        Ok(Table::Whole(self.embed_tokens.clone()))
    }

    fn lm_head(&self) -> Result<Linear> {
        Ok(self.lm_head.clone())
    }

    fn vocab(&self) -> usize {
        self.lm_head.weight.height()
    }
}

impl Pass {
    pub(super) fn new(
        norm: &FinalNorm,
        residual: Buffer,
        carried: &BTreeMap<String, Buffer>,
        tapped: Vec<Buffer>,
    ) -> Result<Self> {
        let states = norm.forward(&residual)?;
        Ok(Self {
            streams: (residual.shape() != states.shape()).then_some(residual),
            states,
            shared_kv: SHARED_KV
                .iter()
                .filter_map(|name| carried.get(*name))
                .cloned()
                .collect(),
            tapped,
        })
    }

    /// What a draft reads: the taps side by side, or with none the final states. Engines put the
    /// streams in the place of those. Any shared keys and values follow them.
    pub fn hidden_states(&self) -> Result<Buffer> {
        if self.tapped.is_empty() {
            let mut parts = vec![self.streams.as_ref().unwrap_or(&self.states)];
            parts.extend(&self.shared_kv);
            return Buffer::join_columns(&parts);
        }
        Buffer::join_columns(&self.tapped)
    }
}

impl Decoder {
    pub(super) fn load(weights: &WeightStore, runnable: &Runnable) -> Result<Self> {
        Ok(Self {
            backend: weights.backend,
            embeddings: Embeddings::load(weights, runnable)?,
            embedder: Embedder::load(weights, runnable.spec.embedding())?,
            layers: load_layers(weights, runnable).collect::<Result<_>>()?,
            norm: load_final_norm(weights, runnable)?,
            taps: runnable.taps.clone(),
        })
    }

    pub fn new_state(&self) -> SequenceState {
        SequenceState::new(self.layers.len())
    }

    /// `tokens` holds the rows of each segment in turn.
    pub fn forward<'a>(
        &self,
        tokens: &[u32],
        segments: impl IntoIterator<Item = Segment<'a>>,
        taps: &[usize],
    ) -> Result<Pass> {
        let batch = &mut Batch::new(segments).with_tokens(tokens);
        let rows = self.embeddings.embed_tokens.rows(self.backend, tokens)?;
        let embedded = self.embedder.forward(tokens, rows, batch)?;
        let hidden = embedded.columns();
        let mut tapped = Vec::new();
        let tap = |index, residual: &Buffer, _: &mut Batch| {
            if taps.contains(&index) {
                tapped.push(mean_of_streams(residual, hidden)?);
            }
            Ok(())
        };
        let residual = run_layers(self.layers.iter().map(Ok), embedded, batch, tap)?;
        Pass::new(&self.norm, residual, &batch.carried, tapped)
    }

    /// The logits after a prompt, and what it leaves at every position.
    pub fn prefill(
        &self,
        prompt: &[u32],
        state: &mut SequenceState,
        taps: &[usize],
    ) -> Result<(Buffer, Pass)> {
        let pass = self.forward(prompt, [state.extend(prompt.len())], taps)?;
        let last = pass.states.narrow_rows(prompt.len() - 1, 1)?;
        Ok((self.embeddings.lm_head.forward(&last)?, pass))
    }
}
