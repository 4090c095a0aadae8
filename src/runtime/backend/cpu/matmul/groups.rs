//! The scales and zero points of some rows, widened before their codes are read.

#![allow(unsafe_code)]

use std::array::from_fn;
use std::cell::RefCell;

use super::nibbles;
use crate::checkpoint::Precision;
use crate::checkpoint::format::BLOCK;
use crate::runtime::backend::simd::lanes::{CACHE_LINE, Lanes, MOST_LANES, prefetch};
use crate::runtime::backend::stored::{Scales, Stored};

/// A group must hold a lane's 4-bit codes, and a vector of 8-bit ones.
const LEAST_GROUP: usize = 16;
/// Scales make up for how small codes are widened, but for this factor, or large ones would
/// overflow. Results are multiplied by it instead.
pub const HEADROOM: f32 = (1u64 << 32) as f32;

/// Whether the vector loops can read it, which they do with a shift from a column to its group.
pub fn is_regular(matrix: &Stored) -> bool {
    match (matrix.precision, matrix.scales) {
        (Precision::E8m0, _) => false,
        (precision, None) => precision.bits() > 8,
        (precision, Some(scales)) => {
            let is_even = scales.group >= LEAST_GROUP && scales.group.is_power_of_two();
            precision.bits() <= 8 && (is_even || scales.group >= matrix.columns)
        }
    }
}

/// The precision whose loops read it. Without zero points, 4-bit codes differ only in their table.
pub fn loops_for(matrix: &Stored) -> Precision {
    match matrix.precision {
        Precision::U4 if matrix.scales.is_some_and(|scales| scales.zeros.is_none()) => {
            Precision::E2m1
        }
        own => own,
    }
}

/// Each list has room after its end, for a vector and for the lanes beyond a row's last column.
#[derive(Default)]
pub struct Groups {
    pub scales: Vec<f32>,
    pub zeros: Vec<f32>,
    of_blocks: Vec<f32>,
    /// The index of the first, among those of the whole matrix.
    pub first: usize,
    /// Shifts a column to its group.
    pub shift: u32,
    /// In a step of 4-bit codes, the group of each lane, counted from that of the first.
    pub of_lanes: [u32; MOST_LANES],
    pub table: [u8; 16],
}

impl Groups {
    /// Lends one for `matrix`. Each thread keeps its own, since a task may take only microseconds.
    pub fn with<L: Lanes>(matrix: &Stored, work: impl FnOnce(&mut Self)) {
        thread_local!(static OWN: RefCell<Groups> = RefCell::default());
        OWN.with_borrow_mut(|own| {
            if let Some(scales) = &matrix.scales {
                own.shift = scales.group.next_power_of_two().max(LEAST_GROUP).ilog2();
                own.of_lanes =
                    from_fn(|lane| (nibbles::first_column(lane, L::COUNT) >> own.shift) as u32);
                own.zeros.clear();
                if matrix.precision.bits() == 4 {
                    own.table = nibbles::table(matrix.precision, scales.zeros.is_some());
                }
            }
            work(own);
        });
    }

