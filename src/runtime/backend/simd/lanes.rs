//! The few vector operations that matrix products and attention need, for each instruction set.

#![allow(unsafe_code)]

use crate::checkpoint::Precision;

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

/// The bits of an `f32` that an E4M3 code's sign, exponent and mantissa are moved to.
const E4M3_BITS: u32 = 1 << 31 | 0x7f << 20;

/// A vector of `f32`.
///
/// # Safety
///
/// Every method needs a CPU that has the type's instructions, and every pointer must have `COUNT`
/// values behind it.
pub trait Lanes: Copy {
    const COUNT: usize;
    /// `widen` only moves an E4M3 code's bits, so its value comes out this many times too small,
    /// and NaN comes out as a number. This is for an `f32`, whose exponent has a bias of 127, not 7.
    const E4M3_FACTOR: f32 = (1u128 << 120) as f32;
    unsafe fn zero() -> Self;
    unsafe fn load(values: *const f32) -> Self;
    unsafe fn splat(value: f32) -> Self;
    unsafe fn store(self, values: *mut f32);
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self;
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
    /// Adds up the lanes of each vector, in an order that is the same for all four.
    unsafe fn sums(vectors: [Self; 4]) -> [f32; 4];
}

#[derive(Clone, Copy)]
pub struct Portable([f32; 8]);

impl Lanes for Portable {
    const COUNT: usize = 8;

    #[inline(always)]
    unsafe fn zero() -> Self {
        Self([0.0; 8])
    }

    #[inline(always)]
    unsafe fn load(values: *const f32) -> Self {
        // SAFETY: the caller promises eight readable values.
        Self(unsafe { values.cast::<[f32; 8]>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; 8])
    }

    #[inline(always)]
    unsafe fn store(self, values: *mut f32) {
        // SAFETY: the caller promises eight writable values.
        unsafe { values.cast::<[f32; 8]>().write_unaligned(self.0) }
    }

