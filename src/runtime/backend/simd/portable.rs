//! Eight lanes in plain Rust, for any CPU.

#![allow(unsafe_code)]

use std::array::from_fn;

use super::lanes::Lanes;
use crate::checkpoint::Precision;

#[derive(Clone, Copy)]
pub struct Portable([f32; 8]);

impl Portable {
    #[inline(always)]
    fn bytes(self, lane: usize) -> [u8; 4] {
        self.0[lane].to_ne_bytes()
    }

    /// `change` is given a lane and the number of a byte in it.
    fn from_bytes(change: impl Fn(usize, usize) -> u8) -> Self {
        Self(from_fn(|lane| {
            f32::from_ne_bytes(from_fn(|byte| change(lane, byte)))
        }))
    }
}

impl Lanes for Portable {
    const REGISTERS: usize = 8;

    #[inline(never)]
    unsafe fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; 8])
    }

    #[inline]
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
        // SAFETY: the caller promises eight values.
        let stored = unsafe { std::slice::from_raw_parts(stored, 8 * precision.bytes()) };
        Self(from_fn(|i| match precision {
            Precision::E4m3 => precision.at(stored, i) / Self::E4M3_FACTOR,
            _ => precision.at(stored, i),
        }))
    }

    #[inline(never)]
    unsafe fn permute(self, indices: Self) -> Self {
        Self(indices.0.map(|index| self.0[index.to_bits() as usize]))
    }

    #[inline]
    unsafe fn minus(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] - other.0[i]))
    }

    #[inline]
    unsafe fn times(self, other: Self) -> Self {
        Self(from_fn(|i| self.0[i] * other.0[i]))
    }

    #[inline]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        Self(from_fn(|i| self.0[i] + a.0[i] * b.0[i]))
    }

    #[inline]
    unsafe fn sums(vectors: [Self; 4]) -> [f32; 4] {
        vectors.map(|vector| vector.0.iter().sum())
    }

    #[inline(never)]
    unsafe fn alternate(self, other: Self, odd: bool) -> Self {
        Self(from_fn(|i| {
            [self, other][i / 2 % 2].0[i / 4 * 4 + i % 2 * 2 + usize::from(odd)]
        }))
    }

    #[inline(never)]
    unsafe fn nibbles(self, high: bool) -> Self {
        Self::from_bytes(|lane, byte| self.bytes(lane)[byte] >> (4 * u8::from(high)) & 15)
    }

    #[inline(never)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        Self::from_bytes(|lane, byte| table[usize::from(self.bytes(lane)[byte])])
    }

    #[inline(never)]
    unsafe fn minus_bytes(self, other: Self) -> Self {
        Self::from_bytes(|lane, byte| self.bytes(lane)[byte].wrapping_sub(other.bytes(lane)[byte]))
    }

    #[inline(never)]
    unsafe fn byte(self, number: usize) -> Self {
        Self(from_fn(|lane| {
            f32::from_bits(u32::from(self.bytes(lane)[number]) << 16)
        }))
    }
}
