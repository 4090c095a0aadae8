//! Attention to the keys and values that the batch carries, from an earlier layer or from a target.

use super::batch::{Batch, Rows};
use super::modules::{linear, norm};
use crate::checkpoint::spec::{Heads, RopeSpec, SharedAttentionSpec};
use crate::error::Result;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::backend::{AttentionArgs, Buffer, Rotation};
use crate::runtime::state::LayerState;
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct SharedAttention {
    heads: Heads,
    rope: RopeSpec,
    pub window: Option<usize>,
    source: &'static str,
    query: Linear,
    pub query_norm: RmsNorm,
    output: Linear,
}

impl SharedAttention {
    pub fn load(weights: &WeightStore, spec: &SharedAttentionSpec) -> Result<Self> {
        Ok(Self {
            heads: spec.heads,
            rope: spec.rope,
            window: spec.window,
            source: spec.source,
            query: linear(weights, &spec.query)?,
            query_norm: norm(weights, &spec.query_norm)?,
            output: linear(weights, &spec.output)?,
        })
    }

    /// It caches the carried rows itself, so that it needs no other layer's state. An assistant's
    /// guesses come with none, and attend to what the committed row that they follow did.
    pub fn forward(&self, layer: usize, inputs: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let carried = batch.carried.get(self.source).cloned();
        let mut first = 0;
        batch.map(layer, inputs, |inputs, rows| {
            let count = inputs.rows();
            let own = carried.as_ref().map(|all| all.narrow_rows(first, count));
            first += count;
            self.forward_chunk(inputs, own.transpose()?, rows)
        })
    }

    fn forward_chunk(
        &self,
        inputs: &Buffer,
        carried: Option<Buffer>,
        mut rows: Rows,
    ) -> Result<Buffer> {
        let backend = self.output.backend;
        let queries = self.query_norm.forward(&self.query.forward(inputs)?)?;
        let how = Rotation::new(self.heads.size, false);
        let queries = backend.rotate(&queries, &rows.angles(backend, self.rope)?, how)?;
        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
            let mask = Mask {
                window: self.window,
                ..mask
            };
            let slots: Vec<_>;
            let ([keys, values], visible) = if let Some(carried) = &carried {
                (
                    cache(state, &own(carried)?, mask.slots)?,
                    Visible::Mask(mask),
                )
            } else {
                slots = (0..mask.rows)
                    .map(|row| committed_slots(mask, row))
                    .collect();
                let cache = &state.kv_cache;
                let [keys, values] =
                    [&cache.keys, &cache.values].map(|own| own.read(mask.committed()));
                ([keys?, values?], Visible::Slots(&slots))
            };
            let how = AttentionArgs {
                heads: self.heads,
                scale: 1.0,
                logit_cap: None,
                sinks: &[],
                visible,
            };
            backend.attend(how, &own(&queries)?, [&keys, &values])
        })?;
        self.output.forward(&Buffer::join_rows(&mixed)?)
    }
}

/// `new` has keys and values side by side. Returns all that are cached.
fn cache(state: &mut LayerState, new: &Buffer, slots: usize) -> Result<[Buffer; 2]> {
    let halves = new.split(2)?;
    Ok([
        state.kv_cache.keys.write(&halves[0], slots)?,
        state.kv_cache.values.write(&halves[1], slots)?,
    ])
}

fn committed_slots(mask: Mask, row: usize) -> Vec<usize> {
    let (seen, _) = mask.path(row);
    (seen.saturating_sub(mask.window.unwrap_or(seen))..seen).collect()
}
