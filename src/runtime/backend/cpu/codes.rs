//! One pass over the bytes of 4-bit or integer codes, for the census. Sound ones have stretches of
//! zeros beside a large weight, and AutoRound's scales have either sign, so neither is counted.

use std::cmp::max_by;

use crate::checkpoint::Precision;
use crate::runtime::backend::stored::{Group, Stored};

/// A quantiser gives every group of zeros one scale, or two if it has a least one. A hole in a file
/// leaves each group the scale that it had.
const SCALES_IN_A_HOLE: usize = 3;
/// In fewer rows, a column of codes may be zero by chance.
const LEAST_ROWS: usize = 16;

pub struct Survey {
    /// The largest magnitude in each row. For four bits it is that of the largest code there is,
    /// which some weight of a group nearly always has.
    pub peaks: Vec<f32>,
    /// None are counted in a matrix that is nearly all zeros by design, such as an identity.
    pub zero_columns: usize,
    /// The first row of a stretch of zero bytes that no quantiser gave.
    pub hole: Option<usize>,
}

/// Groups in a row whose bytes are all zero.
#[derive(Default)]
struct Stretch {
    first_row: usize,
    scales: Vec<f32>,
}

impl Survey {
    pub fn of(matrix: Stored) -> Self {
        let per_byte = 8 / matrix.precision.bits();
        let mut by_byte = vec![0; matrix.row_bytes];
        let mut stretch = Stretch::default();
        let mut hole = None;
        let mut of_row = |row| {
            let bytes = matrix.row(row);
            let mut peak = 0f32;
            for group in matrix.groups(row) {
                let own = group.columns.start / per_byte..group.columns.end.div_ceil(per_byte);
                let codes = &bytes[own.clone()];
                let largest = largest(matrix.precision, codes, &group, &mut by_byte[own]);
                peak = max_by(peak, (largest * group.scale).abs(), f32::total_cmp);
                if codes.iter().all(|byte| *byte == 0) {
                    hole = hole.or_else(|| stretch.grow(row, group.scale));
                } else {
                    stretch.scales.clear();
                }
            }
            peak
        };
        let peaks = Vec::from_iter((0..matrix.height()).map(&mut of_row));
        let is_zero = |column: &usize| match per_byte {
            1 => by_byte[*column] == 0,
            _ => Precision::U4.at(&by_byte, *column) == 0.0,
        };
        let mut zero_columns = (0..matrix.columns).filter(is_zero).count();
        if peaks.len() < LEAST_ROWS || (zero_columns > 0 && is_nearly_empty(matrix, &peaks)) {
            zero_columns = 0;
        }
        Self {
            zero_columns,
            peaks,
            hole,
        }
    }
}

/// Judged by the first rows that are not zero throughout.
fn is_nearly_empty(matrix: Stored, peaks: &[f32]) -> bool {
    let mut weights = Vec::new();
    let rows = (0..peaks.len()).filter(|row| peaks[*row] != 0.0);
    rows.take(LEAST_ROWS)
        .for_each(|row| matrix.widen_row(row, &mut weights));
    let zeros = weights.iter().filter(|weight| **weight == 0.0).count();
    10 * zeros >= 9 * weights.len()
}

impl Stretch {
    /// Gives its first row once it is a hole.
    fn grow(&mut self, row: usize, scale: f32) -> Option<usize> {
        if self.scales.is_empty() {
            self.first_row = row;
        }
        if !self.scales.contains(&scale.abs()) {
            self.scales.push(scale.abs());
        }
        (self.scales.len() >= SCALES_IN_A_HOLE).then_some(self.first_row)
    }
}

/// Of a group's codes less its zero point. The bits in which each differs from a zero weight are
/// added to `by_byte`.
#[inline(always)]
fn largest(precision: Precision, codes: &[u8], group: &Group, by_byte: &mut [u8]) -> f32 {
    let zero = group.zero as u8;
    let (of_zeros, mask) = match precision {
        _ if group.scale == 0.0 => return 0.0,
        Precision::E2m1 => (0, 0x77),
        Precision::U4 => (zero | (zero << 4), 0xff),
        _ => (zero, 0xff),
    };
    let mut any = 0;
    for (code, column) in codes.iter().zip(by_byte) {
        let bits = (code ^ of_zeros) & mask;
        *column |= bits;
        any |= bits;
    }
    let most = |magnitude: fn(u8, u8) -> u8| {
        let each = codes.iter().map(|code| magnitude(*code, zero));
        each.fold(0, u8::max)
    };
    f32::from(match precision {
        _ if any == 0 => 0,
        Precision::E2m1 => 6,
        Precision::U4 => zero.max(zero.abs_diff(15)),
        Precision::I8 => most(|code, _| code.cast_signed().unsigned_abs()),
        _ => most(u8::abs_diff),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::backend::stored::Scales;

    const ROWS: usize = 20;
    const BYTES: usize = 32;

    /// Rows of four groups, each with a scale of its own, after `damage`.
    fn survey(precision: Precision, damage: impl Fn(&mut [u8], &mut [f32])) -> Survey {
        let mut codes = [0x21; ROWS * BYTES];
        let mut scales = Vec::from_iter((1..=4 * ROWS).map(|index| -(index as f32)));
        damage(&mut codes, &mut scales);
        let columns = BYTES * 8 / precision.bits();
        Survey::of(Stored {
            bytes: &codes,
            precision,
            columns,
            row_bytes: BYTES,
            scales: Some(Scales {
                bytes: &Precision::F32.narrow(&scales),
                precision: Precision::F32,
                factor: 0.5,
                of_blocks: &[],
                zeros: None,
                starts: &Vec::from_iter((0..4 * ROWS).step_by(4)),
                group: columns / 4,
            }),
        })
    }

    #[test]
    fn each_kind_of_code_shows_the_same_damage() {
        // With a byte of zero weights, and the largest code.
        for (precision, zeros, largest) in [
            (Precision::E2m1, 0x80, 6.0),
            (Precision::U4, 0x88, 8.0),
            (Precision::U8, 0x80, 95.0),
            (Precision::I8, 0, 33.0),
        ] {
            let sound = survey(precision, |_, _| ());
            assert_eq!(sound.peaks[0], 2.0 * largest);
            assert_eq!((sound.zero_columns, sound.hole), (0, None));

            assert!(survey(precision, |_, scales| scales[9] = f32::NAN).peaks[2].is_nan());
            assert_eq!(
                survey(precision, |_, scales| scales[..4].fill(0.0)).peaks[0],
                0.0
            );
            let holed = survey(precision, |codes, _| codes[110..140].fill(0));
            assert_eq!(holed.hole, Some(3));
            let columns = survey(precision, |codes, _| {
                codes
                    .chunks_mut(BYTES)
                    .for_each(|row| row[3..6].fill(zeros));
            });
            assert_eq!(columns.zero_columns, 24 / precision.bits());

            let dead = survey(precision, |codes, scales| {
                codes[..2 * BYTES].fill(zeros);
                scales[..8].fill(1e-5);
            });
            assert_eq!((&dead.peaks[..2], dead.hole), (&[0.0; 2][..], None));
        }
    }
}
