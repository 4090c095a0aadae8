//! Eight lanes, with AVX2, FMA and F16C.

#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{Lanes, to_third_byte};
use crate::checkpoint::Precision;

pub type Avx2 = __m256;

impl Lanes for Avx2 {
    const REGISTERS: usize = 16;
    /// Here a code becomes an `f32`, whose bias is 127. By way of `f16` it would be much slower.
    const E4M3_FACTOR: f32 = (1u128 << 120) as f32;

    #[inline(never)]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline]
    #[target_feature(enable = "avx")]
    unsafe fn pinned(mut self) -> Self {
        // SAFETY: it has no instruction.
        unsafe { asm!("/* {} */", inout(ymm_reg) self, options(nostack, preserves_flags)) };
        self
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
        // SAFETY: the caller promises the instructions and the values.
        unsafe {
            match precision {
                Precision::U8 => {
                    _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(stored.cast())))
                }
                Precision::I8 => {
                    _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(stored.cast())))
                }
                Precision::E4m3 => {
                    let codes = _mm256_slli_epi32::<20>(_mm256_cvtepi8_epi32(_mm_loadl_epi64(
                        stored.cast(),
                    )));
                    _mm256_castsi256_ps(_mm256_and_si256(
                        codes,
                        _mm256_set1_epi32(i32::MIN | 0x7f << 20),
                    ))
                }
                Precision::E8m0 => {
                    let codes = _mm256_cvtepu8_epi32(_mm_loadl_epi64(stored.cast()));
                    _mm256_castsi256_ps(_mm256_slli_epi32::<23>(codes))
                }
                Precision::Bf16 => {
                    let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(stored.cast()));
                    _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words))
                }
                Precision::F16 => _mm256_cvtph_ps(_mm_loadu_si128(stored.cast())),
                Precision::F32 => Self::load(stored),
                Precision::E2m1 | Precision::U4 => unreachable!("nibbles are widened as bytes"),
            }
        }
    }

    #[inline(always)]
    unsafe fn permute(self, indices: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm256_permutevar8x32_ps(self, _mm256_castps_si256(indices)) }
    }

    #[inline(always)]
    unsafe fn minus(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm256_sub_ps(self, other) }
    }

    #[inline(always)]
    unsafe fn times(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm256_mul_ps(self, other) }
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm256_fmadd_ps(a, b, self) }
    }

    #[inline(always)]
    unsafe fn sums([a, b, c, d]: [Self; 4]) -> [f32; 4] {
        // SAFETY: the caller promises the instructions, and any 16 bytes are four `f32`.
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

    #[inline(always)]
    unsafe fn alternate(self, other: Self, odd: bool) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            match odd {
                false => _mm256_shuffle_ps::<0x88>(self, other),
                true => _mm256_shuffle_ps::<0xdd>(self, other),
            }
        }
    }

    #[inline(always)]
    unsafe fn nibbles(self, high: bool) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let bytes = _mm256_castps_si256(self);
            let bytes = if high {
                _mm256_srli_epi16::<4>(bytes)
            } else {
                bytes
            };
            _mm256_castsi256_ps(_mm256_and_si256(bytes, _mm256_set1_epi8(15)))
        }
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let table = _mm256_broadcastsi128_si256(_mm_loadu_si128(table.as_ptr().cast()));
            _mm256_castsi256_ps(_mm256_shuffle_epi8(table, _mm256_castps_si256(self)))
        }
    }

    #[inline(always)]
    unsafe fn minus_bytes(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let (own, other) = (_mm256_castps_si256(self), _mm256_castps_si256(other));
            _mm256_castsi256_ps(_mm256_sub_epi8(own, other))
        }
    }

    #[inline(always)]
    unsafe fn byte(self, number: usize) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let bytes = _mm256_castps_si256(self);
            _mm256_castsi256_ps(match number {
                2 => _mm256_and_si256(bytes, _mm256_set1_epi32(0xff << 16)),
                _ => _mm256_shuffle_epi8(
                    bytes,
                    _mm256_loadu_si256(to_third_byte(number).as_ptr().cast()),
                ),
            })
        }
    }
}
