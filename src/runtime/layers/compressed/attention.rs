//! Attention to a sliding window of keys and to compressed entries, under one softmax.

use super::compressor::Compressor;
use super::indexer::Indexer;
use crate::checkpoint::spec::{CompressedSpec, Heads, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::mask::{Mask, Visible};
use crate::runtime::backend::{AttentionArgs, Buffer, HeadRows, Rotation};
use crate::runtime::layers::batch::Rows;
use crate::runtime::layers::modules::{linear, linears, norm};
use crate::runtime::layers::rope;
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
    /// Each group of heads has its own rows of this.
    grouped_output: Linear,
    groups: HeadRows,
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
            grouped_output: weights.place(grouped)?,
            groups: HeadRows {
                count: spec.output_groups,
                first: 0,
                height: rank,
                step: rank,
            },
            output: linear(weights, &spec.output[1])?,
        })
    }

    pub fn forward(&self, inputs: &Buffer, mut rows: Rows) -> Result<Buffer> {
        let backend = self.output.backend;
        let size = self.heads.size;
        let angles = rows.angles(backend, self.rope)?;
        let latents = self.norms[0].forward(&self.queries[0].forward(inputs)?)?;
        let queries = self
            .head_norm
            .forward(&self.queries[1].forward(&latents)?)?;
        let rotation = rope::on_the_end(size, self.rope);
        let queries = backend.rotate(&queries, &angles, rotation)?;
        let keys = self.keys(inputs, &angles, &mut rows)?;
        let chosen = match &self.indexer {
            Some(indexer) => Some(indexer.choose(inputs, &latents, self.rope, &mut rows)?),
            None => None,
        };

        let mixed = rows.for_each_sequence(|state, first, mask| {
            let own = |all: &Buffer| all.narrow_rows(first, mask.rows);
            let cache = state.kv_cache.keys.write(&own(&keys)?, mask.slots)?;
            let cache = cache.reshape(size)?;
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
        let back = Rotation {
            turns_back: true,
            ..rotation
        };
        let mixed = backend.rotate(&Buffer::join_rows(&mixed)?, &angles, back)?;
        self.output
            .forward(&self.grouped_output.forward_heads(&mixed, self.groups)?)
    }

    /// Caches the keys of `inputs`, which attend to nothing themselves.
    pub fn remember(&self, inputs: &Buffer, mut rows: Rows) -> Result<()> {
        let angles = rows.angles(self.output.backend, self.rope)?;
        let keys = self.keys(inputs, &angles, &mut rows)?;
        rows.for_each_sequence(|state, first, mask| {
            state
                .kv_cache
                .keys
                .write(&keys.narrow_rows(first, mask.rows)?, mask.slots)
        })?;
        Ok(())
    }

    /// Each row's key, followed by its entry if there is a compressor.
    fn keys(&self, inputs: &Buffer, angles: &Buffer, rows: &mut Rows) -> Result<Buffer> {
        let keys = self.norms[1].forward(&self.key.forward(inputs)?)?;
        let rotation = rope::on_the_end(self.heads.size, self.rope);
        let keys = self.key.backend.rotate(&keys, angles, rotation)?;
        let Some(compressor) = &self.compressor else {
            return Ok(keys);
        };
        let projected = compressor.project(inputs)?;
        let entries = rows.for_each_sequence(|state, first, mask| {
            let projected = projected.narrow_rows(first, mask.rows)?;
            compressor.entries(
                &projected,
                &mut state.kv_cache.uncompressed,
                mask,
                self.rope,
            )
        })?;
        Buffer::join_columns(&[keys, Buffer::join_rows(&entries)?])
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
