//! One thread's share of a product.

#![allow(unsafe_code)]

use super::groups::HEADROOM;
use crate::runtime::backend::stored::Stored;

/// Some rows of a matrix, times some inputs.
#[derive(Clone, Copy)]
pub struct Task<'a, L> {
    /// As `inputs::arrange` gives them.
    pub inputs: &'a [L],
    pub rows: usize,
    pub weights: Stored<'a>,
    /// The result of the first input and the first of these weight rows.
    pub out: *mut f32,
    /// From one input's results to the next's.
    pub out_stride: usize,
}

// SAFETY: no two tasks have the same input row and weight row, so none writes another's results.
unsafe impl<L: Sync> Send for Task<'_, L> {}

impl<L> Task<'_, L> {
    /// Writes a tile's results, for the inputs from `input` on, and for `W` weight rows from
    /// `first` on or as many as are below `height`.
    ///
    /// # Safety
    ///
    /// Those must be the task's own, and its results must be writable.
    #[inline(always)]
    pub unsafe fn write<const W: usize>(
        &self,
        totals: &[[f32; 4]],
        input: usize,
        [first, height]: [usize; 2],
    ) {
        let factor = self.weights.scales.map_or(1.0, |_| HEADROOM);
        for (x, [a, b, c, d]) in (input..).zip(totals) {
            let totals = [a * factor, b * factor, c * factor, d * factor];
            // SAFETY: the caller's promise is passed on.
            unsafe {
                let out = self.out.add(x * self.out_stride + first);
                match height - first {
                    rest if rest < W => out.copy_from_nonoverlapping(totals.as_ptr(), rest),
                    _ => out.copy_from_nonoverlapping(totals.as_ptr(), W),
                }
            }
        }
    }
}
