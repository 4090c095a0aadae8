//! A few stored rows, widened as they are read.
//!
//! The arithmetic on steps wraps, because checks for overflow would slow the loops.

#![allow(unsafe_code)]

use std::ptr::null;

use super::groups::Groups;
use super::tile::step_size;
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::lanes::{CACHE_LINE, Lanes, prefetch};
use crate::runtime::backend::stored::Stored;

/// How far beyond these rows weights are asked for, so that memory has time to answer.
const LEAD_BYTES: usize = 2048;

/// Whether its formats have a scale for every few codes, so that those too must be asked for early.
#[inline(always)]
fn has_many_scales(codes: Precision) -> bool {
    codes.bits() == 4 || codes == Precision::I8
}

/// `W` rows of a regular matrix, each with the bytes for whole steps.
///
/// # Safety
///
/// For every method, the CPU must have the instructions of `L`, and a step must be within a row.
pub struct Reader<L, const W: usize> {
    precision: Precision,
    rows: [*const u8; W],
    scales: [*const f32; W],
    zeros: [*const f32; W],
    shift: u32,
    lane_groups: L,
    table: [u8; 16],
    ahead: *const u8,
    /// Stored scales of rows below, and how many bytes of them go with a step.
    scales_ahead: (*const u8, usize),
}

impl<L: Lanes, const W: usize> Reader<L, W> {
    /// From row `first` on. Past the `last` that one is taken again, and its results are to be
    /// dropped. `groups` must be those of these rows, and both must outlive the reader.
    #[inline(always)]
    pub unsafe fn new(matrix: &Stored, [first, last]: [usize; 2], groups: &Groups) -> Self {
        let mut reader = Self {
            precision: matrix.precision,
            rows: [null(); W],
            scales: [null(); W],
            zeros: [null(); W],
            shift: groups.shift,
            // SAFETY: the caller promises the instructions, and no vector has more lanes.
            lane_groups: unsafe { L::load(groups.of_lanes.as_ptr()) },
            table: groups.table,
            ahead: null(),
            scales_ahead: (null(), 0),
        };
        for w in 0..W {
            let row = last.min(first + w);
            reader.rows[w] = matrix.row(row).as_ptr();
            if let (Some(scales), true) = (&matrix.scales, matrix.precision.bits() <= 8) {
                let start = scales.starts[row] - groups.first;
                reader.scales[w] = groups.scales.as_ptr().wrapping_add(start);
                reader.zeros[w] = groups.zeros.as_ptr().wrapping_add(start);
            }
        }
        reader.ahead = reader.rows[W - 1].wrapping_add(matrix.row_bytes + LEAD_BYTES);
        if let Some(scales) = matrix.scales.filter(|_| has_many_scales(matrix.precision)) {
            let size = scales.precision.bytes();
            let own = scales
                .bytes
                .as_ptr()
                .wrapping_add(scales.starts[first] * size);
            let of_a_row = (matrix.columns >> groups.shift) * size;
            let of_a_step = (W * step_size::<L>(matrix.precision.bits()).0 * size) >> groups.shift;
            let lead = (2 * W * of_a_row).max(LEAD_BYTES);
            reader.scales_ahead = (own.wrapping_add(lead), of_a_step);
        }
        reader
    }

    #[inline(always)]
    fn offset(&self, step: usize) -> usize {
        let bits = self.precision.bits();
        step.wrapping_mul(step_size::<L>(bits).0 * bits / 8)
    }

    /// Asks for the rows below. The CPU's own prefetcher loses track of rows that are read side by
    /// side.
    #[inline(always)]
    pub fn prefetch(&self, step: usize) {
        let ahead = self.ahead.wrapping_add(self.offset(step).wrapping_mul(W));
        for line in 0..(W * self.offset(1)).div_ceil(CACHE_LINE) {
            prefetch(ahead.wrapping_add(line * CACHE_LINE));
        }
        if has_many_scales(self.precision) {
            let (scales, of_a_step) = self.scales_ahead;
            let ahead = scales.wrapping_add(step.wrapping_mul(of_a_step));
            prefetch(ahead);
            // A step of 4-bit codes has two cache lines of scales, if those are `f32`.
            if self.precision.bits() == 4 && of_a_step > CACHE_LINE {
                prefetch(ahead.wrapping_add(CACHE_LINE));
            }
        }
    }

    /// The scale or the zero point of each lane.
    #[inline(always)]
    unsafe fn by_lane(&self, values: *const f32, step: usize) -> L {
        let column = step.wrapping_mul(step_size::<L>(self.precision.bits()).0);
        // SAFETY: the caller promises the instructions and the step, and `Groups` has room after
        // it.
        unsafe {
            let first = values.add(column.wrapping_shr(self.shift));
            match self.precision.bits() {
                4 => L::load(first).permute(self.lane_groups),
                _ => L::splat(*first),
            }
        }
    }

    /// For 8 bits or more.
    #[inline(always)]
    pub unsafe fn weights(&self, step: usize) -> [L; W] {
        let mut weights = [self.lane_groups; W];
        for w in 0..W {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                weights[w] = L::widen(self.precision, self.rows[w].add(self.offset(step)));
                if self.precision.is_integer() {
                    weights[w] = weights[w].minus(self.by_lane(self.zeros[w], step));
                }
                if self.precision.bits() == 8 {
                    weights[w] = weights[w].times(self.by_lane(self.scales[w], step));
                }
            }
        }
        weights
    }

    /// One vector of each row's step of 4-bit codes. They must be asked for in order, with the same
    /// `kept`: the zero points, and bytes that serve four times.
    #[inline(always)]
    pub unsafe fn nibbles(&self, step: usize, nibble: usize, kept: &mut [[L; W]; 2]) -> [L; W] {
        let [zeros, bytes] = kept;
        let mut values = *bytes;
        for w in 0..W {
            // SAFETY: the caller's promise is passed on.
            unsafe {
                if nibble == 0 && self.precision.is_integer() {
                    zeros[w] = self.by_lane(self.zeros[w], step);
                }
                if nibble.is_multiple_of(4) {
                    let stored = self.rows[w].add(self.offset(step)).cast::<L>();
                    let codes = L::load(stored).alternate(L::load(stored.add(1)), nibble >= 8);
                    let codes = codes.nibbles(nibble % 8 == 4);
                    bytes[w] = codes.look_up(&self.table).pinned();
                    if self.precision.is_integer() {
                        bytes[w] = bytes[w].minus_bytes(zeros[w]);
                    }
                }
                values[w] = bytes[w].byte(nibble % 4);
            }
        }
        values
    }

    /// For 4-bit codes.
    #[inline(always)]
    pub unsafe fn scales(&self, step: usize, w: usize) -> L {
        // SAFETY: the caller's promise is passed on.
        unsafe { self.by_lane(self.scales[w], step) }
    }
}
