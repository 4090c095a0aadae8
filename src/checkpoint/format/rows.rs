//! A weight by output, in the one form that the kernels multiply.

use crate::checkpoint::dtype::Precision;

/// The columns of a K-quant that share one scale for their own small scales.
pub const BLOCK: usize = 256;

/// Bytes that lie in a file, or in memory once they are repacked.
pub trait Bytes: AsRef<[u8]> + From<Vec<u8>> {}

impl<B: AsRef<[u8]> + From<Vec<u8>>> Bytes for B {}

pub struct Rows<B> {
    pub values: B,
    pub precision: Precision,
    pub columns: usize,
    pub row_bytes: usize,
    pub scales: Option<RowScales<B>>,
    /// The input that each column is for, where the columns were sorted by their groups.
    pub inputs: Option<Vec<u32>>,
}

/// A weight is its code, less its zero point, times its scale and `factor`, plus any offset.
pub struct RowScales<B> {
    pub bytes: B,
    pub precision: Precision,
    pub factor: f32,
    /// Empty, or an `f32` that multiplies the scales of each `BLOCK` columns.
    pub of_blocks: Vec<u8>,
    /// One for each scale.
    pub zeros: Option<Vec<u8>>,
    /// An `f32` for each scale, where every row has scales of its own.
    pub offsets: Option<B>,
    /// The index of each row's first scale.
    pub starts: Vec<usize>,
    pub group: usize,
}

impl<B: Bytes> Rows<B> {
    /// One by one, for what is read only in samples.
    pub fn weight(&self, row: usize, column: usize) -> f32 {
        let codes = &self.values.as_ref()[row * self.row_bytes..];
        let value = self.precision.at(codes, column);
        let Some(scales) = &self.scales else {
            return value;
        };
        let index = scales.starts[row] + column / scales.group;
        let zeros = scales.zeros.as_ref();
        let zero = zeros.map_or(self.precision.middle(), |zeros| zeros[index]);
        let scale = scales.precision.at(scales.bytes.as_ref(), index)
            * scale_of_block(&scales.of_blocks, index, scales.group);
        let offset =
            (scales.offsets.as_ref()).map_or(0.0, |all| Precision::F32.at(all.as_ref(), index));
        (value - f32::from(zero)) * scale * scales.factor + offset
    }
}

/// What multiplies the scale at `index`, which is 1 where blocks have none.
pub fn scale_of_block(of_blocks: &[u8], index: usize, group: usize) -> f32 {
    match of_blocks {
        [] => 1.0,
        all => Precision::F32.at(all, index / (BLOCK / group)),
    }
}
