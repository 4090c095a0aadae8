//! Moves a weight's rows or columns in its own tensors, with no rounding.

use super::part::Part;
use super::repack::{add_to_fields, field};
use super::storage::Storage;

/// For each row and for each column, the one that it is taken from.
pub type Sources = [Vec<usize>; 2];

/// What becomes of one tensor.
pub struct Permutation {
    pub part: Part,
    sources: Sources,
    is_less_one: bool,
    /// Of a tensor whose values number the groups: where each group is taken from.
    groups: Option<Vec<usize>>,
}

impl Storage {
    /// Absent if values that share a scale would be parted, or if it has several experts.
    pub fn permutations(&self, sources: Sources) -> Option<Vec<Permutation>> {
        let of = |part, sources: &Sources| Permutation {
            part,
            sources: sources.clone(),
            is_less_one: false,
            groups: None,
        };
        let mut all = vec![self.experts.is_none().then(|| of(self.values, &sources))?];
        let Some(scales) = self.scales else {
            return Some(all);
        };
        let [rows, columns] = &sources;
        let blocks = [
            of_blocks(rows, scales.grid.block_rows)?,
            of_blocks(columns, scales.grid.block_columns)?,
        ];
        all.push(of(scales.part, &blocks));
        all.extend(scales.zero_points.map(|(part, is_less_one)| Permutation {
            is_less_one,
            ..of(part, &blocks)
        }));
        all.extend(scales.group_index.map(|part| Permutation {
            groups: Some(blocks[1].clone()),
            ..of(part, &[vec![0], columns.clone()])
        }));
        Some(all)
    }
}

/// The block that each block is taken from.
fn of_blocks(sources: &[usize], size: usize) -> Option<Vec<usize>> {
    let of_one = |block: &[usize]| {
        let source = block[0] / size;
        block
            .iter()
            .all(|own| own / size == source)
            .then_some(source)
    };
    sources.chunks(size).map(of_one).collect()
}

impl Permutation {
    pub fn apply(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let part = &self.part;
        if self.is_less_one {
            add_to_fields(&mut bytes, part.bits, 1);
        }
        let mut moved = bytes.clone();
        let [rows, columns] = &self.sources;
        for (row, source_row) in rows.iter().enumerate() {
            for (column, source_column) in columns.iter().enumerate() {
                let from = part.position(*source_row, *source_column);
                copy_field(
                    &bytes,
                    from,
                    &mut moved,
                    part.position(row, column),
                    part.bits,
                );
            }
        }
        if self.is_less_one {
            add_to_fields(&mut moved, part.bits, -1);
        }
        if let Some(groups) = &self.groups {
            renumber(&mut moved, groups);
        }
        moved
    }
}

fn copy_field(bytes: &[u8], from: usize, moved: &mut [u8], to: usize, bits: usize) {
    if bits == 4 {
        let shift = to % 2 * 4;
        moved[to / 2] = (moved[to / 2] & !(15 << shift)) | (field(bytes, bits, from) << shift);
    } else {
        let size = bits / 8;
        moved[to * size..][..size].copy_from_slice(&bytes[from * size..][..size]);
    }
}

fn renumber(index: &mut [u8], sources: &[usize]) {
    let mut places = vec![0; sources.len()];
    for (place, source) in (0u32..).zip(sources) {
        places[*source] = place;
    }
    for group in index.as_chunks_mut::<4>().0 {
        if let Some(place) = places.get(u32::from_le_bytes(*group) as usize) {
            *group = place.to_le_bytes();
        }
    }
}
