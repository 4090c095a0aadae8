//! The inner loops of a matrix product: a few weight rows times a few input rows, in registers.

#![allow(unsafe_code)]
#![allow(
    clippy::needless_range_loop,
    reason = "the loops are unrolled into registers"
)]

use std::ops::Range;

use crate::checkpoint::Precision;
use crate::runtime::backend::simd::lanes::{Lanes, prefetch};
use crate::runtime::backend::stored::{Scales, Stored};

pub const CACHE_LINE: usize = 64;
/// The inputs of E4M3 weights come multiplied by this, since those weights are widened so small
/// that their products would underflow. A power of two changes no rounding.
pub const INPUT_BOOST: f32 = (1u64 << 60) as f32;
/// How far beyond the next tile weights are asked for, so that memory has time to answer.
const LEAD_BYTES: usize = 2048;

/// By input row and then by weight row, of which there are at most four.
type Results<T, const X: usize> = [[T; 4]; X];

/// `W` weight rows and `X` input rows.
pub struct Tile<'a, const W: usize, const X: usize> {
    weights: Stored<'a>,
    /// The number and the bytes of each weight row.
    rows: [(usize, &'a [u8]); W],
    inputs: [&'a [f32]; X],
}

impl<'a, const W: usize, const X: usize> Tile<'a, W, X> {
    #[inline(always)]
    pub fn new(weights: Stored<'a>, inputs: &'a [f32]) -> Self {
        let mut tile = Self {
            weights,
            rows: [(0, &[]); W],
            inputs: [&[]; X],
        };
        for x in 0..X {
            tile.inputs[x] = &inputs[x * weights.columns..][..weights.columns];
        }
        tile
    }

    /// Takes the weight rows from `first` on. Past the `last` that one is taken again, and those
    /// results are to be dropped.
    #[inline(always)]
    pub fn move_to(&mut self, first: usize, last: usize) {
        let row_bytes = self.weights.row_bytes;
        for w in 0..W {
            let row = last.min(first.wrapping_add(w));
            self.rows[w] = (
                row,
                &self.weights.bytes[row.wrapping_mul(row_bytes)..][..row_bytes],
            );
        }
    }

    /// # Safety
    ///
    /// Here and below, the CPU must have the instructions of `L`.
    #[inline(always)]
    pub unsafe fn multiply<L: Lanes>(&self) -> Results<f32, X> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match (self.weights.precision, self.weights.scales) {
                (Precision::E4m3, Some(scales)) => self.packed::<L>(scales),
                (Precision::E4m3, None) => unreachable!("a format gives codes their scales"),
                _ => self.floats::<L>(),
            }
        }
    }

    #[inline(always)]
    unsafe fn floats<L: Lanes>(&self) -> Results<f32, X> {
        let columns = self.weights.columns;
        let whole = columns - columns % L::COUNT;
        let mut totals = [[0.0; 4]; X];
        // SAFETY: the caller's promise is passed on, and `whole` is whole vectors within a row.
        unsafe {
            let sums = self.vector_sums::<L>(0..whole);
            for x in 0..X {
                totals[x] = L::sums(sums[x]);
            }
        }
        self.add_singly(whole..columns, [1.0; W], &mut totals);
        totals
    }

    /// Each group's sum is scaled once, which costs less than scaling each weight.
    #[inline(always)]
    unsafe fn packed<L: Lanes>(&self, scales: Scales) -> Results<f32, X> {
        let columns = self.weights.columns;
        let mut rests = [[0.0; 4]; X];
        // SAFETY: the caller's promise is passed on, and `start..whole` is whole vectors within a
        // row.
        unsafe {
            let mut scaled = [[L::zero(); 4]; X];
            for (group, start) in (0..columns).step_by(scales.group).enumerate() {
                let size = scales.group.min(columns - start);
                let whole = start + size - size % L::COUNT;
                let sums = self.vector_sums::<L>(start..whole);
                let mut scale = [0.0; W];
                for w in 0..W {
                    scale[w] = scales.factor
                        * scales
                            .precision
                            .at(scales.bytes, scales.starts[self.rows[w].0] + group);
                    for x in 0..X {
                        scaled[x][w] = scaled[x][w].add_product(sums[x][w], L::splat(scale[w]));
                    }
                }
                self.add_singly(whole..start + size, scale, &mut rests);
            }
            let mut totals = [[0.0; 4]; X];
            for x in 0..X {
                let sums = L::sums(scaled[x]);
                for w in 0..4 {
                    totals[x][w] =
                        sums[w] * (L::E4M3_FACTOR / INPUT_BOOST) + rests[x][w] / INPUT_BOOST;
                }
            }
            totals
        }
    }

    /// `columns` must be a whole number of vectors, within a row. The arithmetic wraps because
    /// checks for overflow would slow the loop.
    #[inline(always)]
    unsafe fn vector_sums<L: Lanes>(&self, columns: Range<usize>) -> Results<L, X> {
        let precision = self.weights.precision;
        let ahead = self.rows[W - 1].1.as_ptr_range().end;
        let ahead = ahead.wrapping_add(LEAD_BYTES);
        // SAFETY: the caller promises the instructions, and `column + COUNT` is within every row.
        unsafe {
            let mut sums = [[L::zero(); 4]; X];
            let mut column = columns.start;
            while column < columns.end {
                let offset = column.wrapping_mul(precision.bytes());
                // The CPU's own prefetcher loses track of rows that are read side by side.
                for line in (0..W * L::COUNT * precision.bytes()).step_by(CACHE_LINE) {
                    prefetch(
                        ahead
                            .wrapping_add(offset.wrapping_mul(W))
                            .wrapping_add(line),
                    );
                }
                let mut widened = [L::zero(); W];
                for w in 0..W {
                    widened[w] = L::widen(precision, self.rows[w].1.as_ptr().add(offset));
                }
                for x in 0..X {
                    let input = L::load(self.inputs[x].as_ptr().add(column));
                    for w in 0..W {
                        sums[x][w] = sums[x][w].add_product(widened[w], input);
                    }
                }
                column = column.wrapping_add(L::COUNT);
            }
            sums
        }
    }

    /// For the columns that fill no vector.
    #[inline(always)]
    fn add_singly(&self, columns: Range<usize>, scale: [f32; W], totals: &mut Results<f32, X>) {
        let precision = self.weights.precision;
        for column in columns {
            for w in 0..W {
                let weight =
                    scale[w] * precision.widen(&self.rows[w].1[column * precision.bytes()..]);
                for x in 0..X {
                    totals[x][w] += weight * self.inputs[x][column];
                }
            }
        }
    }
}
