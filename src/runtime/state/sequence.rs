//! One sequence's rows, and every layer's state after them.

use super::kv_cache::KvCache;
use super::recurrent::RecurrentState;
use crate::error::Result;
use crate::runtime::backend::mask::Mask;
use crate::runtime::backend::{BackendRef, Compaction};

#[derive(Debug)]
pub struct SequenceState {
    layers: Vec<LayerState>,
    /// The rows that are committed.
    length: usize,
    /// One for each pending row, as in a `Mask`.
    parents: Vec<i32>,
}

/// A layer fills in the one that it needs, when it first runs.
#[derive(Debug, Default)]
pub struct LayerState {
    pub kv_cache: KvCache,
    pub recurrent: Option<RecurrentState>,
}

/// One sequence's share of a forward pass.
pub struct Segment<'a> {
    pub layers: &'a mut [LayerState],
    pub mask: Mask<'a>,
}

impl SequenceState {
    pub fn new(layers: usize) -> Self {
        Self {
            layers: (0..layers).map(|_| LayerState::default()).collect(),
            length: 0,
            parents: Vec::new(),
        }
    }

    /// Adds rows that follow one another and are sure to stay, so the pass itself commits them.
    pub fn extend(&mut self, rows: usize) -> Segment<'_> {
        assert!(
            self.parents.is_empty(),
            "pending rows must first be committed or dropped"
        );
        self.length += rows;
        self.segment(rows)
    }

    /// Adds pending rows, after any that earlier passes left.
    pub fn branch(&mut self, parents: &[i32]) -> Segment<'_> {
        self.parents.extend(parents);
        self.segment(parents.len())
    }

    fn segment(&mut self, rows: usize) -> Segment<'_> {
        Segment {
            layers: &mut self.layers,
            mask: Mask {
                rows,
                slots: self.length + self.parents.len(),
                parents: &self.parents,
                window: None,
                block: 0,
            },
        }
    }

    /// Keeps the pending rows on each sequence's path, which may be empty, and drops the others.
    pub fn commit<'a>(
        backend: BackendRef,
        batch: impl Iterator<Item = (&'a mut Self, &'a [usize])>,
    ) -> Result<()> {
        let mut compactions = Vec::new();
        for (state, path) in batch {
            for recurrent in state
                .layers
                .iter_mut()
                .flat_map(|layer| &mut layer.recurrent)
            {
                recurrent.commit(path)?;
            }
            let cached = state.length;
            state.length += path.len();
            state.parents.clear();
            let buffers: Vec<_> = state
                .layers
                .iter()
                .flat_map(|layer| layer.kv_cache.buffers())
                .collect();
            // The path through a chain is already in its place.
            let moves = path.last().is_some_and(|last| *last >= path.len());
            if moves && !buffers.is_empty() {
                compactions.push(Compaction {
                    buffers,
                    cached,
                    path,
                });
            }
        }
        if compactions.is_empty() {
            return Ok(());
        }
        backend.compact(&compactions)
    }
}
