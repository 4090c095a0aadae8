//! Four lanes, with NEON, which every 64-bit Arm CPU has.

#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::mem::transmute;

use super::lanes::{Lanes, to_third_byte};
use crate::checkpoint::Precision;

pub type Neon = float32x4_t;

impl Lanes for Neon {
    const REGISTERS: usize = 32;

    #[inline(never)]
    unsafe fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { vdupq_n_f32(value) }
    }

    #[inline(always)]
    unsafe fn widen(precision: Precision, stored: *const u8) -> Self {
        // SAFETY: the caller promises the instructions and the values.
        unsafe {
            let bytes = || vcreate_u8(u64::from(stored.cast::<u32>().read_unaligned()));
            let signed = || vget_low_s16(vmovl_s8(vreinterpret_s8_u8(bytes())));
            let unsigned = || vmovl_u16(vget_low_u16(vmovl_u8(bytes())));
            let words = || vreinterpret_u16_u8(vld1_u8(stored));
            match precision {
                Precision::U8 => vcvtq_f32_u32(unsigned()),
                Precision::I8 => vcvtq_f32_s32(vmovl_s16(signed())),
                Precision::E4m3 => {
                    let codes =
                        vand_s16(vshl_n_s16::<7>(signed()), vdup_n_s16(i16::MIN | 0x7f << 7));
                    vcvt_f32_f16(vreinterpret_f16_s16(codes))
                }
                Precision::E8m0 => vreinterpretq_f32_u32(vshlq_n_u32::<23>(unsigned())),
                Precision::Bf16 => vreinterpretq_f32_u32(vshll_n_u16::<16>(words())),
                Precision::F16 => vcvt_f32_f16(vreinterpret_f16_u16(words())),
                Precision::F32 => Self::load(stored),
                Precision::E2m1 | Precision::U4 => unreachable!("nibbles are widened as bytes"),
            }
        }
    }

    #[inline(always)]
    unsafe fn permute(self, indices: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let indices = vreinterpretq_u32_f32(indices);
            let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), indices, 0x0404_0404);
            vreinterpretq_f32_u8(vqtbl1q_u8(
                vreinterpretq_u8_f32(self),
                vreinterpretq_u8_u32(bytes),
            ))
        }
    }

    #[inline(always)]
    unsafe fn minus(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { vsubq_f32(self, other) }
    }

    #[inline(always)]
    unsafe fn times(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { vmulq_f32(self, other) }
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe { vfmaq_f32(self, a, b) }
    }

    #[inline(always)]
    unsafe fn sums([a, b, c, d]: [Self; 4]) -> [f32; 4] {
        // SAFETY: the caller promises the instructions, and any 16 bytes are four `f32`.
        unsafe { transmute(vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d))) }
    }

    #[inline(always)]
    unsafe fn alternate(self, other: Self, odd: bool) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            match odd {
                false => vuzp1q_f32(self, other),
                true => vuzp2q_f32(self, other),
            }
        }
    }

    #[inline(always)]
    unsafe fn nibbles(self, high: bool) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let bytes = vreinterpretq_u8_f32(self);
            vreinterpretq_f32_u8(if high {
                vshrq_n_u8::<4>(bytes)
            } else {
                vandq_u8(bytes, vdupq_n_u8(15))
            })
        }
    }

    #[inline(always)]
    unsafe fn look_up(self, table: &[u8; 16]) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            vreinterpretq_f32_u8(vqtbl1q_u8(
                vld1q_u8(table.as_ptr()),
                vreinterpretq_u8_f32(self),
            ))
        }
    }

    #[inline(always)]
    unsafe fn minus_bytes(self, other: Self) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            vreinterpretq_f32_u8(vsubq_u8(
                vreinterpretq_u8_f32(self),
                vreinterpretq_u8_f32(other),
            ))
        }
    }

    #[inline(always)]
    unsafe fn byte(self, number: usize) -> Self {
        // SAFETY: the caller promises the instructions.
        unsafe {
            let shuffle = vld1q_u8(to_third_byte(number).as_ptr().cast());
            vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(self), shuffle))
        }
    }
}
