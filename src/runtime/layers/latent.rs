//! Multi-head latent attention, with the expansion absorbed into the queries and the outputs.
//!
//! Each head's query is taken into the latent's space, so all heads attend to the latents
//! themselves, and only what they have mixed is expanded. No key or value of a head is ever made.

use candle_core::Tensor;

use super::batch::{Batch, Rows};
use super::indexer::{Choice, Indexer};
use super::modules::{linear, norm};
use super::rope;
use crate::checkpoint::spec::{Heads, LatentSpec, RopeScaling, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::AttentionArgs;
use crate::runtime::backend::mask::{Mask, Visible};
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
    heads: Vec<Head>,
    output: Linear,
    pub indexer: Option<Indexer>,
    passes_on_its_choice: bool,
}

/// One head's share of the expansion.
#[derive(Clone)]
struct Head {
    /// The transpose of the rows for its keys.
    absorb: Linear,
    values: Linear,
}

/// What one sequence's rows of a chunk attend to.
struct Context<'a> {
    first: usize,
    mask: Mask<'a>,
    cache: [Tensor; 2],
}

impl LatentAttention {
    pub fn load(weights: &WeightStore, spec: &LatentSpec) -> Result<Self> {
        let expansion = weights.weight(&spec.expansion.weight().name)?;
        let rows = expansion.height() / spec.heads.queries;
        let plain_size = spec.plain_size;
        let head = |head: usize| {
            Ok(Head {
                absorb: weights.place(expansion.part(head * rows, plain_size).transposed())?,
                values: weights
                    .place(expansion.part(head * rows + plain_size, rows - plain_size))?,
            })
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
            heads: (0..spec.heads.queries).map(head).collect::<Result<_>>()?,
            output: linear(weights, &spec.output)?,
            indexer: indexer.map(|own| Indexer::load(weights, own)).transpose()?,
            passes_on_its_choice: spec.passes_on_its_choice,
        })
    }

    pub fn norms_mut(&mut self) -> impl Iterator<Item = &mut RmsNorm> {
        let of_queries = self.query_latent.iter_mut().map(|(_, norm)| norm);
        of_queries.chain([&mut self.latent_norm])
    }

    pub fn forward(&self, layer: usize, inputs: &Tensor, batch: &mut Batch) -> Result<Tensor> {
        let inherited = batch.carried.remove(CARRIED);
        let inherited = inherited.as_ref().map(Choice::from_tensor).transpose()?;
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
                None => Vec::from_iter(
                    (0..inputs.dim(0)?).map(|_| inherited.next().unwrap_or_default()),
                ),
            };
            let contexts = self.remember(inputs, &angles, &mut rows)?;
            let mixed = self.attend(&query_latents, &angles, &contexts, &choices)?;
            if self.passes_on_its_choice {
                passed_on.extend(choices);
            }
            self.output.forward(&mixed)
        })?;
        if let Some(width) = passed_on.iter().filter_map(Choice::count).max() {
            let choices = Choice::to_tensor(&passed_on, width, inputs.device())?;
            batch.carried.insert(CARRIED.to_owned(), choices);
        }
        Ok(outputs)
    }

    /// Adds the rows to their caches. A value is a latent, and a key has the rotated part after that.
    fn remember<'a>(
        &self,
        inputs: &Tensor,
        angles: &Tensor,
        rows: &mut Rows<'_, 'a>,
    ) -> Result<Vec<Context<'a>>> {
        let both = self.latent.forward(inputs)?;
        let rank = both.dim(1)? - self.rope.size;
        let values = self.latent_norm.forward(&both.narrow(1, 0, rank)?)?;
        let rotated = self.rotate(&both.narrow(1, rank, self.rope.size)?, angles)?;
        let keys = Tensor::cat(&[&values, &rotated], 1)?;
        rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Tensor| all.narrow(0, first, mask.rows);
            let cache = [
                state.kv_cache.keys.write(&own(&keys)?, mask.slots)?,
                state.kv_cache.values.write(&own(&values)?, mask.slots)?,
            ];
            Ok(Context { first, mask, cache })
        })
    }

    fn attend(
        &self,
        query_latents: &Tensor,
        angles: &Tensor,
        contexts: &[Context],
        choices: &[Choice],
    ) -> Result<Tensor> {
        let queries = self.queries.forward(query_latents)?;
        let slots: Vec<_> = contexts.iter().map(|own| own.slots(choices)).collect();
        let head_size = self.plain_size + self.rope.size;
        let starts: Vec<_> = (0..).step_by(head_size).zip(&self.heads).collect();
        let mut outputs = Vec::new();
        for group in starts.chunks(LatentSpec::HEADS_TOGETHER) {
            let mut absorbed = Vec::new();
            for (start, head) in group {
                let plain = queries.narrow(1, *start, self.plain_size)?;
                let rest = queries.narrow(1, start + self.plain_size, self.rope.size)?;
                absorbed.extend([head.absorb.forward(&plain)?, self.rotate(&rest, angles)?]);
            }
            let mixed = self.mix(&Tensor::cat(&absorbed, 1)?, group.len(), contexts, &slots)?;
            for ((_, head), mixed) in group.iter().zip(mixed.chunk(group.len(), 1)?) {
                outputs.push(head.values.forward(&mixed)?);
            }
        }
        Ok(Tensor::cat(&outputs, 1)?)
    }

    /// For each of `heads` absorbed queries in a row, its mixture of latents.
    fn mix(
        &self,
        queries: &Tensor,
        heads: usize,
        contexts: &[Context],
        slots: &[Option<Vec<Vec<usize>>>],
    ) -> Result<Tensor> {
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
            let own = queries.narrow(0, *first, mask.rows)?;
            mixed.push(self.output.backend.attend(how, &own, cache.each_ref())?);
        }
        Ok(Tensor::cat(&mixed, 0)?)
    }

    fn scale(&self) -> f32 {
        let gain = match self.rope.scaling {
            Some(RopeScaling::Yarn(yarn)) => yarn.latent_gain,
            _ => 1.0,
        };
        (gain * gain / ((self.plain_size + self.rope.size) as f64).sqrt()) as f32
    }

    fn rotate(&self, part: &Tensor, angles: &Tensor) -> Result<Tensor> {
        let backend = self.output.backend;
        let part = part.contiguous()?;
        rope::rotate(
            backend,
            &part,
            angles,
            self.rope.size,
            self.has_interleaved_rope,
        )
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
