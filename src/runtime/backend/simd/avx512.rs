//! Sixteen lanes, with AVX-512F and BW.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{Lanes, to_third_byte};
use crate::checkpoint::Precision;

pub type Avx512 = __m512;

impl Lanes for Avx512 {
    const REGISTERS: usize = 32;

    #[inline(never)]
    #[target_feature(enable = "avx512f,avx512bw,avx2,fma,f16c")]
    unsafe fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
        // SAFETY: the caller promises the instructions and the values.
        unsafe {
            match precision {
                Precision::U8 => {
                    _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128(stored.cast())))
                }
                Precision::I8 => {
                    _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(stored.cast())))
                }
                Precision::E4m3 => {
                    let codes = _mm256_slli_epi16::<7>(_mm256_cvtepi8_epi16(_mm_loadu_si128(
                        stored.cast(),
                    )));
                    _mm512_cvtph_ps(_mm256_and_si256(
                        codes,
                        _mm256_set1_epi16(i16::MIN | 0x7f << 7),
                    ))
                }
                Precision::E8m0 => {
                    let codes = _mm512_cvtepu8_epi32(_mm_loadu_si128(stored.cast()));
                    _mm512_castsi512_ps(_mm512_slli_epi32::<23>(codes))
                }
                Precision::Bf16 => {
                    let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(stored.cast()));
                    _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
                }
                Precision::F16 => _mm512_cvtph_ps(_mm256_loadu_si256(stored.cast())),
                Precision::F32 => Self::load(stored),
                Precision::E2m1 | Precision::U4 => unreachable!("nibbles are widened as bytes"),
            }
        }
    }

    #[inline(always)]
    unsafe fn permute(self, indices: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm512_permutexvar_ps(_mm512_castps_si512(indices), self) }
    }

    #[inline(always)]
    unsafe fn minus(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm512_sub_ps(self, other) }
    }

    #[inline(always)]
    unsafe fn times(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm512_mul_ps(self, other) }
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { _mm512_fmadd_ps(a, b, self) }
    }

    #[inline(always)]
    unsafe fn sums([a, b, c, d]: [Self; 4]) -> [f32; 4] {
        // SAFETY: the caller promises the instructions, and any 16 bytes are four `f32`.
        unsafe {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            let all = _mm512_add_ps(
                _mm512_shuffle_ps::<0x44>(ab, cd),
                _mm512_shuffle_ps::<0xee>(ab, cd),
            );
            let high = _mm256_castpd_ps(_mm512_extractf64x4_pd::<1>(_mm512_castps_pd(all)));
            let all = _mm256_add_ps(_mm512_castps512_ps256(all), high);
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
                false => _mm512_shuffle_ps::<0x88>(self, other),
                true => _mm512_shuffle_ps::<0xdd>(self, other),
            }
        }
    }

    #[inline(always)]
    unsafe fn nibbles(self, high: bool) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let bytes = _mm512_castps_si512(self);
            let bytes = if high {
                _mm512_srli_epi16::<4>(bytes)
            } else {
                bytes
            };
            _mm512_castsi512_ps(_mm512_and_si512(bytes, _mm512_set1_epi8(15)))
        }
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let table = _mm512_broadcast_i32x4(_mm_loadu_si128(table.as_ptr().cast()));
            _mm512_castsi512_ps(_mm512_shuffle_epi8(table, _mm512_castps_si512(self)))
        }
    }

    #[inline(always)]
    unsafe fn minus_bytes(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let (own, other) = (_mm512_castps_si512(self), _mm512_castps_si512(other));
            _mm512_castsi512_ps(_mm512_sub_epi8(own, other))
        }
    }

    #[inline(always)]
    unsafe fn byte(self, number: usize) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let bytes = _mm512_castps_si512(self);
            _mm512_castsi512_ps(match number {
                2 => _mm512_and_si512(bytes, _mm512_set1_epi32(0xff << 16)),
                _ => _mm512_shuffle_epi8(
                    bytes,
                    _mm512_loadu_si512(to_third_byte(number).as_ptr().cast()),
                ),
            })
        }
    }
}
