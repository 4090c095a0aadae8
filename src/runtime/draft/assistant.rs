//! A Gemma 4 assistant reads its target's final state, and attends to its target's keys and values,
//! which follow that state in each row. Its guesses add none, and all have their root's position.

use std::sync::Arc;

use crate::checkpoint::read_integers;
use crate::checkpoint::spec::{AssistantSpec, CentroidsSpec, Op, SHARED_KV};
use crate::error::{Error, Result};
use crate::runtime::backend::Buffer;
use crate::runtime::layers::{Batch, linear};
use crate::runtime::runnable::Runnable;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Assistant {
    pub pre_projection: Linear,
    post_projection: Linear,
    pub embedding_scale: f32,
    /// The name and the size of each part of a row that follows the state.
    shared: Vec<(&'static str, usize)>,
    pub centroids: Option<Centroids>,
}

#[derive(Clone)]
pub struct Centroids {
    scorer: Linear,
    /// The tokens of each centroid in turn.
    pub ordering: Arc<[usize]>,
    chosen: usize,
}

impl Assistant {
    pub fn load(weights: &WeightStore, runnable: &Runnable, spec: &AssistantSpec) -> Result<Self> {
        let size = |name| {
            runnable.spec.ops().find_map(|op| match op {
                Op::SharedAttention(own) if own.source == name => Some((name, own.cache_row())),
                _ => None,
            })
        };
        let centroids = spec.centroids.as_ref();
        Ok(Self {
            pre_projection: linear(weights, &spec.pre_projection)?,
            post_projection: linear(weights, &spec.post_projection)?,
            embedding_scale: (spec.post_projection.outputs.size as f32).sqrt(),
            shared: SHARED_KV.into_iter().filter_map(size).collect(),
            centroids: centroids
                .map(|own| Centroids::load(weights, runnable, own))
                .transpose()?,
        })
    }

    /// The embedding and then the state, both of the target's size. `states` are the target's rows
    /// in a pass that commits, and the assistant's own in a pass over its guesses.
    pub fn inputs(
        &self,
        embedded: Buffer,
        states: &Buffer,
        batch: &mut Batch,
    ) -> Result<[Buffer; 2]> {
        let mut first = embedded.columns();
        let state = if batch.is_pending() {
            batch.hold_positions();
            self.post_projection.forward(states)?
        } else {
            let state = states.narrow_columns(0, first)?;
            for (name, size) in &self.shared {
                batch
                    .carried
                    .insert((*name).to_owned(), states.narrow_columns(first, *size)?);
                first += size;
            }
            state
        };
        Ok([embedded.scaled(self.embedding_scale)?, state])
    }

    /// Its head's logits, less what its centroids rule out.
    pub fn masked(&self, states: &Buffer, logits: Buffer) -> Result<Buffer> {
        match &self.centroids {
            Some(centroids) => centroids.mask(states, &logits),
            None => Ok(logits),
        }
    }
}

impl Centroids {
    fn load(weights: &WeightStore, runnable: &Runnable, spec: &CentroidsSpec) -> Result<Self> {
        let name = &spec.ordering.name;
        let vocab = runnable.model.vocab;
        let ids = read_integers(runnable.source, runnable.formats.tensors, name)?;
        let token = |id: i64| usize::try_from(id).ok().filter(|id| *id < vocab);
        let ids = ids.filter(|ids| ids.len() == vocab);
        let ordering = ids
            .and_then(|ids| ids.into_iter().map(token).collect::<Option<_>>())
            .ok_or_else(|| {
                Error::unproven(format!("the draft's `{name}` is not a list of its tokens"))
                    .help("get the weights again from where they were made or published")
            })?;
        Ok(Self {
            scorer: linear(weights, &spec.scorer)?,
            ordering,
            chosen: spec.chosen,
        })
    }

    /// Rules out the tokens of all but each row's best centroids.
    fn mask(&self, states: &Buffer, logits: &Buffer) -> Result<Buffer> {
        let scores = self.scorer.forward(states)?;
        let group = self.ordering.len() / scores.columns();
        let best = self.scorer.backend.top_k(&scores, self.chosen)?;
        let mut bias = vec![f32::MIN; logits.rows() * logits.columns()];
        for (bias, best) in bias.chunks_mut(self.ordering.len()).zip(best) {
            let tokens = best
                .iter()
                .flat_map(|centroid| &self.ordering[centroid.index * group..][..group]);
            tokens.for_each(|token| bias[*token] = 0.0);
        }
        logits.plus(&Buffer::new(logits.device(), logits.shape(), bias)?)
    }

    /// With each token's place and each place's token exchanged. Absent if a token is left out.
    pub fn inverted(&self) -> Option<Self> {
        let mut places = vec![None; self.ordering.len()];
        for (place, token) in self.ordering.iter().enumerate() {
            places[*token] = Some(place);
        }
        Some(Self {
            ordering: places.into_iter().collect::<Option<_>>()?,
            ..self.clone()
        })
    }
}
