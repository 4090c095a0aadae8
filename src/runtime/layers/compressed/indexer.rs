//! Chooses the entries that each row attends to.

use super::compressor::Compressor;
use crate::checkpoint::spec::{EntryIndexerSpec, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::{Buffer, Index};
use crate::runtime::layers::batch::Rows;
use crate::runtime::layers::modules::linear;
use crate::runtime::layers::rope;
use crate::runtime::weights::{Linear, WeightStore};

#[derive(Clone)]
pub struct Indexer {
    compressor: Compressor,
    queries: Linear,
    head_weights: Linear,
    top_k: usize,
}

impl Indexer {
    pub fn load(weights: &WeightStore, spec: &EntryIndexerSpec) -> Result<Self> {
        Ok(Self {
            compressor: Compressor::load(weights, &spec.compressor)?,
            queries: linear(weights, &spec.queries)?,
            head_weights: linear(weights, &spec.head_weights)?,
            top_k: spec.top_k,
        })
    }

    /// For each row, the slots of its entries, ascending.
    pub fn choose(
        &self,
        inputs: &Buffer,
        query_latents: &Buffer,
        rope: RopeSpec,
        rows: &mut Rows,
    ) -> Result<Vec<Vec<usize>>> {
        let compressor = &self.compressor;
        let backend = self.queries.backend;
        let angles = rows.angles(backend, rope)?;
        let queries = self.queries.forward(query_latents)?;
        let queries = backend.rotate(&queries, &angles, rope::on_the_end(compressor.size, rope))?;
        let head_weights = self.head_weights.forward(inputs)?;
        let projected = compressor.project(inputs)?;
        let chosen = rows.for_each_sequence(|state, first, mask| {
            let cache = &mut state.kv_cache;
            let projected = projected.narrow_rows(first, mask.rows)?;
            let entries =
                compressor.entries(&projected, &mut cache.index_uncompressed, mask, rope)?;
            let index = Index {
                queries: &queries.narrow_rows(first, mask.rows)?,
                head_weights: &head_weights.narrow_rows(first, mask.rows)?,
                keys: &cache.index_keys.write(&entries, mask.slots)?,
                seen: &|row| compressor.slots(mask, row),
            };
            backend.best_slots(&index, self.top_k)
        })?;
        Ok(chosen.concat())
    }
}
