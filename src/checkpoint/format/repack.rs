//! Puts a matrix that is stored in another order into rows by output.

use super::part::{AWQ_PLACES, Order, Part, word_bytes};

/// A square of this many words is transposed within the first level of cache.
const TILE: usize = 16;

/// Rows of `part.row_bytes()`, from whole matrices.
pub fn by_output(part: &Part, bytes: &[u8]) -> Vec<u8> {
    let matrices = bytes.chunks_exact(part.matrix_bytes());
    let size = part.rows * part.row_bytes();
    let mut all = vec![0; matrices.len() * size];
    let [_, across] = part.shape();
    for (from, to) in matrices.zip(all.chunks_exact_mut(size)) {
        match (part.order, word_bytes(part.dtype)) {
            (Order::ByInput, 1) => transpose::<1>(from, across, to, part.rows),
            (Order::ByInput, 2) => transpose::<2>(from, across, to, part.rows),
            (Order::ByInput, _) => transpose::<4>(from, across, to, part.rows),
            (Order::Awq, _) => transpose::<4>(&from_awq(from, across), 8 * across, to, part.rows),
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
        let code = |column: &u32| field(from, part.bits, *column as usize);
        for (byte, columns) in to.iter_mut().zip(order.chunks(8 / part.bits)) {
            *byte = code(&columns[0]) | columns.get(1).map_or(0, |second| code(second) << 4);
        }
    }
    all
}

/// The first `rows` columns of `from`, which has `across` words in a row, become the rows of `to`.
fn transpose<const N: usize>(from: &[u8], across: usize, to: &mut [u8], rows: usize) {
    let from = from.as_chunks::<N>().0;
    let to = to.as_chunks_mut::<N>().0;
    let width = to.len() / rows;
    let mut tile = [[[0; N]; TILE]; TILE];
    for (band, lines) in to.chunks_mut(TILE * width).enumerate() {
        let height = lines.len() / width;
        for (block, sources) in from.chunks(TILE * across).enumerate() {
            for (column, source) in sources.chunks_exact(across).enumerate() {
                for (line, word) in tile.iter_mut().zip(&source[band * TILE..][..height]) {
                    line[column] = *word;
                }
            }
            let first = block * TILE;
            let count = TILE.min(width - first);
            for (line, words) in lines.chunks_exact_mut(width).zip(&tile) {
                line[first..][..count].copy_from_slice(&words[..count]);
            }
        }
    }
}

/// From words of eight outputs to words of eight inputs, in `Order::ByInput`.
fn from_awq(from: &[u8], across: usize) -> Vec<u8> {
    let from = from.as_chunks::<4>().0;
    let mut to = vec![[0; 4]; from.len().next_multiple_of(8 * across)];
    for (inputs, outputs) in from.chunks(8 * across).zip(to.chunks_exact_mut(8 * across)) {
        for (word, outputs) in outputs.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let square = std::array::from_fn(|input| {
                let stored = inputs.get(input * across + word);
                stored.map_or(0, |bytes| u32::from_le_bytes(*bytes))
            });
            let square = transposed_nibbles(square);
            *outputs = AWQ_PLACES.map(|place| square[place].to_le_bytes());
        }
    }
    to.into_flattened()
}

/// Exchanges the quarters off the diagonal, then those of each quarter, and so on.
#[inline(always)]
fn transposed_nibbles(mut words: [u32; 8]) -> [u32; 8] {
    for (step, mask) in [(4, 0x0000_ffff), (2, 0x00ff_00ff), (1, 0x0f0f_0f0f)] {
        for upper in (0..8).filter(|upper| upper & step == 0) {
            let differing = ((words[upper] >> (4 * step)) ^ words[upper + step]) & mask;
            words[upper] ^= differing << (4 * step);
            words[upper + step] ^= differing;
        }
    }
    words
}
