//! One matrix of a model.

use std::ops::Range;
use std::sync::Arc;

use candle_core::Tensor;

use super::gauge::Gauge;
use super::mapping::Mapped;
use crate::checkpoint::Precision;
use crate::error::Result;
use crate::runtime::backend::BackendRef;
use crate::runtime::backend::stored::{Scales, Stored};

/// Some rows of a mapped tensor, of floats or of packed codes.
#[derive(Clone)]
pub struct Weight {
    pub(super) values: Mapped,
    pub(super) precision: Precision,
    pub(super) columns: usize,
    pub(super) rows: Range<usize>,
    pub(super) packed: Option<Arc<Packed>>,
    pub(super) gauge: Option<Gauge>,
}

/// What turns a tensor's codes into weights. `Scales` is the view of it.
pub(super) struct Packed {
    pub scales: Mapped,
    pub precision: Precision,
    pub starts: Vec<usize>,
    pub group: usize,
}

impl Weight {
    pub fn stored(&self) -> Stored<'_> {
        let whole = Stored {
            bytes: self.values.bytes(),
            precision: self.precision,
            columns: self.columns,
            row_bytes: self.columns * self.precision.bytes(),
            scales: self.packed.as_deref().map(|packed| Scales {
                bytes: packed.scales.bytes(),
                precision: packed.precision,
                factor: 1.0,
                zeros: None,
                starts: &packed.starts,
                group: packed.group,
            }),
        };
        whole.part(self.rows.start, self.height())
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// As many of these rows as it has.
    pub fn part(&self, first: usize, rows: usize) -> Self {
        let at = |row: usize| self.rows.start + row.min(self.height());
        Self {
            rows: at(first)..at(first + rows),
            ..self.clone()
        }
    }

    /// Looks up embeddings. An id that is only padding in another model takes the last row.
    pub fn rows(&self, backend: BackendRef, ids: &[u32]) -> Result<Tensor> {
        let last = self.height() - 1;
        let mut values = Vec::with_capacity(ids.len() * self.columns);
        for id in ids {
            self.stored().widen_row(last.min(*id as usize), &mut values);
        }
        Ok(Tensor::from_vec(
            values,
            (ids.len(), self.columns),
            backend.device(),
        )?)
    }
}
