//! A matrix as it lies in its file, by output row.

use std::ops::Range;

use crate::checkpoint::Precision;
use crate::checkpoint::format::scale_of_block;

#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub bytes: &'a [u8],
    pub precision: Precision,
    pub columns: usize,
    /// From one row to the next, with any padding.
    pub row_bytes: usize,
    /// Present if the matrix is packed: `bytes` are then codes, and a weight is a code's value,
    /// less its zero point, times its scale.
    pub scales: Option<Scales<'a>>,
}

/// A row has one scale for each `group` columns. Its last group may be short.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// As they are stored: in `f32`, NVFP4's would add a third to what a product reads.
    pub bytes: &'a [u8],
    pub precision: Precision,
    /// It multiplies every scale.
    pub factor: f32,
    /// Empty, or an `f32` that multiplies the scales of each `BLOCK` columns. Rows are then whole
    /// blocks, with groups of 16 or 32.
    pub of_blocks: &'a [u8],
    /// For whole numbers, a zero point for each scale, which for 4 bits is at most 16. Without them it
    /// is `Precision::middle`.
    pub zeros: Option<&'a [u8]>,
    /// For each row, the index of its first scale. The rows of a block share theirs.
    pub starts: &'a [usize],
    pub group: usize,
}

/// Columns of a row that share a scale.
pub struct Group {
    pub columns: Range<usize>,
    pub scale: f32,
    pub zero: f32,
}

impl Scales<'_> {
    pub fn at(&self, index: usize) -> f32 {
        let of_the_block = scale_of_block(self.of_blocks, index, self.group);
        self.precision.at(self.bytes, index) * self.factor * of_the_block
    }
}

impl<'a> Stored<'a> {
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.bytes.len() / self.row_bytes
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.height(), self.columns]
    }

    /// `rows` rows from `first` on.
    #[inline(always)]
    pub fn part(self, first: usize, rows: usize) -> Self {
        Self {
            bytes: &self.bytes[first * self.row_bytes..][..rows * self.row_bytes],
            scales: self.scales.map(|scales| Scales {
                starts: &scales.starts[first..][..rows],
                ..scales
            }),
            ..self
        }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [u8] {
        &self.bytes[row * self.row_bytes..][..self.row_bytes]
    }

    /// Floats are one group.
    pub fn groups(self, row: usize) -> impl Iterator<Item = Group> {
        let size = self.scales.map_or(self.columns, |scales| scales.group);
        let firsts = (0..self.columns).step_by(size);
        firsts.enumerate().map(move |(number, first)| {
            let (scale, zero) = self.scales.map_or((1.0, 0), |scales| {
                let index = scales.starts[row] + number;
                (
                    scales.at(index),
                    (scales.zeros).map_or(self.precision.middle(), |zeros| zeros[index]),
                )
            });
            Group {
                columns: first..self.columns.min(first + size),
                scale,
                zero: f32::from(zero),
            }
        })
    }

    /// Appends a row's weights to `out`.
    pub fn widen_row(self, row: usize, out: &mut Vec<f32>) {
        let bytes = self.row(row);
        for group in self.groups(row) {
            let weight = |column| (self.precision.at(bytes, column) - group.zero) * group.scale;
            out.extend(group.columns.map(weight));
        }
    }

    /// Every weight, row after row.
    pub fn widen(self) -> Vec<f32> {
        let mut values = Vec::with_capacity(self.height() * self.columns);
        (0..self.height()).for_each(|row| self.widen_row(row, &mut values));
        values
    }
}
