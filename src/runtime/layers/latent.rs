//! Multi-head latent attention, with the expansion absorbed into the queries and the outputs.
//!
//! Each head's query is taken into the latent's space, so all heads attend to the latents
//! themselves, and only what they have mixed is expanded. No key or value of a head is ever made.

use super::batch::{Batch, Rows};
use super::indexer::{Choice, Indexer};
use super::modules::{linear, norm};
use crate::checkpoint::spec::{Heads, LatentSpec, RopeScaling, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::backend::{AttentionArgs, Buffer, HeadRows, Rotation};
use crate::runtime::rows::{CHUNK_ROWS, chunks};
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

/// The name under which a layer leaves its choice for the next.
const CARRIED: &str = "chosen slots";

#[derive(Clone)]
pub struct LatentAttention {
    pub rope: RopeSpec,
    pub has_interleaved_rope: bool,
    plain_size: usize,
    query_latent: Option<(Linear, RmsNorm)>,
    queries: Linear,
    latent: Linear,
    latent_norm: RmsNorm,
    heads: usize,
    /// For each head, the rows for its keys and then those for its values.
    expansion: Linear,
    /// For each head, the transpose of the rows for its keys.
    absorption: Linear,
    output: Linear,
    pub indexer: Option<Indexer>,
    passes_on_its_choice: bool,
}

/// What one sequence's rows of a chunk attend to.
struct Context<'a> {
    first: usize,
    mask: Mask<'a>,
    cache: [Buffer; 2],
}

impl LatentAttention {
    pub fn load(weights: &WeightStore, spec: &LatentSpec) -> Result<Self> {
        let expansion = weights.weight(&spec.expansion.weight().name)?;
        let plain_size = spec.plain_size;
        let of_keys = HeadRows {
            count: spec.heads.queries,
            first: 0,
            height: plain_size,
            step: expansion.height() / spec.heads.queries,
        };
        let indexer = spec.indexer.as_ref();
        Ok(Self {
            rope: spec.rope,
            has_interleaved_rope: spec.has_interleaved_rope,
            plain_size,
            query_latent: match &spec.query_latent {
                Some((down, own)) => Some((linear(weights, down)?, norm(weights, own)?)),
                None => None,
            },
            queries: linear(weights, &spec.queries)?,
            latent: linear(weights, &spec.latent)?,
            latent_norm: norm(weights, &spec.latent_norm)?,
            heads: spec.heads.queries,
            absorption: weights.place(expansion.transposed(of_keys))?,
            expansion: weights.place(expansion)?,
            output: linear(weights, &spec.output)?,
            indexer: indexer.map(|own| Indexer::load(weights, own)).transpose()?,
            passes_on_its_choice: spec.passes_on_its_choice,
        })
    }

    pub fn norms_mut(&mut self) -> impl Iterator<Item = &mut RmsNorm> {
        let of_queries = self.query_latent.iter_mut().map(|(_, norm)| norm);
        of_queries.chain([&mut self.latent_norm])
    }

    pub fn forward(&self, layer: usize, inputs: &Buffer, batch: &mut Batch) -> Result<Buffer> {
        let inherited = batch.carried.remove(CARRIED);
        let inherited = inherited.as_ref().map(Choice::from_buffer).transpose()?;
        let mut inherited = inherited.into_iter().flatten();
        let mut passed_on = Vec::new();
        let outputs = batch.map(layer, inputs, |inputs, mut rows| {
            let angles = rows.angles(self.output.backend, self.rope)?;
            let query_latents = match &self.query_latent {
                Some((down, norm)) => norm.forward(&down.forward(inputs)?)?,
                None => inputs.clone(),
            };
            let choices = match &self.indexer {
                Some(indexer) => indexer.choose(inputs, &query_latents, &angles, &mut rows)?,
                None => {
                    Vec::from_iter((0..inputs.rows()).map(|_| inherited.next().unwrap_or_default()))
                }
            };
            let contexts = self.remember(inputs, &angles, &mut rows)?;
            let mixed = self.attend(&query_latents, &angles, &contexts, &choices)?;
            if self.passes_on_its_choice {
                passed_on.extend(choices);
            }
            self.output.forward(&mixed)
        })?;
        if let Some(width) = passed_on.iter().filter_map(Choice::count).max() {
            let choices = Choice::to_buffer(&passed_on, width, inputs.device())?;
            batch.carried.insert(CARRIED.to_owned(), choices);
        }
        Ok(outputs)
    }

