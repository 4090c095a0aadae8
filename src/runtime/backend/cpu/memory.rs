//! Buffers in the host's memory, lent to kernels as slices.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use crate::error::Result;
use crate::runtime::backend::buffer::Buffer;

/// The CPU's `Allocation`.
pub type Memory = RwLock<Vec<f32>>;

/// A buffer's values where they lie, from its first on.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub shape: [usize; 2],
    pub stride: usize,
}

impl<'a> Strided<'a> {
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.shape[1]]
    }

    pub fn rows(self) -> impl Iterator<Item = &'a [f32]> {
        (0..self.shape[0]).map(move |row| self.row(row))
    }

    pub fn contiguous(self) -> Cow<'a, [f32]> {
        let [rows, columns] = self.shape;
        if rows <= 1 || self.stride == columns {
            return Cow::Borrowed(&self.values[..rows * columns]);
        }
        Cow::Owned(Vec::from_iter(self.rows()).concat())
    }
}

pub fn lend_strided<const N: usize, T>(
    buffers: [&Buffer; N],
    kernel: impl FnOnce([Strided; N]) -> T,
) -> Result<T> {
    let mut held: Vec<(RwLockReadGuard<Vec<f32>>, usize, usize)> = Vec::with_capacity(N);
    for buffer in buffers {
        let (memory, start, stride) = buffer.layout::<Memory>()?;
        let values = memory.read().unwrap_or_else(PoisonError::into_inner);
        held.push((values, start, stride));
    }
    Ok(kernel(std::array::from_fn(|at| {
        let (values, start, stride) = &held[at];
        Strided {
            // A view with no rows may begin past the end.
            values: values.get(*start..).unwrap_or_default(),
            shape: buffers[at].shape(),
            stride: *stride,
        }
    })))
}

/// Each as its rows, one after another.
pub fn lend<const N: usize, T>(
    buffers: [&Buffer; N],
    kernel: impl FnOnce([&[f32]; N]) -> T,
) -> Result<T> {
    lend_strided(buffers, |all| {
        let all = all.map(Strided::contiguous);
        kernel(all.each_ref().map(|values| &values[..]))
    })
}

/// `kernel` gets the values from the buffer's first on, and its stride.
pub fn lend_mut<T>(buffer: &Buffer, kernel: impl FnOnce(&mut [f32], usize) -> T) -> Result<T> {
    let (memory, start, stride) = buffer.layout::<Memory>()?;
    let mut values = memory.write().unwrap_or_else(PoisonError::into_inner);
    Ok(kernel(values.get_mut(start..).unwrap_or_default(), stride))
}

/// Applies a kernel whose result has the shape of the first buffer.
pub fn map<const N: usize>(
    buffers: [&Buffer; N],
    kernel: impl FnOnce([&[f32]; N]) -> Vec<f32>,
) -> Result<Buffer> {
    let first = buffers[0];
    Buffer::new(first.device(), first.shape(), lend(buffers, kernel)?)
}
