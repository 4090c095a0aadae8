//! The arithmetic of a product: a few weight rows times a few input rows, in registers.
//!
//! Each lane sums its own columns of a span in order. The lanes are then added up, and so are the
//! spans. Every way to multiply does just that, so they agree to the bit.

#![allow(unsafe_code)]

use super::nibbles::{NIBBLES, STEP};
use crate::runtime::backend::simd::lanes::Lanes;

/// The columns that are summed together. A tile's inputs for so many fit the L1 cache.
pub const SPAN: usize = 1024;

/// By input row and then by weight row, of which there are at most four.
pub type Totals<const X: usize> = [[f32; 4]; X];

/// The sums of `W` weight rows times `X` input rows. Only a CPU that has the instructions of `L`
/// makes one.
pub struct Tile<L, const W: usize, const X: usize>([[L; 4]; X]);

impl<L: Lanes, const W: usize, const X: usize> Tile<L, W, X> {
    /// # Safety
    ///
    /// The CPU must have the instructions of `L`.
    #[inline(always)]
    pub unsafe fn new() -> Self {
        // SAFETY: the caller's promise is passed on.
        Self([[unsafe { L::splat(0.0) }; 4]; X])
    }

    /// For one step of 4-bit codes.
    #[inline(always)]
    pub fn unscaled(&self, inputs: &[[L; X]; STEP]) -> Self {
        let mut sums = self.0;
        for x in 0..X {
            sums[x] = [inputs[NIBBLES][x]; 4];
        }
        Self(sums)
    }

    #[inline(always)]
    pub fn add(&mut self, weights: [L; W], inputs: &[L; X]) {
        for x in 0..X {
            for w in 0..W {
                // SAFETY: the CPU has made a tile.
                self.0[x][w] = unsafe { self.0[x][w].add_product(weights[w], inputs[x]) };
            }
        }
    }

    #[inline(always)]
    pub fn add_scaled(&mut self, mut unscaled: Self, scales: impl Fn(usize) -> L) {
        // Registers cannot hold two tiles, and this keeps these sums in memory.
        std::hint::black_box(&raw mut *self);
        // SAFETY: the CPU has made a tile.
        unsafe {
            for x in 0..X {
                for w in 0..W {
                    unscaled.0[x][w] = unscaled.0[x][w].pinned();
                }
            }
            for w in 0..W {
                let scales = scales(w);
                for x in 0..X {
                    self.0[x][w] = self.0[x][w].add_product(unscaled.0[x][w], scales);
                }
            }
        }
    }

    #[inline(always)]
    pub fn end_span(self, totals: &mut Totals<X>) {
        for x in 0..X {
            // SAFETY: the CPU has made a tile.
            let sums = unsafe { L::sums(self.0[x]) };
            for w in 0..4 {
                totals[x][w] += sums[w];
            }
        }
    }
}

/// The columns that are read in one step, and the vectors that an input row has for them.
#[inline(always)]
pub fn step_size<L: Lanes>(bits: usize) -> (usize, usize) {
    match bits {
        4 => (NIBBLES * L::COUNT, STEP),
        _ => (L::COUNT, 1),
    }
}
