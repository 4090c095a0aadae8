//! One pass over a stored matrix, for what no trained weight holds: NaN, and stretches of zeros.

use crate::checkpoint::Precision;
use crate::runtime::backend::simd::instructions::vectorised;
use crate::runtime::backend::stored::Stored;

/// Trained values are almost never exactly zero, so this many in a row are no chance.
const LEAST_GAP: usize = 32;

/// What the values of a matrix are like.
#[derive(Clone, Debug, Default)]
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
}

impl Census {
    pub fn of(matrix: Stored) -> Self {
        // Without their sign, floats of one format are ordered as their bits are.
        match matrix.precision {
            Precision::F32 => Self::by_bits(matrix, |b| u32::from_le_bytes(b) & !(1 << 31)),
            _ => Self::by_bits(matrix, |b| u32::from(u16::from_le_bytes(b) & !(1 << 15))),
        }
    }

    fn by_bits<const N: usize>(matrix: Stored, magnitude: impl Fn([u8; N]) -> u32) -> Self {
        let mut census = Self {
            rows: matrix.height(),
            columns: matrix.columns,
            ..Self::default()
        };
        let rows = || matrix.bytes.as_chunks::<N>().0.chunks(matrix.columns);
        let (mut by_column, mut zeros_by_row) = (vec![0; matrix.columns], Vec::new());
        for (number, row) in rows().enumerate() {
            let (largest, zeros) = vectorised(
                #[inline(always)]
                || {
                    let (mut largest, mut zeros) = (0, 0u32);
                    for (value, column) in row.iter().zip(&mut by_column) {
                        let bits = magnitude(*value);
                        largest = largest.max(bits);
                        zeros += u32::from(bits == 0);
                        *column |= bits;
                    }
                    (largest, zeros as usize)
                },
            );
            match matrix.precision.widen(&largest.to_le_bytes()) {
                0.0 => census.zero_rows.push(number),
                peak if peak.is_finite() => census.peak = census.peak.max(peak),
                _ => census.not_finite = census.not_finite.or(Some(number)),
            }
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
        census.gap = rows().zip(zeros_by_row).position(|(row, zeros)| {
            if zeros < usual + LEAST_GAP || zeros == matrix.columns {
                return false;
            }
            let stretches = row.split(|value| magnitude(*value) != 0);
            let gap = stretches.map(<[_]>::len).max().unwrap_or(0);
            gap >= LEAST_GAP && zeros - gap <= 2 * usual + 2
        });
        census
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    const COLUMNS: usize = 100;

    /// Of 10 rows of 0.5, after `damage`, in each precision.
    fn each(damage: impl Fn(&mut [f32])) -> [Census; 3] {
        let mut values = vec![0.5; 10 * COLUMNS];
        damage(&mut values);
        [Precision::Bf16, Precision::F16, Precision::F32].map(|precision| {
            let bytes = |value: &f32| match precision {
                Precision::Bf16 => bf16::from_f32(*value).to_le_bytes().to_vec(),
                Precision::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
                Precision::F32 => value.to_le_bytes().to_vec(),
            };
            Census::of(Stored {
                bytes: &values.iter().flat_map(bytes).collect::<Vec<_>>(),
                precision,
                columns: COLUMNS,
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
