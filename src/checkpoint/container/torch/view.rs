//! A tensor as torch saves it: a strided view of a storage that others may share.

use std::ops::Range;

use safetensors::Dtype;

use crate::checkpoint::TensorInfo;

#[derive(Clone, Copy, Debug)]
pub struct Storage<'a> {
    /// The name of its entry, under `data/`.
    pub key: &'a str,
    pub dtype: Dtype,
    pub elements: u64,
}

/// The offset and the strides count elements.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub storage: Storage<'a>,
    pub dtype: Dtype,
    pub offset: u64,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

impl View<'_> {
    /// Its own bytes, given those of its storage: empty unless they are in order with no gaps, and
    /// `None` if it does not fit.
    pub fn bytes_within(&self, stored: &Range<u64>) -> Option<Range<u64>> {
        let size = stored.end - stored.start;
        if self
            .storage
            .elements
            .checked_mul(value_bytes(self.storage.dtype))?
            != size
        {
            return None;
        }
        let nothing = stored.start..stored.start;
        if self.shape.contains(&0) {
            return Some(nothing);
        }
        let mut elements = 1_u64;
        let mut last = self.offset;
        let mut is_contiguous = true;
        for (length, stride) in self.shape.iter().zip(&self.strides).rev() {
            let length = *length as u64;
            let stride = *stride as u64;
            // An axis of one is never stepped along, so its stride may be anything.
            is_contiguous &= length == 1 || stride == elements;
            last = last.checked_add((length - 1).checked_mul(stride)?)?;
            elements = elements.checked_mul(length)?;
        }
        let end = last.checked_add(1)?.checked_mul(value_bytes(self.dtype))?;
        (end <= size).then(|| {
            if is_contiguous {
                stored.start + self.offset * value_bytes(self.dtype)..stored.start + end
            } else {
                nothing
            }
        })
    }
}

fn value_bytes(dtype: Dtype) -> u64 {
    dtype.bitsize() as u64 / 8
}

impl TensorInfo {
    /// Whether it was saved as a transposed, sliced or expanded view, whose values no one range
    /// holds in order. Its `bytes` are then empty.
    pub fn is_scattered(&self) -> bool {
        self.bytes.is_empty() && !self.shape.contains(&0)
    }
}
