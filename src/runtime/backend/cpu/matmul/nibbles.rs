//! How 4-bit codes are multiplied, at about three instructions for each vector of weights.
//!
//! A step takes two vectors of codes, and gives each lane 16 neighbouring columns. These share a
//! scale, so their sum is scaled once. A table turns each code into a byte, which is a float as
//! soon as it is moved into place. That float is too large by `MIDDLE`, so a lane's sum does not
//! start from zero, but from what takes that away again.

use std::array::from_fn;

use crate::checkpoint::{Precision, TWICE_E2M1};

/// The columns of a lane, and so the vectors of weights in a step.
pub const NIBBLES: usize = 16;
/// In a step of inputs, the last vector is where the sums start. In one of a panel, it is the
/// scales.
pub const STEP: usize = NIBBLES + 1;

/// The byte of a weight of zero.
const MIDDLE: u8 = 192;
/// From the byte of one whole number to the next's. From -16 to 15 they are thus 128 or more.
const UNIT: u8 = 4;
/// Inputs are multiplied by this, since products with such small floats would underflow. A power of
/// two changes no rounding.
pub const INPUT_BOOST: f32 = (1u128 << 70) as f32;
/// The float of `MIDDLE`.
pub const EXCESS: f32 = f32::from_bits((MIDDLE as u32) << 16);

/// The byte of each code, before a stored zero point is taken off.
pub fn table(precision: Precision, has_zeros: bool) -> [u8; 16] {
    from_fn(|code| {
        let value = match precision {
            Precision::E2m1 => TWICE_E2M1[code],
            _ if has_zeros => code as i8,
            _ => code as i8 - precision.middle().cast_signed(),
        };
        MIDDLE.wrapping_add_signed(UNIT.cast_signed() * value)
    })
}

/// A lane that takes a zero point of 16 or less off four bytes.
#[inline(always)]
pub fn zero_point(zero: u8) -> f32 {
    f32::from_ne_bytes([zero.wrapping_mul(UNIT); 4])
}

/// A lane's sum is this many times too small.
pub fn factor(precision: Precision) -> f32 {
    let unit = EXCESS * INPUT_BOOST / f32::from(MIDDLE / UNIT);
    if precision == Precision::E2m1 {
        0.5 / unit
    } else {
        1.0 / unit
    }
}

/// The first column that a lane has in a step, as `Lanes::alternate` deals them among `count`.
#[inline(always)]
pub const fn first_column(lane: usize, count: usize) -> usize {
    NIBBLES * (lane / 4 * 2 + lane % 2 + lane / 2 % 2 * count / 2)
}

/// Which of a lane's columns a vector has. Of each four bytes, the low halves come first.
#[inline(always)]
pub const fn column(nibble: usize) -> usize {
    nibble / 8 * 8 + nibble % 4 * 2 + nibble / 4 % 2
}

/// Runs `$body` for the number of each vector in a step. The compiler would not unroll so long a
/// loop.
macro_rules! for_each_nibble {
    (|$nibble:ident| $body:expr) => {
        for_each_nibble!(|$nibble| $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (|$nibble:ident| $body:expr, $($number:literal)*) => {
        $({
            let $nibble: usize = $number;
            $body;
        })*
    };
}
pub(super) use for_each_nibble;
