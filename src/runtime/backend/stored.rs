//! A matrix as it lies in its file, by output row.

use crate::checkpoint::Precision;

#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub bytes: &'a [u8],
    pub precision: Precision,
    pub columns: usize,
    /// Present if the matrix is packed: `bytes` are then codes, and a weight is a code's value
    /// times its scale.
    pub scales: Option<Scales<'a>>,
}

/// A row has one scale for each `group` columns. Its last group may be short.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    pub values: &'a [f32],
    /// For each row, where among `values` its scales begin. The rows of a block share them.
    pub starts: &'a [usize],
    pub group: usize,
}

impl<'a> Stored<'a> {
    #[inline(always)]
    pub fn row_bytes(&self) -> usize {
        self.columns * self.precision.bytes()
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.bytes.len() / self.row_bytes()
    }

    /// `rows` rows from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, rows: usize) -> Self {
        Self {
            bytes: &self.bytes[first * self.row_bytes()..][..rows * self.row_bytes()],
            scales: self.scales.map(|scales| Scales {
                starts: &scales.starts[first..][..rows],
                ..scales
            }),
            ..self
        }
    }

    /// A row's stored values, group by group, each with its scale. Floats are one group.
    pub fn groups(self, row: usize) -> impl Iterator<Item = (&'a [u8], f32)> {
        let (group, scales) = match self.scales {
            Some(scales) => (scales.group, &scales.values[scales.starts[row]..]),
            None => (self.columns, &[1.0][..]),
        };
        let bytes = self.part(row, 1).bytes;
        let groups = bytes.chunks(group * self.precision.bytes());
        groups.zip(scales.iter().copied())
    }

    /// Appends a row's weights to `out`.
    pub fn widen_row(self, row: usize, out: &mut Vec<f32>) {
        for (bytes, scale) in self.groups(row) {
            let values = bytes.chunks_exact(self.precision.bytes());
            out.extend(values.map(|value| scale * self.precision.widen(value)));
        }
    }

    /// Every weight, row after row.
    pub fn widen(self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.height() * self.columns);
        (0..self.height()).for_each(|row| self.widen_row(row, &mut values));
        values
    }
}
