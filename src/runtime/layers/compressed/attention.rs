//! Attention to a sliding window of keys and to compressed entries, under one softmax.

use candle_core::Tensor;

use super::compressor::Compressor;
use super::indexer::Indexer;
use super::rotation::{rotate, rotate_back};
use crate::checkpoint::spec::{CompressedSpec, Heads, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::AttentionArgs;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::layers::batch::Rows;
use crate::runtime::layers::modules::{linear, linears, norm};
use crate::runtime::weights::{Linear, RmsNorm, WeightStore};

#[derive(Clone)]
pub struct CompressedAttention {
    heads: Heads,
    pub rope: RopeSpec,
    window: usize,
    sinks: Vec<f32>,
    queries: [Linear; 2],
    key: Linear,
    /// Of the queries' low rank, and of the key.
    pub norms: [RmsNorm; 2],
    head_norm: RmsNorm,
    compressor: Option<Compressor>,
    indexer: Option<Indexer>,
    group_outputs: Vec<Linear>,
    output: Linear,
}

impl CompressedAttention {
    pub fn load(weights: &WeightStore, spec: &CompressedSpec) -> Result<Self> {
        let key_norm = norm(weights, &spec.key_norm)?;
        let compressor = spec
            .compressor
            .as_ref()
            .map(|own| Compressor::load(weights, own));
        let indexer = spec.indexer.as_ref().map(|own| Indexer::load(weights, own));
        let grouped = weights.weight(&spec.output[0].weight().name)?;
        let rank = grouped.height() / spec.output_groups;
        let of_a_group = |group| weights.place(grouped.part(group * rank, rank));
        Ok(Self {
            heads: spec.heads,
            rope: spec.rope,
            window: spec.window,
            sinks: weights.floats(&spec.sinks.name)?,
            queries: linears(weights, &spec.queries)?,
            key: linear(weights, &spec.key)?,
            head_norm: key_norm.unscaled(spec.heads.size)?,
            norms: [norm(weights, &spec.query_norm)?, key_norm],
            compressor: compressor.transpose()?,
            indexer: indexer.transpose()?,
            group_outputs: (0..spec.output_groups)
                .map(of_a_group)
                .collect::<Result<_>>()?,
            output: linear(weights, &spec.output[1])?,
        })
    }

    pub fn forward(&self, inputs: &Tensor, mut rows: Rows) -> Result<Tensor> {
        let backend = self.output.backend;
        let size = self.heads.size;
        let angles = rows.angles(backend, self.rope)?;
        let latents = self.norms[0].forward(&self.queries[0].forward(inputs)?)?;
        let queries = self
            .head_norm
            .forward(&self.queries[1].forward(&latents)?)?;
        let queries = rotate(&queries, &angles, size)?;
        let keys = self.keys(inputs, &angles, &mut rows)?;
        let chosen = match &self.indexer {
            Some(indexer) => Some(indexer.choose(inputs, &latents, self.rope, &mut rows)?),
            None => None,
        };

        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Tensor| all.narrow(0, first, mask.rows);
            let cache = state.kv_cache.keys.write(&own(&keys)?, mask.slots)?;
            let cache = cache.reshape(((), size))?;
            let seen = |row| self.seen(mask, row, chosen.as_ref().map(|all| &all[first + row][..]));
            let seen: Vec<Vec<usize>> = (0..mask.rows).map(seen).collect();
            let how = AttentionArgs {
                heads: self.heads,
                scale: self.heads.usual_scale(),
                logit_cap: None,
                sinks: &self.sinks,
                visible: Visible::Slots(&seen),
            };
            backend.attend(how, &own(&queries)?, [&cache, &cache])
        })?;
        // The values were turned with the keys.
        let mixed = rotate_back(&Tensor::cat(&mixed, 0)?, &angles, size)?;
        let groups = mixed.chunk(self.group_outputs.len(), 1)?;
        let projected =
            (self.group_outputs.iter().zip(&groups)).map(|(own, group)| own.forward(group));
        let projected: Vec<Tensor> = projected.collect::<Result<_>>()?;
        self.output.forward(&Tensor::cat(&projected, 1)?)
    }

    /// Caches the keys of `inputs`, which attend to nothing themselves.
    pub fn remember(&self, inputs: &Tensor, mut rows: Rows) -> Result<()> {
        let angles = rows.angles(self.output.backend, self.rope)?;
        let keys = self.keys(inputs, &angles, &mut rows)?;
        rows.for_each_sequence(|state, first, mask| {
            state
                .kv_cache
                .keys
                .write(&keys.narrow(0, first, mask.rows)?, mask.slots)
        })?;
        Ok(())
    }

    /// Each row's key, followed by its entry if there is a compressor.
    fn keys(&self, inputs: &Tensor, angles: &Tensor, rows: &mut Rows) -> Result<Tensor> {
        let keys = self.norms[1].forward(&self.key.forward(inputs)?)?;
        let keys = rotate(&keys, angles, self.heads.size)?;
        let Some(compressor) = &self.compressor else {
            return Ok(keys);
        };
        let projected = compressor.project(inputs)?;
        let entries = rows.for_each_sequence(|state, first, mask| {
            let projected = projected.narrow(0, first, mask.rows)?;
            compressor.entries(
                &projected,
                &mut state.kv_cache.uncompressed,
                mask,
                self.rope,
            )
        })?;
        Ok(Tensor::cat(&[keys, Tensor::cat(&entries, 0)?], 1)?)
    }

    /// The keys and entries that a row attends to, by their places in the cache.
    fn seen(&self, mask: Mask, row: usize, chosen: Option<&[usize]>) -> Vec<usize> {
        if mask.block > 0 {
            // A whole block shares the window that ends before it.
            let (committed, pending) = mask.path(row);
            let window = committed.saturating_sub(self.window)..committed;
            return window.chain((pending[0]..).take(mask.block)).collect();
        }
        let window = mask.lineage(row).take(self.window);
        let Some(compressor) = &self.compressor else {
            return window.collect();
        };
        let entries = chosen.map_or_else(|| compressor.slots(mask, row), <[usize]>::to_vec);
        let entries = entries.into_iter().map(|slot| 2 * slot + 1);
        window.map(|slot| 2 * slot).chain(entries).collect()
    }
}
