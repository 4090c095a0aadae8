//! One matrix of a model.

use std::ops::Range;
use std::sync::Arc;

use super::gauge::Gauge;
use super::mapping::Mapped;
use crate::checkpoint::Precision;
use crate::checkpoint::format::{Fetch, Rows, Storage};
use crate::error::Result;
use crate::runtime::backend::stored::{Scales, Stored};
use crate::runtime::backend::{BackendRef, Buffer, HeadRows};

/// Some rows of a matrix, of floats or of packed codes.
#[derive(Clone)]
pub struct Weight {
    all: Arc<Rows<Mapped>>,
    rows: Range<usize>,
    pub(super) gauge: Option<Gauge>,
}

impl Weight {
    /// These rows, by output, from the pieces that the storage names for them.
    pub fn read(storage: &Storage, rows: Range<usize>, fetch: Fetch<Mapped>) -> Result<Self> {
        Ok(Self {
            rows: 0..rows.len(),
            all: Arc::new(storage.read(rows, fetch)?),
            gauge: None,
        })
    }

    /// Its columns are in the order of `inputs`.
    pub(super) fn stored(&self) -> Stored<'_> {
        let all = &*self.all;
        let whole = Stored {
            bytes: all.values.bytes(),
            precision: all.precision,
            columns: all.columns,
            row_bytes: all.row_bytes,
            scales: all.scales.as_ref().map(|scales| Scales {
                bytes: scales.bytes.bytes(),
                precision: scales.precision,
                factor: scales.factor,
                of_blocks: &scales.of_blocks,
                zeros: scales.zeros.as_deref(),
                starts: &scales.starts,
                group: scales.group,
            }),
        };
        whole.part(self.rows.start, self.height())
    }

    /// What is added to each group of a row's weights, which `stored` lacks; and the size of a group.
    pub(super) fn offsets(&self) -> Option<(Self, usize)> {
        let scales = self.all.scales.as_ref()?;
        let all = floats(scales.offsets.clone()?, self.columns() / scales.group);
        let rows = self.rows.clone();
        Some((
            Self {
                all,
                rows,
                gauge: None,
            },
            scales.group,
        ))
    }

    /// The input that each stored column is for, if they are not in order.
    pub(super) fn inputs(&self) -> Option<&[u32]> {
        self.all.inputs.as_deref()
    }

    /// Appends a row's weights to `out`.
    pub fn widen_row(&self, row: usize, out: &mut Vec<f32>) {
        let first = out.len();
        self.stored().widen_row(row, out);
        if let Some((offsets, group)) = self.offsets() {
            for (weights, offset) in out[first..]
                .chunks_mut(group)
                .zip(offsets.part(row, 1).widen())
            {
                weights.iter_mut().for_each(|weight| *weight += offset);
            }
        }
        if let Some(inputs) = self.inputs() {
            let stored = out[first..].to_vec();
            for (input, weight) in inputs.iter().zip(stored) {
                out[first + *input as usize] = weight;
            }
        }
    }

    /// Every weight, row after row.
    pub fn widen(&self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.height() * self.columns());
        (0..self.height()).for_each(|row| self.widen_row(row, &mut values));
        values
    }

    /// A copy in f32, in which each head in turn has a row for each column.
    pub fn transposed(&self, heads: HeadRows) -> Self {
        let mut bytes = Vec::new();
        for head in 0..heads.count {
            let weights = self.part(heads.first_of(head), heads.height).widen();
            let column = |first| weights.iter().skip(first).step_by(self.columns());
            let by_column = (0..self.columns()).flat_map(column);
            bytes.extend(by_column.flat_map(|weight| weight.to_le_bytes()));
        }
        Self {
            all: floats(bytes.into(), heads.height),
            rows: 0..heads.count * self.columns(),
            gauge: self.gauge.clone(),
        }
    }

    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn columns(&self) -> usize {
        self.all.columns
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
    pub fn rows(&self, backend: BackendRef, ids: &[u32]) -> Result<Buffer> {
        let last = self.height() - 1;
        let mut values = Vec::with_capacity(ids.len() * self.columns());
        for id in ids {
            self.widen_row(last.min(*id as usize), &mut values);
        }
        Buffer::new(backend, [ids.len(), self.columns()], values)
    }
}

fn floats(values: Mapped, columns: usize) -> Arc<Rows<Mapped>> {
    Arc::new(Rows {
        values,
        precision: Precision::F32,
        columns,
        row_bytes: columns * size_of::<f32>(),
        scales: None,
        inputs: None,
    })
}