    /// For some rows of the matrix that it was lent for.
    ///
    /// # Safety
    ///
    /// The CPU must have the instructions of `L`.
    #[inline(never)]
    pub unsafe fn read<L: Lanes>(&mut self, matrix: &Stored) {
        let Some(scales) = &matrix.scales else { return };
        let codes = matrix.precision;
        self.first = scales.starts.iter().copied().min().unwrap_or(0);
        let last = scales.starts.iter().copied().max().unwrap_or(0);
        let end = last + ((matrix.columns - 1) >> self.shift) + 1;
        let count = end - self.first;

        let size = scales.precision.bytes();
        let stored = &scales.bytes[self.first * size..end * size];
        let factors = [
            shortfall::<L>(scales.precision),
            scales.factor * (shortfall::<L>(codes) / HEADROOM),
        ];
        self.scales.resize(count + 2 * MOST_LANES, 0.0);
        let out = &mut self.scales;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            by_precision!(scales.precision, precision => {
                widen::<L>(precision, stored, factors, out)
            }, I8 E4m3 E8m0 Bf16 F16 F32);
            if !scales.of_blocks.is_empty() {
                L::enter(
                    #[inline(always)]
                    || self.times_blocks::<L>(scales, count),
                );
            }
        }
        if loops_for(matrix).is_integer() {
            let spread = |zero: u8| match codes {
                Precision::U4 => nibbles::zero_point(zero),
                _ => f32::from(zero),
            };
            self.zeros.resize(self.scales.len(), spread(codes.middle()));
            let stored = scales
                .zeros
                .map_or(&[][..], |zeros| &zeros[self.first..end]);
            for (out, zero) in self.zeros.iter_mut().zip(stored) {
                *out = spread(*zero);
            }
        }
    }

    /// Multiplies the first `count` scales by those of their blocks. Left to itself, the compiler
    /// would gather and scatter them.
    ///
    /// # Safety
    ///
    /// The CPU must have the instructions of `L`.
    #[inline(always)]
    unsafe fn times_blocks<L: Lanes>(&mut self, scales: &Scales, count: usize) {
        let shift = (BLOCK / scales.group).ilog2();
        let size = (count >> shift) * size_of::<f32>();
        let stored = &scales.of_blocks[(self.first >> shift) * size_of::<f32>()..][..size];
        for ahead in (2 * size..3 * size).step_by(CACHE_LINE) {
            prefetch(stored.as_ptr().wrapping_add(ahead));
        }
        self.of_blocks
            .resize((count >> shift) + 2 * MOST_LANES, 0.0);
        let of_lanes: [u32; MOST_LANES] = from_fn(|lane| lane as u32 >> shift);
        let vectors = self.scales[..count.next_multiple_of(L::COUNT)].chunks_exact_mut(L::COUNT);
        // SAFETY: the caller promises the instructions, and both lists have room for a vector
        // after their ends.
        unsafe {
            widen::<L>(Precision::F32, stored, [1.0; 2], &mut self.of_blocks);
            let of_lanes = L::load(of_lanes.as_ptr());
            for (number, own) in vectors.enumerate() {
                let first = self
                    .of_blocks
                    .as_ptr()
                    .add(number.wrapping_mul(L::COUNT) >> shift);
                let factors = L::load(first).permute(of_lanes);
                L::load(own.as_ptr()).times(factors).store(own.as_mut_ptr());
            }
        }
    }
}

/// How many times too small a value is widened.
fn shortfall<L: Lanes>(precision: Precision) -> f32 {
    match precision {
        Precision::E4m3 => L::E4M3_FACTOR,
        Precision::E2m1 | Precision::U4 => nibbles::factor(precision),
        _ => 1.0,
    }
}

#[inline(always)]
unsafe fn widen<L: Lanes>(
    precision: Precision,
    stored: &[u8],
    [first, second]: [f32; 2],
    out: &mut [f32],
) {
    let whole = stored.chunks_exact(L::COUNT * precision.bytes());
    let (out, after) = out.split_at_mut(whole.len() * L::COUNT);
    let rest = whole.remainder();
    // SAFETY: the caller promises the instructions, and each chunk is a vector long.
    unsafe {
        let (first, second) = (L::splat(first), L::splat(second));
        for (stored, out) in whole.zip(out.chunks_exact_mut(L::COUNT)) {
            let widened = L::widen(precision, stored.as_ptr());
            widened.times(first).times(second).store(out.as_mut_ptr());
        }
        after[..2 * MOST_LANES].fill(0.0);
        if !rest.is_empty() {
            let mut last = [0; MOST_LANES * size_of::<f32>()];
            last[..rest.len()].copy_from_slice(rest);
            let widened = L::widen(precision, last.as_ptr());
            widened.times(first).times(second).store(after.as_mut_ptr());
        }
    }
}

/// Evaluates `$body` with the instructions of `L`, in a copy of its own for each of the precisions.
macro_rules! by_precision {
    ($which:expr, $precision:ident => $body:expr, $($name:ident)*) => {
        match $which {
            $(Precision::$name => L::enter(
                #[inline(always)]
                || {
                    let $precision = Precision::$name;
                    $body
                },
            ),)*
            other => unreachable!("no format has {other:?} here"),
        }
    };
}
pub(super) use by_precision;
