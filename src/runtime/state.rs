//! The keys and values of one sequence, and the rows that a pass adds to it.

use candle_core::{DType, Tensor};

use super::backend::{BackendRef, Compaction};
use crate::error::Result;

/// Room for a short answer, so that most caches never move.
const SPARE_ROWS: usize = 64;

/// One layer's keys, or its values.
#[derive(Debug, Default)]
pub struct KvBuffer {
    /// With spare rows at the end.
    store: Option<Tensor>,
    rows: usize,
}

#[derive(Debug)]
pub struct KvCache {
    pub layers: Vec<[KvBuffer; 2]>,
}

/// One sequence's share of a forward pass.
pub struct Segment<'a> {
    pub cache: &'a mut KvCache,
    /// One for each new row.
    pub positions: Vec<usize>,
    /// For each new row, which of the cached and the new rows it sees. Causal when absent.
    pub mask: Option<&'a [bool]>,
}

impl KvBuffer {
    /// Returns all the rows so far.
    pub fn append(&mut self, new: &Tensor) -> Result<Tensor> {
        let (added, width) = new.dims2()?;
        let rows = self.rows + added;
        let store = match self.store.take() {
            Some(store) if store.dim(0)? >= rows => store,
            full => {
                let shape = (rows + rows / 4 + SPARE_ROWS, width);
                let larger = Tensor::zeros(shape, DType::F32, new.device())?;
                full.map_or(Ok(()), |full| larger.slice_set(&full, 0, 0))?;
                larger
            }
        };
        store.slice_set(&new.contiguous()?, 0, self.rows)?;
        self.rows = rows;
        Ok(self.store.insert(store).narrow(0, 0, rows)?)
    }
}

impl KvCache {
    pub fn new(layers: usize) -> Self {
        Self {
            layers: (0..layers).map(|_| Default::default()).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.layers[0][0].rows
    }

    /// The next `count` rows, in order.
    pub fn causal(&mut self, count: usize) -> Segment<'_> {
        let first = self.rows();
        Segment {
            cache: self,
            positions: (first..first + count).collect(),
            mask: None,
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        (self.layers.iter_mut().flatten()).for_each(|buffer| buffer.rows = rows);
    }

    /// Each cache ends with a tree of `width` nodes, and keeps only those on its path.
    pub fn keep_paths(
        on: BackendRef,
        caches: &mut [&mut Self],
        width: usize,
        paths: &[Vec<usize>],
    ) -> Result<()> {
        let batch = caches.iter().zip(paths).map(|(cache, path)| Compaction {
            buffers: cache
                .layers
                .iter()
                .flatten()
                .flat_map(|buffer| &buffer.store)
                .collect(),
            cached: cache.rows() - width,
            path,
        });
        on.compact(&batch.collect::<Vec<_>>())?;
        for (cache, path) in caches.iter_mut().zip(paths) {
            cache.truncate(cache.rows() - width + path.len());
        }
        Ok(())
    }
}
