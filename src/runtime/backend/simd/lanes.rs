//! The few vector operations that matrix products and attention need.

#![allow(unsafe_code)]

use crate::checkpoint::Precision;

pub const CACHE_LINE: usize = 64;
/// The lanes of the widest vector.
pub const MOST_LANES: usize = 16;

/// Asks for the cache line at `address`, which need not be valid, to be brought to the L2 cache.
/// More such requests can be under way at once than for the L1 cache.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A vector of `f32`. Some methods take its bits as bytes, four to a lane.
///
/// # Safety
///
/// Every method needs a CPU that has the type's instructions, and every pointer must have `COUNT`
/// values behind it.
pub trait Lanes: Copy + Send + Sync {
    const COUNT: usize = size_of::<Self>() / size_of::<f32>();
    const REGISTERS: usize;
    /// `widen` only moves an E4M3 code's bits, so its value comes out this many times too small,
    /// and NaN as a number. This is for an `f16`, whose exponent has a bias of 15, not 7: Intel's
    /// CPUs stall on a subnormal `f32`.
    const E4M3_FACTOR: f32 = 256.0;

    /// Compiles `work`, which must be marked to be inlined, with the type's instructions.
    unsafe fn enter<T>(work: impl FnOnce() -> T) -> T;

    #[inline(always)]
    unsafe fn load<T>(values: *const T) -> Self {
        // SAFETY: the caller promises the values, and any bits are a vector.
        unsafe { values.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, values: *mut f32) {
        // SAFETY: the caller promises the values.
        unsafe { values.cast::<Self>().write_unaligned(self) }
    }

    /// Makes the compiler work it out here, and read memory afresh afterwards. Where registers are
    /// few, it would otherwise keep too much in them.
    #[inline(always)]
    unsafe fn pinned(self) -> Self {
        self
    }

    unsafe fn splat(value: f32) -> Self;
    /// For a precision of 8 bits or more. E8M0's least value comes out as 0, and its NaN as
    /// infinity.
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self;
    /// Each lane of `indices` holds the number of a lane, as a `u32`.
    unsafe fn permute(self, indices: Self) -> Self;
    unsafe fn minus(self, other: Self) -> Self;
    unsafe fn times(self, other: Self) -> Self;
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
    /// Adds up the lanes of each vector, in an order that is the same for all four.
    unsafe fn sums(vectors: [Self; 4]) -> [f32; 4];

    /// Of every four lanes, the two even or odd ones, and then the same two of `other`.
    unsafe fn alternate(self, other: Self, odd: bool) -> Self;
    /// The low or the high four bits of each byte.
    unsafe fn nibbles(self, high: bool) -> Self;
    /// The entry of `table` for each byte, which is under 16.
    unsafe fn look_up(self, table: &[u8; 16]) -> Self;
    unsafe fn minus_bytes(self, other: Self) -> Self;
    /// Makes one of each lane's four bytes its third, and clears the others. From 128 up, that is a
    /// normal `f32` of the byte's value times 2 to the -133, with no conversion.
    unsafe fn byte(self, number: usize) -> Self;
}

/// Makes a byte shuffle move one byte of each lane to the third place, and clear the others.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub fn to_third_byte(number: usize) -> &'static [[u8; 4]; MOST_LANES] {
    const SHUFFLES: [[[u8; 4]; MOST_LANES]; 4] = {
        let mut shuffles = [[[0x80; 4]; MOST_LANES]; 4];
        let mut byte = 0;
        while byte < 4 * MOST_LANES {
            // A shuffle reaches only within its own 16 bytes.
            shuffles[byte % 4][byte / 4][2] = byte as u8 % 16;
            byte += 1;
        }
        shuffles
    };
    &SHUFFLES[number]
}
