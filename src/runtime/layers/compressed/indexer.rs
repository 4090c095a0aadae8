//! Chooses the entries that each row attends to.

use candle_core::Tensor;

use super::compressor::Compressor;
use super::rotation::rotate;
use crate::checkpoint::spec::{EntryIndexerSpec, RopeSpec};
use crate::error::Result;
use crate::runtime::backend::cpu::index;
use crate::runtime::layers::batch::Rows;
use crate::runtime::layers::modules::linear;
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
        inputs: &Tensor,
        query_latents: &Tensor,
        rope: RopeSpec,
        rows: &mut Rows,
    ) -> Result<Vec<Vec<usize>>> {
        let compressor = &self.compressor;
        let angles = rows.angles(self.queries.backend, rope)?;
        let queries = self.queries.forward(query_latents)?;
        let queries = rotate(&queries, &angles, compressor.size)?.to_vec2()?;
        let head_weights = self.head_weights.forward(inputs)?.to_vec2()?;
        let projected = compressor.project(inputs)?;
        let chosen = rows.for_each_sequence(|state, first, mask| {
            let cache = &mut state.kv_cache;
            let projected = projected.narrow(0, first, mask.rows)?;
            let entries =
                compressor.entries(&projected, &mut cache.index_uncompressed, mask, rope)?;
            let keys = cache.index_keys.write(&entries, mask.slots)?;
            let own = first..first + mask.rows;
            Ok(index::best_slots(
                &queries[own.clone()],
                &head_weights[own],
                &keys.flatten_all()?.to_vec1()?,
                |row| compressor.slots(mask, row),
                self.top_k,
            ))
        })?;
        Ok(chosen.concat())
    }
}
