//! The states that are kept at one tap.

use std::collections::BTreeMap;

use super::rounding;
use super::wanted::Fidelity;
use crate::error::Result;
use crate::runtime::backend::Buffer;

pub struct Kept {
    pub columns: usize,
    pub bytes: Vec<u8>,
    /// For a row of the pass, where it begins in `bytes`.
    places: BTreeMap<usize, (usize, Fidelity)>,
}

impl Kept {
    /// Keeps these rows of `states`.
    pub fn new(rows: &BTreeMap<usize, Fidelity>, states: &Buffer) -> Result<Self> {
        let columns = states.columns();
        let (places, size) = places(rows, columns);
        let mut bytes = Vec::with_capacity(size);
        for (row, fidelity) in rows {
            let values = states.narrow_rows(*row, 1)?.to_vec()?;
            match fidelity {
                Fidelity::Rounded => rounding::round(&values, &mut bytes),
                Fidelity::Exact => append(&values, &mut bytes),
            }
        }
        Ok(Self {
            columns,
            bytes,
            places,
        })
    }

    /// Absent if `bytes` are not those of these rows.
    pub fn restore(
        rows: &BTreeMap<usize, Fidelity>,
        columns: usize,
        bytes: Vec<u8>,
    ) -> Option<Self> {
        let (places, size) = places(rows, columns);
        (size == bytes.len()).then_some(Self {
            columns,
            bytes,
            places,
        })
    }

    /// Rows that are asked for rounded are rounded however they were kept, so that no figure depends
    /// on what a cache happens to hold.
    pub fn values(&self, rows: &[usize], asked: Fidelity) -> Vec<f32> {
        let mut values = Vec::with_capacity(rows.len() * self.columns);
        for row in rows {
            let (start, kept) = self.places[row];
            let bytes = &self.bytes[start..][..kept.bytes_for(self.columns)];
            match (kept, asked) {
                (Fidelity::Rounded, _) => rounding::widen(bytes, self.columns, &mut values),
                (Fidelity::Exact, Fidelity::Exact) => values.extend(from_bytes(bytes)),
                (Fidelity::Exact, Fidelity::Rounded) => {
                    let mut rounded = Vec::new();
                    rounding::round(&Vec::from_iter(from_bytes(bytes)), &mut rounded);
                    rounding::widen(&rounded, self.columns, &mut values);
                }
            }
        }
        values
    }
}

pub fn append(values: &[f32], bytes: &mut Vec<u8>) {
    let each = Vec::from_iter(values.iter().map(|value| value.to_le_bytes()));
    bytes.extend_from_slice(each.as_flattened());
}

pub fn from_bytes(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)
}

/// And the bytes of them all.
fn places(
    rows: &BTreeMap<usize, Fidelity>,
    columns: usize,
) -> (BTreeMap<usize, (usize, Fidelity)>, usize) {
    let mut places = BTreeMap::new();
    let mut size = 0;
    for (row, fidelity) in rows {
        places.insert(*row, (size, *fidelity));
        size += fidelity.bytes_for(columns);
    }
    (places, size)
}
