//! A matrix on the card. Floats and codes stay as they are stored, and scales are widened to `f32`.

use std::borrow::Cow;

use super::arguments::word;
use super::driver::{Card, Memory};
use crate::checkpoint::Precision;
use crate::error::Result;
use crate::runtime::backend::stored::{Scales, Stored};

/// The kernels read this many columns at a time.
pub const QUAD: usize = 4;

/// Which of the product kernels reads a matrix.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Bf16,
    F16,
    F32,
    Packed4,
    Packed8,
}

/// Each row is whole quads, the last of which may be filled with zero bytes.
pub struct Placed {
    pub format: Format,
    pub shape: [usize; 2],
    pub row_bytes: usize,
    pub codes: Memory,
    pub scales: Option<PlacedScales>,
}

pub struct PlacedScales {
    /// The value of each code, then each row's first scale, then the scales.
    words: Memory,
    starts_at: usize,
    scales_at: usize,
    zeros: Option<Memory>,
    pub group: usize,
}

impl PlacedScales {
    /// Of the table, the scales, the zero points (0 with none) and the starts.
    pub fn addresses(&self) -> [u64; 4] {
        let at = |place: usize| self.words.address + 4 * place as u64;
        let zeros = self.zeros.as_ref().map_or(0, |zeros| zeros.address);
        [at(0), at(self.scales_at), zeros, at(self.starts_at)]
    }
}

impl Format {
    /// Absent if no kernel reads it as it is stored.
    fn of(stored: Stored) -> Option<Self> {
        let Some(Scales { group, .. }) = stored.scales else {
            return match stored.precision {
                Precision::Bf16 => Some(Self::Bf16),
                Precision::F16 => Some(Self::F16),
                Precision::F32 => Some(Self::F32),
                _ => None,
            };
        };
        let quads_share_a_scale = group >= stored.columns || group.is_multiple_of(QUAD);
        match stored.precision.bits() {
            4 if quads_share_a_scale => Some(Self::Packed4),
            8 if quads_share_a_scale => Some(Self::Packed8),
            _ => None,
        }
    }
}

impl Card {
    pub(super) fn place_matrix(&self, stored: Stored) -> Result<Placed> {
        let Some(format) = Format::of(stored) else {
            let bytes = Vec::from_iter(stored.widen().into_iter().flat_map(f32::to_le_bytes));
            return self.place_matrix(Stored {
                bytes: &bytes,
                precision: Precision::F32,
                row_bytes: stored.columns * size_of::<f32>(),
                scales: None,
                ..stored
            });
        };
        let row_bytes = stored.columns.next_multiple_of(QUAD) * stored.precision.bits() / 8;
        let scales = stored.scales.map(|own| self.place_scales(stored, own));
        Ok(Placed {
            format,
            shape: stored.shape(),
            row_bytes,
            codes: self.send(&in_rows_of(row_bytes, stored))?,
            scales: scales.transpose()?,
        })
    }

    /// A part of a matrix takes only the scales of its own rows.
    fn place_scales(&self, stored: Stored, scales: Scales) -> Result<PlacedScales> {
        let precision = stored.precision;
        let first = scales.starts.iter().copied().min().unwrap_or(0);
        let in_a_row = stored.columns.div_ceil(scales.group);
        let end = scales.starts.iter().max().map_or(0, |last| last + in_a_row);
        let middle = f32::from(scales.zeros.map_or(precision.middle(), |_| 0));

        let codes = (0..=u8::MAX).take(1 << precision.bits());
        let mut words =
            Vec::from_iter(codes.map(|code| (precision.widen(&[code]) - middle).to_bits()));
        let starts_at = words.len();
        words.extend(scales.starts.iter().map(|start| word(start - first)));
        let scales_at = words.len();
        words.extend((first..end).map(|index| scales.at(index).to_bits()));
        let zeros = scales.zeros.map(|zeros| self.send(&zeros[first..end]));
        Ok(PlacedScales {
            words: self.send(&words)?,
            starts_at,
            scales_at,
            zeros: zeros.transpose()?,
            group: scales.group.min(stored.columns),
        })
    }
}

fn in_rows_of(row_bytes: usize, stored: Stored<'_>) -> Cow<'_, [u8]> {
    let used = (stored.columns * stored.precision.bits()).div_ceil(8);
    if [stored.row_bytes, used] == [row_bytes; 2] {
        return Cow::Borrowed(stored.bytes);
    }
    let mut bytes = vec![0; stored.height() * row_bytes];
    for (number, row) in bytes.chunks_mut(row_bytes).enumerate() {
        row[..used].copy_from_slice(&stored.row(number)[..used]);
    }
    Cow::Owned(bytes)
}
