//! The bytes that loading will ask for, so that they can be counted and read ahead.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::checkpoint::format::Storage;
use crate::checkpoint::spec::{ExpertLinear, ExpertsSpec, Sublayer};
use crate::source::Span;

/// Those of one layer.
pub struct LayerSpans {
    /// What every row needs.
    pub dense: Vec<Span>,
    /// Of one routed expert after another.
    pub experts: Vec<Span>,
}

pub fn of_rows(storage: &Storage, rows: Range<usize>) -> Vec<Span> {
    let pieces = storage.pieces(rows).into_iter();
    pieces
        .map(|piece| Span::new(piece.shard, piece.bytes))
        .collect()
}

pub fn whole(storage: &Storage) -> Vec<Span> {
    of_rows(storage, storage.rows())
}

/// Of the matrices of the experts with these numbers. Their biases are small, and count as dense.
pub fn of_experts(
    weights: &BTreeMap<String, Storage>,
    spec: &ExpertsSpec,
    numbers: impl IntoIterator<Item = usize>,
) -> Vec<Span> {
    let spans = |ExpertLinear { weight, rows, .. }| {
        let storage = weights.get(&weight)?;
        Some(of_rows(storage, rows.unwrap_or(storage.rows())))
    };
    let linears = numbers.into_iter().flat_map(|number| spec.linears(number));
    linears.filter_map(spans).flatten().collect()
}

/// Those of the routed experts' matrices.
pub fn expert_names(sublayers: &[Sublayer]) -> BTreeSet<String> {
    let specs = sublayers.iter().filter_map(Sublayer::experts);
    let linears =
        specs.flat_map(|spec| (0..spec.count.size).flat_map(|number| spec.linears(number)));
    linears.map(|linear| linear.weight).collect()
}

/// All the others of a layer, each once.
pub fn dense_weights<'w>(
    weights: &'w BTreeMap<String, Storage>,
    sublayers: &[Sublayer],
) -> Vec<&'w Storage> {
    let mut tensors = Vec::new();
    sublayers.iter().for_each(|own| own.list(&mut tensors));
    let mut listed = expert_names(sublayers);
    tensors.retain(|tensor| listed.insert(tensor.name.clone()));
    tensors
        .iter()
        .filter_map(|own| weights.get(&own.name))
        .collect()
}

impl LayerSpans {
    pub fn new(weights: &BTreeMap<String, Storage>, sublayers: &[Sublayer]) -> Self {
        let dense = dense_weights(weights, sublayers).into_iter();
        let specs = sublayers.iter().filter_map(Sublayer::experts);
        Self {
            dense: dense.flat_map(whole).collect(),
            experts: specs
                .flat_map(|spec| of_experts(weights, spec, 0..spec.count.size))
                .collect(),
        }
    }

    pub fn bytes(&self) -> u64 {
        Span::total(&self.dense) + Span::total(&self.experts)
    }
}
