//! One pass over a stored matrix, for what no trained weight holds: NaN, and stretches of zeros.

use std::cmp::max_by;

use super::codes::Survey;
use crate::checkpoint::Precision;
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::stored::{Group, Stored};

/// Trained values are almost never exactly zero, so this many in a row are no chance.
const LEAST_GAP: usize = 32;

/// A row whose codes are all below this is so small beside its blocks that a stretch of it may
/// round to zero.
const LEAST_PEAK_CODE: f32 = 1.0;

/// What the values of a matrix are like.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Census {
    pub rows: usize,
    pub columns: usize,
    /// The first row that holds NaN or infinity.
    pub not_finite: Option<usize>,
    /// The largest magnitude in the other rows.
    pub peak: f32,
    pub zero_rows: Vec<usize>,
    /// None are counted in a matrix that is nearly all zeros by design, such as an identity.
    pub zero_columns: usize,
    /// The first row that is zero for a stretch, and otherwise like the others.
    pub gap: Option<usize>,
    /// Whether it is stored as codes, which round the smallest weights to zero.
    pub is_packed: bool,
    /// The first row with a negative scale, or with a scale of zero for codes that are not.
    pub bad_scale: Option<usize>,
}

impl Census {
    pub fn of(matrix: Stored) -> Self {
        // Without their sign, floats of one format are ordered as their bits are.
        match matrix.precision {
            Precision::F32 => Self::by_bits(matrix, |b| u32::from_le_bytes(b) & !(1 << 31)),
            Precision::E4m3 => Self::by_bits(matrix, |[b]| u32::from(b & !(1 << 7))),
            Precision::Bf16 | Precision::F16 => {
                Self::by_bits(matrix, |b| u32::from(u16::from_le_bytes(b) & !(1 << 15)))
            }
            _ => Self::of_coarse(matrix),
        }
    }

    fn empty(matrix: Stored) -> Self {
        Self {
            rows: matrix.height(),
            columns: matrix.columns,
            is_packed: matrix.scales.is_some(),
            ..Self::default()
        }
    }

    fn note_peak(&mut self, row: usize, peak: f32) {
        match peak {
            0.0 => self.zero_rows.push(row),
            peak if peak.is_finite() => self.peak = self.peak.max(peak),
            _ => self.not_finite = self.not_finite.or(Some(row)),
        }
    }

    fn of_coarse(matrix: Stored) -> Self {
        let survey = Survey::of(matrix);
        let mut census = Self {
            zero_columns: survey.zero_columns,
            gap: survey.hole,
            ..Self::empty(matrix)
        };
        for (row, peak) in survey.peaks.into_iter().enumerate() {
            census.note_peak(row, peak);
        }
        census
    }

    fn by_bits<const N: usize>(matrix: Stored, magnitude: impl Fn([u8; N]) -> u32) -> Self {
        let mut census = Self::empty(matrix);
        let mut by_column = vec![0; matrix.columns];
        let mut zeros_by_row = Vec::new();
        for number in 0..census.rows {
            let mut zeros = 0;
            let mut peak = 0f32;
            for Group { columns, scale, .. } in matrix.groups(number) {
                let values = &matrix.row(number).as_chunks::<N>().0[columns.clone()];
                let (largest, own_zeros) = survey(values, &mut by_column[columns], &magnitude);
                let largest = matrix.precision.widen(&largest.to_le_bytes());
                if scale < 0.0 || (scale == 0.0 && largest > 0.0) {
                    census.bad_scale.get_or_insert(number);
                }
                peak = max_by(peak, (largest * scale).abs(), f32::total_cmp);
                zeros += own_zeros;
            }
            census.note_peak(number, peak);
            zeros_by_row.push(zeros);
        }

        let mut in_use = zeros_by_row.clone();
        in_use.retain(|zeros| *zeros < matrix.columns);
        in_use.sort_unstable();
        let Some(&usual) = in_use.get(in_use.len() / 2) else {
            return census;
        };
        if census.rows == 1 || 10 * usual < 9 * matrix.columns {
            census.zero_columns = by_column.iter().filter(|bits| **bits == 0).count();
        }
        // A neuron that died in training has its zeros scattered among tiny values.
        let rows = matrix.bytes.as_chunks::<N>().0.chunks(matrix.columns);
        census.gap = rows.zip(zeros_by_row).position(|(row, zeros)| {
            if zeros < usual + LEAST_GAP || zeros == matrix.columns {
                return false;
            }
            let is_faint = |code: &[u8; N]| matrix.precision.widen(code).abs() < LEAST_PEAK_CODE;
            if census.is_packed && row.iter().all(is_faint) {
                return false;
            }
            let stretches = row.split(|value| magnitude(*value) != 0);
            let gap = stretches.map(<[_]>::len).max().unwrap_or(0);
            gap >= LEAST_GAP && zeros - gap <= 2 * usual + 2
        });
        census
    }
}

