//! Puts a matrix that is stored in another order into rows by output.

use super::part::{AWQ_PLACES, Order, Part, word_bytes};

/// A square of this many words is transposed within the first level of cache.
const TILE: usize = 32;

/// Rows of `part.row_bytes()`, from whole matrices.
pub fn by_output(part: &Part, bytes: &[u8]) -> Vec<u8> {
    let matrices = bytes.chunks_exact(part.matrix_bytes());
    let size = part.rows * part.row_bytes();
    let mut all = vec![0; matrices.len() * size];
    let [_, across] = part.shape();
    for (from, to) in matrices.zip(all.chunks_exact_mut(size)) {
        match (part.order, word_bytes(part.dtype)) {
            (Order::ByInput, 1) => transpose::<1>(from, to, across),
            (Order::ByInput, 2) => transpose::<2>(from, to, across),
            (Order::ByInput, _) => transpose::<4>(from, to, across),
            (Order::Awq, _) => from_awq(from, to, across, part.row_bytes() / 4),
            _ => unreachable!("no other order is given to codes or scales that need repacking"),
        }
    }
    all
}

/// A byte for each field, row after row. It is for zero points, which are few.
pub fn fields(part: &Part, bytes: &[u8]) -> Vec<u8> {
    if part.order == Order::ByOutput && part.per_word() == 1 {
        return bytes.to_vec();
    }
    let mut fields = Vec::new();
    for matrix in bytes.chunks_exact(part.matrix_bytes()) {
        for row in 0..part.rows {
            let positions = (0..part.columns).map(|column| part.position(row, column));
            fields.extend(positions.map(|position| field(matrix, part.bits, position)));
        }
    }
    fields
}

/// Word by word, as GPTQModel takes 1 from its zero points: one that is 0 borrows from the next.
pub fn add_to_fields(words: &mut [u8], bits: usize, amount: i32) {
    let ones = (u32::MAX / ((1 << bits) - 1)).cast_signed();
    for word in words.as_chunks_mut::<4>().0 {
        *word = i32::from_le_bytes(*word)
            .wrapping_add(amount * ones)
            .to_le_bytes();
    }
}

/// Of 4 or 8 bits.
#[inline(always)]
pub fn field(bytes: &[u8], bits: usize, position: usize) -> u8 {
    match bits {
        4 => (bytes[position / 2] >> (position % 2 * 4)) & 15,
        _ => bytes[position],
    }
}

/// Rows in which column `n` has the code that was in column `order[n]`.
pub fn reordered(part: &Part, rows: &[u8], order: &[u32]) -> Vec<u8> {
    let size = part.row_bytes();
    let mut all = vec![0; rows.len()];
    for (from, to) in rows.chunks_exact(size).zip(all.chunks_exact_mut(size)) {
        let code = |bits, column: u32| field(from, bits, column as usize);
        if part.bits == 8 {
            to.iter_mut()
                .zip(order)
                .for_each(|(byte, column)| *byte = code(8, *column));
            continue;
        }
        let (pairs, last) = order.as_chunks::<2>();
        for (byte, [low, high]) in to.iter_mut().zip(pairs) {
            *byte = code(4, *low) | (code(4, *high) << 4);
        }
        if let [column] = last {
            to[pairs.len()] = code(4, *column);
        }
    }
    all
}

/// `from` has `across` words in a row.
fn transpose<const N: usize>(from: &[u8], to: &mut [u8], across: usize) {
    let from = from.as_chunks::<N>().0;
    let to = to.as_chunks_mut::<N>().0;
    let width = to.len() / across;
    let mut tile = [[[0; N]; TILE]; TILE];
    for (band, rows) in to.chunks_mut(TILE * width).enumerate() {
        for (block, sources) in from.chunks(TILE * across).enumerate() {
            load(&mut tile, sources, across, band * TILE);
            for (place, row) in rows.chunks_exact_mut(width).enumerate().take(TILE) {
                for (word, line) in row[block * TILE..].iter_mut().zip(&tile) {
                    *word = line[place];
                }
            }
        }
    }
}

/// From `across` words of eight outputs for each input, to `width` words of eight inputs for each
/// output.
fn from_awq(from: &[u8], to: &mut [u8], across: usize, width: usize) {
    let from = from.as_chunks::<4>().0;
    let to = to.as_chunks_mut::<4>().0;
    let mut tile = [[[[0; 4]; TILE]; 8]; TILE];
    for (band, rows) in to.chunks_mut(8 * TILE * width).enumerate() {
        for (block, sources) in from.chunks(8 * TILE * across).enumerate() {
            load(tile.as_flattened_mut(), sources, across, band * TILE);
            tile.iter_mut().for_each(transpose_nibbles);
            for (output, row) in rows.chunks_exact_mut(width).enumerate() {
                let (place, column) = (AWQ_PLACES[output % 8], output / 8 % TILE);
                for (word, square) in row[block * TILE..].iter_mut().zip(&tile) {
                    *word = square[place][column];
                }
            }
        }
    }
}

/// The words of each row from `first` on. What is left of the tile is only ever taken as padding.
#[inline(always)]
fn load<T: Copy>(tile: &mut [[T; TILE]], rows: &[T], across: usize, first: usize) {
    for (line, row) in tile.iter_mut().zip(rows.chunks_exact(across)) {
        match row[first..].first_chunk() {
            Some(words) => *line = *words,
            None => line[..across - first].copy_from_slice(&row[first..]),
        }
    }
}

/// Transposes the 8 by 8 codes in each column of words: it exchanges the quarters off the diagonal,
/// then those of each quarter, and so on.
#[inline(always)]
fn transpose_nibbles(lines: &mut [[[u8; 4]; TILE]; 8]) {
    for (step, mask) in [(4, 0x0000_ffff), (2, 0x00ff_00ff), (1, 0x0f0f_0f0f)] {
        for pair in lines.chunks_exact_mut(2 * step) {
            let (upper, lower) = pair.split_at_mut(step);
            for (one, other) in upper
                .as_flattened_mut()
                .iter_mut()
                .zip(lower.as_flattened_mut())
            {
                let [high, low] = [*one, *other].map(u32::from_le_bytes);
                let differing = ((high >> (4 * step)) ^ low) & mask;
                *one = (high ^ (differing << (4 * step))).to_le_bytes();
                *other = (low ^ differing).to_le_bytes();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::dtype::Dtype;

    #[test]
    fn matrices_of_several_tiles_keep_every_code_in_its_place() {
        for order in [Order::Awq, Order::ByInput] {
            let part = Part {
                dtype: Dtype::I32,
                shard: 0,
                start: 0,
                size: 0,
                order,
                bits: 4,
                rows: 8 * TILE + 24,
                columns: 8 * TILE + 13,
            };
            let mut bytes = vec![0; 2 * part.matrix_bytes()];
            fastrand::Rng::with_seed(1).fill(&mut bytes);
            let repacked = by_output(&part, &bytes);
            let codes = repacked
                .chunks(part.row_bytes())
                .flat_map(|row| (0..part.columns).map(|column| field(row, 4, column)));
            assert!(codes.eq(fields(&part, &bytes)), "{order:?}");
        }
    }
}