    #[inline(always)]
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
        let bytes = precision.bytes();
        // SAFETY: the caller promises eight readable values, each of `bytes` bytes.
        let stored = unsafe { std::slice::from_raw_parts(stored, 8 * bytes) };
        Self(std::array::from_fn(|i| match precision {
            Precision::E4m3 => f32::from_bits((stored[i] as i8 as u32) << 20 & E4M3_BITS),
            _ => precision.widen(&stored[i * bytes..]),
        }))
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + a.0[i] * b.0[i]))
    }

    #[inline(always)]
    unsafe fn sums(vectors: [Self; 4]) -> [f32; 4] {
        vectors.map(|vector| vector.0.iter().sum())
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{E4M3_BITS, Lanes, Precision};

    impl Lanes for __m256 {
        const COUNT: usize = 8;

        #[inline(always)]
        unsafe fn zero() -> Self {
            // SAFETY: the caller promises AVX2.
            unsafe { _mm256_setzero_ps() }
        }

        #[inline(always)]
        unsafe fn load(values: *const f32) -> Self {
            // SAFETY: the caller promises AVX2 and 32 readable bytes.
            unsafe { _mm256_loadu_ps(values) }
        }

        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            // SAFETY: the caller promises AVX2.
            unsafe { _mm256_set1_ps(value) }
        }

        #[inline(always)]
        unsafe fn store(self, values: *mut f32) {
            // SAFETY: the caller promises AVX2 and 32 writable bytes.
            unsafe { _mm256_storeu_ps(values, self) }
        }

        #[inline(always)]
        unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
            // SAFETY: the caller promises AVX2, F16C and eight values of this precision.
            unsafe {
                match precision {
                    Precision::Bf16 => {
                        let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(stored.cast()));
                        _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words))
                    }
                    // Converting from `f16` would be a quarter slower than this.
                    Precision::E4m3 => {
                        let codes = _mm256_cvtepi8_epi32(_mm_loadl_epi64(stored.cast()));
                        let kept = _mm256_set1_epi32(E4M3_BITS.cast_signed());
                        _mm256_castsi256_ps(_mm256_and_si256(_mm256_slli_epi32::<20>(codes), kept))
                    }
                    Precision::F16 => _mm256_cvtph_ps(_mm_loadu_si128(stored.cast())),
                    _ => _mm256_castsi256_ps(_mm256_loadu_si256(stored.cast())),
                }
            }
        }

        #[inline(always)]
        unsafe fn add_product(self, a: Self, b: Self) -> Self {
            // SAFETY: the caller promises FMA.
            unsafe { _mm256_fmadd_ps(a, b, self) }
        }

        #[inline(always)]
        unsafe fn sums([a, b, c, d]: [Self; 4]) -> [f32; 4] {
            // SAFETY: the caller promises AVX2, and any 16 bytes are four `f32`.
            unsafe {
                let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                let all = _mm256_add_ps(
                    _mm256_shuffle_ps::<0x44>(ab, cd),
                    _mm256_shuffle_ps::<0xee>(ab, cd),
                );
                transmute(_mm_add_ps(
                    _mm256_castps256_ps128(all),
                    _mm256_extractf128_ps::<1>(all),
                ))
            }
        }
    }

    impl Lanes for __m512 {
        const COUNT: usize = 16;
        /// Here a code becomes an `f16`, whose bias is 15: Intel's CPUs stall on a subnormal `f32`.
        const E4M3_FACTOR: f32 = 256.0;

        #[inline(always)]
        unsafe fn zero() -> Self {
            // SAFETY: the caller promises AVX-512F.
            unsafe { _mm512_setzero_ps() }
        }

        #[inline(always)]
        unsafe fn load(values: *const f32) -> Self {
            // SAFETY: the caller promises AVX-512F and 64 readable bytes.
            unsafe { _mm512_loadu_ps(values) }
        }

        #[inline(always)]
        unsafe fn splat(value: f32) -> Self {
            // SAFETY: the caller promises AVX-512F.
            unsafe { _mm512_set1_ps(value) }
        }

        #[inline(always)]
        unsafe fn store(self, values: *mut f32) {
            // SAFETY: the caller promises AVX-512F and 64 writable bytes.
            unsafe { _mm512_storeu_ps(values, self) }
        }

        #[inline(always)]
        unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
            // SAFETY: the caller promises AVX-512F and 16 values of this precision.
            unsafe {
                match precision {
                    Precision::Bf16 => {
                        let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(stored.cast()));
                        _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
                    }
                    Precision::E4m3 => {
                        let codes = _mm256_cvtepi8_epi16(_mm_loadu_si128(stored.cast()));
                        let kept = _mm256_set1_epi16(i16::MIN | 0x7f << 7);
                        _mm512_cvtph_ps(_mm256_and_si256(_mm256_slli_epi16::<7>(codes), kept))
                    }
                    Precision::F16 => _mm512_cvtph_ps(_mm256_loadu_si256(stored.cast())),
                    _ => _mm512_castsi512_ps(_mm512_loadu_si512(stored.cast())),
                }
            }
        }

        #[inline(always)]
        unsafe fn add_product(self, a: Self, b: Self) -> Self {
            // SAFETY: the caller promises AVX-512F.
            unsafe { _mm512_fmadd_ps(a, b, self) }
        }

        #[inline(always)]
        unsafe fn sums([a, b, c, d]: [Self; 4]) -> [f32; 4] {
            // SAFETY: the caller promises AVX-512F, which includes AVX2, and any 16 bytes are four
            // `f32`.
            unsafe {
                let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                let all = _mm512_add_ps(
                    _mm512_shuffle_ps::<0x44>(ab, cd),
                    _mm512_shuffle_ps::<0xee>(ab, cd),
                );
                let high = _mm256_castpd_ps(_mm512_extractf64x4_pd::<1>(_mm512_castps_pd(all)));
                let half = _mm256_add_ps(_mm512_castps512_ps256(all), high);
                transmute(_mm_add_ps(
                    _mm256_castps256_ps128(half),
                    _mm256_extractf128_ps::<1>(half),
                ))
            }
        }
    }
}