/// The largest magnitude and the number of zeros. Each column's bits are added to `by_column`.
fn survey<const N: usize>(
    values: &[[u8; N]],
    by_column: &mut [u32],
    magnitude: impl Fn([u8; N]) -> u32,
) -> (u32, usize) {
    vectorised(
        #[inline(always)]
        || {
            let mut largest = 0;
            let mut zeros = 0u32;
            for (value, column) in values.iter().zip(by_column) {
                let bits = magnitude(*value);
                largest = largest.max(bits);
                // A check for overflow would keep the loop from using vectors.
                zeros = zeros.wrapping_add(u32::from(bits == 0));
                *column |= bits;
            }
            (largest, zeros as usize)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::backend::stored::Scales;

    const COLUMNS: usize = 100;

    /// Of 10 rows of 0.5, after `damage`, in each precision.
    fn each(damage: impl Fn(&mut [f32])) -> [Census; 3] {
        let mut values = vec![0.5; 10 * COLUMNS];
        damage(&mut values);
        [Precision::Bf16, Precision::F16, Precision::F32].map(|precision| {
            Census::of(Stored {
                bytes: &precision.narrow(&values),
                precision,
                columns: COLUMNS,
                row_bytes: COLUMNS * precision.bytes(),
                scales: None,
            })
        })
    }

    #[test]
    fn every_precision_shows_the_same_damage() {
        for census in each(|values| (values[7], values[999]) = (-4096.0, f32::NAN)) {
            assert_eq!((census.peak, census.not_finite), (4096.0, Some(9)));
        }
        for census in each(|values| values[250..500].fill(-0.0)) {
            assert_eq!((&census.zero_rows[..], census.gap), (&[3, 4][..], Some(2)));
        }
        for census in each(|values| values.chunks_mut(COLUMNS).for_each(|r| r[60..].fill(0.0))) {
            assert_eq!((census.zero_columns, census.gap), (40, None));
        }
    }

    /// Of 10 rows of FP8 ones, each with two scales of 0.5, after `damage`.
    fn packed(damage: impl Fn(&mut [f32], &mut [f32])) -> Census {
        let mut values = vec![1.0; 10 * COLUMNS];
        let mut scales = [0.5; 20];
        damage(&mut values, &mut scales);
        Census::of(Stored {
            bytes: &Precision::E4m3.narrow(&values),
            precision: Precision::E4m3,
            columns: COLUMNS,
            row_bytes: COLUMNS,
            scales: Some(Scales {
                bytes: &Precision::F32.narrow(&scales),
                precision: Precision::F32,
                factor: 1.0,
                of_blocks: &[],
                zeros: None,
                starts: &Vec::from_iter((0..20).step_by(2)),
                group: 64,
            }),
        })
    }

    #[test]
    fn codes_are_judged_with_their_scales() {
        assert_eq!(packed(|values, _| values[370] = -448.0).peak, 224.0);
        assert_eq!(
            packed(|values, _| values[310] = f32::NAN).not_finite,
            Some(3)
        );
        assert_eq!(packed(|_, scales| scales[8] = f32::NAN).not_finite, Some(4));
        assert_eq!(packed(|_, scales| scales[11] = 0.0).bad_scale, Some(5));
        assert_eq!(packed(|values, _| values[..64].fill(0.0)).gap, Some(0));
        let rounded_away = |values: &mut [f32], _: &mut [f32]| {
            values[..64].fill(0.0);
            values[64..COLUMNS].fill(1.0 / 64.0);
        };
        assert_eq!(packed(rounded_away).gap, None);
    }

    #[test]
    fn a_dead_neuron_and_an_identity_are_no_gaps() {
        let dead = |values: &mut [f32]| {
            values[..COLUMNS].fill(0.0);
            (values[40], values[80]) = (1e-4, 1e-4);
        };
        let identity = |values: &mut [f32]| {
            values.fill(0.0);
            (0..10).for_each(|row| values[row * COLUMNS + row] = 1.0);
        };
        for census in each(dead).into_iter().chain(each(identity)) {
            assert_eq!((census.gap, census.zero_columns), (None, 0));
        }
    }
}
