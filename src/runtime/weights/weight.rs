//! One matrix of a model.

use std::ops::Range;
use std::sync::Arc;

use candle_core::Tensor;
use memmap2::Mmap;

use super::gauge::Gauge;
use crate::checkpoint::Precision;
use crate::error::Result;
use crate::runtime::backend::BackendRef;
use crate::runtime::backend::stored::Stored;

/// A mapped matrix.
#[derive(Clone)]
pub struct Weight {
    pub(super) map: Arc<Mmap>,
    pub(super) bytes: Range<usize>,
    pub(super) precision: Precision,
    pub(super) columns: usize,
    pub(super) gauge: Option<Gauge>,
}

impl Weight {
    pub fn stored(&self) -> Stored<'_> {
        Stored {
            bytes: &self.map[self.bytes.clone()],
            precision: self.precision,
            columns: self.columns,
        }
    }

    pub fn height(&self) -> usize {
        self.stored().height()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// As many of these rows as it has.
    pub fn part(&self, first: usize, rows: usize) -> Self {
        let at = |row: usize| self.bytes.start + row.min(self.height()) * self.stored().row_bytes();
        Self {
            bytes: at(first)..at(first + rows),
            ..self.clone()
        }
    }

    /// Looks up embeddings. An id that is only padding in another model takes the last row.
    pub fn rows(&self, on: BackendRef, ids: &[u32]) -> Result<Tensor> {
        let last = self.height() - 1;
        let mut values = Vec::with_capacity(ids.len() * self.columns);
        for id in ids {
            values.extend(self.stored().row(last.min(*id as usize)));
        }
        Ok(Tensor::from_vec(
            values,
            (ids.len(), self.columns),
            on.device(),
        )?)
    }
}
