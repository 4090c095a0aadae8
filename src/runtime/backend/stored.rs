//! A matrix as it lies in its file, by output row.

use crate::checkpoint::Precision;

#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub bytes: &'a [u8],
    pub precision: Precision,
    pub columns: usize,
}

impl Stored<'_> {
    #[inline(always)]
    pub fn row_bytes(&self) -> usize {
        self.columns * self.precision.bytes()
    }

    #[inline(always)]
    pub fn height(&self) -> usize {
        self.bytes.len() / self.row_bytes()
    }

    pub fn row(self, row: usize) -> impl Iterator<Item = f32> {
        let bytes = &self.bytes[row * self.row_bytes()..][..self.row_bytes()];
        let values = bytes.chunks_exact(self.precision.bytes());
        values.map(move |value| self.precision.widen(value))
    }
}