    /// Adds the rows to their caches. A key is a latent and a rotated part, and its value is the latent.
    fn remember<'a>(
        &self,
        inputs: &Buffer,
        angles: &Buffer,
        rows: &mut Rows<'_, 'a>,
    ) -> Result<Vec<Context<'a>>> {
        let both = self.latent.forward(inputs)?;
        let rank = both.columns() - self.rope.size;
        let latents = self.latent_norm.forward(&both.narrow_columns(0, rank)?)?;
        let rotated = self.rotate(&both.narrow_columns(rank, self.rope.size)?, angles, 0)?;
        let keys = Buffer::join_columns(&[latents, rotated])?;
        rows.for_each_sequence(|state, first, mask| {
            let own = keys.narrow_rows(first, mask.rows)?;
            let keys = state.kv_cache.keys.write(&own, mask.slots)?;
            let cache = [keys.clone(), keys.narrow_columns(0, rank)?];
            Ok(Context { first, mask, cache })
        })
    }

    fn attend(
        &self,
        query_latents: &Buffer,
        angles: &Buffer,
        contexts: &[Context],
        choices: &[Choice],
    ) -> Result<Buffer> {
        let plain_size = self.plain_size;
        let queries = self.rotate(&self.queries.forward(query_latents)?, angles, plain_size)?;
        let slots: Vec<_> = contexts.iter().map(|own| own.slots(choices)).collect();
        let head_size = plain_size + self.rope.size;
        let rank = self.expansion.weight.columns();
        let step = self.expansion.weight.height() / self.heads;

        // The fewer the rows, the more heads fit in the scratch memory.
        let together = LatentSpec::HEADS_TOGETHER * CHUNK_ROWS / queries.rows();
        let mut outputs = Vec::new();
        for (head, count) in chunks(self.heads, together) {
            let rows = |first, height, step| HeadRows {
                count,
                first: head * step + first,
                height,
                step,
            };
            let own = queries.narrow_columns(head * head_size, count * head_size)?;
            let by_head = own.reshape(head_size)?;
            let plain = by_head
                .narrow_columns(0, plain_size)?
                .reshape(count * plain_size)?;
            let absorbed = self.absorption.forward_heads(&plain, rows(0, rank, rank))?;
            let rotated = by_head.narrow_columns(plain_size, self.rope.size)?;
            let joined = Buffer::join_columns(&[absorbed.reshape(rank)?, rotated])?;
            let joined = joined.reshape(count * joined.columns())?;
            let mixed = self.mix(&joined, count, contexts, &slots)?;
            let of_values = rows(plain_size, step - plain_size, step);
            outputs.push(self.expansion.forward_heads(&mixed, of_values)?);
        }
        Buffer::join_columns(&outputs)
    }

    /// For each of `heads` absorbed queries in a row, its mixture of latents.
    fn mix(
        &self,
        queries: &Buffer,
        heads: usize,
        contexts: &[Context],
        slots: &[Option<Vec<Vec<usize>>>],
    ) -> Result<Buffer> {
        let mut mixed = Vec::new();
        for (Context { first, mask, cache }, slots) in contexts.iter().zip(slots) {
            let how = AttentionArgs {
                heads: Heads {
                    queries: heads,
                    keys: 1,
                    size: self.latent.weight.height(),
                },
                scale: self.scale(),
                logit_cap: None,
                sinks: &[],
                visible: slots
                    .as_deref()
                    .map_or(Visible::Mask(*mask), Visible::Slots),
            };
            let own = queries.narrow_rows(*first, mask.rows)?;
            mixed.push(self.output.backend.attend(how, &own, cache.each_ref())?);
        }
        Buffer::join_rows(&mixed)
    }

    fn scale(&self) -> f32 {
        let gain = match self.rope.scaling {
            Some(RopeScaling::Yarn(yarn)) => yarn.latent_gain,
            _ => 1.0,
        };
        (gain * gain / ((self.plain_size + self.rope.size) as f64).sqrt()) as f32
    }

    /// Of heads that each have `plain_size` values before those that RoPE turns.
    fn rotate(&self, heads: &Buffer, angles: &Buffer, plain_size: usize) -> Result<Buffer> {
        let how = Rotation::new(plain_size + self.rope.size, self.has_interleaved_rope);
        self.output
            .backend
            .rotate(heads, angles, how.at_the_end(self.rope.size))
    }
}

impl Context<'_> {
    /// Absent where each of its rows attends to all that it can see.
    fn slots(&self, choices: &[Choice]) -> Option<Vec<Vec<usize>>> {
        let own = &choices[self.first..][..self.mask.rows];
        let slots = |(row, choice): (usize, &Choice)| match choice {
            Choice::All => self.mask.of(row),
            Choice::Slots(slots) => slots.clone(),
        };
        let is_sparse = own.iter().any(|choice| choice.count().is_some());
        is_sparse.then(|| own.iter().enumerate().map(slots).collect())
    }
}
